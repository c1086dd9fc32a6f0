"""Labels' probabilities from the few likeliest tokens that a chat server lists at each step."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from judge_audit.judges.calls import ROUNDING

MISSING = -9999  # what servers send for a log-probability that they did not compute
_DRESS = " \t\r\n*_`\"'[(.,:)]\u200b"

Step = Mapping[str, Any]  # token, and top_logprobs: a list of token and logprob


def label_probabilities(steps: Sequence[Step], start: int, labels: Sequence[str]) -> dict[str, float]:
    """The labels' probabilities at the character `start` of the steps' joined tokens.

    Spellings of one label add up. A label of several tokens is followed along the tokens that were written.
    A token that was not written, and could begin several labels (`1` on a scale to 10), counts for none.
    A list with NaN or a positive number in it holds no probabilities, so then there are none.
    """
    names = {_bare(label): label for label in labels}
    while steps and start >= len(steps[0]["token"]):
        start, steps = start - len(steps[0]["token"]), steps[1:]
    lead = steps[0]["token"][:start].strip(_DRESS) if steps else ""
    totals: dict[str, float] = defaultdict(float)
    written, reach = "", 1.0
    for place, step in enumerate(steps):
        if (choices := _choices(step)) is None:
            return {}
        onward, goes_on = 0.0, place + 1 < len(steps)
        for token, share in choices:
            text = (written + token).lstrip(_DRESS).removeprefix(lead)
            p, begun = reach * share, _begun_by(text, names)
            is_written = token == step["token"]
            if is_written and begun and (len(begun) > 1 or (goes_on and _bare(text) not in names)):
                onward = p  # the next token tells which label it is, if any
            elif len(begun) == 1:
                is_unfinished = is_written and goes_on and text[-1:].isdigit()
                totals[begun[0]] += p * (1 - _digit_next(steps[place + 1])) if is_unfinished else p
        written, reach = written + step["token"], onward
        if place + 1 == len(steps) and reach and _bare(written) in names:  # the reply ends on `1`
            totals[names[_bare(written)]] += reach
        if not reach:
            break
    return dict(totals)


def _choices(step: Step) -> list[tuple[str, float]] | None:
    """The listed tokens with their probabilities, or None if the numbers cannot be log-probabilities."""
    listed = [
        (each["token"], each["logprob"]) for each in step.get("top_logprobs") or () if each["logprob"] is not None
    ]
    if not all(logprob <= ROUNDING for _, logprob in listed):
        return None
    choices = [(token, math.exp(logprob)) for token, logprob in listed if logprob > MISSING]
    return choices if sum(share for _, share in choices) <= 1.02 else None


def _digit_next(step: Step) -> float:
    """The chance that a number goes on, and so is another number."""
    return min(sum(share for token, share in _choices(step) or () if token[:1].isdigit()), 1.0)


def _begun_by(text: str, names: dict[str, str]) -> list[str]:
    """The labels that the text is, or may yet become. `1` may become `10`, but `1.` and `1/` may not."""
    opening = text.lstrip(_DRESS).casefold()
    if begun := [label for name, label in names.items() if name.startswith(opening)]:
        return begun
    ended = _bare(re.sub(r"(?<=\d)/.*", "", text))
    return [names[ended]] if ended in names else []


def _bare(text: str) -> str:
    return text.strip(_DRESS).casefold()
