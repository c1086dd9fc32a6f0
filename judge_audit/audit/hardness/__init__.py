"""Residual hardness: how far a unit's scores lie from what its panel's Rasch model expects."""

from judge_audit.audit.hardness.residual import Hardness, residual_hardness

__all__ = ["Hardness", "residual_hardness"]
