"""What do the figures rest on, and what could mislead?"""

from collections.abc import Iterator

import numpy as np

from judge_audit.errors import listing, option
from judge_audit.judgments import Judgments
from judge_audit.measure.arrays import ratio
from judge_audit.measure.estimates import BIAS
from judge_audit.report import Check, Finding, count
from judge_audit.report.notes import selected_labels, unmatched_labels
from judge_audit.systems.labels import MOST_UNSEEN
from judge_audit.systems.means import BORROWED, BY_JUDGES, BY_LABELS
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN
from judge_audit.systems.scores import Scores
from judge_audit.systems.wording import in_dimension, size_in_words
from judge_audit.tables.sheet import quoted

_METHOD = (
    "Each figure is the mean of a forecast of the humans' labels, made from the judges' scores, plus the forecast's "
    "errors on the labelled units, each weighted by how many units it stands for. No forecast has seen its own label. "
    "Poor judges widen the interval, and do not bias the estimate."
)
_NEW_PROMPTS = (
    "The intervals speak of new prompts like these. They count the chance in which prompts are here, in which units "
    "got labels, and in the annotators' answers. Units that share a source count as one cluster."
)
_THIS_POOL = (
    "The intervals speak of these prompts only. They count the chance in which units got labels and, with several "
    "annotators, in their answers. They say nothing of how a system does on other prompts."
)
_LOOKS = (
    "The usual interval holds for a number of labels that was fixed beforehand. The stopping rule and the orders use "
    "wider anytime intervals, which hold after every batch at once."
)
_AT_RANDOM = (
    "Labels without weights are taken for a random sample of each system's units. If they were picked for how they "
    "looked, in a way that no judge's score shows, the figures are biased."
)


def check(scores: Scores, judgments: Judgments) -> Check:
    findings = [
        *_on_uncorrected(scores),
        *selected_labels(judgments.set_aside, scores.pool.wording.unit),
        *_on_picking(scores),
        *_on_borrowing(scores),
        *_on_unanswered(scores),
        *_on_annotators(scores),
        *_on_prompts(scores),
        *_on_unmatched(scores, judgments),
    ]
    method = [_METHOD, _NEW_PROMPTS if scores.means.new_prompts else _THIS_POOL]
    method.append(_LOOKS if scores.standard.looks else _AT_RANDOM)
    if scores.means.by_judges.all():
        method = [
            "Each figure is the judges' mean. Its interval counts chance in the prompts, and not the judges' errors."
        ]
    return Check("Method", findings, evidence=lambda: method)


def _on_uncorrected(scores: Scores) -> Iterator[Finding]:
    table = scores.table
    if missing := int(table["estimate"].isna().sum()):
        detail = "They lack labels drawn with a known chance. Run `annotate select --goal estimate`."
        detail = detail if scores.labels_only else "No judge and no person answered on their units."
        yield Finding(f"No estimate yet for {count(missing, 'score')}.", detail, "warning", "no_estimate")
    dimensions = table.loc[(table["basis"] == BY_JUDGES) & (table["dimension"] != MEAN), "dimension"].unique()
    if len(dimensions) and not scores.labels_only:
        where = "" if scores.means.by_judges.all() else f" for {listing(dimensions, 3)}"
        detail = (
            "No human labels correct them, so the intervals leave out the judges' errors, which may favour one "
            "system. Label a random sample: `annotate select --goal estimate` picks one."
        )
        yield Finding(f"Uncorrected: these are the judges' own figures{where}.", detail, "warning", "uncorrected")


def _on_picking(scores: Scores) -> Iterator[Finding]:
    for dimension, picked in list(scores.means.humans.picked.items())[:3]:
        headline = f"The labels{in_dimension(scores.pool, dimension)} lean to some of {picked.judge}'s verdicts."
        detail = f"One verdict has {picked.in_labels:.0%} of the labels, and {picked.in_pool:.0%} of all units. "
        if picked.unseen > MOST_UNSEEN:
            detail += f"The verdicts on {picked.unseen:.0%} of the units have no label, so nothing can be corrected."
            yield Finding(headline, f"{detail} Label some of those too.", "warning", "picked_labels")
        else:
            yield Finding(headline, f"{detail}Each label is weighted to make up for it.", "note", "picked_labels")


def _on_borrowing(scores: Scores) -> Iterator[Finding]:
    table, pool, sample = scores.table, scores.pool, scores.means.sample
    own = table[(table["system"] != ALL_SYSTEMS) & (table["dimension"] != MEAN)]
    borrowing = own.loc[own["basis"] == BORROWED, "system"].unique()
    if pool.outcome.has_sides:  # the opponents of a model with no votes borrow too, but only on their pairs with it
        has_votes = (sample.weights > 1) @ abs(pool.sides) > 0
        borrowing = borrowing[~np.isin(borrowing, np.array(pool.systems, object)[has_votes])]
    if len(borrowing):
        lenders = own.loc[own["labels"] > 0, "system"].nunique()
        spread = f"how much the judges' bias varies between the {lenders:,} labelled systems"
        if lenders < 3:
            spread = "an assumed difference in the judges' bias, since too few systems have labels to measure it"
        detail = (
            f"The intervals are widened by {spread}. A system that fools the judges in a new way can still fall "
            "outside, and only its own labels would show it."
        )
        headline = f"Without sampled labels of its own, {listing(borrowing)} borrows the others' correction."
        if len(borrowing) > 1:
            headline = f"Without sampled labels of their own, {listing(borrowing)} borrow the others' correction."
        yield Finding(headline, detail, "warning", "borrowed")


def _on_unanswered(scores: Scores) -> Iterator[Finding]:
    hidden = scores.estimate.hidden.sum(axis=0)
    if not hidden.any():
        return
    pool, widest = scores.pool, int(hidden.argmax())
    dimension, span = pool.targets.names[["dimension", "span"]].iloc[widest]
    unanswered = scores.means.sample.unanswered > 0
    detail = (
        f"The intervals are widened to what those could hide, by up to "
        f"{size_in_words(pool, dimension, span * hidden[widest])}. The estimates take them to be like the rest."
    )
    noun = pool.wording.unit if pool.outcome.has_sides else "item"
    humans = scores.means.humans
    if (humans.known & unanswered).any():  # an exported label carries the tasks that are like it
        number = f"about {count(max(round(np.nansum(ratio(humans.unanswered, humans.weight))), 1), 'task')}"
    else:
        number = count(pool.units["item"][unanswered].nunique(), noun)
    headline = f"Skipped, failed or still out: answers on {number}."
    yield Finding(headline, detail, "warning" if hidden[widest] > 0.05 else "note", "unanswered")


def _on_annotators(scores: Scores) -> Iterator[Finding]:
    estimate = scores.estimate
    matters = (estimate.variance[BIAS] > estimate.se**2 / 4) & (scores.table["basis"] == BY_LABELS).to_numpy()
    if matters.any():
        detail = (
            "Against the judges, some annotators score higher than others, and some scores rest more on them. The "
            "intervals are widened for that. Give every annotator the same mix of systems, in equal numbers."
        )
        yield Finding("Who labelled what affects the scores.", detail, "warning", "uneven_annotators")


def _on_prompts(scores: Scores) -> Iterator[Finding]:
    pool, table = scores.pool, scores.table
    if len(np.unique(pool.source)) == 1 and scores.means.new_prompts:
        detail = f"It says nothing of others. Give each prompt its own source_id, or pass {option('this_pool', True)}."
        yield Finding("Every unit has the same source.", detail, "warning", "one_source")
    own = table[table["system"] != ALL_SYSTEMS]
    in_all = table[table["system"] == ALL_SYSTEMS].set_index("dimension")["prompts"]
    partial = own.loc[own["prompts"] < 0.9 * in_all.reindex(own["dimension"]).to_numpy(float), "system"].unique()
    if len(partial):
        detail = (
            f"Some prompts lack {listing(partial)}, so a difference may come from the prompts. "
            f"{option('compare')} uses only those that both systems have, by their source_id."
        )
        yield Finding("The systems were not all run on the same prompts.", detail, "note", "different_prompts")


def _on_unmatched(scores: Scores, judgments: Judgments) -> Iterator[Finding]:
    if judgments.judges and len(units := judgments.unmatched):
        examples = list(map(quoted, units["item"].unique()[:3]))
        finding = unmatched_labels(len(units), scores.pool.wording.unit, examples)
        detail = f"Such as {listing(examples)}. They count as units of their own, with no judge's answer."
        yield Finding(finding.headline, detail, finding.tone, finding.check)
    if judgments.unlisted:
        detail = f"Such as {listing(map(quoted, judgments.unlisted[:3]))}. They count for no system."
        yield Finding(
            f"Judged, but not in the table of texts: {len(judgments.unlisted):,}.", detail, "warning", "unlisted"
        )
