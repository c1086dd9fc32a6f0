"""The Rasch engine on tables: names and scales in, labelled results out."""

from judge_audit.audit.rasch.fit import fit_rasch, fit_scored
from judge_audit.audit.rasch.result import RaschFit

__all__ = ["RaschFit", "fit_rasch", "fit_scored"]
