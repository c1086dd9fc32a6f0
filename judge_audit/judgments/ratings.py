"""The matrix from a ratings table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, require_choice
from judge_audit.judgments.draws import draws_of
from judge_audit.judgments.items import rated_items
from judge_audit.judgments.matrix import Judgments
from judge_audit.judgments.outcomes import Outcome, rating_outcome
from judge_audit.measure.arrays import Bools, Floats, Ints, combine, means_by, sums_by
from judge_audit.tables import Classes, Scale, Source, read_items
from judge_audit.tables.classes import ClassNames
from judge_audit.tables.digests import JudgedTexts
from judge_audit.tables.joins import match_ids
from judge_audit.tables.own_scales import OwnScales
from judge_audit.tables.read import read_encoded
from judge_audit.tables.schemas import UNANSWERED
from judge_audit.tables.source import as_list
from judge_audit.tables.spelling import refuse_reformatted


@dataclass(frozen=True, eq=False, kw_only=True)
class RatingJudgments(Judgments):
    """Ratings of items. A judge that ran under several protocols is one judge for each, named `name (protocol)`.

    >>> ratings = pd.DataFrame({"item": [*"aabb"], "rater": ["gpt", "ana"] * 2, "score": [1, 1, 1, 0]})
    >>> judgments = RatingJudgments.read(ratings.assign(panel=["llm", "human"] * 2))
    >>> judgments.outcomes, judgments.value.tolist(), judgments.label.tolist()
    ({'overall': PassFail()}, [[1.0], [1.0]], [1.0, 0.0])
    """

    rows: pd.DataFrame
    """The ratings as read, failures included, with each one's `unit`."""
    listed_items: pd.Series | None
    """The ids in the items table, if there is one."""
    reference: str | None
    """The group of humans to trust. None is every human."""
    own_scale: Bools
    """The `rows` of judges that score on another scale than the humans. Their values are as they gave them."""

    @classmethod
    def read(
        cls,
        ratings: Source,
        items: "Source | None" = None,
        *,
        reference: str | None = None,
        scale: Scale = None,
        classes: Classes = None,
        own_scales: OwnScales = False,
    ) -> Self:
        """Read the tables, and build the matrix. With `own_scales`, a judge's scale need not be the humans'."""
        read = read_encoded(ratings, scale, classes, own_scales)
        described = read.items if items is None else read_items(items)
        return cls.of(read.rows, described, read.scales, reference, classes=read.classes, own_scale=read.own_scale)

    @classmethod
    def of(
        cls,
        ratings: pd.DataFrame,
        items: pd.DataFrame | None,
        scales: Mapping[str, tuple[float, float]],
        reference: str | None = None,
        *,
        by_dimension: bool = False,
        classes: Mapping[str, ClassNames] | None = None,
        own_scale: Bools | None = None,
    ) -> Self:
        """Build it from tables that have been read. Units are in order of item, or else `by_dimension` first."""
        rows = ratings.assign(rater=_rater_names(ratings))
        for name in ("item", "dimension", "rater", "panel", "rater_group"):
            rows[name] = rows[name].astype("category")
        item, dimension = _codes(rows["item"]), _codes(rows["dimension"])
        rows["unit"], first_row = combine(dimension, item) if by_dimension else combine(item, dimension)
        units = rows[["item", "dimension"]].iloc[first_row].reset_index(drop=True).assign(item_row=item[first_row])

        is_human = (rows["panel"] == "human").to_numpy()
        if reference is not None and is_human.any():
            require_choice("human rater_group", reference, sorted(rows["rater_group"][is_human].unique()))
        _refuse_reformatted_labels(rows, is_human)
        described = rated_items(rows, items)
        unlisted = [] if items is None else _unlisted(described["item"], items["item"])
        if judged := JudgedTexts.of(rows, item, len(described)):
            judged.require_same(described)
        own_scale = np.zeros(len(rows), bool) if own_scale is None else own_scale
        return cls(
            units=units,
            items=described,
            outcomes=_outcomes(rows, own_scale, scales, classes or {}),
            own_scale=own_scale,
            judges=sorted(rows["rater"][~is_human].unique()),
            unlisted=unlisted,
            rows=rows,
            listed_items=None if items is None else items["item"],
            reference=reference,
        )

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """One scored row per unit and rater: unit, item, dimension, rater, panel, rater_group, score, weight."""
        columns = ["unit", "item", "dimension", "rater", "panel", "rater_group", "score", "weight"]
        scored = self.rows.loc[self.rows["score"].notna(), columns]
        cell, first_row = combine(scored["unit"].to_numpy(), _codes(scored["rater"]))
        merged = scored.iloc[first_row].reset_index(drop=True)
        if len(merged) == len(scored):
            return merged
        score = self._averaged(scored["score"].to_numpy(), scored["unit"].to_numpy(), cell, len(merged))
        merged = merged.assign(score=score, weight=means_by(cell, scored["weight"]))
        return merged.dropna(subset="score", ignore_index=True)  # runs may tie between two classes

    @cached_property
    def human_ratings(self) -> pd.DataFrame:
        """The rows of `ratings` by the humans to trust."""
        return self.ratings[self._is_trusted(self.ratings)]

    @cached_property
    def judge_ratings(self) -> pd.DataFrame:
        return self.ratings[self.ratings["panel"] == "llm"]

    @cached_property
    def value(self) -> Floats:
        value, rated = np.full((len(self.units), len(self.judges)), np.nan), self.judge_ratings
        value[rated["unit"], self._judge_of(rated)] = rated["score"]
        return value

    def require_listed(self) -> None:
        """Raise unless the items table has every rated item."""
        if self.unlisted:
            raise InputError(
                f"The items table lacks {len(self.unlisted):,} of the rated items: {listing(self.unlisted)}. "
                "Add them, or remove their ratings."
            )

    def probabilities(self, dimension: str) -> Floats:
        labels = self.outcomes[dimension].labels
        shares = self._calls.reindex(columns=[f"p_{label}" for label in labels]).to_numpy(float)
        known, size = ~np.isnan(shares).any(axis=1), self.value.size
        means = np.reshape([means_by(self._cell[known], share, size) for share in shares[known].T], (len(labels), size))
        cells: Floats = means.T.reshape(*self.value.shape, len(labels))
        return cells[(self.units["dimension"] == dimension).to_numpy()]

    @cached_property
    def expected(self) -> Floats:
        """Units × judges: the score that the judge's own probabilities expect, or NaN where it gave none."""
        given = pd.to_numeric(self._calls.get("expected", pd.Series(np.nan, self._calls.index)), errors="coerce")
        known = given.notna().to_numpy()
        return means_by(self._cell[known], given[known], self.value.size).reshape(self.value.shape)

    @cached_property
    def calls(self) -> Floats:
        return self._totals("calls")

    @cached_property
    def cost(self) -> Floats:
        return self._totals("cost")

    @cached_property
    def asked(self) -> Bools:
        judged = self.rows["unit"].to_numpy()[(self.rows["panel"] == "llm").to_numpy()]
        return np.bincount(judged, minlength=len(self.units)) > 0

    @cached_property
    def votes(self) -> pd.DataFrame:
        """Its index is that of `rows`."""
        rows = self.rows.loc[self._is_trusted(self.rows) & self.rows["score"].notna(), ["unit", "rater", "score"]]
        return pd.DataFrame({"unit": rows["unit"], "annotator": rows["rater"].astype("str"), "value": rows["score"]})

    @cached_property
    def label(self) -> Floats:
        return self._pooled(self.human_ratings["score"].to_numpy(), self.human_ratings["unit"].to_numpy())

    @cached_property
    def weight(self) -> Floats:
        labelled = self.human_ratings
        return np.nan_to_num(means_by(labelled["unit"].to_numpy(), labelled["weight"], len(self.units)), nan=1)

    @cached_property
    def unanswered(self) -> Floats:
        return self._of_labels(UNANSWERED).fillna(0).to_numpy(float)

    @cached_property
    def draw(self) -> pd.Series | None:
        """It is that of the humans' rows, or else of the items."""
        if "draw" in self.rows:
            return draws_of(self._of_labels("draw"))
        return draws_of(self.items["draw"].iloc[self.item_row]) if "draw" in self.items else None

    def without_labels(self, units: Bools) -> Self:
        kept = ~(units[self.rows["unit"]] & (self.rows["panel"] == "human").to_numpy())
        rows = self.rows[kept].reset_index(drop=True)
        names = {name: rows[name].cat.remove_unused_categories() for name in ("rater", "panel", "rater_group")}
        return replace(self, rows=rows.assign(**names), own_scale=self.own_scale[kept])

    @property
    def is_weighted(self) -> bool:
        return bool((self.rows.groupby("panel")["weight"].nunique() > 1).any())

    def judges_named(self, names: Sequence[str]) -> list[str]:
        """The judges that these names mean. A rater's own name stands for all of its protocols."""
        found = []
        for name in as_list(names):
            protocols = [judge for judge in self.judges if judge.startswith(f"{name} (")]
            if name in self.judges or not protocols:
                require_choice("judge", name, self.judges)
            found += [name] if name in self.judges else protocols
        return found

    def rater_of(self, judge: str) -> str:
        """The `rater` of a judge's rows, which is its name less any protocol."""
        protocol = self.rows["protocol"][self.rows["rater"] == judge].iloc[0]
        return judge.removesuffix(f" ({protocol})")

    @cached_property
    def _calls(self) -> pd.DataFrame:
        return self.rows[self.rows["panel"] == "llm"]

    @cached_property
    def _cell(self) -> Ints:
        """The place of each of the judges' rows in a flattened matrix."""
        cell: Ints = self._calls["unit"].to_numpy() * len(self.judges) + self._judge_of(self._calls)
        return cell

    def _of_labels(self, column: str) -> pd.Series:
        """For each unit, the first thing that its labels' rows hold in a column."""
        rows = self.rows.reindex(index=self.votes.index, columns=["unit", column])
        return rows.groupby("unit")[column].first().reindex(self.units.index)

    def _totals(self, column: str) -> Floats:
        given = pd.to_numeric(self._calls.get(column, pd.Series(1.0, self._calls.index)), errors="coerce").fillna(1)
        return sums_by(self._cell, given, len(self.units) * len(self.judges)).reshape(len(self.units), -1)

    def _judge_of(self, rows: pd.DataFrame) -> Ints:
        return pd.Index(self.judges).get_indexer(rows["rater"].cat.categories)[_codes(rows["rater"])]

    def _is_trusted(self, rows: pd.DataFrame) -> pd.Series:
        is_human = rows["panel"] == "human"
        return is_human if self.reference is None else is_human & (rows["rater_group"] == self.reference)

    def _averaged(self, scores: Floats, unit: Ints, cell: Ints, cells: int) -> Floats:
        averaged = np.full(cells, np.nan)
        for outcome, is_its in self.dimensions_by_outcome().items():
            own = is_its[self.dimension[unit]]
            averaged[cell[own]] = outcome.average(scores[own], cell[own], cells)[cell[own]]
        return averaged


def _codes(values: pd.Series) -> Ints:
    return values.cat.codes.to_numpy(int)


def _rater_names(rows: pd.DataFrame) -> pd.Series:
    """The raters' names, with the protocol added where a judge used several."""
    judges = rows[rows["panel"] == "llm"] if rows["protocol"].nunique() > 1 else rows[:0]
    protocols = judges.groupby("rater")["protocol"].nunique()
    if not (protocols > 1).any():
        return rows["rater"]
    several = rows["rater"].isin(protocols.index[protocols > 1])
    return rows["rater"].mask(several, rows["rater"] + " (" + rows["protocol"] + ")")


def _outcomes(
    rows: pd.DataFrame, own_scale: Bools, scales: Mapping[str, tuple[float, float]], classes: Mapping[str, ClassNames]
) -> dict[str, Outcome]:
    names, scores = rows["dimension"].cat.categories, rows["score"].to_numpy()
    fractions = np.bincount(_codes(rows["dimension"])[(scores > 0) & (scores < 1) & ~own_scale], minlength=len(names))
    return {
        name: rating_outcome(scales[name], not count, classes.get(name))
        for name, count in zip(names, fractions, strict=True)
    }


def _unlisted(rated: pd.Series, listed: pd.Series) -> list[str]:
    return rated[match_ids(rated, listed, ("the ratings", "the items")) < 0].tolist()


def _refuse_reformatted_labels(rows: pd.DataFrame, is_human: Bools) -> None:
    """Each judge is taken by itself, since one judge's file may have been through a spreadsheet."""
    ids, item, rater = rows["item"].cat.categories, _codes(rows["item"]), _codes(rows["rater"])
    labelled = np.bincount(item[is_human], minlength=len(ids)) > 0
    if not labelled.any():
        return
    judges, judged = rater[~is_human], item[~is_human]
    on_labelled = labelled[judged]
    first_row = combine(judged[on_labelled], judges[on_labelled])[1]
    judges_of_item = np.bincount(judged[on_labelled][first_row], minlength=len(ids))
    missed = labelled & (judges_of_item < np.count_nonzero(np.bincount(judges)))
    spare = ~labelled & (np.bincount(judged, minlength=len(ids)) > 0)
    if missed.any():
        refuse_reformatted(ids[missed], ids[spare], ("the human labels", "the judges' ratings"))
