"""Simulated benchmarks and arenas with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass
class World:
    ability: np.ndarray
    difficulty: np.ndarray
    sharpness: np.ndarray
    p: np.ndarray
    scores: np.ndarray

    @property
    def table(self):
        return long(self.scores)


def world(models=40, items=120, seed=0, dimensions=1):
    """Item i draws on dimension i mod `dimensions`. Abilities correlate 0.4, and are exactly standardised."""
    rng = np.random.default_rng(seed)
    ability = rng.multivariate_normal(np.zeros(dimensions), 0.4 + 0.6 * np.eye(dimensions), models)
    ability = (ability - ability.mean(axis=0)) / ability.std(axis=0)
    difficulty, sharpness = rng.normal(size=items), rng.lognormal(0.3, 0.3, items)
    p = expit(sharpness * (ability[:, np.arange(items) % dimensions] - difficulty))
    return World(ability.squeeze(), difficulty, sharpness, p, (rng.random(p.shape) < p) * 1.0)


def long(scores, **columns):
    """NaN cells are left out."""
    model, item = np.nonzero(~np.isnan(scores))
    names = {"model": [f"m{m:03}" for m in model], "item": [f"q{i:04}" for i in item]}
    return pd.DataFrame({**names, "score": scores[model, item], **columns})


def battles(ability, items=150, each=8, seed=0, soft=False):
    """`each` battles between random models on each item, from DualEval's model with γ = 4."""
    rng = np.random.default_rng(seed + 1000)
    item = np.repeat(np.arange(items), each)
    a = rng.integers(len(ability), size=len(item))
    b = (a + rng.integers(1, len(ability), size=len(item))) % len(ability)
    p = expit(rng.lognormal(0, 0.3, items) * (ability[:, None] - rng.normal(size=items)))
    wins = expit(4 * (p[a, item] - p[b, item]))
    return pd.DataFrame(
        {
            "item": [f"prompt{i:04}" for i in item],
            "model_a": [f"m{m:03}" for m in a],
            "model_b": [f"m{m:03}" for m in b],
            "probability": wins if soft else (rng.random(len(item)) < wins) * 1.0,
        }
    )


def correlation(x, y):
    return np.corrcoef(np.asarray(x, float), np.asarray(y, float))[0, 1]
