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


@dataclass
class Benchmark:
    """Items are a sample of their kind, and each table is a new draw of the answers to them."""

    ability: np.ndarray
    """Models × dimensions. Item i draws on dimension i mod their number."""
    difficulty: np.ndarray
    sharpness: np.ndarray
    source: np.ndarray
    knack: np.ndarray
    """Models × items: what a model's luck with an item's source adds to the logit."""
    seen: np.ndarray
    ease: float
    breadth: float
    """The standard deviation of difficulty."""

    @classmethod
    def draw(
        cls,
        rng,
        models=30,
        items=150,
        filled=1.0,
        per_source=1,
        ease=0.0,
        spread=1.0,
        abilities=1,
        alike=0.5,
        breadth=1.0,
    ):
        """`spread` is that of the models, `ease` lifts every logit, and several abilities correlate `alike`."""
        points = np.column_stack([np.ones(models), rng.normal(size=(models, abilities))])
        standard = np.linalg.qr(points).Q[:, 1:] * np.sqrt(models) * rng.choice([-1, 1], abilities)
        ability = spread * standard @ np.linalg.cholesky(alike + (1 - alike) * np.eye(abilities)).T
        source = np.arange(items) // per_source
        knack = rng.normal(0, per_source > 1, (models, source[-1] + 1))[:, source]
        seen = rng.random((models, items)) < filled
        difficulty, sharpness = breadth * rng.normal(size=items), rng.lognormal(0.3, 0.3, items)
        return cls(ability, difficulty, sharpness, source, knack, seen, ease, breadth)

    @property
    def logit(self):
        ability = self.ability[:, np.arange(len(self.source)) % self.ability.shape[1]]
        return self.sharpness * (ability - self.difficulty) + self.knack + self.ease

    @property
    def true_scores(self):
        """Each model's mean over all items of this kind, by Gauss–Hermite quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        difficulty, sharpness, knack = np.meshgrid(
            self.breadth * nodes, np.exp(0.3 + 0.3 * nodes), nodes * self.knack.any()
        )
        p = expit(sharpness.ravel() * (self.ability[..., None] - difficulty.ravel()) + knack.ravel() + self.ease)
        return (p @ np.einsum("i,j,k->ijk", *[weights / weights.sum()] * 3).ravel()).mean(axis=1)

    def answers(self, rng, change=0.0):
        """Models × items, with `change` added to the logits. A cell that was not run is NaN."""
        return np.where(self.seen, rng.random(self.seen.shape) < expit(self.logit + change), np.nan)

    def table(self, rng, change=0.0, **columns):
        source = np.broadcast_to(self.source, self.seen.shape)[self.seen]
        return long(self.answers(rng, change), source_id=source, **columns)


def number_of(names):
    """The row or column that each of `long`'s names stands for."""
    return names.str[1:].astype(int).to_numpy()
