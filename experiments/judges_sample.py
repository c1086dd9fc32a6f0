"""A small real model rates a SummEval sample and compares an LLMBar sample under all three protocols."""

import argparse

import pandas as pd

import judge_audit as ja
from testbed.machine import DATA

PROTOCOLS = ["direct", "stepwise", "reference"]


def rate_summaries(judge, store, count):
    items = ja.read_items(DATA / "ratings/summeval/items.jsonl.gz")
    articles = items["source_id"].drop_duplicates().sample(count, random_state=0)
    items = items[items["source_id"].isin(articles)]
    judged = ja.rate(items, judge, "summary", protocols=PROTOCOLS, store=store)
    humans = ja.read_ratings(DATA / "ratings/summeval/ratings.csv.gz").query("rater_group == 'expert'")
    humans = humans[humans["item"].isin(items["item"])]
    truth = humans.groupby(["item", "dimension"])["score"].mean().rename("expert")
    table = judged.table.join(truth, on=["item", "dimension"])
    print(*judged.summary(), sep="\n")
    for protocol, rows in table.groupby("protocol"):
        rho = rows.groupby("dimension")[["expected", "expert"]].corr("spearman")["expert"][:, "expected"].mean()
        print(f"{protocol}: {rows['score'].count()} of {len(rows)} rated, mean Spearman with the experts {rho:.2f}")
    audit = ja.audit_panel([judged.table, humans], items=items)
    print(audit.raters[["rater", "panel", "severity", "se"]].round(2).to_string(index=False), flush=True)


def compare_pairs(judge, store):
    pairs = ja.read_pairs(DATA / "pairs/llmbar/pairs.jsonl.gz").query("subset == 'natural'").sample(20, random_state=0)
    judged = ja.compare(pairs, judge, protocols=PROTOCOLS, store=store)
    print(*judged.summary(), sep="\n")
    truth = pairs.set_index("pair")["label"] == "a"
    for protocol, rows in judged.table.groupby("protocol"):
        merged = rows.groupby("pair")["p_a"].mean().dropna()
        right = (pd.Series(merged > 0.5) == truth[merged.index]).sum()
        print(f"{protocol}: {rows['verdict'].count()} of {len(rows)} rows, {right} of {len(merged)} pairs right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--articles", type=int, default=1)
    parser.add_argument("--store", default=":memory:")
    options = parser.parse_args()
    judge = ja.Judge(model=options.model, dtype="bfloat16", max_tokens=options.max_tokens)
    compare_pairs(judge, options.store)
    rate_summaries(judge, options.store, options.articles)


if __name__ == "__main__":
    main()
