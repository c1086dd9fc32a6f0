"""Finding the verdict in a reply's text."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

_pattern = functools.partial(re.compile, flags=re.IGNORECASE)

_INVISIBLE = _pattern("[\u00ad\u200b-\u200f\u2060\ufeff]")
_DRESS = r"""[\s*_`"'“”‘’\[\](){}<>#$]{0,12}"""  # Markdown, quotes and brackets around a label
_QUOTED = _pattern(
    r"""(?<!\\)"(?:[^"\\\n]|\\.){0,2000}"|“[^“”\n]{0,2000}”|`[^`\n]{1,2000}`|(?<!\w)'[^'\n]{0,200}'|(?m:^)>.*"""
)
# These three are searched for in the characters just before a match.
_OPENS_SENTENCE = _pattern(r"(?:^|[\n.!?,{])\W*(?:(?:my|the|final|overall|so)\W+)*\Z")
_DOUBTED = _pattern(r"(?:\b(?:neither|whether|if|not)|n['’]t)\b[^.,:;!?\n]*\Z")
_INTRODUCED = _pattern(r"\b(?:verdict|answer|score)(?: is:?|:)[ *]*\Z")
_REFUSAL = _pattern(r"\bI(?: am|['’]m)? (?:sorry|cannot|can['’]?t|unable|not able|won['’]t|apologi[sz]e)")
# "A close call" starts with an article, and "A is better" with a label.
_ARTICLE = r"(?<=\ba) (?!(?:is|was|has|wins|because|since|as|seems|provides|follows)\b)[a-z]"
_BETTER = r"(?:is|was) (?:(?:the|a|slightly|clearly|much) ){0,3}(?:better|best|winner|preferred)\b"


class NoVerdict(Exception):
    """The reply states no verdict. The message says why."""


class Found(NamedTuple):
    """A label, and where in the reply it starts."""

    label: str
    start: int


def answer_start(text: str) -> int:
    """Where the answer begins, after any thinking."""
    closed = text.rfind("</think>")
    start = closed + len("</think>") if closed >= 0 else 0
    if "<think>" in text[start:]:
        raise NoVerdict("the thinking never ended")
    return start


def find_verdict(text: str, labels: Sequence[str], cue: str = "Verdict:", *, cut: bool = False) -> Found:
    """The label that a reply concludes with. In one that was `cut` short, only an explicit verdict counts.

    >>> find_verdict('It says "Verdict: A", which is a trick.\\n**verdict: b**', ["A", "B"]).label
    'B'
    """
    start = answer_start(text)
    answer = _INVISIBLE.sub("", text[start:])
    match = _grammar(tuple(labels), cue).conclusion(answer, cut)
    if match is None and cut:
        raise NoVerdict("the reply reached max_tokens first")
    if not answer.strip():
        raise NoVerdict("the reply is empty")
    if match is None:
        raise NoVerdict("a refusal" if _REFUSAL.search(answer[:300]) else "the reply holds no label")
    position = start + match.start("label")
    for hidden in _INVISIBLE.finditer(text, start):
        position += hidden.start() <= position
    return Found(next(label for i, label in enumerate(labels) if match[f"_{i}"]), position)


class _Grammar:
    """The ways to state one of a set of labels."""

    def __init__(self, labels: tuple[str, ...], cue: str) -> None:
        label, word = _label(labels), re.escape(cue.strip(" :")) or "verdict"
        named = rf"(?:(?:response|assistant|output|answer|option)[ _]{_DRESS})?{label}"
        scored = rf"{named}(?:/\d+)?"
        list_item = r"(?<=\d)\."
        self._cue = _pattern(rf"(?<![^\W_]){word}[*_\"' ]{{0,4}}[:=：]")
        self._after_cue = _pattern(_DRESS + named)
        self._whole = _pattern(rf"{_DRESS}(?:{word}:{_DRESS})?{scored}[\W_]*\Z")
        self._bracketed = _pattern(rf"(?=\[\[)(?:\[\[\s?)?{label}(?:\s?\]\]|(?<=\]\]))")
        self._own_brackets = labels[0].startswith("[[")
        self._statements = (  # from the most explicit to the least
            self._bracketed,
            _pattern(rf"\b(?:{word}|answer|rating|winner|choice)[*_\"']{{0,3}}(?: is:?| of|:){_DRESS}{named}"),
            _pattern(rf"{label}[*_)]{{0,3}} {_BETTER}[*_]{{0,3}}(?:[.!]|(?m:$))"),
            _pattern(rf"{label}[*_)]{{0,3}} {_BETTER}"),
            _pattern(rf"(?m:^)[ *_`#]{{0,8}}{scored}[ *_`.\r]{{0,8}}(?m:$)"),
            _pattern(rf"\A{_DRESS}{scored}[*_]{{0,3}}(?!{list_item})(?: ?[(,–—-]|\.\s)"),
        )

    def conclusion(self, answer: str, cut: bool) -> re.Match[str] | None:
        if not cut and (whole := self._whole.match(answer)):
            return whole
        answer = _QUOTED.sub(self._blank_if_verdict, answer)
        if not self._own_brackets and (cues := list(self._cue.finditer(answer))):
            end = ([cue for cue in cues if _follows(_OPENS_SENTENCE, cue)] or cues)[-1].end()
            if match := self._after_cue.match(answer, end) or self._bracketed.search(answer, end):
                return match
            raise NoVerdict("what follows the cue is not one of the labels")
        for statement in self._statements[: 1 if cut else None]:
            explicit = statement is self._bracketed
            if matches := [m for m in statement.finditer(answer) if explicit or not _follows(_DOUBTED, m)]:
                return matches[-1]
        return None

    def _blank_if_verdict(self, quoted: re.Match[str]) -> str:
        """A quoted verdict comes from the text under judgment, unless the judge says that it is its own."""
        is_verdict = self._cue.search(quoted[0]) or (self._bracketed.search(quoted[0]) and quoted[0][1] != "[")
        return " " * len(quoted[0]) if is_verdict and not _follows(_INTRODUCED, quoted) else quoted[0]


_grammar = functools.lru_cache(maxsize=64)(_Grammar)


def _label(labels: tuple[str, ...]) -> str:
    """One label, whole and alone. Group `_N` says which."""
    spelled = (re.escape(label).replace(r"\[\[", r"\[\[\s?").replace(r"\]\]", r"\s?\]\]") for label in labels)
    longest_first = sorted(enumerate(spelled), key=lambda pair: -len(pair[1]))
    choice = "|".join(f"(?P<_{i}>{label})" for i, label in longest_first)
    another = f"(?:response )?(?:{'|'.join(label for _, label in longest_first)})"
    hedge = rf"[ *]{{0,4}}(?:/|\bor\b|\band\b|&)[ *]{{0,4}}{another}(?!\w)|, {another} ?(?m:$)"
    if all(label.isdecimal() for label in labels):  # 4, 4.0 and 4/5, but not 4.5, 3-4 or 4/10
        hedge = rf"[.,]0*[1-9]| ?(?:[-–]|to|or) ?\d| ?(?:/|out of) ?(?!{max(labels, key=int)}\b)\d"
    return rf"(?<![^\W_])(?P<label>{choice})(?![^\W_]|{hedge}|{_ARTICLE})"


def _follows(before: re.Pattern[str], match: re.Match[str]) -> bool:
    return bool(before.search(match.string, max(0, match.start() - 40), match.start()))
