"""`route fit`: from labelled pairs and their verdicts to a frozen router."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Unpack, cast

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, option, require_choice
from judge_audit.judges.options import RunSettings
from judge_audit.judgments import PairJudgments
from judge_audit.routing.cascade import Routed
from judge_audit.routing.certificate import Target
from judge_audit.routing.connection import Connection, LiveOptions
from judge_audit.routing.experts import describe_experts
from judge_audit.routing.frozen import Cascade, Development, Expert, FitRecord, Frozen
from judge_audit.routing.heads import HEADS
from judge_audit.routing.labelled import LabelledPairs, with_labels
from judge_audit.routing.pairs import digests
from judge_audit.routing.router import Router
from judge_audit.routing.stopping import Goal
from judge_audit.routing.training import Trained, train, train_certified
from judge_audit.tables import Source, paths_of, read_pairs, read_verdicts
from judge_audit.tables.sheet import quoted

if TYPE_CHECKING:
    from judge_audit.judges import BaseJudge, Limits
    from judge_audit.judges.panel import JudgeLike
    from judge_audit.judges.runner import ProtocolLike
    from judge_audit.store import StoreLike


def fit_router(
    verdicts: "Source | None" = None,
    *,
    pairs: Source,
    max_error: float | None = None,
    confidence: float | None = None,
    prices: Mapping[str, float] | None = None,
    tolerance: float | None = None,
    budget: float | None = None,
    head: str | None = None,
    seed: int = 0,
    recipe: str | os.PathLike[str] | None = None,
    judges: "Sequence[JudgeLike]" = (),
    protocols: "Sequence[ProtocolLike]" = ("direct",),
    store: "StoreLike" = None,
    limits: "Limits | None" = None,
    **settings: Unpack[RunSettings],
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
    live: LiveOptions = {"judges": judges, "protocols": protocols, "recipe": recipe, "store": store, "limits": limits}
    connection = Connection.of(cast(LiveOptions, live | settings))
    called, defaults = _judges_and_targets(connection)
    asked = {"max_error": max_error, "confidence": confidence, "tolerance": tolerance, "budget": budget}
    targets = _checked({name: value for name, value in asked.items() if value is not None}, defaults, head)
    labelled = with_labels(read_pairs(pairs))
    offered = PairJudgments.of(_verdicts(verdicts, labelled, called, connection), labelled)
    judgments = offered.only(offered.asked)
    dev = LabelledPairs.of(judgments, _experts(judgments, prices or {}, called)).measured()
    _require_evidence(dev, head)

    priced = bool(prices) or any(expert.metered or expert.price != 1 for expert in dev.experts)
    goal = Goal(targets.get("tolerance", None if priced else 0.0), targets.get("budget"))
    if "max_error" in targets:
        target = Target(targets["max_error"], targets.get("confidence", Target.confidence))
        trained = train_certified(dev, head, goal, target, seed)
    else:
        trained = train(dev, head, goal, seed)
    routed = dev.replay(trained.cascade)
    frozen = Frozen(
        certificate=trained.certificate,
        cascade=Cascade.model_validate(trained.cascade.model_dump()),
        experts=tuple(dev.experts),
        dev=_development(judgments.items, dev, trained, routed),
        fit=_record(trained, dev, goal, routed, unjudged=offered.unmatched["item"].tolist()),
    )
    return Router(frozen.sealed(), inputs=paths_of(verdicts, pairs, recipe))


def _judges_and_targets(connection: Connection) -> "tuple[list[BaseJudge], dict[str, float]]":
    """The judges to call, if any are named, and the targets that their recipe sets."""
    if not connection.recipe and not connection.judges:
        if connection.settings:
            raise InputError(f"{option(min(connection.settings))} needs judges to run, and there are none.")
        return [], {}
    from judge_audit.routing.binding import new_judges
    from judge_audit.routing.recipe import Recipe

    recipe = Recipe.load(connection.recipe) if connection.recipe else None
    return new_judges(connection, recipe), recipe.targets if recipe else {}


def _checked(asked: dict[str, float], of_recipe: dict[str, float], head: str | None) -> dict[str, float]:
    targets = of_recipe | asked
    if head is not None:
        require_choice("head", head, HEADS)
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
            typed = option(name) if name in asked else f"The recipe's {name}"
            raise InputError(f"{typed} must be from {low:g} to {high:g}, but is {value:g}.{hint}")
    if {"tolerance", "budget"} <= asked.keys():
        raise InputError(f"{option('tolerance')} and {option('budget')} each set when to stop. Give one of them.")
    if "tolerance" in asked:
        targets.pop("budget", None)  # the recipe's
    if "confidence" in targets and "max_error" not in targets:
        raise InputError(f"A confidence is that of an error bound. Give {option('max_error')} too.")
    return targets


def _verdicts(
    verdicts: "Source | None", pairs: pd.DataFrame, called: "list[BaseJudge]", connection: Connection
) -> pd.DataFrame:
    if verdicts is not None:
        return read_verdicts(verdicts)
    if not called:
        raise InputError(f"Give recorded verdicts, or a {option('recipe')} whose judges to run.")
    from judge_audit.routing.live import ask_everyone

    return ask_everyone(pairs, called, connection)


def _experts(judgments: PairJudgments, prices: Mapping[str, float], called: "list[BaseJudge]") -> list[Expert]:
    """Every expert in the verdicts or, where judges are named, those judges with their settings frozen in."""
    if not called:
        return describe_experts(judgments, prices)
    from judge_audit.routing.binding import bound

    by_key = {(judge.name, judge.protocol): judge for judge in called}
    recorded = {(setup.backbone, setup.protocol): setup for setup in judgments.setups}
    if absent := [key for key in by_key if key not in recorded]:
        raise InputError(f"The verdicts have no rows for the backbone {absent[0][0]} under {absent[0][1]}.")
    models = [judge.model for judge in called if judge.model]
    flat_prices = {model.label: model.price_call for model in models if model.price_call == model.cost(1, 1) > 0}
    theirs = judgments.by([setup for key, setup in recorded.items() if key in by_key])
    experts = describe_experts(theirs, flat_prices | dict(prices))
    return [bound(expert, by_key[expert.backbone, expert.protocol]) for expert in experts]


def _require_evidence(dev: LabelledPairs, head: str | None) -> None:
    if not (dev.evidence.completeness[:, ~dev.identical] > 0).any():
        raise InputError("No judge gave a verdict on a labelled pair whose responses differ, so nothing can be fitted.")
    if head and HEADS[head].only_blind and not any(expert.blind for expert in dev.experts):
        raise InputError(
            f"The {head} head needs a blind judge: a protocol that scores each response alone against a reference. "
            "In recorded verdicts, mark such rows with a 1 in a `blind` column."
        )


def _record(trained: Trained, dev: LabelledPairs, goal: Goal, routed: Routed, unjudged: list[str]) -> FitRecord:
    undependable = [expert.name for expert in compress(dev.experts, ~dev.dependable)]
    return FitRecord(
        basis=trained.basis,
        asked_for=trained.asked_for,
        labels_to_fit=trained.labels_to_fit,
        tolerance=goal.tolerance,
        budget=goal.budget,
        calls=float(np.average(routed.calls, weights=dev.weight)),
        uniform_labels=int(dev.uniform.sum()),
        weighted=bool(np.ptp(dev.weight)),
        undependable=tuple(undependable) if trained.certificate else (),
        unjudged=len(unjudged),
        unjudged_examples=tuple(map(quoted, unjudged[:3])),
    )


def _development(frame: pd.DataFrame, dev: LabelledPairs, trained: Trained, routed: Routed) -> Development:
    pair_digests, prompt_digests = digests(frame)
    stages = len(trained.cascade.stages)
    asked = [np.average(routed.asked > stage, weights=dev.weight) for stage in range(stages)]
    return Development(
        pairs=len(dev),
        cost=float(np.average(routed.cost, weights=dev.weight)),
        asked=tuple(np.clip(asked, 0, 1).tolist()),
        head_accuracy=trained.head_accuracy,
        fingerprint=hashlib.sha256(" ".join(sorted(pair_digests)).encode()).hexdigest()[:16],
        pair_digests=tuple(sorted(set(pair_digests))),
        prompt_digests=tuple(sorted(set(prompt_digests))),
    )
