"""Coverage of the 95% intervals on pass/fail, in percent, over 2,000 simulated audits a row."""

import pandas as pd

from testbed.pass_fail import coverage

DESIGNS = {
    "5% failures, 50 labels": {"labels": 50, "failures": 0.05},
    "5% failures, 100 labels": {"labels": 100, "failures": 0.05},
    "5% failures, 200 labels": {"labels": 200, "failures": 0.05},
    "the same, a judge that catches 40%": {"labels": 200, "failures": 0.05, "caught": 0.4, "kept": 0.99},
    "the same, a judge that hardly errs": {"labels": 200, "failures": 0.05, "caught": 0.97, "kept": 0.995},
    "20% failures, 300 labels in 30 sources": {"labels": 300, "failures": 0.2, "per_source": 10},
    "10% failures, 300 labels in 100 sources": {"labels": 300, "failures": 0.1, "per_source": 3},
    "10% failures, 300 labels, half on the judge's failures": {"labels": 300, "failures": 0.1, "flagged_share": 0.5},
    "10% failures, 35 labels, 90% on the judge's failures": {"labels": 35, "failures": 0.1, "flagged_share": 0.9},
}

if __name__ == "__main__":
    table = pd.DataFrame({name: coverage(runs=2000, **design) for name, design in DESIGNS.items()})
    print((100 * table.T).round(1).to_string())
