"""The six tables: their schemas, the one reader, and writing."""

from judge_audit.tables.checked import Checked, read_checked
from judge_audit.tables.read import (
    read_battles,
    read_items,
    read_pairs,
    read_ratings,
    read_responses,
    read_table,
    read_verdicts,
)
from judge_audit.tables.scales import Scale, scales_of
from judge_audit.tables.source import Source, Table, paths_of
from judge_audit.tables.write import refuse_overwrite, replacing, write_files, write_table

__all__ = [
    "Checked",
    "Scale",
    "Source",
    "Table",
    "paths_of",
    "read_battles",
    "read_checked",
    "read_items",
    "read_pairs",
    "read_ratings",
    "read_responses",
    "read_table",
    "read_verdicts",
    "refuse_overwrite",
    "replacing",
    "scales_of",
    "write_files",
    "write_table",
]
