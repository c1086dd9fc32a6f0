"""Kill `judge-audit compare` 20 times with SIGKILL, on a real model in float32, and set it beside an unbroken run."""

import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pandas as pd

from experiments import DATA

KILLS = 20


def stored(path):
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM calls").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def start(folder, name):
    command = [sys.executable, "-m", "judge_audit", "compare", "pairs.jsonl", "--store", name, "--out", f"{name}.csv"]
    command += ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--engine", "transformers", "--dtype", "float32"]
    command += ["--protocols", "direct,stepwise,reference", "--max-tokens", "16", "--concurrency", "4"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def new_calls(run):
    return int(re.search(r"(\d+) new calls", run.communicate()[0])[1])


def main():
    pairs = pd.read_json(DATA / "pairs/llmbar/pairs.jsonl.gz", lines=True)
    length = (pairs["prompt"] + pairs["response_a"] + pairs["response_b"]).str.len()
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pairs[length < 400].sample(20, random_state=0).to_json(folder / "pairs.jsonl", orient="records", lines=True)
        total, counts = new_calls(start(folder, "unbroken")), []
        for goal in sorted(draw.sample(range(1, total - 20), KILLS)):
            goal, run = max(goal, stored(folder / "killed") + 1), start(folder, "killed")
            while stored(folder / "killed") < goal and run.poll() is None:
                time.sleep(0.05)
            time.sleep(draw.uniform(0, 0.3))
            run.kill()
            if run.wait() < 0:
                counts.append(stored(folder / "killed"))
        last = new_calls(start(folder, "killed"))
        unbroken, killed = (pd.read_csv(folder / f"{name}.csv") for name in ("unbroken", "killed"))
    pd.testing.assert_frame_equal(unbroken, killed, atol=1e-4, rtol=0)
    gap = (unbroken.select_dtypes("number") - killed.select_dtypes("number")).abs().max().max()
    print(f"Unbroken: {total} calls. Killed {len(counts)} times, with these calls stored: {counts}.")
    print(f"The last run made {last} calls. The tables agree, to {gap:.1e}.")


if __name__ == "__main__":
    main()
