"""The audit of pairwise judges."""

from judge_audit.audit.pairs.result import PairsAudit
from judge_audit.audit.pairs.run import audit_pairs

__all__ = ["PairsAudit", "audit_pairs"]
