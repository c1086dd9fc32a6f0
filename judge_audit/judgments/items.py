"""What is known of each rated item, from the items table and from the ratings themselves."""

import pandas as pd

from judge_audit.tables.read import implied_sources
from judge_audit.tables.schemas import ITEM_FACTS, ITEMS
from judge_audit.tables.sheet import simplified


def rated_items(rows: pd.DataFrame, described: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each item of the ratings, in sorted order. What the items table lacks comes from the ratings."""
    items = pd.DataFrame({"item": rows["item"].cat.categories})
    in_ratings = [name for name in ITEM_FACTS if name in rows]
    if described is not None:
        if in_ratings and described["source_id"].equals(implied_sources(described)):  # the reader's stand-in
            described = described.drop(columns="source_id")
        items = items.merge(described.drop(columns=_columns_of_scores(rows, described)), how="left")
    for name in in_ratings:
        items[name] = items[name].fillna(_by_item(rows, name)) if name in items else _by_item(rows, name)
    if "source_id" not in items:
        items["source_id"] = implied_sources(items)
    elif items["source_id"].hasnans:
        items["source_id"] = items["source_id"].fillna(implied_sources(items))
    return items


def _columns_of_scores(rows: pd.DataFrame, described: pd.DataFrame) -> list[str]:
    """Where one wide table gives both the ratings and the items, a rater's column does not describe the item."""
    raters, dimensions = (
        {simplified(name) for name in rows[column].cat.categories} for column in ("rater", "dimension")
    )

    def names_scores(header: str) -> bool:
        cuts = ((header[:place], header[place:]) for place in range(len(header)))
        is_both = any((a in raters and b in dimensions) or (a in dimensions and b in raters) for a, b in cuts)
        return header in raters or is_both

    return [name for name in described.columns if name not in ITEMS.names and names_scores(simplified(name))]


def _by_item(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column of the ratings that describes items. It is blank where an item's rows differ."""
    values = rows[name].astype("str").groupby(rows["item"])
    return values.first().where(values.nunique() == 1).reset_index(drop=True)
