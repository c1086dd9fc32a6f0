"""`rate` and `compare`: a whole table, through a panel of judges, one judge at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judges.base import BaseJudge, Row
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import Reply
from judge_audit.judges.conversation import with_usable_history
from judge_audit.judges.judge import Judge
from judge_audit.judges.options import JudgeSettings, require_known
from judge_audit.judges.prompted import PromptedJudge
from judge_audit.judges.protocols import Protocol
from judge_audit.judges.result import Judged
from judge_audit.judges.rubrics import Rubric, Rubrics, load_rubrics
from judge_audit.judges.runner import ITEM_PREFIX, PAIR_PREFIX, ProtocolLike, Runner
from judge_audit.progress import progress
from judge_audit.store import StoreLike
from judge_audit.tables import Source, paths_of, read_items, read_pairs

JudgeLike: TypeAlias = Judge | BaseJudge | str | Callable[[str], Any]

_CHUNK = 2000  # records held as Python objects at a time
_TEXTS = ("verdict", "failure", "note", "revision", "template", "decoding")
_NUMBERS = ("score", "expected", "label_mass", "p_", "cost")
_FIRST = ("item", "dimension", "rater", "panel", "pair", "backbone", "protocol", "order", "run")


def rate(
    items: Source,
    model: JudgeLike | Sequence[JudgeLike],
    rubric: Rubrics = (),
    *,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: StoreLike = None,
    limits: Limits | None = None,
    dry_run: bool = False,
    runner: Runner | None = None,
    **settings: Unpack[JudgeSettings],
) -> Judged:
    """Rate each item's output by each rubric. `settings` are those of `Judge`, for every model.

    A `runner` takes the place of `store`, `limits` and `dry_run`, and keeps its engines loaded afterwards.

    >>> items = pd.DataFrame({"item": ["x"], "output": ["2 + 2 = 4"]})
    >>> judged = rate(items, lambda prompt: {"4": 0.25, "5": 0.75}, "correctness", store=":memory:")
    >>> judged.table[["score", "expected"]].values.tolist()
    [[5.0, 4.75]]
    """
    frame, rubrics = read_items(items), load_rubrics(rubric)
    for column in ["output"] + ["source"] * any(each.needs_source for each in rubrics):
        if column not in frame:
            raise InputError(
                f"Rating needs the items' {column} column. Found: {listing(frame.columns, 30)}. "
                f"Name yours with {option('columns', {column: 'NAME'}, 'column')}."
            )
    members = panel(model, settings)
    if any(isinstance(member, Judge) for member in members):
        _distinct("rubric", [each.name for each in rubrics])
    elif rubrics:
        raise InputError(f"These judges read no rubric. Leave out {option('rubric')}.")
    job = _Job(frame, ITEM_PREFIX, paths_of(items), members, _passes(members, protocols, rubrics), repeats)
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
    **settings: Unpack[JudgeSettings],
) -> Judged:
    """Compare each pair's responses in both orders. The options are those of `rate`.

    >>> pairs = pd.DataFrame([{"pair": "x", "prompt": "2 + 2?", "response_a": "4", "response_b": "5"}])
    >>> compare(pairs, lambda prompt: "Verdict: A", store=":memory:").table["verdict"].tolist()
    ['a', 'b']
    """
    frame = with_usable_history(read_pairs(pairs))
    members = panel(model, settings)
    texts = (*PAIR_PREFIX, "response_b")
    job = _Job(frame, texts, paths_of(pairs), members, _passes(members, protocols, [None]), repeats)
    with nullcontext(runner) if runner else Runner(store, limits, dry_run=dry_run) as running:
        return job.run(running, release=runner is None)


def panel(model: JudgeLike | Sequence[JudgeLike], settings: JudgeSettings) -> list[Judge | BaseJudge]:
    """The judges given. Names and functions become resolved `Judge`s, with the `settings` applied to each."""
    require_known(settings, JudgeSettings)
    members = [given if isinstance(given, BaseJudge) else as_model(given, settings) for given in _several(model)]
    _distinct("judge", [member.name if isinstance(member, BaseJudge) else member.label for member in members])
    return [member if isinstance(member, BaseJudge) else member.resolved() for member in members]


def as_model(given: Judge | str | Callable[[str], Any], settings: JudgeSettings | None = None) -> Judge:
    """A `Judge` from a model's name, a function, or a `Judge`."""
    settings = settings or {}
    if isinstance(given, type) and issubclass(given, BaseJudge):
        raise InputError(f"{given.__name__} is a class. Pass an instance of it.")
    if isinstance(given, Judge):
        return given.replace(**settings)
    return Judge.from_function(given, **settings) if callable(given) else Judge(model=given, **settings)


def as_table(rows: Sequence[Row]) -> pd.DataFrame:
    """The runner's rows as a table whose column types do not depend on which values are missing."""
    table = pd.DataFrame(rows)
    types = {name: "str" for name in table.columns if name in _TEXTS}
    types |= {name: "float" for name in table.columns if name.startswith(_NUMBERS)}
    return table.astype(types)


def _passes(
    members: Sequence[Judge | BaseJudge],
    protocols: ProtocolLike | Sequence[ProtocolLike],
    rubrics: Sequence[Rubric | None],
) -> list[list[BaseJudge]]:
    """The judges of each pass over the table. A model's rubrics go together, since their prompts start alike."""
    passes: list[list[BaseJudge]] = []
    is_of_pairs = None in rubrics  # a comparison takes no rubric
    for member in members:
        if not isinstance(member, BaseJudge):
            passes += [
                [PromptedJudge(member, each, rubric) for rubric in rubrics] for each in load_protocols(protocols)
            ]
        elif member.outcome.has_sides == is_of_pairs:
            passes.append([member])
        else:
            raise InputError(
                f"The outcome of {member.name} does not suit this table. A judge of pairs has the outcome PREFERENCE, "
                "and one of items has another, such as PassFail()."
            )
    return passes


@dataclass(frozen=True)
class _Job:
    """A table of items or pairs, and the passes that judges make over it."""

    frame: pd.DataFrame
    texts: Sequence[str]
    """The columns that judges read, in the order in which prompts show them."""
    inputs: tuple[Path, ...]
    members: Sequence[Judge | BaseJudge]
    passes: Sequence[Sequence[BaseJudge]]
    repeats: int

    def __post_init__(self) -> None:
        if self.frame.empty or self.repeats < 1:
            raise InputError("There is nothing to judge: the table has no rows, or repeats is below 1.")

    def run(self, runner: Runner, release: bool) -> Judged:
        """Judge the records with their siblings, and return the rows in the input's order."""
        frame, before, parts = self.frame, runner.spent, []
        texts = [name for name in self.texts if name in frame]
        siblings = frame[texts].sort_values(texts).index.to_numpy()
        with progress("Judging", len(frame) * self.repeats * sum(map(_rows_a_record, self.passes))) as advance:
            for model, passes in groupby(self.passes, key=lambda judges: judges[0].model):
                this_run: dict[str, Reply] = {}
                for judges, run, start in product(passes, range(self.repeats), range(0, len(frame), _CHUNK)):
                    chunk = frame.loc[siblings[start : start + _CHUNK]]
                    rows = runner.run(chunk, judges, run=run, advance=advance, this_run=this_run)
                    parts.append(as_table(rows).set_axis(chunk.index.repeat(_rows_a_record(judges))))
                if release and model:
                    runner.release(model)
        table = pd.concat(parts).sort_index(kind="stable")[: 0 if runner.dry_run else None]
        lengths = sum(frame[name].str.len().fillna(0) for name in texts if name != "reference")
        table = table.assign(characters=np.asarray(lengths, int)[table.index]).reset_index(drop=True)
        return Judged(table[_in_order(table.columns)], self.members, runner.spent - before, runner.dry_run, self.inputs)


def _rows_a_record(judges: Sequence[BaseJudge]) -> int:
    return sum(len(judge.orders()) for judge in judges)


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
