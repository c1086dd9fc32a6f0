"""Simulated pairs with three judges' verdicts, and a simulated benchmark."""

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.demo.panel import simulate_items
from judge_audit.tables.digests import with_digests

JUDGES = {"small": (1.5, 0.9, 1.0), "medium": (1.0, 0.3, 3.0), "large": (0.6, 0.1, 20.0)}
"""Each backbone's noise, its pull toward the first position, and the price of a call."""


def simulate_pairs(prompts: int = 1200, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Labelled pairs, one per prompt, and verdicts in both orders."""
    rng = np.random.default_rng(seed + 1)
    items, truth = simulate_items(prompts, rng)
    drawn = rng.permuted(np.arange(len(items)).reshape(prompts, -1), axis=1)[:, :2]
    a, b = (items.take(side).reset_index(drop=True) for side in drawn.T)
    lead = 1.6 * (truth[drawn[:, 0]] - truth[drawn[:, 1]]).mean(1)
    felt = lead + rng.normal(0, 0.4, prompts)
    pairs = pd.DataFrame(
        {
            "pair": "p" + a["source_id"].str[1:],
            "prompt": "Summarise: " + a["source"],
            "response_a": a["output"],
            "response_b": b["output"],
            "model_a": a["system"],
            "model_b": b["system"],
            "label": np.select([felt > 0.1, felt < -0.1], ["a", "b"], "tie"),
        }
    )
    tables = []
    for backbone, (noise, lean, price) in JUDGES.items():
        view = lead + rng.normal(0, noise, prompts)
        for order, first in (("ab", 1), ("ba", -1)):
            p_a = special.expit(1.3 * view + first * lean + rng.normal(0, 0.4, prompts)).round(4)
            verdict = np.where(p_a > 0.5, "a", "b")
            columns = {"backbone": backbone, "protocol": "direct", "order": order}
            tables.append(pairs[["pair"]].assign(**columns, verdict=verdict, p_a=p_a, cost=price))
    return pairs, with_digests(pd.concat(tables, ignore_index=True), pairs)


def simulate_responses(models: int = 60, items: int = 200, seed: int = 0) -> pd.DataFrame:
    """Right and wrong answers from a two-parameter logistic model."""
    rng = np.random.default_rng(seed + 2)
    ability, difficulty, sharpness = (
        rng.normal(size=models),
        rng.normal(size=items),
        rng.lognormal(0.2, 0.4, items),
    )
    right = rng.random((models, items)) < special.expit(sharpness * (ability[:, None] - difficulty))
    names = [[f"model-{at:02}" for at in range(models)], [f"q{at:03}" for at in range(items)]]
    table = pd.MultiIndex.from_product(names, names=["model", "item"]).to_frame(index=False)
    return table.assign(score=right.ravel().astype(int))
