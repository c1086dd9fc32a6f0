"""Simulated ratings and pairs in the designs that teams really have. Unless a fault is planted, nothing is wrong."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

CLASSES = np.array(["off topic", "partial", "complete"])
HUMAN_NOISE = 0.2


@dataclass(frozen=True)
class World:
    """Every rater sees an item's quality through noise of their own."""

    outcome: str = "pass/fail"
    labels: int = 200
    failures: float = 0.2
    """On a scale, a small share puts most items at the top."""
    humans: int = 1
    judges: int = 1
    noise: float = 0.15
    """The judges'."""
    criteria: int = 1
    per_source: int = 1
    systems: int = 4
    spread: float = 0.0
    """How much quality depends on the system, and half as much on length. The judges' own system is the worst."""
    failed: float = 0.0
    """The share of calls that give no answer."""
    weighted: bool = False
    """Whether one half of the items was labelled three times as often as the other, with weights that say so."""
    fault: str = ""
    """The first judge has it, unless it is the humans' or the table's."""

    @property
    def pass_rate(self):
        """By the humans."""
        return special.ndtr(-special.ndtri(self.failures) / np.hypot(1, HUMAN_NOISE))

    def quality(self, rng, size):
        """Items × criteria, with a variance of 1; and each item's source, system and logarithm of its length."""
        source, system = np.arange(size) // self.per_source, rng.integers(self.systems, size=size)
        length, shared = rng.normal(size=size), rng.normal(size=size)[source]
        own = np.sqrt(0.7 - 1.25 * self.spread**2) * rng.normal(size=(size, self.criteria))
        level = np.linspace(-1, 1, self.systems) * self.spread * np.sqrt(3 * (self.systems - 1) / (self.systems + 1))
        return own + (level[system] + np.sqrt(0.3) * shared + self.spread / 2 * length)[:, None], source, system, length

    def score(self, seen):
        if self.outcome == "classes":
            return CLASSES[np.digitize(seen, [special.ndtri(self.failures), 0.3])]
        if self.outcome == "scale":
            return np.rint(2.2 - special.ndtri(self.failures) + 1.1 * seen).clip(1, 5)
        return (seen > special.ndtri(self.failures)) * 1.0

    def ratings(self, rng):
        """The ratings and the items. A source's items share part of each judge's noise."""
        size = self.labels * (3 if self.weighted or self.fault == "picked" else 1)
        quality, source, system, length = self.quality(rng, size)
        items = pd.DataFrame({"item": np.arange(size), "source_id": source, "system": [f"s{each}" for each in system]})
        items["output"] = ["word " * words for words in np.ceil(20 * 2 ** (0.7 * length)).astype(int)]
        items["topic"] = rng.choice(["law", "code", "travel", "health"], size)
        cells = pd.MultiIndex.from_product([range(size), range(self.criteria)], names=["item", "dimension"])
        cells = cells.to_frame(index=False).assign(
            dimension=lambda rows: "criterion " + rows["dimension"].astype("str")
        )

        tables = []
        for number in range(self.judges):
            noise = np.sqrt(0.5) * (rng.normal(size=quality.shape) + rng.normal(size=quality.shape)[source])
            seen = self._faulty(quality, noise, items, length, rng) if number == 0 else quality + self.noise * noise
            score = pd.Series(self.score(seen).ravel())
            score = score.mask(rng.random(len(score)) < (0.3 if self.fault == "fails" else self.failed))
            tables.append(cells.assign(rater=f"judge {number}", panel="llm", score=score))
        chance = np.where(quality[:, 0] + rng.normal(size=size) < 0, 1 / 2, 1 / 6) if self.weighted else np.ones(size)
        if self.fault == "picked":
            chance = np.where(tables[0]["score"][:: self.criteria] == 0, 0.9, 0.2)
        is_labelled = (rng.random(size) < chance).repeat(self.criteria)
        for number in range(self.humans):
            is_other = self.fault == "split" and number % 2
            seen = (rng.permutation(quality) if is_other else quality) + HUMAN_NOISE * rng.normal(size=quality.shape)
            rows = cells.assign(rater=f"human {number}", panel="human", score=self.score(seen).ravel())
            rows = rows.assign(rater_group=f"team {number % 2}")
            tables.append(
                (rows.assign(weight=1 / chance.repeat(self.criteria)) if self.weighted else rows)[is_labelled]
            )
        return self._faulty_table(pd.concat(tables, ignore_index=True), items)

    def _faulty(self, quality, noise, items, length, rng):
        seen, is_first = quality + self.noise * noise, np.arange(self.criteria) == 0
        faults = {
            "length": seen + 0.6 * length[:, None],
            "own": seen + 1.2 * (items["system"] == "s0").to_numpy()[:, None],
            "reversed": -seen,
            "offset": seen - 0.9,
            "erratic": quality + 3 * noise,
            "slice": np.where((items["topic"] == "law").to_numpy()[:, None], noise, seen),
            "criterion": np.where(is_first, noise, seen),
            "narrow": 0.3 * seen,
            "halo": 1.3 * seen.mean(axis=1, keepdims=True) + 0 * seen,
        }
        return faults.get(self.fault, seen)

    def _faulty_table(self, ratings, items):
        is_human, is_odd = ratings["panel"] == "human", ratings["item"] % 2 == 1
        if self.fault == "unmatched":
            return ratings[is_human | is_odd], items
        if self.fault == "blocks":
            return ratings[is_human | (is_odd == (ratings["rater"] < "judge 2"))], items
        return ratings, items[5:] if self.fault == "unlisted" else items

    def pairs(self, rng):
        """The verdicts, in both orders, and the pairs. Each judge's probabilities are calibrated for a pair."""
        quality, source, system, length = replace(self, per_source=2 * self.per_source).quality(rng, 2 * self.labels)
        lead, longer, own = (each[0::2] - each[1::2] for each in (quality[:, 0], length, (system == 0) * 1.0))
        texts = np.array(["word " * words for words in np.ceil(20 * 2 ** (0.7 * length)).astype(int)], object)
        pairs = pd.DataFrame({"pair": np.arange(self.labels), "source_id": source[0::2], "prompt": "Ask"})
        for side, start in (("a", 0), ("b", 1)):
            pairs[f"response_{side}"], pairs[f"model_{side}"] = (
                texts[start::2],
                [f"s{each}" for each in system[start::2]],
            )
        pairs["subset"] = rng.choice(["law", "code", "travel", "health"], self.labels)
        pairs["label"] = np.where(lead + HUMAN_NOISE * rng.normal(size=self.labels) > 0, "a", "b")

        tables = []
        for number in range(self.judges):
            fault, noise = self.fault * (number == 0), rng.normal(size=self.labels)
            seen = lead + self.noise * noise
            faults = {"length": seen + longer, "own": seen + 2.5 * own, "reversed": -seen, "erratic": lead + 4 * noise}
            seen = (faults | {"slice": np.where(pairs["subset"] == "law", noise, seen)}).get(fault, seen)
            shrink = 1.4 / (1.4 + self.noise**2)
            width = np.sqrt(shrink * self.noise**2 + HUMAN_NOISE**2) / (50 if fault == "erratic" else 1)
            for order, first in (("ab", 1), ("ba", -1)):
                p_a = special.ndtr(shrink * (seen + first * (fault == "position")) / width).clip(1e-6, 1 - 1e-6)
                p_a[rng.random(self.labels) < (0.3 if fault == "fails" else self.failed)] = np.nan
                verdict = pd.Series(np.where(p_a > 0.5, "a", "b")).where(~np.isnan(p_a))
                names = {"backbone": f"judge {number // 2}", "protocol": ("direct", "stepwise")[number % 2]}
                tables.append(pairs[["pair"]].assign(**names, order=order, verdict=verdict, p_a=p_a))
        verdicts = pd.concat(tables, ignore_index=True)
        verdicts = verdicts[verdicts["pair"] % 2 == 1] if self.fault == "unmatched" else verdicts
        return verdicts, pairs[5:] if self.fault == "unlisted" else pairs


def absent_faults(world, faults):
    """Those that it truly lacks. Where systems differ in quality, a judge does err more on some of them."""
    return [
        each for each in faults if not (each == "fails" and world.failed) and not (each == "slice" and world.spread)
    ]


@cache
def true_agreement(world):
    """A faultless judge's agreement with one human, and a second human's, on a great many units."""
    rng, size = np.random.default_rng(0), 1_000_000
    quality = replace(world, criteria=1).quality(rng, size)[0][:, 0]
    if world.outcome == "pairs":
        quality = np.sqrt(1.4) * rng.normal(size=size)
    seen = (quality + noise * rng.normal(size=size) for noise in (HUMAN_NOISE, world.noise, HUMAN_NOISE))
    human, *others = (np.sign(each) if world.outcome == "pairs" else world.score(each) for each in seen)
    if world.outcome == "scale":
        return [2 * np.cov(human, each)[0, 1] / (human.var() + each.var()) for each in others]
    by_chance = (sum(np.mean(human == label) * np.mean(each == label) for label in np.unique(human)) for each in others)
    return [(np.mean(human == each) - chance) / (1 - chance) for each, chance in zip(others, by_chance, strict=True)]
