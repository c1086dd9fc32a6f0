"""A campaign's material when annotators choose between two responses."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.annotation.material import HardnessForecast, Labelling, Material, with_surroundings
from judge_audit.audit.hardness.missed import Definition
from judge_audit.errors import InputError
from judge_audit.judgments import PREFERENCE, PairJudgments
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.systems.forecast import forecast
from judge_audit.systems.paired import paired_pool
from judge_audit.systems.pool import Pool, group_means, standardised
from judge_audit.tables.digests import DIGEST

_KEPT = ["pair", "backbone", "protocol", "order", "run", "verdict", "p_a", "score_a", "score_b", DIGEST]


class ComparedPairs(Material):
    """The pairs, in order of id, and the judges' verdicts on them."""

    KIND = "pairs"
    ID = "pair"
    EXPORT_KEY = ("pair",)
    EXPORT_COLUMNS = ("label", "human_voters", "weight", "draw")

    def __init__(self, pairs: pd.DataFrame, verdicts: pd.DataFrame | None) -> None:
        if pairs.empty:
            raise InputError("The pairs table has no rows, so there is nothing to select from.")
        self.pairs, self.verdicts = pairs.sort_values("pair", ignore_index=True), verdicts

    @cached_property
    def judgments(self) -> PairJudgments:
        return PairJudgments.of(self.verdicts, self.pairs)

    @cached_property
    def pool(self) -> Pool:
        return paired_pool(self.judgments, self.judgments.weight)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"pairs.jsonl": self.pairs}
        if self.verdicts is not None:
            tables["verdicts.parquet"] = self.verdicts.filter(_KEPT)
        return tables

    def truth(self, votes: pd.DataFrame) -> Floats:
        """The table's label stands until new votes move the tally."""
        now, before = (
            group_means(rows["value"].to_numpy(float), rows["unit"].to_numpy(int), len(self.pairs))
            for rows in (votes, self.votes)
        )
        given = self.judgments.label
        return np.where((now == before) & ~np.isnan(given), PREFERENCE.position(given), super().truth(votes))

    def texts(self, units: Ints, swapped: Bools) -> pd.DataFrame:
        rows = self.pairs.iloc[units].reset_index(drop=True)
        present = [name for name, texts in self.pairs.filter(["prompt", "reference"]).items() if texts.count()]
        shown = rows[present].fillna("")
        shown["response_a"] = rows["response_a"].mask(swapped, rows["response_b"])
        shown["response_b"] = rows["response_b"].mask(swapped, rows["response_a"])
        return with_surroundings(shown, self.pairs, units, swapped)

    def only(self, units: Bools) -> Self:
        return type(self)(self.pairs[units], self.verdicts)

    def export(self, labelling: Labelling, complete: bool) -> pd.DataFrame:
        units = np.flatnonzero(~np.isnan(labelling.truth))
        votes = pd.concat([labelling.table_votes, labelling.own_votes])
        votes["value"] = PREFERENCE.decode(votes["value"].to_numpy())
        cast = votes.groupby("unit")[["value", "annotator"]].agg(list).loc[units]
        table = self.pairs.iloc[units].reset_index(drop=True)
        return table.assign(
            label=PREFERENCE.decode(PREFERENCE.value_at(labelling.truth[units])),
            human_votes=cast["value"].array,
            human_voters=cast["annotator"].array,
            weight=labelling.weight[units],
            unanswered_weight=labelling.unanswered[units],
            draw=labelling.draw[units],
        )

    def hardness(self, votes: pd.DataFrame, weights: Floats, definition: Definition) -> HardnessForecast:
        """By residuals, a pair is LLM-hard if its verdicts are more split than most, whether or not they are right."""
        pool, split = self.pool, self._split
        unsigned = [standardised(np.abs(np.asarray(block))) for block in pool.features[0]]
        either_way = replace(pool, describe=lambda: [unsigned], sides=abs(pool.sides))
        learned = forecast(either_way, self._missed(votes) if definition == "missed" else self._agreed(votes))
        if learned.trained.all():
            return HardnessForecast(learned.mean * (1 if definition == "missed" else split > np.median(split)), True)
        if not split.any():
            raise InputError("The goal `hard` needs verdicts that differ: add a judge, or judge both orders.")
        return HardnessForecast(split, learned=False)

    def truly_hard(self) -> Floats:
        return self._missed(self.votes)

    def _missed(self, votes: pd.DataFrame) -> Floats:
        """1 where every vote names one winner, and the judges together do not."""
        tally = votes.groupby("unit")["value"].agg(["min", "max"]).reindex(range(len(self.pairs)))
        lowest, highest = tally.to_numpy().T
        support = (PREFERENCE.value_at(self.pool.panel) * lowest).round(9)
        return np.where(np.isnan(support), np.nan, (lowest == highest) & (lowest != 0) & (support <= 0))

    @cached_property
    def _split(self) -> Floats:
        """0 where every judge names the same winner in both orders, and 1 where the verdicts cancel out."""
        split: Floats = np.nan_to_num(1 - np.abs(2 * self.pool.panel - 1))
        return split.round(9)

    def _agreed(self, votes: pd.DataFrame) -> Floats:
        tally = votes.groupby("unit")["value"].agg(["size", "nunique"]).reindex(range(len(self.pairs)))
        return np.where(tally["size"] > 1, tally["nunique"] == 1, np.nan)
