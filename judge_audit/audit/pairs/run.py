"""`audit_pairs`."""

from collections.abc import Mapping, Sequence

import pandas as pd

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
    seed: int = 0,
) -> PairsAudit:
    """Audit each backbone under each protocol against the humans' labels.

    Accuracy is that of both orders together. It leaves out the humans' ties, and a judge's tie scores a half.

    Args:
        bar: The agreement that a judge must surely exceed to pass.
        own_systems: The systems that are each backbone's own. By default it is the one with the same name.
        seed: Seeds the resamples behind every interval.

    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(300)
    >>> audit_pairs(verdicts, pairs).judges["backbone"].tolist()
    ['large', 'medium', 'small']
    """
    check_bar(bar)
    judgments = PairJudgments.of(read_verdicts(verdicts), read_pairs(pairs))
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
        judgments=judgments.only(judgments.asked), unmatched=judgments.unmatched, bar=bar, seed=seed, own_systems=own
    )
    checks = {name: check(compared) for name, check in CHECKS.items()}
    return PairsAudit(inputs=paths_of(verdicts, pairs), compared=compared, checks=checks)
