"""The commands, and their reports."""

import json

import pandas as pd
import pytest

import judge_audit as ja
from tests.annotation.pools import paired, rated


@pytest.mark.slow
def test_two_rounds_from_the_command_line(tmp_path, cli, open_report, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = rated()
    hostile = "<script>alert(1)</script>"
    world.judges.to_csv("ratings.csv", index=False)
    world.items.replace({"system": {"acme": hostile}}).to_csv("items.csv", index=False)
    first = cli(
        "annotate",
        "select",
        "ratings.csv",
        "--items",
        "items.csv",
        "--goal",
        "estimate",
        "--budget",
        80,
        "--campaign",
        "c",
    )
    assert first.status == 0 and "80 units in 80 tasks" in first.out
    assert "no labels yet" in cli("annotate", "estimate", "c", "--out", "report").err
    for number, goal in ((1, None), (2, "rank")):
        if goal:
            assert cli("annotate", "select", "--goal", goal, "--budget", 80, "--campaign", "c").status == 0
        world.answer(f"c/send/batch-00{number}.xlsx").drop(columns="annotator").to_excel("back.xlsx", index=False)
        assert "Imported 80 labels" in cli("annotate", "import", "c", "back.xlsx", "--annotator", "ana").out

    assert "160 rows" in cli("annotate", "labels", "c", "--out", "labels.csv").out
    assert cli("audit", "ratings.csv", "labels.csv", "--out", "audit").status == 0
    assert "to settle the whole order" in cli("annotate", "estimate", "c", "--out", "report").out
    summary = json.loads((tmp_path / "report" / "summary.json").read_text())
    assert (summary["labelled"], summary["stop"]) == (160, False)
    assert len(pd.read_csv("report/differences.csv")) == 18
    page = open_report(tmp_path / "report" / "report.html")
    assert f"{hostile} has the highest human score" in page.inner_text("#findings")


@pytest.mark.slow
def test_replay_compares_each_goal_with_random_sampling(tmp_path, cli):
    world = rated(humans=2)
    pd.concat([world.judges, world.humans[50:]]).to_csv(tmp_path / "ratings.csv", index=False)
    world.items.to_csv(tmp_path / "items.csv", index=False)
    tables = tmp_path / "ratings.csv", "--items", tmp_path / "items.csv"
    run = cli("annotate", "replay", *tables, "--repeats", 8, "--batches", 2, "--out", tmp_path / "out")
    assert run.status == 0 and "“errors” beats random" in run.out and "“estimate” beats random" in run.out
    curves = pd.read_csv(tmp_path / "out" / "curves.csv")
    assert curves.groupby("goal")["strategy"].nunique().to_dict() == {
        "calibrate": 2,
        "errors": 2,
        "estimate": 3,
        "hard": 2,
        "rank": 3,
    }
    assert (tmp_path / "out" / "report.html").read_text().count("<svg") == 5


@pytest.mark.slow
def test_replay_on_pairs_says_what_it_could_not_check():
    world = paired()
    pairs = world.labelled.drop(columns=["human_votes", "model_a", "model_b"])
    pairs.loc[:49, "label"] = None
    replay = ja.replay_selection(pairs=pairs, verdicts=world.verdicts, repeats=6, batches=2)
    assert set(replay.not_checked) == {"rank"} and replay.units == 250
    assert "“errors” beats random sampling" in replay.html()
    with pytest.raises(ja.InputError, match="at least 20 units"):
        ja.replay_selection(pairs=world.pairs, verdicts=world.verdicts)
