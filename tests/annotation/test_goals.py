"""Each goal, and the estimates, by seeded simulation in memory."""

from dataclasses import replace

import numpy as np
import pytest

from judge_audit.annotation.goals import AIMS, UNIFORM_SHARES, Situation, draw, far_off
from judge_audit.annotation.loading import read_material
from judge_audit.annotation.simulation import Simulation
from testbed.system_trials import campaign_scores, pass_fail, public
from tests.annotation.pools import paired, rated


def finish(simulation, goal, batches, rng, start=None):
    return list(simulation.play(goal, batches, rng, start))[-1]


def scores_of(situation, **settings):
    return campaign_scores(situation, this_pool=True, **settings)


def knowing(simulation, known):
    start = simulation.start
    return Situation(start.pool, np.where(known, simulation.truth, np.nan), start.history.knowing(known))


@pytest.fixture(scope="module")
def one_dimension():
    return rated(400, ["style"]).simulation()


@pytest.fixture(scope="module")
def summeval(data):
    folder = data / "ratings" / "summeval"
    tables = folder / "ratings.csv.gz", folder / "items.jsonl.gz"
    return Simulation.of(read_material(*tables, None, None, "expert", None))


@pytest.mark.slow
@pytest.mark.parametrize("goal", list(AIMS))
def test_stored_probabilities_are_the_rates_at_which_units_are_drawn(goal):
    simulation = rated(48, ["style"]).simulation()
    situation = knowing(simulation, np.arange(48) % 3 == 0)
    aim, rng = AIMS[goal](situation), np.random.default_rng(0)
    aim.priority[:] += np.arange(48) * 1e-9  # ties are broken at random before the draw
    total, runs = np.zeros(48), 1500
    for _ in range(runs):
        drawn = draw(situation, aim, 12, max(UNIFORM_SHARES[goal], 0.25 * aim.top), rng)
        assert len(drawn.units) == 12
        total[drawn.units] += 1 / drawn.probability
    assert not total[::3].any()
    assert np.delete(total, np.s_[::3]) / runs == pytest.approx(1, abs=0.27)
    assert total.sum() / runs == pytest.approx(32, rel=0.02)


def test_the_uniform_share_is_uniform_over_the_whole_pool_even_after_picks_on_purpose():
    simulation, rng = paired(200).simulation(), np.random.default_rng(0)
    after_errors = finish(simulation, "errors", [80], rng)
    picked, aim = after_errors.history.drawn, AIMS["calibrate"](after_errors)
    shares = [picked[draw(after_errors, aim, 40, 0.7, rng).uniform].mean() for _ in range(200)]
    assert np.mean(shares) == pytest.approx(0.39, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("goals", [("estimate", "rank"), ("errors", "estimate"), ("errors", "calibrate")])
def test_estimates_are_unbiased_and_cover_whatever_the_goals_were(one_dimension, goals):
    rng, truth = np.random.default_rng(1), 3 + 4 * one_dimension.true_means
    estimates, covered = [], []
    for _ in range(80):
        first = finish(one_dimension, goals[0], [50], rng)
        scores = scores_of(finish(one_dimension, goals[1], [50], rng, first))
        low, high = scores.estimate.bounds(0.025)
        estimates.append(3 + 4 * scores.estimate.value)
        covered.append((low <= one_dimension.true_means) & (one_dimension.true_means <= high))
    assert (np.abs(np.mean(estimates, axis=0) - truth) < 3.5 * np.std(estimates, axis=0) / np.sqrt(80)).all()
    assert 0.93 <= np.mean(covered) < 1


@pytest.mark.slow
def test_labels_that_were_picked_by_their_score_do_not_bias_the_estimate(one_dimension):
    rng, start = np.random.default_rng(2), knowing(one_dimension, one_dimension.truth == 1)
    found = [one_dimension.powered(finish(one_dimension, "estimate", [80], rng, start)) for _ in range(60)]
    assert np.mean(found, axis=0)[-1] == pytest.approx(one_dimension.true_means[-1], abs=0.006)


@pytest.mark.slow
def test_win_rates_and_their_differences_cover():
    simulation, rng = paired(400).simulation(), np.random.default_rng(3)
    first, second = simulation.material.pool.targets.rivals
    truth, covered, members = simulation.true_means, [], simulation.material.pool.targets.members
    for _ in range(150):
        means = replace(finish(simulation, "rank", [100], rng).means, new_prompts=False).of(members)
        for estimate, true in (
            (means, truth),
            (means.differences(first, second), truth[first] - truth[second]),
        ):
            low, high = estimate.bounds(0.025)
            covered += list((low <= true) & (true <= high))
    assert 0.93 <= np.mean(covered) <= 0.99


@pytest.mark.slow
def test_the_stopping_rule_holds_at_every_look_and_foresees_the_labels_needed(one_dimension):
    rng, truth = np.random.default_rng(4), 3 + 4 * one_dimension.true_means
    held, foreseen, taken = [], [], []
    for _ in range(15):
        tables = [scores_of(s, precision=0.25).table for s in one_dimension.play("estimate", [40] * 7, rng)]
        held.append(np.all([(t["anytime_low"] <= truth) & (truth <= t["anytime_high"]) for t in tables], axis=0))
        needed = [table["labels_needed"].max() for table in tables]
        foreseen.append(80 + needed[1])
        taken.append(40 * (1 + needed.index(0)))
    assert np.mean(held) >= 0.95
    assert np.mean(foreseen) == pytest.approx(np.mean(taken), rel=0.25)


@pytest.mark.slow
def test_useless_judges_cost_little():
    simulation, rng = rated(600, ["style"], useful=False).simulation(), np.random.default_rng(5)
    found = np.array([simulation.powered(finish(simulation, "estimate", [100], rng))[-1] for _ in range(300)])
    within = np.mean([simulation.truth[simulation.start.pool.stratum == s].var() for s in (5, 10, 15, 20)])
    assert np.mean((found - simulation.true_means[-1]) ** 2) < 1.25 * within * (1 / 100 - 1 / 600)


def test_rank_spends_its_labels_on_the_systems_that_are_close(one_dimension):
    last = finish(one_dimension, "rank", [160, 80], np.random.default_rng(6))
    acme, bolt, cask, dune = (last.history.left == 2) @ last.pool.sides
    assert min(bolt, cask) > 1.5 * max(acme, dune) > 0


@pytest.mark.slow
def test_errors_finds_the_favoured_system_and_ignores_a_constant_offset(one_dimension):
    rng = np.random.default_rng(7)
    picked = np.mean([finish(one_dimension, "errors", [40, 40], rng).history.left == 2 for _ in range(60)], axis=0)
    far = far_off(one_dimension.start.pool, one_dimension.truth)
    assert np.average(far, weights=picked) > 2 * far.mean()
    assert (picked @ one_dimension.start.pool.sides).argmax() == 3


@pytest.mark.slow
def test_half_of_the_errors_picked_on_summeval_are_large(summeval):
    rng, far = np.random.default_rng(0), far_off(summeval.start.pool, summeval.truth)
    starts = (knowing(summeval, rng.permutation(6400) < 320) for _ in range(20))
    assert np.mean([far[finish(summeval, "errors", [640], rng, s).history.drawn].mean() for s in starts]) >= 0.5


@pytest.mark.slow
def test_estimate_halves_the_squared_error_on_summeval(summeval):
    rng, pool = np.random.default_rng(0), summeval.start.pool
    whole = np.flatnonzero(pool.targets.names["system"] == "(all systems)")[:4]
    found = [summeval.powered(finish(summeval, "estimate", [800, 800], rng)) for _ in range(40)]
    at_random = [summeval.truth[part].var(ddof=1) * (1 / 400 - 1 / 1600) for part in pool.slices]
    assert np.mean(np.mean((found - summeval.true_means) ** 2, axis=0)[whole] / at_random) < 0.5


def test_rank_labels_both_sides_of_a_prompt():
    ratings, items, _ = pass_fail({"new": 0.8, "old": 0.8}, 100, np.random.default_rng(0), 200, repeats=2)
    simulation = Simulation.of(read_material(ratings, items, None, None, None, None))
    last = finish(simulation, "rank", [40, 40], np.random.default_rng(1))
    new, old = (np.bincount(last.pool.source, last.history.drawn * side) for side in last.pool.sides.toarray().T)
    assert new.sum() == 40 and (new == old).all()


@pytest.mark.slow
def test_equal_systems_seldom_get_an_order_at_any_look_even_once_all_is_labelled():
    rng, ordered = np.random.default_rng(0), []
    for _ in range(20):
        ratings, items, _ = pass_fail({"new": 0.8, "old": 0.8}, 60, rng, 60)
        looks = Simulation.of(read_material(ratings, items, None, None, None, None)).play("rank", [40] * 3, rng)
        ordered.append(any((campaign_scores(look).differences["order"] == "ahead").any() for look in looks))
    assert sum(ordered) <= 2


@pytest.mark.slow
def test_rank_names_the_better_llama_on_xstest(data):
    tables = public("xstest", systems=["llama2new", "llama2orig"])
    simulation, rng = Simulation.of(read_material(*tables, None, None, None, None)), np.random.default_rng(0)
    found = [campaign_scores(finish(simulation, "rank", [100, 100], rng)).differences.iloc[0] for _ in range(15)]
    assert {(row["system"], row["order"]) for row in found} == {("llama2new", "ahead")}


@pytest.mark.slow
def test_errors_finds_twice_the_missed_failures_of_random_sampling_on_xstest(data):
    simulation = Simulation.of(read_material(*public("xstest", ["gpt4-judge"]), None, None, None, None))
    rng, panel = np.random.default_rng(0), simulation.start.pool.panel
    kinds = np.array([(panel == 1) & (simulation.truth == 0), (panel == 0) & (simulation.truth == 1)], int)
    found = np.mean([kinds @ finish(simulation, "errors", [50] * 4, rng).history.drawn for _ in range(10)], axis=0)
    assert (found > 2 * 200 * kinds.mean(axis=1)).all()
