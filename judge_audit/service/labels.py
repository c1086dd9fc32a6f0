"""`route labels`: the labels that a service holds, as tables to fit the next router on."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import PREFERENCE
from judge_audit.report import Finding, Result, count
from judge_audit.routing.pairs import digest
from judge_audit.service.bodies import ABOUT_LABELS
from judge_audit.service.monitor import spot_checks
from judge_audit.store import StoreLike, opened
from judge_audit.store.humans import human_queue, labels
from judge_audit.tables import OutputTable, Source, paths_of, read_table, schemas

_ANSWERED = 0.95
"""Spot checks are a uniform sample once this share of them has a label."""
_PAIR_TEXTS = ["prompt", "response_a", "response_b"]


@dataclass(frozen=True, eq=False, repr=False)
class ServedLabels(Result):
    """What `export_feedback` gives: a `table` of labelled pairs, or of human ratings with their `items`.

    The column `draw` marks the uniform sample, which can certify a router.
    """

    table: pd.DataFrame = field(repr=False)
    items: pd.DataFrame | None = field(repr=False)
    """For ratings: the items whose texts the store holds."""
    without_texts: int
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    def title(self) -> str:
        uniform = int((self.table["draw"] == "uniform").sum())
        return f"{count(len(self.table), 'label')}, of which {uniform:,} are a uniform sample and can certify."

    def findings(self) -> Sequence[Finding]:
        if not self.without_texts:
            return []
        own = f"Give your own table with {option('pairs')}" if self.items is None else "Fit with your own items table"
        detail = f"The store keeps texts only while they are queued for humans. {own}, which is joined by your ids."
        return [Finding(f"The store has no texts for {self.without_texts:,} of them.", detail, "warning", "no_text")]

    def save(self, path: str | os.PathLike[str], items: str | os.PathLike[str] | None = None) -> None:
        """Write the labels and, to a second file, the items. An earlier export is replaced only if no row is lost."""
        if items is not None and self.items is None:
            raise InputError("These labels are of pairs, which hold their own texts. Give only one file.")
        key = ["pair"] if self.items is None else ["item", "dimension"]
        tables = [(self.table, path, _growing(self.table, key, ["draw"]))]
        if items is not None and self.items is not None:
            tables.append((self.items, items, _growing(self.items, ["item"], [])))
        for _, file, output in tables:
            output.earlier(file, self.inputs)
        for table, file, output in tables:
            output.save(table, file, self.inputs)


def export_feedback(
    store: StoreLike = None, *, pairs: "Source | None" = None, router: str | None = None
) -> ServedLabels:
    """Every label in a service's store, whether it came through `/v1/feedback` or from a campaign.

    Args:
        store: The service's store. The default is that of `rate`.
        pairs: Your own table, under the ids that you sent. It gives the texts of pairs that were never queued.
        router: The fingerprint of the one router whose decisions count.

    >>> from fastapi.testclient import TestClient
    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(60)
    >>> with TestClient(ja.create_app(ja.fit_router(verdicts, pairs=pairs[:50]), verdicts)) as client:
    ...     decision = client.post("/v1/compare", json=pairs.iloc[50].to_dict()).json()
    ...     _ = client.post("/v1/feedback", json={"id": decision["id"], "label": "b"})
    >>> ja.export_feedback(pairs=pairs).table[["pair", "label"]].values.tolist()
    [['p050', 'b']]
    """
    query = sa.select(labels, human_queue.c.texts).outerjoin(human_queue, human_queue.c.id == labels.c.id)
    query = query.where(labels.c.router == router) if router else query
    with opened(store) as database, database.begin() as connection:
        rows = pd.read_sql(query.order_by(labels.c.created, labels.c.id), connection)
        if rows.empty:
            raise InputError(f"{database.name} holds no labels{f' for the router {router}' if router else ''}.")
        routes = zip(rows["router"], rows["dimension"].fillna(PREFERENCE.DIMENSION), strict=True)
        samples = [spot_checks(connection, *route) for route in set(routes)]
    if (of_pairs := rows["dimension"].isna()).nunique() > 1:
        routers = listing(rows["router"].unique(), 10)
        raise InputError(f"The store has labels of pairs and of items. Name one {option('router')}: {routers}.")
    uniform = {id_ for each in samples if each["label"].count() >= _ANSWERED * len(each) for id_ in each["id"]}
    rows["key"] = _ids(rows["pair" if of_pairs.all() else "item"], rows["texts"], rows["id"])
    unit = rows.groupby(["key", "dimension"], dropna=False).ngroup()
    rows["draw"] = np.where(rows["id"].isin(uniform).groupby(unit).transform("any"), "uniform", "selected")
    texts = {key: json.loads(text) for key, text in rows[["key", "texts"]].dropna().itertuples(index=False)}
    latest = rows[~unit.duplicated(keep="last")]
    if of_pairs.all():
        return _pairs(latest, texts, pairs)
    if pairs is not None:
        raise InputError(f"These labels are of items. Leave out {option('pairs')}.")
    return _ratings(latest, texts)


def _ids(served: pd.Series, texts: pd.Series, decision: pd.Series) -> pd.Series:
    """The id that the client sent, unless it sent none or used it for several texts."""
    is_clear = texts.groupby(served).transform("nunique") <= 1
    return served.where(is_clear).fillna("t" + texts.dropna().map(digest).astype("str")).fillna(decision).astype("str")


def _pairs(rows: pd.DataFrame, texts: dict[str, dict[str, object]], pairs: "Source | None") -> ServedLabels:
    if pairs is not None:
        own = read_table(pairs, schemas.PAIRS).drop(columns=list(ABOUT_LABELS), errors="ignore")
        texts = own[own["pair"].isin(rows["key"])].set_index("pair").to_dict("index") | texts  # type: ignore[assignment]
    table = pd.DataFrame({"pair": key, **dict.fromkeys(_PAIR_TEXTS), **texts.get(key, {})} for key in rows["key"])
    table = table.assign(label=rows["label"].array, draw=rows["draw"].array)
    return ServedLabels(table, None, int((~rows["key"].isin(texts)).sum()), paths_of(pairs))


def _ratings(rows: pd.DataFrame, texts: dict[str, dict[str, object]]) -> ServedLabels:
    table = rows.rename(columns={"item": "served", "key": "item", "label": "score"})
    table = table.assign(rater=table["annotator"].fillna("human"), panel="human")
    items = pd.DataFrame([{"item": key, **row} for key, row in texts.items()] or {"item": []})
    columns = ["item", "dimension", "rater", "panel", "score", "draw"]
    return ServedLabels(table[columns].reset_index(drop=True), items, int((~rows["key"].isin(texts)).sum()))


def _growing(table: pd.DataFrame, key: list[str], always: list[str]) -> OutputTable:
    exported = pd.MultiIndex.from_frame(table[key])
    return OutputTable(
        "route labels",
        columns=[*key, *always],
        optional=list(table.columns),
        own_rows=lambda rows: pd.Series(pd.MultiIndex.from_frame(rows[key]).isin(exported), rows.index),
    )
