import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special
from statsmodels.tools.numdiff import approx_hess

import judge_audit as ja
from testbed.machine import ROOT
from testbed.rasch import THRESHOLDS, coverage, draw, log_probabilities, rasch_panel

METHODS = pytest.mark.parametrize("method", ["joint", "marginal"])


@pytest.mark.slow
def test_it_gives_the_facets_measures_errors_and_mean_squares(data):
    folder = data / "ratings/facets_reference"
    fit = ja.fit_rasch(folder / "ratings.csv.gz")
    for facet, expected in pd.read_csv(folder / "facets_measures.csv").groupby("facet"):
        ours = fit.facets[facet].set_index(facet).loc[expected["level"]]
        assert_allclose(ours[["measure", "se"]], expected[["measure", "se"]], atol=2e-5)
        assert_allclose(ours[["infit", "outfit"]], expected[["infit", "outfit"]], atol=0.0051)


@pytest.mark.slow
def test_it_gives_the_marginal_estimates_of_tam(data):
    folder = data / "ratings/austrian_writing"
    fit = ja.fit_rasch(folder / "ratings.csv.gz")
    tam = pd.read_csv(folder / "tam_mml_estimates.csv").groupby("facet")["estimate"].agg(list)
    for table, facet in ((fit.raters, "rater"), (fit.dimensions, "dimension"), (fit.thresholds, "threshold")):
        assert_allclose(table["measure"], tam[facet], atol=1e-3)
    assert_allclose([fit.item_variance, -2 * fit.log_likelihood], tam["model"], atol=0.01)


def centred(free):
    return np.append(free, -np.sum(free))


def plain_terms(frame, location, thresholds):
    """Each rating's log-likelihood, with a fractional score split between its neighbours."""
    table = log_probabilities(location, thresholds)
    below = np.minimum(frame["score"].to_numpy() - 1, 2.999999).astype(int)
    share, row = frame["score"].to_numpy() - 1 - below, np.arange(len(frame))
    return (1 - share) * table[..., row, below] + share * table[..., row, below + 1]


@pytest.fixture(scope="module")
def awkward():
    """Four categories, missing cells, fractional scores and a further facet."""
    rng = np.random.default_rng(1)
    frame = rasch_panel(30, 3, 3, 2, seed=4, thresholds=np.array([-1, 0.1, 0.9])).ratings
    frame = pd.concat([frame.assign(protocol=name, score=frame["score"]) for name in "pq"], ignore_index=True)
    frame["score"] = (frame["score"] + rng.choice([0, 0.5, -0.75], len(frame)) - 0.3 * (frame["protocol"] == "q")).clip(
        1, 4
    )
    frame = frame.sample(frac=0.8, random_state=0).reset_index(drop=True)
    return frame, {name: pd.factorize(frame[name], sort=True)[0] for name in ("item", "rater", "dimension", "protocol")}


@pytest.mark.slow
def test_joint_partial_credit_with_interactions_maximises_the_plain_likelihood(awkward):
    frame, code = awkward

    def parts(x):
        interaction = np.outer(centred(x[4:6]), [1, -1])
        return (
            centred(x[:2]),
            centred(x[2:3]),
            centred(x[3:4]),
            interaction,
            np.array([centred(x[6:8]), centred(x[8:10])]),
        )

    def loss(x):
        rater, dimension, protocol, interaction, thresholds = parts(x)
        shift = rater[code["rater"]] + dimension[code["dimension"]] + protocol[code["protocol"]]
        location = x[10:][code["item"]] - shift - interaction[code["rater"], code["dimension"]]
        return -plain_terms(frame, location, thresholds[code["dimension"]]).sum()

    plain = optimize.minimize(loss, np.zeros(40), method="BFGS").x
    fit = ja.fit_rasch(frame, method="joint", thresholds="partial-credit", facets=["protocol"], interactions=True)
    tables = [fit.facets[name] for name in ("rater", "dimension", "protocol", "rater × dimension")]
    for table, expected in zip([*tables, fit.thresholds, fit.items], [*parts(plain), plain[10:]], strict=True):
        assert_allclose(table["measure"], np.ravel(expected), atol=2e-3)


@pytest.mark.slow
def test_marginal_estimates_and_errors_match_plain_quadrature(awkward):
    frame, code = awkward
    nodes, masses = np.polynomial.hermite_e.hermegauss(61)
    belongs = np.eye(30)[code["item"]]

    def loss(x):
        shift = centred(x[:2])[code["rater"]] + x[2:4][code["dimension"]] + centred(x[4:5])[code["protocol"]]
        terms = plain_terms(frame, np.exp(x[7]) * nodes[:, None] - shift, centred(x[5:7])) @ belongs
        return -special.logsumexp(terms, b=masses[:, None], axis=0).sum()

    plain = optimize.minimize(loss, np.zeros(8), method="BFGS").x
    errors = np.sqrt(np.linalg.inv(approx_hess(plain, loss)).diagonal())
    fit = ja.fit_rasch(frame, method="marginal", facets=["protocol"])
    ours = pd.concat([fit.raters[:2], fit.dimensions, fit.facets["protocol"][:1], fit.thresholds[:2]])
    assert_allclose(ours["measure"], plain[:7], atol=2e-3)
    assert_allclose(ours["se"], errors[:7], rtol=0.01)
    assert fit.item_variance == pytest.approx(np.exp(2 * plain[7]), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("design", [{"per_item": 3, "raters": 8}, {"per_item": 4, "dimensions": 3, "raters": 8}])
def test_default_intervals_cover_at_3_and_at_12_ratings_per_item(design):
    found = coverage(100, items=250, **design)
    assert found["covered"][["rater", "item"]].between(0.93, 0.97).all()
    assert found["covered"].between(0.9, 0.99).all()  # fewer intervals, so a noisier share
    assert (found["largest_bias"] < 0.05).all()


@pytest.mark.slow
def test_weights_undo_a_biased_sample_and_their_intervals_cover():
    errors, naive = [], []
    for seed in range(60):
        truth = rasch_panel(900, 5, 3, seed=seed)
        frame = truth.ratings
        spread = frame.groupby("item")["score"].transform("std")
        chance = np.where(spread > 0.9, 0.8, 0.2)
        kept = np.random.default_rng([seed, 1]).random(900).repeat(3) < chance
        table = ja.fit_rasch(frame[kept].assign(weight=1 / chance[kept])).raters
        errors.append((table["measure"] - truth.severity) / table["se"])
        if seed < 10:
            naive.append(ja.fit_rasch(frame[kept]).thresholds["measure"] - THRESHOLDS)
    assert 0.91 < (np.abs(errors) < 1.96).mean() < 0.98
    assert np.abs(np.mean(naive, axis=0)).max() > 0.4


@METHODS
def test_a_weight_is_never_a_count(method):
    frame = rasch_panel(80, 4, 4, 2).ratings
    weight = np.random.default_rng(0).uniform(1, 3, len(frame))
    small, large = (ja.fit_rasch(frame.assign(weight=k * weight), method=method) for k in (1, 1000))
    assert_allclose(small.raters[["measure", "se"]], large.raters[["measure", "se"]], atol=1e-6)
    assert_allclose(
        ja.fit_rasch(frame.assign(weight=50), method=method).raters["se"],
        ja.fit_rasch(frame, method=method).raters["se"],
    )


@METHODS
def test_disorder_is_reported_and_ordering_is_an_option(method):
    frame = rasch_panel(300, 6, 6, thresholds=np.array([-1.2, 0.9, -0.7, 1.0])).ratings
    free, ordered = ja.fit_rasch(frame, method=method), ja.fit_rasch(frame, method=method, ordered=True)
    assert free.thresholds["disordered"].tolist() == [False, False, True, False]
    assert any("3 is never the likeliest" in note for note in free.notes)
    steps = ordered.thresholds["measure"]
    assert steps[1] == pytest.approx(steps[2], abs=1e-6)
    assert steps[0] < steps[1] < steps[3]
    assert ordered.log_likelihood < free.log_likelihood


@METHODS
@pytest.mark.parametrize("link", ["items", "raters"])
def test_a_new_judge_lands_on_the_old_scale(method, link, tmp_path):
    truth = rasch_panel(500, 10, 10, 3)
    ja.fit_rasch(truth.ratings, method=method).save(tmp_path / "fit.json")
    later = rasch_panel(500, 10, 10, 3, seed=5) if link == "raters" else truth
    new = later.ratings[later.ratings["rater"] == "r0000000"].assign(rater="new")
    location = later.theta.repeat(3) - 1.3 - np.tile(later.difficulty, 500)
    new["score"] = draw(location, np.random.default_rng(9)).astype(float)
    if link == "raters":
        new = pd.concat([new, later.ratings]).assign(item=lambda frame: "later " + frame["item"])
    raters = ja.fit_rasch(new, anchor=tmp_path / "fit.json").raters.set_index("rater")
    assert raters["measure"]["new"] == pytest.approx(1.3, abs=0.13)
    assert (raters["se"].drop("new") == 0).all()


def test_an_anchor_needs_a_link():
    frame = rasch_panel(40).ratings
    with pytest.raises(ja.InputError, match="nothing links"):
        ja.fit_rasch(frame.assign(item="x" + frame["item"], rater="x" + frame["rater"]), anchor=ja.fit_rasch(frame))


def test_a_stored_fit_of_version_1_still_anchors():
    fit = ja.fit_rasch(rasch_panel(20, 3, 3, seed=1).ratings, anchor=ROOT / "tests/stored/rasch-fit-1.json")
    assert_allclose(fit.raters["measure"], ja.fit_rasch(rasch_panel(30, 3, 3).ratings).raters["measure"], atol=1e-4)


def test_a_fit_that_does_not_converge_says_so():
    with pytest.raises(ja.ConvergenceError, match="did not converge in 2"):
        ja.fit_rasch(rasch_panel().ratings, max_iterations=2)


def test_a_facet_that_the_design_confounds_is_named():
    frame = rasch_panel(100, 4, 4).ratings
    fit = ja.fit_rasch(frame.assign(protocol=np.where(frame["rater"] < "r0000002", "p", "q")), facets=["protocol"])
    assert any("does not determine the measure of protocol" in note for note in fit.notes)


@METHODS
def test_raters_who_always_agree_get_finite_estimates(method):
    frame = rasch_panel(60, 3, 3).ratings
    fit = ja.fit_rasch(frame.assign(score=frame.groupby("item")["score"].transform("first")), method=method)
    assert np.isfinite(fit.items["measure"]).all()
    assert_allclose(fit.raters["measure"], 0, atol=1e-3)


@pytest.mark.slow
@given(st.integers(0, 10**6), st.sampled_from(["joint", "marginal"]), st.integers(2, 4))
def test_reversing_the_scale_and_the_rows_only_negates_the_measures(seed, method, per_item):
    frame = rasch_panel(25, 4, per_item, 2, seed=seed).ratings
    fit = ja.fit_rasch(frame, method=method, scale="1-5")
    mirror = ja.fit_rasch(frame[::-1].assign(score=6 - frame["score"]), method=method, scale="1-5")
    for facet, table in fit.facets.items():
        assert_allclose(mirror.facets[facet]["measure"], -table["measure"], atol=2e-3)
        assert_allclose(mirror.facets[facet]["infit"], table["infit"], atol=2e-3)


def test_item_reliability_is_the_share_of_true_variance():
    truth = rasch_panel(3000, 6, 3)
    fit = ja.fit_rasch(truth.ratings)
    assert fit.reliability["item"] == pytest.approx(np.corrcoef(fit.items["measure"], truth.theta)[0, 1] ** 2, abs=0.02)
