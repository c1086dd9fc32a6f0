"""A simulated rating panel, in which each judge but one has a planted fault."""

import numpy as np
import pandas as pd

from judge_audit.measure.arrays import Floats
from judge_audit.tables.digests import with_digests

DIMENSIONS = ("accuracy", "clarity", "completeness")
SYSTEMS = {"atlas": 0.55, "birch": 0.15, "cedar": -0.15, "dune": -0.55}
OWN_SYSTEMS = {"narcissist": "cedar"}
FAULTS = {
    "steady": "no fault",
    "harsh": "a point too low",
    "wordy": "rewards length",
    "narcissist": "favours the system cedar",
    "one-note": "scores clarity on every dimension",
    "timid": "keeps to the middle of the scale",
    "erratic": "mostly noise, and some calls fail",
}
_TOPICS = [
    "harbour",
    "orchard",
    "library",
    "railway",
    "clinic",
    "market",
    "bridge",
    "theatre",
    "school",
    "mill",
]
_EVENTS = ["reopened", "expanded", "was inspected", "changed hands", "closed early", "won a grant", "flooded"]
_TIMES = ["in spring", "on Monday", "last year", "after the vote", "overnight", "before the storm"]


def simulate_panel(sources: int = 250, labelled: float = 0.3, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ratings and items. Three humans score the `labelled` share of the sources, and judges score all."""
    rng = np.random.default_rng(seed)
    items, truth = simulate_items(sources, rng)
    length = np.log2(items["output"].str.len().to_numpy(float))[:, None]
    # Outputs that quote figures confuse the judges, but not the humans.
    confusion = 1 + 2.0 * items["output"].str.contains(r"\d").to_numpy()[:, None]
    shared = rng.normal(0, 0.25, truth.shape)

    def seen(noise: float) -> Floats:
        return truth + shared + confusion * rng.normal(0, noise, truth.shape)

    judges = {
        "steady": seen(0.3),
        "harsh": seen(0.33) - 1.0,
        "wordy": seen(0.4) + 0.9 * (length - length.mean()),
        "narcissist": seen(0.4) + 0.9 * (items[["system"]] == OWN_SYSTEMS["narcissist"]).to_numpy(),
        "one-note": truth[:, [1]] + rng.normal(0, 0.25, truth.shape),
        "timid": 3 + 0.3 * (seen(0.4) - 3),
        "erratic": 3 + 0.15 * (truth - 3) + rng.normal(0, 1.3, truth.shape),
    }
    judges["erratic"][rng.random(truth.shape) < 0.05] = np.nan
    tables = [rated(items, name, "llm", scores) for name, scores in judges.items()]
    chosen = np.arange(len(items)) < max(round(labelled * sources), 20) * len(SYSTEMS)
    for name, severity in {"ana": 0.15, "ben": 0.0, "chi": -0.15}.items():
        tables.append(rated(items[chosen], name, "human", human_scores(truth, rng)[chosen] - severity))
    return with_digests(pd.concat(tables, ignore_index=True), items), items


def simulate_items(sources: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
    """Items with made-up texts, and their true scores by dimension."""
    rows = []
    for source in range(sources):
        facts = [f"The {rng.choice(_TOPICS)} {rng.choice(_EVENTS)} {rng.choice(_TIMES)}." for _ in range(10)]
        for system in SYSTEMS:
            sentences = [facts[at] for at in np.sort(rng.choice(10, rng.integers(2, 8), replace=False))]
            if rng.random() < 0.3:
                sentences.append(f"Costs rose {rng.integers(2, 40)}% to {rng.integers(100, 999)} crowns.")
            rows.append((f"s{source:03}-{system}", f"s{source:03}", system, " ".join(facts), " ".join(sentences)))
    items = pd.DataFrame(rows, columns=["item", "source_id", "system", "source", "output"])
    overall = items["system"].map(SYSTEMS).to_numpy() + rng.normal(0, 0.25, sources).repeat(len(SYSTEMS))
    overall = overall + rng.normal(0, 0.35, len(items))
    return items, 3.2 + overall[:, None] + rng.normal([-0.2, 0.25, 0], 0.8, (len(items), len(DIMENSIONS)))


def human_scores(truth: Floats, rng: np.random.Generator) -> Floats:
    """What one careful person would see."""
    return truth + rng.normal(0, 0.45, truth.shape)


def on_scale(scores: Floats) -> Floats:
    return np.rint(scores).clip(1, 5)


def rated(items: pd.DataFrame, rater: str, panel: str, scores: Floats) -> pd.DataFrame:
    table = pd.MultiIndex.from_product([items["item"], DIMENSIONS], names=["item", "dimension"]).to_frame(index=False)
    table = table.assign(rater=rater, panel=panel, score=on_scale(scores).ravel())
    return table.assign(failure=pd.Series("no verdict", table.index).where(table["score"].isna()))
