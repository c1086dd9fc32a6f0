"""The six tables: their schemas, the one reader, and writing."""

from judge_audit.tables.checked import Checked, read_checked
from judge_audit.tables.classes import Classes
from judge_audit.tables.outputs import OutputTable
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
from judge_audit.tables.staging import recover, replacing
from judge_audit.tables.write import Files, refuse_overwrite, refuse_taken, write_files, write_table

__all__ = [
    "Checked",
    "Classes",
    "Files",
    "OutputTable",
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
    "recover",
    "refuse_overwrite",
    "refuse_taken",
    "replacing",
    "scales_of",
    "write_files",
    "write_table",
]
