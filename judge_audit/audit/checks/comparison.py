"""Did a change to the judge help? Two judges are compared on the units that both scored."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.baseline import SCORES_FILE, labelled_scores
from judge_audit.audit.checking import Audited, Ranking
from judge_audit.audit.labels import LabelledUnits
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.measure.agreement import pull_on_correlation
from judge_audit.measure.arrays import Floats
from judge_audit.measure.shares import TAIL, signed_share
from judge_audit.report import Block, Check, Finding, Grid, Tone, count, readable, with_interval
from judge_audit.report.words import records

BASELINE = "the baseline"
_KEY = ["reference", "dimension", "judge", "against"]
_FIGURES = ["measure", "units", "before", "now", "change", "change_low", "change_high", "se", "fixed", "broken"]
_WORDS: dict[str, tuple[str, Tone]] = {
    "worse": ("is worse than", "bad"),
    "mixed": ("is partly better and partly worse than", "warning"),
    "better": ("is better than", "good"),
    "no clear change": ("does not clearly differ from", "note"),
}


class _Pair(NamedTuple):
    """A new judge's scores and an old one's, on the units that both scored."""

    labels: LabelledUnits
    judge: str
    against: str
    scores: Floats
    is_asked: bool = True
    """Whether the user asked for this comparison, so that it may fail a gate."""


class Lead(NamedTuple):
    """Two judges' agreement with the humans on the same units, and the standard error of their difference."""

    new: float
    old: float
    se: float
    evidence: float
    """How many sources the error rests on, or units with a rarer label if those are fewer."""

    @classmethod
    def of(cls, labels: LabelledUnits, scores: Floats) -> Self:
        """`scores` has the new judge's column and the old one's, each blank wherever the other is."""
        new, old = (labels.agreement(scores[:, [side]], stream=side).ravel() for side in (0, 1))
        sources = float(labels.effective_sources(scores)[0, 0])
        se = float(np.nanstd((new - old)[1:]) * np.sqrt(sources / max(sources - 1, 1)))
        pull = pull_on_correlation(np.where(np.isnan(scores[:, 0]), np.nan, labels.truth), labels.weight)
        return cls(new[0], old[0], se, float(np.fmin(sources, 1 / (2 * pull[0]))))

    def bounds(self, tail: float, further: float = 0) -> Floats:
        """Of the difference, with this chance on each side. The upper one lies `further` out, as a share."""
        reach = -self.se * special.stdtrit(max(self.evidence - 1, 1), tail)
        return np.asarray(self.new - self.old + reach * np.array([-1, 1 + further]))


def check(audited: Audited, ranking: Ranking) -> Check:
    table = comparisons(audited, ranking)
    scores = [labelled_scores(labels) for labels in audited.labels if audited.judgments.judges]
    kept = pd.concat(scores, ignore_index=True) if scores else pd.DataFrame()
    return Check(
        "Did the change help?" if audited.baseline or audited.compare else "One judge against the other",
        list(_findings(audited, table)),
        tables={"comparisons": table} if len(table) else {},
        objects={"comparisons": table, "labelled_scores": kept},
        evidence=lambda: _evidence(audited, table),
        files={SCORES_FILE: kept} if len(kept) else {},
    )


def comparisons(audited: Audited, ranking: Ranking) -> pd.DataFrame:
    """A row for each pair of judges, dimension and measure. A verdict is clear at 5% over all the rows."""
    pairs = [
        shared for labels in audited.labels for pair in _pairs(audited, labels, ranking) if (shared := _shared(pair))
    ]
    tests = sum(1 + len(pair.labels.outcome.wording.recalls) for pair in pairs)
    rows = [row for pair in pairs for row in _rows(pair, TAIL / tests, audited.max_drop)]
    return pd.DataFrame(rows, columns=[*_KEY, *_FIGURES, "verdict", "is_regression"]).astype({"is_regression": bool})


def _pairs(audited: Audited, labels: LabelledUnits, ranking: Ranking) -> Iterator[_Pair]:
    names, scores = audited.names, labels.judge_scores
    for new, old in audited.compare.items():
        yield _Pair(labels, names[new], names[old], scores[:, [new, old]])
    if audited.baseline:
        earlier, judges = audited.baseline.scores_on(labels), audited.judgments.judges
        is_renamed = len(judges) == audited.baseline.scores["judge"].nunique() == len(earlier.columns) == 1
        for place, judge in enumerate(judges):
            if is_renamed or judge in earlier:
                old_scores = earlier.iloc[:, 0] if is_renamed else earlier[judge]
                yield _Pair(labels, names[place], BASELINE, np.c_[scores[:, place], old_scores])
    elif not audited.compare and len(names) == 2 == len(ranked := ranking(labels)):
        yield _Pair(labels, names[ranked[0]], names[ranked[1]], scores[:, ranked], is_asked=False)


def _shared(pair: _Pair) -> _Pair | None:
    scores = on_shared_units(pair.labels, pair.scores)
    return None if scores is None else pair._replace(scores=scores)


def on_shared_units(labels: LabelledUnits, scores: Floats) -> Floats | None:
    """Two judges' scores, each blank wherever the other is. None where too few are left to compare them."""
    both = ~np.isnan(scores[:, 0] + scores[:, 1])
    if both.sum() < LEAST_UNITS or len(np.unique(labels.cluster[both])) < LEAST_SOURCES:
        return None
    return np.where(both[:, None], scores, np.nan)


def _rows(pair: _Pair, tail: float, max_drop: float) -> Iterator[tuple[Any, ...]]:
    """`tail` is what each test may spend on each side."""
    labels, scores = pair.labels, pair.scores
    new_errs, old_errs = replace(labels, judge_scores=scores).errors.T
    known = ~np.isnan(new_errs)

    def row(
        measure: str, rows: np.ndarray, now: float, before: float, usual: Any, strict: Any, se: float
    ) -> tuple[Any, ...]:
        verdict = "better" if strict[0] > 0 else "worse" if strict[1] < 0 else "no clear change"
        is_regression = pair.is_asked and strict[1] < -max_drop and measure != "passes_kept"
        fixed, broken = (int((rows & (a < b)).sum()) for a, b in ((new_errs, old_errs), (old_errs, new_errs)))
        figures = int(rows.sum()), before, now, now - before, *usual, se, fixed, broken
        return labels.reference, labels.dimension, pair.judge, pair.against, measure, *figures, verdict, is_regression

    lead = Lead.of(labels, scores)
    yield row("agreement", ~np.isnan(scores[:, 0]), lead.new, lead.old, lead.bounds(TAIL), lead.bounds(tail), lead.se)

    for measure, found in zip(
        labels.outcome.wording.recalls, labels.outcome.recalled(scores, labels.truth[:, None]), strict=True
    ):
        if (rows := ~np.isnan(found[:, 0]) & known).any():
            sample = labels.weight[rows], labels.cluster[rows]
            now, before = np.average(found[rows], axis=0, weights=sample[0])
            change, sure = (signed_share(found[rows, :1] - found[rows, 1:], *sample, tail=t) for t in (TAIL, tail))
            yield row(measure, rows, now, before, (*change.low, *change.high), (*sure.low, *sure.high), change.se[0])


def _findings(audited: Audited, table: pd.DataFrame) -> Iterator[Finding]:
    verdicts = table.groupby(["judge", "against"], sort=False)["verdict"].agg(_overall)
    for verdict, (words, tone) in _WORDS.items():
        pairs = verdicts.index[verdicts == verdict]
        for against in dict.fromkeys(against for _, against in pairs):
            judges = [judge for judge, other in pairs if other == against]
            rows = table[table["judge"].isin(judges) & (table["against"] == against)]
            clear = rows[rows["verdict"] != "no clear change"]
            shown = clear.sort_values("verdict", ascending=False, kind="stable") if len(clear) else rows
            detail = " ".join(_in_words(audited, row, len(judges) > 1) for row in records(shown.head(3)))
            verb = words if len(judges) == 1 else words.replace("is ", "are ").replace("does ", "do ")
            yield Finding(f"{listing(judges, 4)} {verb} {against}.", detail, tone)
    if missing := [f"{new} with {old}" for new, old in _not_compared(audited, table)]:
        detail = f"It takes {LEAST_UNITS} labelled units that both scored, in {LEAST_SOURCES} sources."
        yield Finding(f"Too few labels to compare {listing(missing)}.", detail, "warning")


def _overall(verdicts: pd.Series) -> str:
    clear = set(verdicts) - {"no clear change"}
    return "mixed" if len(clear) > 1 else str(next(iter(clear), "no clear change"))


def _in_words(audited: Audited, row: Any, name_judge: bool) -> str:
    spec = ".2f" if row.measure == "agreement" else ".0%"
    change = (
        with_interval(row.change, row.change_low, row.change_high, f"+z{spec}")
        .replace("%", " points", 1)
        .replace("%", "")
    )
    measure = f"{row.judge}'s " * name_judge + row.measure.replace("_", " ")
    return (
        f"{measure if name_judge else measure.capitalize()}{audited.on(row.reference, row.dimension)}: "
        f"{row.now:{spec}} against {row.before:{spec}}, or {change}, on the same {count(row.units, 'unit')}."
    )


def _evidence(audited: Audited, table: pd.DataFrame) -> Iterator[Block]:
    if len(table):
        caption = (
            "Each change is on the units that both scored, with its 95% interval. Fixed counts those on which only "
            "the other erred, and broken those on which only this judge did. Verdicts allow for the number of rows."
        )
        shown = audited.shown(table.drop(columns=["se", "is_regression"]))
        shown = shown.assign(measure=shown["measure"].str.replace("_", " "))
        yield Grid(readable(shown, {"change": "+z.2f"}), caption, most_rows=40)


def regressions(audited: Audited, table: pd.DataFrame, judges: Collection[str]) -> list[str]:
    """What keeps these judges from passing a gate, given their rows of the comparisons."""
    faults = [
        f"{row.judge}{audited.on(row.reference, row.dimension)}: {row.measure.replace('_', ' ')} is "
        f"{-row.change:.2f} below that of {row.against}"
        for row in records(table[table["is_regression"]])
    ]
    return faults + [
        f"too few labels to compare {new} with {old}" for new, old in _not_compared(audited, table) if new in judges
    ]


def _not_compared(audited: Audited, table: pd.DataFrame) -> list[tuple[str, str]]:
    asked = [(audited.names[new], audited.names[old]) for new, old in audited.compare.items()]
    return [pair for pair in asked if pair not in set(zip(table["judge"], table["against"], strict=True))]
