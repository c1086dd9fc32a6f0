"""Generic pages, tables and plots. Each feature fills its own."""

from judge_audit.report.analysis import Analysis
from judge_audit.report.check import Check
from judge_audit.report.page import Block, Card, Cards, Details, Page, Plot, Section
from judge_audit.report.words import count, readable, with_interval
from judge_audit.results import Finding, Grid, Result, Tone, named

__all__ = [
    "Analysis",
    "Block",
    "Card",
    "Cards",
    "Check",
    "Details",
    "Finding",
    "Grid",
    "Page",
    "Plot",
    "Result",
    "Section",
    "Tone",
    "count",
    "named",
    "readable",
    "with_interval",
]
