import itertools

import numpy as np
import pytest
from scipy import sparse, stats

from judge_audit.measure.ppi import Sample, powered_means, sequential_weights, tune_power


def mean_of(size):
    return sparse.csr_array(np.full((1, size), 1 / size))


def sample_of(labels, predictions, weights, spread, cluster=None):
    size = len(labels)
    cluster = np.arange(size) if cluster is None else cluster
    nothing = np.zeros(size)
    return Sample(labels, predictions, weights, nothing + spread, cluster, nothing == 0, nothing, nothing + 1, nothing)


def uniform_sample(size, labelled, noise, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 0.1, size)
    known = np.arange(size) < labelled
    return np.where(known, truth, np.nan), 0.1 + truth + rng.normal(0, noise / 10, size), known * size / labelled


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
    means = powered_means(mean_of(3), sample_of(np.array([0.1, 0.3, 0.5]), np.zeros(3), weights, 1), new_clusters=False)
    assert (means.value[0], means.se[0]) == pytest.approx((0.3, 0), abs=1e-6)


@pytest.mark.parametrize("noise", [0.5, 1.5, 30])
def test_a_uniform_sample_agrees_with_ppi_python(noise):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    labels, judged, weights = uniform_sample(100_000, 500, noise)
    tuned = tune_power(labels, judged, weights)
    spread = np.full(len(labels), np.nanstd(labels - tuned))
    ours = powered_means(mean_of(len(labels)), sample_of(labels, tuned, weights, spread))
    theirs = labels[:500], judged[:500], judged[500:]
    assert ours.value == pytest.approx(ppi_mean_pointestimate(*theirs), abs=0.03 * ours.se[0])
    assert ours.se == pytest.approx(np.ptp(ppi_mean_ci(*theirs, 0.05)) / 2 / 1.96, rel=0.01)


def test_without_predictions_it_is_the_textbook_mean_of_a_finite_population():
    labels, _, weights = uniform_sample(400, 100, 1)
    sample = labels[:100]
    flat = sample_of(labels, np.full(400, sample.mean()), weights, sample.std())
    means = powered_means(mean_of(400), flat, new_clusters=False)
    assert powered_means(mean_of(400), flat).se == pytest.approx(stats.sem(sample), rel=0.01)
    assert means.value == pytest.approx(sample.mean())
    assert means.se == pytest.approx(np.sqrt(sample.var() / 100 * (1 - 100 / 400)))


def test_means_over_the_same_units_have_their_covariance_counted():
    labels, judged, weights = uniform_sample(400, 100, 1)
    both = sparse.csr_array(sparse.vstack([mean_of(400), -mean_of(400)]))
    means = powered_means(both, sample_of(labels, judged, weights, 0.1))
    assert means.differences(np.array([0]), np.array([1])).se == pytest.approx(2 * means.se[0])


@pytest.mark.parametrize("failures", [0, 1, 4, 20])
def test_the_long_side_of_a_proportion_is_close_to_the_exact_bound(failures):
    labels = np.where(np.arange(100) < failures, -0.5, 0.5)
    means = powered_means(mean_of(100), sample_of(labels, np.full(100, labels.mean()), np.ones(100), 0.2))
    exact = stats.binomtest(100 - failures, 100).proportion_ci()
    assert exact.low - 0.013 < means.bounds(0.025)[0][0] + 0.5 <= exact.low + 0.001


def test_clusters_give_statsmodels_robust_error():
    import statsmodels.api as sm

    rng, cluster = np.random.default_rng(0), np.arange(300) // 6
    labels = rng.normal(0, 0.1, 50)[cluster] + rng.normal(0, 0.1, 300)
    theirs = sm.OLS(labels, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    assert powered_means(mean_of(300), sample_of(labels, 0 * labels, np.ones(300), 0.1, cluster)).se == pytest.approx(
        theirs.bse
    )


@pytest.mark.slow
@pytest.mark.parametrize("whole_clusters", [False, True])
def test_the_error_within_a_pool_follows_how_the_labels_were_drawn(whole_clusters):
    rng, cluster = np.random.default_rng(0), np.arange(1200) // 6
    truth = rng.normal(0, 0.1, 200)[cluster] + rng.normal(0, 0.05, 1200)
    found = []
    for _ in range(200):
        known = rng.permutation(200)[cluster] < 50 if whole_clusters else rng.permutation(1200) < 300
        sample = sample_of(np.where(known, truth, np.nan), 0 * truth, known * 4.0, 0.11, cluster)
        means = powered_means(mean_of(1200), sample, new_clusters=False)
        found.append((means.value[0], means.se[0]))
    assert np.mean(found, axis=0)[1] == pytest.approx(np.std(found, axis=0)[0], rel=0.12)


def test_a_group_that_the_predictions_do_not_fit_gets_a_lower_power():
    rng, group = np.random.default_rng(0), np.arange(400) % 2
    predictions = rng.normal(0, 0.2, 400)
    labels = np.where(np.arange(400) < 100, predictions * group + rng.normal(0, 0.02, 400), np.nan)
    tuned = tune_power(labels, predictions, 4.0 * (np.arange(400) < 100), group)
    assert [tuned[group == each].std() / 0.2 for each in (0, 1)] == pytest.approx([0, 1], abs=0.1)


def test_units_labelled_together_within_one_mean_count_as_one_label():
    rng, item = np.random.default_rng(0), np.arange(4000) // 4
    truth, known = rng.normal(0, 0.1, 1000)[item], rng.permutation(1000)[item] < 250
    members = sparse.csr_array((np.full(4000, 1 / 400), (item % 10, np.arange(4000))))
    sample = sample_of(np.where(known, truth, np.nan), 0 * truth, known * 4.0, 0.1, item // 10)
    means = powered_means(members, sample, new_clusters=False)
    assert means.se.mean() == pytest.approx(0.1 * np.sqrt(1 / 25 - 1 / 100), rel=0.12)
