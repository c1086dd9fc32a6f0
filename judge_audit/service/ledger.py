"""Writing requests' decisions to the store, many requests to a transaction."""

import hashlib
import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pydantic_core

from judge_audit.routing import Decision, Router
from judge_audit.service.bodies import Pair
from judge_audit.service.monitor import Monitor, start_monitor
from judge_audit.service.queue import queue_entry
from judge_audit.service.settings import ServiceSettings
from judge_audit.store import Database
from judge_audit.store.decisions import Stored, add_decisions, find_decisions
from judge_audit.store.humans import human_queue

BROKEN = "spot checks have shown the certified error broken, so the router must be refitted"


@dataclass(slots=True)
class Job:
    """One request. With an idempotency key, its ids follow from the key, and `digest` from its pairs."""

    pairs: Sequence[Pair]
    ids: Sequence[str] = ()
    digest: str | None = None
    decisions: Sequence[Decision] = ()
    """Empty where the ledger is to take them from recorded verdicts."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], key: str | None) -> "Job":
        if key is None:
            return cls(pairs)
        ids = [_digest(f"{place}:{key}".encode()) for place in range(len(pairs))]
        return cls(pairs, ids, _digest(pydantic_core.to_json(pairs, exclude_none=True)))


class Ledger:
    """Its methods block, and take many jobs at once, which shares the cost of a commit between them."""

    def __init__(self, router: Router, database: Database, settings: ServiceSettings) -> None:
        self._router, self._database, self._share = router, database, settings.spot_check
        self.version = router.fingerprint
        self.monitor = start_monitor(database, Monitor(self.version, router.certified_error, settings.monitor_level))

    def recall(self, jobs: list[Job]) -> list[list[Stored]]:
        """What is stored already under each job's ids."""
        with self._database.begin() as connection:
            found = find_decisions(connection, [id_ for job in jobs for id_ in job.ids])
        return [[found[id_] for id_ in job.ids if id_ in found] for job in jobs]

    def commit(self, jobs: list[Job]) -> list[tuple[list[Stored], bool]]:
        """Each job's rows as the store now holds them, and whether they are its own or an earlier try's."""
        pairs, rows = [pair for job in jobs for pair in job.pairs], self._rows(jobs)
        with self._database.begin() as connection:
            add_decisions(self._database, connection, rows)
            found = find_decisions(connection, [row.id for row in rows if row.request])
            standing = [found.get(row.id, row) for row in rows]
            # Two tries with one key can even share a transaction. Only the first was stored.
            first = {row.id: row for row in reversed(rows)}
            own = [first[row.id] is row and row == stored for row, stored in zip(rows, standing, strict=True)]
            entries = (queue_entry(*each, self._share) for each in zip(rows, pairs, strict=True))
            if queued := [entry for entry in itertools.compress(entries, own) if entry]:
                connection.execute(self._database.insert_new(human_queue), queued)
        ends = itertools.accumulate((len(job.pairs) for job in jobs), initial=0)
        return [(standing[start:end], own[start]) for start, end in itertools.pairwise(ends)]

    def _rows(self, jobs: list[Job]) -> list[Stored]:
        undecided = [vars(pair) for job in jobs if not job.decisions for pair in job.pairs]
        replayed = iter(self._router.compare_batch(undecided) if undecided else ())
        now, broken, rows = time.time(), self.monitor.broken_at, []
        # Ids that rise with time keep the index's writes together, and their random part cannot be guessed.
        rising = f"{int(now * 1000):012x}"
        for job in jobs:
            for place in range(len(job.pairs)):
                made = job.decisions[place] if job.decisions else next(replayed)
                if broken:
                    made = replace(made, decision="abstain", p_a=None, reason=BROKEN, explanation=None)
                id_ = job.ids[place] if job.ids else rising + os.urandom(10).hex()
                answer = made.pair, made.decision, made.p_a, made.calls, made.cost, made.reason
                rows.append(Stored(id_, now, self.version, job.digest, *answer, made.explanation))
        return rows


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
