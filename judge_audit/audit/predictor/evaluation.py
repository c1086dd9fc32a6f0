"""Each way of predicting hard cases, scored on sources that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.predictor.recipe import COUNTS, PublishedRecipe
from judge_audit.audit.predictor.stored import Predictor
from judge_audit.audit.predictor.training import Examples
from judge_audit.measure.arrays import Bools, Floats, ratio, sums_by
from judge_audit.measure.splits import grouped_folds, stratified_folds

Folds = Sequence[tuple[Bools, Bools]]

FROM_TEXT, WITH_JUDGES = "ours, from text and dimension", "ours, with the judges' scores"


@dataclass(frozen=True, eq=False)
class Prediction:
    """The predictor that is saved, and how well each method did on held-out sources."""

    predictor: Predictor
    examples: Examples
    recipe: PublishedRecipe | None
    scores: pd.DataFrame
    """method, dimension (`(all)` when pooled), auroc, auprc, auroc_among_llm_hard."""


def evaluate_predictor(hardness: Hardness, seed: int = 0) -> Prediction | None:
    """Fit and score the predictor, or give None where too few units have both panels' hardness."""
    if not (examples := Examples.of(hardness, seed)):
        return None
    recipe = PublishedRecipe(examples) if examples.text["length"].notna().mean() > 0.5 else None
    scores = cross_validate(examples, recipe, list(grouped_folds(examples.cluster, seed=seed)), seed)
    return Prediction(examples.fit(), examples, recipe, scores)


def cross_validate(examples: Examples, recipe: PublishedRecipe | None, folds: Folds, seed: int = 0) -> pd.DataFrame:
    """Score our two models, the simple baselines, and the published recipe with its ablations."""
    held_out = _ours(examples, folds)
    if recipe:
        stratified = stratified_folds(examples.target, seed=seed)
        held_out |= {
            "published recipe": recipe.held_out(folds),
            "published recipe, one per dimension": recipe.held_out(folds, each=True),
            "published recipe, words only": recipe.held_out(folds, counts=()),
            "published recipe, counts only": recipe.held_out(folds, words=False),
            "published recipe, counts without compression": recipe.held_out(
                folds, words=False, counts=[name for name in COUNTS if name != "compression"]
            ),
            "published recipe, folds that share sources": recipe.held_out(stratified),
        }
    parts = {"(all)": np.ones(len(examples.unit), bool)}
    if len(examples.dimensions) > 1:
        parts |= {name: examples.dimension == index for index, name in enumerate(examples.dimensions)}
    rows = []
    for method, score in held_out.items():
        for dimension, part in parts.items():
            rows.append((method, dimension, *_areas(examples, score, part)))
    return pd.DataFrame(rows, columns=["method", "dimension", "auroc", "auprc", "auroc_among_llm_hard"])


def _areas(examples: Examples, score: Floats, part: Bools) -> tuple[float, float, float]:
    """AUROC and average precision on these rows, and AUROC on those of them that are LLM-hard."""
    from sklearn import config_context
    from sklearn.metrics import average_precision_score, roc_auc_score

    def area(measure: Callable[..., float], rows: Bools) -> float:
        target = examples.target[rows].astype(bool)
        has_both = target.any() and not target.all()
        return float(measure(target, score[rows], sample_weight=examples.weight[rows])) if has_both else np.nan

    with config_context(assume_finite=True, skip_parameter_validation=True):
        among_hard = area(roc_auc_score, part & examples.llm_hard)
        return area(roc_auc_score, part), area(average_precision_score, part), among_hard


def _ours(examples: Examples, folds: Folds) -> dict[str, Floats]:
    with_judges, from_text, by_dimension = np.zeros((3, len(examples.unit)))
    everything, size = examples.text.join(examples.judges), len(examples.dimensions)
    for train, test in folds:
        predictor, dimension = examples.fit(train), examples.dimension[test]
        with_judges[test] = predictor.apply(everything[test], dimension)[0]
        from_text[test] = predictor.apply(examples.text[test], dimension)[0]
        hits, seen = (sums_by(examples.dimension, examples.weight * train * v, size) for v in (examples.target, 1))
        by_dimension[test] = np.nan_to_num(ratio(hits, seen))[dimension]
    flag = examples.llm_hard.astype(float)
    return {
        WITH_JUDGES: with_judges,
        FROM_TEXT: from_text,
        "the LLM-hard flag alone": flag,
        "dimension alone": by_dimension,
    }
