"""`rate` and `compare` as commands, and what survives when one is killed."""

import os
import random
import signal
import subprocess
import sys

import pandas as pd
import pytest

from testbed.judges import fails, says

# One interpreter imports the library, then forks a run for each line that it reads. A run sends itself
# SIGKILL a moment after its nth call begins, so that a busy machine cannot make the kill come late.
FORKER = """
import asyncio, itertools, os, signal, sys, zlib, judge_audit as ja, judge_audit.judges.engines.function

async def judge(prompt):
    print("call", zlib.crc32(prompt.encode()), flush=True)
    if next(calls) == int(nth):
        asyncio.get_running_loop().call_later(float(moment), os.kill, os.getpid(), signal.SIGKILL)
    await asyncio.sleep(zlib.crc32(prompt.encode()) % 50 / 1000)
    if "<response" not in prompt:
        return f"Reference {zlib.crc32(prompt.encode())}"
    p = zlib.crc32(prompt.encode()) / 2**32
    return {"A": p, "B": 1 - p, "1": p, "5": 1 - p}

ja.read_pairs("pairs.csv")
for name, nth, moment in map(str.split, sys.stdin):
    if not os.fork():
        calls, settings = itertools.count(1), {"limits": ja.Limits(concurrency=4), "revision": "1"}
        judged = ja.compare("pairs.csv", judge, protocols=["direct", "reference"], store=name, **settings)
        judged.save(name + ".csv")
        os._exit(0)
    print("status", os.wait()[1], flush=True)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_run_killed_twenty_times_ends_as_an_unbroken_one(tmp_path):
    texts = {name: [f"{name} {i}" for i in range(80)] for name in ("pair", "prompt", "response_a", "response_b")}
    pd.DataFrame(texts).to_csv(tmp_path / "pairs.csv", index=False)
    draw = random.Random(0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", FORKER], cwd=tmp_path, **pipes) as forker:

        def run(name, kill_after=0):
            forker.stdin.write(f"{name} {kill_after} {draw.uniform(0, 0.02)}\n")
            calls = []
            while (line := forker.stdout.readline().split())[0] == "call":
                calls.append(line[1])
            assert int(line[1]) == (signal.SIGKILL if kill_after else 0)
            return calls

        unbroken = run("unbroken")
        runs = [run("killed", draw.randint(1, 10)) for _ in range(20)] + [run("killed")]

    assert len(unbroken) == 400
    for number, calls in enumerate(runs):
        later = {call for each in runs[number + 1 :] for call in each}
        assert len(later.intersection(calls)) <= 4
    assert (tmp_path / "killed.csv").read_text() == (tmp_path / "unbroken.csv").read_text()


@pytest.fixture
def compare(cli, mock_server, pairs, tmp_path):
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    return lambda *more: cli("compare", tmp_path / "pairs.csv", "--model", "m", "--base-url", mock_server.url, *more)


def test_a_capped_run_exits_with_3_and_the_same_command_finishes_it(compare, tmp_path):
    options = ["--out", tmp_path / "verdicts.csv", "--max-calls", 3]
    assert compare(*options).status == 3
    assert pd.read_csv(tmp_path / "verdicts.csv")["verdict"].count() == 3
    assert compare(*options).status == 0
    assert pd.read_csv(tmp_path / "verdicts.csv")["verdict"].tolist() == ["a", "a", "b", "b"]


def test_a_dry_run_sends_and_writes_nothing(compare, mock_server, tmp_path):
    run = compare("--dry-run", "--protocols", "direct,reference", "--price-call", 0.5, "--out", tmp_path / "v.csv")
    assert "10 calls" in run.out
    assert "costing 5" in run.out
    assert not mock_server.requests
    assert not (tmp_path / "v.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "verdicts.doc"], "verdicts.doc"),
        (["--dry-run", "--protocols", "fast"], "direct, reference, stepwise"),
        (["--dry-run", "--engine", "gpu"], "'vllm'"),
        (["--dry-run", "--max-cost", 1], "--price-in"),
        (["--dry-run", "--store", "mysql://127.0.0.1/x"], "postgresql"),
        ([], "--out"),
    ],
)
def test_bad_usage_is_refused_before_any_call(compare, mock_server, options, message):
    run = compare(*options)
    assert (run.status, mock_server.requests) == (2, [])
    assert message in run.err


def test_an_output_that_is_the_input_is_refused_before_any_call(compare, mock_server, tmp_path):
    run = compare("--out", tmp_path / "pairs.csv")
    assert (run.status, mock_server.requests, "also an input" in run.err) == (2, [], True)


def test_options_reach_the_server(cli, mock_server, items, tmp_path):
    mock_server.answer = lambda prompt: says("Score:", " ", {"4": 0.5, "2": 0.25})
    items.rename(columns={"output": "summary"}).to_csv(tmp_path / "items.csv", index=False)
    options = [
        "--base-url",
        mock_server.url,
        "--temperature",
        0.5,
        "--engine-option",
        "top_p=0.9",
        "--repeats",
        2,
    ]
    options += ["--model", "m", "--model", "n", "--column", "output=summary", "--out", tmp_path / "r.jsonl"]
    assert cli("rate", tmp_path / "items.csv", "--rubric", "fluency,coherence", *options).status == 0
    assert {(request["temperature"], request["top_p"]) for request in mock_server.requests} == {(0.5, 0.9)}
    assert len({(request["model"], request["seed"]) for request in mock_server.requests}) == 16
    assert pd.read_json(tmp_path / "r.jsonl", lines=True)["expected"].tolist() == pytest.approx([10 / 3] * 16)


def test_a_run_in_which_every_request_is_rejected_does_not_exit_as_done(cli, mock_server, tmp_path):
    mock_server.answer = lambda prompt: fails(400)
    (tmp_path / "pairs.csv").write_text("pair,prompt,response_a,response_b\n1,Why?,Yes,No\n")
    result = cli(
        "compare", tmp_path / "pairs.csv", "--model", "mock", "--base-url", mock_server.url, "--out", tmp_path / "v.csv"
    )
    assert (result.status, result.err) == (2, "Error: The server rejected every request, for the reasons above.\n")
