"""Which labels may certify: those that were drawn with known chances."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments.draws import DRAWS, STRATIFIED, UNIFORM
from judge_audit.measure.arrays import Bools, Floats

_ALIKE = 1.25
"""The weights of a uniform sample may differ by this factor, as they do where annotators skip some tasks."""
_CLEAR = 2.2
"""A Kolmogorov–Smirnov distance, times the root of the sample's size, that chance reaches once in 10,000 times."""


class CertifyingSample(NamedTuple):
    """Arrays over labelled units."""

    certifies: Bools
    weight: Floats
    """What each counts for in a certificate."""


def sample_of(draw: pd.Series, weight: Floats) -> CertifyingSample:
    """A uniform sample may lie within a larger weighted one, whose weights it then does not need."""
    if unknown := sorted(set(draw) - set(DRAWS)):
        raise InputError(f"The draw column holds {listing(unknown)}. Write stratified, uniform or selected.")
    uniform, stratified = (draw == UNIFORM).to_numpy(bool), (draw == STRATIFIED).to_numpy(bool)
    if uniform.any() and stratified.any():
        raise InputError("The labels are of two samples, a uniform and a stratified one. Mark one of them `selected`.")
    if not uniform.any():
        return CertifyingSample(stratified, weight)
    if weight.max() > _ALIKE * weight.min() and (uniform.all() or _leans_light(uniform, weight)):
        raise InputError(
            f"Labels marked `uniform` have weights from {weight[uniform].min():g} to {weight[uniform].max():g}, which "
            "a uniform sample of these units would not. If each weight is one over the chance of being picked, mark "
            f"them `stratified`. If it means something else, pass {option('ignore', 'weight')}."
        )
    return CertifyingSample(uniform, weight if uniform.all() else np.ones(len(weight)))


def _leans_light(uniform: Bools, weight: Floats) -> bool:
    """Whether the uniform labels hold more light units than the weights say that the whole pool does."""
    level = np.unique(weight, return_inverse=True)[1]
    in_pool, in_sample = (np.bincount(level, each).cumsum() / each.sum() for each in (weight, uniform))
    is_mixed = np.ptp(weight[uniform]) > 0
    return bool(is_mixed and (in_sample - in_pool).max() * np.sqrt(uniform.sum()) > _CLEAR)
