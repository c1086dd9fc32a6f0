"""What passes between protocols and engines: a call, and its reply."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from judge_audit.judges.replies import NoVerdict, find_verdict

# With less probability than this on all labels together, the judge was about to say something else.
LEAST_MASS = 0.01


@dataclass(frozen=True)
class Call:
    """One question to a judge. With no labels, it asks for free text."""

    prompt: str
    labels: tuple[str, ...] = ()
    cue: str = ""  # what the verdict follows, such as "Verdict:"
    reasoning: bool = False
    run: int = 0
    retry: bool = False

    @property
    def writes(self) -> bool:
        """Whether the judge is asked to write more than a label."""
        return self.reasoning or not self.labels


@dataclass(frozen=True)
class Reply:
    """A judge's answer. `probabilities` are the labels' own, and may sum to less than one."""

    text: str = ""
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    cut: bool = False
    revision: str | None = None
    in_tokens: int = 0
    out_tokens: int = 0
    answered: bool = True  # if not, nothing is paid or stored


class NotAnswered(Exception):
    """The judge gave no reply. The message starts with the kind of failure and a colon."""


# Kinds of failure that a rerun may cure.
UNAVAILABLE, CAPPED = "unavailable", "capped"
TOO_LONG = "too long"


def decide(call: Call, text: str | None, probabilities: Mapping[str, float], *, cut: bool = False) -> Reply:
    """The most probable label where there are probabilities, or else the label that the text states."""
    known = {label: p for label, p in probabilities.items() if math.isfinite(p) and p >= 0}
    if sum(known.values()) >= LEAST_MASS:
        return Reply(text or "", max(known, key=known.__getitem__), known, cut=cut)
    if not call.labels:
        return Reply(text or "", cut=cut)
    if text is None:
        return Reply(failure="no verdict: the judge gave the labels next to no probability")
    try:
        return Reply(text, find_verdict(text, call.labels, call.cue, cut=cut).label, cut=cut)
    except NoVerdict as reason:
        return Reply(text, failure=f"no verdict: {reason}", cut=cut)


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
