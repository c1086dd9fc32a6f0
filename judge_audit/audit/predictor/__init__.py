"""Predicting the units that humans find easy and judges find hard."""

from judge_audit.audit.predictor.evaluation import Prediction, evaluate_predictor
from judge_audit.audit.predictor.predict import HardCases, predict_hard
from judge_audit.audit.predictor.stored import Predictor

__all__ = ["HardCases", "Prediction", "Predictor", "evaluate_predictor", "predict_hard"]
