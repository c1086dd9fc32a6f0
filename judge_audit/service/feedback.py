"""Human labels for past decisions."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from judge_audit.errors import InputError
from judge_audit.report import Finding, Result, count
from judge_audit.service.bodies import Label
from judge_audit.service.monitor import Monitor, lock_monitor, update_monitor
from judge_audit.store import Database, StoreLike, opened
from judge_audit.store.decisions import decisions, in_parts
from judge_audit.store.humans import human_queue, is_spot_check, labels


@dataclass(frozen=True, repr=False)
class FedBack(Result):
    """Labels that are now in the store, and the monitors that they moved."""

    labels: int
    spot_checks: int
    monitors: tuple[Monitor, ...]

    def title(self) -> str:
        return f"Stored {count(self.labels, 'label')}, with {count(self.spot_checks, 'spot check')}."

    def findings(self) -> Sequence[Finding]:
        findings = []
        for each in self.monitors:
            verdict = {
                "broken": f"Its bound of {each.bound or 0:.1%} is broken: it abstains until it is refitted.",
                "holding": f"Nothing shows its bound of {each.bound or 0:.1%} broken.",
                "no bound": "It has no certified error to compare with.",
            }[each.state]
            headline = (
                f"Router {each.router} was wrong in {each.errors:,} of {count(each.checks, 'spot check')}. {verdict}"
            )
            findings.append(Finding(headline, tone="bad" if each.state == "broken" else "note", check="drift"))
            if each.skipped:
                headline = f"{each.skipped:,} earlier spot checks count as correct until they are labelled."
                findings.append(Finding(headline, check="unlabelled_spot_checks"))
        return findings


def send_feedback(campaign: str | os.PathLike[str], store: StoreLike = None) -> FedBack:
    """Store a campaign's labels for queued decisions, and update the drift monitor. It is safe to repeat."""
    from judge_audit.annotation import export_labels

    table = export_labels(campaign)
    if "router" not in table or not table["router"].count():
        raise InputError(f"{campaign} has no labels for a service's queue. Start with `annotate queue`.")
    table = table[table["router"].notna()]
    given = [Label(id=id_, label=label) for id_, label in zip(table["pair"], table["label"], strict=True)]
    with opened(store) as database:
        return record_labels(database, given)


class UnknownDecision(InputError):
    """A label names a decision that the store does not hold."""


def record_labels(database: Database, given: Sequence[Label]) -> FedBack:
    """Store all of the labels or none, in one transaction with what they do to the monitors."""
    latest = {label.id: label for label in given}
    with database.begin() as connection:
        known = _find(connection, decisions, list(latest)) | _find(connection, human_queue, list(latest))
        if unknown := [id_ for id_ in latest if id_ not in known]:
            raise UnknownDecision(
                f"The store has no decision {unknown[0]}, so no label was stored. "
                "It was pruned, or it is in another store."
            )
        for router in sorted({row["router"] for row in known.values()}):
            lock_monitor(connection, router)
        for part in in_parts(list(latest)):
            connection.execute(labels.delete().where(labels.c.id.in_(part)))
        rows = [{**known[id_], **vars(label), "created": time.time()} for id_, label in latest.items()]
        connection.execute(labels.insert(), rows)
        spots = _find(connection, human_queue, list(latest), is_spot_check)
        moved = [update_monitor(connection, router) for router in {row["router"] for row in spots.values()}]
    return FedBack(len(latest), len(spots), tuple(moved))


def _find(
    connection: sa.Connection, table: sa.Table, ids: Sequence[str], *where: sa.ColumnElement[bool]
) -> dict[str, Mapping[Any, Any]]:
    query = sa.select(table.c.id, table.c.router, table.c.pair, table.c.decision).where(*where)
    found = (connection.execute(query.where(table.c.id.in_(part))).mappings() for part in in_parts(ids))
    return {row["id"]: row for rows in found for row in rows}
