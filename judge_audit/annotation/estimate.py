"""What a campaign's labels say of each system, and whether to go on labelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Campaign, Folder
from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import PREFERENCE
from judge_audit.judgments.outcomes import Wording
from judge_audit.report import Analysis, Block, Details, Finding, Grid, Section, count, named, with_interval
from judge_audit.systems.forecast import forecast
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN
from judge_audit.systems.scores import PRECISION, Scores

_METHOD = (
    "Each figure is the mean that humans would give if they labelled every unit in the campaign. It is the "
    "mean of a forecast made from the judges' scores, plus the forecast's errors on the labelled units, each "
    "weighted by its stored chance of being picked. No forecast has seen its own label. Poor judges widen "
    "the interval, and do not bias the estimate.",
    "The usual interval holds for a number of labels that was fixed beforehand. The stopping rule uses wider "
    "anytime intervals, which hold however often you look, as long as the precision is not changed after "
    "looking. Claims about order hold for all systems in a dimension at once.",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Analysis):
    """The humans' scores or win rates, by prediction-powered inference."""

    KIND: ClassVar[str] = "annotation-estimates"
    TITLE: ClassVar[str] = "Human scores"

    scores: pd.DataFrame
    """One row per system and dimension, with `(all systems)` and `(mean)` as the margins."""
    differences: pd.DataFrame
    """One row for every two systems in a dimension. `order` is `ahead`, `level` or `open`."""
    batches: pd.DataFrame
    wording: Wording
    level: float
    precision: float | None
    units: int
    labelled: int

    @property
    def ranking(self) -> bool:
        """Whether the campaign is after the order of the systems, as its latest batch was."""
        return bool(self.batches["goal"].iloc[-1] == "rank")

    @property
    def stop(self) -> bool:
        """Whether the goal is met. Checking this after every batch keeps the anytime intervals valid."""
        return self.labels_needed == 0

    @property
    def labels_needed(self) -> int | None:
        """About how many more labels the goal takes, or None while some score has no estimate."""
        return _most(self._leading(self.differences if self.ranking else self.scores)["labels_needed"])

    def subtitle(self) -> str:
        units = count(self.units, self.wording.unit)
        return f"{self.labelled:,} of {units} labelled, after {count(len(self.batches), 'batch', 'batches')}"

    def findings(self) -> Sequence[Finding]:
        precision, order = named("precision", self._on_precision()), named("order", self._on_order())
        return [
            *named("leader", self._on_leader()),
            *named("judges_bias", self._on_bias()),
            *(order + precision if self.ranking else precision + order),
            *self._cautions(),
        ]

    def headline(self) -> Grid:
        return self._grid(self._leading(self.scores))

    def sections(self) -> Sequence[Section]:
        by_dimension = {str(name): rows for name, rows in self.scores.groupby("dimension", sort=False)}
        if (self.scores["system"] == ALL_SYSTEMS).all():
            scores: list[Block] = [self._plot(self.scores, "dimension", "Each dimension.", narrow=False)]
        else:
            first = sorted(by_dimension, key=lambda name: name != MEAN)
            narrow = [len(first) > 1 and name != MEAN for name in first]
            scores = [
                self._plot(by_dimension[name], "system", f"{_named(name).capitalize()}.", small)
                for name, small in zip(first[:13], narrow, strict=False)
            ]
        if len(self.scores) > len(self._leading(self.scores)):
            scores.append(Details("Every score", [self._grid(self.scores)]))
        sections = [Section("Humans against judges", scores)]
        if len(self.differences):
            sections.append(Section("Differences between systems", [self._neighbours()]))
        batches = Grid(self.batches, "Tasks in each batch.")
        return [*sections, Section("Batches", [batches]), Section("Method", _METHOD)]

    def figures(self) -> Mapping[str, Any]:
        names = "level", "precision", "units", "labelled", "stop", "labels_needed", "scores", "batches"
        return {name: getattr(self, name) for name in names}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {"scores.csv": self.scores, "differences.csv": self.differences}

    @property
    def _spec(self) -> str:
        return self.wording.format

    @property
    def _within(self) -> str:
        if self.precision is None and not self._spec.endswith("%"):
            return f"±{PRECISION:.0%} of the scale"
        return f"±{self.precision or PRECISION:{self._spec}}"

    def _leading(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that the findings are about: the systems' means over dimensions, where there are such."""
        systems = table[table["system"] != ALL_SYSTEMS]
        if systems.empty:
            return table[table["dimension"] != MEAN]
        return systems[systems["dimension"] == MEAN] if (systems["dimension"] == MEAN).any() else systems

    def _shown(self, row: Any) -> str:
        return with_interval(row.estimate, row.low, row.high, self._spec)

    def _on_leader(self) -> list[Finding]:
        rows = self._leading(self.scores).dropna(subset="estimate")
        if rows.empty:
            return []
        if (rows["system"] == ALL_SYSTEMS).all():
            shown = [
                f"{self.wording.subject.format(dimension=r.dimension)} {self._shown(r)}" for r in rows.itertuples()
            ]
            return [Finding(f"By the humans: {listing(shown, 4)}.")]
        findings = []
        for name, group in list(rows.groupby("dimension"))[:3]:
            best = next(group.nlargest(1, "estimate").itertuples())
            gaps = self.differences[
                (self.differences["dimension"] == name) & (self.differences["system"] == best.system)
            ]
            close = gaps[gaps["order"] != "ahead"].sort_values("estimate")["other"]
            what = self.wording.mean + "".join(f" ({dimension})" for dimension in _dimension_in_words(str(name)))
            detail = f"Its lead over {listing(close)} is not settled." if len(close) else "Its lead is settled."
            headline = f"{best.system!s} has the highest human {what}: {self._shown(best)}."
            findings.append(Finding(headline, detail if len(gaps) else ""))
        return findings

    def _on_bias(self) -> list[Finding]:
        rows = self.scores.dropna(subset="bias")
        if rows.empty:
            return []
        off = rows[(rows["judges"] < rows["low"]) | (rows["judges"] > rows["high"])]
        if len(off) <= (1 - self.level) * len(rows):
            return [Finding("The judges' own figures are in line with the humans' so far.", tone="good")]
        worst = next(off.loc[[(off["bias"].abs() / off["se"]).idxmax()]].itertuples())
        systems = [] if worst.system == ALL_SYSTEMS else [str(worst.system)]
        where = [*systems, *_dimension_in_words(str(worst.dimension))]
        detail = (
            f"The clearest case is {', '.join(where) or 'response a'}: the judges say "
            f"{worst.judges:{self._spec}}, and the humans {self._shown(worst)}."
        )
        headline = f"The judges alone miss the humans' interval for {len(off):,} of {count(len(rows), 'score')}."
        return [Finding(headline, detail, "warning")]

    def _on_precision(self) -> Finding:
        rows = self._leading(self.scores)
        needed = _most(rows["labels_needed"])
        if needed == 0:
            return Finding(f"Enough labels for the scores: each is known to {self._within}.", tone="good")
        precise = int((rows["labels_needed"] == 0).sum())
        done = f"{precise:,} of {len(rows):,} are there, by intervals that hold at every look."
        return Finding(f"{_more(needed)} to know every score to {self._within}.", done)

    def _on_order(self) -> list[Finding]:
        rows = self._leading(self.differences)
        if rows.empty:
            return []
        needed, tally = _most(rows["labels_needed"]), rows["order"].value_counts()
        detail = (
            f"Of {count(len(rows), 'pair')} of systems, {tally.get('ahead', 0):,} are in a settled order, "
            f"{tally.get('level', 0):,} are level to {self._within}, and {tally.get('open', 0):,} are open."
        )
        if needed == 0:
            return [Finding("Enough labels for the order of the systems.", detail, "good")]
        return [Finding(f"{_more(needed)} to settle the whole order.", detail)]

    def _cautions(self) -> list[Finding]:
        cautions = []
        if missing := int(self.scores["estimate"].isna().sum()):
            detail = "They lack labels drawn with a known chance. Run `annotate select --goal estimate`."
            cautions.append(
                Finding(f"No estimate yet for {count(missing, 'score')}.", detail, "warning", "no_estimate")
            )
        if lost := int(self.batches["skipped"].sum() + self.batches["waiting"].sum()):
            detail = "The answered tasks stand in for them, which is fair only if they are much alike."
            many = lost > 0.1 * self.batches["tasks"].sum()
            headline = f"Skipped or still out: {count(lost, 'task')}."
            cautions.append(Finding(headline, detail, "warning" if many else "note", "unanswered"))
        return cautions

    def _grid(self, rows: pd.DataFrame) -> Grid:
        rows = rows.sort_values(["dimension", "estimate"], ascending=[True, False])
        table = rows[[name for name in ("system", "dimension") if rows[name].nunique() > 1]].copy()
        table["humans"] = [self._shown(row) for row in rows.itertuples()]
        table[["judges alone", "judges' bias", "labels"]] = rows[["judges", "bias", "labels"]]
        formats = {"judges alone": self._spec, "judges' bias": f"+z{self._spec}"}
        return Grid(table, f"{self.wording.means}, with {self.level:.0%} intervals.", formats)

    def _plot(self, rows: pd.DataFrame, label: str, caption: str, narrow: bool) -> Block:
        from judge_audit.report import plots

        rows = rows.sort_values("estimate", ascending=False).head(60)
        series = {
            "humans": (rows["estimate"], rows["low"], rows["high"]),
            "judges alone": (rows["judges"],) * 3,
        }
        return plots.intervals(list(rows[label]), series, caption, x=self.wording.mean, narrow=narrow)

    def _neighbours(self) -> Grid:
        """Each system against the next in order."""
        rows = self._leading(self.differences).dropna(subset="estimate")
        rows = rows.loc[rows.groupby(["dimension", "system"])["estimate"].idxmin()]
        place = rows.merge(self.scores, on=["dimension", "system"], how="left")["estimate_y"].to_numpy()
        rows = rows.iloc[np.argsort(-place, kind="stable")].sort_values("dimension", kind="stable")
        table = rows[["dimension"] * (rows["dimension"].nunique() > 1) + ["system"]].assign(
            next=rows["other"], lead=[self._shown(row) for row in rows.itertuples()]
        )
        table[["judges alone", "order"]] = rows[["judges", "order"]]
        caption = (
            "Each system against the next. The order is stricter than the interval shown, since it holds for "
            "all systems and all looks at once. differences.csv has every two systems in every dimension."
        )
        return Grid(table, caption, {"judges alone": f"z{self._spec}"})


def estimate_scores(campaign: Folder, *, level: float = 0.95, precision: float | None = None) -> Estimates:
    """Estimate each system's human score or win rate, and their differences, from a campaign's labels.

    Args:
        level: the confidence of every interval.
        precision: the half-width at which to stop, in points or as a win rate. Default: 5% of the scale.
    """
    if not 0.5 <= level < 1:
        raise InputError(f"{option('level')} must be at least 0.5 and below 1, not {level}.")
    if precision is not None and not 1e-6 <= precision <= 1e6:
        raise InputError(f"{option('precision')} must be a positive half-width, not {precision}.")
    state = Campaign.open(campaign)
    labelled = int(np.count_nonzero(~np.isnan(state.truth)))
    if not labelled:
        raise InputError(f"{campaign} has no labels yet. Bring them in with `annotate import`.")
    found = Scores(state.pool, state.truth, state.weights, forecast(state.pool, state.truth), level, precision)
    return Estimates(
        scores=found.table,
        differences=found.differences,
        batches=state.progress(),
        wording=state.pool.wording,
        level=level,
        precision=precision,
        units=len(state.pool),
        labelled=labelled,
        inputs=state.paths(),
    )


def _most(needed: pd.Series) -> int | None:
    return None if needed.hasnans or needed.empty else int(needed.max())


def _more(needed: int | None) -> str:
    if needed is None:
        return "More labels are needed"
    return f"About {count(int(float(f'{needed:.2g}')), 'more label')} needed"


def _named(dimension: str) -> str:
    return "mean over dimensions" if dimension == MEAN else dimension


def _dimension_in_words(dimension: str) -> list[str]:
    """Pairs have one dimension, which goes without saying."""
    return [] if dimension == PREFERENCE.DIMENSION else [_named(dimension)]
