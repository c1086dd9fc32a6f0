"""When a score or an order counts as known, and what it would take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from judge_audit.errors import InputError, option
from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.estimates import BIAS, LABELS, PROMPTS, Estimate
from judge_audit.measure.sequences import sequential_tail

PRECISION = 0.05
"""The default half-width at which to stop, as a share of the scale."""
_LEAST_FALL = 1e-5
_EARLY_LABELS = 25
"""With this many labels for each score, the looks have spent three tenths of their chance of a miss."""


@dataclass(frozen=True)
class Standard:
    """How sure, and how precise, a result must be."""

    level: float = 0.95
    precision: float | None = None
    """A half-width in points, or None for the default."""
    looks: tuple[float, ...] = ()
    """In a campaign, how many random labels the sample was worth after each batch. Claims then hold at every look."""

    def __post_init__(self) -> None:
        if not 0.5 <= self.level < 1:
            raise InputError(f"{option('level')} must be at least 0.5 and below 1, not {self.level}.")
        if self.precision is not None and not 1e-6 <= self.precision <= 1e6:
            raise InputError(f"{option('precision')} must be a positive half-width, not {self.precision}.")

    def half_width(self, span: Floats) -> Floats:
        """The precision, as a share of each scale."""
        return np.full(len(span), PRECISION) if self.precision is None else self.precision / span

    def anytime_tail(self, alpha: Floats, labels: int, scores: int, frame: float) -> Floats:
        """The tail on each side for intervals that miss at any look with chance `alpha`.

        Outside a campaign, the looks are taken to have come each time that the `labels` grew by a quarter. `frame` is
        the number of units that the intervals speak of.
        """
        earlier = np.arange(np.log(max(labels / 10, 1)) // np.log(1.25) + 1)
        looks = np.array(self.looks or max(labels, 1) / 1.25 ** earlier[::-1])
        spent = 1 - (1 + looks / (_EARLY_LABELS * scores)) ** -0.5
        information = looks / np.maximum(1 - looks / frame, 1e-3)
        levels, place = np.unique(alpha, return_inverse=True)
        return np.array([sequential_tail(information, each * spent) for each in levels])[place]


class Supply(NamedTuple):
    """What some estimates rest on, and what more there is to be had."""

    sampled: int
    """The labels that stand for other units."""
    unlabelled: int
    unanswered: int
    error_variance: float
    """That of one unit's forecast."""
    new_prompts: bool


def needs(
    estimate: Estimate, tail: Floats, half_width: Floats, is_met: Bools, prompts: Ints, supply: Supply
) -> dict[str, np.ndarray]:
    """The columns that say what would bring each interval to this half-width, if the estimate stays as it is.

    `short` is `labels` where labels on this pool are enough, and `prompts` where even labelling all of it is not. It
    is `answers` where the unanswered tasks alone keep the interval too wide. `prompts` is how many each row rests on.
    """
    sampled = max(supply.sampled, 1)
    frame = sampled + supply.unlabelled
    # With few labels the prompts' part is known only roughly. Prompts are called short only on the part that is sure.
    doubt = np.minimum(estimate.variance[LABELS] / 3, estimate.variance[PROMPTS] * 2 / 3)
    sure = replace(estimate, variance=estimate.variance + np.outer([1, -1, 0], doubt))

    def labels_at(fall: Floats) -> Floats:
        """The variance from labels goes as 1/n − 1/N."""
        labels: Floats = 1 / ((1 / sampled - 1 / frame) * fall + 1 / frame)
        return labels

    def with_more_labels(fall: Floats) -> Estimate:
        growth = labels_at(fall) / sampled if supply.new_prompts else 1 / fall
        return _with_more(sure, np.array([fall, np.ones(len(fall)), fall]), growth)

    fall = _largest_enough(with_more_labels, tail, half_width)
    by_answers = estimate.hidden.mean(axis=0) >= half_width / 2
    by_labels = (fall > 0) & (supply.unlabelled > 0)
    # A borrowed bias goes once the system has labels of its own: enough for their variance, and for a rare error.
    own = ratio(supply.error_variance, fall * estimate.variance[BIAS]) + 2 / half_width
    labels = labels_at(fall) - sampled + np.where(estimate.variance[BIAS] > estimate.variance[LABELS], own, 0)
    labels = np.where(by_labels, np.ceil(labels).clip(1), np.inf).clip(max=supply.unlabelled)
    with_prompts = _largest_enough(lambda fall: _with_more(estimate, fall, 1 / fall), tail, half_width)

    otherwise = "prompts" if supply.new_prompts else "annotators"
    short = np.select([is_met, by_answers, by_labels], ["", "answers", "labels"], otherwise)
    more_prompts = np.ceil(prompts * (1 / np.maximum(with_prompts, _LEAST_FALL) - 1))
    unknown = np.where(np.isnan(estimate.value), np.nan, 0)
    return {
        "labels_needed": np.select([is_met, by_answers], [0, supply.unanswered], labels) + unknown,
        "prompts_needed": np.where(short == "prompts", more_prompts, 0) + unknown,
        "short": np.where(np.isnan(estimate.value), "labels", short),
    }


def _with_more(now: Estimate, fall: Floats, growth: Floats) -> Estimate:
    """The estimate once its variances have fallen to this share, and its labels have grown by this factor."""
    return replace(
        now,
        variance=now.variance * fall,
        freedom=now.freedom / fall,
        third=now.third / growth**2,
        rare=now.rare / growth,
        hidden_se=now.hidden_se / np.sqrt(growth),
    )


def _largest_enough(then: Callable[[Floats], Estimate], tail: Floats, half_width: Floats) -> Floats:
    """The share to which the variances must fall for the intervals to be this narrow, or 0 where none is enough."""
    enough, too_wide = np.full(len(half_width), _LEAST_FALL), np.ones(len(half_width))
    for _ in range(9):
        middle = np.sqrt(enough * too_wide)
        low, high = then(middle).bounds(tail)
        is_narrow = (high - low) / 2 <= half_width
        enough, too_wide = np.where(is_narrow, middle, enough), np.where(is_narrow, too_wide, middle)
    return np.where(enough > _LEAST_FALL, enough, 0)
