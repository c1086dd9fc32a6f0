"""A pairwise audit's conclusions in plain words, most important first."""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.pairs.result import PairsAudit
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.report import Finding, count, with_interval

_MATERIAL = 0.05


def findings(audit: PairsAudit) -> list[Finding]:
    found = [finding for part in (_data, _trust, _protocols, _biases, _errors, _systems) for finding in part(audit)]
    if audit.not_checked:
        found.append(
            Finding(
                f"Not checked: {', '.join(audit.not_checked)}.",
                "The report's last section gives each reason.",
            )
        )
    return found


def _cases(audit: PairsAudit, rows: pd.Series, figure: pd.Series, spec: str, neutral: float = 0) -> tuple[str, str]:
    """Name some experts, the furthest from neutral first: their backbones, then their figures."""
    order = (figure[rows] - neutral).abs().sort_values(ascending=False).index
    figures = (f"{figure[at]:{spec}} for {audit.names[at]}" for at in order)
    return listing(audit.judges["backbone"][order].unique(), 4), listing(figures, 3)


def _data(audit: PairsAudit) -> Iterator[Finding]:
    if unmatched := audit.ballots.unmatched:
        detail = f"Such as {listing(unmatched, 3)}. Their verdicts are left out."
        yield Finding(f"The pairs table lacks {count(len(unmatched), 'judged pair')}.", detail, "warning")
    if (failing := audit.judges["failed"] > 0.02).any():
        who, figures = _cases(audit, failing, audit.judges["failed"], ".0%")
        yield Finding(
            f"Calls often gave no verdict: {who}.",
            f"{figures}. A failed call never counts as a tie.",
            "warning",
        )


def _trust(audit: PairsAudit) -> Iterator[Finding]:
    judges, names = audit.judges, audit.names
    checked = judges[(judges["status"] != "not checked") & judges["accuracy"].notna()]
    if checked.empty:
        what = "Accuracy is not checked." if "accuracy" in audit.not_checked else "No judge can pass or fail yet."
        yield Finding(what, judges["reason"].iloc[0], "warning")
        return
    best = checked.iloc[0]
    accuracy = with_interval(best["accuracy"], best["accuracy_low"], best["accuracy_high"], ".1%")
    detail = f"The highest accuracy is {accuracy}, by {names[checked.index[0]]}."
    if judges["tied_for_best"].sum() > 1:
        detail += f" Tied for best: {listing(names[judges['tied_for_best']])}."
    if len(audit.votes):
        own = audit.votes["agreement"][checked.index[0] + 1]
        detail += f" Where several people voted, two agree {audit.votes['agreement'][0]:.1%} of the time"
        detail += "." if pd.isna(own) else f", and it agrees with one of them {own:.1%}."
    if len(passed := names[judges["status"] == "pass"]):
        yield Finding(f"Judges that pass: {listing(passed, 4)}.", detail, "good")
    elif len(open_ := judges[judges["status"] == "inconclusive"]):
        yield Finding("No judge has passed yet.", f"{detail} {open_['reason'].iloc[0]}", "warning")
    else:
        yield Finding("No judge can be trusted on these pairs.", detail, "bad")
    if (below := (judges["accuracy_high"] < 0.5) & (judges["labelled"] >= LEAST_UNITS)).any():
        who, figures = _cases(audit, below, judges["accuracy"], ".0%", neutral=0.5)
        yield Finding(
            f"Worse than chance: {who}.",
            f"Accuracy is {figures}. Something in these pairs misleads them.",
            "bad",
        )


def _protocols(audit: PairsAudit) -> Iterator[Finding]:
    judges = audit.judges[audit.judges["labelled"] >= LEAST_UNITS]
    judges = judges[judges.duplicated("backbone", keep=False)]
    if judges.empty:
        return
    best = judges.drop_duplicates("backbone")
    detail = f"The most accurate is {listing(best['protocol'] + ' for ' + best['backbone'], 6)}."
    # A protocol is safe when it is tied for best on every backbone that ran it.
    runs = judges.groupby("protocol")["best_protocol"].agg(["all", "size"])
    safe = runs.index[runs["all"] & (runs["size"] == len(best))]
    if len(safe):
        where = "every backbone" if len(best) > 1 else best["backbone"].iloc[0]
        yield Finding(f"Best or tied for best on {where}: {listing(safe)}.", detail)
    elif (runs["size"] == len(best)).sum() > 1:
        yield Finding("The best protocol depends on the backbone.", f"{detail} A router can choose for you.")
    else:
        yield Finding("The backbones share too few protocols to compare them.", detail)


def _biases(audit: PairsAudit) -> Iterator[Finding]:
    judges = audit.judges
    leaning = (judges["first_wins_low"] > 0.5 + _MATERIAL) | (judges["first_wins_high"] < 0.5 - _MATERIAL)
    if leaning.any():
        who, figures = _cases(audit, leaning, judges["first_wins"], ".0%", neutral=0.5)
        detail = f"The response shown first wins {figures}. Always ask in both orders."
        yield Finding(f"Position bias: {who}.", detail, "warning")
    toward_longer = (judges["longer_excess_low"] > _MATERIAL) & (judges["longer_wins"] > 0.5)
    toward_shorter = (judges["longer_excess_high"] < -_MATERIAL) & (judges["longer_wins"] < 0.5)
    for name, rows, column, words in (
        (
            "Length bias",
            toward_longer | toward_shorter,
            "longer_excess",
            "The longer response's wins, less the humans' share",
        ),
        (
            "Self-preference",
            judges["own_excess_low"] > 0,
            "own_excess",
            "Its own response's wins, less the humans' share",
        ),
        (
            "Overconfidence",
            judges["overconfidence_low"] > _MATERIAL,
            "overconfidence",
            "Confidence less accuracy",
        ),
    ):
        if rows.any():
            who, figures = _cases(audit, rows, judges[column], "+.0%")
            yield Finding(f"{name}: {who}.", f"{words}: {figures}.", "warning")


def _errors(audit: PairsAudit) -> Iterator[Finding]:
    effective, shared = audit.effective_backbones
    if not pd.isna(shared):
        headline = f"The {len(audit.error_correlations)} backbones amount to {effective:.1f} independent judges."
        yield Finding(headline, f"Their errors correlate at {shared:.2f}. The higher that is, the less a vote can add.")


def _systems(audit: PairsAudit) -> Iterator[Finding]:
    if audit.systems.empty:
        return
    systems = audit.systems
    moved = systems[(systems["rank"] != systems["human_rank"]) & systems["human_rank"].notna()]
    if len(moved):
        moves = (
            f"{b} puts {s} at {r:.0f} (humans: {h:.0f})"
            for b, s, r, h in moved[["backbone", "system", "rank", "human_rank"]].to_numpy()
        )
        detail = f"For example, {listing(moves, 2)}. Systems that are close can swap by chance."
        yield Finding(
            f"The systems' order differs from the humans' under {listing(moved['backbone'].unique(), 4)}.",
            detail,
        )
    elif systems["human_rank"].notna().any():
        yield Finding("Every backbone orders the systems as the humans do.", tone="good")
