"""What a router's certificate, its evaluation and the service's monitor claim."""

import judge_audit as ja
from testbed.claims.ledger import Case, Covered, Said
from testbed.drift import alarms_in_runs
from testbed.simulated_pairs import SCENARIOS, violations
from testbed.simulated_ratings import RATING_SCENARIOS, rated, rating_violations

CHECKS = ["certificate", "evaluation", "monitor"]
DESCRIBING = []


def certified(rng, scenario):
    """A certificate is false where the router breaks its bound on a large pool."""
    seed = int(rng.integers(10**6))
    if scenario in SCENARIOS:
        broken, served = violations(SCENARIOS[scenario], 1, seed=seed, pool=10_000)
    else:
        broken, served = rating_violations(RATING_SCENARIOS[scenario], 1, seed=seed, pool=10_000)
    yield Said("certificate", "the bound holds", broken, False, 0.1)
    if scenario in ("independent pairs", "missed: 300 labels, 20% failures"):
        yield Said("certificate", "the bound holds", served > 0, True, 0.1)


def evaluated(rng, noise, hidden=0.0):
    """Equal judges do better together, and one good judge among guessers cannot. `hidden` sources come later."""
    seed, judges = int(rng.integers(10**6)), dict(zip(("small", "medium", "large"), noise, strict=True))
    (items, ratings), (new_items, new_ratings) = (
        rated(400, seed, noise=judges),
        rated(1000, seed + 1, noise=judges, hidden=hidden),
    )
    findings = ja.evaluate_router(
        ja.fit_router(ratings, items=items, max_error=0.2), items=new_items, ratings=new_ratings
    ).findings()
    words = " ".join(each.headline for each in findings)
    yield Said("evaluation", "it breaks its bound", "which breaks" in words, hidden > 0)
    if not hidden:
        yield Said("evaluation", "it is ahead of its best expert", "ahead of the best" in words, max(noise) < 10)


def advised(rng, labels, failures, hidden=0.0, **bound):
    """A fit that fails names a number of labels, and is then tried on so many new ones."""

    def certificate(size):
        items, ratings = rated(size, int(rng.integers(10**6)), failures=failures, hidden=hidden)
        return ja.fit_router(ratings, items=items.drop(columns="output"), **bound).certificate

    if (first := certificate(labels)).labels_needed:
        yield Covered(
            "certificate", "the labels that it asks for are enough", certificate(first.labels_needed).passed, 0.5
        )


def monitored(rng, error, size):
    """The certified error is 10%, and each source has `size` spot checks that are wrong together."""
    yield Said(
        "monitor", "the bound is broken", alarms_in_runs(0.1, error, 0.01, 1000, size, 1, rng), error > 0.1, 0.01
    )


_QUICK = ("independent pairs", "missed: 300 labels, 20% failures")
CASES = [
    *(Case(certified, {"scenario": name}, quick=name in _QUICK, cost=4) for name in (*SCENARIOS, *RATING_SCENARIOS)),
    Case(advised, {"labels": 60, "failures": 0.2, "max_missed": 0.1}, quick=1, cost=4),
    Case(advised, {"labels": 200, "failures": 0.05, "max_missed": 0.1}, cost=4),
    Case(advised, {"labels": 150, "failures": 0.4, "hidden": 0.03, "max_error": 0.05}, cost=4),
    Case(evaluated, {"noise": (0.8, 0.8, 0.8)}, quick=1, cost=4),
    Case(evaluated, {"noise": (99, 99, 0.02)}, quick=1, cost=4),
    Case(evaluated, {"noise": (0.3, 0.3, 0.3), "hidden": 0.3}, quick=1, cost=4),
    *(Case(monitored, {"error": error, "size": size}, quick=1) for error in (0.1, 0.2) for size in (1, 3)),
]
