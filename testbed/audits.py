"""Simulated audits whose truth is known, for the audit's intervals and claims."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.checks.comparison import comparisons
from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.hardness.shuffling import shuffle_raters
from judge_audit.audit.panel.checks.checklist import exceptions
from judge_audit.audit.panel.checks.statuses import statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.judgments import RatingJudgments
from testbed.pass_fail import true_figures, verdicts


def table(judges, humans, weight=None, **columns):
    """Ratings from each rater's scores of the same items. A human's NaN is no label."""
    parts = []
    for panel, raters in (("llm", judges), ("human", humans)):
        for rater, scores in raters.items():
            part = pd.DataFrame(
                {"item": np.arange(len(scores)), **columns, "rater": rater, "panel": panel, "score": scores}
            )
            if panel == "human":
                part = part.assign(sampling_weight=1.0 if weight is None else weight).dropna(subset="score")
            parts.append(part)
    return pd.concat(parts, ignore_index=True)


def panel_of(ratings, scale=None, **options):
    return Panel.of(RatingJudgments.read(ratings, scale=scale, own_scales=True), **options)


def first_finding(ratings, **options):
    """The first row of an audit's table of findings, without its other checks."""
    return statuses(panel_of(ratings, **options)).iloc[0]


def stars(quality, noise, rng):
    """Scores from 1 to 5, for a quality with a standard deviation of 1."""
    return np.rint(3 + quality + rng.normal(0, noise, np.shape(quality))).clip(1, 5)


def agreement(judge, human):
    return 2 * np.cov(judge, human)[0, 1] / (np.var(judge, ddof=1) + np.var(human, ddof=1))


def rated_on_a_scale(size, rng, noise=0.6):
    """Two judges' scores and a human's."""
    quality = rng.normal(size=size)
    return stars(quality, noise, rng), stars(quality, noise, rng), stars(quality, 0.6, rng)


def labelled_for_errors(labels, rng, aimed=0.9, pool=3000):
    """A share of the labels goes to the units on which two judges differ most, and each has its true weight."""
    judge, other, human = rated_on_a_scale(pool, rng)
    doubt = (np.abs(judge - other) >= 2) * rng.uniform(0.5, 1, pool)
    chance = (labels * (aimed * doubt / doubt.sum() + (1 - aimed) / pool)).clip(max=1)
    return table({"judge": judge}, {"ana": np.where(rng.random(pool) < chance, human, np.nan)}, 1 / chance)


def scored_against_labels(size, rng, failures=0.2, gap=2.0, per_source=1):
    """A judge's score is normal, and `gap` higher on the humans' passes. A source's units share most of its noise."""
    source = np.arange(size) // per_source
    passes = rng.random(size) >= failures
    noise = np.sqrt(0.5) * (rng.normal(size=size) + rng.normal(size=size)[source])
    return table({"judge": gap * passes + noise}, {"ana": passes * 1.0}, source_id=source)


def covers(row, name, truth):
    """1 or 0, or NaN where no interval is given."""
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return np.nan if np.isnan(low) else float(low <= truth <= high)


@cache
def true_agreement(noise):
    judge, _, human = rated_on_a_scale(2_000_000, np.random.default_rng(0), noise)
    return agreement(judge, human)


# Each trial simulates one audit, and says which intervals held and which claims were made.


def on_a_scale(rng, labels, aimed=0.0):
    row = first_finding(labelled_for_errors(labels, rng, aimed), scale="1-5")
    return {"agreement": covers(row, "agreement", true_agreement(0.6)), "a good judge fails": row["status"] == "fail"}


def picked_by_verdict(rng, each=150):
    """So many of the judge's passes and of its failures are labelled, and it passes 79% of the pool."""
    rates = {"failures": 0.19, "caught": 0.85, "kept": 0.94}
    truth, said, _ = verdicts(5000, rng, **rates)
    picked = np.r_[np.flatnonzero(said == 0)[:each], np.flatnonzero(said == 1)[:each]]
    row = first_finding(table({"judge": said}, {"ana": np.where(np.isin(np.arange(5000), picked), truth, np.nan)}))
    return {name: covers(row, name.replace(" ", "_"), true) for name, true in true_figures(**rates).items()}


def against_noisy_humans(rng, units, noise):
    """The judge is the mean of 500 humans, and two others label."""
    mean, people = _mean_and_two_humans(units, noise, rng)
    row = first_finding(table({"judge": mean}, {"ana": people[:, 0], "ben": people[:, 1]}), scale="1-5")
    return {
        "agreement": covers(row, "agreement", _true_of_the_mean(noise)),
        "a good judge fails": row["status"] == "fail",
    }


def _mean_and_two_humans(units, noise, rng):
    quality = rng.normal(size=(units, 1))
    return np.interp(quality[:, 0], *mean_of_many(noise)), stars(quality.repeat(2, axis=1), noise, rng)


@cache
def _true_of_the_mean(noise):
    mean, people = _mean_and_two_humans(2_000_000, noise, np.random.default_rng(0))
    return agreement(mean, people[:, 0])


@cache
def mean_of_many(noise):
    quality = np.linspace(-5, 5, 201)
    return quality, stars(quality[:, None].repeat(500, axis=1), noise, np.random.default_rng(0)).mean(axis=1)


def with_a_threshold(rng, labels, failures=0.2, gap=2.0, per_source=1):
    """The truth is that of the threshold which the audit gives, on new units."""
    row = first_finding(scored_against_labels(labels, rng, failures, gap, per_source))
    true = true_figures(failures, special.ndtr(row["threshold"]), special.ndtr(gap - row["threshold"]))
    held = {name: covers(row, name.replace(" ", "_"), value) for name, value in true.items()}
    return held | {"AUROC": covers(row, "auroc", special.ndtr(gap / np.sqrt(2)))}


def in_classes(rng, labels, shares=(0.7, 0.2, 0.07, 0.03), copied=0.7):
    """The judge copies the label, or else guesses by the classes' shares. Its kappa is the share `copied`."""
    truth, guess = rng.choice([f"class {n}" for n in range(len(shares))], (2, labels), p=shares)
    row = first_finding(table({"judge": np.where(rng.random(labels) < copied, truth, guess)}, {"ana": truth}))
    return {"kappa": covers(row, "kappa", copied)}


def changed_judge(rng, labels, caught=(0.8, 0.8), per_source=1, failures=0.2, alike=0.7):
    """Two judges, whose luck is the same on the share `alike` of the units."""
    source = np.arange(labels) // per_source
    truth = rng.random(labels) >= failures
    luck = np.where(rng.random((2, labels)) < alike, rng.random(labels), rng.random((2, labels))[:, source])
    new, old = np.where(luck < np.where(truth, 0.95, np.array(caught)[:, None]), truth, ~truth) * 1.0
    panel = panel_of(table({"new": new, "old": old}, {"ana": truth * 1.0}, source_id=source), compare={0: 1})
    found = comparisons(panel, lambda labels: [])
    true = np.subtract(*(true_figures(failures, each, 0.95)["kappa"] for each in caught))
    return {"change": covers(found.iloc[0], "change", true), "flagged": (found["verdict"] != "no clear change").any()}


def two_panels(rng, humans, judges, items=200, apart=0.0, mean=0.0):
    """Every rater is noisier on hard units. The share `apart` of that hardness is each panel's own."""
    quality, shared = rng.normal(mean, size=(items, 3)), rng.normal(size=(items, 3))
    panels = []
    for name, size in (("judge", judges), ("human", humans)):
        noise = 0.7 * np.exp(0.5 * (np.sqrt(1 - apart) * shared + np.sqrt(apart) * rng.normal(size=(items, 3))))
        panels.append({f"{name} {n}": stars(quality + rng.normal(0, 0.3), noise, rng).ravel() for n in range(size)})
    ratings = table(*panels, dimension=np.tile([*"abc"], items)).assign(item=lambda rows: rows["item"] // 3)
    fitted = residual_hardness(RatingJudgments.read(ratings, scale="1-5")).fitted
    return {"flagged": shuffle_raters(fitted["human"], fitted["llm"]).differ}


def checklist(criteria, items, rng, broken=0):
    """Criteria fail at their own rates. The judge is equally good on all but the first few, on which it guesses."""
    criterion = np.arange(criteria).repeat(items)
    truth = rng.random(len(criterion)) >= rng.uniform(0.05, 0.5, criteria)[criterion]
    right = rng.random(len(truth)) < np.where(criterion < broken, 0.5, np.where(truth, 0.95, 0.85))
    ratings = table({"judge": np.where(right, truth, ~truth) * 1.0}, {"ana": truth * 1.0}, dimension=criterion)
    return ratings.assign(item=ratings["item"] % items, dimension="criterion " + ratings["dimension"].astype("str"))


def on_a_checklist(rng, criteria, items, broken=0):
    return {"flagged": len(exceptions(panel_of(checklist(criteria, items, rng, broken)))) > 0}


def rates(trial, runs, seed=0, **design):
    """How often each interval held, of those that were given, and how often each claim was made."""
    rng = np.random.default_rng(seed)
    results = pd.DataFrame([trial(rng, **design) for _ in range(runs)], dtype=float)
    return results.mean().dropna().to_dict() | (
        {"no interval": share} if (share := results.iloc[:, 0].isna().mean()) else {}
    )
