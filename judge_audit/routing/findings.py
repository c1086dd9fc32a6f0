"""What fitting found, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from judge_audit.errors import listing, option
from judge_audit.report import Finding, Grid, count, named
from judge_audit.report.notes import unmatched_labels, weighted_labels
from judge_audit.routing.certificate import Target
from judge_audit.routing.frozen import Cascade, Certificate, DimensionRoute, Expert, FitRecord, Frozen, RatingCascade
from judge_audit.routing.heads import HEADS, SWITCH
from judge_audit.routing.subjects import subject_of

_TRACE = 0.0005
"""A share of the weight that would be shown as 0.0%."""
_MOST_ROWS = 8
"""Where a rating has over twice as many experts, the table shows so many of the heaviest, and any that can stop it."""
_FEW_PASSED = 0.25
_FAR_AHEAD = 5
"""A forecast for this many times the present labels is a cautious one."""
_UNPRICED = "Given prices or a tolerance, it would ask cheap judges first, and stop where it is confident."
_HELD_APART = "Its weights were fitted on other sources than those that certify it."
_RATING_HEADS = {"stacking": "weighs", "vote": "takes the mean of", "single": "goes by"}


def describe_fit(router: Frozen) -> list[Finding]:
    """A router's findings, worded from the facts that it holds."""
    findings = [] if router.fit else named("fit", router.frozen_findings or ())
    for route in router.routes:
        if route.fit:
            findings += of_dimension(_Fit(route, route.fit, router.experts).findings(), route, router)
    if _asks_all_at_once(router):
        asked = {stage.expert for route in router.routes if _is_open(route) for stage in route.cascade.stages}
        cost = sum(expert.dev_cost for expert in router.experts if expert.name in asked)
        headline = f"On all its dimensions together, an item takes {count(len(asked), 'expert')} and costs {cost:.3g}."
        findings = [each for each in findings if each.check != "cost"] + [Finding(headline, _UNPRICED, check="cost")]
    if any(route.fit and route.fit.weighted for route in router.routes):
        findings.append(weighted_labels())
    return findings


def _asks_all_at_once(router: Frozen) -> bool:
    """Whether several dimensions each ask all their experts, so that one sentence gives the cost."""
    stops_early = any(route.fit and (route.fit.tolerance != 0 or route.fit.budget) for route in router.routes)
    return bool(router.other_routes) and any(map(_is_open, router.routes)) and not stops_early


def _is_open(route: DimensionRoute) -> bool:
    return route.certificate is None or route.certificate.passed


def of_dimension(findings: Iterator[Finding], route: DimensionRoute, router: Frozen) -> list[Finding]:
    """Where there are several dimensions, each finding says which it is about."""
    start = f"{route.dimension}: " if router.other_routes else ""
    return [replace(each, headline=start + each.headline) for each in findings]


def one(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def bounds_in_words(bounds: dict[str, float]) -> str:
    return " and ".join(f"{percent(bound)} {name}" for name, bound in bounds.items())


def experts_table(router: Frozen) -> Grid:
    """Each dimension's experts in the order asked. Those with little weight share its last row."""
    unit = subject_of(router.experts).key
    parts = {route.dimension: _experts_of(route, router.experts, unit) for route in router.routes}
    table = pd.concat(parts, names=["dimension"]).reset_index(level=0).reset_index(drop=True)
    table = table.drop(columns=[] if router.other_routes else ["dimension"]).dropna(axis=1, how="all")
    formats = {"weight": ".1%", "asked": ".0%", "accuracy alone": ".1%", f"cost {one(unit)}": ".3g"}
    caption = f"An expert is a judge with one task. They are in the order asked, with figures on the labelled {unit}s."
    return Grid(table, caption + " No answer counts as half right." * (unit == "pair"), formats)


def _experts_of(route: DimensionRoute, experts: Sequence[Expert], unit: str) -> pd.DataFrame:
    by_name, stages = {expert.name: expert for expert in experts}, route.cascade.stages
    asked = [by_name[stage.expert] for stage in stages]
    weight = route.dev.shares or [1.0 if route.cascade.head == "vote" else stage.reach for stage in stages]
    alone = "correlation" if route.outcome.thawed.is_graded else "accuracy"
    columns = {
        "expert": [expert.name for expert in asked],
        "weight": [each / (sum(weight) or 1) for each in weight],
        "asked": route.dev.asked,
        f"{alone} alone": [getattr(x, f"dev_{alone}") if x.dimension == route.dimension else None for x in asked],
        f"cost {one(unit)}": [expert.dev_cost for expert in asked],
    }
    table = pd.DataFrame(columns).astype({f"{alone} alone": float})
    is_faint, words = table["weight"] < _TRACE, "more, which only break near ties"
    if unit == "item":
        is_faint, words = (table["weight"].rank(ascending=False, method="first") > _MOST_ROWS), "more"
        is_faint &= (table["asked"].diff(-1).fillna(0) == 0) & (len(table) > 2 * _MOST_ROWS)
    if len(faint := table[is_faint]) < 2:
        return table
    rest = {"expert": [f"{len(faint)} {words}"], "weight": faint["weight"].sum(), "asked": faint["asked"].max()}
    return pd.concat([table.drop(faint.index), pd.DataFrame(rest)], ignore_index=True)


@dataclass(frozen=True)
class _Fit:
    """The findings on one dimension."""

    route: DimensionRoute
    fit: FitRecord
    experts: Sequence[Expert]

    def findings(self) -> Iterator[Finding]:
        fit, certificate, cascade = self.fit, self.route.certificate, self.route.cascade
        if fit.unjudged:
            yield unmatched_labels(fit.unjudged, self._unit, fit.unjudged_examples)
        if certificate:
            describe = self._certified if certificate.passed else self._uncertified
            yield from named("certificate", describe(certificate))
        if certificate and certificate.passed and certificate.shares.get("passed", 1) < _FEW_PASSED:
            yield Finding(
                f"It passes only {certificate.shares['passed']:.0%} of good items, so it saves little work on those.",
                "These labels do not show that the judges catch enough failures. Loosen the bound, add labels, or add "
                "a stronger judge.",
                "warning",
                "passes_few",
            )
        if fit.labels_to_fit and fit.asked_for not in (None, cascade.head):
            yield Finding(
                f"{option('head', fit.asked_for)} was overridden: "
                "there are too few labels both to fit it and to certify it.",
                f"That takes about {fit.labels_to_fit:,} labels. Without a bound, it is fitted on these.",
                "warning",
                "head_overridden",
            )
        yield from named("head", self._pair_head(cascade) if isinstance(cascade, Cascade) else self._scorer(cascade))
        if len(self.experts) > 1 and _is_open(self.route):
            yield from named("cost", self._cost())
        if fit.undependable:
            headline = f"Left out {count(len(fit.undependable), 'expert')} with too few answers."
            detail = (
                f"Each time that one gave no answer, the router might have to abstain: {listing(fit.undependable)}."
            )
            yield Finding(headline, detail, "warning", "undependable_experts")

    @property
    def _unit(self) -> str:
        return subject_of(self.experts).key

    def _certified(self, certificate: Certificate) -> Finding:
        outcome, unit, shares = self.route.outcome, self._unit, certificate.shares
        wrong = "name the worse response" if outcome.thawed.has_sides else "are wrong"
        if outcome.distance is not None:
            wrong = f"are more than {outcome.distance:g} from the humans' score"
        words = {"error": f"of its decisions {wrong}", "missed": "of true failures are passed"}
        claims = " and ".join(f"at most {percent(bound)} {words[name]}" for name, bound in certificate.bounds.items())
        decided = shares.get("decided", certificate.decided / certificate.labels)
        error = shares.get("error", certificate.errors / certificate.decided)
        detail = (
            f"Of {count(certificate.labels, f'certifying {unit}')} from {count(certificate.sources, 'source')} it "
            f"decided {decided:.0%}, and was wrong on {error:.1%} of those"
        )
        if certificate.human_ties and not certificate.ties_are_right:
            detail += f" (leaving out {count(certificate.human_ties, 'human tie')})"
        detail += ". The rest go to a human." if certificate.decided < certificate.labels else "."
        if certificate.max_missed is not None:
            detail += (
                f" It passed {certificate.missed:,} of {count(certificate.failures, 'failure')}. Of the good ones it "
                f"passed {shares['passed']:.0%}, and failed {shares['failed']:.0%}."
            )
        detail += f" The bound holds for {unit}s drawn as these were."
        if certificate.max_error is None:
            detail += f" It does not cover good items that are failed: add {option('max_error')} for those."
        return Finding(f"Certified: with {percent(certificate.confidence)} confidence, {claims}.", detail, "good")

    def _uncertified(self, certificate: Certificate) -> Finding:
        headline = f"Not certified for {bounds_in_words(certificate.bounds)}, so it abstains on everything."
        target = Target(certificate.max_error, certificate.confidence, certificate.max_missed)
        needs = {"error": "labels", "missed": "labelled failures"}
        least = " and ".join(f"{target.fewest(bound):,} {needs[name]}" for name, bound in certificate.bounds.items())
        advice = f"{self._what_next(certificate)} Even a flawless judge needs {least}, each from its own source."
        return Finding(headline, advice, "bad")

    def _what_next(self, certificate: Certificate) -> str:
        fit = self.fit
        if fit.picked_by:
            return (
                f"The labels were picked by the verdicts of {fit.picked_by}. They can certify if each verdict has "
                "some, drawn at random: then give each its `weight`, or write stratified in a draw column."
            )
        if not fit.uniform_labels:
            return (
                "No label is known to be drawn at random: unequal weights mean that they were picked on purpose, "
                "unless a draw column says uniform or stratified."
            )
        advice = f"It has {count(fit.uniform_labels, 'randomly drawn label')}"
        if certificate.labels_needed:
            advice += f". About {certificate.labels_needed:,} in all would more likely than not be enough."
            if certificate.labels_needed > _FAR_AHEAD * fit.uniform_labels:
                advice += " That allows for how little these show, so fewer may pass."
        elif fit.labels_to_fit:
            advice += f". Below about {fit.labels_to_fit:,} only an equal vote can be tried, so label that many first."
        elif fit.asked_for == "vote" and len(self.experts) > 1:
            advice += f", and the equal vote is wrong too often. Leave out {option('head', 'vote')}, to try weights."
        else:
            advice += ", and they do not show that more would pass. Loosen the bound, or add a stronger judge."
        if reach := certificate.within_reach:
            flags = " ".join(option(f"max_{name}", bound) for name, bound in reach.items())
            advice += f" With these labels, {flags} is within reach."
        return advice

    def _scorer(self, cascade: RatingCascade) -> Iterator[Finding]:
        experts, held_out = count(len(cascade.stages), "expert"), self.route.dev.held_out
        headline = f"The router {_RATING_HEADS.get(cascade.head, 'weighs')} {experts}"
        headline += " and the output's length." if cascade.length else "."
        if cascade.head == "agreement":
            headline = f"The router weighs {experts} by how well each agrees with the others."
        if self.fit.basis == "labels_saved":
            yield Finding(headline, "That takes no labels, which leaves them all for the certificate.")
        elif held_out:
            what, spec = (
                ("Correlation with the humans", ".2f") if self.route.outcome.thawed.is_graded else ("Accuracy", ".1%")
            )
            figures = ", ".join(f"{name} {value:{spec}}" for name, value in held_out.items())
            yield Finding(
                headline, f"{what} on {count(self.route.dev.pairs, 'dev item')}, cross-validated by source: {figures}."
            )
        else:
            yield Finding(headline, _HELD_APART if self.route.certificate else "")
        if cascade.hardness:
            where = "a stronger judge or a human" if self.route.certificate else "a stronger judge"
            headline = f"Outputs that look hard for the judges go on to {where}."
            detail = "Their text resembles that of the dev items on which the humans agreed, and the judges missed."
            if self.route.certificate or len(set(self.route.dev.asked)) > 1:
                yield Finding(headline, detail, check="hard_cases")

    def _pair_head(self, cascade: Cascade) -> Finding:
        basis, dev = self.fit.basis, self.route.dev
        first = next(expert for expert in self.experts if expert.name == cascade.stages[0].expert)
        scores = ", ".join(f"{_words(head)} {accuracy:.1%}" for head, accuracy in dev.head_accuracy.items())
        tried = f"Accuracy on {count(dev.pairs, 'dev pair')}, cross-validated by source: {scores}."
        if basis == "no_better_than_chance":
            return Finding(
                "No expert clearly beats chance on the dev pairs, so the router is an equal vote.",
                "Weights fitted here would follow noise, or invert judges. Add labels, or a stronger judge.",
                "warning",
            )
        alone = f"It is right on {first.dev_accuracy:.1%} of dev pairs."
        if cascade.head == "single" and (len(self.experts) == 1 or basis == "labels_saved"):
            return Finding(f"{first.name} is the only expert to ask.", alone)
        if basis == "as_good_alone":
            headline = f"{first.name} alone is as good as any combination for its cost, so the router asks no one else."
            return Finding(headline, f"{alone} {tried}")
        headline = f"The router uses {_words(cascade.head)}, with {len(cascade.stages)} of {len(self.experts)} experts."
        if basis == "labels_saved":
            return Finding(headline, "Equal weights take no labels to fit, which leaves them all for the certificate.")
        best = max(dev.head_accuracy.values(), default=0)
        if cascade.head == "stacking" and best > dev.head_accuracy.get("stacking", 1):
            tried += (
                f" A higher score is often chance, so only a lead of {SWITCH:g} standard errors displaces stacking."
            )
        return Finding(headline, _HELD_APART if self.route.certificate else tried)

    def _cost(self) -> Finding:
        fit, cost, unit, bounded = self.fit, self.route.dev.cost, self._unit, self.route.certificate is not None
        everyone = sum(expert.dev_cost for expert in self.experts)
        spans_dimensions = any(expert.dimension != self.route.dimension for expert in self.experts)
        where = f"Holding the bound on the dev {unit}s" if bounded else f"On the dev {unit}s"
        headline = (
            f"{where}, {one(unit)} takes {fit.calls:.1f} calls and costs {cost:.3g}. "
            f"Asking everyone{' on every dimension' * spans_dimensions} costs {everyone:.3g}."
        )
        if fit.budget is not None and bounded and cost > 1.01 * fit.budget:
            return Finding(
                headline, f"That is over the budget of {fit.budget:g}: the error bound comes first.", "warning"
            )
        if fit.budget is not None:
            rule = f"It stops early where that loses least, to average {fit.budget:g} {one(unit)}."
        elif fit.tolerance != 0:
            rule = "It stops early where it is confident. A tolerance or a budget sets how early."
        elif unit == "pair":
            rule = "It stops once no remaining expert could change the verdict. With prices it can stop sooner."
        else:
            rule = _UNPRICED
        return Finding(headline, rule)


def _words(head: str) -> str:
    return HEADS[head].words if head in HEADS else head
