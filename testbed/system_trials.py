"""Public ratings with their human labels hidden, and simulated systems, for trying estimates many times over."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import judge_audit as ja
from judge_audit.judgments import RatingJudgments
from judge_audit.systems.labels import HumanSample, no_votes
from judge_audit.systems.leaderboard import Leaderboard
from judge_audit.systems.run import from_ratings, score_systems
from judge_audit.systems.scores import Scores
from judge_audit.systems.settling import Standard
from testbed.machine import DATA

REFERENCE = {"summeval": "expert"}


def public(name, judges=None, systems=None, dimension=None):
    """A public set's ratings and items, with only the trusted humans. XSTest's are its settled labels."""
    folder = DATA / "ratings" / name
    ratings, items = ja.read_ratings(folder / "ratings.csv.gz"), ja.read_items(folder / "items.jsonl.gz")
    humans, judged = ratings[ratings["panel"] == "human"], ratings[ratings["panel"] == "llm"]
    if name == "xstest":
        humans = ja.read_ratings(folder / "gold.csv.gz")
    if name in REFERENCE:
        humans = humans[humans["rater_group"] == REFERENCE[name]]
    ratings = pd.concat([judged[judged["rater"].isin(judges)] if judges else judged, humans], ignore_index=True)
    items = items[items["system"].isin(systems)] if systems else items
    ratings = ratings[ratings["item"].isin(items["item"])]
    return ratings[ratings["dimension"] == dimension] if dimension else ratings, items


@dataclass
class Hidden:
    """A pool that is labelled throughout. `scores` gives what `estimate` makes of some of its labels."""

    ratings: pd.DataFrame
    items: pd.DataFrame

    @cached_property
    def whole(self):
        return from_ratings(RatingJudgments.read(self.ratings, self.items))

    @property
    def pool(self):
        return self.whole.pool

    @cached_property
    def truth(self):
        """Each target's mean label, as a distance from the middle of its scale."""
        members, label = self.pool.targets.members, self.whole.humans.label
        return members @ np.nan_to_num(label - 0.5) / (abs(members) @ ~np.isnan(label))

    @cached_property
    def system(self):
        return (self.pool.sides @ np.arange(len(self.pool.systems))).astype(int)

    def at_random(self, labels, rng, among=True):
        """Marks a simple random sample."""
        units = np.flatnonzero(self.whole.humans.known & among)
        return np.isin(np.arange(len(self.pool)), rng.choice(units, labels, replace=False))

    def as_given(self):
        return score_systems(self.whole, Standard())

    def scores(self, shown, **options):
        judgments, pool, origin, humans = self.whole
        label = np.where(shown, humans.label, np.nan)
        sample = HumanSample.in_tables(pool, judgments, origin, label, np.zeros(len(pool), bool), no_votes())
        return score_systems(self.whole._replace(humans=sample), Standard(), **options)


def pass_fail(rates, prompts, rng, labels=0, caught=0.7, kept=0.9, shared=0.5, repeats=1):
    """Simulated ratings and items: systems with these true pass rates, one judge, and labels on some items of each.

    `shared` is the part of an output's luck that comes from its prompt.
    """
    from scipy.special import ndtri

    prompt, parts = np.repeat(np.arange(prompts), repeats), []
    ease = rng.normal(size=prompts)[prompt]
    for system, rate in rates.items():
        passed = np.sqrt(shared) * ease + np.sqrt(1 - shared) * rng.normal(size=len(prompt)) < ndtri(rate)
        said = rng.random(len(prompt)) < np.where(passed, kept, 1 - caught)
        labelled = rng.permutation(len(prompt)) < (labels.get(system, 0) if isinstance(labels, dict) else labels)
        item = [f"{system}-{number}" for number in range(len(prompt))]
        columns = {"item": item, "system": system, "source_id": prompt, "truth": passed, "said": said}
        parts.append(pd.DataFrame(columns | {"labelled": labelled}))
    world = pd.concat(parts, ignore_index=True)
    return tables_of(world), world[["item", "system", "source_id"]], world


def tables_of(world):
    """The ratings of a `pass_fail` world."""
    judge = world[["item"]].assign(rater="judge", panel="llm", score=world["said"] * 1.0)
    human = world[["item"]].assign(rater="ana", panel="human", score=world["truth"] * 1.0)
    return pd.concat([judge, human[world["labelled"]]], ignore_index=True)


def battles(strengths, size, rng, votes=0, prompts=None, flip=0.15, length_effect=0.0, longer=None, schedule=None):
    """Simulated verdicts and pairs: models with these true strengths, one judge, and votes on the first few pairs.

    The judge reverses a share `flip` of the humans' answers. `longer` gives some models' typical length, in units
    of the others', and `length_effect` is the log-odds that a share of extra length gains. `schedule` lists meetings.
    """
    names, strength = np.array(list(strengths)), np.array(list(strengths.values()))
    a = rng.integers(len(names), size=size)
    b = (a + rng.integers(1, len(names), size=size)) % len(names)
    if schedule:
        a, b = np.array([[list(names).index(name) for name in meeting] for meeting in schedule])[
            rng.integers(len(schedule), size=size)
        ].T
    typical = np.array([(longer or {}).get(name, 1) for name in names])
    length = np.ceil(12 * typical[[a, b]] * rng.lognormal(0, 0.4, (2, size))).astype(int)
    lead = strength[a] - strength[b] + length_effect * (length[0] - length[1]) / length.sum(axis=0)
    a_wins, number = rng.logistic(size=size) < lead, np.arange(size)
    texts = np.array(["x" * characters for characters in range(length.max() + 1)], object)
    pairs = pd.DataFrame({"pair": number.astype(str), "prompt": "Ask", "model_a": names[a], "model_b": names[b]})
    pairs["source_id"] = (number % (prompts or size)).astype(str)
    pairs["response_a"], pairs["response_b"] = texts[length]
    pairs["label"] = pd.Series(np.where(a_wins, "a", "b")).where(number < votes)
    verdict = np.where(a_wins ^ (rng.random(size) < flip), "a", "b")
    return pairs[["pair"]].assign(backbone="judge", verdict=verdict), pairs


def campaign_scores(situation, this_pool=False, precision=None):
    """What `annotate estimate` makes of a campaign that was played in memory."""
    means = replace(situation.means, new_prompts=not this_pool)
    board = Leaderboard.of(means, np.ones((2, len(situation.pool))))
    looks = situation.history.looks(means.humans.known)
    return Scores(means, Standard(precision=precision, looks=looks), board, labels_only=True)
