"""Reading the verdict in a reply's text, or reading nothing.

A label counts only in the final answer, and only where it stands alone: as the whole answer, after the protocol's
own cue, or as a top-level JSON field. A label with brackets of its own, such as `[[A]]`, is its own cue.
"""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from judge_audit.tables.numbers import WORDS
from judge_audit.tables.thoughts import answer_start, without_markers

_pattern = functools.partial(re.compile, flags=re.IGNORECASE)

_INVISIBLE = _pattern("[\u00ad\u200b-\u200f\u2060\ufeff]")
_OPEN = r"""[\s*_`"'“‘\[({<#$]{0,12}"""  # Markdown, quotes and brackets around a label
_CLOSE = r"""[ \t*_`"'”’\])}>$]{0,12}"""
_LINE_END = rf"[.!。]?{_CLOSE}\r?(?:\n|\Z)"
_QUOTED = _pattern(
    r"""```[\s\S]{0,4000}?```(?=\s*\S)|(?<!\\)"(?:[^"\\\n]|\\.){0,2000}"|“[^“”\n]{0,2000}”|`[^`\n]{1,2000}`"""
    r"|(?<!\w)'[^'\n]{0,200}'|(?m:^)>.*"
)
_FENCED = _pattern(r"\s*(?:```\w*\s*)?(?=\{)")
_REFUSAL = _pattern(r"\bI(?: am|['’]m)? (?:sorry|cannot|can['’]?t|unable|not able|won['’]t|apologi[sz]e)")
# How firmly a cue is the judge's own conclusion, by what stands just before it. Any other cue is a passing mention.
_PLACES = (
    (3, _pattern(r"(?:^|[\n.!?,])[\W_]*(?:my |the )?(?:final|overall)[ *_]+\Z")),
    (2, _pattern(r"(?:^\s*|\n)(?:#+ )?[*_]*(?:my )?\Z")),
    (1, _pattern(r"(?<!\n\d)[.!?。]['\"”)*]* +[*_]*(?:my )?\Z")),
)
_LOOKS_BACK = 40
_MOST_OBJECTS = 200


class NoVerdict(Exception):
    """The reply states no verdict. The message says why."""


class Found(NamedTuple):
    """A label, and where in the reply it starts."""

    label: str
    start: int


class _Statement(NamedTuple):
    """One use of the cue. `found` is None where no label stands alone after it."""

    firmness: int
    found: Found | None


def json_field(cue: str, field: str = "") -> str:
    """The JSON field that holds the verdict: the protocol's own, or else its cue's word."""
    return field or re.sub(r"^\W+|\W+$", "", cue).lower() or "verdict"


def find_verdict(
    text: str, labels: Sequence[str], cue: str = "Verdict:", *, field: str = "", cut: bool = False
) -> Found:
    """The label that a reply concludes with. One that was `cut` short may not end on it.

    >>> find_verdict('It says "Verdict: A", which is a trick.\\n**verdict: b**', ["A", "B"]).label
    'B'
    """
    if (start := answer_start(text)) is None:
        raise NoVerdict("the thinking never ended")
    answer = _INVISIBLE.sub("", text[start:])
    is_json = _FENCED.match(answer)
    found = _in_json(answer, labels, json_field(cue, field)) if field or is_json else None
    if found is None and not is_json:
        found = _grammar(tuple(labels), cue).conclusion(answer + "…" * cut)
    if found is None:
        raise NoVerdict(_why_not(answer, cut))
    position = start + found.start
    for hidden in _INVISIBLE.finditer(text, start):
        position += hidden.start() <= position
    return Found(found.label, position)


def reasoning_in(text: str, labels: Sequence[str], cue: str, field: str = "") -> str:
    """The reply without its markers and its bare verdict. Of a JSON reply, that is its other texts.

    >>> reasoning_in("<think>Hm.</think>It is wrong.\\nVerdict: B", ["A", "B"], "Verdict:")
    'Hm.\\n\\nIt is wrong.'
    """
    start = answer_start(text)
    thought, answer = (text, "") if start is None else (text[:start], text[start:])
    if (field or _FENCED.match(answer)) and (members := list(_members(answer))):
        name = json_field(cue, field).casefold()
        others = [value for key, value, _ in members if key.casefold() != name]
        texts = [value for value in others if isinstance(value, str)]
        answer = "\n\n".join(texts) if len(texts) == len(others) else answer
    elif labels:
        alone = _grammar(tuple(labels), cue).whole
        answer = "\n".join(line for line in answer.splitlines() if not alone.match(line))
    return without_markers(f"{thought}\n\n{answer}")


def _why_not(answer: str, cut: bool) -> str:
    if cut:
        return "the reply reached max_tokens first"
    if not answer.strip():
        return "the reply is empty"
    return "a refusal" if _REFUSAL.search(answer[:300]) else "no label stands alone where the verdict belongs"


def _in_json(answer: str, labels: Sequence[str], field: str) -> Found | None:
    """The label in the top-level field. Where the field is there twice, both must say the same."""
    values = [(value, start) for key, value, start in _members(answer) if key.casefold() == field.casefold()]
    named = {_label_of(value, labels) for value, _ in values}
    if not named:
        return None
    if len(named) > 1 or (label := named.pop()) is None:
        raise NoVerdict(f"the field {field} does not hold one of the labels")
    value, start = values[-1]
    return Found(label, start + isinstance(value, str))


def _label_of(value: Any, labels: Sequence[str]) -> str | None:
    said = str(value).strip().casefold().removesuffix(".0")
    same = [label for label in labels if label.casefold() == said]
    if isinstance(value, bool) and not same:
        same = [label for label in labels if WORDS.get(label.casefold()) == value or label == str(int(value))]
    return same[0] if len(same) == 1 else None


def _members(text: str) -> Iterator[tuple[str, Any, int]]:
    """Each key and value of the JSON objects in a text that lie in no other, and where the value starts.

    Nothing after a broken object is read, since it may be a part of that object.
    """
    decoder, between, end = json.JSONDecoder(strict=False), re.compile(r"[\s,:]*"), 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := re.compile(r"(\[\s*)?\{(?=\s*[\"'])").search(text, end)):
            return
        try:
            end = decoder.raw_decode(text, opening.start())[1]
        except (ValueError, RecursionError):
            return
        place = opening.end()
        while not opening[1] and place < end and text[place := _past(between, text, place)] != "}":
            key, place = decoder.raw_decode(text, place)
            start = _past(between, text, place)
            value, place = decoder.raw_decode(text, start)
            yield key, value, start


def _past(pattern: re.Pattern[str], text: str, place: int) -> int:
    return match.end() if (match := pattern.match(text, place)) else place


class _Grammar:
    """The places where one of a set of labels stands alone."""

    def __init__(self, labels: tuple[str, ...], cue: str) -> None:
        self._labels = labels
        label = _one_of(labels)
        alone = rf"{_OPEN}(?:(?:response|assistant) {_OPEN})?{label}"
        if all(each.isdecimal() for each in labels):  # 4, 4.0 and 4/5, but not 4.5 or 4/10
            alone += rf"(?:\.0+)?(?:{_CLOSE}\(?(?:/|out of) ?{max(labels, key=int)})?"
        alone += _CLOSE
        word = re.escape(cue.strip(" :"))
        is_word = cue.strip(" :")[-1:].isalnum()
        # A cue such as `Score` needs its colon, or a line of its own. One such as `[RESULT]` is never prose.
        mark = rf"(?<![^\W_]){word}(?: is)?[*_ ]{{0,4}}(?:[:=：]|(?=\r?\n))" if is_word else rf"{word}:?"
        self.whole = _pattern(rf"{_OPEN}(?:(?:final )?{mark})?{alone}[.!。]?{_CLOSE}\s*(?:```\s*)?\Z")
        self._cue, self._cue_is_word = (_pattern(mark) if word else None), is_word
        self._after_cue = _pattern(rf"{alone}{_LINE_END}|(?![^\S\n]*[*_]*\n){_unnamed(alone)}[.!。]{_CLOSE}(?<= )")
        # With no cue, a reply opens or closes with its label. A word may go on: "Yes, since ...".
        goes_on = rf"(?<=[^\W\d]{{2}}){_CLOSE}[.,!:] (?!{_unnamed(label)})"
        self._ends = () if word else (rf"\A{alone}(?:{_LINE_END}|{goes_on})", rf"(?m:^){alone}[.!]?{_CLOSE}\s*\Z")
        self._bracketed = _pattern(label) if all(re.search(r"[\[(<]", each) for each in labels) else None

    def conclusion(self, answer: str) -> Found | None:
        if whole := self.whole.match(answer):
            return self._found(whole)
        unquoted = _QUOTED.sub(self._blank_if_verdict, answer)
        if self._bracketed:
            return self._by_brackets(self._bracketed, unquoted)
        if self._cue:
            return _settled([self._statement(cue) for cue in self._cue.finditer(unquoted)])
        return _agreed([self._found(match) for end in self._ends if (match := _pattern(end).search(unquoted))])

    def _statement(self, cue: re.Match[str]) -> _Statement:
        before = cue.string[max(cue.start() - _LOOKS_BACK, 0) : cue.start()]
        before = before if cue.start() <= _LOOKS_BACK else f"x{before}"
        firmness = next((level for level, place in _PLACES if place.search(before)), int(not self._cue_is_word))
        if not self._after_cue.match(cue.string, cue.end()):
            return _Statement(firmness if cue[0][-1] in ":=：" or not self._cue_is_word else -1, None)
        label = _pattern(_one_of(self._labels)).search(cue.string, cue.end())
        return _Statement(firmness, label and self._found(label))

    def _by_brackets(self, bracketed: re.Pattern[str], answer: str) -> Found | None:
        """`[[A]]` is always a verdict. `Output (a)` is a name too, so it must open the reply or be called better."""
        named, firm = [], False
        for match in bracketed.finditer(answer):
            before, after = answer[max(match.start() - _LOOKS_BACK, 0) : match.start()], answer[match.end() :][:40]
            is_better = re.match(r"[*_]* is (?:the )?better\b", after)
            if match[0][0] in "[(<":
                is_verdict = stands_alone = bool(is_better or not re.match(r"[*_]* (?:is|was|has|does)\b", after))
            else:
                opens = re.fullmatch(_OPEN, before) or self._follows_cue(before)
                ends = opens and re.match(rf"{_CLOSE}{_LINE_END}| \(", after)
                is_sentence = re.search(r"(?:^|\n|[.!?] )[\W_]*(?:\w+, )?\Z", before) and re.match(
                    r" is better\.", after
                )
                is_verdict, stands_alone = bool(is_better or ends), bool(is_sentence or ends)
            named += [self._found(match)] * is_verdict
            firm |= stands_alone
        return _agreed(named) if firm else None

    def _follows_cue(self, before: str) -> bool:
        return bool(self._cue and _pattern(rf"(?:{self._cue.pattern})[ *_]*\Z").search(before))

    def _found(self, match: re.Match[str]) -> Found:
        place = next(place for place in range(len(self._labels)) if match[f"_{place}"])
        return Found(self._labels[place], match.start(f"_{place}"))

    def _blank_if_verdict(self, quoted: re.Match[str]) -> str:
        """A verdict in quotation marks comes from the text under judgment, unless it follows the cue."""
        if self._follows_cue(quoted.string[max(quoted.start() - _LOOKS_BACK, 0) : quoted.start()]):
            return quoted[0]
        inside = quoted[0][1:-1]
        has_cue = self._cue and self._cue.search(inside)
        has_label = self._bracketed and self._bracketed.search(inside) and not self._bracketed.fullmatch(inside)
        return "…" * len(quoted[0]) if has_cue or has_label else quoted[0]


_grammar = functools.lru_cache(maxsize=64)(_Grammar)


def _settled(statements: Sequence[_Statement]) -> Found | None:
    """The last statement decides, if each earlier one that differs is less firm. A passing mention never decides."""
    statements = [each for each in statements if each.firmness > 0 or (each.firmness == 0 and each.found)]
    if not statements:
        return None
    if (last := statements[-1]).found is None:
        raise NoVerdict("what follows the cue is not one of the labels alone")
    same = [each.firmness for each in statements if each.found and each.found.label == last.found.label]
    others = [each.firmness for each in statements if each.found and each.found.label != last.found.label]
    if max(same) <= max(others, default=0):
        if others:
            raise NoVerdict("it gives more than one verdict")
        return None
    return last.found


def _agreed(found: Sequence[Found]) -> Found | None:
    if len({each.label for each in found}) > 1:
        raise NoVerdict("it gives more than one verdict")
    return found[-1] if found else None


def _one_of(labels: tuple[str, ...]) -> str:
    """One label, as a whole word. Group `_N` says which."""
    spelled = (re.escape(label).replace(r"\[\[", r"\[\[\s?").replace(r"\]\]", r"\s?\]\]") for label in labels)
    longest_first = sorted(enumerate(spelled), key=lambda pair: -len(pair[1]))
    choice = "|".join(f"(?P<_{place}>{label})" for place, label in longest_first)
    return rf"(?<![^\W_])(?:{choice})(?![^\W_])"


def _unnamed(pattern: str) -> str:
    return re.sub(r"\(\?P<_\d+>", "(?:", pattern)
