"""How many things a benchmark measures, by parallel analysis (Horn 1965) of one fit after another.

On right-or-wrong scores, plain parallel analysis counts differences in difficulty as dimensions. So k dimensions
are fitted first, and their residuals are compared with the same residuals under random signs (Hong, Sheng and
Dobriban 2020), which keeps each cell's variance and breaks any pattern. A pattern can be real and yet too faint to
fit, so a dimension counts only if it also predicts better.
"""

from dataclasses import dataclass

import numpy as np

from judge_audit.measure.arrays import Floats
from judge_audit.measure.irt.factors import FactorFit, fit_factors
from judge_audit.measure.irt.marginal import fit_marginal

MOST_DIMENSIONS = 6
_MOST_MODELS, _MOST_ITEMS = 300, 1500
_DRAWS = 30
_MARGIN = 3.0  # standard deviations of the draws
_LEAST_GAIN = 0.001  # in the share of variance explained


@dataclass(frozen=True)
class ParallelAnalysis:
    """Each array has an entry per fit, from one dimension up."""

    dimensions: int
    """The fewest that predict as well as any of the fits."""
    capped: bool
    """Whether the largest fit was needed, and its residuals still had a pattern."""
    strongest: Floats
    """The share of the residuals' variance that lies in their strongest pattern."""
    by_chance: Floats
    """The most that chance explains of it."""
    explained: Floats
    """The share of the scores' variance within items that the fit explains, on cells left out."""


def parallel_analysis(scores: Floats, seen: Floats, seed: int = 0) -> ParallelAnalysis:
    """Add dimensions until the residuals look like noise. A large table is sampled."""
    rng = np.random.default_rng(seed)
    sample = np.ix_(
        *(np.sort(rng.permutation(n)[:most]) for n, most in zip(scores.shape, (_MOST_MODELS, _MOST_ITEMS), strict=True))
    )
    scores, seen = scores[sample], seen[sample]
    start = fit_marginal(scores * seen, seen)
    item_mean = (scores * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    total = (seen * (scores - item_mean) ** 2).sum() + 1e-9
    rows = []
    for dimensions in range(1, max(min(MOST_DIMENSIONS, min(scores.shape) // 4), 1) + 1):
        fit = fit_factors(scores, seen, start, dimensions, tolerance=1e-3)
        error = (seen * (scores - fit.probability_without_own_score(scores, seen)) ** 2).sum()
        strongest, by_chance = _test(fit, scores, seen, rng)
        rows.append((strongest, by_chance, 1 - error / total))
        if strongest <= by_chance:
            break
    explained = np.array(rows)[:, 2]
    needed = int(np.argmax(explained >= explained.max() - _LEAST_GAIN)) + 1
    return ParallelAnalysis(needed, needed == len(rows) and strongest > by_chance, *np.transpose(rows))


def _test(fit: FactorFit, scores: Floats, seen: Floats, rng: np.random.Generator) -> tuple[float, float]:
    p = fit.probability()
    residual = (seen * (scores - p) / np.sqrt(p * (1 - p) + 0.05)).astype(np.float32)
    along_models, along_items = np.linalg.qr(fit.models).Q, np.linalg.qr(fit.items[:, 1:]).Q

    def strongest(values: Floats) -> float:
        """Noise loses what a fit would take out of it, as the real residuals did."""
        values = values - along_models @ (along_models.T @ values)
        values -= values @ along_items @ along_items.T
        gram = values @ values.T if len(values) < values.shape[1] else values.T @ values
        return float(np.linalg.eigvalsh(gram)[-1] / (gram.trace() + 1e-9))

    signs = (2 * rng.integers(2, size=residual.shape, dtype=np.int8) - 1 for _ in range(_DRAWS))
    draws = [strongest(residual * sign) for sign in signs]
    return strongest(residual), float(np.mean(draws) + _MARGIN * np.std(draws))
