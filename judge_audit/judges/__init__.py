"""Running judges: protocols, reply parsing, engines and the runner."""

from judge_audit.judges.budget import Limits, Spent
from judge_audit.judges.judge import Judge
from judge_audit.judges.protocols import Protocol, copy_prompts
from judge_audit.judges.result import Judged
from judge_audit.judges.rubrics import Rubric
from judge_audit.judges.runner import Runner
from judge_audit.judges.runs import compare, rate

__all__ = [
    "Judge",
    "Judged",
    "Limits",
    "Protocol",
    "Rubric",
    "Runner",
    "Spent",
    "compare",
    "copy_prompts",
    "rate",
]
