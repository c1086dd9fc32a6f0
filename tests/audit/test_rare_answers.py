"""A handful of failures settles nothing about the humans, a judge, or which judges are best."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import judge_audit as ja
from judge_audit.audit.hardness.residual import residual_hardness
from judge_audit.judgments import RatingJudgments
from testbed.audits import table


def audit_of(failures, units, dimensions=1):
    """`failures` gives the items that each rater fails. A human is a group of one."""
    item = np.arange(units)
    tables = [
        pd.DataFrame({"item": item, "dimension": f"d{dimension}", "rater": rater, "score": 1 - np.isin(item, failed)})
        for rater, failed in failures.items()
        for dimension in range(dimensions)
    ]
    ratings = pd.concat(tables).assign(rater_group=lambda rows: rows["rater"])
    ratings["panel"] = np.where(ratings["rater"].str.startswith("judge"), "llm", "human")
    return ja.audit_panel(ratings, predictor=False)


@pytest.mark.parametrize(
    ("ana", "ben", "units", "is_split"),
    [([0], [], 60, False), ([0, 1], [2], 100, False), (range(40), range(40, 80), 400, True)],
)
def test_humans_are_split_only_on_enough_failures(ana, ben, units, is_split):
    audit = audit_of({"ana": ana, "ben": ben, "judge": ana}, units)
    assert any("The humans are split" in each.headline for each in audit.findings()) == is_split


@pytest.mark.parametrize(("failed", "dimensions", "is_said"), [(20, 1, False), (4, 4, False), (100, 1, True)])
def test_one_of_three_like_judges_does_as_well_only_on_enough_failures(failed, dimensions, is_said):
    judges = dict.fromkeys(["judge 1", "judge 2", "judge 3"], range(failed + 1))
    audit = audit_of({"ana": range(failed)} | judges, 400, dimensions)
    row = audit.panel_size.iloc[0]
    assert row["subset_size"] == 1
    assert row["difference_low"] <= -3.7 / (2 * failed * dimensions)
    assert any("A subset does nearly as well" in each.detail for each in audit.findings()) == is_said


@pytest.mark.parametrize(("failed", "fails"), [(1, False), (2, False), (20, True)])
def test_a_judge_that_passes_everything_fails_only_on_enough_failures(failed, fails):
    audit = audit_of({"ana": range(failed), "judge": []}, 100)
    assert (audit.statuses["status"].item() == "fail") == fails


@pytest.mark.parametrize(("failed", "is_tied"), [(1, True), (2, True), (20, False)])
def test_a_judge_is_beaten_only_on_enough_failures(failed, is_tied):
    audit = audit_of({"ana": range(failed), "judge 1": range(failed), "judge 2": [99]}, 100)
    assert audit.statuses.set_index("judge")["tied_for_best"].to_dict() == {"judge 1": True, "judge 2": is_tied}


def on_a_scale(lower, units):
    """Every rater gives a 5, but for a 3 on the items that `lower` gives them."""
    item = np.arange(units)
    tables = [
        pd.DataFrame({"item": item, "rater": rater, "score": 5 - 2 * np.isin(item, low)})
        for rater, low in lower.items()
    ]
    ratings = pd.concat(tables).assign(panel=lambda rows: np.where(rows["rater"].str.contains("judge"), "llm", "human"))
    return ja.audit_panel(ratings, scale="1-5", predictor=False)


@pytest.mark.parametrize(("each", "units", "is_said"), [(1, 40, False), (40, 400, True)])
def test_humans_agree_too_little_only_on_enough_low_scores(each, units, is_said):
    audit = on_a_scale({"ana": range(each), "ben": range(each, 2 * each), "judge": [units - 1]}, units)
    assert ("Tighten the rubric" in audit.statuses["reason"].item()) == is_said


@pytest.mark.parametrize(("low", "is_narrow"), [(2, False), (30, True)])
def test_a_judge_uses_little_of_the_scale_only_where_others_often_leave_its_top(low, is_narrow):
    audit = on_a_scale({"ana": range(low), "judge 1": range(low), "judge 2": []}, 100)
    assert audit.raters.set_index("rater")["narrow"]["judge 2"] == is_narrow


@pytest.mark.parametrize("failed", [4, 8, 40])
def test_a_change_in_agreement_rests_on_the_failures(failed):
    audit = audit_of({"ana": range(failed), "judge 1": range(2, failed), "judge 2": range(1, failed + 3)}, 200)
    row = audit.comparisons.query("measure == 'agreement'").iloc[0]
    expected = stats.t.interval(0.95, failed - 1, row["change"], row["se"])
    assert (row["change_low"], row["change_high"]) == pytest.approx(expected)


@pytest.mark.parametrize("failures", [0.02, 0.5])
def test_influence_gives_the_spread_of_hardness_between_samples(failures):
    rng, means, errors = np.random.default_rng(0), [], []
    for _ in range(100):
        judges = {f"judge {number}": 1.0 * (rng.random(200) > failures) for number in range(3)}
        panel = residual_hardness(RatingJudgments.read(table(judges, {}))).fitted["llm"]
        means.append(panel.by_unit.mean())
        errors.append(stats.sem(panel.influence))
    assert np.mean(errors) == pytest.approx(np.std(means), rel=0.25)
