"""Labels' probabilities from the few likeliest tokens that a chat server lists at each step."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

MISSING = -9999  # what servers send for a log-probability that they did not compute
_DRESS = " \t\r\n*_`\"'[(.,:)]\u200b"

Step = Mapping[str, Any]  # token, and top_logprobs: a list of token and logprob


def label_probabilities(steps: Sequence[Step], start: int, labels: Sequence[str]) -> dict[str, float]:
    """The labels' probabilities at the character `start` of the steps' joined tokens.

    Spellings of one label add up. A label of several tokens is followed along the tokens that were written.
    A token that was not written, and could begin several labels (`1` on a scale to 10), counts for none.
    """
    names = {_bare(label): label for label in labels}
    while steps and start >= len(steps[0]["token"]):
        start, steps = start - len(steps[0]["token"]), steps[1:]
    lead = steps[0]["token"][:start].strip(_DRESS) if steps else ""
    totals: dict[str, float] = defaultdict(float)
    written, reach = "", 1.0
    for place, step in enumerate(steps):
        onward = 0.0
        for choice in step.get("top_logprobs") or ():
            if choice["logprob"] is None or not MISSING < choice["logprob"] <= 1e-3:
                continue
            text = (written + choice["token"]).lstrip(_DRESS).removeprefix(lead)
            p, begun = reach * math.exp(choice["logprob"]), _begun_by(text, names)
            if len(begun) == 1:
                totals[begun[0]] += p
            elif begun and choice["token"] == step["token"]:
                onward = p
        written, reach = written + step["token"], onward
        if place + 1 == len(steps) and reach and _bare(written) in names:  # the reply ends on `1`
            totals[names[_bare(written)]] += reach
        if not reach:
            break
    return dict(totals)


def _begun_by(text: str, names: dict[str, str]) -> list[str]:
    """The labels that the text is, or may yet become. `1` may become `10`, but `1.` and `1/` may not."""
    opening = text.lstrip(_DRESS).casefold()
    if begun := [label for name, label in names.items() if name.startswith(opening)]:
        return begun
    ended = _bare(re.sub(r"(?<=\d)/.*", "", text))
    return [names[ended]] if ended in names else []


def _bare(text: str) -> str:
    return text.strip(_DRESS).casefold()
