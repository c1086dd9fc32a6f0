"""Finding subsets in which errors are commoner: search half of the clusters, and confirm on the other half."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Bools, Floats, Ints, combine, ratio
from judge_audit.measure.excess import ErrorModel
from judge_audit.measure.splits import grouped_split

LEVEL = 0.05
"""The chance that anything at all is confirmed, where no subset is worse."""
_BEAMS = (6, 3)
"""How many of the best slices get a second condition, and then a third."""
_ROUNDS = 3
_FEWEST_ROWS = 5
_MOST_CELLS = 15_000_000
_LENIENCY = 1.0
"""A first slice is tried even if its evidence falls so far short of its cost, since a trial costs little."""
_LEAST_RATIO, _LEAST_GAP = 1.25, 0.03


@dataclass(frozen=True, eq=False)
class Conditions:
    """Yes-or-no facts about rows. A slice is the rows that meet up to three of them."""

    members: sparse.csc_array
    """Rows × conditions."""
    cost: Floats
    """The logarithm of how many others each condition was picked from. Chance alone gives about so much evidence."""
    column: Ints
    """For a condition that is one value of a column: a number for that column. Else −1.

    A reader acts on those most easily, so the best of each column is tried by itself.
    """

    def rows(self, conditions: Sequence[int]) -> Bools:
        met, starts = np.zeros(self.members.shape[0], np.int8), self.members.indptr
        for condition in conditions:
            met[self.members.indices[starts[condition] : starts[condition + 1]]] += 1
        return np.asarray(met == len(conditions))


class Trial(NamedTuple):
    """A slice that one half suggested, as the other half finds it."""

    column: int
    conditions: tuple[int, ...]
    half: int
    rows: int
    error_rate: float
    elsewhere: float
    p_value: float


def try_slices(
    conditions: Conditions, errors: Floats, stratum: Ints, weight: Floats, cluster: Ints, seed: int
) -> list[Trial]:
    """Search each column of `errors`, which holds 1, 0 or NaN, and try what is found. Each half has both roles."""
    trials, first = [], grouped_split(cluster, 0.5, seed)
    by_row = conditions.members.tocsr()
    for half, searched in enumerate((first, ~first)):
        sample = np.flatnonzero(searched)
        if (cells := len(sample) * by_row.shape[1]) > _MOST_CELLS:
            sample = sample[grouped_split(cluster[sample], _MOST_CELLS / cells, seed)]
        if len(sample) < 2 * _FEWEST_ROWS or searched.all():
            continue
        search = _Search(replace(conditions, members=by_row[sample]), cluster[sample])  # type: ignore[arg-type]
        for column, own in enumerate(errors.T):
            if not (found := search.best(ErrorModel.of(own[sample], stratum[sample], weight[sample], cluster[sample]))):
                continue
            unseen = ErrorModel.of(own[~searched], stratum[~searched], weight[~searched], cluster[~searched])
            members = sparse.csc_array(np.array([conditions.rows(each)[~searched] for each in found], float).T)
            figures = ((unseen.weight > 0) @ members).astype(int), *unseen.rates(members), unseen.p_values(members)
            trials += [Trial(column, each, half, *rest) for each, *rest in zip(found, *figures, strict=True)]
    return trials


def are_confirmed(trials: Sequence[Trial]) -> list[bool]:
    """Each half has half of the `LEVEL` to share among its trials. A slice must also be worse by enough to matter."""
    tried = np.bincount([trial.half for trial in trials], minlength=2)
    return [
        bool(trial.p_value < LEVEL / 2 / tried[trial.half] and matters(trial.error_rate, trial.elsewhere))
        for trial in trials
    ]


def matters(error_rate: Floats | float, elsewhere: Floats | float) -> Bools:
    return np.asarray(error_rate >= np.maximum(_LEAST_RATIO * elsewhere, elsewhere + _LEAST_GAP))


class _Search:
    """A beam search of some rows. Each step scores every condition at once, in one matrix product."""

    def __init__(self, conditions: Conditions, cluster: Ints) -> None:
        self.conditions, self.members = conditions, conditions.members.astype(np.float32).toarray()
        by_cluster = sparse.csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster))))) @ conditions.members
        self.mates = np.nan_to_num(ratio((by_cluster * by_cluster).sum(axis=0), by_cluster.sum(axis=0)), nan=1) - 1
        """For a row that meets each condition: how many others of its cluster do."""

    def best(self, model: ErrorModel) -> list[tuple[int, ...]]:
        """A few slices. Each is sought once the earlier ones have been allowed for."""
        found: list[tuple[int, ...]] = []
        plain: list[tuple[int, ...]] = []
        for attempt in range(_ROUNDS):
            steps = list(self._steps(model))
            if not attempt:
                plain = self._best_of_columns(steps[0][1][0])
            merit, conditions = max(next(_leading(*step, 1)) for step in steps)
            if merit < (0 if attempt else -_LENIENCY):
                break
            found.append(conditions)
            model = replace(model, stratum=combine(model.stratum, self._rows(conditions).astype(int))[0])
        return list(dict.fromkeys([*found, *plain]))

    def _best_of_columns(self, merit: Floats) -> list[tuple[int, ...]]:
        worthy = np.flatnonzero((self.conditions.column >= 0) & (merit > 0))
        ranked = worthy[np.argsort(-merit[worthy], kind="stable")]
        firsts = np.sort(np.unique(self.conditions.column[ranked], return_index=True)[1])
        return [(int(condition),) for condition in ranked[firsts[:_ROUNDS]]]

    def _steps(self, model: ErrorModel) -> Iterator[tuple[list[tuple[int, ...]], Floats]]:
        """For slices of one condition, of two and of three: some parents, and the merit of each with each condition."""
        weight = model.weight
        terms = np.array(
            [weight > 0, weight, weight * model.errors, weight * model.expected, model.spread**2], np.float32
        )
        parents: list[tuple[int, ...]] = [()]
        for beam in (*_BEAMS, 0):
            masks = np.array([self._rows(parent) for parent in parents])
            sums = (terms[:, None] * masks).reshape(-1, len(weight)) @ self.members
            rows, total, errors, expected, variance = sums.reshape(len(terms), len(parents), -1).astype(float)
            mates = np.minimum([[self.mates[list(parent)].min(initial=np.inf)] for parent in parents], self.mates)
            variance *= (1 - ratio(variance, terms[-1].sum())) * (1 + model.correlation * mates)
            evidence = _evidence(ratio(errors, total), ratio(expected, total), ratio(variance, total**2))
            cost = np.array([[self.conditions.cost[list(parent)].sum()] for parent in parents]) + self.conditions.cost
            merit = np.where(rows >= _FEWEST_ROWS, evidence - cost, -np.inf)
            yield parents, merit
            parents = [conditions for _, conditions in _leading(parents, merit, beam)]

    def _rows(self, conditions: Sequence[int]) -> Bools:
        return np.asarray(self.members[:, list(conditions)].all(axis=1))


def _evidence(observed: Floats, expected: Floats, variance: Floats) -> Floats:
    """The log-likelihood ratio for a rate above what is expected, in as many trials as would give this variance."""
    observed, expected = observed.clip(0, 1), expected.clip(1e-6, 1 - 1e-6)
    distance = special.rel_entr(observed, expected) + special.rel_entr(1 - observed, 1 - expected)
    return np.where(observed > expected + 1e-5, np.nan_to_num(ratio(expected * (1 - expected) * distance, variance)), 0)


def _leading(parents: Sequence[tuple[int, ...]], merit: Floats, most: int) -> Iterator[tuple[float, tuple[int, ...]]]:
    """The slices with most merit, each with its conditions in rising order."""
    for place in np.argsort(-merit, axis=None, kind="stable")[:most]:
        parent, condition = divmod(int(place), merit.shape[1])
        yield float(merit[parent, condition]), tuple(sorted({*parents[parent], condition}))
