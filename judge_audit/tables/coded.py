"""Columns as small whole numbers, on which every check of a long table is one quick pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

CHUNK = 1 << 18


class Coded(NamedTuple):
    """Each row's place among a column's distinct values."""

    codes: NDArray[np.integer]
    labels: pa.Array

    def decode(self) -> pa.ChunkedArray:
        """The column itself, built a chunk at a time so that it takes no spare memory."""
        starts = range(0, len(self.codes), CHUNK)
        return pa.chunked_array([self.labels.take(self.codes[i : i + CHUNK]) for i in starts], self.labels.type)


def code(values: pa.Array | pa.ChunkedArray) -> Coded:
    """Number the distinct values, null among them, in the order in which they come."""
    chunks = pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])
    if not (chunks := chunks.dictionary_encode(null_encoding="encode").chunks):
        return Coded(np.zeros(0, np.int8), pa.array([], values.type))
    labels = chunks[-1].dictionary
    indices = [chunk.indices.to_numpy() for chunk in chunks]
    return Coded(np.concatenate(indices, dtype=_smallest(len(labels)), casting="unsafe"), labels)


def combine(columns: Sequence[Coded]) -> tuple[NDArray[np.integer], int]:
    """A number for each row's combination of values, and a bound on those numbers.

    The last column counts in ones, and the one before it in multiples of the last one's size.
    """
    keys, size = columns[0].codes, len(columns[0].labels)
    for codes, labels in columns[1:]:
        if size * len(labels) >= 2**63:
            keys, size = code(pa.array(keys)).codes, len(keys)
        size *= len(labels)
        keys = np.multiply(keys, len(labels), dtype=_smallest(size), casting="unsafe")
        np.add(keys, codes, out=keys, casting="unsafe")
    return keys, size


def tally(first: Coded, second: Coded) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The pairs of codes that occur, and how often each does."""
    keys, counts = pa.array(combine([first, second])[0]).value_counts().flatten()
    firsts, seconds = np.divmod(keys.to_numpy().astype(np.int64), max(len(second.labels), 1))
    return firsts, seconds, counts.to_numpy()


def count_repeats(keys: NDArray[np.integer], size: int) -> int:
    """How many keys, all below `size`, equal an earlier one."""
    if size <= 16 * len(keys):
        seen = np.zeros(size, bool)
        seen[keys] = True
        return len(keys) - int(np.count_nonzero(seen))
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _smallest(size: int) -> np.dtype[np.integer]:
    return np.min_scalar_type(-size - 1)
