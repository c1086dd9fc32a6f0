"""Can the units that humans find easy and judges hard be predicted?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.predictor import Prediction, evaluate_predictor
from judge_audit.audit.predictor.evaluation import FROM_TEXT, WITH_JUDGES
from judge_audit.audit.predictor.recipe import PublishedRecipe
from judge_audit.audit.predictor.training import (
    LEAST_CASES,
    LEAST_SOURCES,
    MOST_DIMENSIONS,
    Examples,
    MissExamples,
    ResidualExamples,
)
from judge_audit.report import Block, Check, Details, Grid, Plot
from judge_audit.scoring import ScaleMap

_QUESTION = "Hard cases"
_FEATURES = 8
_HEADERS = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "top_tenth": "top tenth",
    "auroc_among_llm_hard": "AUROC among LLM-hard",
}
_NEEDS = {
    "missed": f"It needs {LEAST_CASES} hard cases, {LEAST_SOURCES} sources and at most {MOST_DIMENSIONS} dimensions.",
    "residual": "It needs two labels and two judges' scores on some hundreds of units, all on one scale.",
}


def check(panel: Panel) -> Check:
    if not (examples := _examples(panel) if panel.predictor else None):
        return Check(
            _QUESTION,
            figures={"predictor": None},
            not_checked={
                "the hard-case predictor": _NEEDS[panel.hard_cases] if panel.predictor else "It was switched off."
            },
            objects={"prediction": None},
        )
    prediction = evaluate_predictor(examples, panel.seed)
    return Check(
        _QUESTION,
        figures={"predictor": prediction.scores},
        evidence=lambda: _evidence(prediction),
        objects={"prediction": prediction},
        files={"predictor.json": prediction.predictor.model_dump_json()},
    )


def _examples(panel: Panel) -> Examples | None:
    if panel.hard_cases == "residual":
        return None if panel.maps else ResidualExamples.of(panel.hardness, panel.seed)
    examples = MissExamples.of(panel.misses, panel.seed)
    maps: dict[str, dict[str, ScaleMap]] = {}
    for (name, judge), mapping in panel.maps.items():
        for dimension in panel.pooled.index[panel.pooled == name]:
            maps.setdefault(dimension, {})[judge] = mapping
    raters = dict.fromkeys(panel.judgments.rater_of(judge) for _, judge in panel.maps)
    return examples and replace(examples, maps=maps, own_scale_raters=list(raters))


def _evidence(prediction: Prediction) -> Iterator[Block]:
    examples, scores = prediction.examples, prediction.scores
    pooled = scores[scores["dimension"] == "(all)"].drop(columns="dimension").set_index("method")
    text, judged = pooled["top_tenth"][[FROM_TEXT, WITH_JUDGES]]
    worth = (
        "That is near chance, so do not rely on it."
        if pooled["auroc"][[FROM_TEXT, WITH_JUDGES]].max() < 0.56 or max(text, judged) < 1.3
        else "The predict command applies predictor.json to new items."
    )
    yield (
        f"On unseen sources, the tenth of the units that a predictor finds likeliest holds {judged:.1f} times the "
        f"usual rate of hard cases once the judges have run, and {text:.1f} times before. {worth}"
    )
    caption = "Five folds, grouped by source. Chance is AUROC 0.5, and a top tenth of 1."
    if prediction.recipe:
        caption += (
            " Once judges have run, half of the paper's label is known, so the fair measure is among LLM-hard units. "
            "The published recipe is that of Cong et al.: logistic regression on words and six counts."
        )
    shown = pooled.dropna(axis=1, how="all").reset_index().rename(columns=_HEADERS)
    details: list[Block] = [Grid(shown, caption, dict.fromkeys(_HEADERS.values(), ".3f") | {"top tenth": ".1f"})]
    for table, what in ((examples.text, "from text"), (examples.table, "with the judges' scores")):
        used = next(factors for factors in prediction.predictor.model.factors(table)[::-1] if factors.rows.any())
        rows, names = used.rows, ["hard for judges", "easy for humans"]
        values = [model.contributions(table[rows], examples.dimension[rows]) for model in used.models]
        if not values[0].empty:
            details.append(_shap(dict(zip(names, values, strict=False)), f"What moves our model {what}.", True))
    if len(examples.dimensions) > 1:
        table = scores[scores["dimension"] != "(all)"].pivot(index="dimension", columns="method", values="auroc")
        details.append(Grid(table[pooled.index[:4]].reset_index(allow_duplicates=True), "AUROC by dimension."))
    if prediction.recipe:
        details.append(_recipe_shap(prediction.recipe, examples))
    yield Details("How well it predicts, and from what", details)


def _recipe_shap(recipe: PublishedRecipe, examples: Examples) -> Plot:
    parts = {"pooled": np.ones(len(examples.unit), bool)}
    if len(examples.dimensions) > 1:
        parts |= {name: examples.dimension == index for index, name in enumerate(examples.dimensions[:7])}
    values = {name: recipe.shap_values(rows) for name, rows in parts.items()}
    return _shap(values, "SHAP values of the published recipe, pooled and per dimension.", False)


def _shap(models: dict[str, pd.DataFrame], caption: str, narrow: bool) -> Plot:
    from judge_audit.report import plots

    sizes = pd.DataFrame({name: values.abs().mean() for name, values in models.items()})
    sizes = sizes.loc[sizes.mean(axis=1).nlargest(_FEATURES).index]
    series = {name: sizes[name] for name in models}
    return plots.bars(list(sizes.index), series, caption, x="mean |SHAP value| (log-odds)", narrow=narrow)
