"""The slice search beside sliceline, on simulated items with ten columns. Install the peer: pip install sliceline numba

sliceline gets three conditions and three slices, as ours has, and whichever `alpha` finds most in each row. It
tests nothing, so it counts as finding the planted slice when that is among its three.
"""

import time

import numpy as np
import pandas as pd
from sliceline.slicefinder import Slicefinder

from testbed.planted_slices import Design, is_among, search, simulate

ALPHAS = (0.6, 0.8, 0.95)
PLANTED = {
    Design(300, 1, inside=0.5): 100,
    Design(1000, 1): 100,
    Design(1000, 2, inside=0.5): 100,
    Design(3000, 1, inside=0.25): 20,
    Design(3000, 2): 20,
    Design(3000, 3, inside=0.5): 20,
    Design(3000, 2, per_source=5): 20,
    Design(30_000, 3, inside=0.25): 2,
}
NOTHING_PLANTED = [
    Design(200),
    Design(1000),
    Design(1000, usual=0.02),
    Design(1000, per_source=10),
    Design(5000, usual=0.4),
]


def sliceline(columns, errors, alpha):
    codes = columns.astype(int).to_numpy()
    finder = Slicefinder(alpha=alpha, k=3, max_l=3, min_sup=10, verbose=False).fit(codes, errors)
    return [
        np.all([codes[:, at] == value for at, value in enumerate(row) if value is not None], 0)
        for row in finder.top_slices_
    ]


def timed(find, *arguments):
    start = time.process_time()
    return find(*arguments), time.process_time() - start


def side_by_side(design, runs):
    rng, rows = np.random.default_rng(0), []
    for run in range(runs):
        columns, errors, source, planted = simulate(design, rng)
        found = {"ours": timed(search, columns, errors, source, run)}
        found |= {alpha: timed(sliceline, columns, errors, alpha) for alpha in ALPHAS}
        rows += [(who, is_among(planted, slices), seconds) for who, (slices, seconds) in found.items()]
    table = pd.DataFrame(rows, columns=["who", "found", "seconds"])
    means = table.groupby("who", sort=False).agg({"found": "mean", "seconds": "median"})
    peers = means.drop("ours").sort_values(["found", "seconds"], ascending=[False, True])
    return means.loc["ours"], peers


def main():
    for design, runs in PLANTED.items():
        ours, peers = side_by_side(design, runs)
        best, default = peers.iloc[0], peers.loc[ALPHAS[0]]
        print(
            f"{design}: found {ours.found:.0%} against {best.found:.0%} (alpha {best.name}; {default.found:.0%} at its "
            f"default), in {1000 * ours.seconds:.1f} ms against {1000 * best.seconds:.1f} "
            f"({1000 * default.seconds:.1f} at its default)"
        )
    for design in NOTHING_PLANTED:
        rng = np.random.default_rng(0)
        reported = np.mean([bool(search(*simulate(design, rng)[:3], run)) for run in range(1000)])
        print(f"{design}: reported in {reported:.1%}")


if __name__ == "__main__":
    main()
