"""How severe is each rater, and whose scores are unpredictable?"""

import contextlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.audit.rasch import fit_scored
from judge_audit.errors import JudgeAuditError, listing
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.agreement import others
from judge_audit.measure.arrays import Floats, Ints, combine, ratio, sums_by
from judge_audit.report import Block, Check, Details, Finding, Grid, named, readable
from judge_audit.report.words import records

MISFIT = 1.5
NARROW = 0.6
HALO = 0.25
_LEAST_RATINGS = 30
_FIT = ["rater", "measure", "se", "infit", "outfit", "extreme", "block"]


def check(panel: Panel) -> Check:
    raters = panel.measured(rater_table)
    findings = named("misfit", _findings(panel, raters))
    return Check("Raters", findings, tables={"raters": raters}, evidence=lambda: _evidence(panel, raters))


def rater_table(panel: Panel) -> pd.DataFrame:
    """One row per rater. Severity is in logits, and relative to the rater's own panel."""
    judgments, hardness = panel.judgments, panel.hardness
    everyone = judgments.rows.groupby("rater").agg(
        panel=("panel", "first"),
        rater_group=("rater_group", "first"),
        calls=("score", "size"),
        scored=("score", "count"),
    )
    table = everyone.reset_index().astype({"rater": "str", "panel": "str", "rater_group": "str"})
    table = table.join(_measures(judgments, hardness), on="rater").assign(**_styles(judgments))
    table["failed"] = 1 - table.pop("scored") / table.pop("calls")
    table["extreme"] = table["extreme"].eq(True)

    trusted = table["rater"].isin(
        (judgments.human_ratings if len(judgments.human_ratings) else judgments.judge_ratings)["rater"].unique()
    )
    # On pass/fail, spread and halo only restate how often a rater fails a unit.
    enough = (table["ratings"] >= _LEAST_RATINGS) & any(outcome.is_graded for outcome in judgments.outcomes.values())
    table["spread"] = ratio(table["spread"], table["spread"][trusted].median())
    # Where most units are easy, few ratings carry information, and infit is as unsure as the severity is.
    noise = np.fmax(np.sqrt(ratio(2, table["ratings"])), table["se"])
    table["misfit"] = table["infit"] > np.maximum(MISFIT, 1 + 4 * noise)
    # Near a ceiling, a spread rests on the few scores that are off it, and its ratio is as unsure as their counts.
    compared = np.minimum(table["ratings"], table["ratings"][trusted].median())
    telling = compared * table.pop("telling_share")[trusted].median()
    table["narrow"] = enough & (table["spread"] < NARROW) & ((1 - table["spread"]) * np.sqrt(2 * telling) > 3)
    table["halo_effect"] = enough & (table["halo"] > max(table["halo"][trusted].median() + HALO, 2 * HALO))
    first = ["rater", "panel", "severity", "se", "infit", "outfit"]
    return table[[*first, *table.columns.drop(first)]].sort_values(["panel", "rater"], ignore_index=True)


def _measures(judgments: RatingJudgments, hardness: Hardness) -> pd.DataFrame:
    tables = [panel.fit.raters for panel in hardness.fitted.values()]
    untrusted = judgments.ratings[judgments.ratings["panel"] == "human"].drop(judgments.human_ratings.index)
    untrusted = untrusted[judgments.is_ordered[untrusted["unit"]]]
    if len(untrusted) and "human" in hardness.fitted:
        with contextlib.suppress(JudgeAuditError):  # they may share no item with the trusted humans
            anchor = hardness.fitted["human"].fit.as_anchor()
            placed = fit_scored(untrusted, judgments.scales, method=hardness.method, anchor=anchor)
            tables.append(placed.raters.assign(block=np.nan))
    table = pd.concat(tables)[_FIT] if tables else pd.DataFrame(columns=_FIT, dtype=float).astype({"rater": "str"})
    table = table.drop_duplicates("rater").astype({"block": "Int64"})
    return table.rename(columns={"measure": "severity"}).set_index("rater")


def _styles(judgments: RatingJudgments) -> dict[str, Floats | Ints]:
    """By rater, in the order of their names. Scores count as shares of their scale."""
    ratings, size = judgments.ratings, len(judgments.rows["rater"].cat.categories)
    given = np.bincount(ratings["rater"].cat.codes, minlength=size)
    ratings = ratings[judgments.is_ordered[ratings["unit"]]]
    rater, dimension, item = (ratings[name].cat.codes.to_numpy(int) for name in ("rater", "dimension", "item"))
    unit, weight = ratings["unit"].to_numpy(), ratings["weight"].to_numpy()
    low = np.array([low for low, _ in judgments.scales.values()])[dimension]
    share = (ratings["score"].to_numpy() - low) / judgments.span[unit]
    cell = combine(rater, dimension)[0]

    def average(values: Floats, by: Ints = rater, least: int = size) -> Floats:
        known = weight * ~np.isnan(values)
        return ratio(sums_by(by, known * np.nan_to_num(values), least), sums_by(by, known, least))

    def standardised(values: Floats) -> Floats:
        centred = values - average(values, cell)[cell]
        return ratio(centred, np.sqrt(average(centred**2, cell)).round(9)[cell])

    def correlation(rest: Floats) -> Floats:
        return average(standardised(np.where(np.isnan(rest), np.nan, share)) * standardised(rest))

    z = standardised(share)
    # Halo is the mean product of a rater's standardised scores on two dimensions of one item.
    sitting = np.where(np.isnan(z), len(z) + np.arange(len(z)), combine(rater, item)[0])
    peers = others(combine(unit, ratings["panel"].cat.codes.to_numpy(int))[0], share)[0]
    squares = (share - average(share, cell)[cell]).round(12) ** 2
    return {
        "ratings": given,
        "spread": np.sqrt(average(squares)),
        "telling_share": ratio(average(squares) ** 2, average(squares**2)),
        "end_share": average(((share == 0) | (share == 1)).astype(float)),
        "halo": average(z * others(sitting, np.nan_to_num(z))[0]).clip(-1, 1),
        "peer_correlation": correlation(peers),
    }


def _findings(panel: Panel, raters: pd.DataFrame) -> Iterator[Finding]:
    """A judge can misfit by being better than its peers, so the best are left out, if they beat chance."""
    best = panel.measured(pooled_statuses).query("tied_for_best and agreement_low > 0")["judge"]
    for kind, table in (
        raters[raters["misfit"] & ~raters["rater"].isin(best)].sort_values("infit", ascending=False).groupby("panel")
    ):
        who = "human rater" if kind == "human" else "judge"
        detail = (
            f"Infit is {listing(f'{row.infit:.1f} for {row.rater}' for row in records(table))}, where 1 is expected. "
            "Such scores are less predictable than the rest of their panel's, even allowing for severity."
        )
        yield Finding(f"Misfitting {who}{'s' * (len(table) > 1)}: {listing(table['rater'])}.", detail, "warning")


def _evidence(panel: Panel, raters: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    measured = raters[raters["panel"].isin(panel.hardness.measured)].dropna(subset="severity")
    if measured.empty:
        return
    yield (
        f"Each panel has its own many-facet Rasch model, fitted by {panel.hardness.method} likelihood. "
        "Severity is relative to a rater's own panel. Infit and outfit are near 1 for a rater who is as "
        f"predictable as the model expects; infit above {MISFIT} is misfit."
    )
    for kind, table in measured.groupby("panel"):
        who = "Humans" if kind == "human" else "Judges"
        if len(table) > MOST_ROWS:
            table, who = table.nlargest(MOST_ROWS, "infit"), f"The {MOST_ROWS} worst-fitting {who.lower()}"
        table = table.sort_values(["block", "severity"], ascending=[True, False])
        names = table["rater"]
        if table["block"].nunique() > 1:
            names = names + " (block " + table["block"].astype("str").fillna("–") + ")"
        severity, reach = table["severity"], 1.96 * table["se"]
        series = {"severity": (severity, severity - reach, severity + reach)}
        yield plots.intervals(
            list(names),
            series,
            f"{who}: severity, with 95% intervals.",
            x="harsher → (logits)",
            marks=[0],
            narrow=True,
        )
        fit = {name: (table[name],) * 3 for name in ("infit", "outfit")}
        yield plots.intervals(list(names), fit, f"{who}: fit.", x="mean square", marks=[1, MISFIT], narrow=True)
    columns = [
        "rater",
        "panel",
        "ratings",
        "severity",
        "se",
        "infit",
        "outfit",
        "spread",
        "end_share",
        "halo",
        "peer_correlation",
    ]
    caption = (
        "Spread is the standard deviation of scores against a typical trusted rater's, and end share the use of the "
        "scale's two ends: both are low under central tendency. Halo is the correlation between a rater's dimensions."
    )
    yield Details("Every rater", [Grid(readable(raters[columns]), caption, {"end share": ".0%"})])
