"""`route evaluate`: a frozen router beside its baselines, on pairs or items that it has not seen."""

import os
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import PairJudgments
from judge_audit.measure.arrays import Bools
from judge_audit.report import count
from judge_audit.routing.connection import Connection, UnseededOptions
from judge_audit.routing.decisions import Wordings, decision_table
from judge_audit.routing.dev import rated_units
from judge_audit.routing.evidence import require_rows_of
from judge_audit.routing.fit_tables import read_judgments
from judge_audit.routing.labelled import LabelledEvidence, with_labels
from judge_audit.routing.rating_evidence import rows_by_expert
from judge_audit.routing.reasons import Reasons
from judge_audit.routing.recorded import declared_classes
from judge_audit.routing.report import RouterEvaluation
from judge_audit.routing.router import Router
from judge_audit.routing.subjects import PAIRS
from judge_audit.routing.trial import Method, RouteTrial
from judge_audit.tables import Source, paths_of, read_items, read_pairs, read_verdicts


class _Unseen(NamedTuple):
    kept: Bools
    shared_prompts: int


class _Tests(NamedTuple):
    """`units` and `baselines` have an entry for each route."""

    table: pd.DataFrame
    units: list[LabelledEvidence]
    baselines: list[dict[str, Method]]
    unseen: _Unseen
    unjudged: list[str]


def evaluate_router(
    router: Router | str | os.PathLike[str],
    pairs: "Source | None" = None,
    verdicts: "Source | None" = None,
    *,
    items: "Source | None" = None,
    ratings: "Source | None" = None,
    reference: str | None = None,
    seed: int = 0,
    **live: Unpack[UnseededOptions],
) -> RouterEvaluation:
    """Score a router and its baselines on labelled units, which may not include any that it was fitted on.

    Intervals allow for units that share a source, and differences are paired.

    Args:
        router: A router, or its file.
        pairs: The labelled pairs to test on. For a router of ratings, a lone first table is taken as the ratings.
        verdicts: The judges' recorded verdicts on them. Without these, every expert is called about every pair.
        items: For a router of ratings, the items to test on.
        ratings: For a router of ratings, the humans' labels and any recorded scores of the judges.
        reference: The human `rater_group` to trust. By default it is every human.
        seed: Seeds the resamples behind every interval.
        live: How to reach the judges, as in `Router.using`.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(300)
    >>> router = ja.fit_router(verdicts, pairs=pairs[:150])
    >>> evaluation = ja.evaluate_router(router, pairs[150:], verdicts)
    >>> len(evaluation.decisions)
    150
    """
    given, connection = Router.load(router), Connection.of(live)
    judged = given.subject.recorded(verdicts, ratings)
    if given.subject is PAIRS:
        if pairs is None or items is not None or reference is not None:
            raise InputError(f"This router is for pairs. Give labelled {option('pairs')}, with no items or reference.")
        tests = _pair_tests(given, pairs, judged, connection)
    else:
        rated, described = (pairs, items) if judged is None else (judged, items if pairs is None else pairs)
        if rated is None:
            raise InputError(f"Give {option('ratings')} with human labels among them.")
        tests = _rating_tests(given, rated, described, reference, connection)
    trials = [
        RouteTrial.of(*each, seed) for each in zip(given.frozen.routes, tests.units, tests.baselines, strict=True)
    ]
    decisions = [
        decision_table(
            given.subject, tests.table.iloc[test.row], [(Wordings(trial.route), trial.routed)], Reasons()
        ).assign(label=test.outcome.thawed.written(test.label))
        for trial, test in zip(trials, tests.units, strict=True)
    ]
    return RouterEvaluation(
        router=given,
        trials=trials,
        decisions=pd.concat(decisions, ignore_index=True),
        sources=len(np.unique(np.concatenate([test.source for test in tests.units]))),
        shared_prompts=tests.unseen.shared_prompts,
        from_dev_sources=int((~tests.unseen.kept).sum()),
        unjudged=tests.unjudged,
        weighted=any(np.ptp(test.weight) for test in tests.units),
        inputs=given.inputs + paths_of(pairs, items, judged),
    )


def _pair_tests(router: Router, pairs: Source, verdicts: "Source | None", connection: Connection) -> _Tests:
    offered = with_labels(read_pairs(pairs))
    unseen = _unseen(router, offered)
    labelled, experts = offered[unseen.kept].reset_index(drop=True), router.frozen.experts
    if verdicts is None:
        from judge_audit.routing.binding import judges_for
        from judge_audit.routing.live import ask_everyone

        verdicts = ask_everyone(labelled, judges_for(experts, connection), connection, max(x.runs for x in experts))
    else:
        connection.require_no_judges()
    every = PairJudgments.of(read_verdicts(verdicts), labelled)
    judgments = every.only(every.asked)
    require_rows_of(router.experts, judgments.rows)
    test = LabelledEvidence.of(judgments, [each for each in experts if each.name in judgments.judges])
    return _Tests(judgments.items, [test], [_by_order(test, judgments)], unseen, every.unmatched["item"].tolist())


def _by_order(test: LabelledEvidence, judgments: PairJudgments) -> dict[str, Method]:
    """The plainest expert that sees both responses, in one order and in both."""
    ordered = [each for each in test.experts if each.signal == "verdict"] or test.experts
    plain = max(ordered, key=lambda each: (each.protocol == "direct", each.dev_accuracy))
    first = LabelledEvidence.of(judgments.by([plain.setup], (judgments.rows["order"] == "ab").to_numpy()), [plain])
    return {
        **({"one order": Method.of(first, [0])} if first.evidence.calls.any() else {}),
        **({"both orders": Method.of(test, [test.places[plain.name]])} if plain.orders == 2 else {}),
    }


def _rating_tests(
    router: Router, ratings: Source, items: "Source | None", reference: str | None, connection: Connection
) -> _Tests:
    """Judges are called only where the ratings hold none of the router's."""
    experts, routes = router.frozen.experts, router.frozen.routes
    described = None if items is None else read_items(items)
    classes = declared_classes(router.experts)
    scale = {route.dimension: route.outcome.ends for route in routes if route.outcome.thawed.is_graded}
    reading, names = {"reference": reference, "scale": scale, "classes": classes}, {x.backbone for x in experts}
    judgments = read_judgments(ratings, described, reading, {}, connection, names)
    table = judgments.items
    is_offered = np.bincount(judgments.item_row, ~np.isnan(judgments.label), len(table)) > 0
    is_offered &= ~table["item"].isin(judgments.unlisted).to_numpy()
    if not is_offered.any():
        raise InputError(f"No item has a human label. Mark the human rows with {option('humans', flag='human')}.")
    unseen = _unseen(router, table[is_offered].reset_index(drop=True))
    tested = table["item"][is_offered][unseen.kept]
    if rows_by_expert(judgments.rows).keys() & {expert.key for expert in router.experts}:
        connection.require_no_judges()
    else:
        from judge_audit.routing.binding import judges_for

        judges = {expert.key: judge for expert, judge in zip(experts, judges_for(experts, connection), strict=True)}
        described = None if described is None else described[described["item"].isin(tested)]
        judgments = read_judgments(ratings, described, reading, judges, connection, names, max(x.runs for x in experts))
    recorded, asked = rows_by_expert(judgments.rows), {expert.name for expert in router.experts}
    present = [expert for expert in experts if expert.key in recorded or expert.name in asked]
    is_tested = judgments.items["item"].isin(tested).to_numpy()
    facts = router.subject.facts([route.cascade for route in routes], judgments.items[is_tested])
    units = rated_units(judgments, present, {route.dimension: route.outcome for route in routes}, is_tested, facts)
    unmatched = judgments.unmatched["item"]
    return _Tests(
        judgments.items, units, [{}] * len(units), unseen, unmatched[unmatched.isin(tested)].unique().tolist()
    )


def _unseen(router: Router, units: pd.DataFrame) -> _Unseen:
    """Refuse dev units, however they are named or ordered, and leave out the sources that have a dev prompt.

    A prompt that several sources have, such as a fixed instruction, marks none. Its units are kept, and counted.
    """
    key, dev = router.subject.key, router.frozen.dev
    of_units, of_prompts = map(pd.Series, router.subject.digests(units))
    if (seen := of_units.isin(dev.pair_digests)).any():
        raise InputError(
            f"The router was fitted on {count(int(seen.sum()), key)} of these {len(units):,} "
            f"({listing(units[key][seen], 3)}), and would look better on dev {key}s than it is. "
            f"Evaluate it on other {key}s, split from the dev {key}s by source_id."
        )
    shared, source = of_prompts.isin(dev.prompt_digests), units["source_id"]
    kept = ~source.isin(source[shared & (source.groupby(of_prompts).transform("nunique") == 1)])
    if not kept.any():
        raise InputError(
            f"The router was fitted on the prompts of all these {key}s, and would look better on them than it is. "
            "Split dev from test by source_id, and fit it again."
        )
    return _Unseen(kept.to_numpy(), int(shared[kept].sum()))
