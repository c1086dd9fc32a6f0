"""Splitting and joining, and what is refused before Ray starts."""

import json
from importlib.util import find_spec
from socket import gethostname

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.cluster import jobs, parts, run, worker
from testbed.machine import need
from testbed.service import made_up_pair

COLUMNS = ("pair", "prompt", "response_a", "response_b", "reference", "history")


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr("judge_audit.cluster.run.ray_session", lambda *_: pytest.fail("Ray was started."))
    monkeypatch.setattr(parts, "_READ", 7)
    monkeypatch.setattr(parts, "_JOINED", 11)


@pytest.fixture
def pairs():
    frame = pd.DataFrame({**made_up_pair(number), "prompt": f"é {number % 9}"} for number in range(40))
    return frame.assign(history=[[{"role": "user", "content": "Hi"}] if n == 30 else None for n in range(40)])


@given(st.lists(st.integers(0, 12), min_size=1, max_size=200), st.integers(1, 5))
def test_parts_are_even_and_only_a_large_group_is_cut(prefixes, workers):
    assigned, size = parts.assign(np.array(prefixes), workers), -(-len(prefixes) // (4 * workers))
    groups = pd.Series(assigned).groupby(prefixes).agg(["size", "nunique"])
    assert (groups["nunique"] == -(-groups["size"] // size)).all()
    assert np.bincount(assigned).max() < 2 * size


def test_a_folder_in_the_users_shape_is_split_and_joined_in_order(pairs, tmp_path):
    (tmp_path / "in").mkdir()
    theirs = pairs.rename(columns={"pair": "ID", "prompt": " Prompt"})
    theirs[:25].drop(columns="history").to_parquet(tmp_path / "in" / "0.parquet")
    theirs[25:].to_parquet(tmp_path / "in" / "1.parquet")
    theirs.to_parquet(tmp_path / "in" / "_unfinished.parquet")
    table = parts.Input(ja.Table(tmp_path / "in", columns={"pair": "ID"}), ja.read_pairs, COLUMNS)
    found = parts.survey(table)
    assert found.digest == parts.survey(parts.Input(pairs, ja.read_pairs, COLUMNS)).digest
    assert found.digest != parts.survey(parts.Input(pairs[::-1], ja.read_pairs, COLUMNS)).digest

    parts.split(table, parts.assign(found.prefixes, 1), tmp_path / "parts")
    files = sorted((tmp_path / "parts").iterdir())
    assert len(files) > 2 and sum(pd.read_parquet(path)["prompt"].nunique() for path in files) == 9
    for name in ("out.parquet", "out.jsonl.gz"):
        parts.join(files, 40, tmp_path / name)
        pd.testing.assert_frame_equal(
            ja.read_pairs(tmp_path / name)[pairs.columns], ja.read_pairs(pairs)[pairs.columns]
        )


def test_a_worker_reports_what_each_part_spent_and_missed(pairs, tmp_path):
    parts.split(parts.Input(pairs, ja.read_pairs, COLUMNS), np.arange(40) // 30, tmp_path / "in")
    stage = jobs._judging(ja.compare, ja.Judge.from_function(lambda prompt: "A"), {})
    orders = worker.Orders(
        stage, tmp_path / "in", tmp_path / "out", ":memory:", ja.Limits(max_calls=70), 1, tmp_path, gethostname()
    )
    reports = map(worker.Worker(orders), [{"part": "000.parquet"}, {"part": "001.parquet"}])
    assert [json.loads(each["report"])["spent"]["calls"] for each in reports] == [60, 10]
    assert run._tally(sorted((tmp_path / "out").iterdir())) == (80, {"capped": 10}, 10)


@pytest.mark.slow
def test_bad_input_is_refused_before_ray_starts(cli, pairs, mock_server, tmp_path):
    need(find_spec("ray"), "the ray extra")
    cases = [
        (pairs.assign(pair=pairs["pair"].replace("p39", "p0")), "out.parquet", "Row 40 has the same pair"),
        (pairs.assign(pair=pairs["pair"].replace("p39", "")), "out.parquet", "from row 36 on"),
        (pairs.assign(history=[[{"said": "Hi"}]] * 40), "out.parquet", "role and content"),
        (pairs.drop(columns="prompt"), "out.parquet", "prompt"),
        (pairs[:0], "out.parquet", "no rows"),
        (pairs, "in.parquet", "also an input"),
        (pairs, "out.pdf", "must end in"),
    ]
    options = ["--model", "m", "--base-url", mock_server.url, "--ray", "local"]
    for frame, out, words in cases:
        frame.to_parquet(tmp_path / "in.parquet")
        run = cli("compare", tmp_path / "in.parquet", *options, "--out", tmp_path / out)
        assert run.status == 2 and words in run.err
    assert "input's folder" in cli("compare", tmp_path, *options, "--out", tmp_path / "out.parquet").err
    with pytest.raises(ja.InputError, match="source column"):
        ja.rate_on_ray(pd.DataFrame({"item": ["x"], "output": "y"}), len, "summary", out=tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("address", "settings", "gpus"),
    [
        ("auto", {}, 1),
        ("auto", {"engine": "vllm", "options": {"tensor_parallel_size": 2}}, 2),
        ("auto", {"engine": "transformers"}, 0),
        ("local", {}, 0),
    ],
)
def test_a_head_with_no_gpu_leaves_the_engine_to_workers_and_asks_for_theirs(
    address, settings, gpus, tmp_path, monkeypatch
):
    asked = []
    monkeypatch.setattr(run, "_has_gpus", lambda: False)
    monkeypatch.setattr(
        run.Cluster, "run", lambda self, _, stages, *__: asked.extend((self._gpus(s), s) for s in stages)
    )
    ja.compare_on_ray("pairs.csv", str(tmp_path), out="out.csv", address=address, **settings)
    ((found, stage),) = asked
    assert (found, stage.identity[1]["engine"]) == (gpus, settings.get("engine", "auto"))
