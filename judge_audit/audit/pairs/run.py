"""`audit_pairs`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from judge_audit.audit.pairs import backbones
from judge_audit.audit.pairs.ballots import Ballots
from judge_audit.audit.pairs.judges import judge_table, vote_agreement
from judge_audit.audit.pairs.result import PairsAudit
from judge_audit.audit.rule import BAR, check_bar
from judge_audit.errors import require_choice
from judge_audit.tables import Source, paths_of, read_pairs, read_verdicts
from judge_audit.tables.source import as_list


def audit_pairs(
    verdicts: Source,
    pairs: Source,
    *,
    bar: float = BAR,
    own_systems: Mapping[str, str | Sequence[str]] | None = None,
) -> PairsAudit:
    """Audit each backbone under each protocol against the humans' labels.

    Accuracy is that of both orders together. It leaves out the humans' ties, and a judge's tie scores a half.

    Args:
        bar: The agreement that a judge must surely exceed to pass.
        own_systems: The systems that are each backbone's own. By default it is the one with the same name.

    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(300)
    >>> audit_pairs(verdicts, pairs).judges["backbone"].tolist()
    ['large', 'medium', 'small']
    """
    check_bar(bar)
    ballots = Ballots.of(read_verdicts(verdicts), read_pairs(pairs))
    own = {name: as_list(given) for name, given in (own_systems or {}).items()}
    models = ballots.pairs.filter(["model_a", "model_b"]).melt()["value"].dropna() if own else pd.Series()
    for backbone, systems in own.items():
        require_choice("backbone", backbone, ballots.experts["backbone"].unique())
        for system in systems:
            require_choice("system", system, sorted(models.unique()))
    judges = judge_table(ballots, own, bar)
    best = judges.drop_duplicates("backbone")
    return PairsAudit(
        inputs=paths_of(verdicts, pairs),
        ballots=ballots,
        bar=bar,
        judges=judges,
        votes=vote_agreement(ballots),
        error_correlations=backbones.error_correlations(ballots, best),
        subsets=backbones.subset_accuracy(ballots),
        systems=backbones.system_ranks(ballots, best),
    )
