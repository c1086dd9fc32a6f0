"""Battles, from a battles table, from graded or reward scores, or from a router's decisions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.benchmarks.responses import NO_DOMAIN, read_scores
from judge_audit.errors import InputError, listing, option
from judge_audit.judgments.decisions import DECISIONS
from judge_audit.measure.arrays import combine, means_by
from judge_audit.measure.irt.numerics import logistic
from judge_audit.tables import Source, read_battles, read_checked, read_pairs
from judge_audit.tables.joins import locate

COLUMNS = ["item", "domain", "model_a", "model_b", "probability", "both_bad", "weight"]
NEAR_TIE = 0.02
"""A battle whose probability is this close to a half is dropped, unless both answers were bad."""
_MOST_OPPONENTS = 16


@dataclass(frozen=True, eq=False)
class Arena:
    battles: pd.DataFrame
    """The informative ones, in sorted order."""
    left_out: dict[str, int]
    """How many others there were, by reason."""


def read_arena(
    battles: Source | None = None,
    rewards: Source | None = None,
    decisions: Source | None = None,
    pairs: Source | None = None,
    bad_below: float | None = None,
) -> Arena | None:
    """The battles of all these sources. None where no source is given."""
    if (decisions is None) != (pairs is None):
        raise InputError(
            f"A router's {option('decisions')} and their {option('pairs')} go together: the pairs name the models."
        )
    if bad_below is not None and rewards is None:
        raise InputError(
            f"{option('bad_below')} applies to {option('rewards')}. In a battles table, use the both_bad column."
        )
    parts = []
    if battles is not None:
        parts.append(read_battles(battles).assign(weight=1.0))
    if rewards is not None:
        parts.append(_from_rewards(rewards, bad_below))
    if decisions is not None and pairs is not None:
        parts.append(_from_decisions(decisions, pairs))
    if not parts:
        return None
    arena = pd.concat([part[COLUMNS] for part in parts], ignore_index=True)
    no_failure = ~(arena["both_bad"] > 0)
    faults = {
        "with no model named": arena[["model_a", "model_b"]].isna().any(axis=1),
        "of a model against itself": arena["model_a"] == arena["model_b"],
        "undecided": arena["probability"].isna() & no_failure,
        "tied": ((arena["probability"] - 0.5).abs() <= NEAR_TIE) & no_failure,
    }
    fault = np.select(list(faults.values()), range(1, len(faults) + 1))
    if fault.all():
        raise InputError("No battle has a winner: each is a tie, undecided, or of a model against itself.")
    left_out = {reason: int(number) for reason, number in zip(faults, np.bincount(fault)[1:], strict=False) if number}
    return Arena(arena[fault == 0].sort_values(COLUMNS, ignore_index=True), left_out)


def with_domains_of(arena: pd.DataFrame, graded: pd.DataFrame) -> pd.DataFrame:
    """Give battles that name no domain the domain of the graded item with their id."""
    own = arena["item"].map(graded.drop_duplicates("item", keep=False).set_index("item")["domain"])
    return arena.assign(domain=arena["domain"].mask((arena["domain"] == NO_DOMAIN) & own.notna(), own))


def _from_rewards(source: Source, bad_below: float | None) -> pd.DataFrame:
    """Pair the answers to each item within a condition and run, with target σ(z_a − z_b).

    Scores are standardised within those too, since each may be another judge, with a scale of its own.
    Each answer meets up to 16 others. Its battles all rest on one score, so together they count once.
    """
    table = read_scores(source, any_scale=True)
    contest, _ = combine(table.item, table.condition, table.run)
    shuffled = np.random.default_rng(0).permutation(len(contest))
    order = np.lexsort((table.model, contest))
    order = order[np.lexsort((shuffled, contest[order]))]
    size = np.bincount(contest)[contest[order]]
    place = np.arange(len(order)) - np.searchsorted(contest[order], contest[order])

    step = np.arange(1, _MOST_OPPONENTS // 2 + 1)[:, None]
    ahead, one = np.nonzero((2 * step < size) | ((2 * step == size) & (place < step)))
    a, b = order[one], order[one - place[one] + (place[one] + ahead + 1) % size[one]]
    judge, _ = combine(table.condition, table.run)
    apart = table.score - means_by(judge, table.score)[judge]
    z = apart / np.maximum(np.sqrt(means_by(judge, apart**2)), 1e-12)[judge]
    arena = table.items.loc[table.item[a], ["item", "domain"]].reset_index(drop=True)
    return arena.assign(
        model_a=table.models[table.model[a]],
        model_b=table.models[table.model[b]],
        probability=logistic(z[a] - z[b]),
        both_bad=0.0 if bad_below is None else (np.maximum(table.score[a], table.score[b]) < bad_below) * 1.0,
        weight=2 / np.minimum(size[one], _MOST_OPPONENTS),
    )


def _from_decisions(decisions: Source, pairs: Source) -> pd.DataFrame:
    """The item is the pair's source_id, and the domain its subset. Abstentions and errors are no battles."""
    decided, known = read_checked(decisions, DECISIONS), read_pairs(pairs)
    if "model_a" not in known or "model_b" not in known:
        raise InputError("The pairs need model_a and model_b columns, which say whose responses were compared.")
    if (unknown := locate(decided.frame, known, "decisions") < 0).any():
        raise decided.error(
            unknown, "pair", f"is not among the pairs, which have ids such as {listing(known['pair'], 3)}."
        )
    known = known.set_index("pair").loc[decided.frame["pair"]].reset_index()
    side = decided.frame["decision"].map({"a": 1.0, "b": 0.0, "tie": 0.5})
    probability = decided.frame["p_a"].fillna(side) if "p_a" in decided.frame else side
    return known.assign(
        item=known["source_id"],
        domain=known["subset"].fillna(NO_DOMAIN) if "subset" in known else NO_DOMAIN,
        probability=probability.where(side != 0.5, 0.5).where(side.notna()),
        both_bad=0.0,
        weight=known["weight"] / known["weight"].mean(),
    )
