"""The drift monitor in simulation: its false alarms, and the spot checks that it needs to catch a drift."""

import numpy as np

from judge_audit.service import ServiceSettings
from testbed.drift import alarms


def main():
    rng, level = np.random.default_rng(0), ServiceSettings().monitor_level
    print(f"Level {level:.0%}. False alarms: 3,000 runs of 10,000 checks with the error at the bound.")
    print("Doubled error: 1,000 runs, from the start and after 10,000 good checks. Median (90th percentile).")
    for bound in (0.05, 0.1, 0.2):
        false = np.isfinite(alarms(bound, bound, level, 10_000, 3000, rng)).mean()
        cells = [f"bound {bound:.0%}", f"false alarms {false:.2%}"]
        for good in (0, 10_000):
            delays = alarms(bound, 2 * bound, level, 4000, 1000, rng, good)
            middle, late = np.quantile(delays, [0.5, 0.9], method="higher")
            cells.append(f"caught {np.isfinite(delays).mean():.1%} in {middle:.0f} ({late:.0f})")
        print(*cells, sep="; ")


if __name__ == "__main__":
    main()
