"""Generic pages, tables and plots. Each feature fills its own."""

from judge_audit.report.analysis import Analysis
from judge_audit.report.browser import Browser
from judge_audit.report.check import Check
from judge_audit.report.page import Block, Card, Cards, Details, Page, Plot, Section
from judge_audit.report.words import count, readable, with_interval
from judge_audit.results import Finding, Grid, NextStep, Result, Tone, named

__all__ = [
    "Analysis",
    "Block",
    "Browser",
    "Card",
    "Cards",
    "Check",
    "Details",
    "Finding",
    "Grid",
    "NextStep",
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
