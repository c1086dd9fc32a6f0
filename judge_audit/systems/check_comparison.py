"""Is the new version better than the old, and which prompts got worse?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.measure.estimates import Estimate
from judge_audit.report import Block, Card, Cards, Check, Details, Finding, Grid, Tone, count
from judge_audit.report.words import records
from judge_audit.systems.check_scores import within
from judge_audit.systems.comparison import PairedSystems
from judge_audit.systems.labels import HumanSample
from judge_audit.systems.means import BORROWED, BY_JUDGES
from judge_audit.systems.pool import MEAN
from judge_audit.systems.scores import Scores
from judge_audit.systems.wording import gap_in_words, in_dimension, size_in_words, spec_of, what_is_short

MOST_HIDDEN = 0.1
"""No gate passes where unanswered tasks could hide a regression of this share of the scale."""
_OPEN_CARDS, _MOST_CARDS = 3, 20
_MOST_FINDINGS = 8


def check(scores: Scores, items: pd.DataFrame, item_row: np.ndarray) -> Check:
    """`item_row` gives each of the pool's units as a row of `items`, which has any texts."""
    prompts = [_prompts(scores, paired) for paired in scores.paired]
    table = pd.concat(list(_rows(scores, prompts)), ignore_index=True)
    worse = pd.concat(
        [_worse(scores, paired, rows, items, item_row) for paired, rows in zip(scores.paired, prompts, strict=True)],
        ignore_index=True,
    )
    # With a mean over dimensions, a single dimension gets a finding only where it is settled.
    is_told = (
        (table["dimension"] == MEAN) | table["order"].isin(["ahead", "behind"]) | (MEAN not in set(table["dimension"]))
    )
    told = table[is_told].sort_values("dimension", key=lambda names: names != MEAN, kind="stable")
    findings = [_finding(scores, row) for row in records(told.head(_MOST_FINDINGS))]
    return Check(
        "New against old",
        findings,
        {"comparisons": table},
        {"comparisons": table, "worse": worse},
        lambda: _evidence(scores, table, worse),
    )


def _prompts(scores: Scores, paired: PairedSystems) -> pd.DataFrame:
    prompts = paired.by_prompt(scores.means.humans.label)
    return prompts.assign(change=(prompts["new"] - prompts["old"]).round(9))[: None if paired.is_paired else 0]


def _rows(scores: Scores, prompts: list[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A row of the table of differences for each comparison, with the new system first. They hold together."""
    gap, sides = scores.paired_gaps
    alpha, judged = scores.alphas(sides), _by_judges_alone(scores)
    span = scores.pool.targets.names["span"].to_numpy()[sides["first"]]
    judges_high = span * judged.bounds(alpha / 2)[1]
    for place, (paired, shared) in enumerate(zip(scores.paired, prompts, strict=True)):
        one = np.array([place])
        supply = scores.supply(paired.restricted(scores.means))
        row = scores.difference_table(gap.take(one), sides.iloc[one], alpha[one], supply)
        yield row.assign(
            paired=paired.is_paired,
            prompts=sides["prompts"].iloc[place],
            wins=(shared["change"] > 0).sum(),
            ties=(shared["change"] == 0).sum(),
            losses=(shared["change"] < 0).sum(),
            by_humans=(shared["by"] == "humans").sum(),
            judges_high=judges_high[place],
            hidden=span[place] * gap.hidden[0, place],
        )


def _by_judges_alone(scores: Scores) -> Estimate:
    nothing = np.zeros(len(scores.pool))
    means = replace(scores.means, humans=HumanSample(nothing * np.nan, nothing, nothing))
    return Estimate.joined([paired.gap(paired.restricted(means)) for paired in scores.paired])


def _worse(
    scores: Scores, paired: PairedSystems, prompts: pd.DataFrame, items: pd.DataFrame, item_row: np.ndarray
) -> pd.DataFrame:
    """The prompts on which the new system did worse, the worst first."""
    new, old = (scores.pool.targets.names.iloc[place] for place in (paired.new, paired.old))
    has_direction = new["dimension"] != MEAN and scores.pool.outcome_of(new["dimension"]).is_ordered
    rows = prompts[(prompts["change"] < 0) & has_direction].sort_values(["change", "by"])
    table = pd.DataFrame({"dimension": new["dimension"], "system": new["system"], "other": old["system"]}, rows.index)
    for prefix, side in (("", "new"), ("other_", "old")):
        unit = rows[f"{side}_unit"].to_numpy()
        texts = items.iloc[item_row[unit]].set_axis(rows.index)
        texts = texts.reindex(columns=["source_id", "source", "prompt", "output", "response_a", "response_b"]).astype(
            "str"
        )
        table["source_id"], table["source"] = texts["source_id"], texts["prompt"].fillna(texts["source"])
        table[f"{prefix}item"] = scores.pool.units["item"].to_numpy()[unit]
        table[f"{prefix}score"] = new["low"] + new["span"] * rows[side]
        response = texts["response_a"].where(rows[f"{side}_side"] > 0, texts["response_b"])
        table[f"{prefix}output"] = response.fillna(texts["output"])
    first = ["dimension", "system", "other", "source_id", "item", "other_item", "score", "other_score"]
    return table.assign(by=rows["by"])[[*first, "by", "source", "output", "other_output"]]


def _finding(scores: Scores, row: Any) -> Finding:
    pool = scores.pool
    if pd.isna(row.estimate):
        headline = f"{row.system} cannot be compared with {row.other}{in_dimension(pool, row.dimension)} yet."
        return Finding(headline, "One of them has no estimate, or no pairs link the two.", "warning", "comparison")
    outcome = pool.outcome_of(row.dimension)
    up, down = ("better", "worse") if outcome.is_ordered else ("higher", "lower")
    verdicts: dict[str, tuple[str, Tone]] = {
        "ahead": (f"is {up} than", "good"),
        "behind": (f"is {down} than", "bad"),
        "level": ("is level with", "note"),
        "open": (f"is not clearly {up} or {down} than", "note"),
    }
    verdict, tone = verdicts[row.order]
    gap = gap_in_words(pool, row.dimension, row.estimate, row.low, row.high)
    mark = {BY_JUDGES: ", by the judges alone", BORROWED: ", on a borrowed correction"}.get(row.basis, "")
    headline = f"{row.system} {verdict} {row.other}{in_dimension(pool, row.dimension)}: {gap}{mark}."

    if row.paired:
        counted = row.wins + row.ties + row.losses
        who = {counted: "the humans", 0: "the judges"}.get(
            row.by_humans, f"the humans on {row.by_humans:,} and the judges on the rest"
        )
        tally = f"{count(row.wins, 'win')}, {count(row.ties, 'tie')} and {count(row.losses, 'loss', 'losses')}"
        detail = [f"On {count(counted, 'shared prompt')}: {tally}, by {who}."]
    else:
        detail = ["They share no prompt, so this is not paired. Items on one prompt need the same source_id."]
    if row.basis == BORROWED:
        detail.append(f"The judges alone say {gap_in_words(pool, row.dimension, row.judges)}.")
    if row.order == "level":
        detail.append(f"The gap is within {within(scores)}.")
    if row.order == "open":
        if row.low > 0 or row.high < 0:
            detail.append("The verdict is stricter than that interval, since it holds for all comparisons and looks.")
        detail.append(what_is_short(pd.DataFrame([row._asdict()]), "settle it, if the gap stays as it is"))
    return Finding(headline, " ".join(detail), tone if outcome.is_ordered else "note", "comparison")


def gate_faults(scores: Scores, table: pd.DataFrame, margin: float, strict: bool) -> list[str]:
    """The comparisons that fail the gate, in words."""
    pool, faults = scores.pool, []
    for row in records(table):
        if not pool.outcome_of(row.dimension).is_ordered:
            continue
        what = f"{row.system} against {row.other}{in_dimension(pool, row.dimension)}"
        span = np.ptp(pool.outcome_of(row.dimension).scale)
        beyond = f" by more than {size_in_words(pool, row.dimension, margin)}" * (margin > 0)
        if pd.isna(row.estimate):
            faults.append(f"{what} has no estimate")
        elif row.joint_high < -margin - 1e-9:
            faults.append(f"{what} is worse{beyond}")
        elif row.joint_low >= -margin - 1e-9:
            continue
        elif row.basis == BORROWED and row.judges_high < -margin - 1e-9:
            faults.append(f"{what} is worse{beyond} by the judges, and lacks the labels to say otherwise")
        elif row.hidden > max(margin, MOST_HIDDEN * span):
            faults.append(
                f"{what} has unanswered tasks that could hide {size_in_words(pool, row.dimension, row.hidden)}"
            )
        elif strict:
            faults.append(f"{what} may be worse by {size_in_words(pool, row.dimension, row.joint_low)}")
    return faults


def _evidence(scores: Scores, table: pd.DataFrame, worse: pd.DataFrame) -> Iterator[Block]:
    pool = scores.pool
    shown = table[["system", "other", *["dimension"] * (table["dimension"].nunique() > 1)]]
    shown = shown.rename(columns={"system": "new", "other": "old"})
    shown["difference"] = [gap_in_words(pool, r.dimension, r.estimate, r.low, r.high) for r in records(table)]
    shown["judges alone"] = [gap_in_words(pool, row.dimension, row.judges) for row in records(table)]
    shown[["wins", "ties", "losses", "order"]] = table[["wins", "ties", "losses", "order"]]
    yield Grid(
        shown,
        "Wins, ties and losses count prompts, by the humans where they labelled both sides and else by the judges. "
        "Only the difference is corrected.",
    )
    if len(worse):
        worst = worse.iloc[np.argsort(worse.groupby(["system", "other", "dimension"]).cumcount(), kind="stable")]
        yield f"The prompts that got worse, the worst first. worse.csv has all {len(worse):,}."
        cards = [_card(scores, row) for row in records(worst.head(_MOST_CARDS))]
        yield Cards(cards[:_OPEN_CARDS])
        if cards[_OPEN_CARDS:]:
            yield Details("More of them", [Cards(cards[_OPEN_CARDS:])])


def _card(scores: Scores, row: Any) -> Card:
    spec = spec_of(scores.pool, row.dimension).replace(".1%", ".0%")
    facts = f"By the {row.by}: {row.system} {row.score:{spec}}, {row.other} {row.other_score:{spec}}"
    texts = {"prompt": row.source, f"new: {row.system}": row.output, f"old: {row.other}": row.other_output}
    title = f"{row.source_id}{in_dimension(scores.pool, row.dimension)}"
    return Card(title, facts, {name: text for name, text in texts.items() if isinstance(text, str) and text})
