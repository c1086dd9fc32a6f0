"""Applying a router to recorded verdicts, beside pandas reading the same files. The data is simulated.

python -m experiments.speed.routing [PAIRS]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import judge_audit as ja
from experiments.speed import command_cost, cpu_seconds
from testbed.simulated_pairs import PRICES, panel

READ = "import sys, pandas; [pandas.read_csv(path) for path in sys.argv[1:]]"


def measure(size, folder):
    """CPU seconds of each way in, with those of pandas beside them."""
    dev, said = panel(500, seed=1)
    router = ja.fit_router(said, pairs=dev, prices=PRICES, max_error=0.1)
    frozen, pairs, verdicts, out = (folder / name for name in ("router.json", "pairs.csv", "verdicts.csv", "out.csv"))
    router.save(frozen)
    for table, path in zip(panel(size), (pairs, verdicts), strict=True):
        ja.write_table(table, path)
    repeats = 1 if size > 100_000 else 3
    ours, memory = command_cost(
        sys.executable,
        "-m",
        "judge_audit",
        "route",
        "apply",
        frozen,
        pairs,
        "--verdicts",
        verdicts,
        "--out",
        out,
        repeats=repeats,
    )
    rows = {
        "apply_router": (
            cpu_seconds(lambda: ja.apply_router(router, pairs, verdicts), repeats),
            cpu_seconds(lambda: (pd.read_csv(pairs), pd.read_csv(verdicts)), repeats),
        ),
        f"route apply, writing too ({memory:.1f} GB)": (
            ours,
            command_cost(sys.executable, "-c", READ, pairs, verdicts, repeats=repeats)[0],
        ),
    }
    table = pd.DataFrame(rows, index=["ours", "pandas reads"]).T
    return table.assign(ratio=table["ours"] / table["pandas reads"])


def small_batches():
    """Pairs a CPU second through `compare_batch`, by the size of the batch, and the time of one fit."""
    pairs, verdicts = panel(2048)
    fit = cpu_seconds(lambda: ja.fit_router(verdicts, pairs=pairs, prices=PRICES))
    router, rows = (
        ja.fit_router(verdicts, pairs=pairs, prices=PRICES).using(verdicts),
        pairs.to_dict("records"),
    )

    def rate(size):
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        return round(len(rows) / cpu_seconds(lambda: [router.compare_batch(batch) for batch in batches]))

    return {size: rate(size) for size in (1, 8, 64)}, fit


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{size:,} pairs, {6 * size:,} verdicts, in CPU seconds")
        print(measure(size, Path(scratch)).round(2).to_string())
    rates, fit = small_batches()
    print(f"Pairs a second by batch size: {rates}. Fitting on 2,048 pairs: {fit:.2f} s.")
