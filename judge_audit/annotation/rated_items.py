"""A campaign's material when annotators rate single outputs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.annotation import hard_ratings
from judge_audit.annotation.material import HardnessForecast, Labelling, Material, with_surroundings
from judge_audit.audit.hardness.missed import Definition
from judge_audit.errors import InputError
from judge_audit.judgments import RatingJudgments
from judge_audit.judgments.slices import slices_of
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.systems.pool import Pool
from judge_audit.systems.rated import TEXTS, RatedPool
from judge_audit.tables.classes import ClassNames, decode_classes
from judge_audit.tables.digests import DIGEST, ITEM_TEXTS, with_digests
from judge_audit.tables.schemas import ITEM_FACTS, UNANSWERED

_RATING = ["item", "dimension", "rater", "score", "panel", "rater_group", "protocol", "run", "weight"]


class RatedItems(Material):
    """The judges' and humans' ratings, and the items that they are about."""

    KIND = "ratings"
    ID = "item"
    EXPORT_KEY = ("item", "dimension", "rater", "protocol", "run")
    EXPORT_COLUMNS = ("score", "panel", "rater_group", "weight")

    def __init__(
        self,
        ratings: pd.DataFrame,
        items: pd.DataFrame | None,
        scales: Mapping[str, tuple[float, float]],
        reference: str | None = None,
        classes: Mapping[str, ClassNames] | None = None,
    ) -> None:
        if ratings.empty:
            raise InputError("The ratings table has no rows, so there is nothing to select from.")
        self.ratings, self.items, self.scales, self._reference = ratings, items, dict(scales), reference
        self.classes = dict(classes or {})
        """The names of a failure and a pass, where a dimension has its own. `ratings` holds them as 0 and 1."""

    @property
    def reference(self) -> str | None:
        return self._reference

    @cached_property
    def judgments(self) -> RatingJudgments:
        judgments = RatingJudgments.of(
            self.ratings, self.items, self.scales, self.reference, by_dimension=True, classes=self.classes
        )
        judgments.require_listed()
        return judgments

    @property
    def pool(self) -> Pool:
        return self._rated.pool

    def tables(self) -> dict[str, pd.DataFrame]:
        ratings = self.ratings.filter([*_RATING, DIGEST, *ITEM_FACTS])
        tables = {"ratings.parquet": ratings.assign(weight=ratings["weight"].where(ratings["panel"] == "human", 1.0))}
        if self.items is not None:
            kept = ["item", "source_id", "system", *ITEM_TEXTS, *slices_of(self.items)]
            tables["items.parquet"] = self.items.filter(list(dict.fromkeys(kept)))
        return tables

    def texts(self, units: Ints, swapped: Bools) -> pd.DataFrame:
        present = [name for name in TEXTS if self._rated.described[name].notna().any()]
        rows = self.judgments.item_row[units]
        shown = self._rated.described[present].iloc[rows].reset_index(drop=True).fillna("")
        return with_surroundings(shown, self.judgments.items, rows, swapped)

    def only(self, units: Bools) -> Self:
        rows = self.ratings[units[self.judgments.rows["unit"]]].reset_index(drop=True)
        scales = {name: self.scales[name] for name in rows["dimension"].unique()}
        return type(self)(rows, self.items, scales, self.reference, self.classes)

    def export(self, labelling: Labelling, complete: bool) -> pd.DataFrame:
        by_unit = pd.DataFrame({"weight": labelling.weight, UNANSWERED: labelling.unanswered})
        if labelling.is_for_certificate:  # otherwise the weights certify, as those of a stratified sample
            by_unit["draw"] = labelling.draw
        own = self.rows(labelling.own_votes, labelling.weight)
        own = own.assign(**by_unit.iloc[labelling.own_votes["unit"]].reset_index(drop=True))
        if self.items is not None:
            own = with_digests(own, self.items)
        if not complete:
            return self._with_class_names(own)
        kept = labelling.table_votes
        rest = self.tables()["ratings.parquet"].drop(self.votes.index.difference(kept.index))
        for name, values in by_unit.items():
            rest.loc[kept.index, name] = values.to_numpy()[kept["unit"]]
        return self._with_class_names(pd.concat([rest, own], ignore_index=True))

    def _with_class_names(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(score=decode_classes(rows, self.classes)) if self.classes else rows

    def rows(self, votes: pd.DataFrame, weights: Floats) -> pd.DataFrame:
        """Votes as rows of a ratings table, which can be appended to this one."""
        unit = votes["unit"].to_numpy(int)
        repeat = pd.concat([self.votes, votes]).groupby(["unit", "annotator"]).cumcount()
        rows = self.pool.units.iloc[unit].reset_index(drop=True)
        return rows.assign(
            rater=votes["annotator"].array,
            score=votes["value"].array,
            panel="human",
            rater_group=self.reference or "human",
            protocol="default",
            run=repeat.iloc[len(self.votes) :].astype("str").array,
            weight=weights[unit],
        )

    def hardness(self, votes: pd.DataFrame, weights: Floats, definition: Definition) -> HardnessForecast:
        return hard_ratings.learn(self, votes, weights, definition)

    def truly_hard(self) -> Floats:
        return hard_ratings.measure(self)

    def with_votes(self, units: Bools, votes: pd.DataFrame, weights: Floats) -> RatingJudgments:
        """The judges' ratings of every item that has one of these units, with these votes as the only labels."""
        judgments = self.judgments
        has_wanted_item = (np.bincount(judgments.item_row, units) > 0)[judgments.item_row]
        is_wanted = has_wanted_item[judgments.rows["unit"]] & (self.ratings["panel"] == "llm")
        rows = pd.concat([self.ratings[is_wanted].filter(_RATING), self.rows(votes, weights)], ignore_index=True)
        return RatingJudgments.of(rows, judgments.items, self.scales)

    @cached_property
    def _rated(self) -> RatedPool:
        return RatedPool(self.judgments)
