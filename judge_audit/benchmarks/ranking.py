"""The result of an active evaluation, and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from judge_audit.errors import listing
from judge_audit.report import Analysis, Finding, Grid, Section, count, readable

MOST_PLOTTED = 40


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ranking(Analysis):
    """Models ranked by their estimated mean score over all of a bank's items."""

    KIND = "ranking"
    TITLE = "Active ranking"

    models: pd.DataFrame
    """model, ability, se, rank and score with their intervals, items, beyond_calibration."""
    responses: pd.DataFrame
    """The scores used, in the order in which they were asked for."""
    strategy: str
    budget: int
    bank_items: int
    calibration_models: tuple[str, ...]
    """Those of the models that the bank was calibrated on."""
    misorder_risk: float
    """A bound on the chance that any two models are in the wrong order by more than `tolerance`."""
    confidence: float
    tolerance: float
    settled: bool
    finished: bool
    waiting: int = 0
    """Scores that were asked for and not yet told."""

    def subtitle(self) -> str:
        share = len(self.responses) / (len(self.models) * self.bank_items)
        return (
            f"{count(len(self.models), 'model')}, {count(len(self.responses), 'score')} ({share:.1%} of a full run "
            f"on {count(self.bank_items, 'item')}), chosen by the {self.strategy} strategy"
        )

    def findings(self) -> Sequence[Finding]:
        findings = [self._leader(), *([self._order()] if len(self.models) > 1 else [])]
        if not self.finished or self.waiting:
            left = f"{count(self.waiting, 'score')} of this batch are still to be told." if self.waiting else ""
            findings.append(Finding("The evaluation is still under way.", left or "Ask for the next batch."))
        if len(beyond := self.models.loc[self.models["beyond_calibration"], "model"]) and self.strategy != "random":
            detail = (
                f"{listing(beyond)}. The bank has seen no model like them, so their intervals are widened. "
                "Run one of them in full and calibrate again."
            )
            findings.append(
                Finding(f"Beyond the calibration models' range: {count(len(beyond), 'model')}.", detail, "warning")
            )
        if known := self.calibration_models:
            detail = f"{listing(known)}. The bank has seen their answers, so new models would be measured less well."
            findings.append(Finding(f"The bank was calibrated on {len(known):,} of these models.", detail, "warning"))
        return findings

    def _leader(self) -> Finding:
        best, rivals = self.models.iloc[0], self.models["model"][1:][self.models["rank_low"][1:] == 1]
        score = f"{best['score']:.1%} ({best['score_low']:.1%} to {best['score_high']:.1%})"
        verb = "leads, with" if len(self.models) > 1 else "has"
        detail = f"First place could also go to {listing(rivals)}." if len(rivals) else ""
        return Finding(f"{best['model']} {verb} an estimated full score of {score}.", detail)

    def _order(self) -> Finding:
        margin = f" by more than {100 * self.tolerance:g} points" if self.tolerance else ""
        if self.settled:
            detail = (
                f"The chance that any two models are the wrong way round{margin} is at most {self.misorder_risk:.1%}."
            )
            return Finding("The order is settled.", detail, "good")
        loose = int((self.models["rank_low"] < self.models["rank_high"]).sum())
        detail = f"{count(loose, 'model')} could still change place. "
        detail += "Raise --budget, or set --tolerance to let close models tie." if self.finished else ""
        return Finding("The order is not settled.", detail.strip(), "warning")

    def headline(self) -> Grid:
        columns = ["model", "rank", "rank_low", "rank_high", "score", "score_low", "score_high", "items"]
        table = readable(self.models[columns], {"rank": ".0f", "score": ".1%"})
        return Grid(table, "Estimated scores over all items, with 95% intervals.")

    def sections(self) -> Sequence[Section]:
        from judge_audit.report import plots

        top = self.models.head(MOST_PLOTTED)
        series = {"score": (100 * top["score"], 100 * top["score_low"], 100 * top["score_high"])}
        plot = plots.intervals(
            list(top["model"]), series, f"The top {len(top)}, with 95% intervals.", x="Estimated full score, %"
        )
        asked = self.responses.groupby("model")["score"].agg(items="size", mean_on_those="mean").reset_index()
        caption = "Items are chosen for each model, so means on them do not compare. Use the estimated scores."
        return [Section("Scores", [plot]), Section("What was asked", [Grid(readable(asked), caption)])]

    def figures(self) -> Mapping[str, Any]:
        names = (
            "strategy",
            "budget",
            "bank_items",
            "misorder_risk",
            "confidence",
            "tolerance",
            "settled",
            "finished",
            "models",
        )
        return {name: getattr(self, name) for name in names}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {"models.csv": self.models, "asked.csv": self.responses}
