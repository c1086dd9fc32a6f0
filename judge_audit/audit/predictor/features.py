"""What a predictor may see of a unit. It never sees the system, the item's id or a human's rating."""

import numpy as np
import pandas as pd

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Bools, Ints, means_by, ratio
from judge_audit.measure.text import NAMES, text_features

HARDNESS = "judges' hardness"
DISAGREEMENT = "judges' disagreement"
_MOST_COLUMNS = 30


def texts(items: pd.DataFrame, column: str) -> list[str]:
    return items[column].fillna("").tolist() if column in items else [""] * len(items)


def from_text(items: pd.DataFrame, item_row: Ints) -> pd.DataFrame:
    """A row for each entry of `item_row`."""
    needed, row = np.unique(item_row, return_inverse=True)
    items = items.iloc[needed]
    return pd.DataFrame(
        text_features(*(texts(items, name) for name in ("output", "source", "reference")))[row], columns=NAMES
    )


def from_scores(judgments: RatingJudgments, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each unit, from units × judges."""
    item, names = judgments.item_row, list(judgments.outcomes)
    mean = scores.mean(axis=1).to_numpy()
    columns = {DISAGREEMENT: scores.std(axis=1, ddof=0).to_numpy(copy=True)}
    if judgments.is_ordered.any():
        ordered = scores.where(pd.Series(judgments.is_ordered), axis=0)
        by_dimension = np.full((len(judgments.items), len(names)), np.nan)
        by_dimension[item, judgments.dimension] = columns["judges' mean score"] = np.where(
            judgments.is_ordered, mean, np.nan
        )
        means = zip(names[:_MOST_COLUMNS], by_dimension[item].T, strict=False)
        columns |= {f"judges' mean on {name}": values for name, values in means}
        columns |= {f"score from {judge}": ordered[judge].to_numpy() for judge in scores.columns[:_MOST_COLUMNS]}
    for outcome, is_its in judgments.dimensions_by_outcome().items():
        if not outcome.is_ordered:
            rows = is_its[judgments.dimension]
            own = scores[rows]
            shares = np.array(
                [ratio((own == place).sum(axis=1), own.count(axis=1)) for place in range(len(outcome.classes))]
            )
            columns[DISAGREEMENT][rows] = 1 - shares.max(axis=0)
            for name, share in zip(outcome.classes, shares, strict=True):
                columns.setdefault(f"judges who say {name}", np.full(len(item), np.nan))[rows] = share
    return pd.DataFrame(columns)


def from_residuals(llm: PanelHardness) -> pd.DataFrame:
    """The same with what the judges' Rasch fit adds. Hardness is a share of the scale."""
    judgments, item = llm.judgments, llm.judgments.item_row
    fitted = pd.DataFrame(judgments.value, columns=judgments.judges).filter(llm.ratings["rater"].unique())
    hardness, known = llm.by_unit / judgments.span.max(), np.isfinite(llm.by_unit)
    columns = {
        HARDNESS: hardness,
        "item quality, by the judges": llm.quality[item],
        "item hardness, by the judges": means_by(item[known], hardness[known], len(judgments.items))[item],
    }
    return pd.DataFrame(columns).join(from_scores(judgments, fitted))


def are_judged(table: pd.DataFrame) -> Bools:
    """The rows that have the judges' features."""
    return table.reindex(columns=[DISAGREEMENT]).notna().to_numpy()[:, 0]
