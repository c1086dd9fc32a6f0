import numpy as np
import pytest
from scipy import stats

from judge_audit.measure import sequences
from judge_audit.measure.sequences import excess_evidence, rate_sequence, sequential_tail


def test_evidence_equals_the_mixture_summed_term_by_term():
    errors, bound, start = [0, 1, 1, 0, 0, 1, 0], 0.2, sequences._MEDIAN_START
    odds = sequences._ODDS_RATIOS * bound / (1 - bound)
    total = start / (len(errors) + start)
    for first in range(len(errors)):
        ratios = [
            np.prod(stats.bernoulli.pmf(errors[first:], rate) / stats.bernoulli.pmf(errors[first:], bound))
            for rate in odds / (1 + odds)
        ]
        total += np.mean(ratios) * start / (first + start) / (first + start + 1)
    assert excess_evidence(errors, bound)[-1] == pytest.approx(total)


def test_false_alarms_stay_within_their_level_under_continuous_looking():
    runs = np.random.default_rng(0).random((600, 1500)) < 0.1
    alarms = np.mean([excess_evidence(run, 0.1).max() >= 10 for run in runs])
    assert 0.01 < alarms <= 0.1


def test_a_drift_after_a_long_good_record_is_caught():
    rng = np.random.default_rng(1)
    evidence = excess_evidence(np.r_[rng.random(5000) < 0.03, rng.random(600) < 0.2], 0.1)
    assert evidence[:5000].max() < 20 < evidence.max()


def test_no_outcomes_give_no_evidence_and_no_bounds():
    assert len(excess_evidence([], 0.1)) == 0
    assert rate_sequence(0, 0) == (0, 1)
    assert rate_sequence(0, 50)[0] == 0 and rate_sequence(50, 50)[1] == 1


def test_rate_bounds_hold_at_all_looks_at_once():
    looks = np.arange(10, 301, 10)
    counts = np.cumsum(np.random.default_rng(2).random((400, 300)) < 0.15, axis=1)[:, looks - 1]
    held = np.ones(len(counts), bool)
    for column, checks in zip(counts.T, looks, strict=True):
        for errors in np.unique(column):
            low, high = rate_sequence(errors, checks, 0.9)
            held[column == errors] &= low <= 0.15 <= high
    assert 0.9 <= held.mean() < 1


def test_intervals_miss_at_any_look_as_often_as_was_spent():
    sizes = np.array([20, 40, 60, 200, 210, 1000])
    spent = 0.05 * (1 - (1 + sizes / 50) ** -0.5)
    steps = np.random.default_rng(0).normal(size=(200_000, 6)) * np.sqrt(np.diff(sizes, prepend=0))
    limits = stats.norm.isf([sequential_tail(sizes[:looks], spent[:looks]) for looks in range(1, 7)])
    missed = np.maximum.accumulate(np.abs(steps.cumsum(axis=1)) / np.sqrt(sizes) > limits, axis=1)
    assert missed.mean(axis=0) == pytest.approx(spent, abs=0.0015)


def test_a_look_that_adds_next_to_nothing_still_has_a_limit():
    sizes = np.array([1000, 1000.0001, 1000.5])
    assert 1e-9 < sequential_tail(sizes, 0.05 * (1 - (1 + sizes / 50) ** -0.5)) < 0.025
