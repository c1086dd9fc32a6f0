import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import judge_audit as ja
from judge_audit.audit.predictor.evaluation import FROM_TEXT, WITH_JUDGES
from judge_audit.demo.panel import simulate_panel
from judge_audit.measure.text import NAMES, text_features
from testbed.machine import ROOT


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(sources=150, labelled=1)


@pytest.fixture(scope="module")
def audit(panel):
    return ja.audit_panel(*panel, hard_cases="residual")


@pytest.mark.slow
def test_on_summeval_it_beats_the_published_recipe_on_unseen_articles(data):
    folder = data / "ratings/summeval"
    scores = ja.audit_panel(
        folder / "ratings.csv.gz", folder / "items.jsonl.gz", hard_cases="residual"
    ).prediction.scores
    pooled = scores[scores["dimension"] == "(all)"].set_index("method")
    assert 0.6 < pooled["auroc"]["published recipe, folds that share sources"] < 0.645
    assert pooled["auroc"][FROM_TEXT] > pooled["auroc"]["published recipe"] + 0.07
    assert (pooled.loc[WITH_JUDGES][["auroc", "auprc", "auroc_among_llm_hard"]] > [0.88, 0.59, 0.67]).all()


@pytest.mark.slow
def test_it_predicts_new_items_and_is_calibrated(audit, cli, tmp_path):
    ratings, items = simulate_panel(sources=200, labelled=1, seed=3)
    units = ja.audit_panel(ratings, items, predictor=False).units
    truth = (units["llm_hard"] & ~units["human_hard"]).to_numpy(float)
    audit.save(tmp_path)
    ja.write_table(items, tmp_path / "new.jsonl")
    ja.write_table(ratings[ratings["panel"] == "llm"], tmp_path / "scores.csv")
    command = "predict", tmp_path / "predictor.json", tmp_path / "new.jsonl", "--out", tmp_path / "p.csv"
    for options, least in (((), 0.54), (("--ratings", tmp_path / "scores.csv"), 0.8)):
        assert cli(*command, *options).status == 0
        predicted = pd.read_csv(tmp_path / "p.csv")
        assert list(predicted) == ["item", "dimension", "p_hard", "reasons"]
        assert roc_auc_score(truth, predicted["p_hard"]) > least
        assert predicted["p_hard"].mean() == pytest.approx(truth.mean(), abs=0.03)
    assert cli(*command, "--top", "0.1").status == 0
    top = ja.read_items(tmp_path / "p.csv")
    assert len(top) == 80
    assert top["output"].str.contains(r"\d").mean() > 0.7  # the planted cause, which 30% of outputs have


@pytest.mark.slow
@pytest.mark.parametrize("method", ["joint", "marginal"])
def test_a_prediction_depends_on_no_other_item_and_on_no_human(panel, method):
    ratings, items = panel
    audit = ja.audit_panel(ratings, items, method=method, hard_cases="residual")
    predictor = audit.prediction.predictor
    together = ja.predict_hard(predictor, items, ratings).units
    assert ((together["p_hard"] > 0) == audit.units["llm_hard"]).mean() > 0.998
    own = ratings[(ratings["item"] == items["item"][5]) & (ratings["panel"] == "llm")]
    alone = ja.predict_hard(predictor, items[5:6].drop(columns="system"), own).units
    assert_allclose(alone["p_hard"], together["p_hard"][15:18], atol=1e-3)


@pytest.mark.slow
def test_shuffled_texts_predict_nothing(panel):
    ratings, items = panel
    shuffled = items.assign(**items[["source", "output"]].sample(frac=1, random_state=0).reset_index(drop=True))
    scores = (
        ja.audit_panel(ratings.drop(columns="text_digest"), shuffled, hard_cases="residual")
        .prediction.scores.query("dimension == '(all)'")
        .set_index("method")
    )
    assert scores["auroc"][[FROM_TEXT, "published recipe"]].between(0.42, 0.55).all()


@pytest.mark.slow
def test_contributions_are_the_shap_librarys_values(audit, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling takes far longer than these few rows
    import shap

    examples, model = audit.prediction.examples, audit.prediction.predictor.model.hard_from_text
    filled = examples.text[model.names].dropna(axis=1)
    rows, dimension = filled.iloc[:: len(filled) // 60], np.zeros(1, int)

    def log_odds(values):
        table = pd.DataFrame(values, columns=filled.columns)
        return model.contributions(table, dimension.repeat(len(table))).sum(axis=1).to_numpy()

    expected = shap.PermutationExplainer(log_odds, rows.to_numpy(), seed=0)(rows.to_numpy()[:2], max_evals=60).values
    ours = model.contributions(rows, dimension.repeat(len(rows)))[filled.columns]
    assert_allclose((ours - ours.mean())[:2], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("source", "copied", "invented"),
    [
        (
            "El puerto abrió ayer de nuevo. Llovió mucho.",
            "El puerto abrió ayer de nuevo.",
            "Una fábrica cerró sin aviso.",
        ),
        ("港口昨天重新开放了。雨下得很大。", "港口昨天重新开放了。", "一家工厂突然关闭。"),
        ("बंदरगाह कल फिर से खुला। बहुत बारिश हुई।", "बंदरगाह कल फिर से खुला।", "एक कारखाना अचानक बंद हुआ।"),
    ],
)
def test_copying_is_seen_in_any_script(source, copied, invented):
    features = pd.DataFrame(text_features([copied, invented], [source] * 2, [copied] * 2), columns=NAMES)
    assert features["share of the reference covered"].tolist() == [1, 0]
    assert features["new phrases"].tolist() == [0, 1]
    assert features["sentences"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("version", "definition", "chances"),
    [(1, "residual", [0.1949188, 0.1881621]), (2, "missed", [0.0923338, 0.0928994])],
)
def test_a_stored_predictor_keeps_its_definition_and_its_predictions(version, definition, chances):
    ratings, items = simulate_panel(sources=20)
    predictor = ja.Predictor.load(ROOT / f"tests/stored/predictor-{version}.json")
    found = [ja.predict_hard(predictor, items, given).units["p_hard"].mean() for given in (None, ratings)]
    assert predictor.model.definition == definition and found == pytest.approx(chances, abs=1e-6)


@pytest.mark.parametrize("damage", [{"version": 3}, {"dimensions": ["one"]}, {"panel": None}, {"cut": "high"}])
def test_a_damaged_predictor_is_refused(damage, panel, tmp_path):
    stored = json.loads((ROOT / "tests/stored/predictor-1.json").read_text())
    (tmp_path / "p.json").write_text(json.dumps(stored | damage))
    with pytest.raises(ja.InputError, match=r"is not a predictor|has version 3"):
        ja.predict_hard(tmp_path / "p.json", panel[1])


@pytest.mark.slow
def test_ratings_from_other_judges_are_refused(audit, panel):
    ratings, items = panel
    with pytest.raises(ja.InputError, match="no score from the predictor's judges"):
        ja.predict_hard(audit.prediction.predictor, items, ratings.assign(rater="new " + ratings["rater"]))


def test_too_few_of_the_judges_are_refused(audit, panel):
    with pytest.raises(ja.InputError, match="scores from 3 of the predictor's judges"):
        ja.predict_hard(audit.prediction.predictor, panel[1], panel[0].query("rater in ['steady', 'harsh']"))


def test_predictions_never_replace_the_predictor_in_an_audits_folder(audit, panel, cli, tmp_path):
    stored = tmp_path / "predictor.json"
    stored.write_text(audit.prediction.predictor.model_dump_json())
    ja.write_table(panel[1][:8], tmp_path / "items.csv")
    assert cli("predict", tmp_path, tmp_path / "items.csv", "--out", stored).status == 2
    assert json.loads(stored.read_text())["kind"] == "hard-case-predictor"
