"""Spending human labels: selection, campaigns, import and export, and estimates."""

from judge_audit.annotation.estimate import Estimates, estimate_scores
from judge_audit.annotation.export import export_labels
from judge_audit.annotation.intake import ImportedLabels, import_labels
from judge_audit.annotation.queue import send_pairs
from judge_audit.annotation.replay import Replay, replay_selection
from judge_audit.annotation.select import Batch, select_items

__all__ = [
    "Batch",
    "Estimates",
    "ImportedLabels",
    "Replay",
    "estimate_scores",
    "export_labels",
    "import_labels",
    "replay_selection",
    "select_items",
    "send_pairs",
]
