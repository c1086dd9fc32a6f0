"""Plots as inline SVG, in one style. Labels stay text: no maths and no markup.

Margins are worked out from the labels, since a layout engine would draw each figure twice.
Importing this module imports Matplotlib, so do that only where a report is drawn.
"""

import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from judge_audit.report.page import Plot

COLORS = ("#2a62b8", "#e07b28", "#1b8a5a", "#b3386b", "#7a5bc7", "#1596a8", "#8c6d31", "#5b6675")
GREY = "#9aa3af"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "judge-audit",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "grid.color": "#e9ecf0",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}
_LONGEST_LABEL = 36
_CHARACTER = 0.066  # inches


def draw(
    paint: Callable[[Axes], object],
    caption: str,
    *,
    x: str = "",
    y: str = "",
    rows: Sequence[str] = (),
    legend: Sequence[str] = (),
    height: float = 3.2,
    narrow: bool = False,
) -> Plot:
    """Call `paint` on fresh axes. `rows` label y = 0, 1, … from the top, and set the height.

    `legend` names the artists to which `paint` gave any label, in order.
    """
    rows, legend = shorten(rows), shorten(legend)
    width = 4.7 if narrow else 9.4
    left = 0.25 + _CHARACTER * max(map(len, rows)) if rows else 0.65
    columns = max(int((width - left) / (0.6 + _CHARACTER * max(map(len, legend), default=0))), 1)
    top = 0.15 + 0.22 * -(-len(legend) // columns)
    height = (0.24 * len(rows) + 0.75 if rows else height) + top
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # browsers draw text
        figure = Figure(figsize=(width, height))
        axes = figure.add_axes((left / width, 0.5 / height, 1 - (left + 0.2) / width, 1 - (0.5 + top) / height))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="x" if rows else "both")
        paint(axes)
        axes.set(xlabel=x, ylabel=y)
        axes.xaxis.set_label_coords(0.5, -0.27 / (height - 0.5 - top))
        axes.yaxis.set_label_coords(-0.48 / (width - left - 0.2), 0.5)
        if rows:  # plain texts, which cost a fraction of what ticks do
            axes.set_ylim(len(rows) - 0.4, -0.6)
            axes.yaxis.set_visible(False)
            for at, row in enumerate(rows):
                axes.text(
                    -0.06 / (width - left - 0.2), at, row, ha="right", va="center", transform=axes.get_yaxis_transform()
                )
        if legend:
            handles = axes.get_legend_handles_labels()[0]
            key = axes.legend(handles, legend, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0)
            for handle in key.legend_handles:
                if isinstance(handle, Line2D):  # the dots of a dense scatter are too faint to tell apart
                    handle.set(alpha=1, markersize=max(handle.get_markersize(), 5))
        out = io.StringIO()
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = out.getvalue()
    return Plot(svg[svg.index("<svg") :], caption, narrow)


def intervals(
    rows: Sequence[str],
    series: Mapping[str, tuple[ArrayLike, ArrayLike, ArrayLike]],
    caption: str,
    *,
    x: str,
    marks: Iterable[float] = (),
    span: Iterable[float] = (),
    narrow: bool = False,
) -> Plot:
    """A dot and a bar per row, for each series of (estimate, low, high).

    `marks` are reference lines. The axis also reaches the values in `span`, so that plots can share it.
    """

    def paint(axes: Axes) -> None:
        for index, values in enumerate(series.values()):
            estimate, low, high = (np.asarray(value, float) for value in values)
            at = np.arange(len(rows)) + 0.6 * ((index + 0.5) / len(series) - 0.5)
            axes.hlines(at, low, high, color=color(index), linewidth=1.6)
            axes.plot(estimate, at, "o", color=color(index), markersize=4.5, label="series")
        axes.update_datalim([(value, 0) for value in span])
        for mark in marks:
            axes.axvline(mark, color=GREY, linestyle="--", linewidth=1)

    return draw(paint, caption, x=x, rows=rows, legend=_names(series), narrow=narrow)


def bars(rows: Sequence[str], series: Mapping[str, ArrayLike], caption: str, *, x: str, narrow: bool = False) -> Plot:
    """Horizontal bars, side by side for each series."""

    def paint(axes: Axes) -> None:
        for index, values in enumerate(series.values()):
            at = np.arange(len(rows)) + 0.76 * ((index + 0.5) / len(series) - 0.5)
            axes.barh(at, np.asarray(values, float), 0.76 / len(series), color=color(index), label="series")

    return draw(paint, caption, x=x, rows=rows, legend=_names(series), narrow=narrow)


def lines(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    caption: str,
    *,
    x: str,
    y: str,
    log_x: bool = False,
    narrow: bool = False,
) -> Plot:
    """A line for each series of (x, y). Short lines show their points."""

    def paint(axes: Axes) -> None:
        for index, (across, up) in enumerate(series.values()):
            marker = "o" if np.size(across) <= 20 else ""
            dashes = "-" if index < len(COLORS) else "--"
            axes.plot(across, up, dashes, marker=marker, markersize=4, color=color(index), label="series")
        if all(np.asarray(across).dtype.kind == "i" for across, _ in series.values()):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()

    return draw(paint, caption, x=x, y=y, legend=_names(series), narrow=narrow)


def scatter(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    caption: str,
    *,
    x: str,
    y: str,
    x_marks: Iterable[float] = (),
    y_marks: Iterable[float] = (),
    narrow: bool = False,
    most_points: int = 1600,
) -> Plot:
    """Points for each series of (x, y). Beyond `most_points` it draws a random sample, and says so."""
    total = sum(np.size(across) for across, _ in series.values())
    size, alpha = (3, 0.4) if total > 200 else (6, 0.85)

    def paint(axes: Axes) -> None:
        rng = np.random.default_rng(0)
        for index, (across, up) in enumerate(series.values()):
            shown = rng.random(np.size(across)) * total < most_points
            points = np.asarray(across)[shown], np.asarray(up)[shown]
            axes.plot(*points, "o", color=color(index), ms=size, alpha=alpha, mew=0, label="series")
        for mark in x_marks:
            axes.axvline(mark, color=GREY, linestyle="--", linewidth=1)
        for mark in y_marks:
            axes.axhline(mark, color=GREY, linestyle="--", linewidth=1)

    if total > most_points:
        caption += f" About {most_points:,} of the {total:,} points are drawn, at random."
    return draw(paint, caption, x=x, y=y, legend=_names(series), narrow=narrow)


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def _names(series: Mapping[str, object]) -> list[str]:
    return list(series) if len(series) > 1 else []


def shorten(labels: Iterable[object]) -> list[str]:
    """Labels on one line, with the middle of long ones left out."""
    texts = (" ".join(str(label).split()) for label in labels)
    half = _LONGEST_LABEL // 2
    return [text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}" for text in texts]
