"""The drift monitor: has the certified error stopped being true?

It reads a router's spot checks in the order in which they were drawn, and counts one that has no label as
correct. The evidence is then never more than it would be with every label in, so neither the order of
labelling nor a habit of reporting only mistakes can raise a false alarm.
"""

import time
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import sqlalchemy as sa

from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import Bools, Ints
from judge_audit.measure.sequences import excess_evidence
from judge_audit.store import Database
from judge_audit.store.humans import human_queue, is_spot_check, labels, monitors


@dataclass(frozen=True)
class Monitor:
    """What the spot checks say about one router."""

    router: str
    bound: float | None
    """The certified error. Without one, spot checks are only counted."""
    level: float
    checks: int = 0
    errors: int = 0
    skipped: int = 0
    """Spot checks without a label that were drawn before one with a label. Each slows the monitor."""
    evidence: float = 1.0
    """The highest e-value so far. The alarm is at 1 / `level`."""
    broken_at: float | None = None
    """When the bound was shown broken, in seconds since 1970. Nothing clears it."""

    @property
    def state(self) -> Literal["holding", "broken", "no bound"]:
        return "broken" if self.broken_at else "no bound" if self.bound is None else "holding"

    def after(self, places: Ints, wrong: Bools) -> "Monitor":
        """The monitor given every labelled spot check: its place in the order drawn, and whether it was wrong.

        >>> monitor = Monitor("router", bound=0.1, level=0.01)
        >>> monitor.after(np.arange(9), np.ones(9, bool)).state
        'broken'
        >>> monitor.after(np.arange(0, 500, 10), np.ones(50, bool)).state  # only the mistakes were reported
        'holding'
        """
        outcomes = np.zeros(places.max(initial=-1) + 1)
        outcomes[places] = wrong
        evidence = 1.0 if self.bound is None else excess_evidence(outcomes, self.bound).max(initial=1)
        return replace(
            self,
            checks=len(places),
            errors=int(wrong.sum()),
            skipped=len(outcomes) - len(places),
            evidence=float(evidence),
            broken_at=self.broken_at or (time.time() if evidence >= 1 / self.level else None),
        )


def start_monitor(database: Database, monitor: Monitor) -> Monitor:
    """The router's monitor. One that exists keeps its level, which must not change once labels are seen."""
    with database.begin() as connection:
        connection.execute(database.insert_new(monitors), asdict(monitor))
        return read_monitor(connection, monitor.router)


def read_monitor(connection: sa.Connection, router: str) -> Monitor:
    return Monitor(*connection.execute(monitors.select().where(monitors.c.router == router)).one())


def lock_monitor(connection: sa.Connection, router: str) -> None:
    """Make other writers of this router's labels wait until the transaction ends."""
    connection.execute(monitors.update().where(monitors.c.router == router).values(level=monitors.c.level))


def update_monitor(connection: sa.Connection, router: str) -> Monitor:
    """Weigh the spot checks again. The caller holds the monitor's lock."""
    place = sa.func.row_number().over(order_by=(human_queue.c.created, human_queue.c.id)) - 1
    own = sa.and_(human_queue.c.router == router, is_spot_check)
    drawn = sa.select(human_queue.c.id, human_queue.c.decision, place.label("place")).where(own).subquery()
    query = sa.select(drawn.c.place, drawn.c.decision, labels.c.label).join(labels, labels.c.id == drawn.c.id)
    checks = pd.DataFrame(connection.execute(query).all(), columns=["place", "decision", "label"])
    wrong = PREFERENCE.is_error(PREFERENCE.encode(checks["decision"]), PREFERENCE.encode(checks["label"]))
    monitor = read_monitor(connection, router).after(checks["place"].to_numpy(np.intp), wrong)
    connection.execute(monitors.update().where(monitors.c.router == router), asdict(monitor))
    return monitor
