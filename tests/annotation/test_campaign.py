"""Campaigns on disk: select, import, labels and estimate."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.annotation import send_pairs
from judge_audit.annotation.campaign import Campaign
from judge_audit.annotation.overlap import annotator_groups
from testbed.machine import ROOT
from tests.annotation.pools import SYSTEMS, paired, rated

GOALS = ["hard", "errors", "estimate", "rank", "calibrate", "random"]
RATED, PAIRED = rated(), paired()


def sheets(batch):
    return [path for path in batch.files if path.suffix == ".xlsx"]


def select(folder, world=RATED, goal="estimate", budget=60, **options):
    tables = {"ratings": RATED.judges, "items": RATED.items}
    if world is PAIRED:
        tables = {"pairs": PAIRED.pairs, "verdicts": PAIRED.verdicts}
    return ja.select_items(goal=goal, budget=budget, campaign=folder, **(tables | options))


def label(folder, batch, world=RATED):
    for path, name in zip(sheets(batch), ["ana", "ben", "cyd"], strict=False):
        ja.import_labels(folder, world.answer(path, name))


def units(table):
    return set(zip(table["item"], table["dimension"], strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("world", [RATED, PAIRED], ids=["ratings", "pairs"])
@pytest.mark.parametrize("goal", GOALS)
def test_every_goal_runs_from_no_labels_and_gets_the_true_labels_back(tmp_path, world, goal):
    first = select(tmp_path, world, goal, 40)
    label(tmp_path, first, world)
    second = ja.select_items(goal=goal, budget=40, campaign=tmp_path)
    label(tmp_path, second, world)

    picks = pd.concat([pd.read_csv(tmp_path / f"batch-00{n}.csv") for n in (1, 2)])
    assert len(picks) == len(units(picks)) == 80
    assert picks["inclusion_probability"].between(1e-3, 1).all() and picks["reason"].notna().all()
    labels = ja.export_labels(tmp_path)
    if world is PAIRED:
        assert labels["label"].tolist() == PAIRED.labelled.set_index("pair")["label"][labels["pair"]].tolist()
    else:
        truth = labels.merge(RATED.humans, on=["item", "dimension"])
        assert units(labels) == units(picks) and truth["score_x"].equals(truth["score_y"])
    assert ja.estimate_scores(tmp_path).labelled == 80


@pytest.mark.parametrize("world", [RATED, PAIRED], ids=["ratings", "pairs"])
def test_task_files_are_blind(tmp_path, world):
    batch = select(tmp_path, world, "errors", annotators=["ana", "ben"])
    assert sorted(batch.files) == sorted((tmp_path / "send").iterdir())
    for path in batch.files:
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                text = "".join(book.read(name).decode() for name in book.namelist())
        else:
            text = path.read_text()
        assert not [word for word in (*SYSTEMS, "judge0", "poor", "p000", "swapped", "disagree") if word in text]
    assert batch.key["item"].tolist()[:20] != sorted(batch.key["item"][:20])
    assert batch.key["swapped"].mean() == pytest.approx(0.5 * (world is PAIRED), abs=0.02)


def test_earlier_turns_swap_with_their_responses(tmp_path):
    turn = [{"prompt": "Hi", "response_a": "first a", "response_b": "first b"}]
    pairs = PAIRED.pairs[:8].assign(response_a="then a", response_b="then b", history=[turn] * 8)
    sheet = pd.read_excel(sheets(ja.select_items(pairs=pairs, goal="random", budget=8, campaign=tmp_path))[0])
    shown_first = sheet["earlier_turns"].str.extract(r"assistant A\]\nfirst (.)")[0]
    assert shown_first.tolist() == sheet["response_a"].str[-1].tolist() and shown_first.nunique() == 2


def test_the_same_seed_picks_the_same_units_whatever_the_order_of_the_rows(tmp_path):
    one = select(tmp_path / "one")
    other = select(tmp_path / "other", ratings=RATED.judges.sample(frac=1, random_state=0), items=RATED.items[::-1])
    pd.testing.assert_frame_equal(one.picks, other.picks, rtol=1e-6)
    assert units(select(tmp_path / "third", seed=1).picks) != units(one.picks)


def test_labels_in_the_table_are_used_and_not_picked_again(tmp_path):
    known = RATED.humans[::4]
    batch = select(tmp_path, goal="errors", budget=100, ratings=[RATED.judges, known])
    assert not units(batch.picks) & units(known)
    assert batch.picks["reason"].str.contains("chance of a large error").sum() == 95
    assert not units(ja.select_items(goal="errors", budget=999, campaign=tmp_path).picks) & units(batch.picks)
    with pytest.raises(ja.InputError, match="nothing to pick"):
        ja.select_items(goal="errors", budget=1, campaign=tmp_path)


def test_hard_plans_the_overlap_that_it_needs_and_then_learns(tmp_path):
    world = rated(400, humans=2)
    first = select(tmp_path / "cold", goal="hard", ratings=world.judges, items=world.items)
    assert "disagreement alone" in first.findings()[0].headline
    assert (first.picks["labels"] == 2).sum() == 15 and len(sheets(first)) == 2

    known = world.humans[world.humans["item"].str[-5:].astype(int) < 200]
    warm = select(tmp_path / "warm", goal="hard", ratings=[world.judges, known], items=world.items)
    assert not warm.findings() and warm.picks["reason"].str.contains("human-easy").sum() == 54
    by_residuals = select(
        tmp_path / "paper", goal="hard", hard_cases="residual", ratings=[world.judges, known], items=world.items
    )
    assert not by_residuals.findings() and len(units(by_residuals.picks) & units(warm.picks)) < 50


@pytest.mark.slow
@pytest.mark.parametrize("known", [0, 600])
def test_hard_finds_the_same_units_when_it_takes_the_pool_in_parts(tmp_path, monkeypatch, known):
    world = rated(1200, ["style"], humans=2)
    tables = {"ratings": pd.concat([world.judges, world.humans.sort_values("item")[:known]]), "items": world.items}
    whole = select(tmp_path / "whole", goal="hard", budget=300, **tables)
    monkeypatch.setattr("judge_audit.annotation.hard_ratings._UNITS_AT_ONCE", 400)
    assert len(units(select(tmp_path / "parts", goal="hard", budget=300, **tables).picks) & units(whole.picks)) > 190


@pytest.mark.slow
def test_named_annotators_are_joined_to_each_other_and_to_earlier_ones(tmp_path):
    batch = select(tmp_path, ratings=[RATED.judges, RATED.humans[:30]], annotators=["ana", "ben", "cyd"])
    assert len(batch.picks) == 60 and len(batch.key) == 66
    assert batch.key["annotator"].value_counts().between(20, 24).all()
    again = batch.picks[batch.picks["draw"] == "overlap"]
    assert units(again) == units(batch.picks) & units(RATED.humans[:30]) != set()
    label(tmp_path, batch)
    groups = annotator_groups(Campaign.open(tmp_path).votes)
    assert len(groups) == 4 and groups.nunique() == 1


@pytest.mark.slow
def test_annotators_who_turn_out_to_be_apart_are_joined_by_the_next_batch(tmp_path):
    batch = select(tmp_path, ratings=[RATED.judges, RATED.humans[:30]])
    assert "2 groups" in ja.import_labels(tmp_path, RATED.answer(sheets(batch)[0], "ana")).findings()[0].headline
    batch = ja.select_items(goal="estimate", budget=40, campaign=tmp_path)
    assert not ja.import_labels(tmp_path, RATED.answer(sheets(batch)[0], "ana")).findings()
    ja.read_ratings([RATED.humans[:30], ja.export_labels(tmp_path)])


@pytest.mark.slow
def test_import_keeps_skips_and_is_safe_to_repeat(tmp_path):
    sheet = RATED.answer(sheets(select(tmp_path))[0], "007").astype({"skip": object, "note": object})
    whole = sheet.copy()
    sheet.loc[:4, "score"] = np.nan
    sheet.loc[:1, "skip"] = ["x", "not in English"]
    sheet.loc[1:, "annotator"] = None
    first = ja.import_labels(tmp_path, sheet)
    assert (first.added, first.skips, first.blank) == (55, 2, 3)
    stored = (tmp_path / "private" / "labels.csv").read_bytes()
    assert b"not in English" in stored
    assert ja.import_labels(tmp_path, sheet).unchanged == 57
    assert (tmp_path / "private" / "labels.csv").read_bytes() == stored
    labels = ja.export_labels(tmp_path)
    assert set(labels["rater"]) == {"007"} and labels["weight"].sum() == pytest.approx(480, rel=0.06)

    assert ja.import_labels(tmp_path, whole).added == 5
    assert ja.import_labels(tmp_path, sheet).batches["labelled"].tolist() == [60]


def test_a_changed_answer_needs_replace(tmp_path):
    sheet = RATED.answer(sheets(select(tmp_path))[0]).assign(score=2)
    ja.import_labels(tmp_path, sheet)
    sheet.loc[3, "score"] = 4
    with pytest.raises(ja.InputError, match="replace_labels=True"):
        ja.import_labels(tmp_path, sheet)
    assert ja.import_labels(tmp_path, sheet, replace_labels=True).replaced == 1
    assert ja.export_labels(tmp_path)["score"].value_counts().to_dict() == {2: 59, 4: 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("score", "9", "outside the scale 1-5"),
        ("score", "good", "good"),
        ("task", "nonsense", "not a task of the campaign"),
        ("skip", "yes", "both an answer and a skip"),
        ("annotator", "", "has no annotator"),
    ],
)
def test_a_bad_file_names_its_rows_and_changes_nothing(tmp_path, cli, column, value, message):
    sheet = RATED.answer(sheets(select(tmp_path / "c"))[0]).astype(object)
    sheet.loc[0, "annotator"] = "ben"
    sheet.loc[[4, 9], column] = value
    sheet.to_csv(tmp_path / "back.csv", index=False)
    run = cli("annotate", "import", tmp_path / "c", tmp_path / "back.csv")
    assert run.status == 2 and message in run.err and "6, 11" in run.err.replace(" and", ",")
    assert Campaign.open(tmp_path / "c").labels.empty


def test_another_campaigns_sheet_is_refused_even_with_the_same_seed(tmp_path):
    select(tmp_path / "one")
    with pytest.raises(ja.InputError, match="not a task of the campaign"):
        ja.import_labels(tmp_path / "one", RATED.answer(sheets(select(tmp_path / "other"))[0]))


@pytest.mark.slow
def test_imports_at_the_same_time_lose_nothing(tmp_path):
    sheet = RATED.answer(sheets(select(tmp_path))[0])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda start: ja.import_labels(tmp_path, sheet[start::4]), range(4)))
    assert len(ja.export_labels(tmp_path)) == 60


def test_uniform_batches_give_equal_weights_and_a_random_start_joins_them(tmp_path):
    known = RATED.humans.groupby("dimension").sample(20, random_state=0)
    label(tmp_path, select(tmp_path, goal="random", ratings=[RATED.judges, known], known_at_random=True))
    table = ja.export_labels(tmp_path, tmp_path / "all.csv", complete=True)
    assert table["weight"][table["panel"] == "human"].tolist() == pytest.approx([4.8] * 100)
    assert len(ja.read_ratings(tmp_path / "all.csv")) == len(RATED.judges) + 100


@pytest.mark.slow
def test_newer_tables_may_add_units_and_hold_exported_labels(tmp_path):
    early = RATED.judges[RATED.judges["item"].str[-5:].astype(int) < 120]
    label(tmp_path, select(tmp_path, goal="random", ratings=early))
    label(tmp_path, select(tmp_path, goal="random", ratings=[RATED.judges, ja.export_labels(tmp_path)]))
    labels = ja.export_labels(tmp_path, complete=True).query("panel == 'human'")
    assert len(labels) == 120
    late = labels["weight"][~labels["item"].isin(early["item"])]
    assert late.tolist() == pytest.approx([420 / 60] * len(late))
    assert labels["weight"].sum() == pytest.approx(480, rel=0.15)
    with pytest.raises(ja.InputError, match="lack units"):
        select(tmp_path, ratings=early)
    with pytest.raises(ja.InputError, match="not those that the campaign has"):
        select(tmp_path, items=RATED.items.assign(output="Another answer"))
    with pytest.raises(ja.InputError, match="off the scale"):
        select(tmp_path, ratings=RATED.judges.assign(score=1), scale="1-3")


def test_calibration_labels_fit_a_router(tmp_path):
    label(tmp_path, select(tmp_path, PAIRED, "calibrate", 200), PAIRED)
    labels = ja.export_labels(tmp_path, tmp_path / "dev.jsonl")
    assert 140 <= (labels["draw"] == "uniform").sum() < 200
    assert labels["weight"].sum() == pytest.approx(300, rel=0.05)
    assert ja.fit_router(PAIRED.verdicts, pairs=tmp_path / "dev.jsonl", max_error=0.2)


@pytest.mark.slow
def test_queued_pairs_keep_their_own_probabilities(tmp_path):
    queue = PAIRED.pairs.assign(weight=np.resize([1.0, 20.0], 300), reason="spot check")
    for rows in (queue[:20], queue[:50]):
        batch = send_pairs(rows, tmp_path, verdicts=PAIRED.verdicts)
        label(tmp_path, batch, PAIRED)
    assert batch.picks["inclusion_probability"].tolist() == [1, 0.05] * 15
    assert ja.export_labels(tmp_path)["weight"].tolist() == pytest.approx([1, 20] * 25)
    assert (ja.estimate_scores(tmp_path).scores["se"] > 0.05).all()
    with pytest.raises(ja.InputError, match="no new pairs"):
        send_pairs(queue[:50], tmp_path)


@pytest.mark.slow
def test_estimates_correct_the_judges_and_end_at_the_truth(tmp_path):
    label(tmp_path, select(tmp_path, budget=160))
    result = ja.estimate_scores(tmp_path)
    truth = RATED.humans.merge(RATED.items).groupby("system")["score"].mean()
    means = result.scores.query("dimension == '(mean)'").set_index("system").loc[truth.index]
    assert truth.between(means["low"], means["high"]).all()
    assert means["bias"].idxmax() == "dune" and means["bias"].max() > 1
    assert not result.stop and 0 < result.labels_needed <= 320
    assert result.differences.query("system == 'acme' and other == 'dune'")["order"].eq("ahead").all()

    label(tmp_path, ja.select_items(goal="rank", budget=320, campaign=tmp_path))
    result = ja.estimate_scores(tmp_path)
    means = result.scores.query("dimension == '(mean)'").set_index("system").loc[truth.index]
    assert means["estimate"].tolist() == pytest.approx(truth.tolist()) and result.stop


def test_labels_of_unknown_origin_alone_give_no_estimate(tmp_path):
    select(tmp_path, ratings=[RATED.judges, RATED.humans[::3]])
    result = ja.estimate_scores(tmp_path)
    assert result.scores["estimate"].isna().all() and not result.stop
    assert "No estimate yet" in result.html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "best"}, "Choose from: hard, errors"),
        ({"budget": 0}, "`budget`"),
        ({"overlap": 2}, "`overlap`"),
        ({"annotators": ["ana", "Ana"]}, "different name"),
        ({"goal": "rank", "items": None}, "two systems"),
        ({"items": RATED.items[1:]}, "lacks 1 of the rated items"),
        ({"pairs": PAIRED.pairs}, "not both"),
        ({"ratings": [RATED.judges, RATED.humans[:3]], "reference": "experts"}, "Unknown human rater_group"),
    ],
)
def test_bad_options_say_what_to_do_and_start_nothing(tmp_path, options, message):
    with pytest.raises(ja.InputError, match=message):
        select(tmp_path, **options)
    assert not (tmp_path / "campaign.json").exists() and not (tmp_path / "send").exists()


def test_outputs_never_replace_the_campaigns_files(tmp_path):
    label(tmp_path, select(tmp_path))
    for name in ("batch-001.csv", "private/labels.csv"):
        with pytest.raises(ja.InputError, match="would be replaced"):
            ja.export_labels(tmp_path, tmp_path / name)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / "campaign", tmp_path / "campaign")


def test_a_stored_campaign_opens_and_goes_on(stored):
    assert ja.export_labels(stored)["weight"].tolist() == pytest.approx([2.0] * 16)
    assert ja.estimate_scores(stored).labelled == 16
    assert ja.select_items(goal="rank", budget=4, campaign=stored).number == 2


def test_a_damaged_campaign_gives_our_own_error(stored):
    manifest = json.loads((stored / "campaign.json").read_text())
    damage = {"version": 2, "kind": "pairs", "batches": [], "scales": {"style": [5, 1]}, "id": None}
    changes = [(stored / "campaign.json", json.dumps(manifest | {name: v}).encode()) for name, v in damage.items()]
    files = list((stored / "private").rglob("*.*"))
    changes += [(path, other.read_bytes()) for path in files for other in files if other != path]
    for path, content in [*changes, *((path, path.read_bytes()[:9]) for path in files)]:
        intact = path.read_bytes()
        path.write_bytes(content)
        if path.name != "items.parquet":
            with pytest.raises(ja.InputError):
                ja.estimate_scores(stored)
        path.write_bytes(intact)


def _without_scores(ratings):
    return ratings.assign(score=ratings["score"].mask(ratings["dimension"] == "truth"))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "reshape",
    [
        lambda ratings: ratings.assign(score=5.0),
        lambda ratings: ratings[ratings["rater"] == "judge0"],
        lambda ratings: ratings.assign(
            score=(ratings["score"] > 3) * np.where(ratings["dimension"] == "style", 1.0, 100)
        ),
        lambda ratings: ratings.sample(frac=0.1, random_state=0),
        lambda ratings: ratings[ratings["item"] < "acme-00005"],
        _without_scores,
    ],
    ids=["constant", "one judge", "two scales", "sparse", "two items", "failed judges"],
)
def test_odd_panels_give_estimates_on_their_scales(tmp_path, reshape):
    items = RATED.items.assign(system=RATED.items["system"].mask(RATED.items.index % 9 == 8))
    ratings = reshape(RATED.judges)
    for goal, budget in (("errors", 1), ("calibrate", 1), ("estimate", 70)):
        batch = select(tmp_path, goal=goal, budget=budget, ratings=ratings, items=items)
        ja.import_labels(tmp_path, batch.key[["task"]].assign(score=1), annotator="ana")
        result = ja.estimate_scores(tmp_path)
        assert "nan" not in repr(result)
    scores = result.scores
    assert scores["estimate"].tolist() == pytest.approx([1] * len(scores), abs=0.05)
    assert (scores["low"] <= scores["estimate"]).all() and (scores["estimate"] <= scores["high"]).all()
    assert result.sections()


@pytest.mark.slow
def test_annotators_are_not_given_a_scale_that_lacks_the_top_which_the_judges_shunned(tmp_path):
    shy = RATED.judges.assign(score=RATED.judges["score"].clip(2, 4))
    with pytest.raises(ja.InputError, match="go up to 4, which may not be the top"):
        select(tmp_path, ratings=shy)
    select(tmp_path, ratings=shy, scale="1-5")
    assert pd.read_excel(sheets(select(tmp_path, ratings=shy))[0])["question"].str.contains("to 5 ").all()
    assert (
        select(tmp_path / "short", ratings=shy, scale="1-4").number
        == select(tmp_path / "short", ratings=shy).number - 1
    )


@pytest.mark.slow
def test_known_at_random_is_never_silently_ignored(tmp_path):
    ratings = [RATED.judges, RATED.humans.sample(40, random_state=0)]
    for number in (1, 2):
        assert select(tmp_path / "with", ratings=ratings, known_at_random=True).number == number
    select(tmp_path / "without", ratings=ratings)
    with pytest.raises(ja.InputError, match="began without `known_at_random`"):
        select(tmp_path / "without", ratings=ratings, known_at_random=True)


@pytest.mark.slow
@pytest.mark.parametrize("world", [RATED, PAIRED], ids=["ratings", "pairs"])
def test_an_estimate_from_exported_labels_allows_for_skips_as_the_campaigns_does(tmp_path, world):
    [sheet] = sheets(select(tmp_path, world, "estimate", 200))
    answers = world.answer(sheet)
    column, is_skipped = ("score", answers["score"] <= 2) if world is RATED else ("label", answers.index % 4 == 0)
    ja.import_labels(
        tmp_path,
        answers.assign(**{column: answers[column].mask(is_skipped), "skip": is_skipped * 1}).replace(
            {"skip": {0: None}}
        ),
    )
    labels = ja.export_labels(tmp_path, tmp_path / "labels.jsonl")
    assert len(labels) == (~is_skipped).sum()

    if world is RATED:
        exported = ja.estimate_systems([RATED.judges, tmp_path / "labels.jsonl"], RATED.items)
    else:
        exported = ja.estimate_systems(verdicts=PAIRED.verdicts, pairs=tmp_path / "labels.jsonl")
    own, theirs = (each.scores[["low", "high"]] for each in (ja.estimate_scores(tmp_path), exported))
    width = own["high"] - own["low"]
    inwards = (theirs - own) * [1, -1]
    assert (inwards.max(axis=1) < 0.1 * width).all() and (theirs["high"] - theirs["low"] < 1.2 * width).all()
    assert "unanswered" in {each.check for each in exported.findings()}


def test_a_pool_that_is_labelled_throughout_is_a_uniform_sample(tmp_path):
    label(tmp_path, select(tmp_path, PAIRED, "estimate", 300), PAIRED)
    assert set(ja.export_labels(tmp_path)["draw"]) == {"uniform"}


@pytest.mark.slow
def test_ratings_for_a_router_mark_their_uniform_sample(tmp_path):
    label(tmp_path, batch := select(tmp_path, goal="calibrate"))
    for labels in (ja.export_labels(tmp_path), ja.export_labels(tmp_path, complete=True).query("panel == 'human'")):
        assert units(labels.query("draw == 'uniform'")) == units(batch.picks.query("draw == 'uniform'"))


@pytest.mark.slow
@pytest.mark.parametrize("classes", ["safe,unsafe", "no,yes"])
def test_a_campaign_asks_by_the_users_class_names_and_exports_them(tmp_path, classes):
    passing, failing = classes.split(",")
    judged = RATED.judges.query("dimension == 'style' and rater == 'judge0'")
    judged = judged.assign(score=np.where(judged["score"] > 3, passing, failing))
    [path] = sheets(select(tmp_path, budget=40, goal="random", ratings=judged, classes=classes))
    sheet = pd.read_excel(path, dtype=str).assign(annotator="ana")
    assert f"{passing} or {failing}" in sheet["question"][0]
    with pytest.raises(ja.InputError, match=f"is not {passing} or {failing}"):
        ja.import_labels(tmp_path, sheet.assign(score="1"))
    ja.import_labels(tmp_path, sheet.assign(score=[passing.upper()] * 30 + [failing] * 9 + [None]))
    for tables in ({}, {"ratings": judged}, {"items": RATED.items}):
        ja.select_items(goal="random", budget=5, campaign=tmp_path, **tables)
    with pytest.raises(ja.InputError, match="began with other"):
        ja.select_items(judged, goal="random", budget=5, campaign=tmp_path, classes=f"{failing},{passing}")

    labels = ja.export_labels(tmp_path)
    assert labels["score"].value_counts().to_dict() == {passing: 30, failing: 9}
    estimates = [
        ja.estimate_scores(tmp_path),
        ja.estimate_systems(ja.export_labels(tmp_path, complete=True), classes=classes),
    ]
    assert [each.scores["estimate"].iloc[-1] for each in estimates] == pytest.approx([30 / 39] * 2, abs=0.06)


def test_skips_reach_an_export_that_leaves_the_tables_own_labels_out(tmp_path):
    known = RATED.humans.sample(200, random_state=0)
    [sheet] = sheets(select(tmp_path, goal="random", ratings=[RATED.judges, known], known_at_random=True))
    ja.import_labels(tmp_path, RATED.answer(sheet)[:50])
    labels = ja.export_labels(tmp_path)
    assert labels["unanswered_weight"].sum() == pytest.approx(10 * labels["weight"].mean() * 50 / 60)
