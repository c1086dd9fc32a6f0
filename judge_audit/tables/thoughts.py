"""Where a model's thinking ends and its answer begins, by each family's own markers."""

import re
from typing import NamedTuple


class Thought(NamedTuple):
    opening: str
    closing: str


THINK = Thought("<think>", "</think>")
HARMONY = Thought("<|channel|>analysis<|message|>", "<|channel|>final<|message|>")  # gpt-oss
THOUGHTS = (
    THINK,
    HARMONY,
    Thought("[THINK]", "[/THINK]"),  # Mistral
    Thought("<|channel>", "<channel|>"),  # Gemma 4
    Thought("<seed:think>", "</seed:think>"),
    Thought("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    Thought("◁think▷", "◁/think▷"),  # Kimi
    Thought("<thinking>", "</thinking>"),
    Thought("<thought>", "</thought>"),  # EXAONE, and Gemini's compatible API
)
# A server that strips special tokens leaves only the channels' names. Gemma 4's thought then has no visible end.
_BARE_OPENING = re.compile(r"\s*(?:analysis(?![ :])|thought\n)")
_BARE_CLOSING = "assistantfinal"
_MARKERS = re.compile(
    "|".join(re.escape(marker) for thought in THOUGHTS for marker in thought)
    + r"|<\|start\|>assistant|<\|[A-Za-z_]+\|>|(?<=<\|channel>)thought"
)


def answer_start(text: str) -> int | None:
    """Where the answer begins, or None if the thinking never ended.

    >>> answer_start("[THINK]A[/THINK]B"), answer_start("B"), answer_start("<think>A")
    (16, 0, None)
    """
    closings = [*(thought.closing for thought in THOUGHTS), _BARE_CLOSING]
    start = max((text.rfind(closing) + len(closing) for closing in closings if closing in text), default=0)
    still_open = any(thought.opening in text[start:] for thought in THOUGHTS) or "<|channel|>" in text[start:]
    return None if still_open or (not start and _BARE_OPENING.match(text)) else start


def without_markers(text: str) -> str:
    """The text as a person would read it."""
    if _BARE_CLOSING in text:
        text = text.removeprefix("analysis").replace(_BARE_CLOSING, "\n\n")
    return re.sub(r"\n{3,}", "\n\n", _MARKERS.sub("\n\n", text)).strip()


def left_open(prompt_end: str) -> Thought | None:
    """The thought that a chat template begins for the model, given how the rendered prompt ends."""
    return next((thought for thought in THOUGHTS if prompt_end.rstrip().endswith(thought.opening)), None)


def to_answer(prompt_end: str) -> str:
    """What to write after the prompt so that the model's next words are its answer, and no thought."""
    if prompt_end.endswith("<|start|>assistant"):  # each of gpt-oss's messages must name its channel
        return HARMONY.closing
    thought = left_open(prompt_end)
    return f"\n{thought.closing}\n\n" if thought else ""
