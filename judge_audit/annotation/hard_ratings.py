"""Which rated units are human-easy and LLM-hard, by the audit's residual hardness and its predictor."""

from typing import Protocol

import numpy as np
import pandas as pd

from judge_audit.annotation.material import HardnessForecast
from judge_audit.annotation.pool import Pool
from judge_audit.audit.hardness import residual_hardness
from judge_audit.errors import InputError
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Bools, Floats

_UNITS_AT_ONCE = 100_000


class Rated(Protocol):
    """What is needed here of a campaign's ratings."""

    @property
    def pool(self) -> Pool: ...

    @property
    def judgments(self) -> RatingJudgments: ...

    def with_votes(self, units: Bools, votes: pd.DataFrame, weights: Floats) -> RatingJudgments: ...


def learn(material: Rated, votes: pd.DataFrame, weights: Floats) -> HardnessForecast:
    """Learn on the labelled items and the first part of the pool. Then score part by part, to bound the memory."""
    from judge_audit.audit.predictor import fit_predictor

    pool, source = material.pool, material.judgments.source
    part = source % -(-len(pool) // _UNITS_AT_ONCE)
    labelled = np.bincount(votes["unit"], minlength=len(pool)) > 0
    first = residual_hardness(material.with_votes(labelled | (part == 0), votes, weights))
    if "llm" in first.not_checked:
        raise InputError(f"The goal `hard` needs the judges' hardness. {first.not_checked['llm']}")
    predictor = fit_predictor(first)
    score = np.full(len(pool), np.nan)
    for number in np.unique(part):
        judgments = material.with_votes(part == number, votes[:0], weights) if number else first.judgments
        if predictor:
            values = predictor.chances(judgments)
        else:
            values = (residual_hardness(judgments, first.method) if number else first).units["llm_hardness"].to_numpy()
        score[pool.locate(judgments.units)] = values
    return HardnessForecast(score, learned=predictor is not None)


def measure(material: Rated) -> Floats:
    """1 for a human-easy, LLM-hard unit by all of the table's labels, 0 for another, and NaN where unknown."""
    pool = material.pool
    everything = material.with_votes(np.ones(len(pool), bool), material.judgments.votes, np.ones(len(pool)))
    units = residual_hardness(everything).units
    human_hard, llm_hard = units[["human_hard", "llm_hard"]].to_numpy(float, na_value=np.nan).T
    hard = np.full(len(pool), np.nan)
    hard[pool.locate(units)] = (1 - human_hard) * llm_hard
    return hard
