"""What a ratings table must satisfy beyond its schema: raters on one panel, and scores on their scale."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from judge_audit.errors import option
from judge_audit.tables import limits
from judge_audit.tables.checked import Checked
from judge_audit.tables.classes import ClassNames
from judge_audit.tables.coded import Coded, code, combine, tally
from judge_audit.tables.numbers import without_overshoot
from judge_audit.tables.scales import Scale, Tally, declared_scales, misfits
from judge_audit.tables.text import as_text

_WRONG_COLUMN = "Is that the right column?"


def check_raters(checked: Checked) -> None:
    raters = checked.coded["rater"]
    limits.check_count(checked.name, len(raters.labels), limits.MOST_RATERS, "raters", _WRONG_COLUMN)
    if panels := checked.coded.get("panel"):
        who, panel, counts = tally(raters, panels)
        if len(who) > len(raters.labels):
            torn = np.argmax(np.bincount(who))
            rarer = panel[who == torn][np.argmin(counts[who == torn])]
            problem = (
                "is human in some rows and an LLM in others. Correct its panel, "
                f"or pass {option('humans', flag='human')}."
            )
            raise checked.error((raters.codes == torn) & (panels.codes == rarer), "rater", problem)


def check_scores(
    checked: Checked, scale: Scale, classes: Mapping[str, ClassNames], own_scale: NDArray[np.bool_]
) -> None:
    """Scores must fit their dimension's scale, apart from those in the rows that are on their `own_scale`."""
    scores = checked.frame["score"].to_numpy()
    if own_scale.any():
        scores = np.where(own_scale, np.nan, scores)
    only = Coded(np.zeros(len(scores), np.int8), as_text(checked.frame["dimension"])[:1])
    dimensions, distinct = checked.coded.get("dimension", only), code(pa.array(scores))
    limits.check_count(checked.name, len(dimensions.labels), limits.MOST_DIMENSIONS, "dimensions", _WRONG_COLUMN)
    advice = f"{_WRONG_COLUMN} If so, round the scores to 3 or 4 decimals."
    limits.check_count(checked.name, len(distinct.labels), limits.MOST_SCORES, "distinct scores", advice)
    owners, places, counts = tally(dimensions, distinct)
    values = distinct.labels.to_numpy()[places]
    order = np.lexsort((values, owners))
    order = order[~np.isnan(values[order])]
    names = dimensions.labels.to_pylist()
    groups = np.split(order, owners[order].searchsorted(np.arange(1, len(names))))
    tallies = {name: Tally(values[rows], counts[rows]) for name, rows in zip(names, groups, strict=False)}
    if classes:
        scale = declared_scales(scale, names) | {name: (0, len(each.names) - 1) for name, each in classes.items()}
    if _mend_overshoots(checked, dimensions, tallies, scale):
        return check_scores(checked, scale, classes, own_scale)
    for name, stray, problem in misfits(tallies, scale):
        raise checked.error((dimensions.codes == names.index(name)) & np.isin(scores, stray), "score", problem)
    inferred = list(tallies.keys() - declared_scales(scale, names).keys())
    if any(len(t := tallies[name].values) and (t[-1] > 5 or t[0] < 1 < t[-1]) for name in inferred):
        _check_one_scale(checked, scores, dimensions, np.isin(names, inferred))


def settle_weights(checked: Checked) -> None:
    """Put a declared `sampling_weight` in `weight`, and refuse a `weight` that may be a rubric's points.

    Only human labels are sampled, so uneven weights on the judges' rows beside them may mean something else.
    """
    frame = checked.frame
    undeclared = np.ones(len(frame), bool)
    if "sampling_weight" in frame:
        undeclared = frame["sampling_weight"].isna().to_numpy()
        frame["weight"] = frame["sampling_weight"].fillna(frame["weight"])
    if not any("weight" in sheet.frame for sheet in checked.sheets) or frame["weight"].nunique() < 2:
        return
    judged = (frame["panel"] == "llm").to_numpy()
    if not judged.all() and (doubtful := judged & undeclared & (frame["weight"].to_numpy() != 1)).any():
        problem = (
            f"is a weight on a judge's row. If it is a rubric's points, pass {option('ignore', 'weight')}. "
            "If it is a sampling weight (one over the chance of being picked), "
            f"pass {option('columns', {'sampling_weight': 'weight'}, 'column')}."
        )
        raise checked.error(doubtful, "weight", problem)


def _mend_overshoots(checked: Checked, dimensions: Coded, tallies: Mapping[str, Tally], scale: Scale) -> bool:
    """Put scores that are a hair past the end of their scale on that end. Returns whether there were any."""
    declared, mended = declared_scales(scale, tallies), False
    for place, (name, (values, _)) in enumerate(tallies.items()):
        if not len(values):
            continue
        low, high = declared.get(name) or (round(values[0]), round(values[-1]))
        if (without_overshoot(values, low, high) != values).any():
            rows, scores = dimensions.codes == place, checked.frame["score"].to_numpy()
            checked.frame["score"] = np.where(rows, without_overshoot(scores, low, high), scores)
            mended = True
    return mended


def _check_one_scale(
    checked: Checked, scores: NDArray[np.float64], dimensions: Coded, inferred: NDArray[np.bool_]
) -> None:
    """Stop where a rater keeps to a shorter scale than the others, such as 1-5 beside their 0-100."""
    raters = checked.coded["rater"]
    groups = code(pa.array(combine([dimensions, raters])[0]))
    owner = groups.labels.to_numpy().astype(np.int64) // len(raters.labels)
    given = np.bincount(groups.codes, ~np.isnan(scores))
    for top in (1, 5, 10):
        above, at_top = np.bincount(groups.codes, scores > top), np.bincount(groups.codes, scores == top)
        others_above, others = np.bincount(owner, above)[owner], np.bincount(owner, given)[owner] - given
        varied = (at_top < given) & (np.minimum(given, others) >= 30)
        if (short := inferred[owner] & varied & (above == 0) & (others_above > 0.4 * others)).any():
            problem = (
                f"never scores above {top}, as the others often do, so their scales seem to differ. "
                f"Put all scores on one scale or, if they are on one, pass it with {option('scale')}."
            )
            raise checked.error(groups.codes == np.argmax(short), "rater", problem)
