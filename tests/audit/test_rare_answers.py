"""A handful of failures settles nothing about groups of humans or subsets of judges."""

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja


def audit_of(failures, units, dimensions=1):
    """`failures` gives the items that each rater fails. A human is a group of one."""
    item = np.arange(units)
    tables = [
        pd.DataFrame({"item": item, "dimension": f"d{dimension}", "rater": rater, "score": 1 - np.isin(item, failed)})
        for rater, failed in failures.items()
        for dimension in range(dimensions)
    ]
    ratings = pd.concat(tables).assign(rater_group=lambda rows: rows["rater"])
    ratings["panel"] = np.where(ratings["rater"].str.startswith("judge"), "llm", "human")
    return ja.audit_panel(ratings, predictor=False)


@pytest.mark.parametrize(
    ("ana", "ben", "units", "is_split"),
    [([0], [], 60, False), ([0, 1], [2], 100, False), (range(40), range(40, 80), 400, True)],
)
def test_humans_are_split_only_on_enough_failures(ana, ben, units, is_split):
    audit = audit_of({"ana": ana, "ben": ben, "judge": ana}, units)
    assert any("The humans are split" in each.headline for each in audit.findings()) == is_split


@pytest.mark.parametrize(("failed", "dimensions", "is_said"), [(20, 1, False), (4, 4, False), (100, 1, True)])
def test_one_of_three_like_judges_does_as_well_only_on_enough_failures(failed, dimensions, is_said):
    judges = dict.fromkeys(["judge 1", "judge 2", "judge 3"], range(failed + 1))
    audit = audit_of({"ana": range(failed)} | judges, 400, dimensions)
    row = audit.panel_size.iloc[0]
    assert row["subset_size"] == 1
    assert row["difference_low"] <= -3.7 / (2 * failed * dimensions)
    assert any("A subset does nearly as well" in each.detail for each in audit.findings()) == is_said
