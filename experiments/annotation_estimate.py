"""The `estimate` goal against random sampling: squared error, coverage, useless judges, and ppi-python.

    python -m experiments.annotation_estimate [REPLAYS]

Both arms estimate the mean of the same finite pool, drawing without replacement. So random sampling's squared
error is known exactly: S² (1/n − 1/N).
"""

import sys

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

import judge_audit as ja
from judge_audit.annotation.loading import read_material
from judge_audit.annotation.simulation import Simulation
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN
from testbed.machine import DATA
from testbed.system_trials import campaign_scores

FOLDER = DATA / "ratings" / "summeval"


def simulation_of(ratings, items):
    return Simulation.of(read_material(ratings, items, None, None, "expert", "1-5"))


def means_after(simulation, goal, batches, rng, this_pool=True):
    *_, last = simulation.play(goal, batches, rng)
    return last, campaign_scores(last, this_pool).estimate


def replay(name, simulation, batches, replays):
    rng, pool, truth = np.random.default_rng(0), simulation.start.pool, simulation.true_means
    squares, covered = [], []
    for _ in range(replays):
        _, means = means_after(simulation, "estimate", batches, rng)
        low, high = means.bounds(0.025)
        squares.append((means.value - truth) ** 2)
        covered.append((low <= truth) & (truth <= high))
    table = pool.targets.names.assign(mse=np.mean(squares, axis=0), covered=np.mean(covered, axis=0))
    whole = table[(table["system"] == ALL_SYSTEMS) & (table["dimension"] != MEAN)]
    labels = sum(batches) / len(whole)
    at_random = [simulation.truth[part].var(ddof=1) * (1 / labels - 1 / 1600) for part in pool.slices]
    ratios = whole["mse"].to_numpy() / at_random
    systems = table["covered"][table["system"] != ALL_SYSTEMS]
    print(
        f"{name}, {replays} replays: squared error {ratios.mean():.3f} of random {ratios.round(2)}; "
        f"coverage of dimensions {whole['covered'].mean():.3f} (lowest {whole['covered'].min():.3f}), "
        f"of systems {systems.mean():.3f} (lowest {systems.min():.3f})",
        flush=True,
    )


def against_ppi_python(ratings):
    """One uniform sample of 100 per dimension, 100 times, with the panel's mean as the only judge."""
    panel = ratings.query("panel == 'llm'").groupby(["item", "dimension"], as_index=False)["score"].mean()
    simulation = simulation_of([panel.assign(rater="panel"), ratings.query("panel == 'human'")], None)
    rng, pool, gaps, widths = np.random.default_rng(0), simulation.start.pool, [], []
    for _ in range(100):
        last, means = means_after(simulation, "random", [400], rng, this_pool=False)
        for index, part in enumerate(pool.slices):
            labels, judged = last.labels[part], pool.panel[part]
            known = ~np.isnan(labels)
            data = labels[known], judged[known], judged[~known]
            gaps.append((means.value[index] + 0.5 - ppi_mean_pointestimate(*data)[0]) / means.se[index])
            widths.append(np.ptp(means.bounds(0.025), axis=0)[index] / np.ptp(ppi_mean_ci(*data, 0.05)))
    print(
        f"Ours less ppi-python's, in standard errors: mean {np.mean(gaps):+.2f}, "
        f"median size {np.median(np.abs(gaps)):.2f}. Our interval over theirs: median {np.median(widths):.2f}"
    )


def main(replays=1000):
    ratings, items = ja.read_ratings(FOLDER / "ratings.csv.gz"), ja.read_items(FOLDER / "items.jsonl.gz")
    real = simulation_of(ratings, items)
    replay("400 per dimension, one batch", real, [1600], replays)
    replay("200 in all, one batch", real, [200], replays)
    for name, rows in ratings.groupby("dimension"):
        replay(f"200 on {name} alone", simulation_of(rows, items), [200], replays)

    ids = ratings["item"].unique()
    other = ratings["item"].map(pd.Series(np.random.default_rng(0).permutation(list(ids)), ids))
    useless = simulation_of(ratings.assign(item=other.where(ratings["panel"] == "llm", ratings["item"])), None)
    replay("useless judges and no items, 400 per dimension, one batch", useless, [1600], replays)
    against_ppi_python(ratings)
    replay("400 in all, two batches", real, [200] * 2, replays // 2)
    replay("400 per dimension, two batches", real, [800] * 2, replays // 4)
    replay("useless judges and no items, 400 per dimension, two batches", useless, [800] * 2, replays // 4)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
