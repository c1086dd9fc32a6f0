"""Simulated items on which a judge errs at one rate, but perhaps more in one planted slice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.conditions import conditions_of
from judge_audit.measure.slice_search import are_confirmed, try_slices

LEVELS = (2, 3, 3, 4, 4, 5, 6, 8, 10, 12)


@dataclass(frozen=True)
class Design:
    units: int
    depth: int = 0
    """How many conditions the planted slice has. With none, nothing is planted."""
    usual: float = 0.1
    inside: float = 0.35
    per_source: int = 1
    """A source's units share half of the columns, and mostly err together."""


def simulate(design, rng):
    """The items' columns, each unit's error and source, and the units of the planted slice."""
    source = np.arange(design.units) // design.per_source
    codes = rng.integers(LEVELS, size=(design.units, len(LEVELS)))
    codes[:, ::2] = codes[source, ::2]
    planted = np.full(design.units, design.depth > 0)
    for column in rng.choice({1: 10, 2: 6, 3: 4}.get(design.depth, 1), design.depth, replace=False):
        planted &= codes[:, column] == rng.integers(LEVELS[column])
    luck = np.where(rng.random(design.units) < 0.7, rng.random(design.units)[source], rng.random(design.units))
    errors = (luck < np.where(planted, design.inside, design.usual)).astype(float)
    return pd.DataFrame(codes).add_prefix("column ").astype("category"), errors, source, planted


def search(columns, errors, source, seed=0):
    """The units of each slice that the audit's search confirms."""
    conditions = conditions_of(columns)[1]
    trials = try_slices(conditions, errors[:, None], np.zeros(len(errors), int), np.ones(len(errors)), source, seed)
    return [
        conditions.rows(trial.conditions) for trial, held in zip(trials, are_confirmed(trials), strict=True) if held
    ]


def is_among(planted, slices):
    """Whether one of the slices shares at least half of its units with the planted one, taking both together."""
    return any(2 * (planted & units).sum() >= (planted | units).sum() for units in slices)
