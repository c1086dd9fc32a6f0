"""The matrix from a verdicts table and its pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.errors import InputError, listing
from judge_audit.judgments.draws import draws_of
from judge_audit.judgments.matrix import Judgments
from judge_audit.judgments.merging import MergedVerdicts, verdict_columns
from judge_audit.judgments.orders import SIGNS
from judge_audit.judgments.outcomes import PREFERENCE
from judge_audit.judgments.setups import Setup, judge_codes, setups_of
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.tables import read_verdicts
from judge_audit.tables.joins import locate
from judge_audit.tables.schemas import SIDES, UNANSWERED

UNNAMED = ""
"""The annotator of a label whose author the table does not give."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PairJudgments(Judgments):
    """Verdicts on pairs, which are its `items`. A judge is a backbone under one protocol.

    >>> from judge_audit import read_pairs
    >>> pairs = read_pairs(pd.DataFrame([{"pair": "x", "prompt": "2 + 2?", "response_a": "4", "response_b": "5"}]))
    >>> said = pd.DataFrame({"pair": "x", "backbone": "gpt", "order": ["ab", "ba"], "verdict": ["a", "tie"]})
    >>> judgments = PairJudgments.of(read_verdicts(said), pairs)
    >>> judgments.value.tolist(), judgments.decision.tolist()
    ([[0.5]], [[1.0]])
    """

    setups: Sequence[Setup]
    """How each judge was run."""
    rows: pd.DataFrame
    """The verdicts on these pairs."""
    pair_of_row: Ints

    @classmethod
    def of(cls, verdicts: pd.DataFrame | None, pairs: pd.DataFrame) -> Self:
        """Build it from tables that have been read. Units are in the order of `pairs`."""
        if verdicts is None:
            verdicts = read_verdicts(pd.DataFrame(columns=["pair", "backbone", "verdict"]))
        pairs = pairs.reset_index(drop=True)
        pair = locate(verdicts, pairs, "verdicts")
        listed = pair >= 0
        if len(verdicts) and not listed.any():
            examples = listing(verdicts["pair"].unique(), 3), listing(pairs["pair"], 3)
            raise InputError("No verdict's pair ({}) is in the pairs table ({}).".format(*examples))
        rows = verdicts if listed.all() else verdicts[listed]
        setups = setups_of(rows, pair[listed])
        return cls(
            units=_units(pairs),
            items=pairs,
            outcomes={PREFERENCE.DIMENSION: PREFERENCE},
            judges=[setup.name for setup in setups],
            unlisted=verdicts["pair"][~listed].unique().tolist(),
            setups=setups,
            rows=rows,
            pair_of_row=pair[listed],
        )

    def only(self, kept: Bools) -> Self:
        """The same judges on some of the pairs."""
        if kept.all():
            return self
        pairs, has_pair = self.items[kept].reset_index(drop=True), kept[self.pair_of_row]
        pair_of_row = (kept.cumsum() - 1)[self.pair_of_row[has_pair]]
        return replace(self, units=_units(pairs), items=pairs, rows=self.rows[has_pair], pair_of_row=pair_of_row)

    def by(self, setups: Sequence[Setup], rows: Bools | None = None) -> Self:
        """The same pairs under these judges alone, read as their setups say. `rows` narrows the verdicts."""
        kept = places_among(self.rows, setups) >= 0
        kept = kept if rows is None else kept & rows
        judges = [setup.name for setup in setups]
        return replace(self, judges=judges, setups=setups, rows=self.rows[kept], pair_of_row=self.pair_of_row[kept])

    @cached_property
    def merged(self) -> MergedVerdicts:
        """Every matrix that verdicts give, as judges × pairs."""
        judge = places_among(self.rows, self.setups)
        return MergedVerdicts(verdict_columns(self.rows), judge, self.pair_of_row, len(self.units), self.setups)

    @cached_property
    def value(self) -> Floats:
        return self.merged.value.T

    @cached_property
    def evidence(self) -> Floats:
        """Units × judges: the signed strength of each preference, and zero where there is no answer."""
        return self.merged.evidence.T

    @cached_property
    def decision(self) -> Floats:
        """Units × judges: 1, 0 or −1 from both orders together, or NaN."""
        return np.where(self.merged.completeness.T > 0, PREFERENCE.decide(self.evidence), PREFERENCE.decide(self.value))

    def probabilities(self, dimension: str = PREFERENCE.DIMENSION) -> Floats:
        """Rows record a tie's share as half to each side, so the tie has none of its own."""
        p_a = special.expit(self.merged.log_odds.T)
        return np.stack([p_a, 1 - p_a, 0 * p_a], axis=-1)

    @cached_property
    def calls(self) -> Floats:
        return self.merged.calls.T

    @cached_property
    def cost(self) -> Floats:
        return self.merged.cost.T

    @cached_property
    def asked(self) -> Bools:
        return np.bincount(self.pair_of_row, minlength=len(self.units)) > 0

    @cached_property
    def votes(self) -> pd.DataFrame:
        """A label without `human_votes` is one vote."""
        table = self.items.reindex(columns=["label", "human_votes", "human_voters"])
        table = table.dropna(subset=["label", "human_votes"], how="all")
        rows = [(unit, *vote) for unit, *cells in table.itertuples() for vote in _votes(*cells)]
        votes = pd.DataFrame(rows, columns=["unit", "annotator", "value"])
        return votes.astype({"unit": int, "annotator": "str", "value": float})

    @cached_property
    def label(self) -> Floats:
        return PREFERENCE.encode(self.items["label"]) if "label" in self.items else np.full(len(self.units), np.nan)

    @cached_property
    def weight(self) -> Floats:
        return self.items["weight"].to_numpy()

    @cached_property
    def unanswered(self) -> Floats:
        return self.items.reindex(columns=[UNANSWERED])[UNANSWERED].fillna(0).to_numpy(float)

    @cached_property
    def draw(self) -> pd.Series | None:
        return draws_of(self.items["draw"]) if "draw" in self.items else None

    def without_labels(self, units: Bools) -> Self:
        answers = {name: self.items[name].mask(units) for name in ("label", "human_votes") if name in self.items}
        return replace(self, items=self.items.assign(**answers))


def places_among(verdicts: pd.DataFrame, setups: Sequence[Setup]) -> Ints:
    """Each row's judge as a place in `setups`, or −1."""
    code, names = judge_codes(verdicts)
    places = {(setup.backbone, setup.protocol): place for place, setup in enumerate(setups)}
    return np.array([places.get(name, -1) for name in names], int)[code]


def _units(pairs: pd.DataFrame) -> pd.DataFrame:
    dimension = pd.Categorical.from_codes(np.zeros(len(pairs), int), pd.Index([PREFERENCE.DIMENSION]))
    return pd.DataFrame({"item": pairs["pair"], "dimension": dimension, "item_row": np.arange(len(pairs))})


def _votes(label: Any, votes: Any, voters: Any) -> list[tuple[str, float]]:
    if not pd.api.types.is_list_like(votes) or not len(votes):
        return [(UNNAMED, SIGNS[label])] if label in SIDES else []
    named = pd.api.types.is_list_like(voters) and len(voters) == len(votes)
    names = map(str, voters) if named else [UNNAMED] * len(votes)
    return [(name, SIGNS[vote]) for name, vote in zip(names, votes, strict=True)]
