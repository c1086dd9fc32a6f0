"""On which units does a judge disagree with the humans, and what did it say?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited, Ranking
from judge_audit.audit.labels import LabelledUnits
from judge_audit.measure.arrays import Ints
from judge_audit.progress import notice
from judge_audit.report import Block, Browser, Check, count
from judge_audit.tables.text import as_series, as_text

_TEXTS = (
    "system",
    "subset",
    "history",
    "source",
    "prompt",
    "context",
    "output",
    "response_a",
    "response_b",
    "reference",
)
_HUMANS = -1
_MOST_CHOICES = 200
MOST_CHARACTERS = 250_000_000


def check(audited: Audited, ranking: Ranking) -> Check:
    parts = [_disagreements(audited, labels, ranking(labels)) for labels in audited.labels]
    if not audited.judgments.judges or not parts:
        return Check("Where it errs", objects={"cases": pd.DataFrame()})
    found = pd.concat(parts, ignore_index=True).sort_values(
        ["badness", "rank", "nearness"], kind="stable", ignore_index=True
    )
    table = _described(audited, found)
    saved = {"cases.csv": _within_limit(table)}
    return Check("Where it errs", objects={"cases": table}, files=saved, evidence=lambda: _evidence(audited, table))


def _disagreements(audited: Audited, labels: LabelledUnits, ranked: list[int]) -> pd.DataFrame:
    """Scores count as the judge gave them, with no offset removed."""
    outcome = labels.outcome
    kinds = outcome.disagreement(labels.judge_scores, labels.truth[:, None])
    row, judge = np.nonzero(kinds >= 0)
    said, truth, given = labels.judge_scores[row, judge], labels.truth[row], audited.scores_as_given(labels)
    is_mapped = (given != labels.judge_scores) & ~np.isnan(labels.judge_scores)
    rank = np.full(len(audited.names), len(ranked))
    rank[ranked] = np.arange(len(ranked))
    columns = {
        "unit": labels.unit[row],
        "judge": judge,
        "judge_score": np.where(is_mapped.any(axis=0)[judge], given[row, judge], outcome.written(said)),
        "human_score": outcome.written(truth.round(6)),
        "kind": pd.Index(outcome.wording.disagreements).take(kinds[row, judge]),
        "humans": labels.reference,
        "badness": kinds[row, judge],
        "rank": rank[judge],
        "nearness": -np.abs(outcome.position(said) - outcome.position(truth)) * outcome.is_ordered,
    }
    return pd.DataFrame(columns)


def _described(audited: Audited, found: pd.DataFrame) -> pd.DataFrame:
    """The table of cases. Its texts are categories, since many cases share each."""
    judgments, unit = audited.judgments, found["unit"].to_numpy()
    item_row = judgments.item_row[unit]
    reasons = (
        audited.explanations().dropna().drop_duplicates(["unit", "judge"]).set_index(["unit", "judge"])["explanation"]
    )

    def explanation(judge: Ints | int) -> pd.Series:
        wanted = pd.MultiIndex.from_frame(found[["unit"]].assign(judge=judge))
        return pd.Series(reasons.reindex(wanted).array, dtype="str")

    columns = {
        "item" if "item" in judgments.items else "pair": _taken(judgments.units["item"], unit),
        "dimension": _taken(judgments.units["dimension"], unit),
        "judge": _taken(pd.Series(audited.names), found["judge"].to_numpy()),
        "judge_score": found["judge_score"],
        "human_score": found["human_score"],
        "explanation": explanation(found["judge"].to_numpy()),
        "kind": found["kind"],
    }
    if audited.humans_are_split:
        columns["humans"] = found["humans"]
    elif (of_humans := explanation(_HUMANS).mask(lambda text: text == columns["explanation"])).notna().any():
        columns["human_explanation"] = of_humans
    texts = {name: _taken(judgments.items[name], item_row) for name in _TEXTS if name in judgments.items}
    return pd.DataFrame(columns | {name: text for name, text in texts.items() if text.notna().any()})


def _within_limit(table: pd.DataFrame) -> pd.DataFrame:
    """Many judges and long sources would repeat gigabytes. Then an item's texts stand in its first row alone."""
    texts = table.columns.intersection(list(_TEXTS[2:]))
    if (
        sum(table[name].cat.categories.str.len().to_numpy() @ table[name].value_counts(sort=False) for name in texts)
        <= MOST_CHARACTERS
    ):
        return table
    notice("cases.csv would be very large, so each item's texts are only in its first row.")
    return table.assign(**table[texts].mask(table.iloc[:, 0].duplicated(), axis=0))


def _taken(column: pd.Series, rows: Ints) -> pd.Series:
    needed, place = np.unique(rows, return_inverse=True)
    chosen = column.iloc[needed]
    code, texts = pd.factorize(as_series(as_text(chosen), chosen.index))
    return pd.Series(pd.Categorical.from_codes(code[place], texts))


def _evidence(audited: Audited, table: pd.DataFrame) -> Iterator[Block]:
    if table.empty:
        yield "No judge disagrees with the humans on any labelled unit."
        return
    has_scale = any(labels.outcome.is_graded for labels in audited.labels)
    yield (
        f"The judges and the humans disagree {count(len(table), 'time')}. cases.csv has them all."
        + " On a scale, that is a difference of a quarter of it or more." * has_scale
    )
    scores = ["judge_score", "human_score"]
    filters = [name for name in ("kind", "judge", "dimension", "humans", "system", "subset") if name in table]
    filters += [name for name in scores if 2 < table[name].nunique() <= _MOST_CHOICES]
    opening = {name: str(table[name].iloc[0]) for name in ("kind", "judge")}
    places = [name for name in ("dimension", "judge") if table[name].nunique() > 1]
    yield Browser(table, [str(table.columns[0]), *places, *scores, "kind"], filters, opening)
