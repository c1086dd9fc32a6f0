import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit

from judge_audit.judgments.orders import LARGEST_LOGIT, logits, merge_orders, signs

ROWS = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.sampled_from([1.0, -1.0, 0.0]),
        st.sampled_from([1.0, -1.0, 0.0, np.nan]),
        st.floats(0, 1) | st.just(np.nan),
    ),
    min_size=1,
)


@given(ROWS)
def test_a_swap_negates_the_preference_and_changes_nothing_else(rows):
    cell, order, verdict, p_a = (np.array(column) for column in zip(*rows, strict=True))
    merged = merge_orders(cell, order, logits(verdict, p_a), 4)
    swapped = merge_orders(cell[::-1], -order[::-1], logits(-verdict, 1 - p_a)[::-1], 4)
    assert_array_equal(merged.preference, -swapped.preference)
    for fact in ("orders", "lean", "flipped", "failures"):
        assert_array_equal(getattr(merged, fact), getattr(swapped, fact))


def test_orders_count_equally_however_often_each_was_run():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"cell": rng.integers(30, size=90), "order": rng.choice(["ab", "ba"], 90), "z": rng.normal(size=90)}
    )
    rows.loc[::7, "z"] = np.nan
    expected = rows.groupby(["cell", "order"])["z"].mean().groupby("cell").mean().reindex(range(30))
    merged = merge_orders(rows["cell"].to_numpy(), signs(rows["order"]), rows["z"].to_numpy(), 30)
    assert_allclose(merged.preference, expected)
    assert merged.failures.sum() == rows["z"].isna().sum()


def test_a_row_for_both_orders_says_nothing_about_position():
    merged = merge_orders(np.array([0]), signs(["both"]), np.array([1.5]), 1)
    assert (merged.preference[0], merged.orders[0]) == (1.5, 2)
    assert np.isnan([merged.lean[0], merged.flipped[0]]).all()


def test_probabilities_become_clipped_logits():
    p_a = np.linspace(0, 1, 101)
    assert_allclose(logits(np.ones(101), p_a), logit(p_a).clip(-LARGEST_LOGIT, LARGEST_LOGIT), atol=1e-5)
