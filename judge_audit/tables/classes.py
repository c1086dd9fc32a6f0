"""Class names in `score`: those that the user declares, and those that the cells show."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judge_audit.errors import InputError, listing, option
from judge_audit.tables import limits
from judge_audit.tables.checked import Checked
from judge_audit.tables.numbers import GRADED, NOT_A_NUMBER, parse_numbers
from judge_audit.tables.sheet import quoted
from judge_audit.tables.spelling import class_key

Classes: TypeAlias = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
"""`"safe,unsafe"`, `["safe", "unsafe"]`, `["safe,unsafe", "topic=a,b,c"]` or `{"topic": ["a", "b", "c"]}`."""

_EVERY = "*"


class ClassNames(NamedTuple):
    """One dimension's classes. A class is encoded as its place in `names`."""

    names: tuple[str, ...]
    is_pass_fail: bool = False
    """Whether they are a failing and a passing class, in that order."""


def parse_classes(classes: Classes) -> dict[str, ClassNames]:
    """The classes declared for each dimension, with `*` for all others. Of two classes, the first passes.

    >>> parse_classes(["safe,unsafe", "topic=a, b, c"])  # doctest: +NORMALIZE_WHITESPACE
    {'*': ClassNames(names=('unsafe', 'safe'), is_pass_fail=True),
     'topic': ClassNames(names=('a', 'b', 'c'), is_pass_fail=False)}
    """
    given: Mapping[str, str | Sequence[str]]
    if not classes or isinstance(classes, Mapping):
        given = dict(classes or {})  # type: ignore[arg-type]
    elif isinstance(classes, str):
        return parse_classes([classes])
    elif all("," in str(part) for part in classes):
        given = {name.strip() or _EVERY: names for name, _, names in (part.rpartition("=") for part in classes)}
    else:
        given = {_EVERY: classes}
    return {dimension: _class_names(names) for dimension, names in given.items()}


def _class_names(given: str | Sequence[str]) -> ClassNames:
    names = tuple(str(name).strip() for name in (given.split(",") if isinstance(given, str) else given))
    are_distinct = len(set(map(class_key, names))) == len(names)
    if not (2 <= len(names) <= limits.MOST_CLASSES and all(names) and are_distinct):
        raise InputError(
            f"{option('classes')} takes from 2 to {limits.MOST_CLASSES} different names, as in safe,unsafe or "
            f"topic=billing,delivery,other. It got: {listing(map(quoted, names))}."
        )
    return ClassNames(names[::-1], True) if len(names) == 2 else ClassNames(names)


def encode_classes(checked: Checked, declared: Mapping[str, ClassNames]) -> dict[str, ClassNames]:
    """Turn a `score` column of text into numbers, and return the classes of each dimension that has any."""
    frame = checked.frame
    if frame["score"].dtype.kind == "f":
        return {}
    rows_of = {str(name): rows for name, rows in frame.groupby("dimension").indices.items()}
    if unknown := [name for name in declared if name != _EVERY and name not in rows_of]:
        raise InputError(f"{option('classes')} names {unknown[0]!r}. The dimensions are: {listing(rows_of, 30)}.")
    scores, found = np.full(len(frame), np.nan), {}
    for dimension, rows in rows_of.items():
        cells = _Cells(checked, np.asarray(rows))
        classes = declared.get(dimension) or cells.matching(declared.get(_EVERY)) or cells.implied()
        scores[rows] = cells.encoded(classes)
        if classes:
            found[dimension] = classes
            _require_shared_classes(checked, np.asarray(rows), scores[rows], classes)
    if _EVERY in declared and declared[_EVERY] not in found.values():
        names = listing(map(quoted, declared[_EVERY].names))
        raise InputError(f"{option('classes')} names {names}, and no score in {checked.name} is one of those.")
    frame["score"] = scores
    return found


def decode_classes(ratings: pd.DataFrame, classes: Mapping[str, ClassNames]) -> pd.Series:
    """The scores as text, with each class under its name."""
    texts = ratings["score"].astype("str").str.removesuffix(".0")
    for dimension, (names, _) in classes.items():
        its = ratings["dimension"] == dimension
        texts[its] = texts[its].replace({str(place): name for place, name in enumerate(names)})
    return texts


class _Cells:
    """One dimension's distinct cells, and what each is as a number."""

    def __init__(self, checked: Checked, rows: NDArray[np.intp]) -> None:
        self.checked, self.rows = checked, rows
        self.code, distinct = pd.factorize(checked.frame["score"].iloc[rows].fillna(""), sort=True)
        self.texts = pd.Series(distinct, dtype="str")
        self.keys = self.texts.map(class_key)
        numbers = parse_numbers(self.texts, decimal_comma=False)
        self.values = numbers.values
        self.is_word = np.broadcast_to(numbers.unreadable, len(distinct))

    def matching(self, classes: ClassNames | None) -> ClassNames | None:
        """Classes that were declared for every dimension apply to those that use them."""
        if classes is None:
            return None
        if _truth_values(classes) is not None:
            return classes if not self.is_word.any() and not (np.abs(self.values - 0.5) > 0.5).all() else None
        return classes if self.keys.isin(map(class_key, classes.names)).any() else None

    def implied(self) -> ClassNames | None:
        """With nothing declared, a dimension has classes if it holds only words that could be names."""
        if not self.is_word.any():
            return None
        advice = f" If it is a class, list them all, as in {option('classes', 'safe,unsafe')}."
        names = self.texts[self.is_word].sort_values(key=lambda texts: texts.str.len(), kind="stable")
        names = names[~self.keys[names.index].duplicated()]  # each in its plainest spelling
        are_no_names = names.str.fullmatch(GRADED) | names.str.startswith(("[", "{"))
        if np.isfinite(self.values).any() or are_no_names.any():
            raise self._error(self.is_word, NOT_A_NUMBER + advice)
        if (is_none := (self.keys == "none").to_numpy(bool)).any():
            raise self._error(is_none, f"could be a class, or no answer. If it is no answer, blank it.{advice}")
        if len(names) < 2:
            raise self._error(self.is_word, NOT_A_NUMBER + advice)
        if len(names) > limits.MOST_CLASSES or names.str.len().max() > limits.MOST_CLASS_CHARACTERS:
            problem = (
                f"is not a number, nor one of up to {limits.MOST_CLASSES} class names of up to "
                f"{limits.MOST_CLASS_CHARACTERS} characters. Is that the right column?"
            )
            raise self._error(self.is_word, problem)
        return ClassNames(tuple(sorted(names, key=class_key)))

    def encoded(self, classes: ClassNames | None) -> NDArray[np.float64]:
        """Each row's score as a number. Beside a passing and a failing class, a judge may give a number of its own."""
        if classes is None:
            return self.values[self.code]
        if (truth := _truth_values(classes)) is not None:
            unknown = self.is_word | (np.abs(self.values - 0.5) > 0.5)
            scores = self.values if truth[1] else 1 - self.values
        else:
            place = pd.Index(map(class_key, classes.names)).get_indexer(pd.Index(self.keys))
            takes_numbers = classes.is_pass_fail and np.isnan(_as_numbers(classes.names)).all()
            unknown = (place < 0) & (self.is_word | (np.isfinite(self.values) & (not takes_numbers)))
            scores = np.where(place < 0, self.values, place)
        if unknown.any():
            problem = f"is none of the classes {listing(map(quoted, classes.names), 30)}. Correct or blank it."
            raise self._error(unknown, problem)
        return scores[self.code]

    def _error(self, bad: NDArray[np.bool_], problem: str) -> InputError:
        return self.checked.error(_marked(self.checked, self.rows[bad[self.code]]), "score", problem)


def _as_numbers(names: Collection[str]) -> NDArray[np.float64]:
    return parse_numbers(pd.Series(list(names), dtype="str"), decimal_comma=False).values


def _truth_values(classes: ClassNames) -> list[float] | None:
    """The failing and the passing class as 0 and 1 in some order, where they are those, or words such as yes and no."""
    values: list[float] = _as_numbers(classes.names).tolist()
    return values if classes.is_pass_fail and set(values) == {0, 1} else None


def _require_shared_classes(
    checked: Checked, rows: NDArray[np.intp], scores: NDArray[np.float64], classes: ClassNames
) -> None:
    """A rater whose words nobody else uses has another vocabulary, or is no rater, and would seem always wrong."""
    if classes.is_pass_fail:
        return
    raters = checked.frame["rater"].iloc[rows]
    uses = pd.crosstab(raters.to_numpy(), scores) > 0
    shares_a_class = (uses & (uses.sum() > 1)).any(axis=1)
    apart = ~shares_a_class & (uses.sum(axis=1) > 1)
    if len(uses) > 1 and apart.any():
        theirs = [classes.names[int(place)] for place in uses.columns[uses[apart].iloc[0]]]
        problem = f"gives classes that no other rater gives: {listing(map(quoted, theirs))}. Name the classes alike."
        raise checked.error(_marked(checked, rows[raters == apart.idxmax()]), "rater", problem)


def _marked(checked: Checked, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.bincount(rows, minlength=len(checked.frame)) > 0
