"""Items with the same contexts and the same total share one θ, so they are fitted once, as a pattern.

That collapses a crossed design to a few hundred rows. Patterns are then cut into batches that fit in cache.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from judge_audit.measure.arrays import Floats, Ints, chunks, combine, means_by, sums_by
from judge_audit.measure.rasch.parameters import Parameters
from judge_audit.measure.rasch.ratings import Anchors, Ratings, split

CELLS_PER_BATCH = 16_000


@dataclass(frozen=True)
class PatternBatch:
    """Some patterns. A *cell* is a pattern in one context, and a *run* is a pattern's cells on one scale."""

    rows: slice
    cells: sparse.csr_array
    """Patterns × contexts: how many ratings, by weight."""
    row: Ints
    """Each cell's pattern, counted within the batch."""
    runs: sparse.csr_array
    """`cells`, with a row per run."""
    run_row: Ints
    run_scale: Ints

    def to_parameters(self, by_cell: Floats, by_run: Floats, parameters: Parameters) -> sparse.csr_array:
        """Patterns × parameters, from slopes in each cell's location and each run's categories."""
        patterns, width = self.cells.shape[0], by_run.shape[1]
        located = sparse.csr_array((by_cell, self.cells.indices, self.cells.indptr), self.cells.shape)
        columns = (self.run_scale[:, None] * width + np.arange(width)).ravel()
        starts = np.searchsorted(self.run_row, np.arange(patterns + 1)) * width
        stepped = sparse.csr_array((by_run.ravel(), columns, starts), (patterns, parameters.used.size))
        return sparse.csr_array(located @ parameters.location + stepped @ parameters.cumulative)


class Patterns:
    """The sufficient statistics of a fit.

    Sampling weights act on whole items, and only their ratios act within an item (Pfeffermann et al. 1998),
    so a large weight never makes an item look more precisely measured.
    """

    def __init__(self, ratings: Ratings, score: Floats, parameters: Parameters, anchors: Anchors | None) -> None:
        item, context = ratings.item, ratings.context
        self.weighted = bool(np.ptp(ratings.weight) > 0)
        self.item_weight = means_by(item, ratings.weight) if self.weighted else np.ones(item.max() + 1)
        self.within = ratings.weight / self.item_weight[item] if self.weighted else np.broadcast_to(1.0, len(item))
        self.item_weight /= self.item_weight.mean()
        self.score = score
        total = sums_by(item, self.within * score if self.weighted else score)

        cell = combine(context, pd.factorize(self.within.round(12))[0])[0] if self.weighted else context
        tags = np.random.default_rng(0).integers(2**63, size=cell.max() + 1)
        signature = np.zeros(len(total), np.int64)
        for rows in chunks(len(item)):
            np.add.at(signature, item[rows], tags[cell[rows]])
        known = np.full((2, len(total)), np.nan) if anchors is None else [anchors.item, anchors.item_se]
        keys = [signature, total.round(9), *(known if anchors else [])]
        self.of_item, example = combine(*(pd.factorize(key, use_na_sentinel=False)[0] for key in keys))

        self.total = total[example]
        self.mass = sums_by(self.of_item, self.item_weight)
        self.known_mean = np.nan_to_num(known[0][example])
        self.known_precision = np.nan_to_num(known[1][example] ** -2.0)
        kept = np.flatnonzero((example[self.of_item] == np.arange(len(total)))[item])
        shape = len(example), len(ratings.scale)
        cells = sparse.csr_array((self.within[kept], (self.of_item[item[kept]], context[kept])), shape)
        cells.sum_duplicates()
        self.lengths: Floats = cells.sum(1)
        self.block = _blocks(cells, ratings.levels["rater"])
        """Each rater's block: raters are in one block when a chain of shared items joins them."""
        cuts = np.unique(np.searchsorted(cells.indptr, np.arange(0, cells.nnz, CELLS_PER_BATCH)))
        spans = pairwise([*cuts[cuts < shape[0]], shape[0]])
        self.batches = [_batch(cells, slice(*span), ratings.scale) for span in spans]
        self.counts = self._counts(ratings, parameters)
        """Contexts × categories: the weight of ratings, with fractional scores split."""

    def rough_measures(self) -> Floats:
        """Each pattern's log-odds of the points on offer, less that of all. It is where Newton's method starts."""
        earned, missed = self.total + 0.01, self.lengths * (self.counts.shape[1] - 1) - self.total + 0.01
        odds: Floats = earned / missed * (self.mass @ missed) / (self.mass @ earned)
        return np.log(odds)

    def _counts(self, ratings: Ratings, parameters: Parameters) -> Floats:
        width = parameters.used.shape[1]
        counts = np.zeros(len(ratings.scale) * width)
        for rows in chunks(len(self.score)):
            context, weight = ratings.context[rows], self.within[rows] * self.item_weight[ratings.item[rows]]
            below, above, share = split(self.score[rows], ratings.scale[context], parameters.used)
            np.add.at(counts, context * width + below, weight * (1 - share))
            np.add.at(counts, context * width + above, weight * share)
        return counts.reshape(-1, width)


def _blocks(cells: sparse.csr_array, rater_of_context: Ints) -> Ints:
    rater = rater_of_context.astype(np.int32)[cells.indices]
    first, size = rater[cells.indptr[:-1]].repeat(np.diff(cells.indptr)), int(rater.max()) + 1
    links = sparse.coo_array((np.ones(len(rater), bool), (rater, first)), (size, size))
    return connected_components(links, directed=False)[1]


def _batch(every: sparse.csr_array, rows: slice, scale: Ints) -> PatternBatch:
    cells = every[rows]
    row = np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))
    cell_scale = scale[cells.indices]
    first = np.flatnonzero(np.diff(row, prepend=-1) | np.diff(cell_scale, prepend=-1))
    runs = sparse.csr_array((cells.data, cells.indices, np.append(first, cells.nnz)), (len(first), len(scale)))
    return PatternBatch(rows, cells, row, runs, row[first], cell_scale[first])
