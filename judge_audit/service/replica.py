"""One replica of the service, apart from HTTP: admit, decide, store, and keep in step with the others."""

import asyncio
import logging
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from judge_audit.errors import InputError
from judge_audit.judges.batching import Batcher
from judge_audit.routing import Best, Decision, RatingDecision, Router
from judge_audit.routing.recorded import Recorded
from judge_audit.routing.subjects import PAIRS
from judge_audit.service.admission import Admission, Allowance, Uploads
from judge_audit.service.bodies import Candidates, Item, Label, Pair, Refusal, Unit
from judge_audit.service.feedback import FedBack, UnknownDecision, record_labels, value_of
from judge_audit.service.intake import Intake
from judge_audit.service.ledger import BROKEN, Job, Ledger
from judge_audit.service.monitor import Monitor, read_monitors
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
_LATELY = 5.0  # seconds for which a full queue does
_UPLOADS = 64  # the largest bodies that may be arriving at once
_TOGETHER = 16  # pairs of a batch that meet or miss the deadline together


class Replica:
    """Use it from one event loop, with `keep_in_step` running."""

    def __init__(self, router: Router, database: Database, settings: ServiceSettings) -> None:
        self.router, self.database, self.settings = router, database, settings
        self.ledger = Ledger(router, database, settings)
        self.admission = Admission(settings.max_queue)
        self.uploads = Uploads(_UPLOADS * settings.max_body)
        self.allowance = Allowance(settings.max_daily_cost, sum(each.dev_cost for each in router.experts))
        self.decisions: Counter[str] = Counter()
        self.calls, self.cost, self.late = 0, 0.0, 0
        self._recorded = isinstance(router.source, Recorded)
        self._intake = Intake(router)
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
            "the queue is full, and requests are refused": time.monotonic() - self.admission.last_full < _LATELY,
            BROKEN: bool(self.ledger.broken),
            "over a fifth of the spot checks lack a label, so the monitor may miss a broken bound": any(
                monitor.is_blunted for monitor in self.ledger.monitors.values()
            ),
        }
        return [problem for problem, present in found.items() if present]

    async def decide(self, units: Sequence[Unit], key: str | None) -> list[Stored]:
        """The decisions on these pairs or items, which are in the store by the time that they are returned."""
        job = Job.of(units, key, self._intake.accept(units))
        self.admission.enter(len(units))
        try:
            free_to_redo = self._recorded and len(job.asked) == 1 and self.allowance.cap is None
            rows = [] if key is None or free_to_redo else await self._recall(job)
            if not rows or (len(rows) < len(job.asked) and rows[0].request == job.digest):
                rows = await self._decide(job)
        finally:
            self.admission.leave(len(units))
        if key is not None and any(row.request != job.digest for row in rows):
            raise Refusal(409, "This Idempotency-Key was used for a different request. Use a new key.")
        return rows

    async def choose(self, asked: Candidates, key: str | None) -> tuple[Best, list[str]]:
        """The best response, and the ids of the decisions behind it. Each round is a request of its own."""
        shared = asked.model_dump(exclude={"responses", "dimension"})
        self._intake.require_dimension(asked.dimension)
        try:
            contest = self.router.contest(shared, [{"output": each} for each in asked.responses], asked.dimension)
        except InputError as error:
            raise Refusal(422, str(error)) from None
        body, ids = Pair if self.router.subject is PAIRS else Item, list[str]()
        while rows := contest.rows:
            decided = await self.decide([body.model_construct(**row) for row in rows], key and f"{key}\0{len(ids)}")
            contest.advance(decided)
            ids += [row.id for row in decided]
        return contest.result(), ids

    async def label(self, labels: Sequence[Label]) -> FedBack:
        outcomes = [route.outcome for route in self.router.frozen.routes]
        if any(all(value_of(each.label, outcome) is None for outcome in outcomes) for each in labels):
            raise Refusal(422, "A label is none of the answers that this router gives.")
        self.admission.enter(len(labels))
        try:
            async with self._labelling:  # one at a time, so that decisions always find a free thread
                fed = await asyncio.to_thread(record_labels, self.database, labels)
        except InputError as error:
            raise Refusal(404 if isinstance(error, UnknownDecision) else 422, str(error)) from None
        finally:
            self.admission.leave(len(labels))
        self._adopt(fed.monitors)
        return fed

    async def keep_in_step(self) -> None:
        while True:
            await asyncio.sleep(_BEAT)
            await self.sync()

    async def sync(self) -> None:
        """Report this replica's spending, and learn the others' and the monitor's state."""
        cost, was_up = self.allowance.unreported, self._store_heard is not None
        try:
            self.allowance.shared, monitors = await asyncio.to_thread(self._exchange, cost)
        except StoreError as error:
            self._store_heard = None
            if was_up:
                log.error("%s", error)
            return
        self.allowance.unreported -= cost
        self._store_heard = time.monotonic()
        self._adopt(monitors)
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
        if len(self.ledger.broken) == len(self.router.dimensions):
            job.decisions = self._undecided(job.units, BROKEN)
        else:
            self.allowance.require(len(job.units), self.admission.taken - len(job.units))
            if not self._recorded:
                starts = range(0, len(job.units), _TOGETHER)
                parts = await asyncio.gather(*(self._ask(job.units[at : at + _TOGETHER]) for at in starts))
                job.decisions = [decision for part in parts for decision in part]
        rows, own = await self._commit(job)
        for row in rows if own else ():
            self.decisions[row.decision] += 1
            self.calls += row.calls
            self.cost += row.cost
            self.allowance.unreported += row.cost
        return rows

    async def _ask(self, units: Sequence[Unit]) -> list[Any]:
        start, unanswered = time.monotonic(), self.router.source.unanswered
        try:
            async with asyncio.timeout(self.settings.deadline):
                decisions = await self.router.aanswer([unit.row for unit in units])
        except TimeoutError:
            self.late += len(units)
            self.allowance.unreported += len(units) * self.allowance.cascade_cost  # calls that had begun
            self.admission.adapt(len(units), 1)
            self._note_fault("Judges are missing the deadline.")
            return self._undecided(units, LATE)
        except InputError as error:
            # What follows a server's status code is its own message, which may quote a prompt.
            self._note_fault(re.sub(r"(?s)(HTTP \d+):.*", r"\1.", str(error)))
            return self._undecided(units, MISCONFIGURED)
        self.admission.adapt(len(units), (time.monotonic() - start) / self.settings.deadline)
        if self.router.source.unanswered > unanswered:
            self._note_fault("A judge is down, or its cap is reached.")
        return decisions

    def _note_fault(self, message: str) -> None:
        if time.monotonic() - self._judge_failed >= _REMEMBERED:
            log.warning("%s", message)
        self._judge_failed = time.monotonic()

    def _exchange(self, cost: float) -> tuple[float, list[Monitor]]:
        with self.database.begin() as connection:
            spent = add_spending(self.database, connection, int(time.time() // DAY), cost)
            return spent, read_monitors(connection, self.ledger.version)

    def _adopt(self, monitors: Sequence[Monitor]) -> None:
        for monitor in monitors:
            if self.ledger.adopt(monitor):
                log.error("Router %s now abstains on %s: %s.", monitor.router, monitor.dimension, BROKEN)

    def _undecided(self, units: Sequence[Unit], reason: str) -> list[Any]:
        rows = [unit.row for unit in units]
        if self.router.subject is PAIRS:
            return [Decision(row["pair"], "error", None, 0, 0.0, reason) for row in rows]
        asked = ((row["item"], dimension) for row in rows for dimension in self.router.dimensions_of(row))
        return [RatingDecision(item, dimension, "error", None, 0, 0.0, reason) for item, dimension in asked]
