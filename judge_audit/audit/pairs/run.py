"""`audit_pairs`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from judge_audit.audit.baseline import Baseline, PairsSummary
from judge_audit.audit.checking import check_max_drop, places_to_compare
from judge_audit.audit.checks.comparison import BASELINE
from judge_audit.audit.commands import Given
from judge_audit.audit.pairs.checks import CHECKS
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.pairs.result import PairsAudit
from judge_audit.audit.rule import BAR, check_bar
from judge_audit.errors import InputError, require_choice
from judge_audit.judgments import PairJudgments
from judge_audit.tables import Source, paths_of, read_pairs, read_verdicts
from judge_audit.tables.source import as_list

MOST_JUDGES = 500


def audit_pairs(
    verdicts: Source,
    pairs: Source,
    *,
    bar: float = BAR,
    own_systems: Mapping[str, str | Sequence[str]] | None = None,
    baseline: PairsAudit | str | os.PathLike[str] | None = None,
    compare: Mapping[str, str] | None = None,
    max_drop: float = 0.0,
    seed: int = 0,
) -> PairsAudit:
    """Audit each backbone under each protocol against the humans' labels.

    Accuracy is that of both orders together. It leaves out the humans' ties, and a judge's tie scores a half.

    Args:
        verdicts: The judges' verdicts, as a verdicts table.
        pairs: The pairs that were judged, with the humans' `label` or `human_votes`.
        bar: The agreement that a judge must surely exceed to pass.
        own_systems: The systems that are each backbone's own. By default it is the one with the same name.
        baseline: An earlier audit, or its folder. Each judge is compared with itself there.
        compare: Each new judge, with the old one in these verdicts to compare it with, as the findings name them.
        max_drop: How far a new judge may fall below the old one before the gate fails.
        seed: Seeds the resamples behind every interval.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(300)
    >>> ja.audit_pairs(verdicts, pairs).judges["backbone"].tolist()
    ['large', 'medium', 'small']
    """
    check_bar(bar)
    check_max_drop(max_drop)
    if isinstance(baseline, PairsAudit):
        before: Baseline | None = Baseline(pd.DataFrame(), baseline.labelled_scores)
    else:
        before = None if baseline is None else Baseline.load(baseline, PairsSummary)
    judgments = PairJudgments.of(read_verdicts(verdicts), read_pairs(pairs)).as_sampled()
    if not 0 < len(judgments.judges) <= MOST_JUDGES:
        raise InputError(
            f"There are {len(judgments.judges):,} backbone × protocol pairings. An audit takes from 1 to {MOST_JUDGES}."
        )
    own = {name: as_list(given) for name, given in (own_systems or {}).items()}
    systems = judgments.items.filter(["model_a", "model_b"]).melt()["value"].dropna() if own else pd.Series()
    for backbone, named in own.items():
        require_choice("backbone", backbone, dict.fromkeys(setup.backbone for setup in judgments.setups))
        for system in named:
            require_choice("system", system, sorted(systems.unique()))
    compared = Comparisons(
        judgments=judgments.only(judgments.asked),
        unmatched=judgments.unmatched,
        bar=bar,
        seed=seed,
        own_systems=own,
        baseline=before,
        max_drop=max_drop,
        given=Given(verdicts, pairs, ("verdicts.csv", "pairs.jsonl")),
    )
    compared = replace(compared, compare=places_to_compare(compare, compared.place_of))
    checks = {name: check(compared) for name, check in CHECKS.items()}
    if before and BASELINE not in set(checks["comparison"].objects["comparisons"]["against"]):
        raise InputError("The baseline audit shares too few labelled pairs, or no judge, with this one.")
    return PairsAudit(
        inputs=paths_of(verdicts, pairs) + (before.paths if before else ()), compared=compared, checks=checks
    )
