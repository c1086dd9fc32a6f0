"""Durable state in SQLite or PostgreSQL. Each kind of state has its own module and its own migration."""

from judge_audit.store.database import Database, StoreError, StoreLike, metadata, opened

__all__ = ["Database", "StoreError", "StoreLike", "metadata", "opened"]
