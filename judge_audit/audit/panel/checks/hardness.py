"""Do humans and judges find the same units hard?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.hardness.contrast import alignment, gaps, standing_out
from judge_audit.audit.hardness.refits import Refits
from judge_audit.audit.hardness.residual import NAMES
from judge_audit.audit.hardness.shuffling import Shuffled, shuffle_raters
from judge_audit.audit.panel.checks.raters import rater_table
from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.errors import listing
from judge_audit.report import Block, Check, Details, Finding, Grid, Plot, readable
from judge_audit.report.words import records

_RATES = dict.fromkeys(["human_hard", "llm_hard", "gap", "human_easy_llm_hard"], ".0%")


@dataclass(frozen=True, eq=False)
class Contrast:
    """Human against LLM hardness, and how far that can be trusted."""

    alignment: pd.DataFrame
    gaps: pd.DataFrame
    noise: pd.DataFrame
    noise_correlation: float
    """The panels' correlation in unit hardness, when both are drawn from their fitted models."""
    sensitivity: pd.DataFrame
    shuffled: Shuffled | None
    sampled: bool
    """Whether `noise` and `sensitivity` rest on a sample of the sources."""


def check(panel: Panel) -> Check:
    hardness, contrast = panel.hardness, _contrast(panel)
    not_checked = {f"{NAMES[name]} hardness": why for name, why in hardness.not_checked.items()}
    if contrast.sensitivity.empty:
        not_checked["human against LLM hardness"] = "It needs both panels' hardness on the same units."
    figures = {name: figure for name, figure in vars(contrast).items() if name != "sampled"}
    figures["shuffled"] = contrast.shuffled and contrast.shuffled._asdict()
    return Check(
        "Hard cases",
        list(_findings(panel, contrast)),
        figures={"hardness": figures},
        evidence=lambda: _folded_unless_graded(panel, list(_evidence(panel, contrast))),
        not_checked=not_checked,
        objects={"hardness": hardness, **figures},
    )


def _contrast(panel: Panel) -> Contrast:
    hardness, raters = panel.hardness, panel.measured(rater_table)
    refits = Refits(hardness, panel.seed)
    noise, noise_correlation = refits.noise()
    return Contrast(
        alignment=alignment(hardness, panel.seed),
        gaps=gaps(hardness, panel.slices),
        noise=noise,
        noise_correlation=noise_correlation,
        sensitivity=refits.sensitivity(raters["rater"][raters["misfit"]].tolist(), _subsets(panel)),
        shuffled=shuffle_raters(refits.panels["human"], refits.panels["llm"], panel.seed) if refits.paired else None,
        sampled=refits.sampled,
    )


def _subsets(panel: Panel) -> dict[str, list[str]]:
    """The sets of raters to repeat the contrast with."""
    subsets = {}
    ranking = panel.measured(pooled_statuses).groupby("judge")["agreement"].mean().dropna().sort_values(ascending=False)
    if panel.subset:
        subsets["the chosen judges"] = list(panel.subset)
    elif len(ranking) > 3:
        subsets["the better half of the judges"] = list(ranking.index[: (len(ranking) + 1) // 2])
    groups = panel.judgments.human_ratings.groupby("rater_group")["rater"].unique()
    if 1 < len(groups) <= 4:
        subsets |= {f"{group} as the only humans": list(raters) for group, raters in groups.items()}
    return subsets


def _findings(panel: Panel, contrast: Contrast) -> Iterator[Finding]:
    rates = contrast.gaps[contrast.gaps["slice"] == "dimension"]
    r = contrast.alignment.set_index("measure").get("pearson", pd.Series()).dropna()
    measured = panel.hardness.measured
    if contrast.shuffled and {"quality", "unit hardness"} <= set(r.index):
        observed, by_chance, differ = contrast.shuffled
        detail = (
            f"The panels correlate {r['quality']:.2f} on quality. On how far a unit's scores scatter they correlate "
            f"{observed:z.2f}, where panels mixed from the same raters reach {by_chance:z.2f}."
        )
        if len(noise := contrast.noise.dropna(subset=["split_half", "split_half_under_model"])):
            figures = (
                f"{row.split_half:z.2f} for the {NAMES[row.panel]} panel ({row.split_half_under_model:z.2f} "
                "from noise alone)"
                for row in records(noise)
            )
            detail += f" The reliability of residual hardness is {' and '.join(figures)}."
        overall = contrast.gaps.iloc[0]
        detail += (
            f" Split at its medians, it calls {overall['human_easy_llm_hard']:.0%} of units easy for humans and hard "
            f"for judges, where chance gives {overall['llm_hard'] * (1 - overall['human_hard']):.0%}."
        )
        if panel.humans_are_split:
            detail += " This pools the groups of humans, and the report gives each group's figures."
        clear = rates["level"].map(standing_out(measured["llm"], measured["human"]))
        for who, sign in (("judges", 1), ("humans", -1)):
            if len(side := rates[(clear == sign) & (sign * rates["gap"] > 0)]) and differ and len(rates) > 1:
                detail += f" Harder for {who}: {listing(side['level'])}."
        verdict = "find different cases hard" if differ else "do not clearly differ in what they find hard"
        yield Finding(f"Humans and judges {verdict}.", detail)
    elif "llm" in measured and len(rates) > 1:
        hard = rates[(rates["level"].map(standing_out(measured["llm"])) > 0) & (rates["llm_hard"] > 0.5)]
        if len(hard):
            shares = listing(f"{row.llm_hard:.0%} on {row.level}" for row in records(hard))
            yield Finding(
                f"The judges disagree most on {listing(hard['level'])}.", f"Hard units, against half overall: {shares}."
            )


def _folded_unless_graded(panel: Panel, blocks: list[Block]) -> list[Block]:
    if not blocks or any(outcome.is_graded for outcome in panel.judgments.outcomes.values()):
        return blocks
    return [Details("Residual hardness, which on pass/fail mostly tracks the rarer class", blocks)]


def _evidence(panel: Panel, contrast: Contrast) -> Iterator[Block]:
    from judge_audit.report import plots

    if contrast.gaps.empty:
        return
    yield (
        "A unit is one item on one dimension. Its hardness is the mean distance of its scores from what the "
        "panel's model expects, and it is hard when that is above the panel's median. Hardness is small at the "
        "ends of a scale by construction, and noisy with few raters."
    )
    if len(contrast.sensitivity):
        yield from _scatter(panel.hardness)
    if len(contrast.alignment):
        yield Grid(readable(contrast.alignment), "Correlation between the human and the LLM panel.")
    table = contrast.gaps[contrast.gaps["slice"] == "dimension"].head(MOST_ROWS)
    series = {
        who: (100 * table[rate], 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"])
        for who, rate in (("humans", "human_hard"), ("judges", "llm_hard"))
        if table[rate].notna().any()
    }
    if len(table) > 1:
        caption = f"Units that are hard for {' and for '.join(series)}, by dimension."
        yield plots.intervals(list(table["level"]), series, caption, x="hard units (%)", marks=[50])
    shown = readable(contrast.gaps, _RATES).loc[:, lambda cells: (cells != "–").any()]
    caption = "Hard rates. The gap is the judges' rate less the humans'."
    yield Details("Hard rates by dimension, system and slice", [Grid(shown, caption)])
    caption = (
        "Hardness beside that of scores drawn from the panel's own model, which is noise alone. The last column "
        "is its correlation with the share of raters who agree, and should be negative."
    )
    if not np.isnan(contrast.noise_correlation):
        caption += f" Noise alone makes the two panels' unit hardness correlate {contrast.noise_correlation:z.2f}."
    sample = " These checks use a random sample of sources." * contrast.sampled
    yield Grid(readable(contrast.noise), caption + sample)
    if len(contrast.sensitivity):
        formats = {name: "+.0%" for name in contrast.sensitivity.columns if name.startswith("gap")} | {
            "human-easy, LLM-hard": ".0%"
        }
        yield Grid(
            contrast.sensitivity,
            f"Sensitivity: the panels' correlations and gaps, computed in other ways.{sample}",
            formats,
        )


def _scatter(hardness: Hardness) -> list[Plot]:
    """Quality, then hardness, in one panel against the other."""
    from judge_audit.report import plots

    human, llm = hardness.fitted["human"], hardness.fitted["llm"]
    rated = np.isfinite(human.quality + llm.quality)
    quality = {"items": (human.quality[rated], llm.quality[rated])}
    both = np.isfinite(human.by_unit + llm.by_unit)
    units = {"units": (human.by_unit[both], llm.by_unit[both])}
    caption = "Each unit's hardness. Dashes mark the medians: the top left is human-easy and LLM-hard."
    return [
        plots.scatter(quality, "Each item's quality.", x="humans (logits)", y="judges (logits)", narrow=True),
        plots.scatter(
            units,
            caption,
            x="humans (points)",
            y="judges (points)",
            x_marks=[human.cut()],
            y_marks=[llm.cut()],
            narrow=True,
        ),
    ]
