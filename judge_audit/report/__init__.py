"""Generic pages, tables and plots. Each feature fills its own."""

from judge_audit.report.analysis import Analysis
from judge_audit.report.page import Block, Card, Cards, Details, Finding, Grid, Page, Plot, Section
from judge_audit.report.words import count, readable, with_interval

__all__ = [
    "Analysis",
    "Block",
    "Card",
    "Cards",
    "Details",
    "Finding",
    "Grid",
    "Page",
    "Plot",
    "Section",
    "count",
    "readable",
    "with_interval",
]
