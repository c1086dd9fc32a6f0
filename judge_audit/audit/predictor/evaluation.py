"""Each way of predicting hard cases, scored on sources that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.predictor.recipe import COUNTS, PublishedRecipe
from judge_audit.audit.predictor.stored import Predictor
from judge_audit.audit.predictor.training import Examples, ResidualExamples
from judge_audit.measure.agreement import ranks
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
    """method, dimension (`(all)` when pooled), auroc, auprc, top_tenth and auroc_among_llm_hard.

    `top_tenth` is the rate of hard cases in the likeliest tenth, as a multiple of the rate in all.
    """


def evaluate_predictor(examples: Examples, seed: int = 0) -> Prediction:
    """Fit and score the predictor. Under the paper's definition, its own recipe is scored too."""
    has_recipe = isinstance(examples, ResidualExamples) and examples.text["length"].notna().mean() > 0.5
    recipe = PublishedRecipe(examples) if has_recipe else None
    scores = cross_validate(examples, recipe, list(grouped_folds(examples.cluster, seed=seed)), seed)
    return Prediction(examples.fit(), examples, recipe, scores)


def cross_validate(examples: Examples, recipe: PublishedRecipe | None, folds: Folds, seed: int = 0) -> pd.DataFrame:
    """Score our two models, the simple baselines, and the published recipe with its ablations."""
    held_out, llm_hard = _ours(examples, folds), np.zeros(len(examples.unit), bool)
    if isinstance(examples, ResidualExamples):
        llm_hard = examples.llm_hard
        held_out["the LLM-hard flag alone"] = llm_hard.astype(float)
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
    rows = [
        (method, dimension, *_figures(examples, score, part), _figures(examples, score, part & llm_hard)[0])
        for method, score in held_out.items()
        for dimension, part in parts.items()
    ]
    return pd.DataFrame(rows, columns=["method", "dimension", "auroc", "auprc", "top_tenth", "auroc_among_llm_hard"])


def _figures(examples: Examples, score: Floats, rows: Bools) -> tuple[float, float, float]:
    """AUROC, average precision and the top tenth's multiple, on these rows."""
    target, score, weight = examples.target[rows], score[rows], examples.weight[rows]
    if target.all() or not target.any():
        return np.nan, np.nan, np.nan
    level = np.unique(-score, return_inverse=True)[1]
    found, looked_at = (sums_by(level, weight * values).cumsum() for values in (target, 1))
    precision = np.diff(found, prepend=0) @ (found / looked_at) / found[-1]
    in_top_tenth = np.interp(looked_at[-1] / 10, np.r_[0, looked_at], np.r_[0, found])
    area = np.average(ranks(score, weight * (1 - target)), weights=weight * target)
    return float(area), float(precision), float(10 * in_top_tenth / found[-1])


def _ours(examples: Examples, folds: Folds) -> dict[str, Floats]:
    with_judges, from_text, by_dimension = np.zeros((3, len(examples.unit)))
    size = len(examples.dimensions)
    for train, test in folds:
        predictor, dimension = examples.fit(train), examples.dimension[test]
        with_judges[test] = predictor.apply(examples.table[test], dimension)[0]
        from_text[test] = predictor.apply(examples.text[test], dimension)[0]
        hits, seen = (sums_by(examples.dimension, examples.weight * train * v, size) for v in (examples.target, 1))
        by_dimension[test] = np.nan_to_num(ratio(hits, seen))[dimension]
    return {WITH_JUDGES: with_judges, FROM_TEXT: from_text} | ({"dimension alone": by_dimension} if size > 1 else {})
