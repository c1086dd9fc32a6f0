"""How good is each system?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.errors import listing
from judge_audit.judgments import Judgments
from judge_audit.measure.multiplicity import surest_of
from judge_audit.report import Block, Check, Details, Finding, Grid, named
from judge_audit.report.words import records
from judge_audit.systems.means import BY_JUDGES, BY_LABELS
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN, Pool
from judge_audit.systems.scores import Scores
from judge_audit.systems.settling import PRECISION
from judge_audit.systems.wording import (
    dimension_name,
    gap_in_words,
    in_dimension,
    leading,
    mark,
    score_in_words,
    size_in_words,
    spec_of,
    what_is_short,
)

_MOST_PLOTS = 13
_MOST_JUDGES = 5


def check(scores: Scores, judgments: Judgments) -> Check:
    findings = [
        *named("leader", _on_leader(scores)),
        *named("judges_bias", _on_bias(scores, judgments)),
        *named("precision", _on_precision(scores)),
    ]
    table = scores.table
    return Check("Scores", findings, {"scores": table}, {"scores": table}, lambda: _evidence(scores))


def grid(scores: Scores, rows: pd.DataFrame) -> Grid:
    pool = scores.pool
    rows = rows.sort_values(["dimension", "estimate"], ascending=[True, False])
    table = rows[[name for name in ("system", "dimension") if rows[name].nunique() > 1]].copy()
    shown = [score_in_words(pool, row) for row in records(rows)]
    if (rows["basis"] == BY_JUDGES).all() and not scores.labels_only:
        table["judges alone, uncorrected"] = shown
    else:
        table["humans"] = [_marked(pool, row) for row in records(rows)]
        table["judges alone"] = [_plain(pool, row.dimension, row.judges) for row in records(rows)]
        table["judges' bias"] = [gap_in_words(pool, row.dimension, row.bias) for row in records(rows)]
    table[["prompts", "labels"]] = rows[["prompts", "labels"]]
    scope = "new prompts like these" if scores.means.new_prompts else "these prompts only"
    return Grid(table, f"{pool.wording.means}, with {scores.standard.level:.0%} intervals for {scope}.")


def within(scores: Scores) -> str:
    """The precision, in words."""
    pool, precision = scores.pool, scores.standard.precision
    if precision is None and not pool.wording.format.endswith("%"):
        return f"±{PRECISION:.0%} of the scale"
    return f"±{size_in_words(pool, MEAN, precision or PRECISION)}"


def _plain(pool: Pool, dimension: str, value: float) -> str:
    return "–" if pd.isna(value) else f"{value:{spec_of(pool, dimension)}}"


def _marked(pool: Pool, row: Any) -> str:
    return score_in_words(pool, row) + ("" if pd.isna(row.estimate) else mark(row))


def _on_leader(scores: Scores) -> Iterator[Finding]:
    pool, rows = scores.pool, leading(scores.table).dropna(subset="estimate")
    if rows.empty or scores.board is not None:
        return
    who = "By the judges" if (rows["basis"] == BY_JUDGES).all() else "By the humans"
    if rows["system"].nunique() == 1:
        subjects = [pool.wording.subject.format(dimension=dimension_name(name)) for name in rows["dimension"]]
        if len(pool.outcomes) == 1 and not pool.outcome.has_sides:
            subjects = [f"a {pool.wording.mean} of"]
        shown = [f"{subject} {_marked(pool, row)}" for subject, row in zip(subjects, records(rows), strict=True)]
        yield Finding(f"{who}: {listing(shown, 4)}.")
        return
    differences = scores.differences
    for name, group in list(rows.groupby("dimension", sort=False))[:3]:
        dimension, best = str(name), next(records(group.nlargest(1, "estimate")))
        gaps = differences[differences["dimension"] == dimension].dropna(subset="estimate")
        beaten = gaps.loc[(gaps["system"] == best.system) & (gaps["order"] == "ahead"), "other"]
        close = group.loc[~group["system"].isin([best.system, *beaten])].sort_values("estimate", ascending=False)
        what = ("" if best.basis == BY_JUDGES else "human ") + pool.outcome_of(dimension).wording.mean
        detail = f"Its lead over {listing(close['system'])} is not settled." if len(close) else "Its lead is settled."
        if not len(close) and (gaps["basis"] == BY_JUDGES).any():
            detail = "Its lead is clear by the judges, and no labels check it."
        headline = f"{best.system} has the highest {what}{in_dimension(pool, dimension)}: {_marked(pool, best)}."
        yield Finding(headline, detail if len(gaps) else "")


def _on_bias(scores: Scores, judgments: Judgments) -> Iterator[Finding]:
    pool, rows = scores.pool, scores.table.dropna(subset="bias")
    rows = rows[rows["basis"] == BY_LABELS]
    if len(pool.systems) == 1:
        rows = rows[rows["system"] != ALL_SYSTEMS]
    if rows.empty:
        return
    low, high = (
        surest_of(rows["estimate"], rows[end], 2 * len(rows), scores.standard.level) for end in ("low", "high")
    )
    off = rows[(rows["judges"] < low - 1e-9) | (rows["judges"] > high + 1e-9)]
    if off.empty:
        largest = rows.iloc[rows["bias"].abs().argmax()]
        gap = size_in_words(pool, str(largest["dimension"]), float(largest["bias"]))
        detail = f"Their largest gap from the humans is {gap}."
        yield Finding("No bias in the judges' own figures is clear so far.", detail)
        return
    worst = next(records(off.loc[[(off["bias"].abs() / off["se"]).idxmax()]]))
    figures = f"say {_plain(pool, worst.dimension, worst.judges)}, and the humans {score_in_words(pool, worst)}."
    if len(rows) == 1:
        where, detail = "", f"They {figures}"
    else:
        system = "the whole pool" if worst.system == ALL_SYSTEMS else worst.system
        where = f" for {len(off):,} of {len(rows):,} scores"
        detail = f"The clearest case is {system}{in_dimension(pool, worst.dimension)}: the judges {figures}"
    detail += _each_judge(pool, judgments, worst.dimension)
    yield Finding(f"The judges alone are clearly off{where}.", detail, "warning")


def _each_judge(pool: Pool, judgments: Judgments, dimension: str) -> str:
    """So that one judge's bias is not laid at another's door."""
    if len(judgments.judges) < 2:
        return ""
    words = f" Their figure is the mean of {len(judgments.judges):,} judges."
    if dimension not in judgments.outcomes or pool.outcome.has_sides or len(judgments.judges) > _MOST_JUDGES:
        return words
    values = pd.DataFrame(
        judgments.value[np.asarray(judgments.units["dimension"] == dimension)], columns=judgments.judges
    )
    means = (f"{judge} {_plain(pool, dimension, mean)}" for judge, mean in values.mean().dropna().items())
    return f"{words} Over all items they give: {listing(means, _MOST_JUDGES)}."


def _on_precision(scores: Scores) -> Iterator[Finding]:
    rows = leading(scores.table)
    if (rows["basis"] == BY_JUDGES).all() and not scores.labels_only:
        return
    wanting = rows[(rows["short"] != "") | (rows["basis"] == BY_JUDGES)]
    if wanting.empty:
        yield Finding(f"Enough labels for the scores: each is known to {within(scores)}.", tone="good")
        return
    looks = " That allows for a look after every batch, so it is more than `estimate` would ask."
    which = (
        "The score is"
        if len(rows) == 1
        else f"{len(wanting):,} of {len(rows):,} scores {'is' if len(wanting) == 1 else 'are'}"
    )
    detail = what_is_short(wanting, "get there, if the figures stay as they are") + looks * bool(scores.standard.looks)
    yield Finding(f"{which} not yet known to {within(scores)}.", detail)


def _evidence(scores: Scores) -> Iterator[Block]:
    table = scores.table
    if table["system"].nunique() <= 1 + (len(scores.pool.systems) == 1):
        rows = table[table["system"] == table["system"].iloc[0]]
        for _, alike in rows.groupby(rows["dimension"].map(lambda name: scores.pool.outcome_of(name).scale)):
            yield _plot(scores, alike, "dimension", "Each dimension.", narrow=False)
    else:
        names = sorted(table["dimension"].unique(), key=lambda name: name != MEAN)
        for name in names[:_MOST_PLOTS]:
            caption = f"Each system{in_dimension(scores.pool, name)}."
            yield _plot(scores, table[table["dimension"] == name], "system", caption, len(names) > 1 and name != MEAN)
    if len(table) > len(leading(table)):
        yield Details("Every score", [grid(scores, table)])


def _plot(scores: Scores, rows: pd.DataFrame, label: str, caption: str, narrow: bool) -> Block:
    from judge_audit.report import plots

    rows = rows.sort_values("estimate", ascending=False).head(60)
    wording = scores.pool.outcome_of(rows["dimension"].iloc[0]).wording
    scale, unit = (100, ", %") if wording.format.endswith("%") else (1, "")
    estimate, low, high, judges = (scale * rows[name] for name in ("estimate", "low", "high", "judges"))
    series = {"humans": (estimate, low, high), "judges alone": (judges, judges, judges)}
    labels = [getattr(row, label) + mark(row) for row in records(rows)]
    if (rows["basis"] == BY_JUDGES).all() and not scores.labels_only:
        series, labels = {"judges alone": (estimate, low, high)}, list(rows[label])
        caption += " By the judges alone, uncorrected."
    return plots.intervals(labels, series, caption, x=wording.mean + unit, narrow=narrow)
