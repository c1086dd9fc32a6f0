"""Whether humans and judges find the same units hard."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.hardness.residual import PANELS, Hardness, PanelHardness
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments.slices import levels_of
from judge_audit.measure.agreement import Moments, pull_on_correlation, rank_correlation
from judge_audit.measure.arrays import Floats, Ints, codes_of, means_by, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.clustered import clustered_means
from judge_audit.measure.shares import share, signed_share

Paired = tuple[Floats, Floats, Floats, Ints]
"""The humans' values, the judges' values, weights and clusters."""


def comparable(human: PanelHardness, llm: PanelHardness) -> bool:
    return bool(np.isfinite(human.by_unit + llm.by_unit).sum() >= LEAST_UNITS)


def paired_measures(human: PanelHardness, llm: PanelHardness) -> dict[str, Paired]:
    """Quality and hardness in both panels, wherever enough items have both."""
    judgments = human.judgments
    item, size = judgments.item_row, len(judgments.items)
    cluster = judgments.source
    item_cluster = np.empty(size, int)
    item_cluster[item] = cluster
    rated, both = human.weight > 0, np.isfinite(human.by_unit + llm.by_unit)
    item_weight = means_by(item[rated], human.weight[rated], size)
    by_item = [means_by(item[both], panel.by_unit[both], size) for panel in (human, llm)]
    measures = {
        "quality": (human.quality, llm.quality, item_weight, item_cluster),
        "item hardness": (by_item[0], by_item[1], item_weight, item_cluster),
        "unit hardness": (human.by_unit, llm.by_unit, human.weight, cluster),
    }
    return {
        name: (x[known], y[known], weight[known], group[known])
        for name, (x, y, weight, group) in measures.items()
        if (known := np.isfinite(x + y)).sum() >= 5
    }


def alignment(hardness: Hardness, seed: int = 0) -> pd.DataFrame:
    """The correlations between the panels, in quality and in hardness."""
    tables = [pd.DataFrame(columns=["measure", "n"])]
    if len(hardness.fitted) == 2:
        measures = paired_measures(hardness.fitted["human"], hardness.fitted["llm"])
        for name, (human, llm, weight, cluster) in measures.items():
            if name == "quality" or comparable(*hardness.fitted.values()):
                boot, pull = ClusterBootstrap(cluster, seed=seed), pull_on_correlation(human.round(6), weight)
                draws = Moments.of(boot, human, llm, weight).correlation, rank_correlation(boot, human, llm, weight)
                pearson, spearman = (boot.interval(each).allowing_for(pull).within(-1, 1) for each in draws)
                figures = pearson.columns("pearson") | spearman.columns("spearman")
                tables.append(pd.DataFrame({"measure": name, "n": len(human), **figures}))
    return pd.concat(tables[1:] or tables, ignore_index=True)


def standing_out(llm: PanelHardness, human: PanelHardness | None = None) -> pd.Series:
    """By dimension: 1 where the judges' hardness is clearly higher than theirs overall, −1 where lower, and else 0.

    With `human`, the same for the judges' hardness less the humans'. The 5% level holds for all dimensions together.
    Hard rates are not tested: tied units cross the median all at once, which no resample shows.
    """
    judgments, panels = llm.judgments, [llm] if human is None else [llm, human]
    unit = np.flatnonzero(np.isfinite(sum(panel.by_unit for panel in panels)))
    weight, dimension = panels[-1].weight[unit], judgments.units["dimension"].iloc[unit]
    overall = [np.average(panel.by_unit[unit], weights=weight) for panel in panels]

    def excess(by_panel: list[Floats]) -> Floats:
        relative = [np.nan_to_num(ratio(own[unit], usual)) for own, usual in zip(by_panel, overall, strict=True)]
        return relative[0] - (1 if human is None else relative[1])

    level, source, influence = codes_of(dimension), judgments.source[unit], excess([p.influence for p in panels])
    mean = clustered_means(level, source, excess([p.by_unit for p in panels]), weight).mean
    centre, variance, sources = clustered_means(level, source, influence, weight)
    # A few units that happen to be alike count as typical ones.
    se = np.sqrt(np.maximum(variance, (influence - centre[level]).var() / np.bincount(level)))
    clear = -special.stdtrit(np.maximum(sources - 1, 1), 0.025 / len(mean))
    return pd.Series(np.sign(mean) * (np.abs(mean) > clear * se + 1e-9), sorted(dimension.unique()))


def gaps(hardness: Hardness, slices: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Hard rates overall, by dimension and by slice. `gap` is the judges' rate less the humans'.

    Where both panels are measured, all rates are over the units that both have.
    """
    judgments, measured = hardness.judgments, hardness.measured
    if len(measured) == 2 and not comparable(*measured.values()):
        del measured["human"]
    if not measured:
        return pd.DataFrame(columns=["slice", "level", "units", "human_hard", "llm_hard", "gap"])
    unit = np.flatnonzero(np.isfinite(sum(panel.by_unit for panel in measured.values())))
    human, llm = (measured[p].hard()[unit] if p in measured else np.full(len(unit), np.nan) for p in PANELS)
    weight = next(iter(measured.values())).weight[unit]
    rates = {
        "human_hard": human,
        "llm_hard": llm,
        "gap": llm - human,
        "human_easy_llm_hard": llm * (1 - human),
    }
    source, dimension = judgments.source[unit], judgments.units["dimension"].iloc[unit]
    cuts = [
        ("all", ["all"], np.zeros(len(unit), int)),
        ("dimension", sorted(dimension.unique()), codes_of(dimension)),
        *levels_of(slices, judgments.item_row[unit]),
    ]
    tables = []
    for name, levels, level in cuts:
        table = pd.DataFrame({"slice": name, "level": levels, "units": np.bincount(level)})
        for rate, values in rates.items():
            bounded = signed_share if rate == "gap" else share
            table = table.assign(**bounded(values[:, None], weight, source, level).columns(rate))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
