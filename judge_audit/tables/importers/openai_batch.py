"""The output of OpenAI's Batch API, where each request asked a judge about the item or pair in its `custom_id`."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import pandas as pd

from judge_audit.errors import InputError, option
from judge_audit.tables.importers.collected import Collected
from judge_audit.tables.importers.layout import Layout, add_scores
from judge_audit.tables.nested import Nested
from judge_audit.tables.numbers import WORDS
from judge_audit.tables.replies import NoVerdict, find_verdict
from judge_audit.tables.sheet import quoted

PATTERNS = ("*.jsonl",)
OPTIONS = ("model", "metric", "score")

LAYOUT = Layout(
    {
        "id": "id",
        "item": "custom_id",
        "rater": "response.body.model",
        "status": "response.status_code",
        "explanation": ("response.body.choices.0.message.content", "response.body.output.-1.content.0.text"),
        "ending": ("response.body.choices.0.finish_reason", "response.body.incomplete_details.reason"),
        "failure": ("error.message", "response.body.error.message", "response.body.choices.0.message.refusal"),
    }
)
_CUES = ("Score:", "Rating:", "Verdict:", "Grade:", "Label:", "[RESULT]")
_SIDES = {"A": "a", "B": "b", "Tie": "tie"}
_TRIED = 200


class ReplyReading(NamedTuple):
    """One way in which a judge may have been asked to answer."""

    cue: str
    labels: dict[str, str]
    """What each label stands for. With none, any number will do."""

    def of(self, reply: str, is_cut: bool = False) -> str:
        labels = self.labels or {number: number for number in re.findall(r"-?\d+(?:\.\d+)?", reply)[-20:] or "0"}
        return labels[find_verdict(reply, list(labels), self.cue, cut=is_cut).label]

    def count(self, replies: Sequence[str]) -> int:
        return sum(self.attempt(reply, False)[0] is not None for reply in replies)

    def attempt(self, reply: str, is_cut: bool) -> tuple[str | None, str | None]:
        """The answer, or why there is none."""
        try:
            return self.of(reply, is_cut), None
        except NoVerdict as why:
            return None, str(why)


def gather(export: Nested, collected: Collected) -> None:
    rows = LAYOUT.read(export, collected)
    is_refused = rows["status"].notna() & (rows["status"] != "200")
    rows["failure"] = rows["failure"].fillna(("the request got the status " + rows["status"]).where(is_refused))
    if (models := rows["rater"].dropna()).nunique() == 1:  # a failed request does not name its model
        rows["rater"] = models.iloc[0]
    answered = rows["failure"].isna()
    replies, is_cut = rows["explanation"].fillna(""), rows["ending"].isin(["length", "max_output_tokens"])
    reading = _best_reading(replies[answered].tolist()[:_TRIED], export, collected)
    attempts = pd.DataFrame(map(reading.attempt, replies, is_cut), rows.index, ["score", "why"], dtype="str")
    rows = rows.assign(score=attempts["score"].where(answered), failure=rows["failure"].fillna(attempts["why"]))
    if "a" not in reading.labels.values():
        return add_scores(rows.assign(dimension=collected.metric or "overall", group="llm"), export, collected)
    collected.note("Each request is taken to have shown `response_a` as A.")
    verdicts = rows.fillna({"rater": collected.model or "judge"})[["item", "rater", "score", "explanation", "failure"]]
    for pair, judge, verdict, explanation, failure in verdicts.to_numpy():
        collected.add("verdicts", pair=pair, backbone=judge, verdict=verdict, explanation=explanation, failure=failure)


def _best_reading(replies: Sequence[str], export: Nested, collected: Collected) -> ReplyReading:
    """The output does not hold the prompt, so the form of answer is the one that fits the most replies."""
    numbers = [{str(n): str(n) for n in range(low, high + 1)} for low, high in ((1, 5), (0, 10), (0, 100))]
    kinds = [*numbers, {}, {word: f"{value:g}" for word, value in WORDS.items()}, _SIDES]
    bracketed = [
        {f"[[{label}]]": value for label, value in each.items()} for each in (numbers[1], _SIDES | {"C": "tie"})
    ]
    if collected.scores:
        kinds, bracketed = [{label: f"{value:g}" for label, value in collected.scores.items()}], []
    cues = [f"{collected.metric}:"] if collected.metric else _CUES
    readings = [ReplyReading(*each) for each in (*product(cues, kinds), *product([""], bracketed))]
    best = max(readings, key=lambda reading: reading.count(replies))
    if replies and not best.count(replies):
        raise InputError(
            f"{export.name}: no reply holds a score or a verdict, such as {quoted(replies[0])}. Import it with "
            f"{option('metric', 'NAME')} for the word or JSON field before the answer, and with "
            f"{option('scores', {'safe': 1}, 'score')} for each label that is a word."
        )
    return best
