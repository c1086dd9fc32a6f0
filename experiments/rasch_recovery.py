"""Simulated: how often the default Rasch fit's 95% intervals hold the truth, over 500 panels of 500 items."""

from testbed.rasch import coverage

DESIGNS = {
    "3 ratings per item: 3 of 8 raters": {"raters": 8, "per_item": 3},
    "12 ratings per item: 4 of 8 raters × 3 dimensions": {"raters": 8, "per_item": 4, "dimensions": 3},
}

if __name__ == "__main__":
    for name, design in DESIGNS.items():
        print(name, coverage(500, items=500, **design).round(3), sep="\n")
