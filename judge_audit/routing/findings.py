"""What fitting found, in plain words."""

from collections.abc import Iterator

from judge_audit.errors import listing, option
from judge_audit.report import Finding, count, named
from judge_audit.report.notes import unmatched_labels, weighted_labels
from judge_audit.routing.certificate import Target
from judge_audit.routing.frozen import Certificate, FitRecord, Frozen
from judge_audit.routing.heads import HEADS, SWITCH


def describe_fit(router: Frozen) -> Iterator[Finding]:
    """A router's findings, worded from the facts that it holds."""
    fit, certificate = router.fit, router.certificate
    if fit is None:
        yield from named("fit", router.frozen_findings or ())
        return
    if fit.unjudged:
        yield unmatched_labels(fit.unjudged, "pair", fit.unjudged_examples)
    if certificate:
        yield from named(
            "certificate", _certified(certificate) if certificate.passed else _uncertified(certificate, fit, router)
        )
    if fit.asked_for and fit.labels_to_fit:
        yield Finding(
            f"{option('head', fit.asked_for)} was overridden: "
            "there are too few labels both to fit it and to certify it.",
            f"That takes about {fit.labels_to_fit:,} labels. Without {option('max_error')}, it is fitted on these.",
            "warning",
            "head_overridden",
        )
    yield from named("head", _head(fit, router))
    if len(router.experts) > 1 and (certificate is None or certificate.passed):
        yield from named("cost", _cost(fit, router))
    if fit.undependable:
        headline = f"Left out {count(len(fit.undependable), 'expert')} with too few answers."
        detail = f"Each time that one gave no answer, the pair would have to abstain: {listing(fit.undependable)}."
        yield Finding(headline, detail, "warning", "undependable_experts")
    if fit.weighted:
        yield weighted_labels()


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


def _uncertified(certificate: Certificate, fit: FitRecord, router: Frozen) -> Finding:
    fewest = Target(certificate.max_error, certificate.confidence).fewest_labels
    have = f"It has {count(fit.uniform_labels, 'uniformly drawn label')}"
    if not fit.uniform_labels:
        advice = (
            "No label is known to be drawn uniformly: unequal weights mean that they were picked on purpose, "
            f"unless a draw column says uniform. It needs at least {fewest:,} uniform labels."
        )
    elif certificate.labels_needed is None and fit.asked_for == "vote" and len(router.experts) > 1:
        advice = f"{have}, and the equal vote is wrong too often. Leave out {option('head', 'vote')}, "
        advice += "so that weights are tried."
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
        if fit.labels_to_fit:
            advice += (
                f" Below about {fit.labels_to_fit:,}, only an equal vote of the experts can be tried, so the "
                "estimate is rough."
            )
    headline = f"Not certified for {certificate.max_error * 100:g}% error, so it abstains on everything."
    return Finding(headline, advice, "bad")


def _head(fit: FitRecord, router: Frozen) -> Finding:
    cascade = router.cascade
    first = next(expert for expert in router.experts if expert.name == cascade.stages[0].expert)
    scores = ", ".join(f"{_words(head)} {accuracy:.1%}" for head, accuracy in router.dev.head_accuracy.items())
    tried = f"Accuracy on {count(router.dev.pairs, 'dev pair')}, cross-validated by source: {scores}."
    if fit.basis == "no_better_than_chance":
        return Finding(
            "No expert clearly beats chance on the dev pairs, so the router is an equal vote.",
            "Weights fitted here would follow noise, or invert judges. Add labels, or a stronger judge.",
            "warning",
        )
    if cascade.head == "single" and (len(router.experts) == 1 or fit.basis == "labels_saved"):
        return Finding(
            f"{first.name} is the only expert to ask.",
            f"It is right on {first.dev_accuracy:.1%} of dev pairs.",
        )
    if fit.basis == "as_good_alone":
        return Finding(
            f"{first.name} alone is as good as any combination for its cost, so the router asks no one else.",
            f"It is right on {first.dev_accuracy:.1%} of dev pairs. {tried}",
        )
    headline = f"The router uses {_words(cascade.head)}, with {len(cascade.stages)} of {len(router.experts)} experts."
    if fit.basis == "labels_saved":
        return Finding(headline, "Equal weights take no labels to fit, which leaves them all for the certificate.")
    if cascade.head == "stacking" and max(router.dev.head_accuracy.values(), default=0) > router.dev.head_accuracy.get(
        "stacking", 1
    ):
        tried += f" A higher score is often chance, so only a lead of {SWITCH:g} standard errors displaces stacking."
    return Finding(headline, tried if router.certificate is None else "Its weights saw no certifying source.")


def _cost(fit: FitRecord, router: Frozen) -> Finding:
    calls, cost = fit.calls, router.dev.cost
    everyone = sum(expert.dev_cost for expert in router.experts)
    where = "Holding the bound on the dev pairs" if router.certificate else "On the dev pairs"
    headline = f"{where}, a pair takes {calls:.1f} calls and costs {cost:.3g}. Asking everyone costs {everyone:.3g}."
    if fit.budget is not None and router.certificate and cost > 1.01 * fit.budget:
        return Finding(headline, f"That is over the budget of {fit.budget:g}: the error bound comes first.", "warning")
    if fit.budget is not None:
        rule = f"It stops early where that loses least, to average {fit.budget:g} a pair."
    elif fit.tolerance != 0:
        rule = "It stops early where it is confident. A tolerance or a budget sets how early."
    else:
        rule = "It stops once no remaining expert could change the verdict. With prices it can stop sooner."
    return Finding(headline, rule)


def _words(head: str) -> str:
    return HEADS[head].words if head in HEADS else head
