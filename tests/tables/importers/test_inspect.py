import json
import subprocess

import pytest
from pandas.testing import assert_frame_equal

from judge_audit import InputError, import_tables
from testbed.machine import ROOT, need
from tests.tables.importers.made import inspect_archive, inspect_log, write


@pytest.fixture
def samples(data):
    return lambda name: import_tables("inspect", data / "formats/inspect" / name)


def with_score(tmp_path, score, scorer="model_graded_qa"):
    log = inspect_log(count=1)
    log["samples"] = [log["samples"][0] | {"scores": {scorer: score}}]
    return import_tables("inspect", inspect_archive(tmp_path / "log.eval", log)).tables["ratings"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model_graded_fact.eval", "model_graded_fact.json"])
def test_a_model_graded_sample_names_its_judge(samples, name):
    [row] = samples(name).tables["ratings"].to_dict("records")
    assert (row["rater"], row["protocol"], row["score"]) == ("openai/gpt-4o-mini", "model_graded_fact", 1)


@pytest.mark.slow
def test_epochs_are_runs_and_a_rule_is_not_credited_to_the_model_under_test(samples):
    tables = samples("two_epochs.eval").tables
    assert tables["responses"][["item", "run", "score"]].to_numpy().tolist() == [
        ["popularity/1", "1", 0],
        ["popularity/2", "1", 1],
        ["popularity/1", "2", 1],
        ["popularity/2", "2", 1],
    ]
    assert set(tables["ratings"]["rater"]) == {"match"}
    assert not tables["items"].duplicated(["source_id", "output"]).any()


@pytest.mark.slow
def test_unscored_samples_give_items_and_no_zeros(samples):
    imported = samples("unscored.eval")
    assert (list(imported.tables), list(imported.skipped.values())) == (["items"], [10])


def test_the_judge_is_the_model_that_the_scorer_called(tmp_path):
    tables = import_tables("inspect", write(tmp_path / "log.json", inspect_log("student"))).tables
    assert (set(tables["ratings"]["rater"]), set(tables["items"]["system"])) == ({"judge"}, {"student"})


@pytest.mark.parametrize(
    ("value", "scores"),
    [
        *zip([*"CPIN", True, "7", 2.5], ([score] for score in (1, 0.5, 0, 0, 1, 7, 2.5)), strict=True),
        ([1, "I"], [1, 0]),
        ({"tone": 4, "facts": "C"}, [4, 1]),
    ],
)
def test_each_kind_of_value(tmp_path, value, scores):
    ratings = with_score(tmp_path, {"value": value}, "custom")
    assert (list(ratings["score"]), ratings["dimension"].is_unique) == (scores, True)


@pytest.mark.parametrize(
    "score",
    [
        {"value": float("nan")},
        {"value": "great"},
        {"value": "I", "explanation": "Grade not found in model output: "},
    ],
)
def test_a_score_that_is_none_is_missing_with_a_reason(tmp_path, score):
    assert with_score(tmp_path, score)[["score", "failure"]].isna().to_numpy().tolist() == [[True, False]]


def test_an_unknown_scorer_lists_the_real_ones(tmp_path):
    with pytest.raises(InputError, match="It has: 'model_graded_qa'"):
        import_tables("inspect", write(tmp_path / "log.json", inspect_log()), metric="match")


@pytest.mark.slow
def test_a_log_of_the_current_release_gives_what_its_own_reader_finds(tmp_path, cli):
    python = ROOT / ".tools/inspect/bin/python"
    need(python.exists(), "Inspect AI (.ci/setup-tables)")
    home = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    made = subprocess.check_output([python, ROOT / "experiments/inspect_log.py", tmp_path / "logs"], env=home)
    raters = {"model_graded_qa": "mockllm/strict", "model_graded_qa1": "mockllm/kind", "includes": "includes"}
    expected = {}
    for sample, epoch, scores in json.loads(made):
        key = f"sums/{sample}/mockllm/student", str(epoch)
        expected |= {(*key, "style", name): value for name, value in scores.pop("style").items()}
        expected |= {(*key, raters[n], "overall"): {"C": 1, "P": 0.5, "I": 0}.get(v, -1) for n, v in scores.items()}
    [archive], [text] = (tmp_path / "logs").glob("*.eval"), (tmp_path / "logs").glob("*.json")
    tables = import_tables("inspect", archive).tables
    assert tables["ratings"].set_index(["item", "run", "rater", "dimension"])["score"].fillna(-1).to_dict() == expected
    assert set(expected.values()) >= {-1, 0, 0.5, 1}
    assert tables["items"]["output"][0].startswith("2, bien sûr")
    assert_frame_equal(import_tables("inspect", [text, archive]).tables["ratings"], tables["ratings"])
    assert cli("import", "inspect", archive, "--out", tmp_path).status == 0
    run = cli("audit", tmp_path / "ratings.csv", "--items", tmp_path / "items.jsonl", "--out", tmp_path / "audit")
    assert run.status == 0, run.err
