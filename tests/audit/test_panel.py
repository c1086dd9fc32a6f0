import json

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.demo.panel import OWN_SYSTEMS, simulate_panel


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(sources=200, labelled=0.5)


@pytest.fixture(scope="module")
def audit(panel):
    return ja.audit_panel(*panel, own_systems=OWN_SYSTEMS, predictor=False)


@pytest.fixture(scope="module")
def summeval(data):
    folder = data / "ratings/summeval"
    return ja.audit_panel(folder / "ratings.csv.gz", folder / "items.jsonl.gz", predictor=False)


def headlines(audit):
    return "\n".join(finding.headline for finding in audit.findings())


@pytest.mark.slow
def test_each_planted_fault_is_found_in_its_judge_and_no_other(audit):
    found = headlines(audit).splitlines()
    for headline in (
        "Misfitting judge: erratic.",
        "Scores need an offset for harsh.",
        "Length bias: wordy.",
        "Self-preference: narcissist.",
        "Little of the scale is used by timid.",
        "Halo effect: one-note.",
    ):
        assert headline in found
    status = audit.statuses.set_index(["judge", "dimension"])
    assert (status.loc[["steady", "harsh"], "status"] == "pass").all()
    assert status.loc["harsh", "offset"].between(-1.1, -0.8).all()
    assert status.loc["one-note", "status"].eq("pass").tolist() == [False, True, False]
    assert audit.self_preference["excess"].between(0.6, 1.1).all()


@pytest.mark.slow
def test_humans_who_reward_length_do_not_make_a_judge_biased(panel):
    ratings, items = panel
    bonus = ratings["item"].map(items.set_index("item")["output"].str.len().apply(np.log2)).sub(7) * 0.9
    shifted = ratings.assign(score=(ratings["score"] + bonus * (ratings["panel"] == "human")).round().clip(1, 5))
    assert not ja.audit_panel(shifted, items, predictor=False).length_bias["biased"].any()


@pytest.mark.slow
def test_summeval_names_the_split_and_lets_no_gate_pass(summeval):
    assert "The humans are split: crowd and expert disagree." in headlines(summeval)
    statuses = summeval.statuses.query("judge == 'gpt-4o' and dimension == 'consistency'")
    assert dict(zip(statuses["reference"], statuses["status"], strict=True)) == {"crowd": "fail", "expert": "pass"}
    assert not summeval.passes(["gpt-4o"], ["consistency"])


@pytest.mark.slow
def test_summeval_gives_the_published_human_hard_shares(summeval):
    shares = summeval.units.groupby("dimension")["human_hard"].mean()
    assert shares[["coherence", "consistency"]].tolist() == pytest.approx([0.573, 0.508], abs=0.01)
    severity = summeval.raters.set_index("rater")["severity"]
    assert severity[["expert_1", "expert_2", "crowd_4"]].tolist() == pytest.approx([-0.455, -0.259, 0.171], abs=0.002)
    assert {"extractive", "abstractive"} <= set(summeval.gaps["level"]) & set(summeval.slices["level"])
    assert summeval.sensitivity["unit hardness"].between(0.05, 0.3).all()
    assert (summeval.noise["with_local_agreement"] < -0.3).all()


@pytest.mark.slow
def test_agreement_on_summeval_matches_other_libraries(summeval):
    import krippendorff

    scores = summeval.judgments.ratings.query("dimension == 'coherence'").pivot(
        index="unit", columns="rater", values="score"
    )
    experts = scores[["expert_1", "expert_2", "expert_3"]]
    humans = summeval.human_agreement.query("reference == 'expert' and dimension == 'coherence'")
    assert humans["alpha"].item() == pytest.approx(krippendorff.alpha(experts.T))
    judge = summeval.statuses.query("reference == 'expert' and dimension == 'coherence' and judge == 'gpt-4-0314'")
    assert judge["spearman"].item() == pytest.approx(scores["gpt-4-0314"].corr(experts.mean(axis=1), "spearman"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("cebab_stars", "Misfitting human rater: w40."),
        ("basse_es", "The human raters fall into 2 disconnected blocks."),
        ("hanna", "No judge passes on any dimension."),
    ],
)
def test_real_panels_have_their_known_faults_named(data, name, headline, tmp_path):
    folder = data / "ratings" / name
    audit = ja.audit_panel(folder / "ratings.csv.gz", folder / "items.jsonl.gz")
    audit.save(tmp_path)
    assert headline in headlines(audit)


@pytest.mark.slow
def test_a_constant_or_shuffled_judge_never_passes(summeval):
    rng, rows = np.random.default_rng(0), summeval.judgments.rows
    experts = rows[rows["rater_group"] == "expert"].drop(columns="unit")
    experts = experts[experts["item"].isin(rng.choice(experts["item"].unique(), 40, replace=False))]
    model = experts[experts["rater"] == "expert_1"].assign(panel="llm", rater_group="llm")
    judges = [model.assign(rater=f"always {score}", score=score) for score in range(1, 6)]
    shuffle = model.groupby("dimension")["score"].transform
    judges += [model.assign(rater=f"shuffled {n}", score=shuffle(rng.permutation)) for n in range(45)]
    statuses = ja.audit_panel(pd.concat([experts, *judges]), predictor=False).statuses
    assert len(statuses) == 200
    assert "pass" not in set(statuses["status"])
    assert (statuses["status"][statuses["judge"].str.startswith("always")] == "fail").all()


@pytest.mark.slow
def test_one_label_on_200_items_gives_all_but_human_hardness(summeval):
    rows = summeval.judgments.rows.drop(columns="unit")
    chosen = np.random.default_rng(0).choice(rows["item"].unique(), 200, replace=False)
    kept = (rows["panel"] == "llm") | ((rows["rater"] == "expert_1") & rows["item"].isin(chosen))
    audit = ja.audit_panel(rows[kept], summeval.judgments.items)
    assert audit.statuses[["agreement", "offset"]].notna().all(axis=None)
    assert (audit.statuses.groupby("dimension")["tied_for_best"].sum() > 1).all()
    assert audit.units["llm_hardness"].notna().all()
    assert audit.units[["human_hardness", "human_hard"]].isna().all(axis=None)
    assert "second person" in audit.not_checked["human hardness"]
    assert audit.hardness.method == "marginal"
    assert audit.units["hard_case"].count() == 800


@pytest.mark.slow
def test_with_no_humans_the_judges_are_compared_with_each_other(panel):
    ratings, items = panel
    audit = ja.audit_panel(ratings[ratings["panel"] == "llm"], items)
    assert set(audit.statuses["status"]) == {"not checked"}
    assert not audit.passes()
    assert audit.raters.set_index("rater")["peer_correlation"].idxmin() == "erratic"
    assert "Misfitting judge: erratic." in headlines(audit)
    assert "hardest for the judges" in audit.html()


@pytest.mark.slow
def test_the_labels_that_a_finding_asks_for_are_about_what_settles_it():
    def finding(units, seed):
        rng = np.random.default_rng(seed)
        scores = rng.normal(size=(units, 1)) + rng.normal(size=(units, 2))  # agreement is 0.5
        frame = pd.DataFrame(scores, columns=["human", "llm"]).melt(
            ignore_index=False, var_name="panel", value_name="score"
        )
        frame = frame.reset_index(names="item").assign(rater=lambda table: table["panel"])
        return ja.audit_panel(frame, scale=(-10, 10)).statuses.iloc[0]

    # The error of the estimate is (1 − 0.5²)/√n, so its interval clears 0.4 at about 216 labels.
    found = pd.DataFrame([finding(100, seed) for seed in range(12)]).query("0.45 < agreement < 0.54")
    assert (found["status"] == "inconclusive").all()
    assert 60 < found["more_labels"].median() < 350
    assert finding(1500, 0)["status"] == "pass"


@pytest.mark.slow
def test_weights_keep_agreement_unbiased_when_hard_units_are_oversampled():
    ratings, items = simulate_panel(sources=400, labelled=1)
    ratings = ratings[ratings["rater"].isin(["steady", "ana"]) & (ratings["dimension"] == "clarity")]
    gap = ratings.groupby("item")["score"].transform("std")
    chance = np.where(gap > 0, 0.9, 0.3)
    kept = (ratings["panel"] == "llm") | (np.random.default_rng(0).random(len(ratings)) < chance)
    full, weighted, naive = (
        ja.audit_panel(frame, items).statuses["agreement"].item()
        for frame in (
            ratings,
            ratings.assign(weight=np.where(ratings["panel"] == "llm", 1, 1 / chance))[kept],
            ratings[kept],
        )
    )
    assert abs(weighted - full) < 0.03 < 0.1 < abs(naive - full)


@pytest.mark.slow
def test_a_reference_group_sets_the_truth_and_the_others_are_placed_on_its_scale(panel):
    ratings, items = panel
    human = ratings[ratings["panel"] == "human"].assign(rater_group="expert")
    noise = np.random.default_rng(0).integers(1, 4, len(human))
    crowd = human.assign(rater="crowd " + human["rater"], rater_group="crowd", score=noise)
    both = pd.concat([ratings[ratings["panel"] == "llm"], human, crowd])
    audit = ja.audit_panel(both, items, reference="expert", predictor=False)
    assert audit.passes(["steady"])
    assert (audit.raters.query("rater_group == 'crowd'")["severity"] > 0.8).all()
    with pytest.raises(ja.InputError, match="Choose from: crowd, expert"):
        ja.audit_panel(both, reference="experts")


@pytest.mark.slow
def test_a_judge_under_two_protocols_is_audited_under_each(panel):
    ratings = panel[0].query("rater in ['steady', 'erratic', 'ana']")
    ratings = ratings.assign(protocol=ratings["rater"].map({"steady": "direct", "erratic": "stepwise"}))
    audit = ja.audit_panel(ratings.replace({"rater": {"steady": "model", "erratic": "model"}}))
    assert audit.passes(["model (direct)"])
    assert not audit.passes(["model"])


@pytest.mark.slow
def test_prices_change_the_subset(panel):
    costs = dict.fromkeys(["harsh", "wordy", "narcissist", "one-note", "timid", "erratic"], 1) | {"steady": 100}
    assert "steady" not in ja.audit_panel(*panel, costs=costs, predictor=False).panel_size["subset"][0]


@pytest.mark.slow
def test_the_gate_and_drift_through_the_command(cli, panel, audit, tmp_path):
    ratings, items = panel[0].copy(), panel[1]
    worse = ratings["rater"] == "harsh"
    ratings.loc[worse, "score"] = np.random.default_rng(0).permutation(ratings["score"][worse])
    ja.write_table(ratings, tmp_path / "ratings.csv")
    ja.write_table(items[4:], tmp_path / "items.csv")
    audit.save(tmp_path / "before")
    command = (
        "audit",
        tmp_path / "ratings.csv",
        "--items",
        tmp_path / "items.csv",
        "--out",
        tmp_path / "now",
        "--no-predictor",
    )
    failed = cli(*command, "--gate", "--baseline", tmp_path / "before")
    assert failed.status == 1
    assert "harsh on accuracy: fail" in failed.out
    assert "The items table lacks 4 rated items." in failed.out
    drift = pd.DataFrame(json.loads((tmp_path / "now/summary.json").read_text())["drift"])
    assert set(drift.query("moved and measure == 'agreement'")["judge"]) == {"harsh"}
    assert cli(*command, "--gate-judge", "one-note", "--gate-dimension", "clarity").status == 0
    assert cli(*command, "--baseline", tmp_path / "items.csv").status == 2


@pytest.mark.slow
def test_fresh_samples_of_the_same_judges_seldom_show_drift():
    before, alarms = None, []
    for seed in range(21):
        ratings, items = simulate_panel(sources=40, labelled=1, seed=seed)
        ratings = ratings.query("rater in ['steady', 'wordy', 'ana'] and dimension == 'clarity'")
        before = ja.audit_panel(ratings, items[["item", "source_id"]], baseline=before)
        alarms += [before.drift["moved"].any()] if seed else []
    assert np.mean(alarms) <= 0.1


@pytest.mark.slow
def test_the_report_opens_offline_with_findings_first(summeval, tmp_path, open_report):
    summeval.save(tmp_path)
    page = open_report(tmp_path / "report.html")
    assert "The humans are split" in page.locator(".finding").first.inner_text()
    captions = " ".join(page.locator(".plot figcaption").all_inner_texts())
    for plot in ("Wright map", "severity", "fit", "Category curves", "unit's hardness", "by dimension"):
        assert plot in captions
    assert all(svg.bounding_box()["height"] > 80 for svg in page.locator("section > .blocks > .plot svg").all())
    page.get_by_text("The clearest, from each dimension in turn").click()
    assert len(page.locator("article blockquote").first.inner_text()) > 20
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_sources_and_systems_may_come_with_the_ratings(panel, audit):
    ratings, items = panel
    together = ratings.merge(items[["item", "source_id", "system"]])
    for listed in (None, items[["item", "output"]]):
        found = ja.audit_panel(together, listed, own_systems=OWN_SYSTEMS, predictor=False)
        pd.testing.assert_frame_equal(found.statuses, audit.statuses)
