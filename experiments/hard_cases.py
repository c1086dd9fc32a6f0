"""Predicting human-easy, LLM-hard units: means over repeated five-fold splits, grouped by source or by system."""

import pandas as pd

from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.hardness.missed import Misses
from judge_audit.audit.predictor.evaluation import cross_validate
from judge_audit.audit.predictor.recipe import PublishedRecipe
from judge_audit.audit.predictor.training import MissExamples, ResidualExamples
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.splits import grouped_folds
from testbed.machine import DATA

REPEATS = 10


def run(title, name, *, reference=None, group="source_id", by_residuals=False):
    folder = DATA / "ratings" / name
    judgments = RatingJudgments.read(folder / "ratings.csv.gz", folder / "items.jsonl.gz", reference=reference)
    examples = (
        ResidualExamples.of(residual_hardness(judgments)) if by_residuals else MissExamples.of(Misses.of(judgments))
    )
    groups = judgments.items[group].iloc[judgments.item_row[examples.unit]]
    recipe = PublishedRecipe(examples) if by_residuals else None
    runs = [cross_validate(examples, recipe, list(grouped_folds(groups, seed=seed)), seed) for seed in range(REPEATS)]
    pooled = pd.concat(runs).query("dimension == '(all)'").groupby("method", sort=False).mean(numeric_only=True)
    print(f"\n{title}: {examples.target.mean():.1%} of {len(examples.unit):,} units")
    print(pooled.dropna(axis=1).round(3).to_string(), flush=True)


def missed():
    run("XSTest", "xstest")
    run("SummEval, experts only", "summeval", reference="expert")
    run("NQ301", "nq301")
    run("BASSE, Spanish", "basse_es")


def residual():
    run("By residuals: SummEval, all eight humans", "summeval", by_residuals=True)
    run("By residuals: SummEval, held-out systems", "summeval", group="system", by_residuals=True)
    run("By residuals: SummEval, experts only", "summeval", reference="expert", by_residuals=True)
    run("By residuals: BASSE, Spanish", "basse_es", by_residuals=True)


if __name__ == "__main__":
    missed()
    residual()
