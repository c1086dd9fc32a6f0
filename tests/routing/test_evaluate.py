import json

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from testbed.simulated_pairs import PRICES, panel


@pytest.fixture(scope="module")
def router(dev):
    return ja.fit_router(dev[1], pairs=dev[0], prices=PRICES, max_error=0.08)


@pytest.mark.slow
def test_baselines_match_a_plain_count(router, unseen):
    pairs, verdicts = unseen
    methods = ja.evaluate_router(router, *unseen).methods.set_index("method")
    gold = pairs.set_index("pair")["label"].map({"a": 1, "b": -1}).dropna()
    logit = verdicts.assign(z=np.log(verdicts["p_a"] / (1 - verdicts["p_a"])).clip(-8, 8))
    merged = logit.groupby(["pair", "backbone"])["z"].mean().unstack()
    expected = {
        "one order": (logit.query("backbone == 'large' and order == 'ab'").set_index("pair")["z"], 20),
        "both orders": (merged["large"], 40),
        "best expert on dev": (merged["large"], 40),
        "vote": (np.sign(merged).sum(axis=1), 46),
        "cheapest only": (merged["small"], 2),
        "strongest only": (merged["large"], 40),
    }
    for method, (score, cost) in expected.items():
        assert methods["accuracy"][method] == pytest.approx((np.sign(score[gold.index]) == gold).mean())
        assert methods["cost"][method] == pytest.approx(cost)
    assert list(methods["router_lead"]) == pytest.approx(list(methods["accuracy"]["router"] - methods["accuracy"]))


@pytest.mark.slow
def test_paired_intervals_cover_the_true_lead(router):
    pairs, verdicts = panel(3000, seed=5, sizes=(4,), misleading=0.05)
    truth = ja.evaluate_router(router, pairs, verdicts).methods["router_lead"][1:]
    covered = []
    for start in range(0, len(pairs), 400):
        found = ja.evaluate_router(router, pairs[start : start + 400], verdicts).methods[1:]
        covered.append((found["router_lead_low"] <= truth) & (truth <= found["router_lead_high"]))
    assert np.mean(covered) > 0.88


def test_it_reports_the_router_as_frozen_beside_its_curves(router, unseen):
    found = ja.evaluate_router(router, *unseen)
    decided = found.decisions.query("decision != 'abstain'")
    measures = found.selective.set_index("measure")["estimate"]
    assert measures["coverage"] == pytest.approx(len(decided) / len(unseen[0]))
    assert measures["strict disagreement"] == pytest.approx((decided["decision"] != decided["label"]).mean())
    assert measures["error"] < min(0.08, measures["strict disagreement"])
    assert found.findings()[0].tone == "good"
    assert found.frontier["cost"].is_monotonic_increasing
    curve = found.risk_coverage.query("method == 'router'")
    assert curve["error"].iloc[0] < curve["error"].iloc[-1]


def test_it_says_when_new_pairs_break_the_bound(router):
    finding = ja.evaluate_router(router, *panel(1000, seed=6, misleading=0.2)).findings()[0]
    assert finding.tone == "bad"
    assert "breaks its certified 8%" in finding.headline


def test_dev_pairs_are_refused_under_any_name_or_order(router, dev, unseen):
    disguised = dev[0][:1].rename(columns={"response_a": "response_b", "response_b": "response_a"})
    disguised = disguised.assign(pair="new", prompt=disguised["prompt"] + "\r\n")
    with pytest.raises(ja.InputError, match=r"fitted on 1 pair of these 3,001 \(new\)"):
        ja.evaluate_router(router, pd.concat([unseen[0], disguised]), unseen[1])


def test_sources_that_have_a_dev_prompt_are_left_out(router, dev, unseen):
    pairs = unseen[0][:50].copy()
    pairs.loc[:2, "source_id"] = "leaked"
    pairs.loc[:1, "prompt"] = dev[0]["prompt"][0]
    pairs.loc[:1, "response_a"] = "Another response"
    found = ja.evaluate_router(router, pairs, unseen[1])
    assert found.methods.equals(ja.evaluate_router(router, pairs[3:], unseen[1]).methods)
    assert "Left out 3 pairs" in found.findings()[-1].headline
    with pytest.raises(ja.InputError, match="prompts of all these pairs"):
        ja.evaluate_router(router, pairs[:3], unseen[1])


def test_a_dev_prompt_that_many_sources_have_is_kept_and_pointed_out(router, dev, unseen):
    pairs = unseen[0].assign(prompt=unseen[0]["prompt"].mask(unseen[0].index < 7, dev[0]["prompt"][0]))
    pairs = pairs.assign(source_id=pairs["pair"])
    assert "prompt of 7 pairs" in ja.evaluate_router(router, pairs, unseen[1]).findings()[-1].headline


@pytest.mark.slow
@pytest.mark.parametrize(("size", "label", "max_error"), [(1, "a", None), (9, "tie", None), (9, "a", 0.001)])
def test_thin_tests_still_give_a_report(size, label, max_error, dev, unseen):
    router = ja.fit_router(dev[1], pairs=dev[0], max_error=max_error)
    page = ja.evaluate_router(router, unseen[0][:size].assign(label=label), unseen[1]).html()
    assert "nan%" not in page


@pytest.mark.slow
def test_the_commands_fit_apply_and_evaluate(dev, unseen, cli, tmp_path, monkeypatch, open_report):
    monkeypatch.chdir(tmp_path)
    name = "<script>alert(1)</script> {{ x }} $é$"
    verdicts = pd.concat([dev[1], unseen[1]]).replace({"backbone": {"large": name}})
    for path, table in {"dev.csv": dev[0], "test.jsonl": unseen[0], "verdicts.csv": verdicts}.items():
        ja.write_table(table, path)
    prices = [f"--price={price}" for price in ("small=1", "medium=2", f"{name}=20")]
    fitted = cli("route", "fit", "verdicts.csv", "--pairs", "dev.csv", "--max-error", 0.1, *prices, "--out", "r.json")
    assert fitted.status == 0
    assert "Certified: with 90% confidence, at most 10%" in fitted.out

    test = ("r.json", "test.jsonl", "--verdicts", "verdicts.csv")
    assert cli("route", "apply", *test, "--out", "decisions.csv").status == 0
    assert list(pd.read_csv("decisions.csv")) == ["pair", "decision", "p_a", "calls", "cost", "reason", "text_digest"]
    assert "also an input" in cli("route", "apply", *test, "--out", "r.json").err

    assert cli("route", "evaluate", *test, "--out", "report").status == 0
    assert json.loads((tmp_path / "report" / "summary.json").read_text())["certificate"]["passed"]
    page = open_report(tmp_path / "report" / "report.html")
    assert name in page.inner_text("body")
    assert page.locator("svg").count() == 4
    refused = cli("route", "evaluate", "r.json", "dev.csv", "--verdicts", "verdicts.csv", "--out", "again")
    assert (refused.status, (tmp_path / "again").exists()) == (2, False)
