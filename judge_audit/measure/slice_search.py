"""Finding subsets in which errors are commoner: search half of the clusters, and confirm on the other half."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Bools, Floats, Ints, combine, ratio, sums_by
from judge_audit.measure.excess import ErrorModel, by_cluster
from judge_audit.measure.splits import grouped_split

LEVEL = 0.05
"""The chance that anything at all is confirmed, where no subset is worse."""
_BEAMS = (6, 3)
"""How many of the best slices get a second condition, and then a third."""
_ROUNDS = 3
_FEWEST_ROWS = 5
_MOST_CELLS = 15_000_000
_LENIENCY = 2.0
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
    """A beam search of some rows. One matrix product scores every condition that a slice could take on."""

    def __init__(self, conditions: Conditions, cluster: Ints) -> None:
        self.conditions, self.members = conditions, conditions.members.astype(np.float32).toarray(order="C")
        counts = by_cluster(np.ones(len(cluster)), cluster).tocsr() @ conditions.members
        self.mates = (
            np.nan_to_num(
                ratio(*(sums_by(counts.indices, counts.data**power, counts.shape[1]) for power in (2, 1))), nan=1
            )
            - 1
        )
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
        weight, spread = (part / (model.weight.max() or 1) for part in (model.weight, model.spread))
        terms = np.array([weight > 0, weight, weight * model.errors, weight * model.expected, spread**2], np.float32)
        parents: list[tuple[int, ...]] = [()]
        whole = max(float(terms[-1].sum()), 1e-30)
        for beam in (*_BEAMS, 0):
            masks = (self._rows(parent) if parent else slice(None) for parent in parents)
            sums = np.stack([terms[:, rows] @ self.members[rows] for rows in masks], axis=1)
            rows, total, errors, expected, variance = sums
            mates = np.minimum([[self.mates[list(parent)].min(initial=np.inf)] for parent in parents], self.mates)
            variance = variance * (1 - variance / whole) * (1 + model.correlation * mates)
            is_worse = (rows >= _FEWEST_ROWS) & (errors > 1.001 * expected) & (variance > 1e-6 * whole)
            merit = np.where(rows >= _FEWEST_ROWS, -self.conditions.cost, -np.inf)
            merit[is_worse] += _evidence(*(part[is_worse] for part in (errors, expected, total, variance)))
            merit -= [[self.conditions.cost[list(parent)].sum()] for parent in parents]
            yield parents, merit
            parents = [conditions for _, conditions in _leading(parents, merit, beam)]

    def _rows(self, conditions: Sequence[int]) -> Bools:
        return np.asarray(self.members[:, list(conditions)].all(axis=1))


def _evidence(errors: Floats, expected: Floats, total: Floats, variance: Floats) -> Floats:
    """The log-likelihood ratio for so many weighted errors, in as many trials as would give this variance."""
    rights, expected_rights = np.maximum(total - errors, 0), total - expected
    distance = special.rel_entr(errors, expected) + special.rel_entr(rights, expected_rights)
    evidence: Floats = distance * expected * expected_rights / (total * variance)
    return evidence


def _leading(parents: Sequence[tuple[int, ...]], merit: Floats, most: int) -> Iterator[tuple[float, tuple[int, ...]]]:
    """The slices with most merit, each with its conditions in rising order."""
    best = np.argpartition(-merit, min(most, merit.size - 1), axis=None)[:most]
    for place in best[np.argsort(-merit.flat[best], kind="stable")]:
        parent, condition = divmod(int(place), merit.shape[1])
        yield float(merit[parent, condition]), tuple(sorted({*parents[parent], condition}))
