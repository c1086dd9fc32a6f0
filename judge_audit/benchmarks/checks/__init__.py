"""The questions that a calibration answers about its benchmark, one module each."""

from judge_audit.report import Check, Finding

FEWEST_MODELS = 10
"""A check that treats the models as a sample needs this many."""


def not_checked(question: str, topic: str, reason: str) -> Check:
    return Check(question, [Finding(f"{topic}: not checked.", reason)], not_checked={topic: reason})


def too_few_models(models: int) -> str:
    return f"This takes at least {FEWEST_MODELS} models, and there are {models}."
