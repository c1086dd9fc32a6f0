"""`route fit`: from labelled pairs and their verdicts to a frozen router."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, require_choice
from judge_audit.routing.certificate import Target
from judge_audit.routing.experts import describe_experts
from judge_audit.routing.findings import describe_fit
from judge_audit.routing.frozen import Cascade, Development, Expert, Frozen, Head
from judge_audit.routing.labelled import Labelled, with_labels, with_verdicts
from judge_audit.routing.pairs import digests
from judge_audit.routing.router import Router
from judge_audit.routing.stopping import Goal
from judge_audit.routing.training import Trained, train, train_certified
from judge_audit.tables import Source, paths_of, read_pairs, read_verdicts

if TYPE_CHECKING:
    from judge_audit.judges import Limits
    from judge_audit.judges.runner import ProtocolLike, StoreLike
    from judge_audit.judges.runs import JudgeLike
    from judge_audit.routing.recipe import Seat


def fit_router(
    verdicts: "Source | None" = None,
    *,
    pairs: Source,
    max_error: float | None = None,
    confidence: float | None = None,
    prices: Mapping[str, float] | None = None,
    tolerance: float | None = None,
    budget: float | None = None,
    head: Head | None = None,
    seed: int = 0,
    recipe: str | os.PathLike[str] | None = None,
    judges: "Sequence[JudgeLike]" = (),
    protocols: "Sequence[ProtocolLike]" = ("direct",),
    store: "StoreLike" = None,
    limits: "Limits | None" = None,
    **settings: Any,
) -> Router:
    """Fit a router on labelled dev `pairs`, and freeze it. Test it on other pairs, from other sources.

    Evidence is the recorded `verdicts`, or else comes from running the judges of a `recipe`, or `judges`
    under `protocols`. `settings` are those of `Judge`, such as `base_url`.

    With `max_error`, it abstains where it must so that, with probability `confidence` (0.9), no more than
    that share of its decisions name the worse response. `prices` are per call, by backbone or by
    `backbone/protocol`; the default is the verdicts' own `cost`. Given either, it stops early wherever that
    loses at most `tolerance` of accuracy in all, or else as it must to average `budget` a pair. The default
    tolerance is its lead over the best single expert, but from 0.005 to 0.01.

    >>> sides = ["a", "b"] * 20
    >>> dev = pd.DataFrame({"pair": range(40), "prompt": range(40), "response_a": "x", "response_b": "y"})
    >>> said = pd.DataFrame({"pair": range(40), "backbone": "judge", "verdict": sides})
    >>> router = fit_router(said, pairs=dev.assign(label=sides), max_error=0.1)
    >>> router.certified_error, router.using(said).compare("1", "x", "y", pair="1").decision
    (0.1, 'b')
    """
    seats, defaults = _lineup(recipe, judges, protocols, settings)
    asked = {"max_error": max_error, "confidence": confidence, "tolerance": tolerance, "budget": budget}
    targets = _checked({name: value for name, value in asked.items() if value is not None}, defaults, head)
    labelled = with_labels(read_pairs(pairs))
    frame, table = with_verdicts(labelled, _verdicts(verdicts, labelled, seats, store, limits))
    dev = Labelled.of(frame, table, _experts(table, prices or {}, seats)).measured()
    _require_evidence(dev, head)

    priced = bool(prices) or any(expert.metered or expert.price != 1 for expert in dev.experts)
    goal = Goal(targets.get("tolerance", None if priced else 0.0), targets.get("budget"))
    if "max_error" in targets:
        target = Target(targets["max_error"], targets.get("confidence", Target.confidence))
        trained = train_certified(dev, head, goal, target, seed)
    else:
        trained = train(dev, head, goal, seed)
    frozen = Frozen(
        findings=tuple(describe_fit(trained, dev, goal, unjudged=len(labelled) - len(frame))),
        certificate=trained.certificate,
        cascade=Cascade.model_validate(trained.cascade.model_dump()),
        experts=tuple(dev.experts),
        dev=_development(frame, dev, trained),
    )
    return Router(frozen.sealed(), inputs=paths_of(verdicts, pairs, recipe))


def _lineup(
    recipe: str | os.PathLike[str] | None,
    judges: "Sequence[JudgeLike]",
    protocols: "Sequence[ProtocolLike]",
    settings: dict[str, Any],
) -> "tuple[list[Seat], dict[str, float]]":
    if not recipe and not judges:
        if settings:
            raise InputError(f"Unknown setting {min(settings)}, or one that needs judges to run.")
        return [], {}
    from judge_audit.routing.binding import new_seats
    from judge_audit.routing.recipe import Lineup, placed

    lineup = Lineup.load(recipe) if recipe else Lineup((), {})
    return placed(lineup.seats + new_seats(judges, protocols), settings), lineup.targets


def _checked(asked: dict[str, float], of_recipe: dict[str, float], head: Head | None) -> dict[str, float]:
    targets = of_recipe | asked
    if head is not None:
        require_choice("head", head, get_args(Head))
    ranges = {
        "max_error": (1e-4, 0.5),
        "confidence": (0.5, 0.9999),
        "tolerance": (0, 0.5),
        "budget": (0, 1e15),
    }
    for name, value in targets.items():
        low, high = ranges[name]
        if not low <= value <= high:
            hint = " It is a share: 0.1 is 10%." if high < 1 else ""
            typed = f"--{name.replace('_', '-')}" if name in asked else f"The recipe's {name}"
            raise InputError(f"{typed} must be from {low:g} to {high:g}, but is {value:g}.{hint}")
    if {"tolerance", "budget"} <= asked.keys():
        raise InputError("--tolerance and --budget each set when to stop. Give one of them.")
    if "tolerance" in asked:
        targets.pop("budget", None)  # the recipe's
    if "confidence" in targets and "max_error" not in targets:
        raise InputError("A confidence is that of an error bound. Give --max-error too.")
    return targets


def _verdicts(
    verdicts: "Source | None",
    pairs: pd.DataFrame,
    seats: "list[Seat]",
    store: "StoreLike",
    limits: "Limits | None",
) -> pd.DataFrame:
    if verdicts is not None:
        return read_verdicts(verdicts)
    if not seats:
        raise InputError("Give recorded verdicts, or a --recipe whose judges to run.")
    from judge_audit.routing.live import ask_everyone

    return ask_everyone(pairs, seats, store, limits)


def _experts(verdicts: pd.DataFrame, prices: Mapping[str, float], seats: "list[Seat]") -> list[Expert]:
    """Every expert in the verdicts or, where judges are named, those judges with their settings frozen in."""
    if not seats:
        return describe_experts(verdicts, prices)
    from judge_audit.routing.binding import bound

    by_key = {seat.key: seat for seat in seats}
    named = pd.MultiIndex.from_frame(verdicts[["backbone", "protocol"]])
    if absent := [key for key in by_key if key not in named]:
        raise InputError(f"The verdicts have no rows for the backbone {absent[0][0]} under {absent[0][1]}.")
    flat = {s.judge.label: s.judge.price_call for s in seats if s.judge.price_call == s.judge.cost(1, 1) > 0}
    experts = describe_experts(verdicts[named.isin(list(by_key))], flat | dict(prices))
    return [bound(expert, by_key[expert.backbone, expert.protocol]) for expert in experts]


def _require_evidence(dev: Labelled, head: Head | None) -> None:
    if not (dev.evidence.answered[:, ~dev.identical] > 0).any():
        raise InputError("No judge gave a verdict on a labelled pair whose responses differ, so nothing can be fitted.")
    if head == "reference" and not any(expert.blind for expert in dev.experts):
        raise InputError("The reference head needs a protocol that scores each response alone against a reference.")


def _development(frame: pd.DataFrame, dev: Labelled, trained: Trained) -> Development:
    pair_digests, prompt_digests = digests(frame)
    outcome, stages = dev.replay(trained.cascade), len(trained.cascade.stages)
    asked = [np.average(outcome.asked > stage, weights=dev.weight) for stage in range(stages)]
    return Development(
        pairs=len(dev),
        cost=float(np.average(outcome.cost, weights=dev.weight)),
        asked=tuple(np.clip(asked, 0, 1).tolist()),
        head_accuracy=trained.head_accuracy,
        fingerprint=hashlib.sha256(" ".join(sorted(pair_digests)).encode()).hexdigest()[:16],
        pair_digests=tuple(sorted(set(pair_digests))),
        prompt_digests=tuple(sorted(set(prompt_digests))),
    )
