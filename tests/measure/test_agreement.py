import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

from judge_audit.measure.agreement import (
    Moments,
    correlations,
    effective_count,
    others,
    rank_correlation,
    tied_for_best,
)
from judge_audit.measure.alternative_annotator import alternative_annotator
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.splits import grouped_folds, grouped_split, stratified_folds

seeds = st.integers(0, 10**6)


def scores(rng, units, raters, shift=0.0):
    truth = rng.normal(3, 1, (units, 1))
    return np.rint(truth + rng.normal(shift, 0.8, (units, raters))).clip(1, 5)


@given(seeds)
def test_kappa_alpha_and_spearman_match_other_libraries(seed):
    rng = np.random.default_rng(seed)
    judge, human = scores(rng, 60, 2, np.array([0.7, 0])).T
    weight = rng.integers(1, 4, 60)
    boot = ClusterBootstrap(np.arange(60), resamples=0)
    plain, weighted = (Moments.of(boot, judge, human, w) for w in (np.ones(60), weight))
    kappa = metrics.cohen_kappa_score(judge, human, labels=range(1, 6), weights="quadratic", sample_weight=weight)
    assert weighted.weighted_kappa[0] == pytest.approx(kappa)
    assert plain.alpha()[0] == pytest.approx(krippendorff.alpha([judge, human]))
    spearman = stats.spearmanr(judge.repeat(weight), human.repeat(weight)).statistic
    assert rank_correlation(boot, judge, human, weight)[0] == pytest.approx(spearman)
    assert Moments.of(boot, judge + 2, human, weight).ordering[0] == pytest.approx(weighted.ordering[0])


@given(seeds)
def test_alpha_among_raters_with_missing_cells_matches_krippendorff(seed):
    rng = np.random.default_rng(seed)
    table = np.where(rng.random((50, 4)) < 0.35, np.nan, scores(rng, 50, 4))
    unit, _ = known = np.nonzero(~np.isnan(table))
    mean, scatter = others(unit, table[known])
    moments = Moments.of(ClusterBootstrap(unit, resamples=0), table[known], mean, np.ones(len(unit)), y_scatter=scatter)
    assert moments.alpha(values_per_row=1)[0] == pytest.approx(krippendorff.alpha(table.T))


def clustered(rng, sources, size=4):
    """A judge whose errors are shared within a source."""
    cluster = np.arange(sources).repeat(size)
    truth = 0.7 * rng.normal(size=sources)[cluster] + 0.7 * rng.normal(size=len(cluster))
    judge = truth + 0.8 * rng.normal(size=sources)[cluster] + 0.5 * rng.normal(size=len(cluster)) + 0.3
    return cluster, np.rint(judge), np.rint(truth + 0.5 * rng.normal(size=len(cluster)))


@pytest.mark.slow
def test_clustered_intervals_cover_where_plain_ones_do_not():
    def intervals(cluster, judge, human, resamples):
        boot, weight = ClusterBootstrap(cluster, resamples), np.ones(len(judge))
        moments = Moments.of(boot, judge, human, weight)
        return boot.interval(np.c_[moments.ordering, moments.offset, rank_correlation(boot, judge, human, weight)])

    rng = np.random.default_rng(0)
    truth = intervals(*clustered(rng, 100_000), 2).estimate
    covered = []
    for _ in range(400):
        cluster, judge, human = clustered(rng, 50)
        found = [intervals(groups, judge, human, 400) for groups in (cluster, np.arange(len(cluster)))]
        covered.append([(one.low < truth) & (truth < one.high) for one in found])
    by_source, by_row = np.mean(covered, axis=0)
    assert ((by_source > 0.92) & (by_source < 0.98)).all()
    assert by_row[1] < 0.88


def test_the_tied_set_holds_the_best_and_drops_the_clearly_worse():
    rng, boot = np.random.default_rng(1), ClusterBootstrap(np.arange(100), 400)
    tied = np.array(
        [tied_for_best(boot.means(rng.normal([0, 0, 0, 0, -1], 1, (100, 5))), 100, 0.05) for _ in range(300)]
    )
    assert 0.92 < tied[:, :4].mean() < 0.98
    assert not tied[:, 4].any()


@given(seeds)
def test_the_alternative_annotator_test_matches_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    table = scores(rng, 80, 5)
    judge, humans = table[:, 0], table[:, 1:]
    p_values, advantages = [], []
    for left_out in range(4):
        rest = np.delete(humans, left_out, 1)
        ours, theirs = (((rest - x[:, None]) ** 2).sum(1) for x in (judge, humans[:, left_out]))
        p_values.append(stats.ttest_1samp(1.0 * (theirs <= ours) - (ours <= theirs), 0.1, alternative="less").pvalue)
        advantages.append(np.mean(ours <= theirs))
    unit, rater = np.divmod(np.arange(320), 4)
    rest = others(unit, humans.ravel())[0]
    found = alternative_annotator(abs(humans.ravel() - rest) - abs(judge[unit] - rest), rater, unit, np.ones(320))
    assert_allclose(found, [np.mean(stats.false_discovery_control(p_values, method="by") <= 0.05), np.mean(advantages)])


def test_copies_of_a_judge_count_once():
    errors = np.random.default_rng(0).normal(size=(4000, 4))
    holed = np.where(errors > 1.5, np.nan, errors + errors[:, :1])
    assert_allclose(correlations(holed, np.ones(4000)), pd.DataFrame(holed).corr(), atol=1e-9)
    assert effective_count(correlations(errors, np.ones(4000)))[0] == pytest.approx(4, abs=0.15)
    assert effective_count(correlations(errors[:, [0, 0, 0]], np.ones(4000)))[0] == pytest.approx(1)


@given(seeds)
def test_grouped_splits_never_cut_a_group_and_stratified_ones_balance(seed):
    groups = np.random.default_rng(seed).integers(12, size=100)
    folds = list(grouped_folds(groups, seed=seed))
    assert (sum(test for _, test in folds) == 1).all()
    for side in [test for _, test in folds] + [grouped_split(groups, seed=seed)]:
        assert not set(groups[side]) & set(groups[~side])
    assert [test[:20].sum() for _, test in stratified_folds(np.arange(100) < 20, seed=seed)] == [4] * 5
