"""What passes between protocols and engines: a call, and its reply."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from judge_audit.tables.replies import Found, NoVerdict, find_verdict, json_field
from judge_audit.tables.thoughts import without_markers

LEAST_MASS = 0.1
"""With no more probability than this on all labels together, the judge was about to say something else."""
ROUNDING = 1e-3
"""How far past 1 a probability may lie, or past 0 its logarithm."""
_QUOTE = 200  # characters of a reply that its failure shows
_LATER_FIELDS = ("system", "field", "chat", "states", "question", "answers", "head")


@dataclass(frozen=True)
class Call:
    """One question to a judge. With no labels, it asks for free text."""

    prompt: str
    labels: tuple[str, ...] = ()
    cue: str = ""  # what the verdict follows, such as "Verdict:"
    reasoning: bool = False
    run: int = 0
    retry: bool = False
    system: str = ""
    field: str = ""  # the field that holds the verdict, where the reply is JSON
    chat: tuple[tuple[str, str], ...] = ()
    """For a judge that scores: the roles and texts of the turns that `prompt`, the response to score, answers."""
    states: tuple[str, ...] = ()
    """For a backbone: the arrays wanted of the response, from `states.py`, in place of a reply."""
    question: str = ""  # what a backbone is asked after the response
    answers: tuple[str, ...] = ()
    head: int = 0
    """For a learned judge: which of its heads answers, counted from 1. With 0, all do together."""

    @property
    def writes(self) -> bool:
        """Whether the judge is asked to write more than a label."""
        return self.reasoning or not self.labels

    @property
    def opening(self) -> str:
        """How a reply is begun for the judge, so that a label comes next."""
        if not self.field:
            return self.cue
        is_bare = all(label.isdecimal() or label in ("true", "false") for label in self.labels)
        return f"{{{json.dumps(self.field, ensure_ascii=False)}:" + ("" if is_bare else ' "')

    @property
    def spaced(self) -> bool:
        """Whether a space stands between the opening and the label."""
        return bool(self.opening) and not self.opening.endswith('"')

    @property
    def messages(self) -> list[dict[str, str]]:
        turns = [*[("system", self.system)] * bool(self.system), ("user", self.prompt)]
        return [{"role": role, "content": text} for role, text in turns]

    @property
    def text(self) -> str:
        """All that the judge reads, for a model with no system role and for counting."""
        return "\n\n".join(filter(None, [self.system, *(text for _, text in self.chat), self.prompt]))

    def key_parts(self) -> dict[str, Any]:
        """What tells this call from any other. Fields that are not in use leave stored keys as they are."""
        return {name: value for name, value in vars(self).items() if value or name not in _LATER_FIELDS}

    def verdict_in(self, text: str, cut: bool = False) -> Found:
        if cut and self.reasoning:  # whatever it has said so far may be a draft
            raise NoVerdict("the reply reached max_tokens first")
        return find_verdict(text, self.labels, self.cue, field=self.field, cut=cut)

    def schema(self) -> dict[str, Any]:
        """The JSON schema of a reply that holds one label and nothing else."""
        name = json_field(self.cue, self.field)
        label = {"type": "string", "enum": list(self.labels)}
        return {"type": "object", "properties": {name: label}, "required": [name], "additionalProperties": False}


@dataclass(frozen=True)
class Reply:
    """A judge's answer. `probabilities` are the labels' own, and may sum to less than one."""

    text: str = ""
    label: str | None = None
    probabilities: dict[str, float] = dataclasses.field(default_factory=dict)
    failure: str | None = None
    cut: bool = False
    revision: str | None = None
    in_tokens: int = 0
    out_tokens: int = 0
    answered: bool = True  # if not, nothing is stored
    read_at: int | None = None
    """The place in `text` where the probabilities were read."""
    logits: dict[str, float] = dataclasses.field(default_factory=dict)
    """A reward model's or a classifier's outputs, by the names of its classes."""
    states: dict[str, str] = dataclasses.field(default_factory=dict)
    """A backbone's arrays, packed."""
    note: str = ""
    counted: bool = False
    """Whether `in_tokens` is the count of a server that might shorten a prompt without saying so."""


class NotAnswered(Exception):
    """The judge gave no reply. The message starts with the kind of failure and a colon.

    Args:
        billable: Whether the request may be paid for all the same, so that it counts toward the caps.
        wait: Where another try may succeed, the seconds that the server asked to wait first, or 0.
    """

    def __init__(self, message: str, *, billable: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.billable, self.wait = billable, wait


# Kinds of failure that a rerun may cure.
UNAVAILABLE, CAPPED = "unavailable", "capped"
TOO_LONG = "too long"


def decide(call: Call, text: str, probabilities: Mapping[str, float], *, cut: bool = False) -> Reply:
    """The verdict of a written reply. `probabilities` are those at the place where its text states the label."""
    if not call.labels:
        return Reply(text, cut=cut)
    try:
        found = call.verdict_in(text, cut)
    except NoVerdict as reason:
        return Reply(text, failure=no_verdict(str(reason), text), cut=cut)
    likeliest = decide_unwritten(probabilities)
    return Reply(text, likeliest.label or found.label, likeliest.probabilities, cut=cut, read_at=found.start)


def decide_unwritten(probabilities: Mapping[str, float], instead: str = "") -> Reply:
    """The most probable label after the cue. `instead` is what the judge wrote there, for a failure to quote."""
    if not all(0 <= p <= 1 + ROUNDING for p in probabilities.values()):
        return Reply(failure="no verdict: what came back for the labels are not probabilities")
    if sum(probabilities.values()) <= LEAST_MASS + 1e-9:
        return Reply(failure=no_verdict("the judge gave the labels next to no probability", instead))
    return Reply("", max(probabilities, key=probabilities.__getitem__), dict(probabilities))


def decide_scored(logits: Mapping[str, float]) -> Reply:
    """A reward model's reply."""
    if not logits or not all(map(math.isfinite, logits.values())):
        return Reply(failure="no verdict: the score is not a finite number")
    return Reply(logits=dict(logits))


def read_again(call: Call, stored: Reply) -> Reply:
    """A stored reply under today's rule. Its probabilities are kept only if they belong to the verdict now read."""
    if not call.labels or not (stored.text or stored.probabilities):
        return stored
    if not stored.text:
        fresh = decide_unwritten(stored.probabilities)
    else:
        fresh = decide(call, stored.text, {}, cut=stored.cut)
        if fresh.label == stored.label if stored.read_at is None else fresh.read_at == stored.read_at:
            fresh = decide(call, stored.text, stored.probabilities, cut=stored.cut)
    return replace(stored, label=fresh.label, probabilities=fresh.probabilities, failure=fresh.failure)


def no_verdict(reason: str, text: str) -> str:
    """A row's failure. It quotes the reply, or the end of a long one."""
    if not (said := " ".join(without_markers(text).split())):
        return f"no verdict: {reason}"
    return f'no verdict: {reason}. The reply: "{"…" * (len(said) > _QUOTE)}{storable(said[-_QUOTE:])}"'


def storable(text: str) -> str:
    """A model's text without what no table or database can hold: NULs and halves of surrogate pairs."""
    return text.encode(errors="replace").decode().replace("\0", "")


def rough_tokens(text: str) -> int:
    """A guess at the number of tokens, for where there is no tokenizer."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def failure_of(error: Exception) -> str:
    """The `failure` of a row for which the user's own code raised."""
    return f"{UNAVAILABLE}: {type(error).__name__}: {_without_keys(str(error))}"


def _without_keys(message: str) -> str:
    """The error goes into the table, and clients' errors often repeat the key."""
    message = re.sub(r"[\w-]{20,}|(?<=[=:])[\w-]{8,}", "[hidden]", message)
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", name):
            message = message.replace(value, "[hidden]")
    return message[:200]
