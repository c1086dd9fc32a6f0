"""Which rated units are human-easy and LLM-hard, by the audit's definition and its predictor."""

from typing import Protocol

import numpy as np
import pandas as pd

from judge_audit.annotation.material import HardnessForecast
from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.hardness.missed import Definition, Misses
from judge_audit.errors import InputError
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Bools, Floats
from judge_audit.systems.pool import Pool

_UNITS_AT_ONCE = 100_000


class Rated(Protocol):
    """What is needed here of a campaign's ratings."""

    @property
    def pool(self) -> Pool: ...

    @property
    def judgments(self) -> RatingJudgments: ...

    def with_votes(self, units: Bools, votes: pd.DataFrame, weights: Floats) -> RatingJudgments: ...


def learn(material: Rated, votes: pd.DataFrame, weights: Floats, definition: Definition) -> HardnessForecast:
    """Learn on the labelled items. Then score the pool part by part, to bound the memory."""
    from judge_audit.audit.predictor.training import Examples, MissExamples, ResidualExamples

    pool, source = material.pool, material.judgments.source
    part = source % -(-len(pool) // _UNITS_AT_ONCE)
    labelled = np.bincount(votes["unit"], minlength=len(pool)) > 0
    examples: Examples | None = None
    if labelled.any() and definition == "missed":
        examples = MissExamples.of(Misses.of(material.with_votes(labelled, votes, weights)))
    elif labelled.any():  # the judges' median is that of the pool, for which its first part stands
        examples = ResidualExamples.of(residual_hardness(material.with_votes(labelled | (part == 0), votes, weights)))
    predictor = examples.fit() if examples else None
    score = np.full(len(pool), np.nan)
    for number in np.unique(part):
        judgments = material.with_votes(part == number, votes[:0], weights)
        score[pool.locate(judgments.units)] = predictor.chances(judgments) if predictor else _disagreement(judgments)
    return HardnessForecast(score, learned=predictor is not None)


def _disagreement(judgments: RatingJudgments) -> Floats:
    """With too few labels to learn from: how far the judges' scores scatter, with each one's severity taken out."""
    if len(judgments.judges) < 2:
        raise InputError(
            "The goal `hard` needs two judges, or labels that already hold some hard cases. "
            "Add a judge, or start with the goal `errors`."
        )
    positions = pd.DataFrame(judgments.positions(judgments.value))
    return (positions - positions.groupby(judgments.dimension).transform("mean")).std(axis=1).to_numpy()


def measure(material: Rated) -> Floats:
    """1 for a human-easy, LLM-hard unit by all of the table's labels, 0 for another, and NaN where unknown."""
    pool = material.pool
    everything = material.with_votes(np.ones(len(pool), bool), material.judgments.votes, np.ones(len(pool)))
    hard = np.full(len(pool), np.nan)
    hard[pool.locate(everything.units)] = Misses.of(everything).hard
    return hard
