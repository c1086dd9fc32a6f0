"""Length bias and self-preference, each measured in the judge's error, so beyond what humans show."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import Labels
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools, Floats
from judge_audit.measure.bootstrap import Interval

_CLEAR = 3.0
"""Standard errors. Many judges and dimensions are tested, so two would raise false alarms."""
_MATERIAL = 0.02
"""Of the scale's length."""


def length_bias(labels: Labels) -> pd.DataFrame:
    """Points per doubling of the output's length in characters, for one dimension's labels."""
    study, boot = labels.study, labels.boot
    if "output" not in study.items:
        return pd.DataFrame()
    length = study.items["output"].str.len().to_numpy(float)[study.units["item_row"].to_numpy()[labels.unit]]
    doublings = np.log2(np.maximum(length, 1))
    error = Moments.of(boot, labels.judge_scores - labels.mean[:, None], doublings, labels.weight)
    own = Moments.of(boot, labels.judge_scores, doublings, labels.weight).slope[0]
    excess = boot.interval(error.slope)
    # A judge that only ignores length, where humans reward it, has a sloping error but no bias of its own.
    biased = _clear(excess, labels) & (own / np.where(excess.estimate == 0, np.inf, excess.estimate) > 0.5)
    table = pd.DataFrame({"judge": study.judges, "judge_slope": own, "human_slope": own - excess.estimate})
    table = table.assign(**excess.columns("excess"), biased=biased)
    enough: Bools = error.rows[0] >= LEAST_UNITS
    return table[enough].dropna(subset="judge_slope")


def self_preference(labels: Labels, own_systems: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A judge's error on its own systems' outputs, less its error on the others, for one dimension's labels."""
    if not own_systems:
        return pd.DataFrame()
    study = labels.study
    system = study.items["system"].iloc[study.units["item_row"].to_numpy()[labels.unit]]
    own = np.stack([system.isin(systems) for systems in own_systems.values()], 1)
    scores = labels.judge_scores[:, [study.judges.index(judge) for judge in own_systems]]
    error: Floats = np.where(system.notna().to_numpy()[:, None], scores - labels.mean[:, None], np.nan)
    excess = labels.boot.interval(Moments.of(labels.boot, error, own.astype(float), labels.weight).slope)
    table = pd.DataFrame({"judge": list(own_systems), "own_units": (own & ~np.isnan(error)).sum(0)})
    table = table.assign(**excess.columns("excess"), biased=_clear(excess, labels) & (excess.estimate > 0))
    return table[(table["own_units"] >= LEAST_UNITS / 2) & table["excess"].notna()]


def _clear(effect: Interval, labels: Labels) -> Bools:
    least: Floats = np.maximum(_CLEAR * effect.se, _MATERIAL * labels.study.span[labels.unit[0]])
    return np.abs(effect.estimate) > least
