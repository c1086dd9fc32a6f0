"""Finding the verdict in a reply's text."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_DRESS = r"""[\s*_`"'“”‘’\[\](){}<>#$]{0,12}"""  # Markdown, quotes and brackets around a label
_QUOTED = re.compile(
    r'"(?:[^"\\\n]|\\.){0,2000}"|“[^“”\n]{0,2000}”|`[^`\n]{1,2000}`|(?<!\w)\'[^\'\n]{0,200}\'|^>.*', re.M
)
_OPENS_SENTENCE = re.compile(r"(?:^|[\n.!?,{])\W*(?:(?:my|the|final|overall|so)\W+)*\Z", re.I)
_REFUSAL = re.compile(
    r"\bI(?: am|['’]m)? (?:sorry|cannot|can['’]?t|unable|not able|won['’]t|apologi[sz]e)", re.I
)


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
    if not answer.strip():
        raise NoVerdict("the reply is empty")
    grammar = _grammar(tuple(labels), cue)
    match = grammar.conclusion(_without_quotations(answer, grammar), cut)
    if match is None and cut:
        raise NoVerdict("the reply reached max_tokens first")
    if match is None:
        raise NoVerdict("a refusal" if _REFUSAL.search(answer[:300]) else "the reply holds no label")
    position = start + match.start("label")
    for hidden in _INVISIBLE.finditer(text, start):
        position += hidden.start() <= position
    return Found(labels[next(i for i in range(len(labels)) if match[f"_{i}"])], position)


class _Grammar:
    """The ways to state one set of labels, from the most explicit to the least."""

    def __init__(self, labels: tuple[str, ...], cue: str) -> None:
        longest_first = sorted(enumerate(labels), key=lambda pair: -len(pair[1]))
        choice = "|".join(f"(?P<_{i}>{re.escape(label)})" for i, label in longest_first)
        plain = "|".join(re.escape(label) for _, label in longest_first)
        hedge = rf"[ *]{{0,4}}(?:/|\bor\b|\band\b|&)[ *]{{0,4}}(?:response )?(?:{plain})(?!\w)"
        if all(label.isdigit() for label in labels):  # 4, 4.0 and 4/5, but not 4.5, 3-4 or 4/10
            top = max(labels, key=int)
            hedge = rf"[.,]0*[1-9]| ?(?:[-–]|to|or) ?\d| ?(?:/|out of) ?(?!{top}\b)\d"
        # "A close call" starts with an article, and "A is better" with a label.
        article = r"(?<=\ba) (?!(?:is|was|has|wins|because|since|as|seems|provides|follows)\b)[a-z]"
        label = rf"(?<![^\W_])(?P<label>{choice})(?![^\W_]|{hedge}|{article})"
        named = rf"(?:(?:response|assistant|output|answer|option)[ _]{_DRESS})?{label}"
        word = re.escape(cue.strip(" :")) or "verdict"

        def pattern(source: str) -> re.Pattern[str]:
            return re.compile(source, re.I)

        self.cue = pattern(rf"(?<![^\W_]){word}[*_\"' ]{{0,4}}[:=：]")
        self.after_cue = pattern(_DRESS + named)
        self.whole = pattern(rf"{_DRESS}(?:{word}:{_DRESS})?{named}[\W_]*\Z")
        self.bracketed = pattern(rf"(?=\[\[)(?:\[\[)?{label}(?:\]\]|(?<=\]\]))")
        better = r"(?:is|was) (?:(?:the|a|slightly|clearly|much) ){0,3}(?:better|best|winner|preferred)"
        self.statements = (
            self.bracketed,
            pattern(rf"\b(?:{word}|answer|rating|winner|choice)[*_\"']{{0,3}}(?: is:?| of|:){_DRESS}{named}"),
            pattern(rf"{label}[*_)]{{0,3}} {better}\b"),
            pattern(rf"(?m:^)[ *_`#]{{0,8}}{named}(?:/\d+)?[ *_`.\r]{{0,8}}(?m:$)"),
            pattern(rf"\A{_DRESS}{named}(?:/\d+)?[*_]{{0,3}}(?: ?[(,:–—-]|\.\s(?!.*\n\s*2\.))"),
        )

    def conclusion(self, answer: str, cut: bool) -> re.Match[str] | None:
        if cues := list(self.cue.finditer(answer)):
            opening = [c for c in cues if _OPENS_SENTENCE.search(answer, max(0, c.start() - 40), c.start())]
            end = (opening or cues)[-1].end()
            if match := self.after_cue.match(answer, end) or self.bracketed.search(answer, end):
                return match
            raise NoVerdict("what follows the cue is not one of the labels")
        for statement in [self.bracketed] if cut else self.statements:
            if matches := list(statement.finditer(answer)):
                return matches[-1]
        return self.whole.match(answer)


_grammar = functools.lru_cache(maxsize=64)(_Grammar)


def _without_quotations(answer: str, grammar: _Grammar) -> str:
    """Blank out the quoted passages that hold a verdict, unless the reply is nothing else."""
    if grammar.whole.match(answer):
        return answer

    def blank(quoted: re.Match[str]) -> str:
        holds_verdict = grammar.cue.search(quoted[0]) or grammar.bracketed.search(quoted[0])
        introduced = (
            answer[max(0, quoted.start() - 12) : quoted.start()].rstrip().endswith(("verdict is", "is:"))
        )
        return " " * len(quoted[0]) if holds_verdict and not introduced else quoted[0]

    return _QUOTED.sub(blank, answer)
