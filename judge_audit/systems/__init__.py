"""How good systems are: estimates, comparisons and leaderboards."""

from judge_audit.systems.result import SystemEstimates
from judge_audit.systems.run import estimate_systems

__all__ = ["SystemEstimates", "estimate_systems"]
