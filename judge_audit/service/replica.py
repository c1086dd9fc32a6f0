"""One replica of the service, apart from HTTP: admit, decide, store, and keep in step with the others."""

import asyncio
import logging
import re
import time
from collections import Counter
from collections.abc import Sequence

from judge_audit.errors import InputError
from judge_audit.judges.batching import Batcher
from judge_audit.routing import Decision, Router
from judge_audit.routing.recorded import Recorded
from judge_audit.service.admission import Admission, Allowance
from judge_audit.service.bodies import Label, Pair, Refusal
from judge_audit.service.feedback import FedBack, UnknownDecision, record_labels
from judge_audit.service.ledger import BROKEN, Job, Ledger
from judge_audit.service.monitor import Monitor, read_monitor
from judge_audit.service.pruning import DAY, prune_in_steps
from judge_audit.service.settings import ServiceSettings
from judge_audit.store import Database, StoreError
from judge_audit.store.decisions import Stored, add_spending

log = logging.getLogger("judge_audit.service")

LATE = "the judges did not answer before the deadline"
MISCONFIGURED = "a judge cannot be used as it is set up: see the service's log"
STORE_PATIENCE = 15.0
"""Seconds after which a store that has not answered counts as down."""
_BEAT = 0.5  # seconds between looks at the store
_REMEMBERED = 30.0  # seconds for which a judge's fault shows in the health
_TOGETHER = 16  # pairs of a batch that meet or miss the deadline together


class Replica:
    """Use it from one event loop, with `keep_in_step` running."""

    def __init__(self, router: Router, database: Database, settings: ServiceSettings) -> None:
        self.router, self.database, self.settings = router, database, settings
        self.ledger = Ledger(router, database, settings)
        self.admission = Admission(settings.max_queue)
        self.allowance = Allowance(settings.max_daily_cost, sum(each.dev_cost for each in router.experts))
        self.decisions: Counter[str] = Counter()
        self.calls, self.cost, self.late = 0, 0.0, 0
        self._recorded = isinstance(router.source, Recorded)
        self._recall, self._commit = Batcher(self.ledger.recall), Batcher(self.ledger.commit)
        self._labelling = asyncio.Lock()
        self._store_heard: float | None = time.monotonic()
        self._judge_failed = -float("inf")

    @property
    def ready(self) -> bool:
        """Whether it can store decisions, and knows the monitor's present state."""
        return self._store_heard is not None and time.monotonic() - self._store_heard < STORE_PATIENCE

    def problems(self) -> list[str]:
        found = {
            "the store does not answer": not self.ready,
            "a judge is down, late or capped": time.monotonic() - self._judge_failed < _REMEMBERED,
            BROKEN: bool(self.ledger.monitor.broken_at),
        }
        return [problem for problem, present in found.items() if present]

    async def decide(self, pairs: Sequence[Pair], key: str | None) -> list[Stored]:
        """The decisions on these pairs, which are in the store by the time that they are returned."""
        if isinstance(source := self.router.source, Recorded):
            _require_recorded_texts(source, pairs)
        job = Job.of(pairs, key)
        self.admission.enter(len(pairs))
        try:
            free_to_redo = self._recorded and len(pairs) == 1 and self.allowance.cap is None
            rows = [] if key is None or free_to_redo else await self._recall(job)
            if not rows or (len(rows) < len(pairs) and rows[0].request == job.digest):
                rows = await self._decide(job)
        finally:
            self.admission.leave(len(pairs))
        if key is not None and any(row.request != job.digest for row in rows):
            raise Refusal(409, "This Idempotency-Key was used for a different request. Use a new key.")
        return rows

    async def label(self, labels: Sequence[Label]) -> FedBack:
        self.admission.enter(len(labels))
        try:
            async with self._labelling:  # one at a time, so that decisions always find a free thread
                fed = await asyncio.to_thread(record_labels, self.database, labels)
        except UnknownDecision as error:
            raise Refusal(404, str(error)) from None
        finally:
            self.admission.leave(len(labels))
        for monitor in fed.monitors:
            self._adopt(monitor)
        return fed

    async def keep_in_step(self) -> None:
        while True:
            await asyncio.sleep(_BEAT)
            await self.sync()

    async def sync(self) -> None:
        """Report this replica's spending, and learn the others' and the monitor's state."""
        cost, was_up = self.allowance.unreported, self._store_heard is not None
        try:
            self.allowance.shared, monitor = await asyncio.to_thread(self._exchange, cost)
        except StoreError as error:
            self._store_heard = None
            if was_up:
                log.error("%s", error)
            return
        self.allowance.unreported -= cost
        self._store_heard = time.monotonic()
        self._adopt(monitor)
        if not was_up:
            log.warning("The store answers again.")

    async def keep_pruning(self) -> None:
        while days := self.settings.keep_days:
            steps = prune_in_steps(self.database, days)
            try:
                while await asyncio.to_thread(next, steps, None) is not None:
                    pass
            except StoreError as error:
                log.error("Pruning stopped until the next round. %s", error)
            await asyncio.sleep(min(days * DAY, 3600))

    async def _decide(self, job: Job) -> list[Stored]:
        if self.ledger.monitor.broken_at:
            job.decisions = _undecided(job.pairs, BROKEN)
        else:
            self.allowance.require(len(job.pairs), self.admission.taken - len(job.pairs))
            if not self._recorded:
                starts = range(0, len(job.pairs), _TOGETHER)
                parts = await asyncio.gather(*(self._ask(job.pairs[at : at + _TOGETHER]) for at in starts))
                job.decisions = [decision for part in parts for decision in part]
        rows, own = await self._commit(job)
        for row in rows if own else ():
            self.decisions[row.decision] += 1
            self.calls += row.calls
            self.cost += row.cost
            self.allowance.unreported += row.cost
        return rows

    async def _ask(self, pairs: Sequence[Pair]) -> list[Decision]:
        start, unanswered = time.monotonic(), self.router.source.unanswered
        try:
            async with asyncio.timeout(self.settings.deadline):
                decisions = await self.router.acompare_batch([vars(pair) for pair in pairs])
        except TimeoutError:
            self.late += len(pairs)
            self.allowance.unreported += len(pairs) * self.allowance.cascade_cost  # calls that had begun
            self.admission.adapt(len(pairs), 1)
            self._note_fault("Judges are missing the deadline.")
            return _undecided(pairs, LATE)
        except InputError as error:
            # What follows a server's status code is its own message, which may quote a prompt.
            self._note_fault(re.sub(r"(?s)(HTTP \d+):.*", r"\1.", str(error)))
            return _undecided(pairs, MISCONFIGURED)
        self.admission.adapt(len(pairs), (time.monotonic() - start) / self.settings.deadline)
        if self.router.source.unanswered > unanswered:
            self._note_fault("A judge is down, or its cap is reached.")
        return decisions

    def _note_fault(self, message: str) -> None:
        if time.monotonic() - self._judge_failed >= _REMEMBERED:
            log.warning("%s", message)
        self._judge_failed = time.monotonic()

    def _exchange(self, cost: float) -> tuple[float, Monitor]:
        with self.database.begin() as connection:
            spent = add_spending(self.database, connection, int(time.time() // DAY), cost)
            return spent, read_monitor(connection, self.ledger.version)

    def _adopt(self, monitor: Monitor) -> None:
        """A reading can be overtaken on its way here, so an alarm is never taken back."""
        known = self.ledger.monitor
        if monitor.router == known.router and (monitor.broken_at or not known.broken_at):
            self.ledger.monitor = monitor
            if monitor.broken_at and not known.broken_at:
                log.error("Router %s now abstains: %s.", monitor.router, BROKEN)


def _require_recorded_texts(recorded: Recorded, pairs: Sequence[Pair]) -> None:
    """Refuse a request by itself, before it shares a transaction with others."""
    if any(pair.pair is None for pair in pairs):
        raise Refusal(422, "Recorded verdicts are found by id, so each pair needs its `pair`.")
    try:
        recorded.locate([vars(pair) for pair in pairs])
    except InputError:
        raise Refusal(422, "A pair's texts are not those that were judged under its id, or are swapped.") from None


def _undecided(pairs: Sequence[Pair], reason: str) -> list[Decision]:
    return [Decision(pair.pair, "error", None, 0, 0.0, reason) for pair in pairs]
