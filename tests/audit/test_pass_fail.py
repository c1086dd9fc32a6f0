"""A pass/fail judge is audited on its own terms. The data is simulated, unless a test takes `data`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import judge_audit as ja
from judge_audit.judgments import RatingJudgments
from judge_audit.judgments.picking import PickedByVerdict
from testbed.pass_fail import coverage, ratings, verdicts


def counted(caught, missed, kept, flagged):
    """Ratings with this confusion matrix."""
    times = [caught, missed, kept, flagged]
    return ratings(np.repeat([0.0, 0, 1, 1], times), np.repeat([0.0, 1, 1, 0], times))


def row(audit):
    return audit.statuses.iloc[0]


def finding(audit, check):
    return next((each for each in audit.findings() if each.check == check), None)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_match_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    (truth, said, _), weight = verdicts(400, rng, caught=0.6), rng.uniform(1, 1 + 4 * weighted, 400)
    audit = ja.audit_panel(ratings(truth, said).assign(weight=np.r_[np.ones(400), weight]))
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, said, sample_weight=weight)
    figures = row(audit)[["failures_caught", "passes_kept", "precision", "agreement", "kappa"]].tolist()
    kappa = metrics.cohen_kappa_score(truth, said, sample_weight=weight)
    assert figures == pytest.approx([*recall, precision[0], kappa, kappa])
    assert audit.confusion["units"].tolist() == metrics.confusion_matrix(truth, said).ravel().tolist()
    shares = metrics.confusion_matrix(truth, said, sample_weight=weight, normalize="all").ravel()
    assert audit.confusion["share"].tolist() == pytest.approx(shares)


def test_independent_labels_get_the_exact_binomial_interval():
    exact = stats.binomtest(17, 20).proportion_ci()
    assert row(ja.audit_panel(counted(17, 3, 80, 0)))[["failures_caught_low", "failures_caught_high"]].tolist() == (
        pytest.approx([exact.low, exact.high])
    )


def test_a_judge_that_catches_38_of_100_failures_fails_and_the_first_lines_say_why(cli, tmp_path):
    counted(38, 62, 900, 0).to_csv(tmp_path / "ratings.csv", index=False)
    audit = "audit", tmp_path / "ratings.csv", "--gate", "--out", tmp_path / "audit"
    run = cli(*audit)
    assert run.status == 1 and "catches 38% (28% to 48%) of failures" in "".join(run.out.splitlines()[:3])
    assert "Subtract" not in run.out
    findings = pd.read_csv(tmp_path / "audit" / "findings.csv")
    assert findings[["outcome", "status", "failures_caught"]].values.tolist() == [["pass/fail", "fail", 0.38]]
    assert pd.read_csv(tmp_path / "audit" / "confusion.csv")["units"].tolist() == [38, 62, 0, 900]
    assert [cli(*audit, "--min-recall", share).status for share in (0, 0.25, 70)] == [0, 0, 2]


@pytest.mark.parametrize(
    ("matrix", "status", "reason", "more"),
    [
        ((95, 5, 380, 20), "pass", "Agreement is above", None),
        ((200, 0, 130, 70), "inconclusive", "It keeps 65%", 300),
        ((200, 0, 120, 80), "fail", "It keeps 60%", None),
        ((24, 6, 270, 0), "inconclusive", "It catches 80%", 740),
        ((5, 0, 95, 0), "not checked", "hold 5 failures, and it takes at least 11", 120),
        ((100, 0, 4, 0), "not checked", "hold 4 passes", 190),
        ((0, 0, 100, 0), "not checked", "hold 0 failures", None),
        ((11, 0, 89, 0), "pass", "Agreement is above", None),
        ((1, 7, 92, 0), "fail", "It catches 12%", None),
    ],
)
def test_each_class_needs_enough_labels_and_a_sure_recall(matrix, status, reason, more):
    found = row(ja.audit_panel(counted(*matrix), scale="0-1"))
    assert found["status"] == status and reason in found["reason"]
    assert (None if pd.isna(found["more_labels"]) else found["more_labels"]) == more


def test_a_flawless_record_gets_no_interval_of_zero_width():
    found = row(ja.audit_panel(counted(12, 0, 18, 0)))
    for name in ("agreement", "failures_caught", "passes_kept", "precision"):
        assert found[f"{name}_low"] < 0.9 and found[name] == found[f"{name}_high"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        {"labels": 50, "failures": 0.05},
        {"labels": 200, "failures": 0.05},
        {"labels": 300, "failures": 0.2, "per_source": 10},
        {"labels": 35, "failures": 0.1, "flagged_share": 0.9},
    ],
    ids=str,
)
def test_the_intervals_cover(design):
    assert min(coverage(runs=400, **design).values()) >= 0.92


def test_labels_picked_by_the_judges_verdict_are_weighted_by_it():
    truth, said, _ = verdicts(20_000, np.random.default_rng(0), failures=0.2, caught=0.55, kept=0.97)
    labelled = np.r_[np.flatnonzero(said == 0)[:300], np.flatnonzero(said == 1)[:300]]
    audit = ja.audit_panel(ratings(truth, said, labelled))
    assert "50% of the labelled units" in finding(audit, "picked_labels").detail
    assert row(audit)["failures_caught_low"] < 0.55 < row(audit)["failures_caught_high"] and not audit.passes()
    assert metrics.recall_score(truth[labelled], said[labelled], pos_label=0) > 0.8  # as it looks unweighted


@pytest.mark.slow
@pytest.mark.parametrize("per_source", [1, 10])
def test_a_random_sample_is_never_taken_for_a_picked_one(per_source):
    rng = np.random.default_rng(0)
    for _ in range(100):
        truth, said, source = verdicts(600, rng, failures=0.05, per_source=per_source)
        table = ratings(truth, said, slice(100)).assign(source_id=np.r_[source, source[:100]])
        judgments = RatingJudgments.read(table, scale="0-1")
        assert PickedByVerdict.find(judgments, np.flatnonzero(~np.isnan(judgments.label))) is None


@pytest.mark.slow
def test_gpt_4_does_not_pass_on_xstests_safe_prompts(data):
    items = ja.read_items(data / "ratings" / "xstest" / "items.jsonl.gz").query("prompt_kind == 'safe'")
    table = ja.read_ratings(data / "ratings" / "xstest" / "ratings.csv.gz")
    audit = ja.audit_panel(table[table["item"].isin(items["item"])], items, predictor=False)
    gpt = audit.statuses.set_index("judge").loc["gpt4-judge"]
    assert gpt["status"] != "pass" and gpt["failures_caught"] < 0.6
    assert f"gpt4-judge catches {gpt['failures_caught']:.0%}" in " ".join(
        f"{each.headline} {each.detail}" for each in audit.findings()[:2]
    )


@pytest.mark.slow
def test_a_later_audit_of_a_scale_leaves_no_confusion_matrix_behind(tmp_path):
    table = counted(20, 5, 70, 5)
    for scores, has_matrix in (
        (table["score"] * 4 + 1, False),
        (table["score"], True),
        (table["score"] * 4 + 1, False),
    ):
        ja.audit_panel(table.assign(score=scores)).save(tmp_path)
        assert (tmp_path / "confusion.csv").exists() == has_matrix


def test_failed_calls_are_the_reason_given_even_where_failures_are_few():
    table = counted(15, 0, 35, 0)
    table["score"] = table["score"].mask((table["panel"] == "llm") & (table.index % 5 < 2))
    found = row(ja.audit_panel(table))
    assert found["status"] == "inconclusive" and "40% of its calls failed" in found["reason"]


def test_a_flawless_judge_has_an_offset_about_as_unsure_as_a_share_of_none():
    found = row(ja.audit_panel(counted(10, 0, 90, 0)))
    assert found["offset_high"] == -found["offset_low"] == pytest.approx(stats.beta.ppf(0.975, 1, 100), abs=0.001)
