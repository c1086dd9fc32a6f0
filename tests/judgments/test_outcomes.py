"""What every outcome must hold to. Add a new outcome to `OUTCOMES`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_audit.judgments import PREFERENCE, Categories, OrderedScale, PassFail

OUTCOMES = [PassFail(), OrderedScale(1, 5), Categories(("billing", "delivery", "other")), PREFERENCE]
pytestmark = pytest.mark.parametrize("outcome", OUTCOMES, ids=lambda outcome: type(outcome).__name__)


def answers(outcome):
    low, high = outcome.ends
    return np.arange(low, high + 1, dtype=float)


def test_each_label_has_one_value_and_a_blank_has_none(outcome):
    values = answers(outcome)
    labels = outcome.decode(np.append(values, np.nan))
    assert labels[-1] is None and {label.lower() for label in outcome.labels} == set(labels[:-1])
    assert outcome.encode(labels[:-1]).tolist() == outcome.decide(values).tolist() == values.tolist()
    assert outcome.allows(values).all() and not outcome.allows(values + len(values)).any()


def test_the_opposite_answer_is_an_error_and_neither_the_same_nor_a_blank_is(outcome):
    values = answers(outcome)
    assert outcome.is_error(values[[0, -1]], values[[-1, 0]]).all()
    assert not outcome.is_error(values, values).any()
    assert not outcome.is_error(values, values * np.nan).any() and not outcome.is_error(values * np.nan, values).any()


def test_unanimous_votes_are_the_label_and_a_unit_without_votes_has_none(outcome):
    values = answers(outcome)
    labels = outcome.consensus(values.repeat(3), np.arange(len(values)).repeat(3), len(values) + 1)
    np.testing.assert_array_equal(labels, np.append(values, np.nan))


@given(seed=st.integers(0, 10**6))
def test_exchanging_sides_changes_no_error_and_no_consensus(outcome, seed):
    rng = np.random.default_rng(seed)
    (said, truth), swapped = rng.choice(answers(outcome), (2, 12)), rng.random(12) < 0.5
    mirrored = outcome.mirrored(said, swapped), outcome.mirrored(truth, swapped)
    assert (outcome.is_error(*mirrored) == outcome.is_error(said, truth)).all()
    unit, everything = np.arange(12) % 3, np.ones(12, bool)
    label_of_mirrored = outcome.consensus(outcome.mirrored(truth, everything), unit, 3)
    np.testing.assert_array_equal(
        label_of_mirrored, outcome.mirrored(outcome.consensus(truth, unit, 3), everything[:3])
    )
