"""The frozen router, and the ways to put pairs to it."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.judgments.matrix import FEW_UNMATCHED
from judge_audit.report import Finding, Grid, Result
from judge_audit.routing.cascade import DECISIONS, Routed, Walk, reasons
from judge_audit.routing.connection import Connection, LiveOptions
from judge_audit.routing.frozen import Cascade, Certificate, Expert, Frozen, parse_frozen, read_frozen
from judge_audit.routing.pairs import Row, shapes
from judge_audit.routing.reasons import Reasons
from judge_audit.routing.recorded import Recorded
from judge_audit.tables import Source
from judge_audit.tables.digests import with_digests
from judge_audit.tables.stored import save_stored
from judge_audit.tables.text import text_of

if TYPE_CHECKING:
    from judge_audit.routing.live import Live

_TRACE = 0.0005
"""A share of the weight that would be shown as 0.0%."""


@dataclass(frozen=True, slots=True)
class Decision:
    """The router's answer on one pair."""

    pair: str | None
    decision: Literal["a", "b", "tie", "abstain", "error"]
    p_a: float | None
    """The chance that humans prefer `response_a`, with a tie as half. None where evidence is lacking."""
    calls: int
    cost: float
    reason: str
    explanation: str | None = None
    """What an expert wrote for the side decided or, where none was, for each side."""

    @property
    def confidence(self) -> float | None:
        """The chance of the likelier side."""
        return None if self.p_a is None else max(self.p_a, 1 - self.p_a)


class PairColumns(TypedDict, total=False):
    """What a pair may have beside its prompt and responses."""

    pair: str | None
    reference: str | None
    history: Any
    context: Any


class Router(Result):
    """Decides pairwise comparisons by asking experts in turn. Make one with `fit_router` or `Router.load`.

    It calls the judges that it was fitted with, unless `using` gives it others or recorded verdicts.
    It is safe to share between threads and tasks.
    """

    def __init__(self, frozen: Frozen, source: "Recorded | Live | None" = None, inputs: tuple[Path, ...] = ()) -> None:
        self.frozen = frozen
        self.inputs = inputs
        """The files that it came from, which no output may replace."""
        self._source = source
        self._connecting = threading.Lock()
        self._reasons = reasons(frozen.cascade)

    @classmethod
    def load(cls, path: "str | os.PathLike[str] | Router") -> "Router":
        """Read a router file. A router is returned as it is."""
        return path if isinstance(path, Router) else cls(read_frozen(Path(path)), inputs=(Path(path).resolve(),))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(parse_frozen(text, "The text"))

    def to_json(self) -> str:
        return self.frozen.model_copy(update={"findings": tuple(self.findings())}).model_dump_json(indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        save_stored(self.to_json(), path, "router", self.inputs)

    @property
    def fingerprint(self) -> str:
        """A digest of the whole router: its version, for logs and stores."""
        return self.frozen.fingerprint

    @property
    def certificate(self) -> Certificate | None:
        """None where no error bound was asked for."""
        return self.frozen.certificate

    @property
    def certified_error(self) -> float | None:
        """The bound on the error of its decisions, or None where it has none."""
        return self.certificate.max_error if self.certificate and self.certificate.passed else None

    @property
    def head(self) -> str:
        return self.frozen.cascade.head

    @property
    def experts(self) -> list[Expert]:
        """Those that it may ask, in order."""
        by_name = {expert.name: expert for expert in self.frozen.experts}
        return [by_name[stage.expert] for stage in self.frozen.cascade.stages]

    def title(self) -> str:
        return f"Router {self.fingerprint}"

    def findings(self) -> Sequence[Finding]:
        """What fitting found, in plain words."""
        from judge_audit.routing.findings import describe_fit

        return list(describe_fit(self.frozen))

    def gate_faults(self) -> list[str]:
        """Why a build that needs a certified router should fail."""
        faults = []
        if not self.certified_error:
            faults.append("the error bound is not certified" if self.certificate else "it has no error bound")
        if self.frozen.fit and self.frozen.fit.unjudged > FEW_UNMATCHED:
            faults.append(f"{self.frozen.fit.unjudged:,} labelled pairs have no verdicts")
        return faults

    def headline(self) -> Grid:
        """The cascade as a table. Experts with a mere trace of weight share its last row."""
        reach = [stage.reach for stage in self.frozen.cascade.stages]
        columns = {
            "expert": [expert.name for expert in self.experts],
            "weight": [each / (sum(reach) or 1) for each in reach],
            "asked": self.frozen.dev.asked,
            "accuracy alone": [expert.dev_accuracy for expert in self.experts],
            "cost a pair": [expert.dev_cost for expert in self.experts],
        }
        table = pd.DataFrame(columns)
        if len(faint := table[table["weight"] < _TRACE]) > 1:
            name = f"{len(faint)} more, which only break near ties"
            rest = {"expert": [name], "weight": faint["weight"].sum(), "asked": faint["asked"].max()}
            table = pd.concat([table.drop(faint.index), pd.DataFrame(rest)], ignore_index=True)
        formats = {"weight": ".1%", "asked": ".0%", "accuracy alone": ".1%", "cost a pair": ".3g"}
        return Grid(
            table,
            "The experts in the order asked, on the dev pairs. No answer counts as half right.",
            formats,
        )

    def using(self, verdicts: "Source | None" = None, **live: Unpack[LiveOptions]) -> "Router":
        """The same router on recorded verdicts, or on live judges.

        `live` may hold `judges` (models, `Judge`s or functions, named as the router's backbones are),
        `protocols`, a `recipe`, a `store` and `limits` or else a shared `runner`, and settings of `Judge`
        such as `base_url`. A judge that is not the one that the router was fitted with is an error.
        """
        return self.connect(verdicts, Connection.of(live))

    def connect(self, verdicts: "Source | None", connection: Connection) -> "Router":
        """`using`, with its options as one object."""
        if verdicts is None:
            from judge_audit.routing.live import connect

            return Router(self.frozen, connect(self.experts, connection), self.inputs)
        connection.require_no_judges()
        return Router(self.frozen, Recorded(verdicts, self.experts), self.inputs)

    def compare(self, prompt: str, response_a: str, response_b: str, **columns: Unpack[PairColumns]) -> Decision:
        """Decide one pair. `columns` may hold its `reference`, its `history`, its `context`, and its id as `pair`."""
        return self.compare_batch([_row(prompt, response_a, response_b, columns)])[0]

    async def acompare(self, prompt: str, response_a: str, response_b: str, **columns: Unpack[PairColumns]) -> Decision:
        """`compare`, awaited."""
        return (await self.acompare_batch([_row(prompt, response_a, response_b, columns)]))[0]

    def compare_batch(self, pairs: Sequence[Row] | pd.DataFrame) -> list[Decision]:
        """Decide rows of a pairs table. Each expert is asked once, about all the pairs that need it."""
        rows = _rows(pairs)
        walk, said = Walk(self.frozen.cascade, *shapes(rows)), Reasons()
        return self._decisions(rows, walk.run(self.source.about(rows, said)) if walk.expert else walk.result(), said)

    async def acompare_batch(self, pairs: Sequence[Row] | pd.DataFrame) -> list[Decision]:
        """`compare_batch`, awaited. Concurrent batches share the engines' batches and identical calls."""
        if isinstance(source := self.source, Recorded):
            return self.compare_batch(pairs)
        rows = _rows(pairs)
        walk, said = Walk(self.frozen.cascade, *shapes(rows)), Reasons()
        while expert := walk.expert:
            walk.step(await source.ask_async(expert, [rows[row] for row in walk.rows], walk.rows, said))
        return self._decisions(rows, walk.result(), said)

    def decide(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """The decisions on a table from `read_pairs`, as a table. `apply_router` takes any source."""
        said = Reasons()
        routed = Walk(self.frozen.cascade, *shapes(pairs)).run(self.source.about(pairs, said))
        table = decision_table(pairs, routed, self.frozen.cascade)
        if said:
            table["explanation"] = pd.array([said.of(*each) for each in enumerate(table["decision"])], "str")
        return table

    @property
    def connected(self) -> bool:
        return self._source is not None

    @property
    def source(self) -> "Recorded | Live":
        """Where evidence comes from. The frozen judges are connected on first use."""
        if self._source is None:
            with self._connecting:
                self._source = self._source or self.connect(None, Connection()).source
        return self._source

    def warm_up(self) -> None:
        """Load every engine or index now, and not during the first comparison."""
        self.source.load()

    def close(self) -> None:
        """Free the engines and the store, unless they belong to a runner that was handed in."""
        if self._source:
            self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decisions(self, pairs: Sequence[Row], routed: Routed, said: Reasons) -> list[Decision]:
        columns = routed.decision, routed.p_a, routed.calls, routed.cost, self._reasons[routed.why, routed.stage]
        names: Any = DECISIONS
        decisions = [
            Decision(pair.get("pair"), names[which], None if math.isnan(p_a) else p_a, int(calls), cost, reason)
            for pair, which, p_a, calls, cost, reason in zip(pairs, *(each.tolist() for each in columns), strict=True)
        ]
        if not said:
            return decisions
        return [replace(each, explanation=said.of(place, each.decision)) for place, each in enumerate(decisions)]


def decision_table(pairs: pd.DataFrame, routed: Routed, cascade: Cascade) -> pd.DataFrame:
    words = reasons(cascade)
    table = {
        "pair": pairs["pair"].array,
        "decision": pd.Index(DECISIONS).take(routed.decision),
        "p_a": routed.p_a,
        "calls": routed.calls.astype(int),
        "cost": routed.cost,
        "reason": pd.Index(words.ravel()).take(np.ravel_multi_index((routed.why, routed.stage), words.shape)),
    }
    return with_digests(pd.DataFrame(table), pairs.reset_index(drop=True))


def _row(prompt: str, response_a: str, response_b: str, columns: Row) -> Row:
    if unknown := sorted(columns.keys() - PairColumns.__annotations__.keys()):
        raise InputError(
            f"A pair takes a reference, a history, a context and its id as pair, but no {listing(unknown)}."
        )
    texts = {"prompt": prompt, "response_a": response_a, "response_b": response_b}
    return {**{name: text_of(text) if isinstance(text, list) else text for name, text in texts.items()}, **columns}


def _rows(pairs: Sequence[Row] | pd.DataFrame) -> Sequence[Any]:
    return pairs.to_dict("records") if isinstance(pairs, pd.DataFrame) else pairs
