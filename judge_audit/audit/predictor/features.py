"""What a predictor may see of a unit. It never sees the system, the item's id or a human's rating."""

import numpy as np
import pandas as pd

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.audit.predictor.text import NAMES, text_features
from judge_audit.measure.arrays import Ints, means_by

HARDNESS = "judges' hardness"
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


def from_judges(llm: PanelHardness, unit: Ints) -> pd.DataFrame:
    """A row for each of these units. Hardness is a share of the scale."""
    judgments = llm.judgments
    item, dimension = judgments.item_row, judgments.dimension
    rated, score = llm.ratings["unit"].to_numpy(), llm.ratings["score"].to_numpy()
    mean = means_by(rated, score, len(item))
    by_dimension = np.full((len(judgments.items), len(judgments.scales)), np.nan)
    by_dimension[item, dimension] = mean
    hardness, known = llm.by_unit / judgments.span.max(), np.isfinite(llm.by_unit)
    columns = {
        HARDNESS: hardness[unit],
        "judges' mean score": mean[unit],
        "judges' disagreement": np.sqrt(means_by(rated, (score - mean[rated]) ** 2, len(item)))[unit],
        "item quality, by the judges": llm.quality[item[unit]],
        "item hardness, by the judges": means_by(item[known], hardness[known], len(judgments.items))[item[unit]],
    }
    means = zip(list(judgments.scales)[:_MOST_COLUMNS], by_dimension[item[unit]].T, strict=False)
    scores = zip(judgments.judges[:_MOST_COLUMNS], judgments.value[unit].T, strict=False)
    columns |= {f"judges' mean on {name}": values for name, values in means}
    return pd.DataFrame(columns | {f"score from {judge}": values for judge, values in scores})
