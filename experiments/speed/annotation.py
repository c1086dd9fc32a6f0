"""Selecting from 100,000 and from a million units, and our estimator beside ppi-python's. Simulated data."""

import sys
import tempfile
from pathlib import Path

from experiments.speed import command_cost, cpu_seconds  # isort: skip (it pins the threads first)

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy import sparse

from judge_audit.measure.ppi import Sample, powered_means, tune_power

DIMENSIONS, JUDGES, SYSTEMS, KNOWN = 4, 5, 20, 1000


def write_pool(folder, units):
    """Five judges on every unit, and two humans on a thousand of them."""
    rng, size = np.random.default_rng(0), units // DIMENSIONS
    number = pd.Series(np.arange(size))
    items = pd.DataFrame({"item": "item-" + number.astype(str), "system": (number % SYSTEMS).astype(str)})
    items = items.assign(source_id=number // SYSTEMS, source="A question. " * 8, output="An answer. " * 20)
    parts = []
    for dimension in range(DIMENSIONS):
        quality = rng.normal(3 + number % SYSTEMS / SYSTEMS, 0.8)
        for rater in range(JUDGES + 2):
            score = rng.normal(quality, 0.7).round().clip(1, 5)
            panel, rows = ("llm", size) if rater < JUDGES else ("human", KNOWN // DIMENSIONS)
            names = {"dimension": f"d{dimension}", "rater": f"r{rater}", "panel": panel}
            parts.append(items[["item"]].assign(**names, score=score).sample(rows, random_state=dimension))
    pd.concat(parts).to_parquet(folder / "ratings.parquet", index=False)
    items.to_parquet(folder / "items.parquet")


def select_cost(folder, goal):
    tables = folder / "ratings.parquet", "--items", folder / "items.parquet"
    options = "--goal", goal, "--budget", 200, "--campaign", folder / goal
    return command_cost(sys.executable, "-m", "judge_audit", "annotate", "select", *tables, *options, repeats=1)


def against_ppi_python(size, labelled):
    """An interval for each system's mean, from the same predictions and labels."""
    rng = np.random.default_rng(0)
    truth, system, known = rng.normal(0, 0.1, size), np.arange(size) % SYSTEMS, np.arange(size) < labelled
    judged, labels = truth + rng.normal(0, 0.1, size), np.where(known, truth, np.nan)

    def ours():
        members = sparse.csr_array((np.full(size, SYSTEMS / size), (system, np.arange(size))))
        weights = known * size / labelled
        tuned = tune_power(labels, judged, weights)
        nothing = np.zeros(size)
        spread, cluster = nothing + np.nanstd(labels - tuned), np.arange(size)
        sample = Sample(labels, tuned, weights, spread, cluster, nothing == 0, nothing, nothing + 1, nothing)
        powered_means(members, sample).bounds(0.025)

    def theirs():
        for own in (system == each for each in range(SYSTEMS)):
            ppi_mean_ci(truth[own & known], judged[own & known], judged[own & ~known], 0.05)

    return cpu_seconds(ours), cpu_seconds(theirs)


def main():
    for size, labelled in ((2000, 400), (1_000_000, 2000)):
        ours, theirs = against_ppi_python(size, labelled)
        print(f"{size:,} units: {ours:.4f} s, ppi-python {theirs:.4f} s, {theirs / ours:.1f}×")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for folder, units in ((small, 100_000), (large, 1_000_000)):
            write_pool(Path(folder), units)
        for goal in sys.argv[1:] or ("hard", "errors", "estimate", "rank", "calibrate"):
            (few, _), (many, memory) = select_cost(Path(small), goal), select_cost(Path(large), goal)
            print(f"{goal}: {few:.1f} s for 100,000, {many:.1f} s and {memory:.2f} GB for a million, {many / few:.1f}×")


if __name__ == "__main__":
    main()
