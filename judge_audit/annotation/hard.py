"""The goal `hard`: units on which humans agree and the judges do not."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Material
from judge_audit.annotation.forecast import forecast
from judge_audit.annotation.goals import Aim, Situation
from judge_audit.annotation.pool import Pool, standardised
from judge_audit.annotation.ratings import Ratings
from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.study import Study
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Bools, Floats

OVERLAP_FOR_HARDNESS = 0.25
"""The default share of units that get two labels, until human hardness can be learned."""
_UNITS_AT_ONCE = 100_000
_UNTRAINED = (
    "Too few units have two human labels to learn what humans find easy, so this batch is ranked by LLM "
    "hardness alone. The units with `labels` = 2 are the planned overlap: give them to two people."
)


def for_hard(situation: Situation, material: Material, votes: pd.DataFrame) -> Aim:
    """The likeliest human-easy, LLM-hard units or, until that can be learned, the most LLM-hard."""
    pool = situation.pool
    if isinstance(material, Ratings):
        weights = situation.history.weights(~np.isnan(situation.labels))
        score, trained = _of_ratings(material, votes, np.maximum(weights, 1e-9))
    else:
        score, trained = _of_pairs(pool, votes)
    if not trained:
        rank = pd.Series(score).rank(pct=True, method="max").fillna(0).to_numpy()
        reason = "as hard for the judges as {:.0%} of units, or harder".format
        return Aim(rank, True, lambda unit: reason(rank[unit]), _UNTRAINED, needs_overlap=True)
    chance = np.nan_to_num(score)
    return Aim(chance, True, lambda unit: f"{chance[unit]:.0%} chance that it is human-easy and LLM-hard")


def truly_hard(material: Material) -> Floats:
    """1 for a human-easy, LLM-hard unit, 0 for another, and NaN where that cannot be told."""
    pool = material.pool
    if not isinstance(material, Ratings):
        split = _split(pool)
        return _agreed(pool, material.votes) * (split > np.median(split))
    units = residual_hardness(_study(material, np.ones(len(pool), bool), material.votes, np.ones(len(pool)))).units
    flags = units[["human_hard", "llm_hard"]].to_numpy(float, na_value=np.nan)
    hard = np.full(len(pool), np.nan)
    hard[pool.locate(units)] = (1 - flags[:, 0]) * flags[:, 1]
    return hard


def _of_ratings(material: Ratings, votes: pd.DataFrame, weights: Floats) -> tuple[Floats, bool]:
    """Learn on the labelled items and the first part of the pool. Then score part by part, to bound the memory."""
    from judge_audit.audit.predictor import fit_predictor

    pool, part = material.pool, material.parts(_UNITS_AT_ONCE)
    labelled = np.bincount(votes["unit"], minlength=len(pool)) > 0
    first = residual_hardness(_study(material, labelled | (part == 0), votes, weights))
    if "llm" in first.not_checked:
        raise InputError(f"The goal `hard` needs the judges' hardness. {first.not_checked['llm']}")
    predictor = fit_predictor(first)
    found = np.full(len(pool), np.nan)
    for number in np.unique(part):
        study = _study(material, part == number, votes[:0], weights) if number else first.study
        if predictor:
            values = predictor.chances(study)
        else:
            values = (residual_hardness(study, first.method) if number else first).units["llm_hardness"].to_numpy()
        found[pool.locate(study.units)] = values
    return found, predictor is not None


def _study(material: Ratings, units: Bools, votes: pd.DataFrame, weights: Floats) -> Study:
    rows = pd.concat([material.judges_on(units), material.rows(votes, weights)], ignore_index=True)
    return Study.of(rows, material.items, scale=material.scales)


def _of_pairs(pool: Pool, votes: pd.DataFrame) -> tuple[Floats, bool]:
    """A pair is LLM-hard if its verdicts are more split than most, and human-easy if all votes agree."""
    split = _split(pool)
    if not split.any():
        raise InputError("The goal `hard` needs verdicts that differ: add a judge, or judge both orders.")
    unsigned = [standardised(np.abs(block)) for block in pool.features[0]]
    either_way = replace(pool, describe=lambda: [unsigned], sides=abs(pool.sides))
    easy = forecast(either_way, _agreed(pool, votes))
    return (easy.mean * (split > np.median(split)), True) if easy.trained.all() else (split, False)


def _split(pool: Pool) -> Floats:
    """0 where every judge names the same winner in both orders, and 1 where the verdicts cancel out."""
    split: Floats = np.nan_to_num(1 - np.abs(2 * pool.panel - 1))
    return split.round(9)


def _agreed(pool: Pool, votes: pd.DataFrame) -> Floats:
    tally = votes.groupby("unit")["value"].agg(["size", "nunique"]).reindex(range(len(pool)))
    return np.where(tally["size"] > 1, tally["nunique"] == 1, np.nan)
