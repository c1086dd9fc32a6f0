"""Merging rows of verdicts into one cell for each judge and pair, for audits, routers and campaigns alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.errors import InputError
from judge_audit.judgments.orders import MergedOrders, logits, merge_orders, signs
from judge_audit.judgments.setups import Setup, numbers
from judge_audit.measure.arrays import Floats, Ints

LARGEST = 1e9
"""Scores, calls and costs are clipped to this."""
NUMBERS = ("p_a", "score_a", "score_b", "label_mass", "calls", "cost")


def verdict_columns(verdicts: pd.DataFrame) -> dict[str, Floats]:
    """The columns that merging reads, as numbers."""
    columns = {name: numbers(verdicts, name) for name in NUMBERS if name in verdicts}
    return columns | {name: signs(verdicts[name]) for name in ("order", "verdict")}


@dataclass(frozen=True, eq=False)
class MergedVerdicts:
    """Each matrix is judges × pairs. Exchanging a pair's responses negates the signed ones, and changes no other."""

    columns: Mapping[str, Floats]
    judge: Ints
    """For each row, its place in `setups`."""
    pair: Ints
    pairs: int
    setups: Sequence[Setup]

    @cached_property
    def value(self) -> Floats:
        """The mean of the single verdicts, from −1 to 1, or NaN."""
        return self._shaped(self._verdicts.preference)

    @cached_property
    def evidence(self) -> Floats:
        """How strongly `response_a` is preferred: log-odds, or a difference of scores.

        It is zero where there is no answer, and halved where one of two orders is missing.
        """
        return np.where(self._share_of_orders > 0, self._shaped(self._strengths.preference) * self._share_of_orders, 0)

    @cached_property
    def completeness(self) -> Floats:
        """The share of its usual judgments that the judge gave."""
        return np.minimum(self._judgments / (self._each("orders") * self._each("runs")), self._share_of_orders)

    @cached_property
    def log_odds(self) -> Floats:
        """The judge's own log-odds for `response_a`, or NaN where it gave no probability."""
        has_probability = self._total(np.isfinite(self._column("p_a") + self.columns["verdict"])) > 0
        return np.where(has_probability, self._shaped(self._merged(self._row_log_odds).preference), np.nan)

    @cached_property
    def flipped(self) -> Floats:
        """1 where the verdict changes with the order, 0 where it holds, and NaN without both orders."""
        return self._shaped(self._verdicts.flipped)

    @cached_property
    def evidence_flipped(self) -> Floats:
        """1 where the evidence of the two orders points different ways, and else 0."""
        return self._shaped(self._strengths.flipped == 1).astype(float)

    @cached_property
    def lean(self) -> Floats:
        """The pull toward whichever response is shown first, from −1 to 1, or NaN without both orders."""
        return self._shaped(self._verdicts.lean)

    @cached_property
    def by_order(self) -> Floats:
        """The mean verdicts with `response_a` shown first, and under them those with it shown second."""
        return np.vstack([self._shaped(self._verdicts.ab), self._shaped(self._verdicts.ba)])

    @cached_property
    def label_mass(self) -> Floats:
        """The probability that the labels had together. It is 1 where that was not recorded."""
        if "label_mass" not in self.columns:
            return np.ones((len(self.setups), self.pairs))
        lost = self._total((1 - self._filled("label_mass", 1.0, most=1.0)) * self._row_judgments)
        return 1 - lost / np.maximum(self._judgments, 1)

    @cached_property
    def rows(self) -> Floats:
        return self._total()

    @cached_property
    def failures(self) -> Floats:
        return self._shaped(self._verdicts.failures.astype(float))

    @cached_property
    def calls(self) -> Floats:
        return self._total(self._filled("calls", 1.0)) if "calls" in self.columns else self.rows

    @cached_property
    def cost(self) -> Floats:
        price, metered = self._each("price"), self._each("metered")
        if "cost" not in self.columns or not metered.any():
            return self.calls * price
        listed = price[self.judge, 0] * self._filled("calls", 1.0)
        return np.where(metered, self._total(self._filled("cost", listed)), self.calls * price)

    @cached_property
    def _cell(self) -> Ints:
        return self.judge * self.pairs + self.pair

    @cached_property
    def _verdicts(self) -> MergedOrders:
        return self._merged(self.columns["verdict"])

    @cached_property
    def _strengths(self) -> MergedOrders:
        return self._merged(self._row_strengths)

    @cached_property
    def _row_log_odds(self) -> Floats:
        return logits(self.columns["verdict"], self._column("p_a"))

    @cached_property
    def _row_strengths(self) -> Floats:
        by_margin = (self._each("signal") == "margin")[:, 0][self.judge]
        if not by_margin.any():
            return self._row_log_odds
        if not {"score_a", "score_b"} <= self.columns.keys():
            raise InputError("A judge is weighed by its scores, but the verdicts have no score_a and score_b.")
        score_a, score_b = (self.columns[name].clip(-LARGEST, LARGEST) for name in ("score_a", "score_b"))
        return np.where(by_margin & ~np.isnan(self.columns["verdict"]), score_a - score_b, self._row_log_odds)

    @cached_property
    def _row_judgments(self) -> Floats:
        """A row for both orders counts twice, and a failed one not at all."""
        counts: Floats = ~np.isnan(self._row_strengths) * (2 - np.abs(self.columns["order"]))
        return counts

    @cached_property
    def _judgments(self) -> Floats:
        return self._total(self._row_judgments)

    @cached_property
    def _share_of_orders(self) -> Floats:
        return np.minimum(self._strengths.orders.reshape(len(self.setups), self.pairs) / self._each("orders"), 1)

    def _merged(self, values: Floats) -> MergedOrders:
        return merge_orders(self._cell, self.columns["order"], values, len(self.setups) * self.pairs)

    def _total(self, values: Floats | None = None) -> Floats:
        return self._shaped(np.asarray(np.bincount(self._cell, values, len(self.setups) * self.pairs), float))

    def _shaped(self, cells: Floats) -> Floats:
        return cells.reshape(len(self.setups), self.pairs)

    def _each(self, setting: str) -> Floats:
        return np.array([getattr(setup, setting) for setup in self.setups]).reshape(-1, 1)

    def _column(self, name: str) -> Floats:
        return self.columns.get(name, np.array(np.nan))

    def _filled(self, name: str, default: "float | Floats", most: float = LARGEST) -> Floats:
        return np.where(np.isnan(self._column(name)), default, self._column(name).clip(0, most))
