"""Can the units that humans find easy and judges hard be predicted?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.predictor import Prediction, evaluate_predictor
from judge_audit.audit.predictor.evaluation import FROM_TEXT, WITH_JUDGES
from judge_audit.report import Block, Check, Details, Grid, Plot

_QUESTION = "Predicting hard cases"
_FEATURES = 8
_HEADERS = {"auroc": "AUROC", "auprc": "AUPRC", "auroc_among_llm_hard": "AUROC among LLM-hard"}


def check(panel: Panel) -> Check:
    prediction = evaluate_predictor(panel.hardness, panel.seed) if panel.predictor else None
    if prediction is None:
        why = "It needs two labels on some hundreds of units." if panel.predictor else "It was switched off."
        return Check(
            _QUESTION,
            figures={"predictor": None},
            not_checked={"the hard-case predictor": why},
            objects={"prediction": None},
        )
    return Check(
        _QUESTION,
        figures={"predictor": prediction.scores},
        evidence=lambda: _evidence(prediction),
        objects={"prediction": prediction},
        texts={"predictor.json": prediction.predictor.model_dump_json()},
    )


def _evidence(prediction: Prediction) -> Iterator[Block]:
    examples, predictor, scores = prediction.examples, prediction.predictor, prediction.scores
    pooled = scores[scores["dimension"] == "(all)"].drop(columns="dimension").set_index("method")
    text, judged = pooled["auroc"][FROM_TEXT], pooled["auroc_among_llm_hard"][WITH_JUDGES]
    worth = (
        "That is near chance, so do not rely on it."
        if max(text, judged) < 0.56
        else "The predict command applies predictor.json to new items."
    )
    yield (
        f"{np.average(examples.target, weights=examples.weight):.0%} of {len(examples.unit):,} units are easy for "
        f"humans and hard for judges. On unseen sources, text and dimension alone find them with AUROC {text:.2f}. "
        "Once judges have run, half of the label is known, so the fair measure is among LLM-hard units: "
        f"{judged:.2f}. {worth}"
    )
    caption = "Five folds, grouped by source except where a row says that they share sources. Chance is AUROC 0.5."
    if prediction.recipe:
        caption += " The published recipe is that of Cong et al.: logistic regression on words and six counts."
    yield Grid(pooled.reset_index().rename(columns=_HEADERS), caption, dict.fromkeys(_HEADERS.values(), ".3f"))
    hard = examples.llm_hard
    known, dimension = examples.text.join(examples.judges), examples.dimension
    from_text = {
        "hard for judges": predictor.hard_from_text.contributions(known, dimension),
        "easy for humans": predictor.easy_from_text.contributions(known[hard], dimension[hard]),
    }
    if predictor.hard_from_text.features:
        yield _shap(from_text, "What moves our model from text.", True)
    if predictor.easy_with_judges.features:
        judged_values = {"": predictor.easy_with_judges.contributions(known[hard], dimension[hard])}
        yield _shap(judged_values, "What moves our model among LLM-hard units, with the judges' scores.", True)
    if len(examples.dimensions) > 1:
        table = scores[scores["dimension"] != "(all)"].pivot(index="method", columns="dimension", values="auroc")
        yield Details("AUROC by dimension", [Grid(table.loc[pooled.index].reset_index(allow_duplicates=True))])
    if recipe := prediction.recipe:
        parts = {"pooled": np.ones(len(hard), bool)}
        if len(examples.dimensions) > 1:
            parts |= {name: examples.dimension == index for index, name in enumerate(examples.dimensions[:7])}
        values = {name: recipe.shap_values(rows) for name, rows in parts.items()}
        yield Details(
            "SHAP values of the published recipe",
            [_shap(values, "The published recipe, pooled and per dimension.", False)],
        )


def _shap(models: dict[str, pd.DataFrame], caption: str, narrow: bool) -> Plot:
    from judge_audit.report import plots

    sizes = pd.DataFrame({name: values.abs().mean() for name, values in models.items()})
    sizes = sizes.loc[sizes.mean(axis=1).nlargest(_FEATURES).index]
    series = {name: sizes[name] for name in models}
    return plots.bars(list(sizes.index), series, caption, x="mean |SHAP value| (log-odds)", narrow=narrow)
