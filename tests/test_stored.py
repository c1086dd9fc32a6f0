"""What a release stored gives the answers that it gave then. All samples are simulated."""

import json
import shutil

import pytest

import judge_audit as ja
from judge_audit.demo.pairs import simulate_responses
from testbed.machine import ROOT
from testbed.simulated_pairs import panel
from testbed.simulated_ratings import rated

STORED = ROOT / "tests" / "stored"


def answers(version):
    return json.loads((STORED / f"answers-{version}.json").read_text())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_router_keeps_its_fingerprint_its_findings_and_its_decisions(version, tmp_path):
    path, expected = STORED / f"router-{version}.json", answers(version)
    ja.Router.load(path).save(tmp_path / "saved-again.json")
    for router in map(ja.Router.load, (path, tmp_path / "saved-again.json")):
        table = ja.apply_router(router, *panel(12, seed=9)).table
        assert router.fingerprint == expected["fingerprint"]
        assert router.findings()[0].headline.startswith("Certified")
        assert (table["decision"].tolist(), table["cost"].tolist()) == (expected["decisions"], expected["cost"])
        assert table["p_a"].tolist() == pytest.approx(expected["p_a"], abs=1e-9)


@pytest.mark.parametrize(("kind", "name"), [("pass/fail", "pass-fail"), ("scale", "scale"), ("classes", "classes")])
def test_a_router_of_ratings_keeps_its_fingerprint_and_its_decisions(kind, name):
    found, expected = ja.apply_router(STORED / f"router-3-{name}.json", *rated(12, 9, kind)), answers(3)[name]
    assert (found.fingerprint, found.table["decision"].tolist()) == (expected["fingerprint"], expected["decisions"])
    assert found.table[["score", "cost"]].to_dict("list") == {
        column: pytest.approx(expected[column], abs=1e-8) for column in ("score", "cost")
    }


@pytest.mark.parametrize(("version", "folder"), [(1, "campaign"), (2, "campaign-2")])
def test_a_campaign_keeps_its_estimates(version, folder, tmp_path):
    scores = ja.estimate_scores(shutil.copytree(STORED / folder, tmp_path / "campaign")).scores
    overall = scores.query("system == '(all systems)'")
    stored = answers(version)["estimates"]
    assert overall["estimate"].tolist() == pytest.approx(stored[::3], abs=0.01)
    # The stored intervals describe the pool alone. Those for new prompts hold them.
    assert (overall["low"] < stored[1::3]).all() and (overall["high"] > stored[2::3]).all()


@pytest.mark.parametrize(
    ("version", "scores"), [(1, [0.653338, 0.507738, 0.50121, 0.205838]), (2, [0.741286, 0.49115, 0.488326, 0.236942])]
)
def test_a_short_form_keeps_its_scores(version, scores):
    responses = simulate_responses(30, 60, seed=3).query("model < 'model-04'")
    found = ja.score_short_form(STORED / f"short-form-{version}.csv", responses)
    assert found["score"].tolist() == pytest.approx(scores, abs=1e-6)
