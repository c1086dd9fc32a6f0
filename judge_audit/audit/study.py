"""Ratings and items, joined and arranged once for every analysis of a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.audit.rule import LEAST_SOURCES
from judge_audit.errors import InputError, listing, require_choice
from judge_audit.measure.arrays import Floats, Ints, codes_of, combine, means_by
from judge_audit.tables import Scale, Source, read_items, read_ratings, scales_of
from judge_audit.tables.source import as_list

MOST_JUDGES = 200
_MOST_SLICE_LEVELS = 30
_NOT_SLICES = ["item", "dimension", "source_id", "source", "output", "reference"]


@dataclass(frozen=True, eq=False)
class Study:
    """A *unit* is an item on one dimension. Repeated runs of a rater on a unit are averaged.

    A rater who used several protocols counts as one rater per protocol, named `rater (protocol)`.
    """

    rows: pd.DataFrame
    """The ratings as read, failures included, with `unit`."""
    ratings: pd.DataFrame
    """One scored row per unit and rater: unit, item, dimension, rater, panel, rater_group, score, weight."""
    units: pd.DataFrame
    """item, dimension, `item_row` (a position in `items`) and `cluster` (its source, as a number)."""
    items: pd.DataFrame
    """One row per rated item, in sorted order, with what the items table says of it."""
    listed_items: pd.Index | None
    """The ids in the items table, if there is one."""
    scales: dict[str, tuple[float, float]]
    reference: str | None

    @classmethod
    def of(
        cls,
        ratings: Source,
        items: "Source | None" = None,
        *,
        reference: str | None = None,
        scale: Scale = None,
    ) -> "Study":
        rows = read_ratings(ratings, scale)
        if rows["score"].isna().all():
            raise InputError("The ratings table has no scores.")
        scales = scales_of(rows, scale)
        rows["rater"] = rater_names(rows)
        for name in ("item", "dimension", "rater", "panel", "rater_group"):
            rows[name] = rows[name].astype("category")
        rows["unit"], example = combine(_codes(rows["item"]), _codes(rows["dimension"]))
        _check_raters(rows, reference)

        described = None if items is None else read_items(items)
        joined = _rated_items(rows, described)
        units = rows[["item", "dimension"]].iloc[example].reset_index(drop=True)
        units["item_row"] = _codes(units["item"])
        units["cluster"] = codes_of(joined["source_id"])[units["item_row"]]
        listed = None if described is None else pd.Index(described["item"])
        return cls(rows, _unit_ratings(rows), units, joined, listed, dict(sorted(scales.items())), reference)

    @cached_property
    def humans(self) -> pd.DataFrame:
        """The ratings of the humans to trust."""
        humans = self.ratings[self.ratings["panel"] == "human"]
        return humans if self.reference is None else humans[humans["rater_group"] == self.reference]

    @cached_property
    def llm(self) -> pd.DataFrame:
        return self.ratings[self.ratings["panel"] == "llm"]

    @cached_property
    def judges(self) -> list[str]:
        return sorted(self.rows["rater"][self.rows["panel"] == "llm"].unique())

    @cached_property
    def judge_scores(self) -> Floats:
        """Units × judges, with NaN where a judge gave no score."""
        scores = np.full((len(self.units), len(self.judges)), np.nan)
        scores[self.llm["unit"], self.judge_index(self.llm["rater"])] = self.llm["score"]
        return scores

    @cached_property
    def span(self) -> Floats:
        """The length of each unit's scale."""
        lengths = np.array([float(high - low) for low, high in self.scales.values()])
        return lengths[_codes(self.units["dimension"])]

    @cached_property
    def slices(self) -> dict[str, pd.Series]:
        """The items' columns that cut them into a few groups. A number with many values is cut into thirds."""
        slices = {}
        for name in self.items.columns.difference(_NOT_SLICES, sort=False):
            values = self.items[name]
            if values.dtype == object and not values.map(pd.api.types.is_scalar).all():
                continue
            if values.dtype.kind in "if" and values.nunique() > 10:
                values = pd.qcut(values.replace([-np.inf, np.inf], np.nan), 3, duplicates="drop", precision=2)
            elif values.dtype.kind == "f":
                values = values.map("{:g}".format, na_action="ignore")
            values = values.astype("category").cat.rename_categories(str)
            levels = len(values.cat.categories)
            if 1 < levels <= min(_MOST_SLICE_LEVELS, values.count() / 2) or (name == "system" and 1 < levels < 300):
                slices[str(name)] = values
        return slices

    def judges_named(self, names: Sequence[str]) -> list[str]:
        """The judges that these names mean. A rater's own name stands for all of its protocols."""
        found = []
        for name in as_list(names):
            protocols = [judge for judge in self.judges if judge.startswith(f"{name} (")]
            if name in self.judges or not protocols:
                require_choice("judge", name, self.judges)
            found += [name] if name in self.judges else protocols
        return found

    def judge_index(self, raters: pd.Series) -> Ints:
        """Each rater's position in `judges`."""
        return pd.Index(self.judges).get_indexer(raters.cat.categories)[_codes(raters)]

    def unit_slices(self, unit: Ints) -> Iterator[tuple[str, list[str], Ints]]:
        """Each slice's name, its levels, and the level of these units. A blank is a level of its own."""
        for name, values in self.slices.items():
            level = _codes(values)[self.units["item_row"].to_numpy()[unit]]
            labels = np.array([*values.cat.categories, "(blank)"])
            present, level = np.unique(level % len(labels), return_inverse=True)
            yield name, labels[present].tolist(), level


def rater_names(rows: pd.DataFrame) -> pd.Series:
    """The raters' names, with the protocol added where a judge used several."""
    judges = rows[rows["panel"] == "llm"] if rows["protocol"].nunique() > 1 else rows[:0]
    protocols = judges.groupby("rater")["protocol"].nunique()
    if not (protocols > 1).any():
        return rows["rater"]
    several = rows["rater"].isin(protocols.index[protocols > 1])
    return rows["rater"].mask(several, rows["rater"] + " (" + rows["protocol"] + ")")


def _codes(values: pd.Series) -> Ints:
    return values.cat.codes.to_numpy(int)


def _rated_items(rows: pd.DataFrame, described: pd.DataFrame | None) -> pd.DataFrame:
    """A row per rated item. Its source and system come from the items table, or else from the ratings."""
    items = pd.DataFrame({"item": rows["item"].cat.categories})
    if described is not None:
        if described["source_id"].equals(described["item"]):  # the reader's stand-in for a missing column
            described = described.drop(columns="source_id")
        items = items.merge(described, how="left")
    for name in rows.columns.intersection(["source_id", "system"]):
        if name not in items:
            items[name] = _by_item(rows, name)
        elif items[name].hasnans:
            items[name] = items[name].fillna(_by_item(rows, name))
    if "source_id" not in items or items["source_id"].hasnans:
        implied = _implied_sources(items)
        items["source_id"] = items.get("source_id", implied).fillna(implied)
    return items


def _implied_sources(items: pd.DataFrame) -> pd.Series:
    """Items with the same source text share a source, named after the first of them.

    A handful of texts over the whole table is a common instruction or the name of a data set, so it groups nothing.
    """
    if "source" not in items or items["source"].nunique() < LEAST_SOURCES:
        return items["item"]
    return items.groupby("source")["item"].transform("first").fillna(items["item"])


def _by_item(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column of the ratings that describes items. It is blank where an item's rows differ."""
    values = rows[name].astype("str").groupby(rows["item"])
    return values.first().where(values.nunique() == 1).reset_index(drop=True)


def _check_raters(rows: pd.DataFrame, reference: str | None) -> None:
    human = (rows["panel"] == "human").to_numpy()
    humans, judges = (set(rows["rater"][mask].unique()) for mask in (human, ~human))
    if both := sorted(humans & judges):
        raise InputError(f"These raters are marked both human and llm: {listing(both)}. Give each one panel.")
    if len(judges) > MOST_JUDGES:
        raise InputError(
            f"There are {len(judges):,} judges, and the limit is {MOST_JUDGES}. "
            "If some of them are people, mark them `human` in a `panel` column, or with --human."
        )
    if reference is not None:
        if not humans:
            raise InputError("--reference names a group of humans, but no rater is marked as human.")
        require_choice("human rater_group", reference, sorted(rows["rater_group"][human].unique()))


def _unit_ratings(rows: pd.DataFrame) -> pd.DataFrame:
    columns = ["unit", "item", "dimension", "rater", "panel", "rater_group", "score", "weight"]
    scored = rows.loc[rows["score"].notna(), columns]
    return average_runs(scored, scored["unit"].to_numpy(), _codes(scored["rater"]))


def average_runs(scored: pd.DataFrame, *codes: Ints) -> pd.DataFrame:
    """One row for each combination of codes, with the mean score and weight of its runs."""
    cell, example = combine(*codes)
    means = {name: means_by(cell, scored[name]) for name in ("score", "weight")}
    return scored.iloc[example].assign(**means).reset_index(drop=True)
