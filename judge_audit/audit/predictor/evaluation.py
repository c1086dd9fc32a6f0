"""Each way of predicting hard cases, scored on sources that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.predictor.recipe import COUNTS, Recipe
from judge_audit.audit.predictor.stored import Predictor
from judge_audit.audit.predictor.training import Examples
from judge_audit.measure.arrays import Bools, Floats, ratio, sums_by
from judge_audit.measure.regression import auprc, auroc
from judge_audit.measure.splits import grouped_folds, stratified_folds

Folds = Sequence[tuple[Bools, Bools]]

FROM_TEXT, WITH_JUDGES = "ours, from text and dimension", "ours, with the judges' scores"


@dataclass(frozen=True, eq=False)
class Prediction:
    """The predictor that is saved, and how well each method did on held-out sources."""

    predictor: Predictor
    examples: Examples
    recipe: Recipe | None
    scores: pd.DataFrame
    """method, dimension (`(all)` when pooled), auroc, auprc, auroc_among_llm_hard."""


def study_predictor(hardness: Hardness, seed: int = 0) -> Prediction | None:
    """Fit and score the predictor, or give None where too few units have both panels' hardness."""
    if not (examples := Examples.of(hardness, seed)):
        return None
    recipe = Recipe(examples) if examples.text["length"].notna().mean() > 0.5 else None
    scores = cross_validate(examples, recipe, list(grouped_folds(examples.cluster, seed=seed)), seed)
    return Prediction(examples.fit(), examples, recipe, scores)


def cross_validate(examples: Examples, recipe: Recipe | None, folds: Folds, seed: int = 0) -> pd.DataFrame:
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
            every, hard = ((examples.target[k], score[k], examples.weight[k]) for k in (part, part & examples.llm_hard))
            rows.append((method, dimension, auroc(*every), auprc(*every), auroc(*hard)))
    return pd.DataFrame(rows, columns=["method", "dimension", "auroc", "auprc", "auroc_among_llm_hard"])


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
