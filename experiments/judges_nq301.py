"""A small model rates NQ301's answers under a yes/no rubric, and gives reasons where it disagrees with the humans.

It runs `rate`, `audit` and `explain` as a user would, and leaves their files in `--out`.
"""

import argparse
from pathlib import Path

import pandas as pd

import judge_audit as ja
from testbed.machine import DATA

CORRECT = ja.Rubric(
    name="correct",
    question="Does the response give the same answer to the question as the reference?",
    classes=["yes", "no"],
    uses_reference=True,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--questions", type=int, default=301, help="drawn at random, each with all of its answers")
    parser.add_argument("--explain", type=int, default=16, help="how many disagreements get reasons")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    items = ja.read_items(DATA / "ratings/nq301/items.jsonl.gz")
    items = items[
        items["source_id"].isin(items["source_id"].drop_duplicates().sample(options.questions, random_state=0))
    ]
    ratings = pd.read_csv(DATA / "ratings/nq301/ratings.csv.gz").drop(columns="rationale")
    humans = ratings[(ratings["panel"] == "human") & ratings["item"].isin(items["item"])]

    judge = ja.Judge(model=options.model, max_tokens=48)
    with ja.Runner(options.out / "store.sqlite") as runner:
        judged = ja.rate(items, judge, CORRECT, runner=runner)
        truth = judged.table["item"].map(humans.groupby("item")["score"].mean())
        disagreements = judged.table[(judged.table["score"] - truth).abs() > 0.5]
        only = disagreements[["item"]].sample(min(options.explain, len(disagreements)), random_state=0)
        explained = ja.explain(judged.table, judge, CORRECT, items=items, only=only, runner=runner)
    audit = ja.audit_panel([explained.table, humans], items=items)
    explained.save(options.out / "ratings.csv")
    audit.save(options.out / "audit")
    print(judged, explained, audit, sep="\n\n")


if __name__ == "__main__":
    main()
