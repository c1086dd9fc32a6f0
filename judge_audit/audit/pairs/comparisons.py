"""Pairwise judges under audit, with what several of their checks need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited, reasons_in
from judge_audit.audit.labels import LabelledUnits
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing, require_choice
from judge_audit.judgments import PREFERENCE, PairJudgments
from judge_audit.judgments.verdicts import places_among
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.shares import share, signed_share
from judge_audit.report import Grid, Plot, readable
from judge_audit.tables.schemas import PAIRS

MATERIAL = 0.05
"""The least bias that matters, as a share of pairs."""
MOST_ROWS = 24


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparisons(Audited):
    """A check's table has a row for each judge, and that judge's place in the matrix as its index."""

    judgments: PairJudgments
    """Only the pairs that some judge was asked about."""
    own_systems: Mapping[str, Sequence[str]]

    @cached_property
    def judges(self) -> pd.DataFrame:
        """Each judge's backbone and protocol."""
        keys = [(setup.backbone, setup.protocol) for setup in self.judgments.setups]
        return pd.DataFrame(keys, columns=["backbone", "protocol"])

    @cached_property
    def names(self) -> list[str]:
        """Each judge by name, with its protocol where there are several."""
        judges = self.judges
        return list(judges["backbone"] + (" (" + judges["protocol"] + ")" if judges["protocol"].nunique() > 1 else ""))

    def names_of(self, places: Iterable[int]) -> list[str]:
        return [self.names[place] for place in places]

    def place_of(self, name: str) -> int:
        require_choice("judge", name, self.names)
        return self.names.index(name)

    @cached_property
    def labels(self) -> list[LabelledUnits]:
        """The pairs on which the humans name a winner."""
        judgments, unit = self.judgments, np.flatnonzero(~np.isnan(self.winner))
        if not len(unit):
            return []
        labels = LabelledUnits(
            judgments=judgments,
            reference="humans",
            dimension=PREFERENCE.DIMENSION,
            outcome=PREFERENCE,
            unit=unit,
            truth=self.winner[unit],
            judge_scores=judgments.decision[unit],
            weight=judgments.weight[unit],
            boot=ClusterBootstrap(judgments.source[unit], seed=self.seed),
            seed=self.seed,
            level=np.zeros(len(unit), int),
            level_names=[PREFERENCE.DIMENSION],
        )
        return [labels]

    def explanations(self) -> pd.DataFrame:
        """Reasons for the judge's decision come first. They speak of the responses in the order that it saw."""
        judgments, rows = self.judgments, self.judgments.rows
        unit, judge, reasons = judgments.pair_of_row, places_among(rows, judgments.setups), reasons_in(rows)
        is_swapped = (rows["order"] == "ba").to_numpy()
        is_overruled = PREFERENCE.encode(rows["verdict"]) != judgments.decision[unit, judge]
        reasons = reasons.mask(is_swapped, "[response_b was shown first] " + reasons)
        table = pd.DataFrame({"unit": unit, "judge": judge, "explanation": reasons.array})
        return table.iloc[np.argsort(2 * is_overruled + is_swapped, kind="stable")]

    def described(self, labels: LabelledUnits) -> pd.DataFrame:
        """The two sides go by which of them the humans prefer, since their order means nothing."""
        pairs, a_wins = self.judgments.items.iloc[labels.unit], labels.truth > 0
        table = pairs.drop(columns=[*PAIRS.names, "human_voters"], errors="ignore").join(
            pairs.filter(["subset", "prompt"])
        )
        for name in ("response", "model"):
            if f"{name}_a" in pairs and f"{name}_b" in pairs:
                a, b = pairs[f"{name}_a"], pairs[f"{name}_b"]
                table[f"better {name}"], table[f"worse {name}"] = a.where(a_wins, b), b.where(a_wins, a)
        lead = (table["better response"].str.len() - table["worse response"].str.len()).clip(-1, 1)
        table["the better response"] = lead.map({-1: "shorter", 0: "as long", 1: "longer"})
        return table

    @cached_property
    def winner(self) -> Floats:
        """The labels that name a winner, and NaN for the rest."""
        return without_ties(self.judgments.label)

    @cached_property
    def correct(self) -> Floats:
        """Pairs × judges: 1 for a right decision, 0 for a wrong one, a half for a tie, and NaN where unknown."""
        return PREFERENCE.credit(self.judgments.decision, self.judgments.label[:, None])

    @cached_property
    def boot(self) -> ClusterBootstrap:
        return ClusterBootstrap(self.judgments.source, seed=self.seed)

    @cached_property
    def by_accuracy(self) -> pd.Index:
        """The judges' places, the most accurate first."""
        return pd.Series(self.average(self.correct)).round(12).sort_values(ascending=False, kind="stable").index

    @cached_property
    def best_protocols(self) -> pd.DataFrame:
        """Each backbone's most accurate row of `judges`."""
        return self.judges.loc[self.by_accuracy].drop_duplicates("backbone")

    def average(self, values: Floats) -> Floats:
        """Each column's weighted mean over the pairs where it is known."""
        weight = self.judgments.weight
        return ratio(weight @ np.nan_to_num(values), weight @ ~np.isnan(values))

    def share(self, name: str, values: Floats) -> dict[str, Floats]:
        """The same with its interval, for values from 0 to 1, as the columns `name`, `name_low` and `name_high`."""
        return share(values, self.judgments.weight, self.boot.cluster).columns(name)

    def signed_share(self, name: str, values: Floats) -> dict[str, Floats]:
        """The same for values from −1 to 1."""
        return signed_share(values, self.judgments.weight, self.boot.cluster).columns(name)

    def table(self, columns: Mapping[str, object]) -> pd.DataFrame:
        """The judges with these columns, the most accurate first."""
        return pd.concat([self.judges, pd.DataFrame(columns)], axis="columns").loc[self.by_accuracy]

    def excess(self, side: Floats) -> Floats:
        """How much more often than the humans a judge picks this side, on the pairs that have such a side."""
        excess = (self.judgments.decision - self.winner[:, None]) * without_ties(side) / 2
        return np.where((~np.isnan(excess)).sum(0) >= LEAST_UNITS, excess, np.nan)

    def furthest(self, figures: pd.Series, spec: str, neutral: float = 0) -> tuple[str, str]:
        """In words, the furthest from neutral first: these judges' backbones, and their figures."""
        order = (figures - neutral).abs().sort_values(ascending=False).index
        of_each = (f"{figures[judge]:{spec}} for {self.names[judge]}" for judge in order)
        return listing(self.judges["backbone"][order].unique(), 4), listing(of_each, 3)

    def plot(
        self, table: pd.DataFrame, column: str, caption: str, x: str, mark: float, narrow: bool = True
    ) -> Iterator[Plot]:
        """A share with its interval. With many judges, each backbone's best protocol stands for it."""
        from judge_audit.report import plots

        rows = table.dropna(subset=column)
        if len(rows) > MOST_ROWS:
            rows = rows.drop_duplicates("backbone").head(MOST_ROWS)
            caption += " Each backbone's best protocol."
        if len(rows):
            series = {column: (100 * rows[column], 100 * rows[f"{column}_low"], 100 * rows[f"{column}_high"])}
            yield plots.intervals(self.names_of(rows.index), series, caption, x=x, marks=[mark], narrow=narrow)


def without_ties(sides: Floats) -> Floats:
    return np.where(sides == 0, np.nan, sides)


def grid(table: pd.DataFrame, shares: Sequence[str]) -> Grid:
    """A check's table for the report, without its blank columns, and with the `shares` in percent."""
    formats = dict.fromkeys(shares, ".1%")
    shown = readable(table.dropna(axis="columns", how="all"), formats)
    return Grid(shown, formats={name.replace("_", " "): spec for name, spec in formats.items()})
