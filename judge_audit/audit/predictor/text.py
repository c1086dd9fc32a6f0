"""Features of an output and its source that need no dictionary, so they work in any language."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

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
    index = lru_cache(1)(_index)
    features = np.full((len(outputs), len(NAMES)), np.nan)
    for row in sorted(range(len(outputs)), key=sources.__getitem__):
        if outputs[row]:
            features[row] = _features(outputs[row][:_MOST_CHARACTERS], references[row], *index(sources[row]))
    return features


def _index(source: str) -> tuple[list[str], set[str], dict[tuple[str, ...], int]]:
    """The source's words, and where each run of two and of three words first starts."""
    words = tokens(source)
    starts = {run: at for size in (2, 3) for at, run in reversed(list(enumerate(_runs(words, size))))}
    return words, set(words), starts


def _topics(words: list[str]) -> set[str]:
    """Short words are mostly grammar, except in the scripts where each character is a word."""
    return {word for word in words if len(word) > 3 or (word >= "\u0e00" and word.isalpha())}


def _runs(words: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[offset:] for offset in range(size)), strict=False))


def _features(
    output: str, reference: str, source: list[str], known: set[str], starts: dict[tuple[str, ...], int]
) -> list[float]:
    words = tokens(output) or [""]
    pairs, triples, size = _runs(words, 2), _runs(words, 3), len(words)
    parts = [found for part in _SENTENCE_END.split(output) if (found := tokens(part))] or [words]
    sentences = len(parts)
    topics, said, expected = map(_topics, parts), _topics(words), _topics(tokens(reference))
    overlaps = [len(a & b) / max(min(len(a), len(b)), 1) for a, b in pairwise(topics)]
    letters = [word for word in words if word.isalnum()]
    alone = [
        np.log(size),
        np.log(len(source)) if source else np.nan,
        np.log(size / len(source)) if source else np.nan,
        np.log(sentences),
        np.log(size / sentences),
        min(map(len, parts)),
        max(map(len, parts)),
        sum(overlaps) / len(overlaps) if overlaps else np.nan,
        sum(map(len, letters)) / max(len(letters), 1),
        sum(word[:1].isdigit() for word in words) / size,
        sum(map(str.isupper, output)) / size,
        1 - len(letters) / size,
        float(words[-1].isalnum()),
        1 - len(set(letters)) / max(len(letters), 1),
        1 - len(set(triples)) / len(triples) if triples else 0,
        len(said & expected) / len(expected) if expected else np.nan,
        len(said & expected) / max(len(said), 1) if expected else np.nan,
    ]
    if not source:
        return alone + [np.nan] * (len(NAMES) - len(alone))
    place = np.array([starts.get(triple, -1) for triple in triples], int)
    copied = place >= 0
    follows = copied & (np.diff(place, prepend=-9) == 1)
    runs = np.bincount(np.cumsum(copied & ~follows)[copied], minlength=2)[1:]
    position = place[copied] / len(source) if copied.any() else np.full(1, np.nan)
    jumps = np.diff(place[copied & ~follows])
    return [
        *alone,
        sum(word not in known for word in words) / size,
        sum(pair not in starts for pair in pairs) / max(len(pairs), 1),
        1 - copied.sum() / max(len(triples), 1),
        runs.max() / size,
        np.log1p(runs.mean()),
        len(runs) / sentences,
        position.mean(),
        position.std(),
        (jumps < 0).sum() / max(len(jumps), 1),
    ]
