"""How well do the humans agree with each other, and which judges do as well as one of them?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.measure.agreement import Moments, pull_on_correlation, rank_correlation
from judge_audit.measure.arrays import Floats, Ints, sums_by
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.confusion import ClassAgreement
from judge_audit.measure.multiplicity import surest_of
from judge_audit.report import Check, Finding, Grid, readable

MARGIN = 0.05
"""A judge is as good as a human where its agreement is surely no further than this below a second human's."""


def check(panel: Panel) -> Check:
    table = panel.measured(human_agreement)
    caption = "Humans against each other. Spearman is each human against the mean of the others."
    shown = readable(panel.shown(table).dropna(axis=1, how="all"))
    return Check(
        "Agreement with humans",
        list(_findings(panel, panel.measured(against_a_human))),
        figures={"human_agreement": table},
        evidence=lambda: [Grid(shown, caption, most_rows=30)] if len(table) else [],
        not_checked={} if len(table) else {"human–human agreement": "It needs 20 units with two human labels each."},
    )


def human_agreement(panel: Panel) -> pd.DataFrame:
    """A row for each reference and dimension that has enough units with two labels."""
    return panel.for_each_criterion_too(_among_themselves)


def against_a_human(panel: Panel) -> pd.DataFrame:
    """For those, and each judge: `lead_over_human`, which is its agreement less a second human's."""
    return panel.for_each_criterion_too(_lead)


def _overlap(labels: HumanLabels) -> Floats:
    """By level: how many units have two labels or more."""
    return sums_by(labels.level, labels.count > 1)


def _pull(labels: HumanLabels) -> Floats:
    """By level: how far one error moves a correlation on those units."""
    return pull_on_correlation(np.where(labels.count > 1, labels.truth, np.nan), labels.weight, labels.level)


def _by_rating(labels: HumanLabels) -> tuple[ClusterBootstrap, Floats, Ints]:
    """The resamples, weights and levels, with a row for each rating."""
    return labels.boot.for_rows(labels.place), labels.weight[labels.place], labels.level[labels.place]


def _two_humans(labels: HumanLabels) -> tuple[Floats, Floats]:
    """Resamples × levels: the kappa and the alpha of one human against another."""
    boot, weight, level = _by_rating(labels)
    if labels.outcome.is_graded:
        moments = Moments.of(boot, labels.score, labels.rest[0], weight, y_scatter=labels.rest[1], by=level)
        return moments.weighted_kappa, moments.alpha(values_per_row=1)
    own = labels.outcome.class_shares(labels.score)
    classes = ClassAgreement.of(boot, own, labels.rest_votes, weight, level, labels.seed + 1)
    return classes.kappa, classes.alpha(values_per_row=1)


def human_kappa(labels: HumanLabels) -> Floats:
    """By level: the kappa of two humans, or NaN where too few units have two."""
    enough = _overlap(labels) >= LEAST_UNITS
    as_sampled = replace(labels, boot=labels.boot.without_resamples())
    return np.where(enough, _two_humans(as_sampled)[0][0] if enough.any() else np.nan, np.nan)


def _among_themselves(labels: HumanLabels) -> pd.DataFrame:
    if not (enough := _overlap(labels) >= LEAST_UNITS).any():
        return pd.DataFrame()
    kappa, alpha = _two_humans(labels)
    spearman = np.full_like(kappa, np.nan)
    if labels.outcome.is_ordered:
        boot, weight, level = _by_rating(labels)
        spearman = rank_correlation(boot, labels.score, labels.rest[0], weight, level)
    sources = labels.effective_sources(np.where(labels.count > 1, 1, np.nan)[:, None])[:, 0]
    table = pd.DataFrame({"level": labels.level_names, "units": _overlap(labels).astype(int)})
    pull = _pull(labels)
    for name, draws in (("alpha", alpha), ("kappa", kappa)):
        table = table.assign(**labels.agreement_interval(draws, sources, pull).columns(name))
    ranked = labels.agreement_interval(spearman, sources, pull).allowing_for(pull).within(-1, 1)
    return table.assign(**ranked.columns("spearman"))[enough]


def _lead(labels: HumanLabels) -> pd.DataFrame:
    """Both sides are taken on the units with two labels, weighted alike, and in the same resamples."""
    if not labels.judgments.judges or not (enough := _overlap(labels) >= LEAST_UNITS).any():
        return pd.DataFrame()
    by_rating = replace(labels, weight=labels.weight * labels.count)
    scores = np.where((labels.count > 1)[:, None], labels.judge_scores, np.nan)
    lead = by_rating.agreement(scores) - _two_humans(labels)[0][..., None]
    interval = labels.boot.interval(lead, clusters=by_rating.effective_sources(scores)).around_estimate()
    if labels.outcome.is_graded:  # on classes, the resamples allow for lacking errors themselves
        interval = interval.allowing_for(_pull(labels)[:, None])
    units = pd.DataFrame(~np.isnan(scores)).groupby(labels.level).sum().to_numpy()
    return labels.table(interval.columns("lead_over_human"))[(enough[:, None] & (units >= LEAST_UNITS)).ravel()]


def _findings(panel: Panel, leads: pd.DataFrame) -> Iterator[Finding]:
    if leads.empty or panel.humans_are_split:
        return
    leads = leads.merge(panel.measured(human_agreement)[["reference", "dimension", "kappa", "kappa_low"]])
    leads = leads[leads["dimension"].isin(panel.pooled)]
    as_good = leads[surest_of(leads["lead_over_human"], leads["lead_over_human_low"], 2 * len(leads)) > -MARGIN]
    as_good = as_good[as_good["kappa_low"] > 2 * MARGIN].sort_values("lead_over_human", ascending=False)
    if len(as_good):
        where = (
            f"On {panel.title_of(str(name))}, where two humans reach {rows['kappa'].iloc[0]:.2f}: "
            f"{listing(rows['judge'], 3)}."
            for name, rows in as_good.groupby("dimension")
        )
        detail = (
            f"Agreement with one human is surely within {MARGIN:g} of a second human's, or above it. {' '.join(where)}"
        )
        yield Finding(
            f"As good as a human: {listing(as_good['judge'].unique(), 4)}.", detail, "good", "as_good_as_a_human"
        )
