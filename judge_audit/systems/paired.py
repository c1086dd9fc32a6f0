"""The pool of a pairs table."""

import numpy as np
import pandas as pd

from judge_audit.judgments import PREFERENCE, Judgments, PairJudgments
from judge_audit.measure.arrays import Floats
from judge_audit.systems.pool import Features, Pool, busiest, consensus, membership, row_moments, standardised


def paired_pool(judgments: PairJudgments, weight: Floats) -> Pool:
    """The pairs, in their own order. Each stands for `weight` pairs."""
    size = len(judgments.units)
    panel, disagreement = row_moments(PREFERENCE.position(judgments.merged.by_order.T))
    models = judgments.items.reindex(columns=["model_a", "model_b"]).astype("str")
    system, systems = pd.factorize(pd.concat([models["model_a"], models["model_b"]]), sort=True)
    return Pool(
        units=judgments.units[["item", "dimension"]].astype("str"),
        outcomes=judgments.outcomes,
        dimension=judgments.dimension,
        source=judgments.source,
        systems=list(systems),
        sides=membership(system[:size], len(systems)) - membership(system[size:], len(systems)),
        panel=panel,
        disagreement=disagreement,
        describe=lambda: [_features(judgments, panel)],
        weight=weight,
    )


def lengths(judgments: Judgments) -> Floats:
    """Two rows: the characters in each `response_a`, and in each `response_b`."""
    return np.array([judgments.items[name].str.len() for name in ("response_a", "response_b")], float)


def _features(judgments: PairJudgments, panel: Floats) -> Features:
    judges = standardised(judgments.evidence[:, busiest(judgments.answered)])
    length_a, length_b = np.log1p(lengths(judgments))
    longer = standardised(length_a - length_b)[:, None]
    return [np.column_stack([consensus(judges), standardised(panel)]), judges, longer]
