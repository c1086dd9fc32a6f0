"""Routing pairwise comparisons: evidence, heads, the cascade, its error certificate, and freezing."""

from judge_audit.routing.apply import Decisions, apply_router
from judge_audit.routing.evaluate import evaluate_router
from judge_audit.routing.evaluation import RouterEvaluation
from judge_audit.routing.fit import fit_router
from judge_audit.routing.frozen import Certificate
from judge_audit.routing.router import Decision, Router

__all__ = [
    "Certificate",
    "Decision",
    "Decisions",
    "Router",
    "RouterEvaluation",
    "apply_router",
    "evaluate_router",
    "fit_router",
]
