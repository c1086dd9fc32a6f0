"""Splitting a table into parts that keep shared prefixes together, and joining the parts' results.

Both stream. The driver holds a few numbers for each row, and never all of the texts.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from judge_audit.errors import InputError
from judge_audit.measure.arrays import Ints
from judge_audit.tables import Source, replacing, write_table
from judge_audit.tables.files import format_of, reading
from judge_audit.tables.source import parts_of
from judge_audit.tables.text import as_text

ROW = "input_row"
MOST_PARTS = 512  # each is an open file while the table is split
_ROWS_A_PART = 5000
_READ = 20_000
_JOINED = 250_000  # input rows whose results are sorted together


@dataclass(frozen=True)
class Input:
    """A table, the reader that checks it, and its columns that judges read: the id, then the prefix."""

    source: Source
    read: Callable[[Source], pd.DataFrame]
    columns: Sequence[str]

    def chunks(self) -> Iterator[pa.Table]:
        """Checked rows as text, a chunk at a time. A column that a file lacks is blank."""
        for frame in self._frames():
            frame = frame.reindex(columns=list(self.columns))
            yield pa.table({name: as_text(frame[name]) for name in self.columns})

    def _frames(self) -> Iterator[pd.DataFrame]:
        for part, table in parts_of(self.source):
            folder = isinstance(part, Path) and part.is_dir()
            if not isinstance(part, Path) or not (folder or part.suffix.lower() == ".parquet"):
                yield self.read(replace(table, source=part))
                continue
            for path in _files_in(part) if folder else [part]:
                with reading(path), pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                    for number, batch in enumerate(file.iter_batches(_READ, use_threads=False)):
                        try:
                            yield self.read(replace(table, source=batch.to_pandas(integer_object_nulls=True)))
                        except InputError as error:
                            raise InputError(f"{path}, from row {number * _READ + 1:,} on: {error}") from None


@dataclass(frozen=True)
class Survey:
    """What one pass over the input finds."""

    digest: str
    prefixes: Ints
    """A hash of each row's prefix."""


def survey(table: Input) -> Survey:
    """Check the whole input, before any call is paid for."""
    digest, ids, prefixes = hashlib.sha256(), [], []
    for chunk in table.chunks():
        hashes = [_hashes(column) for column in chunk.columns]
        digest.update(np.column_stack(hashes).tobytes())
        ids.append(hashes[0])
        # Rows with no prefix share nothing, and can go anywhere.
        prefixes.append(np.where(chunk[1].is_null().to_numpy(), hashes[0], hashes[1]))
    if not sum(map(len, ids)):
        raise InputError("There is nothing to judge: the table has no rows.")
    if (again := pd.Index(np.concatenate(ids)).duplicated()).any():
        raise InputError(
            f"Row {again.argmax() + 1:,} has the same {table.columns[0]} as an earlier one. "
            "Give each row its own id, or remove the copies."
        )
    return Survey(digest.hexdigest(), np.concatenate(prefixes))


def assign(prefixes: Ints, workers: int) -> Ints:
    """Each row's part. Rows with one prefix share a part, unless they are more than a part should hold.

    >>> assign(np.array([7, 3, 7, 3, 5, 5, 9, 9]), workers=1).tolist()
    [2, 0, 2, 0, 1, 1, 3, 3]
    """
    rows, order = len(prefixes), np.argsort(prefixes, kind="stable")
    size = -(-rows // min(max(4 * workers, rows // _ROWS_A_PART), MOST_PARTS))
    ordered = prefixes[order]
    first = np.searchsorted(ordered, ordered)  # where each row's group starts
    parts = np.empty(rows, np.intp)
    parts[order] = first // size + (np.arange(rows) - first) // size
    return parts


def split(table: Input, parts: Ints, folder: Path) -> None:
    """Write each part's rows, with their places in the input, to `folder/PART.parquet`."""
    draft, writers, start = folder.with_suffix(".draft"), {}, 0
    draft.mkdir(parents=True, exist_ok=True)
    for stale in draft.iterdir():
        stale.unlink()
    for chunk in table.chunks():
        rows, start = np.arange(start, start + len(chunk)), start + len(chunk)
        chunk = chunk.append_column(ROW, pa.array(rows))
        for part, places in pd.Series(rows).groupby(parts[rows]).indices.items():
            if part not in writers:
                path = draft / f"{part:03}.parquet"
                writers[part] = pq.ParquetWriter(path, chunk.schema, write_statistics=False)
            writers[part].write_table(chunk.take(places))
    for writer in writers.values():
        writer.close()
    draft.rename(folder)


def read_part(path: Path) -> pd.DataFrame:
    """A part's rows. Columns that are blank throughout are kept, since other parts may fill them."""
    frame: pd.DataFrame = pq.read_table(path).to_pandas()
    return frame


def read_columns(results: Sequence[Path], names: Sequence[str]) -> pd.DataFrame:
    """Some columns of all the parts' results."""
    return pd.concat([read_part(path).filter(list(names)) for path in results], ignore_index=True)


def write_part(rows: pd.DataFrame, path: Path) -> None:
    """`rows` are in input order. Small row groups let `join` skip to those that it wants."""
    with replacing(path) as draft:
        rows.to_parquet(draft, index=False, row_group_size=2048)


def join(results: Sequence[Path], rows: int, out: Path) -> None:
    """Write the results as one table, in the input's order and then in the order of `results`."""
    schemas = [pq.read_schema(path).remove_metadata() for path in results]
    if any(_has_named_scores(each) for each in schemas):  # a part with only numbers, or only failures, must match
        schemas = [each.set(each.get_field_index("score"), pa.field("score", pa.large_string())) for each in schemas]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    dataset = ds.dataset([str(path) for path in results], schema)
    windows = (
        dataset.to_table(filter=(ds.field(ROW) >= start) & (ds.field(ROW) < start + _JOINED))
        .sort_by(ROW)
        .drop_columns(ROW)
        for start in range(0, rows, _JOINED)
    )
    if format_of(out) != "parquet" or out.suffix.lower() == ".gz":
        return write_table(pa.concat_tables(windows).to_pandas(), out)
    with replacing(out) as draft, pq.ParquetWriter(draft, schema.remove(schema.get_field_index(ROW))) as writer:
        for window in windows:
            writer.write_table(window)


def _has_named_scores(schema: pa.Schema) -> bool:
    return "score" in schema.names and not pa.types.is_floating(schema.field("score").type)


def _files_in(folder: Path) -> list[Path]:
    """Spark and Arrow keep unfinished work under names that start with a dot or an underscore."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*.parquet") if path.is_file())
    return [folder / path for path in found if not any(name.startswith((".", "_")) for name in path.parts)]


def _hashes(texts: pa.ChunkedArray) -> Any:
    return pd.util.hash_array(texts.fill_null("").cast(pa.large_binary()).to_numpy(), categorize=False)
