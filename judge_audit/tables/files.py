"""From a file to a frame of raw cells."""

from pathlib import Path

import pandas as pd

from judge_audit.errors import InputError

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")


def format_of(path: Path) -> str:
    """The format that a file's name gives, with any `.gz` set aside."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")
    if kind not in FORMATS:
        raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}, with or without .gz.")
    return kind


def load(path: Path) -> pd.DataFrame:
    """Read a file's cells as they were typed."""
    kind = format_of(path)
    try:
        if kind == "parquet":
            return pd.read_parquet(path)
        if kind == "xlsx":
            return pd.read_excel(path, dtype=str, keep_default_na=False)
        if kind in ("json", "jsonl"):
            return pd.read_json(
                path, lines=kind == "jsonl", dtype=False, convert_dates=False, precise_float=True
            )
        return pd.read_csv(path, sep="," if kind == "csv" else "\t", dtype=str, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
