"""Is the learned judge better than what the user has?"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from judge_audit.audit.labels import AFTER_CROSS_VALIDATION, LabelledUnits
from judge_audit.audit.panel.checks.answer import unsaid
from judge_audit.errors import listing
from judge_audit.learning.examination import Examination
from judge_audit.learning.trial import LEARNED, LENGTH, WORDS
from judge_audit.measure.shares import TAIL
from judge_audit.report import Block, Check, Finding, Grid, Tone, count, readable, with_interval
from judge_audit.report.words import records

Advice = Literal["use", "no better", "worse", "fails", "unproven"]
_COLUMNS = ["dimension", "against", "units", "learned", "other", "lead", "lead_low", "lead_high", "verdict"]
_MOST_PLOTS, _MOST_ROWS = 4, 14
_NEAR_CHANCE = 0.1


class Advised(NamedTuple):
    labels: LabelledUnits
    advice: Advice
    rival: Any
    """The row of the leads on which the advice rests, if there is one."""


def check(exam: Examination) -> Check:
    advised, table = exam.measured(advice_by_dimension), exam.measured(leads)
    tables = {"findings": exam.figures.drop(columns="record"), "leads": table} if advised else {}
    return Check(
        "Agreement with the humans, on sources that it did not learn from",
        list(_findings(exam, advised)),
        figures={"advice": {each.labels.dimension: each.advice for each in advised}},
        tables=tables,
        objects={"statuses": exam.figures, "leads": table},
        evidence=lambda: _evidence(exam, table) if advised else (),
    )


def leads(exam: Examination) -> pd.DataFrame:
    """The learned judge against each recorded judge and each baseline, on the units that both answered.

    "Better" is only acted on where it holds against every rival, so it shares its 2.5% among the dimensions alone.
    One "worse" is enough, so that is shared among the rivals too.
    """
    rivals, rows = [*exam.recorded, *(name for name in (LENGTH, WORDS) if name in exam.answers)], []
    for labels, rival in ((labels, rival) for labels in exam.labels for rival in rivals):
        own, other = exam.scores(labels, LEARNED), exam.scores(labels, rival)
        if lead := exam.lead(labels, own, other):
            tail, further = TAIL / len(exam.labels), AFTER_CROSS_VALIDATION * (rival in exam.recorded)
            is_better, is_worse = lead.bounds(tail)[0] > 0, lead.bounds(tail / len(rivals), further)[1] < 0
            verdict = "better" if is_better else "worse" if is_worse else "not clear"
            figures = lead.new, lead.old, lead.new - lead.old, *lead.bounds(TAIL, further)
            rows.append((labels.dimension, rival, int(np.sum(~np.isnan(own + other))), *figures, verdict))
    return pd.DataFrame(rows, columns=_COLUMNS)


def advice_by_dimension(exam: Examination) -> list[Advised]:
    return [_advised(exam, labels) for labels in exam.labels]


def _advised(exam: Examination, labels: LabelledUnits) -> Advised:
    """It must surely beat every recorded judge, and length alone. With no judge to beat, it must pass the audit."""
    table, status = exam.measured(leads), exam.row(labels, LEARNED).status
    table = table[(table["dimension"] == labels.dimension) & (table["against"] != WORDS)].sort_values("lead")
    judges = table[table["against"] != LENGTH]
    worse, unbeaten = judges[judges["verdict"] == "worse"], table[table["verdict"] != "better"]
    if len(worse):
        return Advised(labels, "worse", next(records(worse)))
    if len(unbeaten) and (len(judges) or status == "pass"):
        return Advised(labels, "no better", next(records(unbeaten)))
    closest = next(records(judges), None)
    if status == "fail":
        return Advised(labels, "fails", closest)
    is_proven = status == "pass" or (closest is not None and status == "inconclusive")
    return Advised(labels, "use" if is_proven else "unproven", closest)


def _findings(exam: Examination, advised: list[Advised]) -> Iterator[Finding]:
    for advice in ("use", "no better", "unproven", "fails", "worse"):
        if own := [each for each in advised if each.advice == advice]:
            where = f" on {listing([each.labels.dimension for each in own], 4)}" * (len(advised) > 1)
            headline, tone = _headline(exam, own, where)
            detail = " ".join(_detail(exam, each, len(own) == 1) for each in own[:4])
            if advice == "no better" and all(each.rival.against != LENGTH for each in own):
                detail += " It may still be cheaper, and `route fit` can combine it with your judges."
            yield Finding(headline, detail, tone)


def _headline(exam: Examination, advised: list[Advised], where: str) -> tuple[str, Tone]:
    rivals = listing(dict.fromkeys(each.rival.against for each in advised if each.rival), 3)
    compared = exam.measured(leads).query("against in @exam.recorded")["against"].unique()
    beaten = listing(compared, 2) if len(compared) <= 2 else "every recorded judge that it was compared with"
    why = f"it agrees with your humans better than {beaten}" if all(each.rival for each in advised) else "it passes"
    headlines: dict[Advice, tuple[str, Tone]] = {
        "use": (f"Use the learned judge{where}: {why}.", "good"),
        "no better": (f"Do not switch to the learned judge{where}: it is not clearly better than {rivals}.", "warning"),
        "worse": (f"Do not use the learned judge{where}: it is worse than {rivals}.", "bad"),
        "fails": (f"Do not rely on the learned judge{where}: it fails the audit.", "bad"),
        "unproven": (f"Do not rely on the learned judge{where} yet: it has not passed the audit.", "warning"),
    }
    return headlines[advised[0].advice]


def _detail(exam: Examination, advised: Advised, is_alone: bool) -> str:
    """Its record, its lead over the rival that matters, and why it has not passed, if it has not."""
    labels, advice, rival = advised
    own = exam.row(labels, LEARNED)
    # Heads that have learned nothing differ widely in what they catch, so their record says little of their mean.
    record = "It may be little better than chance." if own.agreement_low <= _NEAR_CHANCE else own.record
    sentences = [record if is_alone else f"On {labels.dimension},"]
    if rival is not None:
        lead = with_interval(rival.lead, rival.lead_low, rival.lead_high, "+z.2f")
        sentences.append(
            f"{'Over' if is_alone else 'over'} the {count(rival.units, 'unit')} that both answered, its agreement is "
            f"{rival.learned:z.2f} and that of {rival.against} {rival.other:z.2f}: a lead of {lead}."
        )
    elif not is_alone:
        sentences.append(f"its agreement is {with_interval(own.agreement, own.agreement_low, own.agreement_high)}.")
    if advice == "use" and own.status != "pass":
        sentences.append("It has not passed the audit yet.")
    if is_alone and own.status != "pass" and advice not in ("worse", "no better"):
        sentences.append(unsaid(own, record))
    return " ".join(sentences)


def _evidence(exam: Examination, table: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    yield (
        "The sources are split into five folds. Each fold is answered by a head that was chosen, fitted and calibrated "
        "on the other four. The backbone's own answer, length and words get heads in the same way."
    )
    for labels in exam.labels[:_MOST_PLOTS]:
        rows = leading_rows(exam, labels, _MOST_ROWS)
        series = {"agreement": (rows["agreement"], rows["agreement_low"], rows["agreement_high"])}
        caption = f"Agreement with one human{exam.on(labels)}, with 95% intervals. The dashes mark the bar."
        yield plots.intervals(list(rows["judge"]), series, caption, x="kappa", marks=[exam.audited.bar], span=(0,))
    caption = "The learned judge's lead in agreement, with its 95% interval. Verdicts allow for the number of rows."
    shown = exam.audited.shown(table.sort_values(["dimension", "lead"]))
    yield Grid(readable(shown, {"lead": "+z.2f"}), caption, most_rows=40)


def leading_rows(exam: Examination, labels: LabelledUnits, most: int) -> pd.DataFrame:
    """A dimension's figures, the best first: those of the learned judge and its stand-ins, and the best recorded."""
    rows = exam.figures[exam.figures["dimension"] == labels.dimension].sort_values("agreement", ascending=False)
    is_ours = rows["judge"].isin(exam.answers)
    return rows[is_ours | ((~is_ours).cumsum() <= most - is_ours.sum())]
