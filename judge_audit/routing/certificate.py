"""Certifying a cascade's error: thresholds are tested in a fixed order, on labels that fitted nothing.

Each test replays the whole cascade at its threshold, so it covers early stops and failures as they happen.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats
from judge_audit.routing.frozen import Cascade, Certificate
from judge_audit.routing.labelled import LabelledPairs

_STEP = 0.05
_EARLY_STAKE = 0.25
_LATE_START = 0.4


@dataclass(frozen=True)
class Target:
    max_error: float
    confidence: float = 0.9

    @property
    def fewest_labels(self) -> int:
        """With no errors at all, it takes this many decided labels, each from its own source.

        >>> [Target(error, 0.95).fewest_labels for error in (0.1, 0.05, 0.01)]
        [29, 59, 299]
        """
        return math.ceil(math.log(1 - self.confidence) / math.log1p(-self.max_error))


def certify(cascade: Cascade, labels: LabelledPairs, target: Target, stake: float = 1.0) -> tuple[Cascade, Certificate]:
    """The cascade at the lowest threshold that passes, using the part `stake` of the risk allowed.

    This is the fallback procedure (Wiens 2003): a test that passes hands its level on to the next.
    """
    sources, risk = len(np.unique(labels.source)), (1 - target.confidence) * stake
    certificate = Certificate(**vars(target), passed=False, labels=len(labels), sources=sources)
    best, level, tried = cascade.model_copy(update={"threshold": math.inf}), 0.0, []
    for threshold, share in _sequence(cascade, labels, sources, target).items():
        trial = cascade.model_copy(update={"threshold": threshold})
        routed = labels.replay(trial)
        decided, wrong = routed.decided & ~labels.identical, labels.is_error(routed.side)
        tried.append(_by_source(labels, wrong, decided))
        level += share * risk
        if not level or p_value(tried[-1][0], tried[-1][1], target.max_error) > level:
            level = 0.0
            continue
        counts = {"decided": decided, "errors": wrong, "human_ties": decided & (labels.label == 0)}
        passed = {"passed": True, **{name: int(flags.sum()) for name, flags in counts.items()}}
        best, certificate = trial, certificate.model_copy(update=passed)
    if not certificate.passed:
        certificate = certificate.model_copy(update={"labels_needed": _needed(tried, len(labels), target)})
    return best, certificate


def labels_to_pass(score: Floats, labels: LabelledPairs, target: Target) -> int | None:
    """About how many labels would certify scores like these, or None if none would. It is only advice.

    Few labels are tested only on most of their pairs. This looks at the surer ones too, as more labels would.
    """
    size = np.abs(score)
    if not size.any():
        return None
    bars = np.quantile(size[size > 0], np.arange(0, 1 - _LATE_START + _STEP / 2, _STEP), method="lower")
    wrong = labels.is_error(score)
    tried = [_by_source(labels, wrong & (size >= bar), size >= bar) for bar in np.unique(bars)[::-1]]
    return _needed(tried, len(labels), target)


def p_value(errors: Floats, decided: Floats, max_error: float, copies: float = 1.0) -> float:
    """Test that more than `max_error` of decided pairs are wrong, from the counts in independent sources.

    This is Gaffke's test. Each source gets a standard exponential weight, one more source of the largest
    size is added with every decision wrong, and the p-value is the chance that the weighted error reaches
    `max_error`. With one pair to a source it is the exact binomial test.

    >>> round(p_value(np.zeros(22), np.ones(22), 0.1), 4), round(0.9**22, 4)
    (0.0985, 0.0985)
    """
    if errors.sum() >= max_error * decided.sum():
        return 1.0
    excess, count = np.unique((errors - max_error * decided)[decided > 0], return_counts=True)
    excess, times = np.append(excess, (1 - max_error) * decided.max()), np.append(count * copies, 1)
    spread = math.sqrt(times @ excess**2)
    if times @ excess < -30 * spread:
        return 1e-12
    # Gil-Pelaez inversion of the weighted sum's characteristic function, on a logarithmic grid.
    step = 0.02
    t = np.exp(np.arange(-22, 14, step))[:, None] * excess / spread
    return float(0.5 + step / np.pi * np.exp(-np.log1p(t**2) @ times / 2) @ np.sin(np.arctan(t) @ times))


def _by_source(labels: LabelledPairs, wrong: Bools, decided: Bools) -> Floats:
    return np.array([np.bincount(labels.source, flags) for flags in (wrong, decided)], float)


def _sequence(cascade: Cascade, labels: LabelledPairs, sources: int, target: Target) -> dict[float, float]:
    """Falling thresholds, each with the share of the risk that starts there. No label is read."""
    size = np.abs(labels.full_score(cascade))
    if not size.any():
        return {}
    early, late = _starts(target.fewest_labels / sources)
    starts = [(early, _EARLY_STAKE), (late, 1 - _EARLY_STAKE)]
    shares = [(float(share), 0.0) for share in np.arange(1, early, -_STEP)]
    sequence: dict[float, float] = {}
    for share, stake in sorted(starts + shares):
        threshold = float(np.quantile(size[size > 0], 1 - share, method="lower"))
        sequence[threshold] = sequence.get(threshold, 0.0) + stake
    return sequence


def _starts(fewest: float) -> tuple[float, float]:
    """Two shares of the pairs at which testing may begin, given the smallest share that could ever pass.

    A test on too few pairs fails at the first error, and ends the sequence. One on too many may be past
    the pairs that the judges get right.
    """
    early = min(max(2 * fewest, 0.05), 1.0)
    return early, max(early, min(max(6 * fewest, _LATE_START), 0.6))


def _needed(tried: list[Floats], labels: int, target: Target) -> int | None:
    """About how many labels would pass, were errors and sources to come as they have so far.

    Where the errors so far are too many, but could be so by chance, it is enough to find that out.
    """
    if not any(decided.any() for _, decided in tried):
        return target.fewest_labels
    if labels < target.fewest_labels and not tried[-1][0].any() and tried[-1][1].max() == 1:
        return math.ceil(target.fewest_labels * labels / float(tried[-1][1].sum()))
    level = (1 - target.confidence) / 2
    for copies in np.geomspace(1.25, 1000, 31):
        if any(p_value(wrong, decided, target.max_error, copies) <= level for wrong, decided in tried):
            return math.ceil(float(copies) * labels)
    hopeless = all(
        special.bdtrc(wrong.sum() - 1, int(decided.sum()), target.max_error) < 0.05 for wrong, decided in tried
    )
    return None if hopeless else max(2 * labels, 6 * target.fewest_labels)
