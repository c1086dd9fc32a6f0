"""Kill `judge-audit compare` 20 times with SIGKILL, on a real model in float32, and set it beside an unbroken run."""

import multiprocessing
import random
import sqlite3
import tempfile
import time
from contextlib import chdir, closing

import pandas as pd
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM  # noqa: F401  (imported once for all runs)

import judge_audit.judges.jobs  # noqa: F401
from judge_audit import cli
from testbed.machine import DATA

KILLS = 20


def stored(name):
    try:
        with closing(sqlite3.connect(f"file:{name}?mode=ro", uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM calls").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def start(name):
    command = ["compare", "pairs.jsonl", "--store", name, "--out", f"{name}.csv", "--concurrency", "2"]
    command += ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--engine", "transformers", "--dtype", "float32"]
    command += ["--protocols", "direct,stepwise,reference", "--max-tokens", "12"]
    run = multiprocessing.get_context("fork").Process(target=cli.main, args=[command])
    run.start()
    return run


def main():
    pairs = pd.read_json(DATA / "pairs/llmbar/pairs.jsonl.gz", lines=True)
    short = pairs[(pairs["prompt"] + pairs["response_a"] + pairs["response_b"]).str.len() < 200]
    draw, counts = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        short.sample(10, random_state=0).to_json("pairs.jsonl", orient="records", lines=True)
        start("unbroken").join()
        for goal in sorted(draw.sample(range(1, stored("unbroken") - 15), KILLS)):
            goal, run = max(goal, stored("killed") + 1), start("killed")
            while stored("killed") < goal and run.is_alive():
                time.sleep(0.05)
            time.sleep(draw.uniform(0, 0.3))
            run.kill()
            run.join()
            if run.exitcode < 0:
                counts.append(stored("killed"))
        print(f"Killed {len(counts)} times, with these calls stored: {counts}", flush=True)
        start("killed").join()
        unbroken, killed = pd.read_csv("unbroken.csv"), pd.read_csv("killed.csv")
    pd.testing.assert_frame_equal(unbroken, killed, atol=1e-4, rtol=0)
    gap = (unbroken.select_dtypes("number") - killed.select_dtypes("number")).abs().max().max()
    print(f"The tables agree, to {gap:.1e}.")


if __name__ == "__main__":
    main()
