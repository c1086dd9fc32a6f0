"""Explanations of pairs, which speak of the responses as the judge saw them."""

_EXCHANGED = "[Here A is response_b, and B is response_a.] "


def exchanged(reasons: str | None) -> str | None:
    """The same reasons, for a pair whose responses were shown the other way round. Doing it twice changes nothing.

    >>> exchanged("A is wrong."), exchanged(exchanged("A is wrong."))
    ('[Here A is response_b, and B is response_a.] A is wrong.', 'A is wrong.')
    """
    if not reasons:
        return None
    return reasons.removeprefix(_EXCHANGED) if reasons.startswith(_EXCHANGED) else _EXCHANGED + reasons


def of_each_side(a: str | None, b: str | None) -> str | None:
    """One explanation, from a judge that saw each response alone."""
    return "\n\n".join(f"Response {side}: {text}" for side, text in (("A", a), ("B", b)) if text) or None
