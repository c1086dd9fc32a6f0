"""Ratings drawn from a known Rasch model, and the model's likelihood written out plainly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

THRESHOLDS = np.array([-1.6, -0.5, 0.6, 1.5])


@dataclass
class Truth:
    ratings: pd.DataFrame
    theta: np.ndarray
    severity: np.ndarray
    difficulty: np.ndarray


def log_probabilities(location, thresholds):
    """Categories on the last axis. `thresholds` is one set, or one per row."""
    steps = np.asarray(location)[..., None] - thresholds
    return special.log_softmax(np.concatenate([np.zeros_like(steps[..., :1]), steps.cumsum(-1)], -1), axis=-1)


def draw(location, rng, thresholds=THRESHOLDS):
    return 1 + (np.exp(log_probabilities(location, thresholds)).cumsum(1)[:, :-1] < rng.random((len(location), 1))).sum(
        1
    )


def rasch_panel(items=300, raters=6, per_item=3, dimensions=1, seed=0, thresholds=THRESHOLDS):
    """Each item is rated on every dimension by `per_item` raters, chosen at random."""
    rng = np.random.default_rng(seed)
    theta, severity = rng.normal(0, 1.1, items), np.linspace(-0.8, 0.8, raters)
    difficulty = np.linspace(-0.4, 0.4, dimensions) if dimensions > 1 else np.zeros(1)
    if raters > 50:  # distinct raters, without a permutation for each item
        chosen = rng.integers(1, raters // per_item, (items, per_item)).cumsum(1) + rng.integers(
            raters, size=(items, 1)
        )
    else:
        chosen = rng.random((items, raters)).argsort(1)[:, :per_item]
    item, rater = np.arange(items).repeat(per_item * dimensions), (chosen % raters).repeat(dimensions)
    dimension = np.arange(len(item)) % dimensions
    location = theta[item] - severity[rater] - difficulty[dimension]
    score = np.concatenate([draw(part, rng, thresholds) for part in np.array_split(location, len(item) // 10**5 + 1)])
    names = {
        column: pd.Index([f"{column[0]}{at:07}" for at in range(count)], dtype="str")[codes]
        for column, codes, count in (
            ("item", item, items),
            ("rater", rater, raters),
            ("dimension", dimension, dimensions),
        )
    }
    return Truth(pd.DataFrame({**names, "score": score.astype(float)}), theta, severity, difficulty)


def coverage(replicates, **design):
    """How often 95% intervals of the default fit hold the truth, and the mean error, by kind of parameter."""
    import judge_audit as ja

    errors = {"rater": [], "dimension": [], "threshold": [], "item": []}
    for seed in range(replicates):
        truth = rasch_panel(seed=seed, **design)
        fit = ja.fit_rasch(truth.ratings)
        true = truth.severity, truth.difficulty, THRESHOLDS, truth.theta
        for found, table, values in zip(
            errors.values(), (fit.raters, fit.dimensions, fit.thresholds, fit.items), true, strict=True
        ):
            found.append([table["measure"] - values, table["se"]])
    stacked = {kind: np.array(found) for kind, found in errors.items()}
    return pd.DataFrame(
        {
            kind: {
                "covered": (abs(e[:, 0]) < 1.96 * e[:, 1]).mean(),
                "largest_bias": abs(e[:, 0].mean(0)).max() if kind != "item" else abs(e[:, 0].mean()),
            }
            for kind, e in stacked.items()
        }
    ).T
