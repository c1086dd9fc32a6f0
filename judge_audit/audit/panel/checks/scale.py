"""How does each panel use the scale?"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from judge_audit.audit.hardness.residual import NAMES
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rasch import RaschFit
from judge_audit.report import Block, Check, Details, Finding, Grid, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_NAMED = 24
_TABLES = ("dimensions", "thresholds", "categories", "blocks", "notes")


def check(panel: Panel) -> Check:
    fits = {name: fitted.fit for name, fitted in panel.hardness.fitted.items()}
    figures = {"rasch": {name: _figures(fit) for name, fit in fits.items()}}
    has_steps = any(outcome.is_graded for outcome in panel.judgments.outcomes.values())
    shown = {name: fits[name] for name in panel.hardness.measured if has_steps}
    return Check("The scale", figures=figures, evidence=lambda: _evidence(shown))


def _figures(fit: RaschFit) -> dict[str, Any]:
    about = {"method": fit.method, "iterations": fit.iterations, "reliability": dict(fit.reliability)}
    return about | {name: getattr(fit, name) for name in _TABLES}


def _evidence(fits: Mapping[str, RaschFit]) -> Iterator[Block]:
    yield from (_wright_map(fit, name) for name, fit in fits.items())
    for name, fit in fits.items():
        yield from _category_curves(fit, name)
    for name, fit in fits.items():
        reliability = ", ".join(
            f"{value:.2f} for {facet}s" for facet, value in fit.reliability.items() if not np.isnan(value)
        )
        separation = [f"Separation reliability is {reliability}."] if reliability else []
        yield Finding(f"The {NAMES[name]} panel", " ".join([*separation, *fit.notes]))
        tables = [Grid(fit.categories, "Use of each score.", {"category": "g", "share": ".1%"})]
        tables.append(Grid(fit.thresholds, "Thresholds, in logits.", {"lower": "g", "upper": "g"}))
        yield Details("Category use and thresholds", tables)


def _wright_map(fit: RaschFit, panel: str) -> Plot:
    """Items, raters, dimensions and thresholds on one logit axis."""
    from judge_audit.report import plots

    thresholds = fit.thresholds.head(_MOST_NAMED)
    columns = {
        "raters": (1.0, fit.raters["rater"], fit.raters["measure"]),
        "dimensions": (2.5, fit.dimensions["dimension"], fit.dimensions["measure"]),
        "thresholds": (
            3.7,
            thresholds["lower"].map("{:g}|".format) + thresholds["upper"].map("{:g}".format),
            thresholds["measure"],
        ),
    }
    items = fit.items["measure"]
    everything = np.concatenate([items, *(measures for *_, measures in columns.values())])
    low, high = np.nanmin(everything) - 0.3, np.nanmax(everything) + 0.3

    def paint(axes: "Axes") -> None:
        heights, edges = np.histogram(items, 36, (low, high))
        axes.stairs(
            0.85 * heights / heights.max(),
            edges,
            orientation="horizontal",
            fill=True,
            color=plots.color(0),
            alpha=0.55,
        )
        for index, (at, names, measures) in enumerate(columns.values(), 1):
            known = measures.dropna().sort_values()
            axes.plot(np.full(len(known), at), known, "o", markersize=4, color=plots.color(index))
            if 0 < len(known) <= _MOST_NAMED:
                spaced = _spread_out(known.to_numpy(), (high - low) / 27, low, high)
                axes.plot(
                    np.tile([at, at + 0.12, np.nan], len(known)),
                    np.c_[known, spaced, spaced].ravel(),
                    color=plots.GREY,
                    linewidth=0.6,
                )
                for name, height in zip(plots.shorten(names[known.index]), spaced, strict=True):
                    axes.text(at + 0.14, height, name, va="center", fontsize=8.5)
        axes.set(xlim=(0, 4.3), ylim=(low, high))
        axes.set_xticks([0.3, *(at + 0.15 for at, *_ in columns.values())], ["items", *columns])
        axes.grid(False, axis="x")

    caption = f"Wright map of the {NAMES[panel]} panel. Higher is a better item, a harsher rater or a harder dimension."
    return plots.draw(paint, caption, y="logits", height=4.3)


def _category_curves(fit: RaschFit, panel: str) -> list[Plot]:
    """One plot for each of the first few scales."""
    from judge_audit.report import plots

    drawn = []
    for scale, thresholds in list(fit.thresholds.groupby("scale"))[:2]:
        reach = thresholds["measure"].abs().max() + 2.5
        location = np.linspace(-reach, reach, 61)
        curves = {
            f"{score:g}": (location, chance) for score, chance in fit.category_curves(str(scale), location).items()
        }
        caption = f"Category curves of the {NAMES[panel]} panel, on the scale {scale}."
        drawn.append(plots.lines(curves, caption, x="item − rater − dimension (logits)", y="probability", narrow=True))
    return drawn


def _spread_out(values: np.ndarray, gap: float, low: float, high: float) -> np.ndarray:
    """Move sorted label positions at least `gap` apart, staying near their values and within the axis."""
    steps = gap * np.arange(len(values))
    base = values - steps
    level = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    spaced: np.ndarray = level.clip(low + gap / 2, high - gap / 2 - steps[-1]) + steps
    return spaced
