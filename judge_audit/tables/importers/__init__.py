"""Other tools' logs and public releases, as our tables. Each format has one module."""

from judge_audit.tables.importers.run import FORMATS, Imported, import_tables

__all__ = ["FORMATS", "Imported", "import_tables"]
