"""Rating data as it really comes. Each case runs through the whole audit and its report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.demo.panel import simulate_panel
from judge_audit.judgments import RatingJudgments


@pytest.fixture(scope="module")
def ratings():
    table = simulate_panel(sources=20)[0].drop(columns="failure")
    return table[table["rater"].isin(["steady", "harsh", "wordy", "ana", "ben"])].reset_index(drop=True)


@pytest.fixture
def audit(cli, tmp_path):
    def run(frame, *options):
        frame.to_csv(tmp_path / "in.csv", index=False)
        result = cli("audit", tmp_path / "in.csv", "--out", tmp_path / "out", "--no-predictor", *options)
        if result.status == 0:
            result.summary = json.loads((tmp_path / "out/summary.json").read_text())
            result.page = (tmp_path / "out/report.html").read_text()
            result.raters = pd.read_csv(tmp_path / "out/raters.csv").set_index("rater")
            result.units = pd.read_csv(tmp_path / "out/units.csv", dtype={"item": str}, keep_default_na=False)
            assert not re.search(r"\b(nan|inf)\b", result.out + result.page, re.IGNORECASE)
        return result

    return run


def statuses(result):
    return {row["status"] for row in result.summary["statuses"]}


@pytest.mark.slow
def test_unused_categories_are_named_and_the_rest_keep_their_labels(ratings, audit):
    result = audit(ratings.assign(score=ratings["score"].replace({3: 2, 5: 4})), "--scale", "1-5")
    assert "Never used on the scale 1-5: 3, 5." in result.page
    assert [(row["lower"], row["upper"]) for row in result.summary["rasch"]["llm"]["thresholds"]] == [(1, 2), (2, 4)]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["joint", "marginal"])
def test_only_top_scores_give_a_finite_estimate_flagged_as_extreme(ratings, audit, method):
    top = (ratings["rater"] == "wordy") | (ratings["item"] == "s000-atlas")
    frame = ratings.assign(score=ratings["score"].mask(top, 5))
    result = audit(frame, "--method", method)
    assert result.raters.index[result.raters["extreme"]].tolist() == ["wordy"]
    assert np.isfinite(result.raters[["severity", "se"]]).all(axis=None)
    assert result.raters["severity"].idxmin() == "wordy"
    item = ja.fit_rasch(frame, method=method).items.set_index("item").loc["s000-atlas"]
    assert item["extreme"]
    assert 0 < item["measure"] < 15


@pytest.mark.slow
@pytest.mark.parametrize("method", ["joint", "marginal"])
def test_groups_with_no_item_in_common_are_named(ratings, audit, method):
    apart = (ratings["panel"] == "human") & (ratings["item"] < "s010")
    result = audit(ratings.assign(rater=ratings["rater"].mask(apart, ratings["rater"] + "2")), "--method", method)
    assert "2 disconnected blocks" in result.out
    assert "[ana, ben], [ana2, ben2]" in result.out
    assert result.raters["block"][["ana", "ben", "ana2"]].tolist() == [1, 1, 2]


def test_every_score_the_same_gets_a_plain_statement(ratings, audit):
    result = audit(ratings.assign(score=4))
    assert "Every score is the same: 4." in result.out
    assert statuses(result) == {"not checked"}


@pytest.mark.slow
def test_one_human_rater_gives_agreement_but_no_human_hardness(ratings, audit):
    result = audit(ratings[ratings["rater"] != "ben"])
    assert "pass" in statuses(result)
    assert {"human hardness", "human–human agreement"} <= set(result.summary["not_checked"])
    assert (result.units["human_hardness"] == "").all()


@pytest.mark.slow
def test_one_dimension_leaves_only_halo_unchecked_of_the_rater_checks(ratings, audit):
    result = audit(ratings[ratings["dimension"] == "clarity"].drop(columns="dimension"))
    assert "two dimensions" in result.summary["not_checked"]["halo"]
    assert result.raters["severity"].notna().all()


@pytest.mark.slow
def test_pass_fail_scores(ratings, audit):
    result = audit(ratings.assign(score=np.where(ratings["score"] > 3, "pass", "fail")))
    assert result.summary["scales"]["clarity"] == [0, 1]
    assert result.raters["severity"][["harsh", "steady", "wordy"]].idxmax() == "harsh"


@pytest.mark.slow
def test_a_scale_of_0_to_100_is_not_rounded(ratings, audit):
    score = (ratings["score"] - 1) * 22 + np.random.default_rng(0).integers(0, 12, len(ratings))
    result = audit(ratings.assign(score=score))
    assert "pass" in statuses(result)
    assert "10 steps of 10, with no rounding" in result.page
    fitted = ja.fit_rasch(ratings.assign(score=score)).residuals
    np.testing.assert_allclose(fitted["score"], score)


@pytest.mark.slow
def test_each_scale_gets_thresholds_of_its_own(ratings, audit):
    score = ratings["score"].mask(ratings["dimension"] == "accuracy", (ratings["score"] > 3) * 1.0)
    result = audit(ratings.assign(score=score))
    assert [row["scale"] for row in result.summary["rasch"]["llm"]["thresholds"]] == ["0-1", *["1-5"] * 4]


@pytest.mark.slow
def test_ids_are_kept_as_typed(ratings, audit):
    result = audit(ratings.replace({"item": {"s000-atlas": "007", "s000-birch": "7", "s000-cedar": "NA"}}))
    assert result.units["item"].value_counts()[["007", "7", "NA"]].tolist() == [3, 3, 3]


@pytest.mark.parametrize("code", [-1, 0, 99])
@pytest.mark.parametrize("options", [(), ("--scale", "1-5")])
def test_a_score_off_the_scale_is_an_error_that_names_its_row(ratings, audit, code, options):
    result = audit(ratings.assign(score=ratings["score"].mask(ratings.index == 40, code)), *options)
    assert result.status == 2
    assert re.search(r"rows? 42\b", result.err)


@pytest.mark.slow
def test_two_rows_with_one_key_are_an_error_unless_marked_as_runs(ratings, audit):
    again = ratings[ratings["rater"] == "steady"].assign(score=1)
    refused = audit(pd.concat([ratings, again]))
    assert refused.status == 2
    assert "run" in refused.err
    marked = audit(pd.concat([ratings.assign(run=0), again.assign(run=1)]))
    assert marked.summary["preflight"]["repeats"] == len(again)
    assert marked.raters["severity"][["harsh", "steady", "wordy"]].idxmax() == "steady"


@pytest.mark.slow
def test_a_judge_whose_every_call_failed_fails(ratings, audit):
    result = audit(ratings.assign(score=ratings["score"].mask(ratings["rater"] == "wordy"), failure="too long"))
    assert {row["status"] for row in result.summary["statuses"] if row["judge"] == "wordy"} == {"fail"}
    assert "wordy on 100% (too long)" in result.out


@st.composite
def small_panels(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = draw(st.sampled_from([1, 2, 6, 45])), draw(st.integers(1, 2)), draw(st.integers(1, 6))
    frame = pd.MultiIndex.from_product(map(range, sizes), names=["item", "dimension", "rater"]).to_frame(index=False)
    top = draw(st.sampled_from([1, 4, 100]))
    signal = rng.random(sizes[0])[frame["item"]] * draw(st.sampled_from([0, 1]))
    noise = rng.normal(0, draw(st.sampled_from([0, 0.2, 2])), len(frame))
    frame["score"] = (top * (signal + noise).clip(0, 1)).round(draw(st.integers(0, 1)))
    frame["panel"] = np.where(frame["rater"] < draw(st.integers(0, 4)), "human", "llm")
    frame["rater_group"] = frame["rater"] % draw(st.integers(1, 2))
    frame["sampling_weight"] = rng.choice([1, draw(st.sampled_from([1, 9]))], len(frame))
    frame.loc[1:, "score"] = frame["score"].mask(rng.random(len(frame)) < draw(st.sampled_from([0, 0.3])))
    kept = (frame.index == 0) | (rng.random(len(frame)) < draw(st.sampled_from([0.3, 1])))
    return frame[kept], (0, top), draw(st.sampled_from(["auto", "joint"]))


@pytest.mark.slow
@settings(max_examples=25)
@given(small_panels())
@pytest.mark.filterwarnings("error")
def test_any_small_panel_gets_a_report(panel):
    frame, scale, method = panel
    result = ja.audit_panel(frame, scale=scale, method=method)
    assert not re.search(r"\b(nan|inf)\b", result.html(), re.IGNORECASE)
    assert len(result.raters) == frame["rater"].nunique()


@pytest.mark.slow
def test_labels_that_match_no_judged_unit_are_diagnosed(ratings, audit):
    dimension = ratings["dimension"].mask(ratings["panel"] == "human", ratings["dimension"] + " score")
    assert "'s000-atlas' on 'accuracy score'" in audit(ratings.assign(dimension=dimension)).out


@pytest.mark.slow
def test_items_with_one_source_text_share_a_source(ratings):
    items = simulate_panel(sources=20)[1]
    named = ja.audit_panel(ratings, items, predictor=False)
    implied = ja.audit_panel(ratings, items.drop(columns="source_id"), predictor=False)
    pd.testing.assert_frame_equal(implied.statuses, named.statuses)
    instruction = items.drop(columns="source_id").assign(source="Write a poem.")
    assert RatingJudgments.read(ratings.drop(columns="text_digest"), instruction).source.max() + 1 == len(items)


def test_items_that_the_items_table_lacks_keep_the_source_in_their_ratings(ratings):
    items = simulate_panel(sources=20)[1]
    judgments = RatingJudgments.read(ratings.merge(items[["item", "source_id", "system"]]), items[:40])
    assert judgments.items["source_id"].tolist() == items["source_id"].tolist()
    assert judgments.items["system"].tolist() == items["system"].tolist()


@pytest.mark.slow
def test_a_dimension_column_of_the_items_is_not_taken_for_the_rated_dimensions(ratings):
    items = simulate_panel(sources=20)[1].assign(dimension=["tall", "wide"] * 40)
    result = ja.audit_panel(ratings, items, predictor=False)
    assert set(result.gaps.query("slice == 'dimension'")["level"]) == set(ratings["dimension"])
    assert result.gate_faults("steady", "clarity") == result.gate_faults(["steady"], ["clarity"])


@pytest.mark.slow
def test_a_judge_may_be_given_its_own_systems_one_option_at_a_time(ratings, audit):
    frame = ratings.merge(simulate_panel(sources=20)[1][["item", "system"]])
    result = audit(frame, "--own", "steady=atlas", "--own", "steady=birch")
    assert {row["own_units"] for row in result.summary["self_preference"]} == {40}


def test_repeating_a_run_does_not_shrink_the_errors_of_a_rasch_fit(ratings):
    thrice = pd.concat([ratings.assign(run=run) for run in range(3)])
    pd.testing.assert_frame_equal(ja.fit_rasch(thrice).raters, ja.fit_rasch(ratings).raters, atol=1e-6)
    assert len(ja.fit_rasch(thrice, facets="run").residuals) == len(thrice)
