"""Writing files whole or not at all, and never over an input."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd

from judge_audit.errors import InputError
from judge_audit.tables.delimited import delimited_bytes
from judge_audit.tables.files import format_of
from judge_audit.tables.records import json_bytes
from judge_audit.tables.text import as_series, as_text


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table in the format that the file's name gives. The reader gets the same table back."""
    data = table_bytes(frame, Path(path))
    with replacing(Path(path)) as draft:
        draft.write_bytes(data)


def write_files(
    folder: str | os.PathLike[str], files: Mapping[str, pd.DataFrame | str], inputs: Iterable[Path] = ()
) -> None:
    """Write tables and texts into a folder. None is put in place until all are written."""
    refuse_overwrite([Path(folder, name) for name in files], inputs)
    with ExitStack() as stack:
        for name, content in files.items():
            draft = stack.enter_context(replacing(Path(folder, name)))
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8")
            else:
                draft.write_bytes(table_bytes(content, draft))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file of the same name, which takes the place of `path` if all goes well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a file was to be written there. Choose another output.")
    if blocked := [parent for parent in path.parents if parent.is_file()]:
        raise InputError(f"{blocked[0]} is a file, and a folder is needed there. Choose another output.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)  # a private file stays private
        draft.replace(path)


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if any output is one of the inputs."""
    present = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.is_file() and any(output.samefile(path) for path in present):
            raise InputError(f"{output} is also an input, and would be replaced. Choose another output.")


def table_bytes(frame: pd.DataFrame, path: Path) -> bytes:
    """A table in the format that the file's name gives."""
    kind = format_of(path)
    if kind == "parquet":
        data = pd.DataFrame({str(name): _storable(c) for name, c in frame.items()}).to_parquet(index=False)
    elif kind == "xlsx":
        from judge_audit.tables.workbook import workbook_bytes

        data = workbook_bytes(frame, path.name)
    elif kind in ("json", "jsonl"):
        data = json_bytes(frame, lines=kind == "jsonl")
    else:
        data = delimited_bytes(frame, "," if kind == "csv" else "\t")
    return gzip.compress(data, 6, mtime=0) if path.suffix.lower() == ".gz" else data


def _storable(cells: pd.Series) -> pd.Series:
    """Parquet would give all of a column's objects the same keys, so nested and mixed cells go as text."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) not in ("boolean", "integer", "floating"):
        return as_series(as_text(cells), cells.index)
    return cells
