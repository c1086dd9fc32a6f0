"""What do the tables hold and lack?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.panel.checks.failures import failures
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.judgments import Outcome
from judge_audit.report import Block, Check, Grid, count, readable


@dataclass(frozen=True, eq=False)
class Preflight:
    ratings: int
    items: int
    sources: int
    unlisted_items: list[str]
    """Rated, but not in the items table."""
    unrated_items: list[str]
    repeats: int
    """Scores that repeat a rater on a unit, in another run. They are averaged."""
    duplicate_outputs: int
    """Items whose source and output are those of an earlier item."""
    overlap: pd.DataFrame
    """By dimension: how many units have a judge's score, a human label, both, and two human labels."""
    failures: pd.DataFrame
    """By judge: calls, failed calls, the commonest reason, and the share of judged units that it scored."""


def check(panel: Panel) -> Check:
    flight = _preflight(panel)
    return Check(
        "The data",
        figures={"scales": panel.judgments.scales, "preflight": flight},
        evidence=lambda: _evidence(panel, flight),
    )


def _preflight(panel: Panel) -> Preflight:
    judgments = panel.judgments
    rated, listed = pd.Index(judgments.items["item"]), judgments.listed_items
    texts = judgments.items.filter(["source", "output"]) if "output" in judgments.items else judgments.items[:0]
    size = len(judgments.units)
    humans, judges = (
        np.bincount(rows["unit"], minlength=size) for rows in (judgments.human_ratings, judgments.judge_ratings)
    )
    has = {
        "judged": judges > 0,
        "labelled": humans > 0,
        "both": (humans > 0) & (judges > 0),
        "two_labels": humans > 1,
    }
    overlap = pd.DataFrame({"dimension": panel.pooled.to_numpy()[judgments.dimension], "units": 1, **has})
    return Preflight(
        ratings=int(judgments.rows["score"].count()),
        items=len(rated),
        sources=int(judgments.source.max()) + 1,
        unlisted_items=list(judgments.unlisted),
        unrated_items=[] if listed is None else sorted(listed[~listed.isin(rated)]),
        repeats=int(judgments.rows["score"].count()) - len(judgments.ratings),
        duplicate_outputs=int(texts.dropna(subset=texts.columns[-1]).duplicated().sum()),
        overlap=overlap.groupby("dimension", as_index=False).sum(),
        failures=panel.measured(failures),
    )


def _in_words(outcome: Outcome) -> str:
    if outcome.classes:
        return (
            "/".join(outcome.classes[::-1]) if outcome.is_ordered else count(len(outcome.classes), "class", "classes")
        )
    return "{:g}-{:g}".format(*outcome.ends)


def _evidence(panel: Panel, flight: Preflight) -> Iterator[Block]:
    scales = listing(sorted({_in_words(outcome) for outcome in panel.judgments.outcomes.values()}))
    humans = sorted(panel.judgments.human_ratings["rater"].unique())
    facts = [
        f"Scale: {scales}." + f" Labels by: {listing(humans, 10)}." * bool(humans),
        f"Rated items missing from the items table: {len(flight.unlisted_items):,}.",
        f"Listed items with no rating: {len(flight.unrated_items):,}.",
        f"Items that duplicate another's texts: {flight.duplicate_outputs:,}.",
    ]
    if panel.judgments.listed_items is None:
        facts[1:] = ["There is no items table."]
    if flight.sources == flight.items:
        facts.append("Each item counts as its own source. If several share a prompt, give them one source_id.")
    yield " ".join([*facts, f"Averaged into an earlier run of the same rater: {count(flight.repeats, 'score')}."])
    yield Grid(
        readable(flight.overlap),
        "Units that have a judge's score, a trusted human's label, both, and two labels.",
    )
    if len(flight.failures):
        yield Grid(
            flight.failures.dropna(axis=1, how="all"),
            "Failures by judge. Coverage is the share of judged units that it scored.",
            {"coverage": ".0%"},
        )
