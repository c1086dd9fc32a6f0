"""The tokens that spell each label, and the labels' probabilities from those tokens' own."""

import math
from collections import defaultdict
from collections.abc import Mapping

Tokens = tuple[int, ...]


class Spellings:
    """The token sequences that spell each label, as a tree below the `stem` that they all share.

    `other` holds the spellings with or without a space that the place does not call for.
    """

    def __init__(self, usual: Mapping[Tokens, str], other: Mapping[Tokens, str]) -> None:
        shortest = min(usual, key=len)
        shared = 0
        while shared + 1 < len(shortest) and all(path[shared] == shortest[shared] for path in usual):
            shared += 1
        self.stem = shortest[:shared]
        paths = {path[shared:]: label for path, label in usual.items()}
        if not shared:
            paths |= {path: label for path, label in other.items() if len(path) == 1}
        # The start of a word may go on as another word, so a word is followed to its end.
        self.labels = {
            path if label[0].isalpha() else _telling_part(path, paths): label for path, label in paths.items()
        }
        forks = defaultdict(set)
        for path in self.labels:
            for depth, token in enumerate(path):
                forks[path[:depth]].add(token)
        self.forks: dict[Tokens, Tokens] = {fork: tuple(sorted(tokens)) for fork, tokens in forks.items()}

    def probabilities(self, logprobs: dict[Tokens, list[float]]) -> dict[str, float]:
        """Each label's probability, from the log-probabilities of the wanted tokens at each fork.

        >>> spellings = Spellings({(7, 1): "1", (7, 2): "2", (7, 1, 0): "10"}, {})
        >>> spellings.probabilities({(): [math.log(0.5), math.log(0.25)], (1,): [math.log(0.5)]})
        {'1': 0.25, '2': 0.25, '10': 0.25}
        """
        reach: dict[Tokens, float] = {(): 1.0}
        for fork in sorted(self.forks):
            for token, logprob in zip(self.forks[fork], logprobs[fork], strict=True):
                reach[(*fork, token)] = reach[fork] * math.exp(logprob)
        totals: dict[str, float] = defaultdict(float)
        for path, label in self.labels.items():
            goes_on = sum(reach[(*path, token)] for token in self.forks.get(path, ()))
            totals[label] += max(reach[path] - goes_on, 0.0)
        return dict(totals)


def _telling_part(path: Tokens, paths: dict[Tokens, str]) -> Tokens:
    """The shortest start of `path` that no other label has."""
    for end in range(1, len(path)):
        if not any(other[:end] == path[:end] and label != paths[path] for other, label in paths.items()):
            return path[:end]
    return path


def in_each_case(label: str) -> list[str]:
    """A word as a model may write it. A single letter in another case is another word.

    >>> in_each_case("yes"), in_each_case("A")
    (['yes', 'Yes'], ['A'])
    """
    is_word = len(label) > 1 and label.replace("_", "").replace(" ", "").isalpha()
    return list(dict.fromkeys([label, label.capitalize(), label.lower()])) if is_word else [label]
