"""Which judges name the better response often enough to be trusted?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Ranking
from judge_audit.audit.pairs.checks.failures import failures
from judge_audit.audit.pairs.checks.votes import vote_agreement
from judge_audit.audit.pairs.comparisons import Comparisons, grid
from judge_audit.audit.rule import LEAST_UNITS, best_first, by_luck, rule_in_words, ruling_of, with_rulings
from judge_audit.errors import listing
from judge_audit.measure.agreement import tied_for_best
from judge_audit.measure.bootstrap import Interval
from judge_audit.measure.multiplicity import surest_of
from judge_audit.report import Block, Check, Details, Finding, with_interval
from judge_audit.report.words import records

_MEASURE = (
    "Agreement is kappa between a judge's decisions and the humans' labels: 0 is chance, and where the labels are "
    "balanced, 0.4 is about 70% accuracy. Pairs that humans called a tie are left out, and a judge's tie scores a half."
)
_ONE_SIDED = (
    "Every label names the same side, so skill cannot be told from a liking for that side. "
    "Swap the two responses, with their label and verdicts, in half of the pairs."
)
_SHARES = ("accuracy", "one_order_accuracy", "tie_rate")


def check(compared: Comparisons) -> Check:
    table = compared.measured(accuracy)
    checked = table["accuracy"].notna().any()
    return Check(
        "Accuracy",
        list(_findings(compared, table)),
        figures={"rule": rule_in_words(compared.bar, _MEASURE), "bar": compared.bar},
        evidence=lambda: _evidence(compared, table) if checked else (),
        not_checked={} if checked else {"accuracy": "It needs pairs whose label is a or b."},
        columns=table,
    )


def accuracy(compared: Comparisons) -> pd.DataFrame:
    """Each judge's accuracy and agreement, its status under the rule, and whether it is tied for best."""
    judgments, boot, known = compared.judgments, compared.boot, ~np.isnan(compared.correct)
    draws = np.where(known.sum(0) >= LEAST_UNITS, boot.means(compared.correct, judgments.weight), np.nan)
    backbones = compared.judges.groupby("backbone", sort=False).indices.values()  # each is a run of rows
    for_the_rule = {
        "is_constant": pd.DataFrame(np.where(known, judgments.decision, np.nan)).nunique() == 1,
        "labels_are_constant": pd.DataFrame(np.where(known, compared.winner[:, None], np.nan)).nunique() == 1,
        "failed": compared.measured(failures)["failed"].sort_index(),
        "ceiling": np.nan,
        "ceiling_low": np.nan,
        "ceiling_high": np.nan,
        "is_worse_than_a_human": False,
        "unseen": False,
    }
    columns = {
        **compared.share("accuracy", compared.correct),
        **_agreement(compared).columns("agreement"),
        "one_order_accuracy": compared.average((1 + judgments.value * compared.winner[:, None]) / 2),
        "tie_rate": compared.average(1 - np.abs(judgments.decision)),
        "units": known.sum(0),
        "sources": pd.DataFrame(known).groupby(judgments.source).any().sum().to_numpy(),
        "tied_for_best": tied_for_best(draws, boot.clusters),
        "best_protocol": np.concatenate(
            [tied_for_best(draws[:, rows], boot.clusters, 0.05 / len(backbones)) for rows in backbones]
        ),
    }
    table = compared.table(columns | for_the_rule)
    table = with_rulings(table, [ruling_of(row, compared.bar, _ONE_SIDED) for row in records(table)])
    return table.drop(columns=list(for_the_rule)).rename(columns={"units": "labelled"})


def _agreement(compared: Comparisons) -> Interval:
    for labels in compared.labels:
        return labels.judges_interval(
            labels.agreement(labels.judge_scores), labels.effective_sources(labels.judge_scores)
        )
    return Interval(*np.full((4, len(compared.names)), np.nan))


def ranking(compared: Comparisons) -> Ranking:
    """The judges' places, by status and then by accuracy."""
    table = compared.measured(accuracy)
    places = best_first(table.assign(units=table["labelled"], agreement=table["accuracy"])[table["labelled"] > 0]).index
    return lambda labels: places.tolist()


def _findings(compared: Comparisons, judges: pd.DataFrame) -> Iterator[Finding]:
    names, votes = pd.Series(compared.names)[judges.index], compared.measured(vote_agreement)
    checked = judges[(judges["status"] != "not checked") & judges["accuracy"].notna()]
    if checked.empty:
        what = "Accuracy is not checked." if judges["accuracy"].isna().all() else "No judge can pass or fail yet."
        yield Finding(what, judges["reason"].iloc[0], "warning")
        return
    best = checked.iloc[0]
    highest = with_interval(best["accuracy"], best["accuracy_low"], best["accuracy_high"], ".1%")
    detail = f"The highest accuracy is {highest}, by {names[checked.index[0]]}."
    if judges["tied_for_best"].sum() > 1:
        detail += f" Tied for best: {listing(names[judges['tied_for_best']])}."
    if len(votes):
        own = votes["agreement"][checked.index[0] + 1]
        detail += f" Where several people voted, two agree {votes['agreement'][0]:.1%} of the time"
        detail += "." if pd.isna(own) else f", and it agrees with one of them {own:.1%}."
    if len(passed := names[judges["status"] == "pass"]):
        others = f" Also passing: {listing(passed[1:], 4)}." * (len(passed) > 1)
        is_sure = surest_of(judges["agreement"], judges["agreement_low"], len(judges)) > compared.bar
        if is_sure[passed.index[0]]:
            yield Finding(f"Keep {passed.iloc[0]}: it passes.", detail + others, "good")
        else:
            yield Finding(
                f"Keep {passed.iloc[0]} for now: it passes narrowly.",
                f"{detail}{others} {by_luck(len(judges))}",
                "warning",
            )
    elif len(open_ := judges[judges["status"] == "inconclusive"]):
        yield Finding("No judge has passed yet.", f"{detail} {open_['reason'].iloc[0]}", "warning")
    else:
        yield Finding("No judge can be trusted on these pairs.", detail, "bad")
    at_most = surest_of(judges["accuracy"], judges["accuracy_high"], len(judges))
    if (below := (at_most < 0.5) & (judges["labelled"] >= LEAST_UNITS)).any():
        who, figures = compared.furthest(judges["accuracy"][below], ".0%", neutral=0.5)
        yield Finding(
            f"Worse than chance: {who}.",
            f"Accuracy is {figures}. Something in these pairs misleads them.",
            "bad",
            "below_chance",
        )


def _evidence(compared: Comparisons, table: pd.DataFrame) -> Iterator[Block]:
    yield Finding("The rule", rule_in_words(compared.bar, _MEASURE))
    caption = "Accuracy, with 95% intervals that resample sources."
    yield from compared.plot(table, "accuracy", caption, "accuracy (%)", 50, narrow=False)
    shown = table.drop(columns=["sources", "tied_for_best", "best_protocol", "more_labels", "needs"])
    yield Details("Every backbone and protocol", [grid(shown, _SHARES)])
