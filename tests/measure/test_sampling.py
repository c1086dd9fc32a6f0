import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_audit.measure.sampling import inclusion_probabilities, pivotal_sample


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=60), st.integers(1, 60), st.integers(0, 99))
def test_a_sample_has_exactly_its_size_and_fills_each_stratum(sizes, count, seed):
    chance = inclusion_probabilities(np.array(sizes), count)
    assert chance.sum() == pytest.approx(min(count, len(sizes)))
    assert ((chance > 0) & (chance <= 1)).all()
    stratum = np.arange(len(sizes)) // 7
    drawn = pivotal_sample(chance, [stratum], np.random.default_rng(seed))
    assert drawn.sum() == min(count, len(sizes))
    assert (np.abs(np.bincount(stratum, drawn - chance)) < 1 + 1e-6).all()


@pytest.mark.slow
def test_units_are_drawn_as_often_as_their_probabilities_say():
    rng = np.random.default_rng(0)
    chance = inclusion_probabilities(rng.exponential(size=25) ** 2, 9)
    share = np.mean([pivotal_sample(chance, [np.arange(25) // 6], rng) for _ in range(4000)], axis=0)
    assert (np.abs(share - chance) <= 4 * np.sqrt(chance * (1 - chance) / 4000)).all()
