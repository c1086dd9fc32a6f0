"""A campaign's material when annotators choose between two responses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from judge_audit.annotation.pool import (
    PREFERENCE,
    Pool,
    busiest,
    consensus,
    group_means,
    membership,
    standardised,
)
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.orders import SIGNS, MergedOrders, logits, merge_orders, signs
from judge_audit.tables.schemas import SIDES

UNNAMED = ""
"""The annotator of a label whose author the table does not give."""


@dataclass(frozen=True)
class Pairs:
    """The pairs, in order of id, and the judges' verdicts on them."""

    pairwise: ClassVar[bool] = True

    pairs: pd.DataFrame
    verdicts: pd.DataFrame | None

    def __post_init__(self) -> None:
        if self.pairs.empty:
            raise InputError("The pairs table has no rows, so there is nothing to select from.")
        object.__setattr__(self, "pairs", self.pairs.sort_values("pair", ignore_index=True))

    def tables(self) -> dict[str, pd.DataFrame]:
        """What a campaign keeps, by file name."""
        tables = {"pairs.jsonl": self.pairs}
        if self.verdicts is not None:
            kept = ["pair", "backbone", "protocol", "order", "run", "verdict", "p_a"]
            tables["verdicts.parquet"] = self.verdicts.filter(kept)
        return tables

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The humans' votes: unit, annotator, and a value of 1, 0 or −1. A bare label is one vote."""
        table = self.pairs.reindex(columns=["label", "human_votes", "human_voters"])
        table = table.dropna(subset=["label", "human_votes"], how="all")
        rows = [(unit, *vote) for unit, *cells in table.itertuples() for vote in _votes(*cells)]
        votes = pd.DataFrame(rows, columns=["unit", "annotator", "value"])
        return votes.astype({"unit": int, "annotator": "str", "value": float})

    def truth(self, votes: pd.DataFrame) -> Floats:
        """Each pair's label as 1, ½ or 0, or NaN. The table's label stands until new votes move the tally."""
        now, before = (
            group_means(rows["value"].to_numpy(float), rows["unit"].to_numpy(int), len(self.pairs))
            for rows in (votes, self.votes)
        )
        mostly_ties = group_means(np.asarray(votes["value"] == 0, float), votes["unit"].to_numpy(int), len(now)) > 0.5
        voted = np.where(mostly_ties, 0, np.sign(now))
        given = signs(self.pairs["label"]) if "label" in self.pairs else voted
        side: Floats = np.where((now == before) & ~np.isnan(given), given, voted)
        return (side + 1) / 2

    def texts(self, units: Ints, swapped: Bools) -> pd.DataFrame:
        """What an annotator reads for each unit, with the sides as shown."""
        rows = self.pairs.iloc[units].reset_index(drop=True)
        present = [name for name, texts in self.pairs.filter(["prompt", "reference"]).items() if texts.count()]
        shown = rows[present].fillna("")
        shown["response_a"] = rows["response_a"].mask(swapped, rows["response_b"])
        shown["response_b"] = rows["response_b"].mask(swapped, rows["response_a"])
        if any(_transcript(history, False) for history in self.pairs.get("history", ())):
            shown.insert(0, "earlier_turns", list(map(_transcript, rows["history"], swapped)))
        return shown

    @cached_property
    def pool(self) -> Pool:
        size = len(self.pairs)
        votes, evidence = self._merged
        cast = np.ma.masked_invalid(np.hstack([votes.ab.reshape(size, -1), votes.ba.reshape(size, -1)]))
        panel = np.ma.filled(cast.mean(axis=1), np.nan) if cast.size else np.full(size, np.nan)
        spread = np.ma.filled(cast.std(axis=1), 0) if cast.size else np.zeros(size)

        models = self.pairs.reindex(columns=["model_a", "model_b"]).astype("str")
        system, systems = pd.factorize(pd.concat([models["model_a"], models["model_b"]]), sort=True)
        return Pool(
            units=pd.DataFrame({"item": self.pairs["pair"], "dimension": PREFERENCE}),
            pairwise=True,
            scales={PREFERENCE: (0, 1)},
            dimension=np.zeros(size, int),
            systems=list(systems),
            sides=membership(system[:size], len(systems)) - membership(system[size:], len(systems)),
            panel=(panel + 1) / 2,
            disagreement=spread / 2,
            describe=lambda: [self._features(panel, evidence.preference.reshape(size, -1))],
            weight=self.pairs["weight"].to_numpy(),
        )

    def _features(self, panel: Floats, evidence: Floats) -> list[Floats]:
        judges = standardised(np.nan_to_num(evidence))
        a, b = np.log1p([self.pairs[name].str.len() for name in ("response_a", "response_b")])
        return [np.column_stack([consensus(judges), standardised(panel)]), judges, standardised(a - b)[:, None]]

    @cached_property
    def _merged(self) -> tuple[MergedOrders, MergedOrders]:
        """Votes and graded evidence, each over pairs × experts."""
        rows = self.verdicts
        if rows is None or rows.empty:
            nothing = merge_orders(np.zeros(0, int), np.zeros(0), np.zeros(0), 0)
            return nothing, nothing
        pair = pd.Index(self.pairs["pair"]).get_indexer(pd.Index(rows["pair"]))
        if (pair < 0).all():
            raise InputError("No verdict is about a pair in the pairs table. Check that their ids match.")
        expert = busiest(rows.groupby(["backbone", "protocol"]).ngroup().to_numpy())
        kept = (pair >= 0) & (expert >= 0)
        rows, experts = rows[kept], expert.max() + 1
        cell, order, verdict = (pair * experts + expert)[kept], signs(rows["order"]), signs(rows["verdict"])
        graded = logits(verdict, rows.reindex(columns=["p_a"])["p_a"].to_numpy(float))
        cells = len(self.pairs) * experts
        return merge_orders(cell, order, verdict, cells), merge_orders(cell, order, graded, cells)


def _votes(label: Any, votes: Any, voters: Any) -> list[tuple[str, float]]:
    if not pd.api.types.is_list_like(votes) or not len(votes):
        return [(UNNAMED, SIGNS[label])] if label in SIDES else []
    cast = [str(vote).strip().lower() for vote in votes]
    if isinstance(votes, dict) or not set(cast) <= set(SIDES):
        raise InputError(f"human_votes must be a list of a, b and tie, but one pair has {votes!r:.80}.")
    named = pd.api.types.is_list_like(voters) and len(voters) == len(cast)
    names = map(str, voters) if named else [UNNAMED] * len(cast)
    return [(name, SIGNS[vote]) for name, vote in zip(names, cast, strict=True)]


def _transcript(history: object, swapped: bool) -> str:
    from judge_audit.judges.conversation import turns

    speakers = dict(zip("ba" if swapped else "ab", ("assistant A", "assistant B"), strict=True))
    return "\n\n".join(f"[{turn.speaker}]\n{turn.text}" for turn in turns(history, speakers))
