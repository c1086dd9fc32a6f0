"""One table that holds the texts, a judge's verdicts and a person's labels. The data are simulated."""

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.demo.one_judge import simulate_support

pytestmark = pytest.mark.slow
RATINGS, ITEMS = simulate_support(200, 150)
RATINGS, ITEMS = RATINGS.drop(columns="dimension"), ITEMS.drop(columns=["source_id", "system"])
WIDE = ITEMS.join(RATINGS.pivot(index="item", columns="rater", values="score"), on="item")
OWN_NAMES = {"item": "Id", "source": "Question", "output": "Answer"}


def findings(*tables):
    return ja.audit_panel(*tables, predictor=False).findings()


@pytest.mark.parametrize("names", [{}, OWN_NAMES])
def test_a_wide_table_alone_or_as_its_own_items_gives_what_two_tables_give(names):
    table = WIDE.rename(columns=names)
    ratings = ja.Table(table, columns=names, wide="rater", humans="ana")
    expected = [each.headline + each.detail for each in findings(RATINGS, ITEMS)]
    for items in (None, ja.Table(table, columns=names)):
        assert [each.headline + each.detail for each in findings(ratings, items)] == expected


def test_a_long_table_gives_its_texts_only_where_they_are_named():
    long = RATINGS.merge(ITEMS)
    assert "output" not in ja.audit_panel(long, predictor=False).cases
    named = ja.Table(long.rename(columns=OWN_NAMES), columns=OWN_NAMES)
    pd.testing.assert_frame_equal(
        *(ja.audit_panel(*each, predictor=False).cases for each in ([named], [RATINGS, ITEMS]))
    )


def test_a_column_that_gives_the_labels_away_changes_no_estimate():
    with_notes = ITEMS.assign(note=WIDE["ana"].map({0: "bad", 1: "fine"}))
    pd.testing.assert_frame_equal(*(ja.estimate_systems(RATINGS, items).scores for items in (ITEMS, with_notes)))
