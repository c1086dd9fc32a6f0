"""Numerical helpers that the item response models share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from judge_audit.errors import ConvergenceError
from judge_audit.measure.arrays import Floats, Ints, sums_by

Matrix: TypeAlias = Floats | sparse.csr_array
"""Dense or sparse, whichever multiplies faster."""

PROBIT = np.pi / 8
"""E σ(x) is close to σ(E x / √(1 + PROBIT × Var x)) for a normal x (MacKay 1992)."""


def logistic(x: Floats) -> Floats:
    """σ(x), several times faster than `scipy.special.expit`, and in the precision of x."""
    p: Floats = 1 / (1 + np.exp(np.minimum(-x, 60)))
    return p


def softplus(x: Floats) -> Floats:
    """log(1 + exp x), several times faster than `numpy.logaddexp`."""
    value: Floats = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return value


def log_loss(target: Floats, p: Floats, weight: Floats | None = None) -> float:
    """The mean cross-entropy, or NaN of no cells."""
    p = np.clip(p, 1e-9, 1 - 1e-9)
    return -float(np.average(target * np.log(p) + (1 - target) * np.log1p(-p), weights=weight)) if len(p) else np.nan


def tally(rows: Ints, columns: Ints, values: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """Sum values into a matrix, which is sparse where under a tenth of it is filled."""
    weights = np.broadcast_to(np.asarray(values, float), rows.shape)
    size = shape[0] * shape[1]
    if 10 * len(rows) < size:
        return sparse.csr_array((weights, (rows, columns)), shape=shape)
    return sums_by(rows.astype(np.intp, copy=False) * shape[1] + columns, weights, size).reshape(shape)


def dense(matrix: Any) -> Floats:
    array: Floats = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return array


def inverse_2x2(entries: Floats) -> Floats:
    """Invert symmetric 2 × 2 matrices, each given as a column of (top left, corner, bottom right)."""
    first, corner, second = entries
    inverse: Floats = np.array([second, -corner, first]) / (first * second - corner**2)
    return inverse


def times_2x2(entries: Floats, vectors: Floats) -> Floats:
    """Multiply such matrices by vectors, which are columns too."""
    product: Floats = entries[:2] * vectors[0] + entries[1:] * vectors[1]
    return product


def fixed_point(
    step: Callable[[Floats], Floats], start: Floats, tolerance: float, most_steps: int = 2000
) -> tuple[Floats, int]:
    """Solve x = step(x) by Anderson acceleration. Returns x, and the number of steps that it took.

    An extrapolation that lands further from a fixed point is taken back, and plain steps follow: more of
    them each time, so the iteration converges wherever the plain one does.
    """
    images: list[Floats] = []
    moves: list[Floats] = []
    state, setbacks, plain = start, 0, 1
    for count in range(1, most_steps + 1):
        image = step(state)
        move = image - state
        if np.abs(move).max() < tolerance:
            return image, count
        if len(moves) > 1 and not move @ move < moves[-1] @ moves[-1]:
            state, images, moves = images[-1], [], []
            plain, setbacks = setbacks, setbacks + 1
            continue
        if plain:
            state, plain = image, plain - 1
            continue
        images, moves = [*images[-5:], image], [*moves[-5:], move]
        past = np.array(moves)
        gram = past @ past.T
        mix = np.linalg.solve(gram + 1e-6 * np.diag(gram.diagonal()), np.ones(len(past)))
        state = mix / mix.sum() @ np.array(images)
    raise ConvergenceError(f"The item response model did not settle in {most_steps:,} steps.")
