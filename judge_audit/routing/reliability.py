"""Learning on which pairs each expert is reliable, from facts that a swap leaves alone."""

import numpy as np

from judge_audit.measure.arrays import Floats
from judge_audit.routing.design import Design

RIDGE = 60.0
"""The labels' worth of belief that an expert is equally reliable everywhere."""
_LEAST_SPREAD = 0.05
"""A fact that barely varies on the dev pairs is not blown up to unit size, since it may vary more later."""


def fit_reliability(design: Design, experts: list[int], weight: Floats) -> Floats:
    """The fields of `Reliability` × these experts, by ridge regression of what their weighted sum leaves over.

    Each feature is an expert's weighted preference times one of its facts. Facts are standardised, so that the
    ridge treats them alike and an expert's reliability is 1 on average.
    """
    preference, facts = design.preference[experts], design.facts[:, experts]
    influence = preference**2 * design.weight + 1e-12
    influence /= influence.sum(axis=1, keepdims=True)
    mean_fact = (facts * influence).sum(axis=2)
    centred_facts = facts - mean_fact[..., None]
    spread = np.sqrt((centred_facts**2 * influence).sum(axis=2)).clip(_LEAST_SPREAD)

    relative_weight = weight[:, None] / weight.max()
    features = (centred_facts / spread[..., None] * preference * relative_weight).reshape(-1, len(design.label))
    left_over = design.label - weight @ preference
    products = (features * design.weight) @ features.T + RIDGE * np.eye(len(features))
    coefficients = np.linalg.solve(products, features @ (design.weight * left_over))

    slopes = (coefficients.reshape(mean_fact.shape) / spread / weight.max()).round(9) + 0.0  # never −0 in the file
    base = 1 - (slopes * mean_fact).sum(axis=0)
    return np.vstack([base, slopes])
