"""The benchmark data sets that the `bench_*` experiments share."""

import numpy as np
import pandas as pd

from testbed.machine import DATA

FOLDER = DATA / "benchmarks"
SETS = {
    "ARC": ("open_llm_v2", "arc_challenge"),
    "IFEval": ("open_llm_v2", "ifeval"),
    "HELM Lite": ("helm_lite", None),
    "GSM8K": ("zeroeval", "gsm"),
}
PAIRINGS = [
    (static, arena) for static in ("open_llm_v1_metabench", "open_llm_v2") for arena in ("alpacaeval_1", "alpacaeval_2")
]


def responses(folder, domain=None):
    """The models that answered every item."""
    table = pd.read_parquet(FOLDER / folder / "responses.parquet", filters=domain and [("domain", "==", domain)])
    answered = table.groupby("model")["item"].transform("size")
    return table[answered == answered.max()].reset_index(drop=True)


def canonical(dataset):
    """A data set's model names, mapped to those that all data sets share."""
    crosswalk = pd.read_parquet(FOLDER / "model_crosswalk/crosswalk.parquet").query("dataset == @dataset")
    return crosswalk.drop_duplicates("canonical").set_index("model")["canonical"]


def shared(static, arena):
    """The responses and the battles of the models that both data sets have, and of the battles' baseline."""
    graded, fought = canonical(static), canonical(arena)
    graded, fought = graded[graded.isin(fought)], fought[fought.isin(graded)]
    scores = pd.read_parquet(FOLDER / static / "responses.parquet", filters=[("model", "in", list(graded.index))])
    battles = pd.read_parquet(FOLDER / arena / "battles.parquet", filters=[("model_a", "in", list(fought.index))])
    return scores.assign(model=scores["model"].map(graded)), battles.assign(model_a=battles["model_a"].map(fought))


def human_ratings():
    ratings = pd.read_parquet(FOLDER / "arena_human_ratings/ratings.parquet").query(
        "category == 'full' and not style_control"
    )
    return ratings.set_index(ratings["model"].map(canonical("arena_human_ratings")))["rating"].loc[
        lambda s: s.index.notna()
    ]


def log_loss(scores, p):
    p = np.clip(p, 1e-6, 1 - 1e-6)
    return float(-np.mean(scores * np.log(p) + (1 - scores) * np.log1p(-p)))


def show(title, table, digits=2):
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
