"""What the joint and the marginal likelihood share: category probabilities, and the structural step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from judge_audit.measure.arrays import Floats, Ints
from judge_audit.measure.newton import Curvature, Step
from judge_audit.measure.rasch.parameters import Parameters
from judge_audit.measure.rasch.patterns import Patterns


def categories(theta: Floats, barriers: Floats) -> tuple[Floats, Floats]:
    """Category probabilities (on the first axis) and the log of their normaliser."""
    logits = np.multiply.outer(np.arange(len(barriers)), theta) - barriers
    peak = logits.max(0)
    logits -= peak
    odds = np.exp(logits, out=logits)
    total = odds.sum(0)
    odds /= total
    return odds, peak + np.log(total)


def moments(probability: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a score."""
    steps = np.arange(len(probability), dtype=float)
    mean, square = np.tensordot([steps, steps**2], probability, 1)
    return mean, np.maximum(square - mean**2, 0)


def add_gram(total: Floats, rows: sparse.csr_array) -> None:
    """Add `rows.T @ rows` to a dense matrix."""
    if rows.shape[1] < 200:
        dense = rows.toarray()
        total += dense.T @ dense
    else:
        gram = (rows.T @ rows).tocoo()
        np.add.at(total.reshape(-1), gram.row * len(total) + gram.col, gram.data)


@dataclass(frozen=True)
class Scored:
    """Each pattern's measure and error, and each rating's expected score and variance."""

    theta: Floats
    se: Floats
    expected: Floats
    variance: Floats


class Likelihood(ABC):
    """A penalised log-likelihood. After `step`, `curvature` holds the information at that point."""

    curvature: Curvature
    start: Floats

    def __init__(self, parameters: Parameters, patterns: Patterns, centring: sparse.csr_array, ordered: bool) -> None:
        self.parameters, self.patterns = parameters, patterns
        self._transposed = parameters.barrier.T.tocsr()
        self.observed = self._transposed @ patterns.counts.ravel()
        contexts, width = patterns.counts.shape
        layout = np.ones((contexts, width, width)), np.arange(contexts), np.arange(contexts + 1)
        self._blocks = sparse.bsr_array(layout).tocsr()
        self._free = np.flatnonzero(parameters.free)
        self._centring = centring[:, self._free].toarray()
        self._walls = parameters.ordering() if ordered else np.zeros((0, parameters.size))
        # Too weak to move an estimate. It keeps confounded or separated parameters finite.
        self._ridge = 1e-6 + 1e-10 * patterns.counts.sum()

    @abstractmethod
    def value(self, point: Floats) -> float: ...

    @abstractmethod
    def step(self, point: Floats) -> Step: ...

    @abstractmethod
    def score(self, point: Floats) -> Scored: ...

    @abstractmethod
    def fitted(self, point: Floats, pattern: Ints, context: Ints) -> Floats:
        """Categories × ratings: the probabilities given all of each item's ratings."""

    def _linear_terms(self, point: Floats) -> float:
        structure = point[: self.parameters.size]
        return float(-self.observed @ structure - self._ridge * structure @ structure / 2)

    def _derivatives(self, point: Floats, products: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information with θ known, from each context's summed P(k)·P(l)."""
        barrier, size = self.parameters.barrier, self.parameters.size
        expected = products.sum(2)
        covariance = expected[:, :, None] * np.eye(expected.shape[1]) - products
        self._blocks.data = covariance.ravel()
        information = (self._transposed @ (self._blocks @ barrier)).toarray(order="C")
        information.flat[:: size + 1] += self._ridge
        return self._transposed @ expected.ravel() - self.observed - self._ridge * point[:size], information

    def _factor(self, information: Floats) -> None:
        if len(self._free):
            self.curvature = Curvature(information[np.ix_(self._free, self._free)], self._centring)

    def _solve(self, point: Floats, gradient: Floats) -> Floats:
        free, change = self._free, np.zeros(len(gradient))
        if not len(free):
            return change
        if len(self._walls):
            slack = self._walls @ point[: len(gradient)]
            change[free] = self.curvature.solve_within(gradient[free], self._walls[:, free], slack)
        else:
            change[free] = self.curvature.solve(gradient[free])
        return change
