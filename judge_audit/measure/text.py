"""Features of an output and its source that need no dictionary, so they work in any language."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import exp, log, nan
from statistics import fmean
from typing import NamedTuple

import numpy as np

from judge_audit.measure.arrays import Floats

# Scripts that are written without spaces count each character as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(f"[{_UNSPACED}]|(?:[^\\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+|[^\\w\\s]")
_SENTENCE_END = re.compile(r"[.!?؟।]+(?:\s|$)|[。！？]+|\n+")
_MOST_CHARACTERS = 50_000

NAMES = (
    "length",
    "source length",
    "compression",
    "sentences",
    "sentence length",
    "shortest sentence",
    "longest sentence",
    "overlap of neighbouring sentences",
    "word length",
    "digits",
    "capitals",
    "punctuation",
    "unfinished ending",
    "repeated words",
    "repeated phrases",
    "share of the reference covered",
    "share found in the reference",
    "new words",
    "new word pairs",
    "new phrases",
    "longest copied run",
    "copied run length",
    "copied runs per sentence",
    "copy position",
    "copy spread",
    "copy order",
)


def tokens(text: str) -> list[str]:
    """Lower-case words and marks.

    >>> tokens("Ça va? 你好")
    ['ça', 'va', '?', '你', '好']
    """
    return _TOKEN.findall(text[:_MOST_CHARACTERS].lower())


def text_features(outputs: Sequence[str], sources: Sequence[str], references: Sequence[str]) -> Floats:
    """Items × `NAMES`. Features that compare with a source or a reference are NaN where there is none."""
    read_source, read_reference = lru_cache(1)(_Source.of), lru_cache(1)(lambda text: _topics(tokens(text)))
    features = np.full((len(outputs), len(NAMES)), nan)
    for row in sorted(filter(outputs.__getitem__, range(len(outputs))), key=sources.__getitem__):
        output, source = outputs[row][:_MOST_CHARACTERS], read_source(sources[row])
        words = tokens(output) or [""]
        found = _own_features(output, words, source.length, read_reference(references[row]))
        if source.length:
            found += _copy_features(words, exp(found[NAMES.index("sentences")]), source)
        features[row, : len(found)] = found
    return features.round(9)  # features are ranked, so rounding error must not break ties


class _Source(NamedTuple):
    length: int
    words: set[str]
    starts: dict[tuple[str, ...], int]
    """Where each run of two and of three words first starts."""

    @classmethod
    def of(cls, text: str) -> "_Source":
        words = tokens(text)
        starts = {run: at for size in (2, 3) for at, run in reversed(list(enumerate(_runs(words, size))))}
        return cls(len(words), set(words), starts)


def _topics(words: list[str]) -> set[str]:
    """Short words are mostly grammar, except in the scripts where each character is a word."""
    return {word for word in words if len(word) > 3 or (word >= "\u0e00" and word.isalpha())}


def _runs(words: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[offset:] for offset in range(size)), strict=False))


def _own_features(output: str, words: list[str], source_length: int, expected: set[str]) -> list[float]:
    parts = [found for part in _SENTENCE_END.split(output) if (found := tokens(part))] or [words]
    overlaps = [len(a & b) / max(min(len(a), len(b)), 1) for a, b in pairwise(map(_topics, parts))]
    letters, triples, size = list(filter(str.isalnum, words)), _runs(words, 3), len(words)
    said = _topics(words) if expected else set()
    return [
        log(size),
        log(source_length) if source_length else nan,
        log(size / source_length) if source_length else nan,
        log(len(parts)),
        log(size / len(parts)),
        min(map(len, parts)),
        max(map(len, parts)),
        fmean(overlaps) if overlaps else nan,
        sum(map(len, letters)) / max(len(letters), 1),
        sum(word[:1].isdigit() for word in words) / size,
        sum(map(str.isupper, output)) / size,
        1 - len(letters) / size,
        float(words[-1].isalnum()),
        1 - len(set(letters)) / max(len(letters), 1),
        1 - len(set(triples)) / len(triples) if triples else 0,
        len(said & expected) / len(expected) if expected else nan,
        len(said & expected) / max(len(said), 1) if expected else nan,
    ]


def _copy_features(words: list[str], sentences: float, source: _Source) -> list[float]:
    """A copied run is a stretch of three-word phrases that follow each other in the source too."""
    pairs, places = _runs(words, 2), list(map(source.starts.get, _runs(words, 3)))
    copied, firsts, runs = [], [], []
    for before, place in pairwise([None, *places]):
        if place is not None:
            copied.append(place / source.length)
            if before != place - 1:
                firsts.append(place)
                runs.append(0)
            runs[-1] += 1
    position = fmean(copied or [nan])
    return [
        sum(word not in source.words for word in words) / len(words),
        sum(pair not in source.starts for pair in pairs) / max(len(pairs), 1),
        1 - len(copied) / max(len(places), 1),
        max(runs, default=0) / len(words),
        log(1 + fmean(runs or [0])),
        max(len(runs), 1) / sentences,
        position,
        fmean([(at - position) ** 2 for at in copied or [nan]]) ** 0.5,
        sum(later < earlier for earlier, later in pairwise(firsts)) / max(len(firsts) - 1, 1),
    ]
