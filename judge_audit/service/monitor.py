"""The drift monitor: has a certified bound stopped being true?

It reads a router's spot checks in the order in which they were drawn, and takes one that has no label in the
router's favour. The evidence is then never more than it would be with every label in, so neither the order of
labelling nor a habit of reporting only mistakes can raise a false alarm.
"""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from typing import Literal

import numpy as np
import pandas as pd
import sqlalchemy as sa

from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.sequences import excess_evidence
from judge_audit.routing import Router
from judge_audit.routing.cascade import UNDECIDED
from judge_audit.routing.certificate import count_for
from judge_audit.routing.frozen import FrozenOutcome
from judge_audit.store import Database
from judge_audit.store.humans import human_queue, is_sampled, labels, monitors

AGAIN = 20
"""A source counts once for every so many of its spot checks, so that one which is all the traffic is still watched."""
_FEW_SKIPPED = 10


@dataclass(frozen=True)
class Monitor:
    """What the spot checks say about one bound of a router."""

    router: str
    bound: float | None
    """What was certified. Without it, spot checks are only counted."""
    level: float
    checks: int = 0
    """The spot checks that have a label or, for missed failures, the failures among them."""
    errors: int = 0
    skipped: int = 0
    """Spot checks without a label that were drawn before one with a label. Each slows the monitor."""
    evidence: float = 1.0
    """The highest e-value so far. The alarm is at 1 / `level`."""
    broken_at: float | None = None
    """When the bound was shown broken, in seconds since 1970. Nothing clears it."""
    dimension: str = PREFERENCE.DIMENSION
    measure: str = "error"
    """`error` or `missed`."""
    sources: int = 0
    """How many sources the labelled spot checks come from."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.router, self.dimension, self.measure

    @property
    def state(self) -> Literal["holding", "broken", "no bound"]:
        return "broken" if self.broken_at else "no bound" if self.bound is None else "holding"

    @property
    def is_blunted(self) -> bool:
        """Whether so many spot checks were passed over that a broken bound could look as though it held."""
        return self.bound is not None and self.skipped > max(_FEW_SKIPPED, max(self.checks, self.sources) / 4)

    def reads(self, decision: str) -> bool:
        """A failure that went to a human is one that was not missed."""
        return self.measure == "missed" or decision not in UNDECIDED

    def after(self, outcomes: Floats, labelled: Bools, source: Ints) -> "Monitor":
        """The monitor given every spot check in the order drawn: 1 if wrong, 0 if right, and NaN if neither.

        Those of one source tend to be wrong together, so only its first is evidence.

        >>> monitor, wrong = Monitor("router", bound=0.1, level=0.01), np.ones(9)
        >>> monitor.after(wrong, wrong == 1, np.arange(9)).state, monitor.after(wrong, wrong == 1, np.zeros(9)).state
        ('broken', 'holding')
        """
        counts = pd.Series(source).groupby(source).cumcount().to_numpy() % AGAIN == 0
        evidence = 1.0 if self.bound is None else excess_evidence(outcomes[counts], self.bound).max(initial=1)
        return replace(
            self,
            checks=int((labelled & ((self.measure == "error") | ~np.isnan(outcomes))).sum()),
            errors=int(np.nansum(outcomes)),
            skipped=int((~labelled[: np.flatnonzero(labelled).max(initial=0)]).sum()),
            sources=len(np.unique(source[labelled])),
            evidence=float(evidence),
            broken_at=self.broken_at or (time.time() if evidence >= 1 / self.level else None),
        )


_FIELDS = [monitors.c[each.name] for each in fields(Monitor)]


def start_monitors(database: Database, router: Router, level: float) -> list[Monitor]:
    """One for each dimension and bound, which share the level. Any that exists keeps the level that it has."""
    rows = []
    for route in router.frozen.routes:
        certificate = route.certificate
        rule = {
            "outcome": route.outcome.model_dump_json(exclude_defaults=True),
            "ties_are_right": bool(certificate and certificate.ties_are_right),
        }
        for measure, bound in certificate.bounds.items() if certificate and certificate.passed else [("error", None)]:
            rows.append(
                asdict(Monitor(router.fingerprint, bound, level, dimension=route.dimension, measure=measure)) | rule
            )
    with database.begin() as connection:
        connection.execute(database.insert_new(monitors), [row | {"level": level / len(rows)} for row in rows])
        return read_monitors(connection, router.fingerprint)


def read_monitors(connection: sa.Connection, router: str) -> list[Monitor]:
    query = sa.select(*_FIELDS).where(monitors.c.router == router).order_by(monitors.c.dimension, monitors.c.measure)
    return [Monitor(*row) for row in connection.execute(query)]


def outcomes_of(connection: sa.Connection, routers: Collection[str]) -> dict[tuple[str, str], FrozenOutcome]:
    """The outcome of each dimension of these routers, under the router and the dimension."""
    query = sa.select(*monitors.c["router", "dimension", "outcome"]).where(monitors.c.router.in_(routers))
    return {
        (row.router, row.dimension): FrozenOutcome.model_validate_json(row.outcome) for row in connection.execute(query)
    }


def lock_monitors(connection: sa.Connection, router: str) -> None:
    """Make other writers of this router's labels wait until the transaction ends."""
    connection.execute(monitors.update().where(monitors.c.router == router).values(level=monitors.c.level))


def spot_checks(connection: sa.Connection, router: str, dimension: str) -> pd.DataFrame:
    """The random sample in the order drawn, up to the last that has a label: id, source, decision and label."""
    queue = human_queue.c
    own = queue.router == router, sa.func.coalesce(queue.dimension, PREFERENCE.DIMENSION) == dimension, is_sampled
    last = connection.scalar(sa.select(sa.func.max(queue.created)).join(labels, labels.c.id == queue.id).where(*own))
    query = sa.select(queue.id, sa.func.coalesce(queue.source, queue.id), queue.decision, labels.c.label)
    query = query.select_from(human_queue.outerjoin(labels, labels.c.id == queue.id))
    rows = connection.execute(query.where(*own, queue.created <= (last or 0)).order_by(queue.created, queue.id)).all()
    return pd.DataFrame(rows, columns=["id", "source", "decision", "label"])


def update_monitors(connection: sa.Connection, router: str, dimension: str) -> list[Monitor]:
    """Weigh the spot checks again. The caller holds the monitors' lock."""
    its, drawn, updated = (
        (monitors.c.router == router, monitors.c.dimension == dimension),
        spot_checks(connection, router, dimension),
        [],
    )
    for *state, outcome, ties_are_right in connection.execute(
        sa.select(*_FIELDS, *monitors.c["outcome", "ties_are_right"]).where(*its)
    ).all():
        monitor = Monitor(*state)
        checks = drawn[[monitor.reads(decision) for decision in drawn["decision"]]]
        outcomes = _outcomes(checks, monitor.measure, FrozenOutcome.model_validate_json(outcome), ties_are_right)
        monitor = monitor.after(outcomes, checks["label"].notna().to_numpy(), pd.factorize(checks["source"])[0])
        connection.execute(monitors.update().where(*its, monitors.c.measure == monitor.measure), asdict(monitor))
        updated.append(monitor)
    return updated


def _outcomes(checks: pd.DataFrame, measure: str, outcome: FrozenOutcome, ties_are_right: bool) -> Floats:
    """Without a label, a decision is taken to be right, and a unit that was not passed to be a failure."""
    decision, label = (
        checks[name].map({text: outcome.value(text) for text in checks[name].dropna().unique()}).to_numpy(float)
        for name in ("decision", "label")
    )
    wrong, counted, _ = count_for(measure, outcome, decision, np.where(np.isnan(label), np.nan_to_num(decision), label))
    return np.where(counted | (ties_are_right and measure == "error"), wrong, np.nan)
