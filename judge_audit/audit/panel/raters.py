"""Each rater's severity, fit, central tendency and halo."""

import contextlib

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.rasch import fit_scored
from judge_audit.audit.study import Study
from judge_audit.errors import JudgeAuditError
from judge_audit.measure.agreement import others
from judge_audit.measure.arrays import Floats, Ints, combine, ratio, sums_by

MISFIT = 1.5
NARROW = 0.6
HALO = 0.25
_LEAST_RATINGS = 30
_FIT = ["rater", "measure", "se", "infit", "outfit", "extreme", "block"]


def rater_table(study: Study, hardness: Hardness) -> pd.DataFrame:
    """One row per rater. Severity is in logits, and relative to the rater's own panel."""
    everyone = study.rows.groupby("rater").agg(
        panel=("panel", "first"),
        rater_group=("rater_group", "first"),
        calls=("score", "size"),
        scored=("score", "count"),
    )
    table = everyone.reset_index().astype({"rater": "str", "panel": "str", "rater_group": "str"})
    table = table.join(_measures(study, hardness), on="rater").assign(**_styles(study))
    table["failed"] = 1 - table.pop("scored") / table.pop("calls")
    table["extreme"] = table["extreme"].eq(True)

    trusted = table["rater"].isin((study.humans if len(study.humans) else study.llm)["rater"].unique())
    enough = table["ratings"] >= _LEAST_RATINGS
    table["spread"] = ratio(table["spread"], table["spread"][trusted].median())
    table["misfit"] = table["infit"] > np.maximum(MISFIT, 1 + 4 * np.sqrt(ratio(2, table["ratings"])))
    table["narrow"] = enough & (table["spread"] < NARROW)
    table["halo_effect"] = enough & (table["halo"] > max(table["halo"][trusted].median() + HALO, 2 * HALO))
    first = ["rater", "panel", "severity", "se", "infit", "outfit"]
    return table[[*first, *table.columns.drop(first)]].sort_values(["panel", "rater"], ignore_index=True)


def _measures(study: Study, hardness: Hardness) -> pd.DataFrame:
    tables = [panel.fit.raters for panel in hardness.fitted.values()]
    untrusted = study.ratings[study.ratings["panel"] == "human"].drop(study.humans.index)
    if len(untrusted) and "human" in hardness.fitted:
        with contextlib.suppress(JudgeAuditError):  # they may share no item with the trusted humans
            anchor = hardness.fitted["human"].fit.as_anchor()
            placed = fit_scored(untrusted, study.scales, method=hardness.method, anchor=anchor)
            tables.append(placed.raters.assign(block=np.nan))
    table = pd.concat(tables)[_FIT] if tables else pd.DataFrame(columns=_FIT, dtype=float).astype({"rater": "str"})
    table = table.drop_duplicates("rater").astype({"block": "Int64"})
    return table.rename(columns={"measure": "severity"}).set_index("rater")


def _styles(study: Study) -> dict[str, Floats | Ints]:
    """By rater, in the order of their names. Scores count as shares of their scale."""
    ratings, size = study.ratings, len(study.rows["rater"].cat.categories)
    rater, dimension, item = (ratings[name].cat.codes.to_numpy(int) for name in ("rater", "dimension", "item"))
    unit, weight = ratings["unit"].to_numpy(), ratings["weight"].to_numpy()
    low = np.array([low for low, _ in study.scales.values()])[dimension]
    share = (ratings["score"].to_numpy() - low) / study.span[unit]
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
    return {
        "ratings": np.bincount(rater, minlength=size),
        "spread": np.sqrt(average((share - average(share, cell)[cell]) ** 2)),
        "end_share": average(((share == 0) | (share == 1)).astype(float)),
        "halo": average(z * others(sitting, np.nan_to_num(z))[0]).clip(-1, 1),
        "peer_correlation": correlation(peers),
    }
