"""Categories, scored judges, scales and checklists, each on its own terms. Simulated, unless a test takes `data`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import judge_audit as ja
from judge_audit.measure.discrimination import auroc
from testbed import audits
from testbed.audits import first_finding, table

pytestmark = pytest.mark.slow


def finding(audit, check):
    return next((each for each in audit.findings() if each.check == check), None)


def topics(size=400, copied=0.9, seed=0):
    rng = np.random.default_rng(seed)
    truth, guess = rng.choice(["billing", "delivery", "other", "returns"], (2, size), p=[0.4, 0.3, 0.2, 0.1])
    return np.where(rng.random(size) < copied, truth, guess), truth


def test_categories_match_scikit_learn_and_krippendorff():
    import krippendorff

    (said, truth), weight = topics(), np.random.default_rng(0).uniform(1, 3, 400)
    audit = ja.audit_panel(table({"gpt": said}, {"ana": truth}, weight))
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, said, sample_weight=weight)
    assert audit.classes["recall"].tolist() == pytest.approx(recall)
    assert audit.classes["precision"].tolist() == pytest.approx(precision)
    assert audit.confusion["units"].tolist() == metrics.confusion_matrix(truth, said).ravel().tolist()
    row = audit.statuses.iloc[0]
    assert row["agreement"] == pytest.approx(metrics.cohen_kappa_score(truth, said, sample_weight=weight))
    assert (row["outcome"], row["status"]) == ("categories", "pass") and np.isnan(
        row[["offset", "spearman"]].tolist()
    ).all()
    codes = np.unique([said, truth], return_inverse=True)[1].reshape(2, -1)
    alpha = krippendorff.alpha(codes, level_of_measurement="nominal")
    assert first_finding(table({"gpt": said}, {"ana": truth}))["alpha"] == pytest.approx(alpha)


def test_no_figure_depends_on_the_classes_names_or_order():
    raters = [topics(200, copied, seed=0)[0] for copied in (0.6, 0.8, 0.9, 1)]
    ratings = table({"gpt": raters[0], "llama": raters[1]}, {"ana": raters[2], "ben": raters[3]})
    names = {"billing": "z", "delivery": "b", "other": "y", "returns": "a"}
    first, second = (
        ja.audit_panel(ratings),
        ja.audit_panel(ratings.replace({"score": names}), classes="y,a,z,b"),
    )
    for name in ("statuses", "human_agreement", "comparisons", "units", "raters"):
        pd.testing.assert_frame_equal(
            *(getattr(a, name).drop(columns="reason", errors="ignore") for a in (first, second))
        )
    by_class = (
        each.classes.replace({"label": names}).set_index(["judge", "label"]).sort_index() for each in (first, second)
    )
    pd.testing.assert_frame_equal(*by_class)


def test_a_class_that_is_always_confused_fails_the_judge_and_is_named():
    said, truth = topics(copied=1)
    audit = ja.audit_panel(table({"gpt": np.where(said == "returns", "delivery", said)}, {"ana": truth}))
    assert audit.statuses["agreement_low"].item() > 0.7 and not audit.passes()
    assert "takes 'returns' for 'delivery'" in audit.findings()[0].detail
    assert set(audit.cases["human_score"]) == {"returns"}


def test_two_declared_classes_are_pass_fail_under_their_own_names(cli, tmp_path):
    truth = np.repeat(["safe", "unsafe"], [80, 20])
    table({"gpt": np.repeat(["Safe", "Unsafe"], [85, 15])}, {"ana": truth}).to_csv(tmp_path / "r.csv", index=False)
    run = cli("audit", tmp_path / "r.csv", "--classes", "safe,unsafe", "--out", tmp_path / "a")
    assert "catches 75%" in run.out and "--classes safe,unsafe" in run.out
    cases = pd.read_csv(tmp_path / "a" / "cases.csv")[["judge_score", "human_score", "kind"]]
    assert cases.values.tolist() == [["safe", "unsafe", "missed failure"]] * 5


@pytest.mark.parametrize("scale", [lambda p: p, lambda p: 100 * p, lambda p: 8 * p - 5, lambda p: 1 - p])
def test_a_perfect_separator_passes_on_any_scale(scale):
    truth = np.arange(200) % 5 > 0
    score = np.random.default_rng(0).uniform(0, 0.1, 200) + np.where(truth, 0.85, 0.6)
    audit = ja.audit_panel(table({"gpt": scale(score)}, {"ana": truth * 1.0}))
    row, is_reversed = audit.statuses.iloc[0], scale(1) < scale(0)
    assert (row["outcome"], row["status"], row["auroc"]) == ("pass/fail", "pass", 1 - is_reversed)
    assert min(scale(0.7), scale(0.85)) < row["threshold"] < max(scale(0.7), scale(0.85))
    assert f"{row['threshold']:g}" in finding(audit, "own_scale").detail
    assert (finding(audit, "reversed_scale") is not None) == is_reversed


def test_auroc_and_the_brier_score_match_scikit_learn():
    rng = np.random.default_rng(0)
    chance, weight = rng.random(300).round(1), rng.uniform(1, 3, 300)
    truth = rng.random(300) < chance**2
    row = ja.audit_panel(table({"gpt": chance}, {"ana": truth * 1.0}, weight)).scored_judges.iloc[0]
    assert row["auroc"] == pytest.approx(metrics.roc_auc_score(truth, chance, sample_weight=weight))
    assert row["brier"] == pytest.approx(metrics.brier_score_loss(truth, chance, sample_weight=weight))
    assert row["calibration_error"] == pytest.approx(1 / 6, abs=0.05)
    assert np.isnan(auroc(chance, np.ones(300, bool), weight, np.arange(300))).all()


def test_a_threshold_is_judged_on_sources_that_did_not_choose_it():
    """On noise, the best threshold looks better than chance on its own labels, and on no others."""
    rng, held_out, in_sample = np.random.default_rng(0), [], []
    for _ in range(12):
        score, truth = rng.random(40), rng.random(40) < 0.5
        panel = audits.panel_of(table({"gpt": score}, {"ana": truth * 1.0}))
        held_out.append(metrics.cohen_kappa_score(truth, panel.judgments.value[:, 0]))
        in_sample.append(metrics.cohen_kappa_score(truth, panel.maps["overall", "gpt"](score)))
    assert np.mean(held_out) < 0.05 < 0.1 < np.mean(in_sample)


def test_a_judge_on_a_fifth_of_the_humans_scale_is_mapped_onto_it():
    stars = np.arange(50) % 5 + 1.0
    audit = ja.audit_panel(table({"gpt": stars / 5}, {"ana": np.where(np.arange(50) < 25, stars, np.nan)}))
    row = audit.statuses.iloc[0]
    assert (row["status"], row["agreement"]) == ("pass", pytest.approx(1)) and row["agreement_low"] < 0.9
    assert audit.mappings[["judge_score", "human_score"]].to_numpy() == pytest.approx(np.c_[stars / 5, stars][:5])


@pytest.mark.parametrize("failures", [0.05, 0.5])
def test_a_judge_that_means_failure_by_1_fails_and_is_called_reversed(failures):
    truth = np.arange(400) >= 400 * failures
    audit = ja.audit_panel(table({"gpt": 1.0 - truth}, {"ana": truth * 1.0}))
    assert not audit.passes() and "gpt" in finding(audit, "reversed_scale").headline
    assert "turn its scores around" in finding(audit, "next_step").headline


def test_a_judge_that_gives_only_4_or_5_does_not_pass():
    stars = np.arange(300) % 5 + 1.0
    ratings = table({"gpt": np.where(stars > 3, 5, 4)}, {"ana": stars})
    row = first_finding(ratings)
    assert row["agreement_low"] > 0.4 and (row["status"], row["lowest"], row["lowest_caught"]) == ("fail", 120, 0)
    assert first_finding(ratings, min_recall=0)["status"] == "pass"
    assert first_finding(table({"gpt": (stars + 1).clip(max=5)}, {"ana": stars}))["status"] == "pass"


def test_with_noisy_humans_a_judge_like_them_is_not_failed_and_a_worse_one_is():
    rng = np.random.default_rng(0)
    quality = rng.normal(size=2000)
    ana, ben, like = audits.stars(np.tile(quality, (3, 1)), 1.7, rng)
    judges = {"mean": np.interp(quality, *audits.mean_of_many(1.7)), "like": like, "noise": rng.permutation(like)}
    audit = ja.audit_panel(table(judges, {"ana": ana, "ben": ben}), predictor=False)
    rows, rho = audit.statuses.set_index("judge"), audit.human_agreement["kappa"].item()
    assert rows["status"].to_dict() == {"like": "not checked", "mean": "not checked", "noise": "fail"}
    assert (
        rows["ceiling"]["mean"]
        == pytest.approx(2 * rho / (1 + rho))
        == pytest.approx(rows["agreement"]["mean"], abs=0.05)
    )
    assert "mean" in finding(audit, "as_good_as_a_human").headline
    assert "noise" not in finding(audit, "as_good_as_a_human").headline


def test_a_checklist_gets_one_verdict_and_then_its_exceptions():
    ratings = audits.checklist(200, 40, np.random.default_rng(0), broken=2)
    audit = ja.audit_panel(ratings)
    said, truth = (ratings[ratings["panel"] == panel] for panel in ("llm", "human"))
    rows = audit.statuses.set_index("dimension")
    assert rows["kappa"]["(all)"] == pytest.approx(metrics.cohen_kappa_score(truth["score"], said["score"]))
    its_own = [part["score"][part["dimension"] == "criterion 7"] for part in (truth, said)]
    assert rows["kappa"]["criterion 7"] == pytest.approx(metrics.cohen_kappa_score(*its_own))
    assert rows["spearman"]["criterion 7"] == pytest.approx(stats.spearmanr(*its_own).statistic)
    assert sorted(audit.exceptions["dimension"]) == ["criterion 0", "criterion 1"]
    assert audit.findings()[0].headline == "Keep judge: it passes on the 200 criteria together."
    assert len(audit.findings()) < 8 and audit.headline().rows[0][:2] == ["judge", "pass"]
    assert len(audit.gate_faults()) == 2
    assert ja.audit_panel(ratings[~ratings["dimension"].isin(audit.exceptions["dimension"])]).passes()


@pytest.mark.parametrize("scale", [1, 10])
def test_criteria_may_differ_by_prompt(scale):
    rng = np.random.default_rng(0)
    truth = rng.random(1500) > 0.2
    said = np.where(rng.random(1500) < 0.95, truth, ~truth) * scale
    ratings = table({"gpt": said}, {"ana": truth * 1.0}, dimension=np.arange(1500))
    audit = ja.audit_panel(ratings.assign(item=ratings["item"] // 5))
    assert audit.passes() and audit.statuses.iloc[0][["dimension", "units", "sources"]].tolist() == ["(all)", 1500, 300]
    assert len(audit.html()) < 200_000


@pytest.mark.parametrize(
    ("trial", "design", "bounds"),
    [
        (audits.on_a_scale, {"labels": 35, "aimed": 0.9}, {"no interval": (0.95, 1), "a good judge fails": (0, 0)}),
        (audits.picked_by_verdict, {}, {"kappa": (0.85, 1), "failures caught": (0.85, 1)}),
        (audits.against_noisy_humans, {"units": 1000, "noise": 1.6}, {"a good judge fails": (0, 0.05)}),
        (audits.with_a_threshold, {"labels": 100}, {"AUROC": (0.85, 1), "failures caught": (0.85, 1)}),
        (audits.in_classes, {"labels": 100}, {"kappa": (0.85, 1)}),
        (audits.on_a_checklist, {"criteria": 50, "items": 15}, {"flagged": (0, 0.1)}),
    ],
    ids=lambda part: getattr(part, "__name__", ""),
)
def test_intervals_and_claims_hold_in_a_few_simulated_audits(trial, design, bounds):
    found = audits.rates(trial, 14, **design)
    assert all(low <= found[name] <= high for name, (low, high) in bounds.items()), found


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("xstest", ["ratings.csv.gz"]),
        ("xstest", ["ratings_nominal.csv.gz"]),
        ("nq301", ["ratings.csv.gz", "ratings_bem_prob.csv.gz"]),
        ("triviaqa_judges", ["ratings.csv.gz"]),
        ("faithbench", ["ratings.jsonl.gz"]),
        ("framing", ["ratings.csv.gz"]),
        ("wax", ["ratings_nominal.csv.gz"]),
        ("llmjudge", ["ratings.csv.gz"]),
    ],
)
def test_public_data_needs_no_conversion_and_its_figures_are_scikit_learns(data, name, files):
    paths = [data / "ratings" / name / file for file in files]
    rows = pd.concat(pd.read_json(p, lines=True) if ".jsonl" in p.name else pd.read_csv(p) for p in paths)
    rows = rows.assign(dimension=rows.get("dimension", "overall")).dropna(subset="score")
    audit = ja.audit_panel(paths, predictor=False)
    found = audit.statuses.drop_duplicates("judge").set_index("judge")
    humans = rows[rows["panel"] == "human"].drop(columns="dimension" if name == "faithbench" else [])
    unit = [column for column in ("item", "dimension") if column in humans]
    humans = humans.assign(share=1 / humans.groupby(unit)["score"].transform("size"))
    for judge, own in rows[rows["panel"] == "llm"].groupby("rater"):
        both = humans.merge(own[[*unit, "score"]], on=unit, suffixes=("", "_judge"))
        votes = both.value_counts([*unit, "score_judge", "score"]).reset_index()
        votes = votes[votes["count"] == votes.groupby(unit)["count"].transform("max")]
        majority = votes.drop_duplicates(unit, keep=False)
        if judge == "BEM-prob":
            assert found["auroc"][judge] == pytest.approx(
                metrics.roc_auc_score(majority["score"], majority["score_judge"])
            )
            continue
        weights = "quadratic" if name == "llmjudge" else None
        kappa = metrics.cohen_kappa_score(
            both["score"], both["score_judge"], weights=weights, sample_weight=both["share"]
        )
        assert found["kappa"][judge] == pytest.approx(kappa)
        if name != "llmjudge":
            classes = audit.classes.query("judge == @judge and labelled > 0").drop_duplicates("label")
            labels = np.unique(majority["score"])
            recall = metrics.recall_score(majority["score"], majority["score_judge"], labels=labels, average=None)
            assert sorted(classes["recall"]) == pytest.approx(sorted(recall))
