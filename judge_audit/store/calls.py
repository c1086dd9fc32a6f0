"""Judges' replies, by the digest of the call that asked for them. Prompts and keys are not kept."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from judge_audit.store.database import Database, metadata

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("reply", sa.Text, nullable=False),
    sa.Column("created", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
)


def find_replies(database: Database, keys: Sequence[str]) -> list[str | None]:
    """The stored reply to each key, as JSON, or None."""
    with database.begin() as connection:
        rows = connection.execute(sa.select(calls.c.key, calls.c.reply).where(calls.c.key.in_(keys)))
        found = {row.key: row.reply for row in rows}
    return [found.get(key) for key in keys]


def add_replies(database: Database, rows: Sequence[Mapping[str, str]]) -> None:
    """Commit rows of key, model and reply. The first reply to a key stands."""
    with database.begin() as connection:
        connection.execute(database.insert_new(calls), rows)


def replace_reply(database: Database, row: Mapping[str, str]) -> None:
    """Commit one row in place of any that has its key."""
    with database.begin() as connection:
        connection.execute(calls.delete().where(calls.c.key == row["key"]))
        connection.execute(database.insert_new(calls), row)
