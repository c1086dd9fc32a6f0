"""Writing files whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from judge_audit.errors import InputError
from judge_audit.tables.files import format_of


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table in the format that the file's name gives."""
    with replacing(Path(path)) as draft:
        _dump(frame, draft)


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
                _dump(content, draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file of the same name, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if any output is one of the inputs."""
    present = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.is_file() and any(output.samefile(path) for path in present):
            raise InputError(f"{output} is also an input, and would be replaced. Choose another output.")


def _dump(frame: pd.DataFrame, path: Path) -> None:
    kind = format_of(path)
    if kind == "parquet":
        frame.to_parquet(path, index=False)
    elif kind == "xlsx":
        frame.to_excel(path, index=False)
    elif kind in ("json", "jsonl"):
        frame.to_json(path, orient="records", lines=kind == "jsonl", force_ascii=False, double_precision=15)
    else:
        frame.to_csv(path, sep="," if kind == "csv" else "\t", index=False)
