"""Benchmarks as instruments: calibration, instrument checks, compression and active ranking."""

from judge_audit.benchmarks.active import ActiveRanking
from judge_audit.benchmarks.bank import Bank
from judge_audit.benchmarks.calibrate import calibrate_benchmark
from judge_audit.benchmarks.calibration_report import Calibration
from judge_audit.benchmarks.compress import ShortForm, compress_benchmark, score_short_form
from judge_audit.benchmarks.irt import IrtFit, fit_irt
from judge_audit.benchmarks.rank import ask_items, rank_models, tell_scores
from judge_audit.benchmarks.ranking_report import Ranking

__all__ = [
    "ActiveRanking",
    "Bank",
    "Calibration",
    "IrtFit",
    "Ranking",
    "ShortForm",
    "ask_items",
    "calibrate_benchmark",
    "compress_benchmark",
    "fit_irt",
    "rank_models",
    "score_short_form",
    "tell_scores",
]
