"""`rate` and `compare`: a whole table, through a panel of judges, one judge at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.judges.budget import Limits
from judge_audit.judges.conversation import turns
from judge_audit.judges.judge import Judge
from judge_audit.judges.protocols import Protocol
from judge_audit.judges.result import Judged
from judge_audit.judges.rows import Row
from judge_audit.judges.rubrics import Rubrics, load_rubrics
from judge_audit.judges.runner import ITEM_PREFIX, PAIR_PREFIX, Advance, ProtocolLike, Runner, StoreLike
from judge_audit.progress import progress
from judge_audit.tables import Source, paths_of, read_items, read_pairs

JudgeLike: TypeAlias = Judge | str | Callable[[str], Any]
Step: TypeAlias = Callable[[Runner, pd.DataFrame, Judge, Protocol, int, Advance], list[Row]]

_CHUNK = 2000  # records held as Python objects at a time
_TEXTS = ("verdict", "failure", "note", "revision")
_NUMBERS = ("score", "expected", "label_mass", "p_", "cost")
_LAST = [
    "failure",
    "note",
    "model",
    "revision",
    "template",
    "decoding",
    "calls",
    "in_tokens",
    "out_tokens",
    "cost",
]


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
    **settings: Any,
) -> Judged:
    """Rate each item's output by each rubric. `settings` are those of `Judge`, for every model.

    >>> items = pd.DataFrame({"item": ["x"], "output": ["2 + 2 = 4"]})
    >>> judged = rate(items, lambda prompt: {"4": 0.25, "5": 0.75}, "correctness", store=":memory:")
    >>> judged.table[["score", "expected"]].values.tolist()
    [[5.0, 4.75]]
    """
    frame, rubrics, chosen = read_items(items), load_rubrics(rubric), _protocols(protocols)
    _distinct("rubric", [each.name for each in rubrics])
    for column in ["output"] + ["source"] * any(each.needs_source for each in rubrics):
        if column not in frame:
            raise InputError(
                f"Rating needs the items' {column} column. Found: {listing(frame.columns, 30)}. "
                f"Name yours with --column {column}=NAME."
            )
    for protocol in chosen:
        protocol.template("rate")

    def step(runner: Runner, part: pd.DataFrame, judge: Judge, protocol: Protocol, run: int, on: Advance) -> list[Row]:
        return runner.rate(part, judge, rubrics, protocol, run=run, advance=on)

    widths = {protocol: len(rubrics) for protocol in chosen}
    with Runner(store, limits, dry_run=dry_run) as runner:
        judges = panel(model, **settings)
        table = _run(runner, frame, ITEM_PREFIX, judges, widths, repeats, step)
    return Judged(table[: 0 if dry_run else None], judges, runner.spent, dry_run, paths_of(items))


def compare(
    pairs: Source,
    model: JudgeLike | Sequence[JudgeLike],
    *,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: StoreLike = None,
    limits: Limits | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> Judged:
    """Compare each pair's responses in both orders. `settings` are those of `Judge`, for every model.

    >>> pairs = pd.DataFrame([{"pair": "x", "prompt": "2 + 2?", "response_a": "4", "response_b": "5"}])
    >>> compare(pairs, lambda prompt: "Verdict: A", store=":memory:").table["verdict"].tolist()
    ['a', 'b']
    """
    frame, chosen = read_pairs(pairs), _protocols(protocols)
    for history in frame.get("history", ()):
        turns(history, {})  # a bad history is refused before any call is paid for
    for protocol in chosen:
        protocol.template("compare")

    def step(runner: Runner, part: pd.DataFrame, judge: Judge, protocol: Protocol, run: int, on: Advance) -> list[Row]:
        return runner.compare(part, judge, protocol, run=run, advance=on)

    widths = {protocol: 1 if protocol.blind else 2 for protocol in chosen}
    with Runner(store, limits, dry_run=dry_run) as runner:
        judges = panel(model, **settings)
        table = _run(runner, frame, (*PAIR_PREFIX, "response_b"), judges, widths, repeats, step)
    return Judged(table[: 0 if dry_run else None], judges, runner.spent, dry_run, paths_of(pairs))


def panel(model: JudgeLike | Sequence[JudgeLike], **settings: Any) -> tuple[Judge, ...]:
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
    return table.astype(types)[[name for name in table.columns if name not in _LAST] + _LAST]


def _run(
    runner: Runner,
    frame: pd.DataFrame,
    texts: Sequence[str],
    judges: Sequence[Judge],
    widths: dict[Protocol, int],
    repeats: int,
    step: Step,
) -> pd.DataFrame:
    """All rows in the input's order. `widths` gives the rows that each protocol makes of one record."""
    if frame.empty or repeats < 1:
        raise InputError("There is nothing to judge: the table has no rows, or repeats is below 1.")
    present = [name for name in texts if name in frame]
    siblings = frame[present].sort_values(present).index.to_numpy()
    lengths = sum(frame[name].str.len().fillna(0) for name in present if name != "reference")
    parts = []
    with progress("Judging", len(frame) * len(judges) * repeats * sum(widths.values())) as advance:
        for judge in judges:
            for protocol, run, start in product(widths, range(repeats), range(0, len(frame), _CHUNK)):
                chunk = siblings[start : start + _CHUNK]
                part = as_table(step(runner, frame.loc[chunk], judge, protocol, run, advance))
                parts.append(part.set_axis(np.repeat(chunk, widths[protocol])))
            runner.release(judge)
    table = pd.concat(parts).sort_index(kind="stable")
    return table.assign(characters=np.asarray(lengths, int)[table.index]).reset_index(drop=True)


def _protocols(given: ProtocolLike | Sequence[ProtocolLike]) -> list[Protocol]:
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
