"""Predicting human-easy, LLM-hard units: means over repeated five-fold splits, grouped by source or by system."""

import pandas as pd

from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.predictor.evaluation import cross_validate
from judge_audit.audit.predictor.recipe import PublishedRecipe
from judge_audit.audit.predictor.training import Examples
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.splits import grouped_folds
from testbed.machine import DATA

REPEATS = 10


def run(title, name, *, reference=None, group="source_id"):
    folder = DATA / "ratings" / name
    judgments = RatingJudgments.read(folder / "ratings.csv.gz", folder / "items.jsonl.gz", reference=reference)
    examples = Examples.of(residual_hardness(judgments))
    groups, recipe = judgments.items[group].iloc[judgments.item_row[examples.unit]], PublishedRecipe(examples)
    runs = [cross_validate(examples, recipe, list(grouped_folds(groups, seed=seed)), seed) for seed in range(REPEATS)]
    pooled = pd.concat(runs).query("dimension == '(all)'").groupby("method", sort=False).mean(numeric_only=True)
    print(
        f"\n{title}: {examples.target.mean():.1%} of {len(examples.unit):,} units",
        pooled.round(3).to_string(),
        sep="\n",
    )


if __name__ == "__main__":
    run("SummEval, all eight humans", "summeval")
    run("SummEval, held-out systems", "summeval", group="system")
    run("SummEval, experts only", "summeval", reference="expert")
    run("BASSE, Spanish", "basse_es")
