"""Ids and names that differ only as they were typed or saved."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from decimal import ROUND_DOWN, Context, Decimal
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judge_audit.errors import InputError, listing
from judge_audit.tables.coded import Coded, code
from judge_audit.tables.sheet import quoted
from judge_audit.tables.text import TEXT

_NUMBER = re.compile(r"[+-]?(\d{1,30}([.,]\d{0,30})?|[.,]\d{1,30})(e[+-]?\d{1,3})?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"(\d\d?)[-. ]+({'|'.join(_MONTHS)})",
        rf"({'|'.join(_MONTHS)})[-. ]+(\d\d?)",
        r"\d{4}-(\d\d)-(\d\d)",
        r"(\d\d?)[/.](\d\d?)[/.]\d{2,4}",
    )
]
_TAKEN_FOR_A_DATE = re.compile(r"(\d\d?)[-/](\d\d?)")
_DRESSING = " *`'\".。"
# Spreadsheets keep 15 digits of a long number, and show 6 or 3 of them.
_ROUNDINGS = Context(15, ROUND_DOWN), Context(15), Context(6), Context(3)


def in_one_spelling(ids: Coded, ignoring_case: bool = False) -> Coded:
    """Make one id of those that differ only in how an accent is encoded, which nobody can see, or also in case."""
    if not ignoring_case and pc.all(pc.string_is_ascii(ids.labels)).as_py() is not False:
        return ids
    typed, plain = ids.labels.to_pylist(), _folded if ignoring_case else partial(unicodedata.normalize, "NFC")
    composed = code(pa.array([label and plain(label) for label in typed], TEXT))
    if len(composed.labels) == len(typed):
        return ids
    first_spelling = pd.Series(typed, dtype=object).groupby(composed.codes).head(1).tolist()
    return Coded(composed.codes[ids.codes], pa.array(first_spelling, TEXT))


def case_twins(names: Iterable[str | None]) -> tuple[str, str] | None:
    """Two of these distinct names that differ only in letter case, if there are such.

    >>> case_twins(["GPT", "ana", "gpt"])
    ('GPT', 'gpt')
    """
    seen: dict[str, str] = {}
    for name in filter(None, names):
        if (first := seen.setdefault(_folded(name), name)) != name:
            return first, name
    return None


def class_key(name: str) -> str:
    """What all spellings of one class share. Models dress a name in quotes, stars and full stops.

    >>> class_key("**Not_relevant.**") == class_key("not relevant"), class_key("A-") == class_key("A")
    (True, False)
    """
    return " ".join(_folded(name).replace("_", " ").strip(_DRESSING).split())


def refuse_reformatted(ids: Iterable[str], others: Iterable[str], whose: tuple[str, str]) -> None:
    """Raise if some of these unmatched ids are the other side's unmatched ones, saved in another way.

    `whose` names the two sides.

    >>> refuse_reformatted(["81"], ["081", "082"], ("the labels", "the judges"))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    judge_audit.errors.InputError: Ids in the labels and in the judges differ only in how they are written...
    """
    by_form = {form: id_ for id_ in ids for form in _forms(id_, "before", "after")}
    twins = {}
    for other in others if by_form else ():
        if twin := next((by_form[form] for form in _forms(other, "after", "before") if form in by_form), None):
            twins[twin] = other
    if twins:
        examples = listing((_both(id_, other) for id_, other in twins.items()), 3)
        raise InputError(
            f"Ids in {whose[0]} and in {whose[1]} differ only in how they are written, so they match nothing: "
            f"{examples}. A spreadsheet does this to ids that look like numbers or dates. Write them alike, and "
            "keep that column as text."
        )


def _both(first: str, second: str) -> str:
    look_alike = unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", second)
    return f"{first!a} against {second!a}" if look_alike else f"{quoted(first)} against {quoted(second)}"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _forms(id_: str, typed: str, damaged: str) -> Iterator[Hashable]:
    """Keys that two ids share if they mean the same, or if a spreadsheet could turn one into the other.

    A key tagged `typed` is what this id could become, and one tagged `damaged` is what it could have come to be.
    The two sides exchange the tags, so that two long numbers do not match merely by rounding alike.
    """
    text = _folded(id_).removeprefix("'")
    if _NUMBER.fullmatch(text):
        yield (number := Decimal(text.replace(",", ".")))
        if abs(number) >= 10**11:
            yield damaged, number
            yield typed, Decimal(repr(float(number)))
            yield from ((typed, rounding.create_decimal(number)) for rounding in _ROUNDINGS)
        return
    yield text
    if date := _TAKEN_FOR_A_DATE.fullmatch(text):
        yield typed, _day_and_month(date)
    yield from ((damaged, _day_and_month(date)) for pattern in _DATES if (date := pattern.fullmatch(text)))


def _day_and_month(date: re.Match[str]) -> frozenset[int]:
    return frozenset(int(part) if part.isdecimal() else _MONTHS.index(part) + 1 for part in date.groups())
