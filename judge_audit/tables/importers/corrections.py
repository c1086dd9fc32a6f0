"""Labels that people gave only where they found a judge wrong."""

import pandas as pd

from judge_audit.errors import listing
from judge_audit.tables.importers.collected import CORRECTS, Collected
from judge_audit.tables.numbers import parse_numbers
from judge_audit.tables.sheet import quoted

_UNIT = ["item", "dimension"]


def apart_from_corrections(ratings: pd.DataFrame, collected: Collected) -> dict[str, pd.DataFrame]:
    """The ratings and, as a table of their own, the labels of people who only corrected a judge.

    Taken for a sample of the items, those would overstate its errors, and could turn its pass rate around.
    """
    is_correction = _only_corrected(ratings).reindex(ratings.index, fill_value=False)
    ratings = ratings.drop(columns=CORRECTS)
    dimensions = ratings["dimension"][is_correction].unique()
    collected.skip(
        f"labels on {listing(map(quoted, dimensions))} that only correct a judge, and so are no sample of the items. "
        "`import` writes them to corrections.csv. Label a random sample, including items where the judge is right",
        int(is_correction.sum()),
    )
    parts = {"ratings": ratings[~is_correction], "corrections": ratings[is_correction]}
    return {name: part.reset_index(drop=True) for name, part in parts.items() if len(part)}


def _only_corrected(ratings: pd.DataFrame) -> pd.Series:
    """For each label, whether every label of its rater in its dimension changes a judge's score.

    Such labels stay where all judged items have one, or where the other labels all agree with the judges, since
    those are then one half of a review, and these are the other.
    """
    scored = ratings[ratings["score"].notna()]
    words = scored["score"].astype("str")
    numbers = pd.Series(parse_numbers(words, False).values, scored.index)
    score = numbers.astype("str").where(numbers.notna(), words.str.casefold())
    rows, is_human = scored[[*_UNIT, "rater"]].astype("str").assign(score=score), scored["panel"] == "human"
    judged, labels = rows[~is_human], rows[is_human]
    met = judged.merge(labels.reset_index(names="label"), on=_UNIT, how="left", suffixes=("", "_by_person"))
    agrees = (met["score"] == met["score_by_person"]).groupby(met["label"]).all()
    confirms, contradicts = (each.reindex(labels.index, fill_value=False) for each in (agrees, ~agrees))

    dimension, corrects = labels["dimension"], scored[CORRECTS][is_human].astype("str") == "true"
    only_corrects = (corrects & ~confirms).groupby([dimension, labels["rater"]]).transform("all")
    others_stand_alone = (contradicts & ~only_corrects).groupby(dimension).transform("any")
    has_no_others = only_corrects.groupby(dimension).transform("all")
    has_unlabelled = dimension.isin(met["dimension"][met["label"].isna()])
    return only_corrects & has_unlabelled & (has_no_others | others_stand_alone)
