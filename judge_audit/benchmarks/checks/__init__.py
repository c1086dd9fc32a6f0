"""The questions that a calibration answers about its benchmark, one module each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from judge_audit.report import Block, Finding

FEWEST_MODELS = 10
"""For any check that treats the models as a sample."""


@dataclass(frozen=True, eq=False)
class Check:
    """One question, and its answer."""

    question: str
    finding: Finding
    figures: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """Each is saved as NAME.csv."""
    evidence: Callable[[], Sequence[Block]] = field(default=tuple, repr=False)
    checked: bool = True


def not_checked(question: str, topic: str, reason: str) -> Check:
    return Check(question, Finding(f"{topic}: not checked.", reason), checked=False)


def too_few_models(models: int) -> str:
    return f"This takes at least {FEWEST_MODELS} models, and there are {models}."
