"""Cells as text, held by Arrow, whatever type they came in."""

import datetime
import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pydantic_core
from numpy.typing import NDArray

from judge_audit.tables.coded import CHUNK, Coded, code

TEXT = pa.large_string()
NO_TEXT = pa.scalar(None, TEXT)
SPACES = " \t\r\n\u00a0\u202f\u3000\u200b\ufeff"
_STR = pd.StringDtype("pyarrow", na_value=np.nan)


def text_of(cell: Any) -> str | None:
    """One cell as the user typed it. Whole numbers lose the `.0` that a column with gaps gives them.

    >>> [text_of(cell) for cell in ("007", 7, 7.0, 2.5, True, ["a"], None)]
    ['007', '7', '7', '2.5', 'true', '["a"]', None]
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json_of(cell).decode()
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def json_of(value: object) -> bytes:
    """Exact, compact JSON. A missing value of any kind is null."""
    return pydantic_core.to_json(value, inf_nan_mode="null", fallback=_plain)


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    """A column as text. One that is text already is not copied."""
    if isinstance(cells.dtype, pd.StringDtype):
        values = pa.array(cells.array)
    elif cells.dtype == object:
        try:
            values = pa.array(cells.to_numpy(), TEXT, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            values = pa.array([text_of(cell) for cell in cells.to_numpy()], TEXT)
    else:
        values = encode(cells).decode()
    return (values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])).cast(TEXT)


def encode(cells: pd.Series) -> Coded:
    """A column's distinct values as text, null among them, and each cell's place in that list."""
    if isinstance(cells.dtype, pd.StringDtype) or cells.dtype == object:
        return code(as_text(cells))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, used = code(pa.array(cells.array.codes))
        labels = as_text(pd.Series(cells.dtype.categories)).take(pc.if_else(pc.less(used, 0), None, used))
        return Coded(codes, labels.combine_chunks())
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = np.asarray(distinct) if distinct.dtype.kind == "f" else distinct.tolist()
    return Coded(codes, pa.array([text_of(value) for value in values], TEXT))


def as_series(texts: pa.Array | pa.ChunkedArray, index: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(texts, dtype=_STR), index=index, copy=False)  # type: ignore[call-arg]


def repeated(text: str, count: int) -> pa.ChunkedArray:
    """A constant column. Its chunks are one and the same, so a long one takes no memory."""
    chunk = pa.repeat(pa.scalar(text, TEXT), min(count, CHUNK))
    return pa.chunked_array([chunk] * -(-count // CHUNK), TEXT)[:count]


def is_blank(texts: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return flags(pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts)), missing=True)


def flags(marks: pa.Array | pa.ChunkedArray, missing: bool = False) -> NDArray[np.bool_]:
    return np.asarray(marks.fill_null(missing) if marks.null_count else marks, dtype=bool)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else text_of(value)
