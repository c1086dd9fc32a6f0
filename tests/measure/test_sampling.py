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


def test_blocks_are_drawn_whole_with_each_units_chance_and_the_samples_size():
    block, rng = np.repeat(np.arange(7), [1, 3, 2, 4, 2, 1, 3]), np.random.default_rng(0)
    chance = inclusion_probabilities(np.array([5.0, 1, 2, 1, 3, 1, 2])[block], 7)
    drawn = np.array([pivotal_sample(chance, [block // 4], rng, block) for _ in range(2000)])
    assert (drawn.sum(axis=1) == 7).all() and drawn.mean(axis=0) == pytest.approx(chance, abs=0.035)
    assert max(sum(np.ptp(row[block == each] * 1) for each in range(7)) for row in drawn[:200]) <= 1
