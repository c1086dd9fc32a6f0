"""A campaign's material when annotators rate single outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from judge_audit.annotation.pool import Pool, busiest, consensus, group_means, membership, standardised
from judge_audit.audit.predictor.text import text_features
from judge_audit.errors import InputError, listing, require_choice
from judge_audit.measure.arrays import Bools, Floats, Ints

TEXTS = ("source", "reference", "output")
MOST_TEXTS = 10_000
"""With more items than this, the forecast knows only the length of each text."""


@dataclass(frozen=True)
class Ratings:
    """The judges' and humans' ratings, and the items that they are about."""

    pairwise: ClassVar[bool] = False

    ratings: pd.DataFrame
    items: pd.DataFrame | None
    scales: dict[str, tuple[float, float]]
    reference: str | None = None

    def __post_init__(self) -> None:
        if self.ratings.empty:
            raise InputError("The ratings table has no rows, so there is nothing to select from.")
        groups = sorted(self.ratings["rater_group"][self.ratings["panel"] == "human"].unique())
        if self.reference and groups:
            require_choice("reference group", self.reference, groups)

    def tables(self) -> dict[str, pd.DataFrame]:
        """What a campaign keeps, by file name."""
        kept = ["item", "dimension", "rater", "score", "panel", "rater_group", "protocol", "run", "weight"]
        tables = {"ratings.parquet": self.ratings[kept]}
        if self.items is not None:
            tables["items.parquet"] = self.items.filter(["item", "source_id", "system", *TEXTS])
        return tables

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The trusted humans' labels: unit, annotator and value."""
        rows = self.ratings
        trusted = (rows["panel"] == "human") & rows["score"].notna()
        if self.reference:
            trusted &= rows["rater_group"] == self.reference
        votes = pd.DataFrame({"unit": self._layout[0], "annotator": rows["rater"], "value": rows["score"]})
        return votes[trusted]

    def truth(self, votes: pd.DataFrame) -> Floats:
        """Each unit's mean label as a position on its scale, or NaN."""
        means = group_means(votes["value"].to_numpy(float), votes["unit"].to_numpy(int), len(self.pool))
        return (means - self.pool.low) / self.pool.span

    def texts(self, units: Ints, swapped: object = None) -> pd.DataFrame:
        """What an annotator reads for each unit."""
        present = [name for name in TEXTS if self._described[name].notna().any()]
        return self._described[present].iloc[self._layout[1][units]].reset_index(drop=True).fillna("")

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

    @cached_property
    def pool(self) -> Pool:
        unit, item, dimension, ids = self._layout
        names = sorted(self.scales)
        low, high = np.array([self.scales[name] for name in names], float)[dimension].T
        judged = ((self.ratings["panel"] == "llm") & self.ratings["score"].notna()).to_numpy()
        unit = unit[judged]
        position = (self.ratings["score"].to_numpy()[judged] - low[unit]) / (high - low)[unit]
        judge = self.ratings.groupby(["rater", "protocol"]).ngroup().to_numpy()[judged]

        scorer = judge * len(names) + dimension[unit]
        own = position - group_means(position, scorer, 0)[scorer]
        variance = group_means(own**2, unit, len(item)) - group_means(own, unit, len(item)) ** 2
        panel = group_means(position, unit, len(item))
        system, systems = pd.factorize(self._described["system"], sort=True)
        return Pool(
            units=pd.DataFrame({"item": ids[item], "dimension": pd.Index(names)[dimension]}),
            pairwise=False,
            scales={name: self.scales[name] for name in names},
            dimension=dimension,
            systems=list(systems),
            sides=membership(system[item], len(systems)),
            panel=panel,
            disagreement=np.sqrt(np.nan_to_num(variance).clip(0)),
            describe=lambda: self._features(_by_judge(unit, busiest(judge), position, len(item)), panel, system),
            weight=np.ones(len(item)),
        )

    def parts(self, size: int) -> Ints:
        """Deal the sources into parts of about `size` units, and give each unit's part."""
        item = self._layout[1]
        return self._sources[item] % -(-len(item) // size)

    def judges_on(self, units: Bools) -> pd.DataFrame:
        """The judges' ratings of every item that has one of these units."""
        unit, item, _, ids = self._layout
        wanted = np.bincount(item, units, len(ids)) > 0
        return self.tables()["ratings.parquet"][wanted[item][unit] & (self.ratings["panel"] == "llm")]

    @cached_property
    def _sources(self) -> Ints:
        return pd.factorize(self._described["source_id"], use_na_sentinel=False)[0]

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Ints, pd.Index]:
        """Each rating's unit, each unit's item and dimension, and the items' ids."""
        item, ids = pd.factorize(self.ratings["item"], sort=True)
        dimension = pd.factorize(self.ratings["dimension"], sort=True)[0]
        cell = dimension * len(ids) + item
        present = np.bincount(cell) > 0
        dimensions, items = np.divmod(np.flatnonzero(present), len(ids))
        return (np.cumsum(present) - 1)[cell], items, dimensions, ids

    @cached_property
    def _described(self) -> pd.DataFrame:
        """The items table in the order of the ids, with every column that is used here."""
        ids = self._layout[3]
        items = pd.DataFrame({"item": ids, "source_id": ids}) if self.items is None else self.items
        place = pd.Index(items["item"]).get_indexer(ids)
        if (place < 0).any():
            raise InputError(
                f"The items table lacks {(place < 0).sum():,} of the rated items: {listing(ids[place < 0])}. "
                "Add them, or remove their ratings."
            )
        described: pd.DataFrame = items.reindex(columns=["source_id", "system", *TEXTS]).astype("str")
        return described.take(place)

    def _features(self, by_judge: Floats, panel: Floats, system: Ints) -> list[list[Floats]]:
        _, item, dimension, ids = self._layout
        parts = [dimension == index for index in range(len(self.scales))]
        judges = [standardised(by_judge[part]) for part in parts]
        profile = np.zeros((len(ids), len(parts)), np.float32)
        for index, part in enumerate(parts):
            profile[item[part], index] = consensus(judges[index])
        typical = np.column_stack([group_means(column, system + 1, 0) for column in profile.T])
        source = self._sources
        outputs, sources, references = (self._described[name].fillna("") for name in ("output", "source", "reference"))
        if len(ids) <= MOST_TEXTS:
            wording = text_features(outputs.tolist(), sources.tolist(), references.tolist())
        else:
            wording = np.log1p([outputs.str.len(), sources.str.len()]).T

        features = []
        for index, part in enumerate(parts):
            items, own = item[part], profile[item[part], index]
            among_peers = own - group_means(own, source[items], 0)[source[items]]
            features.append(
                [
                    np.column_stack([own, standardised(panel[part])]),
                    judges[index],
                    np.delete(profile[items], index, axis=1),
                    standardised(typical[system[items] + 1]),
                    standardised(among_peers)[:, None],
                    standardised(wording[items]).clip(-3, 3),
                ]
            )
        return features


def _by_judge(unit: Ints, judge: Ints, position: Floats, units: int) -> Floats:
    """Units × judges, with repeated runs averaged."""
    judges, kept = judge.max(initial=-1) + 1, judge >= 0
    means = group_means(position[kept], (unit * judges + judge)[kept], units * judges)
    return means.astype(np.float32).reshape(units, judges)
