"""The facts about units by which weak slices are sought: their columns' values, their texts' lengths, and words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from judge_audit.measure.arrays import Ints
from judge_audit.measure.slice_search import Conditions
from judge_audit.tables.sheet import quoted
from judge_audit.tables.text import as_text

TEXTS = ("source", "output", "reference", "context", "prompt", "better response", "worse response")
_FEWEST_UNITS = 10
_MOST_LEVELS = 300
_MOST_WORDS = 500
_MOST_CHARACTERS = 2000
_LONGEST_NAME = 100
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~“”‘’«»¿¡—…。，、！？：；"


class _Family(NamedTuple):
    """Conditions of one kind on one column."""

    names: list[str]
    members: list[Ints]
    """The units that meet each."""
    is_plain: bool = False


def conditions_of(described: pd.DataFrame) -> tuple[list[str], Conditions]:
    """Each condition in words, and who meets it, from a table with a row for each unit."""
    families = [family for name, column in described.items() for family in _families(str(name), column) if family.names]
    sizes = [len(family.names) for family in families]
    units = [np.zeros(0, int), *(each for family in families for each in family.members)]
    starts = np.cumsum([len(each) for each in units])
    members = sparse.csc_array((np.ones(starts[-1]), np.concatenate(units), starts), (len(described), sum(sizes)))
    cost = np.repeat(np.log(len(families) * np.array(sizes)), sizes)
    column = np.repeat(
        np.array([place if family.is_plain else -1 for place, family in enumerate(families)], int), sizes
    )
    return [name for family in families for name in family.names], Conditions(members, cost, column)


def _families(name: str, column: pd.Series) -> Iterator[_Family]:
    if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
        return
    code, values = pd.factorize(column.array)
    if column.dtype.kind in "iuf" and len(values) > 10:
        yield _ranges(name, column.to_numpy(float, na_value=np.nan))
    elif name in TEXTS or (column.dtype == "str" and column.str.len().mean() > _LONGEST_NAME):
        texts = pd.Series(values, dtype="str")
        yield _ranges(name, np.append(texts.str.len().to_numpy(float), np.nan)[code], " characters")
        yield _words(name, texts, code)
    else:
        code = code % (len(values) + 1)  # a blank comes last
        kept = _common(np.bincount(code), len(code), _MOST_LEVELS)
        words = [quoted(values[place]) if place < len(values) else "blank" for place in kept]
        yield _Family([f"{name} is {word}" for word in words], [np.flatnonzero(code == place) for place in kept], True)


def _ranges(name: str, values: np.ndarray, unit: str = "") -> _Family:
    known = values[np.isfinite(values)]
    cuts = sorted({float(f"{cut:.3g}") for cut in np.quantile(known, _CUTS, method="nearest")}) if len(known) else []
    names = [
        f"{name} {'has' if unit else 'is'} {side} {cut:,.10g}{unit}" for cut in cuts for side in ("under", "at least")
    ]
    members = [np.flatnonzero(side) for cut in cuts for side in (values < cut, values >= cut)]
    kept = _common(np.array([len(units) for units in members]), len(values), len(names))
    return _Family([names[place] for place in kept], [members[place] for place in kept])


def _words(name: str, texts: pd.Series, code: np.ndarray) -> _Family:
    """Scripts that are written without spaces count each character as a word."""
    lower = pc.utf8_lower(pc.utf8_slice_codeunits(as_text(texts), 0, _MOST_CHARACTERS)).combine_chunks()
    if not pc.all(pc.string_is_ascii(lower)).as_py():
        lower = pc.replace_substring_regex(lower, f"({_UNSPACED})", r" \1 ")
    split = pc.utf8_split_whitespace(lower)
    as_typed = split.flatten().dictionary_encode()
    words = pc.utf8_trim(as_typed.dictionary, _PUNCTUATION).dictionary_encode()
    word = words.indices.to_numpy()[as_typed.indices.to_numpy()]
    is_word = pc.and_(pc.greater(pc.utf8_length(words.dictionary), 0), pc.less(pc.utf8_length(words.dictionary), 40))
    cells = np.asarray(is_word, float)[word], (pc.list_parent_indices(split).to_numpy(), word)
    by_text = sparse.csr_array(cells, (len(texts) + 1, len(words.dictionary))).sign()  # the last row is for blanks

    units = np.bincount(code % (len(texts) + 1), minlength=len(texts) + 1) @ by_text
    frequent = np.flatnonzero(
        (units >= _FEWEST_UNITS) & (by_text.sum(axis=0) >= _FEWEST_UNITS / 2) & (units < 0.6 * len(code))
    )
    kept = frequent[np.argsort(-units[frequent], kind="stable")[:_MOST_WORDS]]
    names = [f"{name} has the word {quoted(each)}" for each in words.dictionary.take(pa.array(kept)).to_pylist()]
    members = by_text[:, kept][code].tocsc()
    members.eliminate_zeros()
    return _Family(names, np.split(members.indices, members.indptr[1:-1]))


def _common(units: np.ndarray, total: int, most: int) -> np.ndarray:
    """Given how many units meet each condition: the commonest that leave enough on both sides."""
    kept = np.flatnonzero(np.minimum(units, total - units) >= _FEWEST_UNITS)
    return np.sort(kept[np.argsort(-units[kept], kind="stable")[:most]])
