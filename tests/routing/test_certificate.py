import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import judge_audit as ja
from judge_audit.routing.certificate import p_value
from testbed.simulated_pairs import PRICES, SCENARIOS, panel, violations
from testbed.simulated_ratings import RATING_SCENARIOS, advice_followed, rating_violations


def flawless(size, **world):
    pairs, verdicts = panel(size, noise={"judge": 0}, **world)
    label = verdicts["pair"].map(pairs.set_index("pair")["label"].replace("tie", "a"))
    return pairs, verdicts.assign(verdict=label, p_a=np.nan)


@given(st.integers(1, 50_000), st.floats(0, 0.99), st.floats(0.001, 0.5))
def test_with_one_pair_a_source_the_test_is_the_exact_binomial(size, share, max_error):
    errors = int(share * max_error * size)
    found = p_value(1.0 * (np.arange(size) < errors), np.ones(size), max_error)
    assert found == pytest.approx(binom.cdf(errors, size, max_error), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_with_sources_of_any_size_it_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    decided = rng.integers(0, 12, 40).astype(float)
    errors = rng.binomial(decided.astype(int), 0.08).astype(float)
    weights = rng.exponential(size=(100_000, 41))
    wrong, total = (weights @ np.append(counts, decided.max()) for counts in (errors, decided))
    assert p_value(errors, decided, 0.15) == pytest.approx(np.mean(wrong / total >= 0.15), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_in_simulation_the_bound_fails_no_more_often_than_its_confidence_allows(name):
    broken, coverage = violations(SCENARIOS[name], runs=40, pool=10_000)
    assert broken <= 0.1
    assert coverage > 0.3 or "tie_width" in SCENARIOS[name].world


@pytest.mark.slow
@pytest.mark.parametrize("name", RATING_SCENARIOS)
def test_so_does_each_bound_on_ratings(name):
    broken, served = rating_violations(RATING_SCENARIOS[name], runs=30, pool=10_000)
    assert broken <= 0.1 and served > 0.1


@pytest.mark.slow
def test_stratified_labels_without_their_weights_do_break_the_bound():
    scenario = RATING_SCENARIOS["missed, hidden failures, stratified labels"]
    assert rating_violations(scenario, runs=20, naive=True, pool=10_000)[0] > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "labels", "bound"), [({}, 60, {"max_missed": 0.1}), ({"hidden": 0.04}, 100, {"max_error": 0.08})]
)
def test_the_labels_that_it_asks_for_pass_more_often_than_not(world, labels, bound):
    followed = advice_followed(world, labels, runs=12, **bound)
    assert followed["passes"].count() >= 5 and followed["passes"].mean() > 0.5


def test_a_bound_that_is_said_to_be_within_reach_passes():
    pairs, verdicts = panel(200, misleading=0.1)
    reach = ja.fit_router(verdicts, pairs=pairs, max_error=0.02).certificate.within_reach["error"]
    assert ja.fit_router(verdicts, pairs=pairs, max_error=reach).certified_error == reach


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ten pairs a source, wrong together", "easy pairs picked on purpose"])
def test_those_simulations_do_break_a_plain_bound(name):
    assert violations(SCENARIOS[name], runs=30, naive=True, pool=10_000)[0] > 0.15


def test_with_too_few_labels_it_abstains_on_everything_and_says_how_many_it_needs():
    pairs, verdicts = flawless(22, tie_width=0)
    short = ja.fit_router(verdicts, pairs=pairs[:21], max_error=0.1)
    table = ja.apply_router(short, pairs, verdicts).table
    assert (set(table["decision"]), table["calls"].sum(), short.certified_error) == ({"abstain"}, 0, None)
    assert short.certificate.labels_needed == 22
    assert "About 22 in all" in short.findings()[0].detail
    assert ja.fit_router(verdicts, pairs=pairs, max_error=0.1).certified_error == 0.1


def test_a_few_unlucky_labels_get_advice():
    pairs, verdicts = panel(3000, noise={"judge": 0.1}, misleading=0.06)
    short = ja.fit_router(verdicts, pairs=pairs[:60], max_error=0.1)
    assert re.search(r"needs about [\d,]+|is within reach", short.findings()[0].detail)
    assert ja.fit_router(verdicts, pairs=pairs, max_error=0.1).certificate.passed


def test_a_hopeless_judge_is_not_promised_a_certificate():
    pairs, verdicts = panel(300, misleading=0.4)
    router = ja.fit_router(verdicts, pairs=pairs, max_error=0.05)
    assert router.certificate.labels_needed is None
    assert "stronger judge" in router.findings()[0].detail


def test_many_pairs_of_a_few_prompts_count_as_few():
    pairs, verdicts = flawless(10, sizes=(50,))
    assert not ja.fit_router(verdicts, pairs=pairs, max_error=0.1).certificate.passed
    assert ja.fit_router(verdicts, pairs=pairs.assign(source_id=pairs["pair"]), max_error=0.1).certificate.passed


def test_unequal_weights_certify_only_where_the_draw_is_marked_uniform():
    pairs, verdicts = flawless(200)
    weighted = pairs.assign(weight=1 + pairs.index % 2)
    unmarked = ja.fit_router(verdicts, pairs=weighted, max_error=0.1)
    assert unmarked.certified_error is None
    assert "picked on purpose" in unmarked.findings()[0].detail
    marked = weighted.assign(draw=np.where(pairs.index < 40, "Uniform", "selected"))
    assert ja.fit_router(verdicts, pairs=marked, max_error=0.1).certificate.labels == 40
    with pytest.raises(ja.InputError, match="marked `uniform` have weights from 1 to 2"):
        ja.fit_router(verdicts, pairs=weighted.assign(draw="uniform"), max_error=0.1)
    with pytest.raises(ja.InputError, match="uniform or selected"):
        ja.fit_router(verdicts, pairs=pairs.assign(draw="random"), max_error=0.1)


def test_certifying_labels_have_no_say_in_the_weights_or_the_stops():
    pairs, verdicts = panel(300, sizes=(2,))
    pairs["draw"] = np.where((pairs.index % 4 == 0), "uniform", "selected")
    certifying_source = pairs.index % 4 < 2
    spoiled = pairs.assign(label=pairs["label"].mask(certifying_source, "b"))
    routers = [ja.fit_router(verdicts, pairs=each, max_error=0.2, prices=PRICES) for each in (pairs, spoiled)]
    assert routers[0].frozen.cascade.stages == routers[1].frozen.cascade.stages
    assert [router.certificate.passed for router in routers] == [True, False]


def test_the_certificate_counts_what_apply_does(dev):
    pairs, verdicts = dev[0], dev[1].query("backbone == 'medium'")
    router = ja.fit_router(verdicts, pairs=pairs, max_error=0.1)
    decision = ja.apply_router(router, pairs, verdicts).table["decision"]
    counts = pd.crosstab(decision, pairs["label"]).drop(index="abstain")
    assert router.certificate.decided == counts.sum().sum() < len(pairs)
    assert router.certificate.errors == counts.loc["a", "b"] + counts.loc["b", "a"]
    assert router.certificate.human_ties == counts["tie"].sum()


def test_a_bound_that_costs_more_than_the_budget_says_so(dev):
    router = ja.fit_router(dev[1], pairs=dev[0], prices=PRICES, max_error=0.05, budget=12)
    assert router.certificate.passed
    assert router.frozen.dev.cost > 12
    assert "over the budget of 12" in router.findings()[-1].detail


def test_a_judge_that_seldom_answers_is_left_out_of_a_certified_router(dev):
    pairs, verdicts = dev
    ragged = verdicts[(verdicts["backbone"] != "small") | verdicts["pair"].isin(pairs["pair"][:80])]
    router = ja.fit_router(ragged, pairs=pairs, max_error=0.1)
    assert router.certificate.decided > router.certificate.labels / 2
    assert "small (direct)" in router.findings()[-1].detail
