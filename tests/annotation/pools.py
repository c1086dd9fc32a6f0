"""Simulated pools with known human labels, and an annotator who reads only the blind sheet."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.annotation.loading import read_material
from judge_audit.annotation.simulation import Simulation

SYSTEMS = {"acme": 0.9, "bolt": 0.0, "cask": -0.1, "dune": -0.9}


@dataclass
class Rated:
    judges: pd.DataFrame
    humans: pd.DataFrame
    items: pd.DataFrame

    def simulation(self):
        return Simulation.of(read_material([self.judges, self.humans], self.items, None, None, None, "1-5"))

    def answer(self, path, annotator="ana"):
        """Fill in a sheet with the first human's scores, going by its texts alone."""
        sheet = pd.read_excel(path, dtype=str)
        scores = self.humans.drop_duplicates(["item", "dimension"]).merge(self.items[["item", "output"]])
        asked = sheet[["output"]].assign(dimension=sheet["question"].str.extract(r"Rate (\w+)")[0])
        return sheet.assign(
            score=asked.merge(scores, how="left")["score"], annotator=sheet["annotator"].fillna(annotator)
        )


def rated(size=240, dimensions=("style", "truth"), useful=True, humans=1, seed=0):
    """The judges are half a point lenient, and favour `dune` by a further point."""
    rng = np.random.default_rng(seed)
    system = np.resize(list(SYSTEMS), size)
    ids = [f"{name}-{number:05}" for number, name in enumerate(system)]
    items = pd.DataFrame({"item": ids, "system": system, "source_id": (np.arange(size) // 4).astype(str)})
    items["source"] = "Question " + items["source_id"]
    items["output"] = [f"Answer {number}" for number in rng.permutation(size)]
    rows = []
    for dimension in dimensions:
        quality = 3 + items["system"].map(SYSTEMS).to_numpy() + rng.normal(0, 0.8, size)
        seen = quality + 0.5 + (system == "dune") if useful else rng.permutation(quality)
        raters = [(f"judge{n}", "llm", seen, 0.6) for n in range(3)]
        raters += [(f"person{n}", "human", quality, 0.35) for n in range(humans)]
        for rater, panel, mean, noise in raters:
            score = (mean + rng.normal(0, noise, size)).round().clip(1, 5)
            rows.append(items[["item"]].assign(dimension=dimension, rater=rater, panel=panel, score=score))
    table = pd.concat(rows, ignore_index=True)
    return Rated(table[table["panel"] == "llm"], table[table["panel"] == "human"], items)


@dataclass
class Paired:
    labelled: pd.DataFrame
    verdicts: pd.DataFrame

    @property
    def pairs(self):
        return self.labelled.drop(columns=["label", "human_votes"])

    def simulation(self):
        return Simulation.of(read_material(None, None, self.verdicts, self.labelled, None, None))

    def answer(self, path, annotator="ana"):
        """Prefer the response with more stars, as the labels do."""
        sheet = pd.read_excel(path, dtype=str)
        a, b = (sheet[f"response_{side}"].map(lambda text: len(re.findall(r"\*", text))) for side in "ab")
        label = np.select([a > b, a < b], ["A", "B"], "tie")
        return sheet.assign(label=label, annotator=sheet["annotator"].fillna(annotator))


def paired(size=300, seed=0):
    rng = np.random.default_rng(seed)
    models = np.array([rng.permutation(list(SYSTEMS))[:2] for _ in range(size)])
    stars = (4 + 2 * np.vectorize(SYSTEMS.get)(models) + rng.normal(0, 2, models.shape)).round().clip(0, 9)
    gap = stars[:, 0] - stars[:, 1]
    pairs = pd.DataFrame({"pair": [f"p{n:05}" for n in range(size)], "prompt": [f"Ask {n}" for n in range(size)]})
    for column, side in enumerate("ab"):
        pairs[f"response_{side}"] = [f"Reply {'*' * int(n):-<9}" for n in stars[:, column]]
        pairs[f"model_{side}"] = models[:, column]
    pairs["label"] = np.select([gap > 0, gap < 0], ["a", "b"], "tie")
    pairs["human_votes"] = [[v, "tie" if abs(g) == 1 else v, v] for v, g in zip(pairs["label"], gap, strict=True)]
    verdicts = [
        pairs[["pair"]].assign(
            backbone=name, order=order, verdict=np.where(gap + rng.normal(0, noise, size) > 0, "a", "b")
        )
        for name, noise in (("good", 1.5), ("poor", 6))
        for order in ("ab", "ba")
    ]
    return Paired(pairs, pd.concat(verdicts, ignore_index=True))
