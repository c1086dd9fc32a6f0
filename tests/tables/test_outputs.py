"""A command replaces only its own earlier output, and never with a less complete one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs, simulate_responses
from judge_audit.demo.panel import simulate_panel
from testbed.judges import fails, mock_server, says  # noqa: F401
from testbed.machine import ROOT

LABELS = "item,rater,panel,score\nq1,ana,human,4\n"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (pairs, verdicts), (ratings, items) = simulate_pairs(30), simulate_panel(sources=24)
    tables = {"pairs": pairs, "verdicts": verdicts, "items": items[:4], "responses": simulate_responses(30, 30)}
    for name, table in tables.items():
        ja.write_table(table, folder / f"{name}.jsonl")
    ja.fit_router(verdicts, pairs=pairs).save(folder / "router.json")
    shutil.copy(ROOT / "tests" / "stored" / "predictor-1.json", folder / "predictor.json")
    ja.compress_benchmark(tables["responses"], size=5).save(folder / "form.csv")
    ja.select_items(ratings, items=items, goal="errors", budget=5, campaign=folder / "campaign")
    return folder


@pytest.fixture
def run(inputs, cli, mock_server, monkeypatch):  # noqa: F811
    monkeypatch.chdir(inputs)
    mock_server.answer = lambda prompt: says({"A": 0.9, "B": 0.1} if "<response_A>" in prompt else {"4": 1})
    judge = f"--model m --base-url {mock_server.url} --retries 0"
    return lambda command, out, *more: cli(*command.format(judge=judge).split(), "--out", out, *more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("rate items.jsonl {judge} --rubric correctness", "out.csv"),
        ("compare pairs.jsonl {judge}", "out.csv"),
        ("route apply router.json pairs.jsonl --verdicts verdicts.jsonl", "out.csv"),
        ("route fit verdicts.jsonl --pairs pairs.jsonl", "out.json"),
        ("predict predictor.json items.jsonl", "out.csv"),
        ("bench compress responses.jsonl --size 5", "out.csv"),
        ("bench score form.csv responses.jsonl", "out.csv"),
        ("annotate labels campaign --complete", "out.csv"),
    ],
)
def test_a_command_replaces_its_own_file_and_no_other(command, name, run, tmp_path, mock_server):  # noqa: F811
    out = tmp_path / name
    out.write_text(LABELS)
    refused = run(command, out)
    assert (refused.status, out.read_text(), mock_server.requests) == (2, LABELS, [])
    assert "would be lost" in refused.err
    out.unlink()
    assert [run(command, out).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("added", ["row", "column"])
def test_what_a_person_added_to_an_output_is_kept(added, run, tmp_path):
    rate, out = "rate items.jsonl {judge} --rubric correctness", tmp_path / "ratings.csv"
    run(rate, out)
    table = pd.read_csv(out)
    table = pd.concat([table, table[:1].assign(rater="ana", panel="human")]) if added == "row" else table.assign(mine=1)
    table.to_csv(out, index=False)
    before = out.read_bytes()
    assert (run(rate, out).status, out.read_bytes()) == (2, before)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["rate items.jsonl {judge} --rubric correctness", "compare pairs.jsonl {judge}"])
def test_a_finished_table_outlives_a_rerun_with_the_server_down(command, run, tmp_path, mock_server):  # noqa: F811
    out = tmp_path / "out.csv"
    assert run(command, out).status == 0
    finished = out.read_bytes()
    mock_server.answer = lambda prompt: fails(503)
    rerun = run(command, out, "--store", tmp_path / "another-store.db")
    assert rerun.status != 0 and out.read_bytes() == finished


def test_a_first_batch_never_replaces_a_file_of_its_name(tmp_path):
    ratings, items = simulate_panel(sources=24)
    (mine := Path(tmp_path, "batch-001.csv")).write_text(LABELS)
    with pytest.raises(ja.InputError, match=r"batch-001\.csv"):
        ja.select_items(ratings, items=items, goal="errors", budget=5, campaign=tmp_path)
    assert mine.read_text() == LABELS and not (tmp_path / "campaign.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lacking", "message"),
    [("judge", "lack answers by steady"), ("label", "lack .*human"), ("source", "differ in source")],
)
def test_a_later_batch_refuses_tables_that_hold_less(lacking, message, tmp_path):
    ratings, items = simulate_panel(sources=24)
    ratings = ratings.drop(columns="text_digest")
    settings = {"goal": "errors", "budget": 5, "campaign": tmp_path}
    ja.select_items(ratings, items=items, **settings)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    later = {
        "judge": (ratings[ratings["rater"] != "steady"], items),
        "label": (ratings.drop(index=ratings.index[ratings["panel"] == "human"][0]), items),
        "source": (ratings, items.assign(source=items["source"] + " More.")),
    }[lacking]
    with pytest.raises(ja.InputError, match=message):
        ja.select_items(later[0], items=later[1], **settings)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
