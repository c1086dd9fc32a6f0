"""A leaderboard with intervals beside evalica's bootstrap, and the `estimate` command. Simulated data.

    python -m experiments.speed.estimate [RESAMPLES]

evalica's default is 1,000 resamples and a jackknife. It is timed with a few percentile resamples, which is far less.
"""

import sys
import tempfile
from pathlib import Path

from experiments.speed import command_cost, cpu_seconds  # isort: skip (it pins the threads first)

import evalica
import numpy as np

import judge_audit as ja
from testbed.system_trials import battles, pass_fail


def against_evalica(size, models, resamples):
    rng = np.random.default_rng(0)
    strengths = {f"model-{number}": strength for number, strength in enumerate(rng.normal(0, 0.7, models))}
    verdicts, pairs = battles(strengths, size, rng, prompts=size // 10)
    sides = pairs["model_a"].tolist(), pairs["model_b"].tolist()
    winners = verdicts["verdict"].map({"a": evalica.Winner.X, "b": evalica.Winner.Y}).tolist()

    def theirs():
        evalica.bootstrap(evalica.bradley_terry, *sides, winners, n_resamples=resamples, bootstrap_method="percentile")

    ours = cpu_seconds(lambda: ja.estimate_systems(verdicts=verdicts, pairs=pairs), 1)
    print(f"{size:,} verdicts on {models} models: {ours:.2f} s")
    print(f"evalica, {resamples} resamples: {cpu_seconds(theirs, 1):.2f} s", flush=True)


def command(prompts):
    ratings, items, _ = pass_fail({"new": 0.8, "old": 0.8}, prompts, np.random.default_rng(0), 150)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ratings.to_csv(folder / "ratings.csv", index=False)
        items.to_csv(folder / "items.csv", index=False)
        options = (
            folder / "ratings.csv",
            "--items",
            folder / "items.csv",
            "--compare",
            "new=old",
            "--out",
            folder / "out",
        )
        seconds, memory = command_cost(sys.executable, "-m", "judge_audit", "estimate", *options, repeats=1)
    print(f"`estimate --compare` on {2 * prompts:,} items: {seconds:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    against_evalica(2000, 6, 1000)
    against_evalica(1_000_000, 200, int(sys.argv[1]) if sys.argv[1:] else 10)
    for prompts in (500, 500_000):
        command(prompts)
