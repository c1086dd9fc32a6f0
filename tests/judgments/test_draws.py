"""Labels that were picked on purpose do not pass for a sample. The data are simulated."""

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from testbed.worlds import World

pytestmark = pytest.mark.slow


def with_complaints(draw="selected"):
    """A uniform sample, alone and with labels on every other item that the judge got wrong."""
    ratings, items = World(labels=1000, noise=0.5).ratings(np.random.default_rng(0))
    judged, labels = (ratings[ratings["panel"] == panel].reset_index(drop=True) for panel in ("llm", "human"))
    sample = pd.concat([judged, labels[:200].assign(draw="Uniform")])
    complaints = labels[200:][(labels["score"] != judged["score"])[200:]].assign(draw=draw, rater="user")
    return sample, pd.concat([sample, complaints]), items


def checks(result):
    return {each.check for each in result.findings()}


@pytest.mark.parametrize("draw", ["selected", None])
def test_audits_and_estimates_of_ratings_rest_on_the_sample_alone(draw):
    sample, mixed, items = with_complaints(draw)
    for analyse, table in ((ja.estimate_systems, "scores"), (ja.audit_panel, "statuses")):
        alone, together = analyse(sample, items), analyse(mixed, items)
        pd.testing.assert_frame_equal(getattr(alone, table), getattr(together, table))
        assert checks(together) - checks(alone) == {"selected_labels"}


def test_with_no_sample_nothing_is_corrected_and_no_judge_fails():
    _, mixed, items = with_complaints()
    selected = mixed[mixed["draw"] != "Uniform"]
    assert set(ja.estimate_systems(selected, items).scores["basis"]) == {"judges"}
    assert "fail" not in set(ja.audit_panel(selected, items).statuses.get("status", ()))
    assert "fail" in set(
        ja.audit_panel(selected.drop(columns="draw")[lambda rows: rows["item"].duplicated(keep=False)], items).statuses[
            "status"
        ]
    )


def test_weights_or_a_column_of_another_meaning_keep_every_label():
    _, mixed, items = with_complaints()
    weighted = mixed.assign(weight=np.where(mixed["draw"] == "Uniform", 5, 1))
    for ratings in (weighted, with_complaints("no")[1]):
        assert ja.estimate_systems(ratings, items).labelled == (mixed["panel"] == "human").sum()


def test_audits_and_estimates_of_pairs_rest_on_the_sample_alone():
    verdicts, pairs = World("pairs", labels=400).pairs(np.random.default_rng(0))
    pairs["draw"] = np.where(pairs.index < 200, "uniform", "selected")
    sample = pairs.assign(label=pairs["label"][:200])
    pd.testing.assert_frame_equal(*(ja.audit_pairs(verdicts, each).judges for each in (pairs, sample)))
    estimates = [ja.estimate_systems(verdicts=verdicts, pairs=each) for each in (pairs, sample)]
    pd.testing.assert_frame_equal(*(each.scores for each in estimates))
    assert "selected_labels" in checks(estimates[0])
