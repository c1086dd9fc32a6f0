"""Routers of ratings, on recorded ones. Simulated, unless a test takes `data`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import judge_audit as ja
from testbed.public_ratings import RatedSet, correlations, pass_rates
from testbed.simulated_pairs import PRICES
from testbed.simulated_ratings import CLASSES, rated


def fitted(size=400, world=None, **options):
    items, ratings = rated(size, 1, **world or {})
    return ja.fit_router(ratings, items=items, **options)


def applied(router, items, ratings):
    """The decisions, with each rater's score beside them."""
    scores = ratings.pivot(index="item", columns="rater", values="score")
    return ja.apply_router(router, items, ratings).table.join(scores, on="item")


def said(result):
    return " ".join(f"{each.headline} {each.detail}" for each in result.findings())


def test_on_pass_fail_it_beats_a_lenient_judge_and_its_score_is_a_chance():
    table = applied(fitted(), *rated(4000, 2))
    assert list(table)[:7] == ["item", "dimension", "decision", "score", "calls", "cost", "reason"]
    assert (table["decision"].astype(float) != table["ana"]).mean() < 0.9 * (table["large"] != table["ana"]).mean()
    bands = table.groupby(pd.cut(table["score"], [0, 0.2, 0.8, 1]))[["score", "ana"]].mean()
    assert bands["score"].tolist() == pytest.approx(bands["ana"].tolist(), abs=0.08)


def test_on_a_scale_an_offset_a_scale_of_its_own_and_a_length_bias_are_taken_out():
    def biased(seed):
        items, ratings = rated(600, seed, "scale", noise={"judge": 0.3})
        length = np.log(ratings["item"].map(items.set_index("item")["output"].str.len()))
        on_its_scale = (10 * (ratings["score"] + length)).round()
        return items, ratings.assign(score=ratings["score"].where(ratings["panel"] == "human", on_its_scale))

    (items, ratings), (new_items, new_ratings) = biased(1), biased(2)
    table = applied(ja.fit_router(ratings, items=items), new_items, new_ratings)
    miss, length = table["score"] - table["ana"], np.log(new_items["output"].str.len())
    assert abs(miss.mean()) < 0.06 and abs(miss.corr(length)) < 0.1 and table["judge"].corr(length) > 0.45
    assert set(table["decision"]) <= set("12345")


def test_classes_are_decided_by_name():
    table = applied(fitted(world={"kind": "classes"}), *rated(2000, 2, "classes"))
    assert set(table["decision"]) == set(CLASSES)
    assert (table["decision"] == table["ana"]).mean() > (table["large"] == table["ana"]).mean() - 0.01


@pytest.mark.parametrize("names", [("safe", "unsafe"), ("no", "yes")])
def test_of_two_declared_classes_the_first_passes(names):
    def named(size, seed):
        items, ratings = rated(size, seed)
        return items, ratings.drop(columns="expected").assign(score=np.where(ratings["score"] == 1, *names))

    items, ratings = named(600, 1)
    router = ja.fit_router(ratings, items=items, classes=list(names), max_missed=0.1)
    table = applied(router, *named(3000, 2))
    passed = (table["decision"] == names[0]).groupby(table["ana"]).mean()
    assert passed[names[1]] < 0.1 and passed[names[0]] > 0.3


def test_with_few_labels_the_weights_stay_near_equal_and_with_many_they_do_not():
    few, many = (fitted(size, {"kind": "scale"}).frozen.dev.shares for size in (12, 2000))
    assert max(few) < 0.45 < max(many)


def test_scores_on_another_dimension_count():
    items, ratings = rated(600, 1, "scale")
    ratings["dimension"] = np.where(ratings["rater"] == "large", "other", "quality")
    router = ja.fit_router(ratings, items=items)
    assert router.dimensions == ["quality"]
    assert router.headline().frame.set_index("expert")["weight"].idxmax() == "large on other"


def test_with_prices_cheap_judges_go_first_and_little_is_lost():
    unseen = rated(3000, 2)
    full, cheap = (applied(fitted(prices=PRICES, **goal), *unseen) for goal in ({"tolerance": 0}, {}))
    errors = [(each["decision"].astype(float) != each["ana"]).mean() for each in (full, cheap)]
    assert cheap["cost"].mean() < 0.5 * full["cost"].mean() and errors[1] < errors[0] + 0.015


def test_both_bounds_hold_on_new_items_and_the_evaluation_counts_as_apply_does():
    router, (items, ratings) = fitted(900, max_error=0.05, max_missed=0.1, prices=PRICES), rated(3000, 2)
    assert (router.certified_error, router.certified_missed) == (0.05, 0.1)
    table, found = applied(router, items, ratings), ja.evaluate_router(router, items, ratings)
    decided, served = table.query("decision != 'abstain'"), found.selective.set_index("measure")["estimate"]
    assert served["error"] == pytest.approx((decided["decision"].astype(float) != decided["ana"]).mean())
    assert served["missed"] == pytest.approx((table.query("ana == 0")["decision"] == "1").mean())
    assert served["error"] < 0.05 and served["missed"] < 0.1 and served["good passed"] > 0.7
    assert f"An item costs {table['cost'].mean():.3g}" in said(found)
    with pytest.raises(ja.InputError, match="would look better"):
        ja.evaluate_router(router, *rated(900, 1))


def test_on_a_scale_the_distance_says_what_an_error_is():
    near, far = (fitted(600, {"kind": "scale"}, max_error=0.05, distance=points) for points in (0, 1))
    assert near.certified_error is None and "more than 1 from the humans' score" in said(far)
    decided = applied(far, *rated(2000, 2, "scale")).query("decision != 'abstain'")
    assert len(decided) > 1500 and ((decided["decision"].astype(float) - decided["ana"]).abs() > 1).mean() < 0.05


def test_with_too_few_failures_it_fails_closed():
    router = fitted(150, {"failures": 0.05}, max_missed=0.1)
    table = applied(router, *rated(50, 2))
    assert (set(table["decision"]), table["calls"].sum(), router.certified_missed) == ({"abstain"}, 0, None)
    assert "22 labelled failures" in said(router) and router.gate_faults()


@pytest.mark.parametrize("options", [{"max_missed": 0.1}, {"max_error": 0.05, "prices": PRICES}])
def test_under_a_bound_a_failed_call_never_changes_a_decision_into_another(options):
    router, (items, ratings) = fitted(900, **options), rated(2000, 2)
    lost = (ratings["panel"] == "llm") & (np.random.default_rng(0).random(len(ratings)) < 0.3)
    whole, ragged = applied(router, items, ratings), applied(router, items, ratings[~lost])
    assert (ragged["decision"] == "abstain").mean() > (whole["decision"] == "abstain").mean()
    both = (ragged["decision"] != "abstain") & (whole["decision"] != "abstain")
    assert (ragged["decision"] == whole["decision"])[both].mean() > 0.998
    assert not ((ragged["decision"] == "1") & (whole["decision"] == "abstain")).any()


def test_labels_picked_by_a_verdict_certify_only_with_their_chances():
    items, ratings = rated(6000, 1, failures=0.1)
    failed = ratings["item"].isin(ratings.query("rater == 'large' and score == 0")["item"])
    chance, is_human = np.where(failed, 0.6, 0.1), ratings["panel"] == "human"
    ratings["weight"] = np.where(is_human, 1 / chance, np.nan)
    ratings = ratings[~is_human | (np.random.default_rng(0).random(len(ratings)) < chance)]
    router = ja.fit_router(ratings, items=items, max_missed=0.1)
    table = applied(router, *rated(5000, 2, failures=0.1))
    assert router.certified_missed == 0.1 and 0 < (table.query("ana == 0")["decision"] == "1").mean() < 0.1
    with pytest.raises(ja.InputError, match="marked `uniform` have weights"):
        ja.fit_router(ratings.assign(draw="uniform"), items=items, max_missed=0.1)
    only_failed = ratings[(ratings["panel"] == "llm") | failed[ratings.index]].drop(columns="weight")
    assert "picked by the verdicts of large" in said(ja.fit_router(only_failed, items=items, max_missed=0.1))


@pytest.mark.parametrize(("head", "words"), [(None, "by how well each agrees"), ("vote", "takes the mean of")])
def test_where_labels_are_saved_the_words_agree_with_the_weights(head, words):
    router = fitted(70, {"noise": {"a": 0.2, "b": 0.3, "c": 0.3, "guesses": 30}}, max_error=0.15, head=head)
    weight = router.headline().frame.set_index("expert")["weight"]
    assert words in said(router) and "overridden" not in said(router)
    assert weight["guesses on overall"] < 0.1 if head is None else weight.tolist() == pytest.approx([0.25] * 4)


def test_outputs_that_are_predicted_to_mislead_the_judges_go_to_a_person():
    def world(seed):
        rng, (items, ratings) = np.random.default_rng(seed), rated(2500, seed, noise={"judge": 0.2}, failures=0.5)
        has_figures = rng.random(len(items)) < 0.2
        items["output"] += np.where(has_figures, " 12345 67890" * 8, "")
        guessed = (ratings["panel"] == "llm") & np.tile(has_figures, 2)
        ratings.loc[guessed, "expected"] = expit(2 * rng.normal(size=guessed.sum()))
        ratings.loc[guessed, "score"] = ratings["expected"].round()
        return items, ratings, has_figures

    items, ratings, _ = world(1)
    router = ja.fit_router(ratings, items=items, max_error=0.05)
    items, ratings, has_figures = world(2)
    table = applied(router, items, ratings)
    abstained = (table["decision"] == "abstain").groupby(has_figures).mean()
    assert abstained[True] > 0.7 and abstained[False] < 0.2
    assert table["reason"].str.startswith("predicted to be hard").any() and "look hard for the judges" in said(router)


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("scale", {"max_missed": 0.1}, "is for pass/fail"),
        ("pass/fail", {"distance": 1}, "is for scores on a scale"),
        ("pass/fail", {"head": "reliability"}, "head for ratings"),
        ("pass/fail", {"dimensions": "tone"}, "tone"),
        ("pass/fail", {"max_missed": 10}, "0.1 is 10%"),
    ],
)
def test_an_aim_that_cannot_apply_is_refused(kind, options, words):
    with pytest.raises(ja.InputError, match=words):
        fitted(40, {"kind": kind}, **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pass/fail", "scale", "classes"])
def test_the_commands_fit_apply_and_evaluate(kind, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("dev", 1), ("new", 2)):
        items, ratings = rated(400, seed, kind)
        ja.write_table(items, f"{name}.jsonl")
        ratings.to_csv(f"{name}.csv", index=False)
    assert cli("route", "fit", "dev.csv", "--items=dev.jsonl", "--max-error=0.25", "--gate", "--out=r.json").status == 0
    assert cli("route", "apply", "r.json", "new.jsonl", "--ratings=new.csv", "--out=decided.csv").status == 0
    expected = ja.apply_router("r.json", items=items, ratings=ratings).table["decision"]
    assert pd.read_csv("decided.csv", dtype=str)["decision"].tolist() == expected.tolist()
    run = cli("route", "evaluate", "r.json", "new.jsonl", "--ratings=new.csv", "--out=report")
    assert (
        "within its certified 25%" in run.out and "router, as served" in (tmp_path / "report/report.html").read_text()
    )


@pytest.mark.slow
def test_on_public_data_the_scorer_leads_the_best_judge(data):
    stories = correlations(RatedSet("hanna").trial(300, seed=0)[1])
    assert stories["router"] > max(stories["best judge"] + 0.05, stories["judges' mean"])
    answers = pass_rates(RatedSet("triviaqa_judges").trial(400, seed=0)[1])
    assert answers["error"] < 0.8 * answers["best judge's error"]


def test_a_judge_whose_probabilities_hardly_move_is_shown_with_little_weight():
    items, ratings = rated(400, noise={"good": 0.5, "flat": 50})
    is_flat = ratings["rater"] == "flat"
    ratings.loc[is_flat, "expected"] = 0.6 + 0.02 * ratings["expected"][is_flat]
    weight = ja.fit_router(ratings, items=items).headline().frame.set_index("expert")["weight"]
    assert weight["good on overall"] > 0.6


def test_a_certified_router_that_passes_few_good_items_says_so():
    def checks(noise):
        items, ratings = rated(600, noise={"judge": noise})
        return {each.check for each in ja.fit_router(ratings, items=items, max_missed=0.1).findings()}

    assert "passes_few" in checks(3) - checks(0.2)


def test_an_evaluation_with_no_error_has_the_exact_binomial_interval():
    flawless = {"noise": {"large": 0.0}}
    (dev_items, dev), (items, ratings) = rated(400, 1, **flawless), rated(60, 2, **flawless)
    router = ja.fit_router(dev.drop(columns="expected"), items=dev_items, max_error=0.1)
    evaluation = ja.evaluate_router(router, items, ratings=ratings.drop(columns="expected"))
    own, served = evaluation.methods.iloc[0], evaluation.selective.set_index("measure")
    assert (own["accuracy"], own["accuracy_low"]) == (1, pytest.approx(0.025 ** (1 / 60)))
    decided = round(60 * served.loc["coverage", "estimate"])
    assert served.loc["error"].tolist()[-3:] == pytest.approx([0, 0, 1 - 0.025 ** (1 / decided)])
