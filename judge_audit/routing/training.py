"""From labelled pairs to a cascade: the head, its stops, its calibration and its certificate."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from judge_audit.errors import InputError, option
from judge_audit.measure.arrays import Bools, Floats
from judge_audit.measure.splits import grouped_split
from judge_audit.routing.certificate import Target, certify, labels_to_pass
from judge_audit.routing.design import Design, Weights
from judge_audit.routing.frozen import Basis, Cascade, Certificate
from judge_audit.routing.heads import HEADS, choose_head, fit_head
from judge_audit.routing.labelled import LabelledPairs
from judge_audit.routing.stopping import TOLERANCE, Goal, arrange
from judge_audit.scoring import SymmetricCalibration, symmetric_slope

_FITTING_SHARE = 1 / 3
_FEWEST_TO_FIT = 30
_PLENTY_TO_FIT = 200
_NEARLY_SAME = 0.02
_MANY_EXPERTS = 10
_VOTE_SLOPE = 2.0
"""A vote's stops depend on no label, so this stands in for a fitted slope."""


@dataclass(frozen=True)
class Trained:
    cascade: Cascade
    basis: Basis
    head_accuracy: dict[str, float]
    certificate: Certificate | None = None
    asked_for: str | None = None
    labels_to_fit: int | None = None
    """Where there were too few to try weights: about how many uniform labels that takes."""


def train(dev: LabelledPairs, head: str | None, goal: Goal, seed: int = 0) -> Trained:
    """Fit a cascade that decides every pair."""
    dev = dev[~dev.identical]
    design = Design.of(dev)
    choice = choose_head(design, head, seed)
    fit = choice.fit
    slope = _slope(design.score(fit), design)
    optimism = min(1.0, _slope(choice.held_out[fit.head], design) / slope) if fit.head != "single" else 1.0
    if goal.tolerance is None:
        lead = dev.accuracy(design.score(fit)) - dev.accuracy(design.preference).max()
        goal = Goal(float(np.clip(lead, TOLERANCE, 2 * TOLERANCE)), goal.budget)
    cascade = _cascade(design, fit, _VOTE_SLOPE if fit.head == "vote" else slope * optimism, dev, goal)
    accuracy = {name: float(dev.accuracy(score)) for name, score in choice.held_out.items()}
    trained = Trained(cascade, "asked_for" if head else "cross_validation", accuracy)
    if head is None and fit.head == "vote":
        trained = dataclasses.replace(trained, basis="no_better_than_chance")
    elif head is None and (place := _as_good_alone(cascade, dev, goal)) is not None:
        trained = Trained(_cascade(design, _alone(design, place), 1.0, dev, Goal()), "as_good_alone", accuracy)
        optimism = 1.0
    return dataclasses.replace(trained, cascade=_calibrated(trained.cascade, dev, optimism))


def train_certified(dev: LabelledPairs, head: str | None, goal: Goal, target: Target, seed: int) -> Trained:
    """Fit a cascade that abstains where it must to keep its error within the target.

    Labels spent on weights are lost to the certificate. So with few of them, equal weights (which need none)
    and fitted weights each get a part of the risk, and the one that decides more pairs is kept.
    """
    dev = _dependable(dev)
    if head and HEADS[head].only_blind and not any(expert.blind for expert in dev.experts):
        raise InputError(f"The {head} head's experts answered too seldom to certify. Choose another {option('head')}.")
    fitting, certifying = _divide(dev, target, seed)
    spare = int((fitting & ~dev.identical).sum())
    weighable = len(dev.experts) > 1 and head != "vote"
    can_fit = weighable and spare >= _FEWEST_TO_FIT
    vote_stake = _vote_stake(len(dev.experts), spare, head) if can_fit else 1.0
    candidates = []
    if vote_stake:
        design = Design.of(dev[~dev.identical])
        weights = fit_head("vote", design) if len(dev.experts) > 1 else _alone(design, 0)
        equal = _cascade(design, weights, _VOTE_SLOPE, dev[~dev.identical], goal)
        cascade, certificate = certify(equal, dev[dev.uniform], target, vote_stake)
        candidates.append(Trained(cascade, "labels_saved", {}, certificate))
    if can_fit:
        fitted = train(dev[fitting], head, goal, seed)
        cascade, certificate = certify(fitted.cascade, dev[certifying], target, 1 - vote_stake)
        candidates.append(Trained(cascade, fitted.basis, fitted.head_accuracy, certificate))
    best = max(candidates, key=lambda each: (dev.weight @ np.abs(dev.replay(each.cascade).side), -_needs(each)))
    to_fit = _labels_to_fit(dev, target) if weighable and not can_fit else None
    if (found := best.certificate) and not found.passed and dev.uniform.any():
        needed = _labels_needed(dev, found, head if weighable else "vote", target, to_fit)
        found = found.model_copy(update={"labels_needed": needed})
    cascade = _calibrated(best.cascade, dev[~dev.identical], 1.0)
    return dataclasses.replace(best, cascade=cascade, certificate=found, asked_for=head, labels_to_fit=to_fit)


def _labels_to_fit(dev: LabelledPairs, target: Target) -> int:
    """About how many labels like these it takes for `_divide` to spare enough of them for weights."""
    for_weights = _FEWEST_TO_FIT / _FITTING_SHARE / np.mean(~dev.identical)
    for_sources = 3 * target.fewest_labels * len(dev) / len(np.unique(dev.source))
    return math.ceil(round(max(for_weights, for_sources, len(dev) + 1), 6))


def _labels_needed(
    dev: LabelledPairs, failed: Certificate, head: str | None, target: Target, to_fit: int | None
) -> int | None:
    """About how many uniform labels would pass: with the router that failed, or with weights from all the labels.

    Those weights are scored on held-out sources. They give advice alone, and nothing of them is frozen.
    """
    have, differing = int(dev.uniform.sum()), dev[~dev.identical]
    estimates = [failed.labels_needed * have / max(failed.labels, 1)] if failed.labels_needed else []
    head = head or "stacking"
    score = choose_head(Design.of(differing), head).held_out[head]
    if certifying := labels_to_pass(score[differing.uniform], differing[differing.uniform], target):
        in_all = certifying * have / differing.uniform.sum() / (1 if head == "vote" else 1 - _FITTING_SHARE)
        estimates.append(max(in_all, to_fit or 0))
    if to_fit:
        estimates.append(2 * to_fit)  # so few labels cannot show a need for more, and this many would
    return round(min(estimates)) if estimates else None


def _vote_stake(experts: int, spare: int, head: str | None) -> float:
    """The part of the risk that goes to equal weights. Among many experts, some are usually poor."""
    if head or spare >= _PLENTY_TO_FIT:
        return 0.0
    return 0.75 if experts < _MANY_EXPERTS else 0.5


def _dependable(dev: LabelledPairs) -> LabelledPairs:
    """Without the experts that often give no answer, since each time the pair would have to abstain."""
    kept = np.flatnonzero(dev.dependable).tolist()
    return dataclasses.replace(dev, experts=[dev.experts[place] for place in kept], table=dev.table[:, kept])


def _divide(dev: LabelledPairs, target: Target, seed: int) -> tuple[Bools, Bools]:
    """The pairs that may fit weights, and those that may then certify them. No source is in both."""
    certifying = dev.uniform.copy()
    if len(np.unique(dev.source[certifying])) >= 3 * target.fewest_labels:
        picked = np.sum(~np.isin(dev.source, dev.source[certifying]))
        share = max(_FITTING_SHARE * len(dev) - picked, 0) / (len(dev) - picked)
        certifying[dev.uniform] = ~grouped_split(dev.source[dev.uniform], share, seed)
    return ~np.isin(dev.source, dev.source[certifying]), certifying


def _needs(trained: Trained) -> float:
    return (trained.certificate and trained.certificate.labels_needed) or np.inf


def _cascade(design: Design, fit: Weights, slope: float, dev: LabelledPairs, goal: Goal) -> Cascade:
    stages = [design.stage(fit, place, each.name) for place, each in enumerate(dev.experts) if fit.weight[place]]
    return arrange(fit.head, stages, slope, dev, goal)


def _as_good_alone(cascade: Cascade, dev: LabelledPairs, goal: Goal) -> int | None:
    """An expert that costs no more than the cascade, and is right as often even on the cascade's own pairs.

    That happens by chance where a combination is a little better. So unless cost is the goal, the expert
    must also give nearly the same verdicts.
    """
    if len(cascade.stages) == 1:
        return dev.places[cascade.stages[0].expert]
    routed, preference = dev.replay(cascade), dev.evidence.preference
    accuracy, cost = dev.accuracy(preference), dev.evidence.cost @ dev.weight
    as_good = (accuracy >= dev.accuracy(routed.side)) & (cost <= routed.cost @ dev.weight)
    if goal == Goal():
        as_good &= np.average(np.sign(preference) != routed.side, axis=1, weights=dev.weight) <= _NEARLY_SAME
    return min(np.flatnonzero(as_good).tolist(), key=lambda place: (-accuracy[place], cost[place]), default=None)


def _calibrated(cascade: Cascade, dev: LabelledPairs, optimism: float) -> Cascade:
    """Fit the curve from the scores at which the cascade stops to `p_a`. It changes no decision."""
    score = dev.replay(cascade.model_copy(update={"threshold": 0.0})).score
    curve = SymmetricCalibration().fit(score[:, None], dev.label, dev.effective_weight)
    return cascade.model_copy(update={"slope": curve.slope_ * optimism, "power": curve.power_})


def _slope(score: Floats, design: Design) -> float:
    return symmetric_slope(score, design.label, design.weight)


def _alone(design: Design, expert: int) -> Weights:
    return Weights.plain("single", np.eye(len(design.preference))[expert])
