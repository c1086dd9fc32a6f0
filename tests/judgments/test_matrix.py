"""The units × judges matrix, against pandas, and as each feature reads it."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from judge_audit.demo.panel import simulate_panel
from judge_audit.judgments import OrderedScale, PairJudgments, PassFail, RatingJudgments


def test_the_ratings_matrix_is_the_pivot_of_the_table():
    ratings, items = simulate_panel(sources=10)
    ratings = ratings.sample(frac=0.8, random_state=0)
    ratings = pd.concat([ratings.assign(run=0), ratings[::3].assign(run=1, score=1.0)])
    judgments = RatingJudgments.read(ratings, items)
    units = pd.MultiIndex.from_frame(judgments.units[["item", "dimension"]].astype(str))
    means = ratings.pivot_table("score", ["item", "dimension"], "rater").reindex(units)
    assert_allclose(judgments.value, means[judgments.judges])
    assert_allclose(judgments.label, means.drop(columns=judgments.judges).mean(axis=1))
    assert judgments.calls.sum() == (ratings["panel"] == "llm").sum()
    assert len(set(judgments.source)) == 10


def test_each_dimension_has_its_own_outcome():
    rows = [("safe", score) for score in (0, 1, 1)] + [("style", score) for score in (1, 3, 5)]
    ratings = pd.DataFrame(rows, columns=["dimension", "score"]).assign(item=list("abcabc"), rater="judge")
    assert RatingJudgments.read(ratings).outcomes == {"safe": PassFail(), "style": OrderedScale(1, 5)}


def test_a_pairs_value_is_the_mean_of_its_verdicts():
    pairs, verdicts = simulate_pairs(50)
    verdicts = ja.read_verdicts(verdicts.drop(columns="p_a"))
    judgments = PairJudgments.of(verdicts, ja.read_pairs(pairs))
    signs = verdicts.assign(sign=verdicts["verdict"].astype(object).map({"a": 1, "tie": 0, "b": -1}))
    means = signs.pivot_table("sign", "pair", ["backbone", "protocol"]).reindex(pairs["pair"])
    assert_allclose(judgments.value, means[[(setup.backbone, setup.protocol) for setup in judgments.setups]])


def test_an_audit_and_a_router_read_the_same_decisions():
    """The verdicts disagree with the scores, and one order is missing, so that any two readings would differ."""
    pairs, verdicts = simulate_pairs(300)
    verdicts = verdicts[verdicts["backbone"] == verdicts["backbone"].iloc[0]].sample(frac=0.9, random_state=0)
    verdicts = verdicts.assign(score_a=verdicts["p_a"], score_b=0.5, verdict="a").drop(columns=["p_a", "text_digest"])
    pairs = pairs[pairs["pair"].isin(verdicts["pair"])]
    routed = ja.fit_router(verdicts, pairs=pairs, head="single").experts[0].dev_accuracy
    assert ja.audit_pairs(verdicts, pairs).judges["accuracy"].tolist() == [pytest.approx(routed, abs=0.005)]
    assert routed > 0.6
