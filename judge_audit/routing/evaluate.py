"""`route evaluate`: a frozen router beside its baselines, on pairs that it has not seen."""

import math
import os
from typing import Unpack

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.judgments import PREFERENCE, PairJudgments
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.report import count
from judge_audit.routing.cascade import Routed
from judge_audit.routing.connection import Connection, UnseededOptions
from judge_audit.routing.evidence import require_rows_of
from judge_audit.routing.frozen import Cascade
from judge_audit.routing.labelled import LabelledPairs, with_labels
from judge_audit.routing.pairs import digests
from judge_audit.routing.report import BEST, ROUTER, RouterEvaluation, equally_priced
from judge_audit.routing.router import Router, decision_table
from judge_audit.tables import Source, paths_of, read_pairs, read_verdicts

_Method = tuple[str, Floats, Floats, Floats]
"""Whom it asks, and each pair's score, calls and cost."""


def evaluate_router(
    router: Router | str | os.PathLike[str],
    pairs: Source,
    verdicts: "Source | None" = None,
    *,
    seed: int = 0,
    **live: Unpack[UnseededOptions],
) -> RouterEvaluation:
    """Score a router and its baselines on labelled `pairs`, which may not include any of its dev pairs.

    Without `verdicts`, every expert is asked live about every pair; `live` is as in `Router.using`.
    Intervals resample whole sources, and differences are paired.
    """
    given, connection = Router.load(router), Connection.of(live)
    offered = with_labels(read_pairs(pairs))
    labelled, shared_prompts = _unseen(given, offered)
    unseen = PairJudgments.of(_verdicts(given, labelled, verdicts, connection), labelled)
    judgments = unseen.only(unseen.asked)
    require_rows_of(given.experts, judgments.rows)
    test = LabelledPairs.of(judgments, [each for each in given.frozen.experts if each.name in judgments.judges])

    cascade = given.frozen.cascade
    unbounded = cascade.model_copy(update={"threshold": 0.0})
    routed, everything = test.replay(cascade), test.replay(unbounded)
    methods = {ROUTER: _of_cascade(cascade, everything), **_baselines(test, judgments)}
    boot = ClusterBootstrap(test.source, seed=seed)
    return RouterEvaluation(
        router=given,
        methods=_compare(methods, test, boot),
        decisions=decision_table(judgments.items, routed, cascade).assign(label=judgments.items["label"]),
        selective=_selective(routed, test, boot),
        frontier=_frontier(unbounded, test),
        risk_coverage=_risk_coverage(test, {ROUTER: test.full_score(cascade), BEST: methods[BEST][1]}),
        calibration=_calibration(everything, test),
        sources=len(np.unique(test.source)),
        shared_prompts=shared_prompts,
        from_dev_sources=len(offered) - len(labelled),
        unjudged=unseen.unmatched["item"].tolist(),
        lacking_evidence=int(routed.lacks_evidence.sum()),
        weighted=judgments.is_weighted,
        inputs=given.inputs + paths_of(pairs, verdicts),
    )


def _unseen(router: Router, pairs: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Refuse dev pairs, however they are named or ordered, and leave out the sources that have a dev prompt.

    A prompt that several sources have, such as a fixed instruction, marks none. Its pairs are kept, and counted.
    """
    of_pairs, of_prompts = map(pd.Series, digests(pairs))
    if (seen := of_pairs.isin(router.frozen.dev.pair_digests)).any():
        raise InputError(
            f"The router was fitted on {count(int(seen.sum()), 'pair')} of these {len(pairs):,} "
            f"({listing(pairs['pair'][seen], 3)}), and would look better on dev pairs than it is. "
            "Evaluate it on other pairs, split from the dev pairs by source_id."
        )
    shared, source = of_prompts.isin(router.frozen.dev.prompt_digests), pairs["source_id"]
    kept = ~source.isin(source[shared & (source.groupby(of_prompts).transform("nunique") == 1)])
    if not kept.any():
        raise InputError(
            "The router was fitted on the prompts of all these pairs, and would look better on them than it is. "
            "Split dev from test by source_id, and fit it again."
        )
    return pairs[kept].reset_index(drop=True), int(shared[kept].sum())


def _verdicts(router: Router, pairs: pd.DataFrame, verdicts: "Source | None", connection: Connection) -> pd.DataFrame:
    if verdicts is not None:
        connection.require_no_judges()
        return read_verdicts(verdicts)
    from judge_audit.routing.binding import judges_for
    from judge_audit.routing.live import ask_everyone

    experts = router.frozen.experts
    return ask_everyone(pairs, judges_for(experts, connection), connection, max(each.runs for each in experts))


def _of_cascade(cascade: Cascade, routed: Routed) -> _Method:
    asks = cascade.stages[0].expert if len(cascade.stages) == 1 else f"up to {len(cascade.stages)} experts"
    return asks, routed.side, routed.calls, routed.cost


def _baselines(test: LabelledPairs, judgments: PairJudgments) -> dict[str, _Method]:
    """Each baseline's expert is picked by its dev record. The strongest is the dearest, where prices differ."""

    def alone(among: LabelledPairs, name: str) -> _Method:
        evidence, place = among.evidence, among.places[name]
        return name, evidence.preference[place], evidence.calls[place], evidence.cost[place]

    experts, evidence = test.experts, test.evidence
    best = max(experts, key=lambda each: (each.dev_accuracy, -each.dev_cost))
    dearest = max(experts, key=lambda each: (each.dev_cost, each.dev_accuracy))
    ordered = [each for each in experts if each.signal == "verdict"] or experts
    plain = max(ordered, key=lambda each: (each.protocol == "direct", each.dev_accuracy))
    first = LabelledPairs.of(judgments.by([plain.setup], (judgments.rows["order"] == "ab").to_numpy()), [plain])
    everyone = np.sign(evidence.preference).sum(axis=0), evidence.calls.sum(axis=0), evidence.cost.sum(axis=0)
    return {
        **({"one order": alone(first, plain.name)} if first.evidence.calls.any() else {}),
        **({"both orders": alone(test, plain.name)} if plain.orders == 2 else {}),
        BEST: alone(test, best.name),
        "vote": (f"all {count(len(experts), 'expert')}", *everyone),
        "cheapest only": alone(test, min(experts, key=lambda each: (each.dev_cost, -each.dev_accuracy)).name),
        "strongest only": alone(test, (best if equally_priced(experts) else dearest).name),
    }


def _compare(methods: dict[str, _Method], test: LabelledPairs, boot: ClusterBootstrap) -> pd.DataFrame:
    asks, scores, calls, costs = zip(*methods.values(), strict=True)
    draws = boot.means(PREFERENCE.credit(np.array(scores), test.label).T, test.weight)
    accuracy, lead = boot.interval(draws), boot.interval(draws[:, :1] - draws)
    table = {
        "method": list(methods),
        "asks": asks,
        "accuracy": accuracy.estimate,
        "accuracy_low": accuracy.low,
        "accuracy_high": accuracy.high,
        "router_lead": lead.estimate,
        "router_lead_low": lead.low,
        "router_lead_high": lead.high,
        "calls": np.average(calls, axis=1, weights=test.weight),
        "cost": np.average(costs, axis=1, weights=test.weight),
    }
    return pd.DataFrame(table)


def _selective(routed: Routed, test: LabelledPairs, boot: ClusterBootstrap) -> pd.DataFrame:
    """Coverage, and the two kinds of error among decided pairs, for the router as it is frozen."""
    decided = np.where(routed.decided, 1.0, np.nan)
    measures = {
        "coverage": np.nan_to_num(decided),
        "error": decided * test.is_error(routed.side),
        "strict disagreement": decided * (routed.side != test.label),
        "calls": routed.calls,
        "cost": routed.cost,
    }
    found = boot.interval(boot.means(np.array(list(measures.values())).T, test.weight))
    return pd.DataFrame({"measure": list(measures), "estimate": found.estimate, "low": found.low, "high": found.high})


def _frontier(cascade: Cascade, test: LabelledPairs) -> pd.DataFrame:
    """The same experts, weights and order, stopping at one level of confidence throughout."""
    rows = []
    for confidence in (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0):
        odds = confidence / (1 - confidence) if confidence < 1 else math.inf
        stop = (math.log(odds) / (cascade.slope or 1)) ** (1 / cascade.power)
        stages = tuple(stage.model_copy(update={"stop": stop}) for stage in cascade.stages)
        routed = test.replay(cascade.model_copy(update={"stages": stages}))
        rows.append((confidence, np.average(routed.cost, weights=test.weight), test.accuracy(routed.side)))
    return pd.DataFrame(rows, columns=["stop_at_confidence", "cost", "accuracy"], dtype=float)


def _risk_coverage(test: LabelledPairs, scores: dict[str, Floats]) -> pd.DataFrame:
    """Error among the surest pairs, as more are decided. Equal scores enter together."""
    curves = []
    for method, score in scores.items():
        size = np.abs(score)
        bars = np.unique(np.quantile(size, np.linspace(0, 0.95, 39), method="lower"))[::-1]
        decided = (size >= bars[:, None]) & (size > 0)
        wrong = ratio(decided @ (test.weight * test.is_error(score)), decided @ test.weight)
        curves.append(
            pd.DataFrame({"method": method, "coverage": decided @ test.weight / test.weight.sum(), "error": wrong})
        )
    return pd.concat(curves, ignore_index=True).dropna()


def _calibration(routed: Routed, test: LabelledPairs) -> pd.DataFrame:
    """Stated confidence against how often the named side won, in five bands of equal width."""
    named = routed.side != 0
    confidence, weight = np.abs(routed.p_a[named] - 0.5) + 0.5, test.weight[named]
    band = np.minimum((confidence - 0.5) * 10, 4).astype(int)
    won = (1 + routed.side * test.label)[named] / 2
    mass, stated, observed = (np.bincount(band, weight * values, 5) for values in (1, confidence, won))
    table = {
        "pairs": np.bincount(band, minlength=5),
        "confidence": ratio(stated, mass),
        "won": ratio(observed, mass),
    }
    return pd.DataFrame(table).dropna()
