"""Fitting the heads, and choosing one by cross-validation.

Each head is a weight and a reliability score for each expert. Weights are never negative and there is no
intercept, so no head can invert a judge or favour a side. They are fitted by least squares on labels of
1, 0 and −1, which uses human ties as they are, and needs fewer labels than a logistic fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, optimize, special

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.splits import grouped_folds
from judge_audit.routing.cascade import reliability, running, split
from judge_audit.routing.frozen import Head, Reliability, Stage
from judge_audit.routing.labelled import Labelled

_RIDGE = 2.0
_LASSO = 0.55
"""In standard errors of an expert's agreement with the labels."""
_LABELS_PER_EXPERT = 50
"""With this many, the correlations between experts' errors are pulled half way to their mean."""
_TIE_BREAK = 1e-3
"""Every useful expert keeps a trace of weight, so that it is asked where the others cancel out."""
_HEDGE = 0.25
"""Further weight, shared among the experts by roughly their chance of being the best alone."""
_RELIABILITY_RIDGE = 60.0
_LEAST_SPREAD = np.array([0.3, 0.05, 0.3, 0.05])
"""For each fact: less variation than this is not blown up to unit size."""
_USEFUL = 1.645
"""Standard errors by which an expert must beat chance to get any weight."""
SWITCH = 2.5
"""Standard errors by which another head must beat stacking."""


@dataclass(frozen=True)
class Weights:
    head: Head
    weight: Floats
    terms: Floats
    """The fields of `Reliability` × experts."""


@dataclass(frozen=True)
class Design:
    """Experts × pairs. Preferences have unit size where they are not zero."""

    preference: Floats
    facts: Floats
    label: Floats
    weight: Floats
    source: Ints
    scale: Floats
    unit: Floats
    blind: Bools

    @classmethod
    def of(cls, dev: Labelled) -> Self:
        scale = _usual_size(dev.evidence.preference)
        preference, facts = split(dev.evidence, scale[:, None], dev.length_gap)
        unit = _usual_size(preference)
        blind = np.array([expert.blind for expert in dev.experts])
        stacked = np.array(np.broadcast_arrays(*facts))
        return cls(preference / unit[:, None], stacked, dev.label, dev.effective_weight, dev.source, scale, unit, blind)

    def __getitem__(self, rows: Bools) -> "Design":
        by_pair = ("preference", "facts", "label", "weight", "source")
        return replace(self, **{name: getattr(self, name)[..., rows] for name in by_pair})

    def contributions(self, fit: Weights) -> Floats:
        factor = reliability(fit.terms[:, :, None], list(self.facts))
        values: Floats = fit.weight[:, None] * self.preference * factor
        return values

    def score(self, fit: Weights) -> Floats:
        return running(fit.head, self.contributions(fit)[fit.weight > 0])[-1, :]

    def stage(self, fit: Weights, place: int, name: str) -> Stage:
        """An expert's place in a cascade. It can never add more than it did on these pairs."""
        terms = dict(zip(Reliability.model_fields, fit.terms[:, place].tolist(), strict=True))
        factor = reliability(fit.terms[:, place], list(self.facts[:, place]))
        reach = np.abs(fit.weight[place] * self.preference[place] * factor).max() or fit.weight[place]
        return Stage(
            expert=name,
            scale=self.scale[place],
            weight=fit.weight[place] / self.unit[place],
            reliability=Reliability(**terms),
            reach=np.ceil(reach * 2**30) / 2**30,
        )

    def lead(self, values: Floats) -> Floats:
        """How many standard errors each row's weighted sum lies above zero, counting each source once."""
        sums = np.array([np.bincount(self.source, row * self.weight) for row in values])
        return np.nan_to_num(ratio(sums.sum(axis=1), np.sqrt((sums**2).sum(axis=1))))


@dataclass(frozen=True)
class Choice:
    fit: Weights
    held_out: dict[Head, Floats]
    """Each head's scores on pairs that it was not fitted to."""


def choose(design: Design, head: Head | None = None, seed: int = 0) -> Choice:
    """Fit the head asked for, or else stacking unless another is clearly better on held-out sources."""
    if head == "vote" or (head is None and not beats_chance(design)):
        return Choice(vote(design), {"vote": design.score(vote(design))})
    heads = [name for name in _HEADS if name != "reference" or design.blind.any()] if head is None else [head]
    held_out: dict[Head, Floats] = {name: np.zeros(len(design.label)) for name in heads}
    for train, test in grouped_folds(design.source, seed=seed):
        seen, unseen = design[train], design[test]
        for name in heads if train.any() else ():
            held_out[name][test] = unseen.score(_HEADS[name](seen))
    if head is None:
        right = np.sign(list(held_out.values())) * design.label
        lead = design.lead(right - right[0])
        head = heads[int(lead.argmax())] if lead.max() > SWITCH else "stacking"
    return Choice(_HEADS[head](design), held_out)


def beats_chance(design: Design) -> bool:
    """Whether any expert does, at the 5% level for all of them together."""
    lead = design.lead(design.preference * design.label)
    return bool(lead.max() > special.ndtri(1 - 0.05 / len(lead)))


def vote(design: Design) -> Weights:
    """Equal weights. It reads no label."""
    experts = len(design.preference)
    return _plain("vote", np.full(experts, 1 / experts))


def alone(design: Design, place: int) -> Weights:
    return _plain("single", np.eye(len(design.preference))[place])


def single(design: Design) -> Weights:
    """The expert that is right most often."""
    return alone(design, int(np.argmax(np.sign(design.preference) @ (design.label * design.weight))))


def stacking(design: Design) -> Weights:
    """A weighted sum of all experts, each counting for more on the pairs where it is reliable."""
    return _stack("stacking", design, np.ones(len(design.preference), bool))


def reference(design: Design) -> Weights:
    """The same sum, over the experts that check each response alone against a reference."""
    return _stack("reference", design, design.blind)


def routing(design: Design) -> Weights:
    """Each expert forecasts the label by itself, and on each pair the largest forecast decides."""
    x, weighted = design.preference, design.preference * design.weight
    weight = _useful(design) * (weighted @ design.label) / ((weighted * x).sum(axis=1) + _RIDGE)
    if not weight.any():
        return _plain("reliability", single(design).weight)
    fit = _plain("reliability", weight)
    for place in np.flatnonzero(weight):
        fit.terms[:, [place]] = _reliability(design, np.array([place]), weight[[place]])
    return fit


def _stack(head: Head, design: Design, allowed: Bools) -> Weights:
    if not (useful := allowed & _useful(design)).any():
        return _plain(head, allowed / allowed.sum())
    x, label = design.preference[useful], design.label
    agreement, size = (x * design.weight) @ label, design.weight.sum()
    signal = np.outer(agreement, agreement) / (design.weight @ label**2)
    noise = _pooled((x * design.weight) @ x.T - signal, size)
    upper = linalg.cholesky(signal + noise + _RIDGE * np.eye(len(x)))
    target = linalg.solve_triangular(upper, agreement - _LASSO * np.sqrt(size), trans="T")
    fitted = optimize.nnls(upper, target)[0] + _TIE_BREAK * agreement / size
    fitted += _HEDGE * fitted.sum() * special.softmax(1.5 * agreement / np.sqrt(size))
    score = fitted @ x
    weight = np.zeros(len(allowed))
    weight[useful] = fitted * (fitted @ agreement) / (design.weight @ score**2)  # undo the shrinkage
    fit = _plain(head, weight)
    main = np.flatnonzero(weight > weight.max() / 100)
    fit.terms[:, main] = _reliability(design, main, weight[main])
    return fit


def _useful(design: Design) -> Bools:
    return design.lead(design.preference * design.label) > _USEFUL


def _pooled(noise: Floats, size: float) -> Floats:
    """Pull the correlations toward their mean, less so as labels grow. One by one they are mostly chance."""
    spread = np.sqrt(np.maximum(np.diag(noise), 1e-12))
    scales, others = np.outer(spread, spread), ~np.eye(len(noise), dtype=bool)
    mean = (noise / scales)[others].sum() / max(others.sum(), 1)
    pull = len(noise) / (len(noise) + size / _LABELS_PER_EXPERT)
    pooled: Floats = (1 - pull) * noise + pull * np.where(others, mean, 1) * scales
    return pooled


def _reliability(design: Design, places: Ints, weight: Floats) -> Floats:
    """Ridge regression of what the weighted sum leaves over on preference × standardised facts."""
    x, facts = design.preference[places], design.facts[:, places]
    mass = x**2 * design.weight + 1e-12
    mass /= mass.sum(axis=1, keepdims=True)
    mean = (facts * mass).sum(axis=2)
    centred = facts - mean[..., None]
    spread = np.maximum(np.sqrt((centred**2 * mass).sum(axis=2)), _LEAST_SPREAD[:, None])
    columns = (centred / spread[..., None] * x * (weight / weight.max())[:, None]).reshape(-1, x.shape[1])
    gram = (columns * design.weight) @ columns.T + _RELIABILITY_RIDGE * np.eye(len(columns))
    found = np.linalg.solve(gram, columns @ (design.weight * (design.label - weight @ x)))
    slopes = (found.reshape(mean.shape) / spread / weight.max()).round(9) + 0.0
    return np.vstack([1 - (slopes * mean).sum(axis=0), slopes])


def _plain(head: Head, weight: Floats) -> Weights:
    return Weights(head, weight, np.outer(list(vars(Reliability()).values()), np.ones(len(weight))))


def _usual_size(values: Floats) -> Floats:
    """The root mean square of each row's values other than zero."""
    size = np.sqrt((values**2).sum(axis=1) / np.maximum(np.count_nonzero(values, axis=1), 1))
    return np.where(size > 1e-12, size, 1.0)


_HEADS: dict[Head, Callable[[Design], Weights]] = {
    "stacking": stacking,
    "reliability": routing,
    "reference": reference,
    "single": single,
}
