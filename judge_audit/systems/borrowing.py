"""How far off the forecast may be for a system that has no labels of its own."""

import numpy as np
from scipy import optimize, special

from judge_audit.measure.arrays import Bools, Floats, ratio
from judge_audit.systems.forecast import FEWEST_LABELS, Curve
from judge_audit.systems.pool import Pool

_PRIOR_SIZE = 0.35
"""Before any two systems are compared: the usual size of a system's bias, over that of one unit's error."""
_MOST_FITS = 16
_WEAKEST_CORRELATION = 0.3


def borrowed_bias(pool: Pool, dimension: int, labels: Floats, predictions: Floats, unrepresented: Bools) -> Floats:
    """For each of a dimension's groups, the standard deviation of the forecast's bias, had it no labels.

    The arrays cover the dimension's units. Two things add up: how the bias varies between the labelled systems, and
    how far the judges put this system from those, since a forecast pulls every system toward the ones it has seen.
    """
    part, known = pool.slices[dimension], ~np.isnan(labels)
    error_variance = (np.sum((labels - predictions)[known] ** 2) + 0.25**2) / (known.sum() + 1)
    between = _predicted_size(*_held_out_biases(pool, dimension, labels), error_variance)

    panel, sides = pool.filled_panel[part], pool.sides[part]
    usual = 0.5 if pool.outcome.has_sides else panel[~unrepresented].mean()
    distance = np.append(ratio((panel - usual) @ sides, abs(sides).sum(axis=0)), 0)
    label_variance = max(labels[known].var(), error_variance)
    correlation = max(np.sqrt(1 - error_variance / label_variance), _WEAKEST_CORRELATION)
    # If the judges err at the same rates on both, the true distance is 1/r of theirs, where the forecast takes r of it.
    pull = np.nan_to_num(ratio(np.sqrt(label_variance), panel.std()) * distance) * (1 / correlation - correlation)
    size: Floats = np.sqrt(between**2 + (pull / 1.5) ** 2 + error_variance / known.sum())
    return size


def _held_out_biases(pool: Pool, dimension: int, labels: Floats) -> tuple[Floats, Floats]:
    """Each labelled system's mean error under a forecast made without its labels, and how many labels it has."""
    biases, counts = [], []
    if np.count_nonzero(~np.isnan(labels)) > FEWEST_LABELS:
        curve = Curve(pool, dimension, labels)
        sides = pool.sides[pool.slices[dimension]][curve.train].toarray()
        labelled = np.flatnonzero(np.abs(sides).sum(axis=0))
        for fold in range(min(len(labelled), _MOST_FITS)):
            held_out = sides[:, labelled[fold::_MOST_FITS]]
            others = ~held_out.any(axis=1)
            if others.sum() >= FEWEST_LABELS:
                error = labels[curve.train] - special.expit(curve.seen @ curve.fitted_on(np.asarray(others)))
                counts += list(np.abs(held_out).sum(axis=0))
                biases += list(error @ held_out / np.abs(held_out).sum(axis=0))
    return np.array(biases), np.array(counts)


def _predicted_size(biases: Floats, counts: Floats, error_variance: float) -> float:
    """The standard deviation of a normal curve whose middle 95% is that of a new system's bias.

    Biases are normal with an unknown spread, which has a half-t prior. Few systems, or few labels, leave it wide.
    """
    spread = np.sqrt(error_variance) * np.linspace(0.005, 3, 600)
    log_prior = -3 * np.log1p((spread / _PRIOR_SIZE) ** 2 / error_variance / 5)
    variance = spread[:, None] ** 2 + error_variance / counts
    posterior = special.softmax(log_prior - (np.log(variance) + biases**2 / variance).sum(axis=1) / 2)
    edge = optimize.brentq(lambda bias: posterior @ special.ndtr(-bias / spread) - 0.025, 0, 10)
    return float(edge / special.ndtri(0.975))
