"""`rate` and `compare`: a whole table, through a panel of judges, one judge at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.judges.budget import Limits
from judge_audit.judges.conversation import with_usable_history
from judge_audit.judges.judge import Judge
from judge_audit.judges.protocols import Protocol
from judge_audit.judges.result import Judged
from judge_audit.judges.rows import Row
from judge_audit.judges.rubrics import Rubric, Rubrics, load_rubrics
from judge_audit.judges.runner import ITEM_PREFIX, PAIR_PREFIX, ProtocolLike, Runner
from judge_audit.progress import progress
from judge_audit.store import StoreLike
from judge_audit.tables import Source, paths_of, read_items, read_pairs

JudgeLike: TypeAlias = Judge | str | Callable[[str], Any]

_CHUNK = 2000  # records held as Python objects at a time
_TEXTS = ("verdict", "failure", "note", "revision")
_NUMBERS = ("score", "expected", "label_mass", "p_", "cost")
_FIRST = ("item", "dimension", "rater", "panel", "pair", "backbone", "protocol", "order", "run")


def rate(
    items: Source,
    model: JudgeLike | Sequence[JudgeLike],
    rubric: Rubrics,
    *,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: StoreLike = None,
    limits: Limits | None = None,
    dry_run: bool = False,
    runner: Runner | None = None,
    **settings: Any,
) -> Judged:
    """Rate each item's output by each rubric. `settings` are those of `Judge`, for every model.

    A `runner` takes the place of `store`, `limits` and `dry_run`, and keeps its engines loaded afterwards.

    >>> items = pd.DataFrame({"item": ["x"], "output": ["2 + 2 = 4"]})
    >>> judged = rate(items, lambda prompt: {"4": 0.25, "5": 0.75}, "correctness", store=":memory:")
    >>> judged.table[["score", "expected"]].values.tolist()
    [[5.0, 4.75]]
    """
    frame, rubrics = read_items(items), load_rubrics(rubric)
    _distinct("rubric", [each.name for each in rubrics])
    for column in ["output"] + ["source"] * any(each.needs_source for each in rubrics):
        if column not in frame:
            raise InputError(
                f"Rating needs the items' {column} column. Found: {listing(frame.columns, 30)}. "
                f"Name yours with --column {column}=NAME."
            )
    job = _Job(frame, paths_of(items), panel(model, **settings), load_protocols(protocols), repeats, rubrics)
    with nullcontext(runner) if runner else Runner(store, limits, dry_run=dry_run) as running:
        return job.run(running, release=runner is None)


def compare(
    pairs: Source,
    model: JudgeLike | Sequence[JudgeLike],
    *,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: StoreLike = None,
    limits: Limits | None = None,
    dry_run: bool = False,
    runner: Runner | None = None,
    **settings: Any,
) -> Judged:
    """Compare each pair's responses in both orders. The options are those of `rate`.

    >>> pairs = pd.DataFrame([{"pair": "x", "prompt": "2 + 2?", "response_a": "4", "response_b": "5"}])
    >>> compare(pairs, lambda prompt: "Verdict: A", store=":memory:").table["verdict"].tolist()
    ['a', 'b']
    """
    frame = with_usable_history(read_pairs(pairs))
    job = _Job(frame, paths_of(pairs), panel(model, **settings), load_protocols(protocols), repeats, [])
    with nullcontext(runner) if runner else Runner(store, limits, dry_run=dry_run) as running:
        return job.run(running, release=runner is None)


def panel(model: JudgeLike | Sequence[JudgeLike], /, **settings: Any) -> tuple[Judge, ...]:
    """Resolved judges from names, functions or `Judge`s, with `settings` applied to each."""

    def judge(given: JudgeLike) -> Judge:
        if isinstance(given, Judge):
            return given.replace(**settings)
        return Judge.from_function(given, **settings) if callable(given) else Judge(model=given, **settings)

    judges = [judge(given) for given in _several(model)]
    _distinct("judge", [each.label for each in judges])
    return tuple(each.resolved() for each in judges)


def as_table(rows: Sequence[Row]) -> pd.DataFrame:
    """The runner's rows as a table whose column types do not depend on which values are missing."""
    table = pd.DataFrame(rows)
    types = {name: "str" for name in table.columns if name in _TEXTS}
    types |= {name: "float" for name in table.columns if name.startswith(_NUMBERS)}
    return table.astype(types)


@dataclass(frozen=True)
class _Job:
    """Items to rate by `rubrics` or, where there are none, pairs to compare."""

    frame: pd.DataFrame
    inputs: tuple[Path, ...]
    judges: tuple[Judge, ...]
    protocols: list[Protocol]
    repeats: int
    rubrics: list[Rubric]

    def __post_init__(self) -> None:
        if self.frame.empty or self.repeats < 1:
            raise InputError("There is nothing to judge: the table has no rows, or repeats is below 1.")
        for protocol in self.protocols:
            protocol.template("rate" if self.rubrics else "compare")

    def run(self, runner: Runner, release: bool) -> Judged:
        """Judge the records with their siblings, and return the rows in the input's order."""
        frame, before, parts = self.frame, runner.spent, []
        texts = [name for name in (ITEM_PREFIX if self.rubrics else (*PAIR_PREFIX, "response_b")) if name in frame]
        siblings = frame[texts].sort_values(texts).index.to_numpy()
        total = len(frame) * len(self.judges) * self.repeats * sum(map(self._width, self.protocols))
        with progress("Judging", total) as advance:
            for judge in self.judges:
                starts = range(0, len(frame), _CHUNK)
                for protocol, run, start in product(self.protocols, range(self.repeats), starts):
                    chunk = frame.loc[siblings[start : start + _CHUNK]]
                    if self.rubrics:
                        rows = runner.rate(chunk, judge, self.rubrics, protocol, run=run, advance=advance)
                    else:
                        rows = runner.compare(chunk, judge, protocol, run=run, advance=advance)
                    parts.append(as_table(rows).set_axis(chunk.index.repeat(self._width(protocol))))
                if release:
                    runner.release(judge)
        table = pd.concat(parts).sort_index(kind="stable")[: 0 if runner.dry_run else None]
        lengths = sum(frame[name].str.len().fillna(0) for name in texts if name != "reference")
        table = table.assign(characters=np.asarray(lengths, int)[table.index]).reset_index(drop=True)
        return Judged(table[_in_order(table.columns)], self.judges, runner.spent - before, runner.dry_run, self.inputs)

    def _width(self, protocol: Protocol) -> int:
        """The rows that one record gives."""
        return len(self.rubrics) or (1 if protocol.blind else 2)


def _in_order(columns: Iterable[str]) -> list[str]:
    """What a row is, then what the judge said, then the distribution, then the account of its calls."""

    def place(name: str) -> tuple[int, int]:
        if name in _FIRST:
            return 0, _FIRST.index(name)
        if name.removeprefix("p_").isdecimal():
            return 2, int(name.removeprefix("p_"))
        return (1 if name.startswith(("verdict", "score", "expected", "p_a")) else 3), 0

    return sorted(columns, key=place)


def load_protocols(given: ProtocolLike | Sequence[ProtocolLike]) -> list[Protocol]:
    protocols = [Protocol.load(each) for each in _several(given)]
    _distinct("protocol", [protocol.name for protocol in protocols])
    return protocols


def _several(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _distinct(what: str, names: Iterable[str]) -> None:
    counts = Counter(names)
    if not counts:
        raise InputError(f"Give at least one {what}.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"More than one {what} is named {listing(repeated)}. Give each its own name.")
