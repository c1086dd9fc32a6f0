"""`rate`, `compare` and `route apply` on Ray Data."""

from judge_audit.cluster.jobs import apply_on_ray, compare_on_ray, rate_on_ray
from judge_audit.cluster.run import ClusterRun

__all__ = ["ClusterRun", "apply_on_ray", "compare_on_ray", "rate_on_ray"]
