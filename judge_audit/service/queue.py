"""The human queue: which decisions enter it, and how they leave for a campaign."""

import json
import os
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from judge_audit.errors import InputError, option
from judge_audit.measure.arrays import Bools, Floats
from judge_audit.service.bodies import Pair
from judge_audit.store import StoreLike, opened
from judge_audit.store.decisions import Stored, in_parts
from judge_audit.store.humans import human_queue

if TYPE_CHECKING:
    from judge_audit.annotation import Batch


def queue_entry(row: Stored, pair: Pair, share: float) -> dict[str, Any] | None:
    """The queue's row for an abstention, or for a decision that falls in the random `share` of all traffic.

    Identical responses need no human, and the certificate leaves them out too.
    """
    sampled, abstained = random.random() < share, row.decision == "abstain"
    if not (sampled or abstained) or pair.response_a == pair.response_b:
        return None
    return {
        **{name: getattr(row, name) for name in ("id", "created", "router", "pair", "decision", "reason")},
        "sampled": sampled,
        "share": share,
        "probability": 1.0 if abstained else share,
        "state": "waiting",
        "texts": pair.model_dump_json(exclude={"pair"}, exclude_none=True),
    }


def export_queue(
    campaign: str | os.PathLike[str],
    store: StoreLike = None,
    *,
    budget: int | None = None,
    annotators: Sequence[str] = (),
    seed: int = 0,
) -> "Batch":
    """Send what waits in a service's queue to a campaign, as a batch of blind tasks.

    With a `budget`, a random part goes and the rest is passed over for good, so that each pair's chance of
    reaching a human stays known. An export that was interrupted is finished by the next.
    """
    from judge_audit.annotation import send_pairs
    from judge_audit.annotation.select import MOST_UNITS

    if budget is not None and not 2 <= budget <= MOST_UNITS:
        raise InputError(f"The budget must be from 2 to {MOST_UNITS:,} pairs.")
    with opened(store) as database:
        with database.begin() as connection:
            if not connection.scalar(sa.select(sa.exists().where(human_queue.c.state == "picked"))):
                _pick(connection, budget, MOST_UNITS, np.random.default_rng(seed))
            picked = connection.execute(human_queue.select().where(human_queue.c.state == "picked")).all()
        if not picked:
            raise InputError(f"Nothing is waiting for humans in {database.name}.")
        batch = send_pairs(_as_pairs(picked), campaign, annotators=annotators, seed=seed)
        with database.begin() as connection:
            _mark(connection, [row.id for row in picked], state="sent")
    return batch


def thin(
    sampled: Bools, abstained: Bools, share: Floats, budget: int, rng: np.random.Generator
) -> tuple[Bools, Floats]:
    """Which waiting decisions fit the budget, and the chance that each had of getting this far.

    The random sample and the other abstentions are drawn from apart. Each may fill half of the budget, and
    whatever the other leaves.
    """
    first, second = np.flatnonzero(sampled), np.flatnonzero(~sampled)
    from_first = min(len(first), max(budget - len(second), -(-budget // 2)))
    from_second = min(len(second), budget - from_first)
    chosen = np.zeros(len(sampled), bool)
    chosen[rng.permutation(first)[:from_first]] = chosen[rng.permutation(second)[:from_second]] = True
    kept_first = from_first / len(first) if len(first) else 1.0
    kept_second = from_second / len(second) if len(second) else 1.0
    return chosen, share * kept_first + abstained * (1 - share) * kept_second


def _pick(connection: sa.Connection, budget: int | None, most: int, rng: np.random.Generator) -> None:
    columns = human_queue.c.id, human_queue.c.sampled, human_queue.c.decision, human_queue.c.share
    query = sa.select(*columns).where(human_queue.c.state == "waiting").order_by(human_queue.c.id)
    waiting = pd.read_sql(query.with_for_update(), connection)
    if budget is None and len(waiting) > most:
        raise InputError(f"{len(waiting):,} pairs are waiting, and a batch holds {most:,}. Give a {option('budget')}.")
    abstained = (waiting["decision"] == "abstain").to_numpy()
    chosen, probability = thin(
        waiting["sampled"].to_numpy(bool), abstained, waiting["share"].to_numpy(float), budget or most, rng
    )
    for chance, ids in waiting["id"][chosen].groupby(probability[chosen]):
        _mark(connection, ids.tolist(), state="picked", probability=chance)
    _mark(connection, waiting["id"][~chosen].tolist(), state="passed")


def _mark(connection: sa.Connection, ids: Sequence[str], **values: object) -> None:
    for part in in_parts(ids):
        connection.execute(human_queue.update().where(human_queue.c.id.in_(part)).values(**values))


def _as_pairs(rows: Sequence[Any]) -> pd.DataFrame:
    """A pairs table. The same pair can be served many times, so `pair` is the decision's id."""
    return pd.DataFrame(
        {
            "pair": row.id,
            **json.loads(row.texts),
            "served_pair": row.pair,
            "router": row.router,
            "decision": row.decision,
            "reason": row.reason if row.decision in ("abstain", "error") else "spot check",
            "draw": "uniform" if row.sampled else "selected",
            "weight": 1 / row.probability,
        }
        for row in rows
    )
