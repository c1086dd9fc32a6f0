"""How far to trust hardness: its reliability, its value under pure noise, and other ways to compute it."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.hardness.contrast import comparable, paired_measures
from judge_audit.audit.hardness.residual import PANELS, Hardness, PanelHardness
from judge_audit.errors import JudgeAuditError
from judge_audit.measure.agreement import correlation, ranks
from judge_audit.measure.arrays import Floats, means_by, ratio, sums_by
from judge_audit.measure.splits import grouped_split

MOST_RATINGS = 250_000
"""Refits use a random sample of sources of about this size."""
_SIMULATIONS = 3
_MOST_INTERACTIONS = 1000


class Refits:
    """Refits of both panels, on one sample of sources."""

    def __init__(self, hardness: Hardness, seed: int = 0) -> None:
        self.judgments, self.method, self.rng = hardness.judgments, hardness.method, np.random.default_rng(seed)
        self.panels, self.sampled = hardness.measured, False
        sizes = [len(panel.ratings) for panel in self.panels.values()]
        if sum(sizes) > MOST_RATINGS:
            # Human labels are scarce, so sources that have them are kept first.
            cluster = self.judgments.source
            labelled = np.isin(cluster, cluster[next(iter(self.panels.values())).weight > 0])
            size = sum(labelled[panel.ratings["unit"]].sum() for panel in self.panels.values())
            kept = labelled & grouped_split(cluster, MOST_RATINGS / size, seed)
            with contextlib.suppress(JudgeAuditError):
                self.panels = {n: self._refit(p.ratings[kept[p.ratings["unit"]]]) for n, p in self.panels.items()}
                self.sampled = True
        self.paired = len(self.panels) == 2 and comparable(*self.panels.values())

    def noise(self) -> tuple[pd.DataFrame, float]:
        """Each panel's hardness beside that of scores drawn from its own model, and the panels' correlation then."""
        drawn: dict[str, list[PanelHardness]] = {name: [] for name in self.panels}
        for _ in range(_SIMULATIONS):
            with contextlib.suppress(JudgeAuditError):
                for name, simulated in [(name, self._simulate(panel)) for name, panel in self.panels.items()]:
                    drawn[name].append(simulated)
        rows = [
            {
                "panel": name,
                "mean": np.nanmean(panel.by_unit),
                "mean_under_model": _mean([np.nanmean(twin.by_unit) for twin in drawn[name]]),
                "sd": np.nanstd(panel.by_unit),
                "sd_under_model": _mean([np.nanstd(twin.by_unit) for twin in drawn[name]]),
                "split_half": self._split_half(panel),
                "split_half_under_model": _mean([self._split_half(twin) for twin in drawn[name]]),
                "with_local_agreement": correlation(panel.by_unit, _local_agreement(panel), panel.weight),
            }
            for name, panel in self.panels.items()
        ]
        twins = zip(*drawn.values(), strict=True) if self.paired else ()
        return pd.DataFrame(rows), _mean([correlation(h.by_unit, j.by_unit, h.weight) for h, j in twins])

    def sensitivity(self, misfits: Collection[str], subsets: Mapping[str, Collection[str]]) -> pd.DataFrame:
        """The main contrast again under each variation. `subsets` names sets of raters of either panel."""
        if not self.paired:
            return pd.DataFrame(columns=["check"])
        human, llm = (self.panels[name] for name in PANELS)
        fitting = set(self.judgments.ratings["rater"].unique()) - set(misfits)
        variations: dict[str, Callable[[], dict[str, float]]] = {
            "as reported": lambda: _contrast(human, llm),
            "without misfitting raters": partial(self._among, fitting),
            **{name: partial(self._among, raters) for name, raters in subsets.items()},
            "rater × dimension interactions": lambda: _contrast(self._interacting(human), self._interacting(llm)),
            "one pooled fit": lambda: _contrast(*self._pooled(human, llm)),
            "rank normalisation": lambda: _contrast(human, llm, normalise=True),
            "quartile thresholds": lambda: _contrast(human, llm, quantile=0.75),
        }
        rows = []
        for name, variation in variations.items():
            try:
                rows.append({"check": name, **variation()})
            except JudgeAuditError:
                rows.append({"check": name})
        return pd.DataFrame(rows)

    def _refit(self, ratings: pd.DataFrame, interactions: bool = False) -> PanelHardness:
        return PanelHardness.of(self.judgments, ratings, self.method, interactions=interactions, with_errors=False)

    def _interacting(self, panel: PanelHardness) -> PanelHardness:
        """A large crowd has too few ratings per cell for interactions, so it keeps its fit."""
        dimensions = len(panel.fit.dimensions)
        worthwhile = dimensions > 1 and dimensions * len(panel.fit.raters) <= _MOST_INTERACTIONS
        return self._refit(panel.ratings, interactions=True) if worthwhile else panel

    def _among(self, raters: Collection[str]) -> dict[str, float]:
        """Keep only these raters, in each panel that has any of them."""
        kept = [(panel, panel.ratings["rater"].isin(raters)) for panel in self.panels.values()]
        return _contrast(*(self._refit(p.ratings[k]) if 0 < k.mean() < 1 else p for p, k in kept))

    def _pooled(self, human: PanelHardness, llm: PanelHardness) -> list[PanelHardness]:
        pooled = self._refit(pd.concat([human.ratings, llm.ratings]))
        residuals = np.split(pooled.residual, [len(human.ratings)])
        return [dataclasses.replace(p, residual=r) for p, r in zip((human, llm), residuals, strict=True)]

    def _simulate(self, panel: PanelHardness) -> PanelHardness:
        coded = panel.fit.coded
        steps = panel.fit.estimates.simulate(coded.ratings, self.rng)
        return self._refit(panel.ratings.assign(score=coded.label(coded.ratings.scale[coded.ratings.context], steps)))

    def _split_half(self, panel: PanelHardness) -> float:
        """Split each unit's raters at random, correlate the halves, and step up by Spearman–Brown."""
        unit = panel.ratings["unit"].to_numpy()
        side = np.empty(len(unit), int)
        side[np.argsort(unit + self.rng.random(len(unit)))] = np.arange(len(unit)) % 2
        first, second = means_by(2 * unit + side, np.abs(panel.residual), 2 * len(panel.weight)).reshape(-1, 2).T
        half = correlation(first, second, panel.weight)
        return float(ratio(2 * half, 1 + half))


def _contrast(
    human: PanelHardness, llm: PanelHardness, *, normalise: bool = False, quantile: float = 0.5
) -> dict[str, float]:
    if not comparable(human, llm):
        return {}
    row = {}
    for name, (x, y, weight, _) in paired_measures(human, llm).items():
        if normalise:
            x, y = special.ndtri(ranks(x, weight)), special.ndtri(ranks(y, weight))
        row[name] = correlation(x, y, weight)
    weight = human.weight * np.isfinite(human.by_unit + llm.by_unit)
    llm_hard = llm.hard(quantile)
    target = np.nan_to_num(llm_hard * (1 - human.hard(1 - quantile)))
    row["human-easy, LLM-hard"] = float(np.average(target, weights=weight))
    dimension = human.judgments.units["dimension"].cat
    gap = np.nan_to_num(llm_hard - human.hard(quantile)) * weight
    by_dimension = ratio(*(sums_by(dimension.codes.to_numpy(), values) for values in (gap, weight)))
    return row | {f"gap: {name}": value for name, value in zip(dimension.categories, by_dimension, strict=True)}


def _local_agreement(panel: PanelHardness) -> Floats:
    """For each unit, the share of pairs of raters whose scores are nearest to the same category."""
    unit, size = panel.ratings["unit"].to_numpy(), len(panel.weight)
    category = np.rint(panel.fit.coded.ratings.score).astype(int)
    width = category.max() + 1
    counts = np.bincount(unit * width + category, minlength=size * width).reshape(size, width)
    raters = counts.sum(1)
    return ratio((counts * (counts - 1)).sum(1), raters * (raters - 1))


def _mean(values: list[float] | list[np.floating]) -> float:
    return float(np.mean(values)) if values else np.nan
