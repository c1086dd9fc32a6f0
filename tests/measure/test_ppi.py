import itertools

import numpy as np
import pytest
from scipy import sparse, stats

from judge_audit.measure.ppi import Estimate, powered_means, sequential_weights, tune_power


def mean_of(size):
    return sparse.csr_array(np.full((1, size), 1 / size))


def uniform_sample(size, labelled, noise, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, size)
    known = np.arange(size) < labelled
    return np.where(known, truth, np.nan), 1 + truth + rng.normal(0, noise, size), known * size / labelled


def test_weights_are_exactly_unbiased_when_a_batch_depends_on_the_one_before():
    values, expected = np.array([1.0, 5, 2, 9, 4]), 0
    first_chance = np.array([0.1, 0.2, 0.3, 0.4])
    for first, second in itertools.permutations(range(4), 2):
        sizes = np.where(np.arange(4) == first, 0, np.abs(values[:4] - values[first]))
        left, chance = np.array([2, 2, 2, 2, -1]), np.full(5, np.nan)
        left[[first, second]] = 0, 1
        chance[[first, second]] = first_chance[first], sizes[second] / sizes.sum()
        expected += chance[first] * chance[second] * sequential_weights(left, chance, np.array([1, 0.3])) @ values
    assert expected == pytest.approx(values.sum())


def test_a_pool_that_is_labelled_to_the_end_has_weights_of_one_and_no_error():
    weights = sequential_weights(np.array([0, 1, 1]), np.array([0.2, 1, 1]), np.array([1.0, 2.0]))
    assert weights == pytest.approx(1)
    means = powered_means(mean_of(3), np.array([1.0, 2, 6]), np.zeros(3), weights, np.ones(3))
    assert (means.value[0], means.se[0]) == pytest.approx((3, 0), abs=1e-6)


@pytest.mark.parametrize("noise", [0.5, 1.5, 30])
def test_a_uniform_sample_agrees_with_ppi_python(noise):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    labels, judged, weights = uniform_sample(100_000, 500, noise)
    tuned = tune_power(labels, judged, weights)
    spread = np.full(len(labels), np.nanstd(labels - tuned))
    ours = powered_means(mean_of(len(labels)), labels, tuned, weights, spread, unseen=1.0)
    theirs = labels[:500], judged[:500], judged[500:]
    assert ours.value == pytest.approx(ppi_mean_pointestimate(*theirs), abs=0.03 * ours.se[0])
    assert np.ravel(ours.bounds(0.025)) == pytest.approx(np.ravel(ppi_mean_ci(*theirs, 0.05)), abs=0.05 * ours.se[0])


def test_without_predictions_it_is_the_textbook_mean_of_a_finite_population():
    labels, _, weights = uniform_sample(400, 100, 1)
    sample = labels[:100]
    means = powered_means(mean_of(400), labels, np.full(400, sample.mean()), weights, np.full(400, sample.std()))
    assert means.value == pytest.approx(sample.mean())
    assert means.se == pytest.approx(np.sqrt(sample.var() / 100 * (1 - 100 / 400)))


def test_means_over_the_same_units_have_their_covariance_counted():
    labels, judged, weights = uniform_sample(400, 100, 1)
    both = sparse.csr_array(sparse.vstack([mean_of(400), -mean_of(400)]))
    means = powered_means(both, labels, judged, weights, np.ones(400))
    assert means.differences(np.array([0]), np.array([1])).se == pytest.approx(2 * means.se[0])


def test_the_long_side_of_a_proportion_is_wilsons_bound():
    rate, size = 0.04, 100
    estimate = Estimate(*np.array([[rate], [np.sqrt(rate * (1 - rate) / size)], [1e9], [(1 - 2 * rate) / size]]))
    wilson = stats.binomtest(4, size).proportion_ci(method="wilson")
    assert estimate.bounds(0.025)[1] == pytest.approx(wilson.high, abs=0.004)
