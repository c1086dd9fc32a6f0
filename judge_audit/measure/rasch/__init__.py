"""The many-facet Rasch model (Linacre 1989): log P(k)/P(k−1) = θ_item − Σ facets − τ_k."""

from judge_audit.measure.rasch.estimate import Method, RaschEstimates, choose_method, estimate
from judge_audit.measure.rasch.ratings import Anchors, Ratings

__all__ = ["Anchors", "Method", "RaschEstimates", "Ratings", "choose_method", "estimate"]
