import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.routing.heads import HEADS, RouterHead
from judge_audit.scoring import LinearHead
from testbed.public_pairs import PRICES as PUBLIC_PRICES
from testbed.public_pairs import Condition
from testbed.simulated_pairs import PRICES, panel


def inverted(verdicts, rows):
    flipped = verdicts.assign(p_a=verdicts["p_a"].mask(rows, 1 - verdicts["p_a"]))
    return flipped.assign(verdict=np.where(flipped["p_a"] > 0.5, "a", "b"))


def accuracy(router, pairs, verdicts):
    decision = ja.apply_router(router, pairs, verdicts).table["decision"]
    return ((decision == pairs["label"]) + (decision == "tie") / 2)[pairs["label"] != "tie"].mean()


def test_stacking_beats_each_of_several_noisy_judges():
    noise = dict.fromkeys("wxyz", 1.0)
    (pairs, verdicts), unseen = panel(300, 1, noise), panel(3000, 2, noise)
    router = ja.fit_router(verdicts, pairs=pairs)
    assert router.head == "stacking"
    assert accuracy(router, *unseen) > accuracy(ja.fit_router(verdicts, pairs=pairs, head="single"), *unseen) + 0.05


def test_a_judge_below_chance_is_dropped_and_never_inverted(dev):
    router = ja.fit_router(inverted(dev[1], dev[1]["backbone"] == "large"), pairs=dev[0])
    assert {expert.backbone for expert in router.experts} == {"small", "medium"}


@pytest.mark.parametrize("prices", [None, PRICES])
def test_where_no_judge_beats_chance_it_says_so_and_freezes_the_vote(prices, dev, unseen):
    router = ja.fit_router(inverted(dev[1], dev[1]["p_a"] >= 0), pairs=dev[0], prices=prices)
    assert router.head == "vote"
    assert "beats chance" in router.findings()[0].headline
    assert accuracy(router, *unseen) > 0.85


@pytest.mark.parametrize("prices", [None, {"good": 1, "junk": 5, "poor": 5}])
def test_where_one_judge_is_as_good_it_says_so_and_freezes_that(prices):
    pairs, verdicts = panel(400, noise={"good": 0.05, "junk": 50, "poor": 3}, human_noise=0.1)
    router = ja.fit_router(verdicts, pairs=pairs, prices=prices)
    assert (router.head, [expert.backbone for expert in router.experts]) == ("single", ["good"])
    assert "good (direct) alone is as good" in router.findings()[0].headline


@pytest.mark.parametrize("head", ["stacking", "reliability"])
def test_a_judge_counts_for_more_where_it_is_reliable(head):
    def specialists(seed, size):
        pairs, verdicts = panel(size, seed, {"close": 0.1, "far": 0.1})
        rng = np.random.default_rng(seed)
        far = pd.Series(rng.random(size) < 0.5, pairs["pair"])
        pairs = pairs.assign(response_a=np.where(far, "x" * 500, "x" * 50), response_b="y" * 50)
        lost = verdicts["pair"].map(far) != (verdicts["backbone"] == "far")
        return pairs, inverted(verdicts, lost & verdicts["pair"].map(pd.Series(rng.random(size) < 0.5, pairs["pair"])))

    (pairs, verdicts), unseen = specialists(1, 600), specialists(2, 2000)
    router, vote = (ja.fit_router(verdicts, pairs=pairs, head=name) for name in (head, "vote"))
    assert accuracy(router, *unseen) > accuracy(vote, *unseen) + 0.08


def test_another_head_is_chosen_where_it_is_clearly_better():
    """On each pair one judge is sure and right, and the others are mild and all agree, rightly or not."""
    pairs, verdicts = panel(600, noise=dict.fromkeys("uvwxyz", 1.0), tie_width=0)
    rng, row = np.random.default_rng(0), np.tile(pairs.index, 12)
    sure = rng.choice(list("uvwxyz"), len(pairs))[row] == verdicts["backbone"]
    side = np.where(pairs["label"] == "a", 1, -1)[row]
    p_a = 0.5 + side * np.where(sure, 0.3, 0.25 * rng.choice([1, -1], len(pairs), p=[0.7, 0.3])[row])
    router = ja.fit_router(inverted(verdicts.assign(p_a=p_a), sure & ~sure), pairs=pairs)
    assert router.head == "reliability"
    assert router.frozen.dev.head_accuracy["reliability"] > router.frozen.dev.head_accuracy["stacking"] + 0.05


def test_the_reference_head_asks_only_judges_that_never_see_the_rival(dev):
    pairs, verdicts = dev
    with pytest.raises(ja.InputError, match="scores each response alone"):
        ja.fit_router(verdicts.assign(protocol="reference"), pairs=pairs, head="reference")
    checks = verdicts.query("backbone == 'medium'").assign(protocol="rating_reference", score_b=0.5)
    both = pd.concat([verdicts, checks.assign(score_a=checks["p_a"])])
    router = ja.fit_router(both, pairs=pairs, head="reference")
    assert [expert.name for expert in router.experts] == ["medium (rating_reference)"]


@pytest.mark.parametrize("prices", [None, PRICES])
def test_p_a_is_calibrated_on_unseen_pairs(prices):
    (pairs, verdicts), unseen = panel(1500, 1, human_noise=0.8), panel(8000, 2, human_noise=0.8)
    p_a = ja.apply_router(ja.fit_router(verdicts, pairs=pairs, prices=prices), *unseen).table["p_a"]
    gap = unseen[0]["label"].map({"a": 1, "tie": 0.5, "b": 0}) - p_a
    assert gap.groupby(pd.qcut(p_a, 8)).mean().abs().mean() < 0.03


def test_human_ties_lower_the_confidence(dev):
    pairs, verdicts = dev
    tied = pairs.assign(label=pairs["label"].mask(pairs.index % 2 == 0, "tie"))
    sure, unsure = (ja.apply_router(ja.fit_router(verdicts, pairs=each), *dev).table["p_a"] for each in (pairs, tied))
    assert (unsure - 0.5).abs().mean() < 0.65 * (sure - 0.5).abs().mean()


def test_weights_undo_a_sample_that_favours_one_judge():
    pairs, verdicts = panel(6000, noise={"better": 0.3, "worse": 0.8}, tie_width=0)
    said = verdicts.query("order == 'ab'").pivot(index="pair", columns="backbone", values="verdict").loc[pairs["pair"]]
    chance = np.where(said["better"].to_numpy() != pairs["label"], 1, 0.1)
    sample = pairs.assign(weight=1 / chance)[np.random.default_rng(0).random(len(pairs)) < chance]
    first = [
        ja.fit_router(verdicts, pairs=each, head="single").experts[0] for each in (sample, sample.assign(weight=1))
    ]
    assert [expert.backbone for expert in first] == ["better", "worse"]


def test_the_order_of_the_rows_does_not_matter(dev):
    shuffled = [table.sample(frac=1, random_state=0) for table in dev]
    routers = [ja.fit_router(verdicts, pairs=pairs, max_error=0.1) for pairs, verdicts in (dev, shuffled)]
    assert routers[0].fingerprint == routers[1].fingerprint


@pytest.mark.slow
@settings(max_examples=60)
@given(
    size=st.sampled_from([1, 2, 3, 7, 60]),
    labels=st.sampled_from([("a",), ("tie",), ("a", "b", "tie")]),
    said=st.sampled_from([("a",), ("tie",), ("a", "b", None), None]),
    head=st.sampled_from([None, "stacking", "reliability", "single", "vote"]),
    options=st.sampled_from([{}, {"max_error": 0.3}, {"prices": dict.fromkeys(PRICES, 0)}, {"prices": PRICES}]),
    sources=st.sampled_from([1, 100]),
)
def test_degenerate_dev_data_still_gives_a_router_that_works(size, labels, said, head, options, sources):
    pairs, verdicts = panel(size)
    pairs = pairs.assign(label=np.resize(labels, size), source_id=pairs.index % sources)
    if said:
        verdicts = verdicts.assign(verdict=np.resize(np.array(said), len(verdicts)), p_a=np.nan)
    router = ja.Router.from_json(ja.fit_router(verdicts, pairs=pairs, head=head, **options).to_json())
    table = ja.apply_router(router, pairs, verdicts).table
    assert table["p_a"].dropna().between(0, 1).all()
    assert (table["p_a"][table["decision"] == "a"] > 0.5).all()
    assert ("abstain" in set(table["decision"])) <= ("max_error" in options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_error": 10}, "0.1 is 10%"),
        ({"max_error": float("nan")}, "^`max_error` must be"),
        ({"confidence": 0.95}, "`max_error`"),
        ({"head": "best"}, "Choose from: stacking"),
        ({"prices": {"huge": 1}}, "'huge' has a price but no verdicts"),
        ({"prices": {"small": 1}}, "prices={'large': 'PRICE'}"),
        ({"prices": PRICES | {"small": -1}}, "price of small"),
        ({"max_eror": 0.1}, "Unknown setting max_eror"),
    ],
)
def test_bad_options_say_what_to_do(options, message, dev):
    with pytest.raises(ja.InputError, match=message):
        ja.fit_router(dev[1], pairs=dev[0], **options)


def test_tables_that_cannot_be_fitted_say_why(dev, unseen):
    pairs, verdicts = dev
    with pytest.raises(ja.InputError, match="label column"):
        ja.fit_router(verdicts, pairs=pairs.drop(columns="label"))
    with pytest.raises(ja.InputError, match=r"No verdict's pair .* is in the pairs table"):
        ja.fit_router(unseen[1], pairs=pairs)
    with pytest.raises(ja.InputError, match="No judge gave a verdict"):
        ja.fit_router(verdicts.assign(verdict=None), pairs=pairs)
    with pytest.raises(ja.InputError, match="at most 200"):
        ja.fit_router(verdicts.assign(backbone=verdicts.index), pairs=pairs)
    with pytest.raises(ja.InputError, match="`recipe`"):
        ja.fit_router(pairs=pairs)


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["chatgpt", "palm2"])
def test_a_router_fitted_on_adversarial_pairs_holds_on_natural_ones(backbone, data):
    llmbar = Condition("llmbar", f"backbone == '{backbone}'")
    found = llmbar.trial((llmbar.pairs["subset"] != "natural").to_numpy())
    assert found["router"] > found["vote"] - 5


@pytest.mark.slow
def test_cheap_judges_and_escalation_match_the_dearest_judge_on_public_data(data):
    found = Condition("trust_or_escalate").trials(10, prices=PUBLIC_PRICES).mean(numeric_only=True)
    assert found["router"] > found["dearest"]
    assert found["cost"] < 10


def test_an_added_head_that_finds_no_expert_of_use_gives_equal_weights(dev, monkeypatch):
    class Hopeless(LinearHead):
        def learn(self, data):
            self.weights_ = np.zeros(data.X.shape[1])

    monkeypatch.setitem(HEADS, "hopeless", RouterHead("no hope", Hopeless))
    routers = [ja.fit_router(dev[1], pairs=dev[0], head=head) for head in ("hopeless", "vote")]
    assert accuracy(routers[0], *dev) == accuracy(routers[1], *dev)
