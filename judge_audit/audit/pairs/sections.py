"""The evidence in a pairwise audit's report."""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.pairs.judges import reliability_curve
from judge_audit.audit.pairs.result import MEASURE, PairsAudit
from judge_audit.audit.rule import not_checked_blocks, rule_in_words
from judge_audit.report import Block, Details, Finding, Grid, Plot, Section, plots, readable

_MOST_ROWS = 24
_SHARES = (
    "accuracy",
    "one_order_accuracy",
    "tie_rate",
    "flip_rate",
    "first_wins",
    "longer_excess",
    "own_excess",
    "overconfidence",
    "failed",
)


def sections(audit: PairsAudit) -> list[Section]:
    parts = {
        "Accuracy": _accuracy(audit),
        "Protocols": _protocols(audit),
        "Bias": _bias(audit),
        "Calibration": _calibration(audit),
        "Correlated errors": _errors(audit),
        "Ranking of systems": _systems(audit),
        "What was not checked": not_checked_blocks(audit.not_checked),
    }
    return [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]


def _grid(table: pd.DataFrame, caption: str = "") -> Grid:
    formats = dict.fromkeys(_SHARES, ".1%")
    return Grid(readable(table, formats), caption, {name.replace("_", " "): spec for name, spec in formats.items()})


def _columns(audit: PairsAudit, *names: str) -> pd.DataFrame:
    wanted = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    return audit.judges.filter(["backbone", "protocol", *wanted]).dropna(axis=1, how="all")


def _plot(audit: PairsAudit, column: str, caption: str, x: str, mark: float, narrow: bool = True) -> Iterator[Plot]:
    """With many experts, each backbone's best protocol stands for it."""
    rows = audit.judges.dropna(subset=column)
    if len(rows) > _MOST_ROWS:
        rows, caption = (
            rows.drop_duplicates("backbone").head(_MOST_ROWS),
            f"{caption} Each backbone's best protocol.",
        )
    if len(rows):
        series = {column: (100 * rows[column], 100 * rows[f"{column}_low"], 100 * rows[f"{column}_high"])}
        yield plots.intervals(list(audit.names[rows.index]), series, caption, x=x, marks=[mark], narrow=narrow)


def _accuracy(audit: PairsAudit) -> Iterator[Block]:
    if "accuracy" in audit.not_checked:
        return
    yield Finding("The rule", rule_in_words(audit.bar, MEASURE))
    yield from _plot(
        audit,
        "accuracy",
        "Accuracy, with 95% intervals that resample sources.",
        "accuracy (%)",
        50,
        narrow=False,
    )
    if len(audit.votes):
        caption = "Agreement with one human's vote, on the pairs where two people or more voted for a side."
        yield Grid(
            readable(audit.votes[audit.votes["pairs"] > 0], {"agreement": ".1%"}),
            caption,
            most_rows=_MOST_ROWS,
        )
    table = _columns(audit, "status", "labelled", "accuracy", "one_order_accuracy", "tie_rate", "agreement", "reason")
    yield Details("Every backbone and protocol", [_grid(table)])
    if len(audit.subsets):
        cells = audit.subsets.pivot(index=["backbone", "protocol"], columns="subset", values="accuracy")
        formats = dict.fromkeys(cells.columns, ".0%")
        yield Details(
            "Accuracy by subset",
            [Grid(cells.reset_index(allow_duplicates=True), "summary.json has the intervals.", formats)],
        )


def _protocols(audit: PairsAudit) -> Iterator[Block]:
    judges = audit.judges.dropna(subset="accuracy")
    if judges["backbone"].duplicated().any():
        judges = judges.assign(
            cell=judges["accuracy"].map("{:.1%}".format) + judges["best_protocol"].map({True: " ★", False: ""})
        )
        cells = judges.pivot(index="protocol", columns="backbone", values="cell")[judges["backbone"].unique()]
        yield Grid(
            cells.reset_index(allow_duplicates=True),
            "Accuracy. A star marks the protocols that are tied for a backbone's best.",
        )


def _bias(audit: PairsAudit) -> Iterator[Block]:
    yield from _plot(audit, "flip_rate", "Verdicts that change with the order.", "flip rate (%)", 0)
    yield from _plot(audit, "first_wins", "Position bias.", "wins of the response shown first (%)", 50)
    yield from _plot(audit, "longer_excess", "Length bias.", "longer one's wins, less humans' (points)", 0)
    yield from _plot(audit, "own_excess", "Self-preference.", "own wins, less humans' (points)", 0)
    yield Details(
        "Every backbone and protocol",
        [_grid(_columns(audit, "flip_rate", "first_wins", "longer_excess", "own_excess", "failed"))],
    )


def _calibration(audit: PairsAudit) -> Iterator[Block]:
    judges = audit.judges.dropna(subset="calibration_error")
    if len(judges):
        curves = {audit.names[at]: reliability_curve(audit.ballots, at) for at in judges.index[:7]}
        series = {
            name: (curve["confidence"].to_numpy(), curve["accuracy"].to_numpy()) for name, curve in curves.items()
        }
        caption = "Accuracy against stated confidence. Below the line of perfect calibration, a judge is overconfident."
        yield plots.lines({**series, "perfect": ([0.5, 1], [0.5, 1])}, caption, x="confidence", y="accuracy")
        yield _grid(_columns(audit, "overconfidence", "calibration_error", "brier").loc[judges.index])


def _errors(audit: PairsAudit) -> Iterator[Block]:
    if not pd.isna(audit.effective_backbones[1]):
        table = audit.error_correlations.iloc[:12, :12].reset_index(names="", allow_duplicates=True)
        yield Grid(table, "The correlation of errors, between the backbones' best protocols.")


def _systems(audit: PairsAudit) -> Iterator[Block]:
    if len(systems := audit.systems):
        human = systems["human_rank"].map(" (humans: {:.0f})".format).where(systems["human_rank"].notna(), "")
        cells = systems.assign(cell=systems["rank"].map("{:.0f}".format) + human).pivot(
            index="system", columns="backbone", values="cell"
        )
        order = systems.groupby("system")[["human_rank", "rank"]].mean().sort_values(["human_rank", "rank"]).index
        caption = (
            "Each system's Bradley–Terry rank under a backbone's best protocol, and by the humans on the same pairs."
        )
        yield Grid(cells.loc[order].reset_index(allow_duplicates=True), caption)
