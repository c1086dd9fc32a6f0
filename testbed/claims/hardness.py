"""An audit's claims about which dimensions are hard, and for whom."""

import numpy as np

from judge_audit.audit.panel.checks import hardness
from testbed.audits import panel_of, stars, table
from testbed.claims.ledger import Case, Said


def noisy_criteria(rng, criteria, items, humans=3, judges=3, pass_fail=False, harder=0, mean=0.0):
    """Each panel has its own hard units. Criteria are all alike, but that judges are noisier on the first `harder`."""
    quality = rng.normal(mean, size=(items, 1)) + rng.normal(0, 0.5, (items, criteria))
    panels = []
    for name, size, extra in (("judge", judges, 2.0), ("human", humans, 0.0)):
        noise = 0.7 * rng.lognormal(0, 0.7, quality.shape) * (1 + extra * (np.arange(criteria) < harder))
        scores = [
            1.0 * (rng.normal(quality, noise) > -0.7) if pass_fail else stars(quality, noise, rng) for _ in range(size)
        ]
        panels.append({f"{name} {number}": each.ravel() for number, each in enumerate(scores)})
    ratings = table(*panels, dimension=np.tile([f"criterion {number}" for number in range(criteria)], items))
    findings = hardness.check(panel_of(ratings.assign(item=ratings["item"] // criteria))).findings
    words = " ".join(finding.headline + finding.detail for finding in findings)
    if humans > 1:
        yield Said("hardness", "a dimension is harder for one panel", "Harder for" in words, harder > 0)
    else:
        yield Said("hardness", "judges disagree most on a dimension", "disagree most" in words, harder > 0)


CHECKS, DESCRIBING = ["hardness"], []
CASES = [
    Case(noisy_criteria, {"criteria": 200, "items": 8}, quick=2, cost=4),
    Case(noisy_criteria, {"criteria": 200, "items": 60, "judges": 5}, cost=10),
    Case(noisy_criteria, {"criteria": 4, "items": 500, "pass_fail": True}, cost=4),
    *(
        Case(noisy_criteria, {"criteria": 4, "items": 100, "humans": humans, "pass_fail": pass_fail, "mean": 3}, cost=4)
        for humans in (1, 3)
        for pass_fail in (False, True)
    ),
    Case(noisy_criteria, {"criteria": 4, "items": 300, "harder": 1}, quick=1, cost=10),
    Case(noisy_criteria, {"criteria": 200, "items": 30, "humans": 1}, quick=2, cost=4),
    Case(noisy_criteria, {"criteria": 20, "items": 100, "humans": 1, "pass_fail": True}, cost=4),
    Case(noisy_criteria, {"criteria": 20, "items": 100, "humans": 1, "harder": 2}, quick=1, cost=10),
]
