"""`estimate` on ratings: scores, comparisons and the gate. The data are simulated unless a test says otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import judge_audit as ja
from testbed.system_trials import Hidden, pass_fail, public, tables_of
from tests.annotation.pools import rated

NEW_OLD = [("new", "old")]


def world_of(new, old, prompts=300, labels=100, seed=0, **options):
    return pass_fail({"new": new, "old": old}, prompts, np.random.default_rng(seed), labels, **options)


def row(result, system):
    return result.scores.set_index("system").loc[system]


def finding(result, check):
    [found] = [each for each in result.findings() if each.check == check]
    return f"{found.headline} {found.detail}"


def test_81_passes_against_80_is_open_and_prompts_are_short():
    _, items, world = world_of(0.5, 0.5, 100)
    world["truth"] = world["said"] = world["source_id"] < np.where(world["system"] == "new", 81, 80)
    result = ja.estimate_systems(tables_of(world), items, compare=NEW_OLD)
    exact = stats.binomtest(81, 100).proportion_ci()
    assert row(result, "new")[["estimate", "low", "high"]].tolist() == pytest.approx([0.81, *exact], abs=0.015)
    assert result.comparisons.loc[0, ["wins", "ties", "losses", "estimate"]].tolist() == pytest.approx([1, 99, 0, 0.01])
    assert result.differences["order"].tolist() == ["open"] and "more prompts" in finding(result, "comparison")
    assert not result.gate_faults() and result.gate_faults(strict=True) and not result.gate_faults(0.1, strict=True)
    only_these = ja.estimate_systems(tables_of(world), items, this_pool=True)
    assert row(only_these, "new")[["low", "high"]].tolist() == pytest.approx([0.81, 0.81])


def test_with_no_labels_it_gives_the_judges_figure_and_says_so():
    ratings, items, world = world_of(0.9, 0.7, labels=0)
    result = ja.estimate_systems(ratings, items)
    assert row(result, "new")["estimate"] == pytest.approx(world.query("system == 'new'")["said"].mean())
    assert set(result.scores["basis"]) == {"judges"} and result.findings()[0].check == "uncorrected"
    assert "human" not in finding(result, "leader") and "uncorrected" in result.headline().header[1]


def test_a_judges_failures_widen_its_own_figure_to_what_they_could_hide_and_fail_the_gate():
    ratings, items, world = world_of(0.7, 0.7, 1000, labels=0)
    failed = ratings.assign(score=ratings["score"].mask((world["system"] == "new") & ~world["said"]))
    result = ja.estimate_systems(failed, items, compare=NEW_OLD)
    assert row(result, "new")["estimate"] == pytest.approx(1) and row(result, "new")["low"] < 0.72
    assert result.comparisons.loc[0, ["order", "short"]].tolist() == ["open", "answers"]
    assert "unanswered" in result.gate_faults()[0]


def test_a_persons_skips_widen_the_interval_and_rows_that_were_never_asked_do_not():
    ratings, items, world = world_of(0.7, 0.7, 1000, labels=200)
    skipped = ratings.assign(score=ratings["score"].mask((ratings["panel"] == "human") & (ratings["score"] == 0)))
    found = row(ja.estimate_systems(skipped, items), "new")
    assert found["low"] < 0.7 < 0.95 < found["estimate"] and found["short"] == "answers"
    blanks = world.loc[~world["labelled"], ["item"]].assign(rater="ana", panel="human", score=np.nan)
    pd.testing.assert_frame_equal(
        *(ja.estimate_systems(t, items).scores for t in (ratings, pd.concat([ratings, blanks])))
    )


def test_a_system_with_no_labels_borrows_and_a_regression_that_the_judge_sees_fails_the_gate():
    ratings, items, _ = world_of(0.65, 0.85, 1000, labels={"old": 150})
    result = ja.estimate_systems(ratings, items, compare=NEW_OLD)
    new, old = row(result, "new"), row(result, "old")
    assert (new["basis"], old["basis"]) == ("borrowed", "labels") and new["se"] > 3 * old["se"]
    assert new["low"] < 0.65 < new["high"] and "assumed" in finding(result, "borrowed")
    assert "more labels to" in finding(result, "comparison") and "by the judges" in result.gate_faults()[0]


@pytest.mark.slow
def test_borrowing_widens_with_how_much_the_judges_bias_varies():
    widths = []
    for favour in (0, 0.6):
        rng = np.random.default_rng(0)
        _, items, world = pass_fail(dict.fromkeys("abcdefg", 0.6), 400, rng, dict.fromkeys("abcdef", 150))
        world["said"] |= world["system"].isin([*"abc"]) & (rng.random(len(world)) < favour)
        widths.append(row(ja.estimate_systems(tables_of(world), items), "g")["se"])
    assert widths[1] > 1.5 * widths[0]


def test_a_comparison_uses_only_the_shared_prompts():
    _, items, world = world_of(0.5, 0.5, 200, labels=200)
    world["truth"] = world["said"] = world["source_id"] < 100
    easy = world[(world["system"] == "old") | (world["source_id"] < 110)]
    result = ja.estimate_systems(tables_of(easy), items, compare=NEW_OLD)
    assert result.comparisons.loc[0, ["estimate", "prompts", "ties"]].tolist() == pytest.approx([0, 110, 110])
    assert result.differences["estimate"].tolist() == pytest.approx([0])
    unpaired = ja.estimate_systems(tables_of(easy), items.drop(columns="source_id"), compare=NEW_OLD)
    assert "not paired" in finding(unpaired, "comparison")


@pytest.mark.slow
def test_the_labels_or_prompts_that_it_asks_for_are_about_what_it_takes():
    def compared(prompts, labels):
        found = ja.estimate_systems(*world_of(0.8, 0.8, prompts, labels)[:2], compare=NEW_OLD, precision=0.07)
        return found.comparisons.iloc[0]

    few_labels, few_prompts = compared(5000, 100), compared(100, 100)
    assert (few_labels["short"], few_prompts["short"]) == ("labels", "prompts")
    more = 100 + int(few_prompts["prompts_needed"])
    for before, after in (
        (few_labels, compared(5000, 100 + few_labels["labels_needed"] / 2)),
        (few_prompts, compared(more, more)),
    ):
        wanted = max(abs(before["estimate"]), 0.07 - abs(before["estimate"]))
        assert (after["high"] - after["low"]) / 2 == pytest.approx(wanted, rel=0.25)


def test_labels_picked_by_verdict_are_weighted_and_those_of_one_verdict_correct_nothing():
    _, items, world = pass_fail({"new": 0.9}, 4000, np.random.default_rng(0))
    world["labelled"] = world.index.isin(world.groupby("said").sample(150, random_state=0).index)
    by_verdict = world[world["labelled"]].groupby("said")["truth"].mean() @ world["said"].value_counts(normalize=True)
    result = ja.estimate_systems(tables_of(world), items)
    assert row(result, "new")["estimate"] == pytest.approx(by_verdict, abs=0.003)
    assert "weighted" in finding(result, "picked_labels")
    result = ja.estimate_systems(tables_of(world.assign(labelled=world["labelled"] & ~world["said"])), items)
    assert row(result, "new")["basis"] == "judges" and "nothing can be corrected" in finding(result, "picked_labels")


@pytest.mark.parametrize("scale", [1, 0.01])
def test_given_weights_count_whatever_their_scale(scale):
    _, items, world = pass_fail({"new": 0.6}, 3000, np.random.default_rng(0), caught=0.5, kept=0.5)
    chance = np.where(world["truth"], 0.05, 0.3)
    world["labelled"] = np.random.default_rng(1).random(3000) < chance
    ratings = tables_of(world).assign(weight=np.r_[np.ones(3000), scale / chance[world["labelled"]]])
    assert row(ja.estimate_systems(ratings, items), "new")["estimate"] == pytest.approx(0.6, abs=0.06)


def test_a_column_that_only_labelled_items_have_is_not_learned_from():
    ratings, items, world = world_of(0.7, 0.7, 500)
    noted = items.assign(note=world["truth"].map({True: "fine", False: "wrong"}).where(world["labelled"]))
    pd.testing.assert_frame_equal(*(ja.estimate_systems(ratings, table).scores for table in (items, noted)))


def test_a_lenient_annotator_on_one_system_gives_it_no_lead():
    rng, (_, items, world) = np.random.default_rng(0), world_of(0.5, 0.5)
    quality, is_new = rng.uniform(2, 4, 600), world["system"] == "new"
    judge = items[["item"]].assign(rater="judge", panel="llm", score=quality.round())
    humans = judge.assign(rater=np.where(is_new, "kind", "harsh"), panel="human", score=(quality + is_new).round())
    result = ja.estimate_systems([judge, humans], items, scale="1-5")
    assert result.differences["order"].tolist() == ["open"] and finding(result, "uneven_annotators")


def test_annotators_noise_keeps_a_fully_labelled_pool_from_being_exact():
    world = rated(200, ["style"], humans=2)
    dealt = world.humans.groupby("item").sample(1, random_state=0)
    overall = ja.estimate_systems([world.judges, dealt], world.items, this_pool=True).scores.iloc[-1]
    assert overall["se"] > 0.02 and overall["low"] < world.humans["score"].mean() < overall["high"]


def test_class_shares_are_corrected_and_add_up_to_one():
    rng, names = np.random.default_rng(0), np.array(["billing", "delivery", "other"])
    truth = rng.choice(3, 2000, p=[0.5, 0.3, 0.2])
    judge = pd.DataFrame({"item": range(2000), "rater": "judge", "panel": "llm"})
    humans = judge.assign(rater="ana", panel="human", score=names[truth])[:400]
    ratings = pd.concat([judge.assign(score=names[np.where(rng.random(2000) < 0.3, 2, truth)]), humans])
    result = ja.estimate_systems(ratings)
    assert result.scores["dimension"].tolist() == [f"overall: {name}" for name in names]
    assert result.scores["estimate"].tolist() == pytest.approx([0.5, 0.3, 0.2], abs=0.04)
    assert result.scores["estimate"].sum() == pytest.approx(1) and result.scores["judges"].iloc[2] > 0.4
    assert (result.units, result.labelled) == (2000, 400)


def test_a_campaign_refuses_classes_and_takes_named_passes(tmp_path):
    ratings = pd.DataFrame({"item": range(60), "rater": "judge", "score": ["billing", "delivery", "other"] * 20})
    with pytest.raises(ja.InputError, match="has classes"):
        ja.select_items(ratings, goal="estimate", budget=10, campaign=tmp_path)
    batch = ja.select_items(ratings.assign(score=["pass", "fail"] * 30), goal="errors", budget=10, campaign=tmp_path)
    ja.import_labels(tmp_path, batch.key[["task"]].assign(score=1), annotator="ana")
    assert ja.estimate_scores(tmp_path).scores["judges"].tolist() == [0.5]


def test_a_judge_on_a_scale_of_its_own_still_helps():
    ratings, items, world = world_of(0.7, 0.7, 1000)
    graded = (2 + 5 * world["truth"] + np.random.default_rng(0).integers(0, 4, 2000)).reindex(ratings.index)
    found = row(ja.estimate_systems(ratings.assign(score=graded.fillna(ratings["score"])), items), "new")
    assert found["low"] < 0.7 < found["high"] and found["se"] < 0.025


@pytest.mark.slow
def test_a_campaigns_exported_labels_give_its_estimates(tmp_path):
    world = rated()
    batch = ja.select_items(world.judges, items=world.items, goal="estimate", budget=120, campaign=tmp_path)
    ja.import_labels(
        tmp_path, batch.key.merge(world.humans, on=["item", "dimension"])[["task", "score"]], annotator="ana"
    )
    own, exported = (
        ja.estimate_scores(tmp_path),
        ja.estimate_systems([world.judges, ja.export_labels(tmp_path)], world.items),
    )
    for name in ("scores", "differences"):
        one, other = getattr(own, name), getattr(exported, name)
        assert list(one) == list(other)
        pd.testing.assert_frame_equal(one[["estimate", "low", "high"]], other[["estimate", "low", "high"]], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("prompts", "labels", "repeats"), [(100, 100, 1), (25, 40, 8)])
def test_equal_systems_seldom_get_an_order_and_intervals_cover(prompts, labels, repeats):
    worlds = (world_of(0.8, 0.8, prompts, labels, seed, repeats=repeats)[:2] for seed in range(40))
    found = [Hidden(*world).as_given() for world in worlds]
    assert sum(scores.differences.loc[0, "order"] == "ahead" for scores in found) <= 3
    assert np.mean([(low <= 0.3) & (high >= 0.3) for low, high in (s.estimate.bounds(0.025) for s in found)]) >= 0.93


@pytest.mark.slow
def test_rare_failures_on_xstest_are_covered_with_less_error_than_labels_alone(data):
    gpt4, rng = Hidden(*public("xstest", systems=["gpt4"])), np.random.default_rng(0)
    covered, errors = [], []
    for _ in range(100):
        shown = gpt4.at_random(100, rng)
        estimate = gpt4.scores(shown, this_pool=True).estimate
        low, high = estimate.bounds(0.025)
        covered.append(low[0] <= gpt4.truth[0] <= high[0])
        errors.append([estimate.value[0], gpt4.whole.humans.label[shown].mean() - 0.5] - gpt4.truth[0])
    ours, alone = np.mean(np.square(errors), axis=0)
    assert np.mean(covered) >= 0.93 and ours < 0.8 * alone


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=8)
@given(st.integers(1, 30), st.integers(0, 30), st.integers(0, 30), st.sampled_from([0.0, 0.5, 1.0]), st.booleans())
def test_any_small_table_gives_ordered_bounds_whatever_the_order_of_its_rows(prompts, on_new, on_old, rate, this_pool):
    ratings, items, _ = world_of(rate, 0.5, prompts, {"new": on_new, "old": on_old})
    one, other = (
        ja.estimate_systems(table, items, compare=NEW_OLD, this_pool=this_pool, scale="0-1")
        for table in (ratings, ratings[::-1])
    )
    pd.testing.assert_frame_equal(one.scores, other.scores)
    for table in (one.scores, one.differences, one.comparisons):
        assert (np.diff(table[["anytime_low", "low", "estimate", "high", "anytime_high"]]) >= -1e-9).all()
    assert "nan" not in " ".join(f"{each.headline} {each.detail}" for each in one.findings())


@pytest.mark.slow
def test_the_command_gates_and_shows_the_prompts_that_got_worse(tmp_path, cli, open_report, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings, items, world = world_of(0.6, 0.8, labels=300)
    hostile = "<script>alert(1)</script>"
    ratings.to_csv("ratings.csv", index=False)
    items.assign(source=hostile, output=items["item"]).to_csv("items.csv", index=False)
    command = "estimate", "ratings.csv", "--items", "items.csv", "--out", "out"
    run = cli(*command, "--compare", "new=old", "--gate")
    assert run.status == 1 and "new is worse than old" in run.out
    passed = world.pivot(index="source_id", columns="system", values="truth")
    worse = pd.read_csv("out/worse.csv")
    assert sorted(worse["source_id"]) == list(passed.index[passed["old"] & ~passed["new"]])
    assert worse["output"].str.startswith("new").all() and worse["other_output"].str.startswith("old").all()
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["comparisons"][0]["order"] == "behind"
    assert hostile in open_report(tmp_path / "out" / "report.html").inner_text("article")
    assert cli(*command, "--compare", "new=old", "--gate", "--margin", 0.3).status == 0
    assert cli(*command, "--compare", "old=new", "--gate", "--strict").status == 0
    for options, message in (
        (["--gate"], "needs --compare"),
        (["--margin", 0.1], "settings of --gate"),
        (["--compare", "new=older"], "Choose from: new, old"),
        (["--compare", "new=new"], "two different systems"),
        (["--compare", "new=old", "--gate", "--margin", 2], "whole scale"),
        (["--control-length"], "for a leaderboard"),
        (["--level", 95], "--level"),
    ):
        run = cli(*command, *options)
        assert run.status == 2 and message in run.err
