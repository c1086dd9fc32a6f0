"""The experts' reasons on each pair, gathered as they are asked."""

from collections import defaultdict


class Reasons:
    """Keeps the first reason given for each side of each pair."""

    def __init__(self) -> None:
        self._said: dict[int, dict[str, str]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._said)

    def add(self, pair: int, expert: str, verdict: str, explanation: str) -> None:
        self._said[pair].setdefault(verdict, f"{expert}: {explanation}")

    def of(self, pair: int, decision: str) -> str | None:
        """The reason for the side that was decided or, where none was, those for each side."""
        said = self._said.get(pair, {})
        return said.get(decision) if decision in ("a", "b") else "\n\n".join(said[x] for x in sorted(said)) or None
