"""What fitting found, in plain words."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from judge_audit.errors import listing
from judge_audit.report import Finding, count
from judge_audit.routing.certificate import Target
from judge_audit.routing.frozen import Certificate, Head
from judge_audit.routing.heads import SWITCH
from judge_audit.routing.labelled import Labelled
from judge_audit.routing.stopping import Goal
from judge_audit.routing.training import Trained

HEADS: dict[Head, str] = {
    "stacking": "evidence stacking",
    "reliability": "reliability routing",
    "reference": "blind reference verification",
    "single": "one expert alone",
    "vote": "an equal vote",
}


def describe_fit(trained: Trained, dev: Labelled, goal: Goal, unjudged: int) -> Iterator[Finding]:
    if certificate := trained.certificate:
        yield _certified(certificate) if certificate.passed else _uncertified(certificate, trained, dev)
    if trained.asked_for and trained.labels_to_fit:
        yield Finding(
            f"--head {trained.asked_for} was overridden: there are too few labels both to fit it and to certify it.",
            f"That takes about {trained.labels_to_fit:,} labels. Without --max-error, it is fitted on these.",
            "warning",
        )
    yield _head(trained, dev)
    if len(dev.experts) > 1 and (certificate is None or certificate.passed):
        yield _cost(trained, dev, goal)
    if certificate and (left_out := [each.name for each in compress(dev.experts, ~dev.dependable)]):
        detail = f"Each time that one gave no answer, the pair would have to abstain: {listing(left_out)}."
        yield Finding(f"Left out {count(len(left_out), 'expert')} with too few answers.", detail, "warning")
    if unjudged:
        yield Finding(f"Left out {count(unjudged, 'labelled pair')} with no verdicts.", tone="warning")


def _certified(certificate: Certificate) -> Finding:
    decided, errors = certificate.decided, certificate.errors
    return Finding(
        f"Certified: with {certificate.confidence * 100:g}% confidence, at most "
        f"{certificate.max_error * 100:g}% of its decisions name the worse response.",
        f"Of {count(certificate.labels, 'certifying pair')} from {count(certificate.sources, 'source')} it "
        f"decided {decided / certificate.labels:.0%}, and was wrong on {errors / decided:.1%} of those "
        f"({(errors + certificate.human_ties) / decided:.1%} if human ties count as wrong). The rest go to a "
        "human. The bound holds for pairs drawn as these were.",
        "good",
    )


def _uncertified(certificate: Certificate, trained: Trained, dev: Labelled) -> Finding:
    fewest = Target(certificate.max_error, certificate.confidence).fewest_labels
    have = f"It has {count(int(dev.uniform.sum()), 'uniformly drawn label')}"
    if not dev.uniform.any():
        advice = (
            "No label is known to be drawn uniformly: unequal weights mean that they were picked on purpose, "
            f"unless a draw column says uniform. It needs at least {fewest:,} uniform labels."
        )
    elif certificate.labels_needed is None and trained.asked_for == "vote" and len(dev.experts) > 1:
        advice = f"{have}, and the equal vote is wrong too often. Leave out --head vote, so that weights are tried."
    elif certificate.labels_needed is None:
        advice = (
            f"{have}, and even its surest decisions were wrong so often that more are unlikely to help. "
            f"Allow more error, or add a stronger judge. A flawless judge would need {fewest:,} labels."
        )
    else:
        advice = (
            f"{have}, and needs about {certificate.labels_needed:,}. No judge can pass with fewer than "
            f"{fewest:,} labels, each from its own source."
        )
        if trained.labels_to_fit:
            advice += (
                f" Below about {trained.labels_to_fit:,}, only an equal vote of the experts can be tried, so the "
                "estimate is rough."
            )
    headline = f"Not certified for {certificate.max_error * 100:g}% error, so it abstains on everything."
    return Finding(headline, advice, "bad")


def _head(trained: Trained, dev: Labelled) -> Finding:
    cascade, first = trained.cascade, dev.experts[dev.places[trained.cascade.stages[0].expert]]
    scores = ", ".join(f"{HEADS[head]} {accuracy:.1%}" for head, accuracy in trained.head_accuracy.items())
    tried = f"Accuracy on {count(len(dev), 'dev pair')}, cross-validated by source: {scores}."
    if trained.why == "no better than chance":
        return Finding(
            "No expert clearly beats chance on the dev pairs, so the router is an equal vote.",
            "Weights fitted here would follow noise, or invert judges. Add labels, or a stronger judge.",
            "warning",
        )
    if cascade.head == "single" and (len(dev.experts) == 1 or trained.why == "labels saved"):
        return Finding(
            f"{first.name} is the only expert to ask.",
            f"It is right on {first.dev_accuracy:.1%} of dev pairs.",
        )
    if trained.why == "as good alone":
        return Finding(
            f"{first.name} alone is as good as any combination for its cost, so the router asks no one else.",
            f"It is right on {first.dev_accuracy:.1%} of dev pairs. {tried}",
        )
    headline = f"The router uses {HEADS[cascade.head]}, with {len(cascade.stages)} of {len(dev.experts)} experts."
    if trained.why == "labels saved":
        return Finding(headline, "Equal weights take no labels to fit, which leaves them all for the certificate.")
    if cascade.head == "stacking" and max(trained.head_accuracy.values()) > trained.head_accuracy["stacking"]:
        tried += f" A higher score is often chance, so only a lead of {SWITCH:g} standard errors displaces stacking."
    return Finding(headline, tried if trained.certificate is None else "Its weights saw no certifying source.")


def _cost(trained: Trained, dev: Labelled, goal: Goal) -> Finding:
    outcome = dev.replay(trained.cascade)
    calls, cost = (np.average(values, weights=dev.weight) for values in (outcome.calls, outcome.cost))
    everyone = sum(expert.dev_cost for expert in dev.experts)
    where = "Holding the bound on the dev pairs" if trained.certificate else "On the dev pairs"
    headline = f"{where}, a pair takes {calls:.1f} calls and costs {cost:.3g}. Asking everyone costs {everyone:.3g}."
    if goal.budget is not None and trained.certificate and cost > 1.01 * goal.budget:
        return Finding(headline, f"That is over the budget of {goal.budget:g}: the error bound comes first.", "warning")
    if goal.budget is not None:
        rule = f"It stops early where that loses least, to average {goal.budget:g} a pair."
    elif goal != Goal():
        rule = "It stops early where it is confident. A tolerance or a budget sets how early."
    else:
        rule = "It stops once no remaining expert could change the verdict. With prices it can stop sooner."
    return Finding(headline, rule)
