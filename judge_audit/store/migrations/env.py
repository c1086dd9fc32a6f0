"""Alembic's entry point. `Database` hands over a connection that is already in a locked transaction."""

from alembic import context

if hasattr(context, "config"):  # absent unless Alembic is running this file
    context.configure(connection=context.config.attributes["connection"], version_table="judge_audit_version")
    context.run_migrations()
