"""The labelled units that a router is fitted or evaluated on, from pairs or from ratings."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option, require_choice
from judge_audit.judgments import PairJudgments, RatingJudgments
from judge_audit.judgments.draws import SELECTED, STRATIFIED, UNIFORM
from judge_audit.judgments.picking import PickedByVerdict
from judge_audit.measure.arrays import Bools
from judge_audit.routing.cascade import UNDECIDED
from judge_audit.routing.draws import sample_of
from judge_audit.routing.frozen import MOST_DIMENSIONS, Expert, FrozenOutcome
from judge_audit.routing.items import item_facts, no_facts
from judge_audit.routing.labelled import LabelledEvidence
from judge_audit.routing.rating_evidence import gather_ratings
from judge_audit.routing.running_score import Facts

_CHECKLIST = 10
"""With this many dimensions, each is scored from its own judges alone."""
_MOST_TEXTS = 20_000
"""With more labelled items, only the length of each output is read."""
_UNSEEN = 0.005


@dataclass(frozen=True, eq=False)
class DevUnits:
    """One dimension's labelled units, and what is known of how they came to be labelled."""

    units: LabelledEvidence
    texts: pd.DataFrame
    """Each unit's pair or item."""
    unjudged: list[str]
    """The ids that have a label, but that no judge was asked about."""
    picked_by: str | None = None
    """The judge whose verdicts the labels were picked by, where that keeps them from certifying."""

    @classmethod
    def of(cls, units: LabelledEvidence, table: pd.DataFrame, draw: pd.Series, unjudged: list[str]) -> "DevUnits":
        """Every router's labels pass through here, which settles those that may certify it."""
        certifies, weight = sample_of(draw, units.weight)
        units = dataclasses.replace(units, certifies=certifies, certifying_weight=weight)
        return cls(units, table.iloc[units.row].reset_index(drop=True), unjudged).within(table)

    def within(self, pool: pd.DataFrame) -> "DevUnits":
        """With the sizes that the sources have in this table of pairs or items, where those are larger."""
        size = self.texts["source_id"].map(pool["source_id"].value_counts()).to_numpy(float)
        units = dataclasses.replace(self.units, source_size=np.fmax(self.units.source_size, size))
        return dataclasses.replace(self, units=units)


def labelled_pairs(offered: PairJudgments, experts: Sequence[Expert]) -> DevUnits:
    """Without a `draw` column, unequal weights show that labels were picked on purpose."""
    judgments = offered.only(offered.asked)
    pairs = judgments.items
    implied = pd.Series(SELECTED if judgments.is_weighted else UNIFORM, pairs.index)
    draw = implied if judgments.draw is None else judgments.draw
    return DevUnits.of(LabelledEvidence.of(judgments, experts), pairs, draw, offered.unmatched["item"].tolist())


def labelled_ratings(
    judgments: RatingJudgments, experts: Sequence[Expert], outcomes: Mapping[str, FrozenOutcome]
) -> list[DevUnits]:
    """The dev units of each dimension in `outcomes`."""
    is_labelled = np.bincount(judgments.item_row, ~np.isnan(judgments.label), len(judgments.items)) > 0
    found = rated_units(judgments, experts, outcomes, is_labelled, _all_facts(judgments.items[is_labelled]))
    is_checklist = len(judgments.outcomes) >= _CHECKLIST
    return [_as_drawn(judgments, units.by(units.is_own) if is_checklist else units) for units in found]


def rated_units(
    judgments: RatingJudgments,
    experts: Sequence[Expert],
    outcomes: Mapping[str, FrozenOutcome],
    wanted: Bools,
    facts: Facts,
) -> list[LabelledEvidence]:
    """For each dimension in `outcomes`, the labelled and judged units of the `wanted` items, which have these facts."""
    rows, votes = judgments.rows, judgments.human_ratings
    place = np.where(wanted, wanted.cumsum() - 1, -1)
    tables = gather_ratings(rows, place[judgments.item_row[rows["unit"]]], int(wanted.sum()), experts)
    width = max(map(len, tables))
    table = np.stack([np.pad(each, ((0, width - len(each)), (0, 0))) for each in tables], axis=1)
    lowest, highest = votes.groupby("unit")["score"].agg(["min", "max"]).reindex(judgments.units.index).to_numpy().T

    found = []
    for dimension, outcome in outcomes.items():
        its = votes[votes["dimension"] == dimension]
        label = outcome.thawed.consensus(its["score"].to_numpy(), its["unit"].to_numpy(), len(judgments.units))
        unit = np.flatnonzero(~np.isnan(label) & judgments.asked & wanted[judgments.item_row])
        if not len(unit):
            raise InputError(f"No item has both a human label and a judge's rating on {dimension}.")
        item = judgments.item_row[unit]
        units = LabelledEvidence(
            dimension=dimension,
            outcome=outcome,
            experts=experts,
            facts=facts.of_rows(place[item]),
            table=table[..., place[item]],
            row=item,
            label=label[unit],
            weight=judgments.weight[unit],
            source=judgments.source[unit],
            humans_agree=outcome.thawed.are_alike(lowest[unit], highest[unit]),
            certifies=np.zeros(len(unit), bool),
            certifying_weight=np.ones(len(unit)),
            source_size=np.zeros(len(unit)),
        )
        found.append(units)
    return found


def dimensions_to_route(judgments: RatingJudgments, wanted: Sequence[str]) -> list[str]:
    """Those asked for, or else all that both humans and judges have rated."""
    answered = judgments.answered.any(axis=1) if judgments.judges else np.zeros(len(judgments.units), bool)
    names = list(judgments.outcomes)
    usable = [names[code] for code in np.unique(judgments.dimension[~np.isnan(judgments.label) & answered])]
    if judgments.judges and not answered.any():
        raise InputError("None of the judges' calls gave a score. Run `rate` on a few items, and read its failures.")
    if not usable:
        raise InputError(
            "No item has both a human label and a judge's rating. Mark the human rows in a panel column, or with "
            f"{option('humans', flag='human')}. For verdicts on pairs, give {option('pairs')}."
        )
    for name in wanted:
        require_choice("dimension with labels and ratings", name, usable)
    if len(chosen := sorted(set(wanted)) or usable) > MOST_DIMENSIONS:
        choose = option("dimensions", flag="dimension")
        raise InputError(f"A router takes at most {MOST_DIMENSIONS} dimensions. Choose some with {choose}.")
    if taken := [name for each in chosen for name in judgments.outcomes[each].classes if name in UNDECIDED]:
        raise InputError(f"A router says {listing(UNDECIDED)} where it has no answer. Rename the class {taken[0]}.")
    return chosen


def _all_facts(items: pd.DataFrame) -> Facts:
    """Where only some items have a text, having one could say more than the text does."""
    if "output" not in items or items["output"].isna().mean() > 0.05:
        return no_facts(len(items))
    return item_facts(items, all_features=len(items) <= _MOST_TEXTS)


def _as_drawn(judgments: RatingJudgments, units: LabelledEvidence) -> DevUnits:
    """Without a `draw` column, a weight is one over a label's chance of being picked.

    The judged items that have no label can show that the labels were picked by a judge's verdict. They then certify
    only with their chances declared, and only if every verdict had one.
    """
    is_its = (judgments.units["dimension"] == units.dimension).to_numpy()
    unit = np.flatnonzero(is_its & np.isin(judgments.item_row, units.row))
    unjudged = judgments.unmatched.query("dimension == @units.dimension")["item"].tolist()
    is_weighted = bool(np.ptp(units.weight))
    implied = pd.Series([STRATIFIED if is_weighted else UNIFORM] * len(unit))
    draw = implied if judgments.draw is None else judgments.draw.iloc[unit]
    sampled = sample_of(draw, units.weight).certifies
    picked = PickedByVerdict.find(judgments, unit[sampled]) if sampled.any() else None
    if picked and not is_weighted and sampled.all():
        units = dataclasses.replace(units, weight=picked.weight)
    if picked and (picked.unseen > _UNSEEN or (draw == UNIFORM).any() or not np.ptp(units.weight)):
        found = DevUnits.of(units, judgments.items, pd.Series([SELECTED] * len(unit)), unjudged)
        return dataclasses.replace(found, picked_by=picked.judge)
    return DevUnits.of(units, judgments.items, draw, unjudged)
