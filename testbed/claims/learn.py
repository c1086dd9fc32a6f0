"""What `learn` claims. The truth is how the frozen judge does on new items."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special
from sklearn.metrics import cohen_kappa_score

import judge_audit as ja
from judge_audit.judges.learned import decided
from judge_audit.learning import checks
from judge_audit.learning.answering import answers_of
from judge_audit.learning.checks.curve import LITTLE
from judge_audit.learning.freezing import frozen
from judge_audit.learning.study import shown_of
from judge_audit.learning.trial import LEARNED
from testbed.claims.ledger import Case, Covered, Said
from testbed.simulated_lessons import Design, read

CHECKS = list(checks.CHECKS)
DESCRIBING = ["basis", "imitation", "next_step", "probabilities"]


def says(learning, check, words):
    return any(words in each.headline for each in learning.findings() if each.check == check)


@cache
def new_items(design):
    ratings, items, truth = replace(design, items=12_000).ratings(10**4)
    return ratings, read(items), truth


def verdicts_of(judge, new):
    """What `answers_of` gives for new items, all at once."""
    learned, features = judge.dimensions[0], judge.standardised({name: each[:, 0] for name, each in new.arrays.items()})
    return decided(learned.outcome, special.softmax(learned.logits(features, 0), axis=1), *learned.line(0))


def own_row(learning):
    return next(learning.statuses[learning.statuses["judge"] == LEARNED].itertuples())


def gives_its_record(learning):
    return any(own_row(learning).record in each.detail for each in learning.findings())


def advice_and_agreement(learning, own, other):
    """Given the true agreement of the learned judge, and that of the recorded one."""
    yield Said("use", "use it", says(learning, "use", "Use the"), own > other)
    yield Said("use", "it is worse", says(learning, "use", "worse than"), own < other)
    if not np.isnan((row := own_row(learning)).agreement_low):
        yield Covered("use", "agreement", row.agreement_low <= own <= row.agreement_high)
    for lead in learning.leads.query("against == 'big'").itertuples():
        yield Covered("use", "its lead", lead.lead_low <= own - other <= lead.lead_high)


def against_a_judge(rng, **options):
    """The report's interval is of heads that each had four fifths of the labels, and the judge is their mean."""
    design, seed = Design(**options), int(rng.integers(10**4))
    learning = design.learned(seed)
    ratings, new, truth = new_items(design)
    said = verdicts_of(learning.judge, new)
    other = cohen_kappa_score(truth, ratings.query("rater == 'big'")["score"])
    yield from advice_and_agreement(learning, cohen_kappa_score(truth, said), other)
    if gives_its_record(learning):
        row = own_row(learning)
        for name, value in (("failures_caught", 0), ("passes_kept", 1)):
            low, high = (getattr(row, f"{name}_{end}") for end in ("low", "high"))
            yield Covered("use", name.replace("_", " "), low <= np.mean(said[truth == value] == value) <= high)
    yield Said("shortcuts", "length gets most of the way", says(learning, "shortcuts", "Length"), design.by_length)
    yield Said("new_systems", "worse on new systems", says(learning, "new_systems", "does worse"), False)


def on_a_scale_or_classes(rng, **options):
    design = Design(**options)
    learning = design.learned(int(rng.integers(10**4)))
    ratings, new, truth = new_items(design)
    outcome = learning.judge.dimensions[0].outcome
    said, other = outcome.decode(verdicts_of(learning.judge, new)), ratings.query("rater == 'big'")["score"]
    agreement = on_a_scale if design.outcome == "scale" else cohen_kappa_score
    yield from advice_and_agreement(learning, agreement(truth, said), agreement(truth, other))


def on_a_scale(truth, scores):
    covariance = np.cov(truth.astype(float), np.asarray(scores, float))
    return 2 * covariance[0, 1] / covariance.trace()


@cache
def new_pairs(design):
    pairs, verdicts, truth = replace(design, items=4000).pairs(10**4)
    return verdicts, read(pairs), truth


def on_pairs(rng, **options):
    design = Design(outcome="pairs", **options)
    learning = design.learned(int(rng.integers(10**4)))
    verdicts, new, truth = new_pairs(design)
    said = answers_of(learning.judge, new)["verdict"].to_numpy()
    accuracy = np.mean(said == truth) + np.mean(said == "tie") / 2
    yield from advice_and_agreement(learning, 2 * accuracy - 1, cohen_kappa_score(truth, verdicts["verdict"]))
    if gives_its_record(learning):
        row = own_row(learning)
        yield Covered("use", "accuracy", row.accuracy_low <= accuracy <= row.accuracy_high)


def with_twice_the_labels(rng, items, **options):
    """The gain is the mean of several judges', since one judge's own luck is larger than any gain."""
    design = Design(items=items, judge=None, **options)
    learning, gain = (
        design.learned(int(rng.integers(10**4))),
        mean_agreement(replace(design, items=2 * items)) - mean_agreement(design),
    )
    if findings := [each for each in learning.findings() if each.check == "curve"]:
        yield Said("curve", "more labels would add little", "add little" in findings[0].headline, gain < LITTLE)
        low, high = (learning.figures()[f"gain_from_doubling_{end}"] for end in ("low", "high"))
        yield Covered("curve", "the gain from twice the labels", low <= max(gain, 0) <= high)


@cache
def mean_agreement(design):
    _, new, truth = new_items(design)
    return np.mean([cohen_kappa_score(truth, verdicts_of(frozen(design.study(seed)), new)) for seed in range(30)])


def in_each_systems_style(rng):
    learning = Design(outcome="scale", items=300, by_system=True).learned(int(rng.integers(10**4)))
    yield Said("new_systems", "worse on new systems", says(learning, "new_systems", "does worse"), True)


def as_the_judge_of_an_estimate(rng, **options):
    """The labels that it learned from also correct the estimate."""
    design, seed = Design(judge=None, systems=1, items=1500, **options), int(rng.integers(10**4))
    ratings, items, _ = design.ratings(seed)
    answers = answers_of(frozen(design.study(seed)), read(items), shown_of(items, read(items)))
    answers = answers.drop(columns="row").assign(item=items["item"], rater="learned", panel="llm")
    row = next(ja.estimate_systems([ratings, answers], items.drop(columns="output")).scores.itertuples())
    yield Covered("estimate", "the pass rate", row.low <= 1 - design.failures <= row.high)


CASES = [
    Case(as_the_judge_of_an_estimate, {"labelled": 60, "per_source": 1}, quick=1, cost=2),
    Case(as_the_judge_of_an_estimate, {"labelled": 200, "failures": 0.08}, cost=2),
    Case(against_a_judge, {"judge": 0.85}),
    Case(against_a_judge, {"items": 50, "judge": 0.75}, cost=2),
    Case(against_a_judge, {"items": 300, "failures": 0.08, "judge": 0.8, "per_source": 10}, cost=4),
    *(Case(against_a_judge, {"failures": 0.04, "judge": judge}, cost=2) for judge in (0.5, 0.85)),
    *(Case(against_a_judge, {"visible": visible, "judge": 0.1}, cost=2) for visible in (0, 0.4)),
    Case(against_a_judge, {"items": 120, "judge": 0.1, "by_length": True}, quick=1, cost=4),
    Case(against_a_judge, {"items": 120, "judge": 0.97, "visible": 0.5}, quick=1, cost=4),
    Case(against_a_judge, {"items": 120, "judge": 0.1}, quick=1, cost=4),
    *(Case(with_twice_the_labels, {"items": items, "visible": 0.6}, cost=2) for items in (60, 200)),
    Case(with_twice_the_labels, {"items": 150, "failures": 0.1}, cost=2),
    Case(with_twice_the_labels, {"items": 60}, quick=1, cost=2),
    Case(with_twice_the_labels, {"items": 100, "visible": 0}, cost=2),
    Case(with_twice_the_labels, {"items": 400, "visible": 1}, quick=2, cost=4),
    Case(on_a_scale_or_classes, {"outcome": "scale", "items": 60, "judge": 0.88}, cost=2),
    Case(on_a_scale_or_classes, {"outcome": "scale", "items": 300, "visible": 0.5, "per_source": 10}, cost=4),
    Case(on_a_scale_or_classes, {"outcome": "classes", "items": 100, "judge": 0.85}, quick=1, cost=2),
    Case(on_pairs, {"items": 60, "judge": 0.82}, cost=2),
    Case(on_pairs, {"items": 200, "visible": 0.6, "judge": 0.55}, cost=2),
    Case(in_each_systems_style, quick=1, cost=4),
]
