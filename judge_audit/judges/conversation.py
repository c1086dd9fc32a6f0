"""A pair's earlier turns, as each kind of prompt may see them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from judge_audit.errors import InputError


class Turn(NamedTuple):
    speaker: str
    text: str


def text_of(cell: object) -> str:
    """A table's cell as text. A blank is the empty string."""
    return "" if cell is None or str(cell) == "<NA>" or cell != cell else str(cell)


def turns(history: Any, speakers: Mapping[str, str]) -> list[Turn]:
    """The turns that both sides share, and those of the sides in `speakers`, under the names given there.

    History is a list of chat messages, or of turns with a `prompt`, a `response_a` and a `response_b`.

    >>> turns([{"prompt": "Hi", "response_a": "Hello", "response_b": "Yo"}], {"b": "assistant"})
    [Turn(speaker='user', text='Hi'), Turn(speaker='assistant', text='Yo')]
    """
    if isinstance(history, str | Mapping):
        history = [history] if history else []
    shown = []
    for turn in history if hasattr(history, "__iter__") else ():
        if isinstance(turn, Mapping) and turn.get("role") and turn.get("content") is not None:
            shown.append(Turn(text_of(turn["role"]), text_of(turn["content"])))
        elif isinstance(turn, Mapping) and turn.get("prompt") is not None:
            shown.append(Turn("user", text_of(turn["prompt"])))
            if turn.get("response") is not None:
                shown.append(Turn("assistant", text_of(turn["response"])))
            own = {name: turn.get(f"response_{side}") for side, name in speakers.items()}
            shown += [Turn(name, text_of(text)) for name, text in own.items() if text is not None]
        else:
            raise InputError(
                "Each turn of a pair's history needs role and content, or prompt, response_a and response_b."
            )
    return shown


def with_usable_history(pairs: pd.DataFrame) -> pd.DataFrame:
    """The same pairs. A bad history is refused here, before any call is paid for."""
    for history in pairs.get("history", ()):
        turns(history, {})
    return pairs
