"""What a user would write with well-known libraries, as peers for the features that have no rival tool."""

import httpx
import numpy as np
import pandas as pd


def embedded(texts, url):
    """A hundred texts to a request."""
    with httpx.Client(trust_env=False) as client:
        batches = (list(texts[start : start + 100]) for start in range(0, len(texts), 100))
        answers = [client.post(f"{url}/embeddings", json={"input": batch}).json() for batch in batches]
    return np.array([each["embedding"] for answer in answers for each in answer["data"]])


def scikit_learn_judge(ratings, items, url):
    """A tuned logistic regression on embeddings, with its held-out answers. It makes no report."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import GroupKFold, cross_val_predict

    rows = pd.read_csv(ratings).query("panel == 'human'").merge(pd.read_json(items, lines=True), on="item")
    vectors = embedded(rows["source"] + "\n" + rows["output"], url)
    cross_val_predict(LogisticRegressionCV(), vectors, rows["score"], groups=rows["source_id"], cv=GroupKFold())
    return LogisticRegressionCV().fit(vectors, rows["score"])


def embedded_items(items, url):
    rows = pd.read_json(items, lines=True)
    return embedded(rows["source"] + "\n" + rows["output"], url)


def ppi_python_scores(ratings, items):
    """Each system's interval. It takes no account of shared prompts, and compares no systems."""
    from ppi_py import ppi_mean_ci

    scores = pd.read_csv(ratings).pivot(index="item", columns="panel", values="score")
    intervals = {}
    for system, rows in pd.read_json(items, lines=True).join(scores, on="item").groupby("system"):
        labelled, rest = rows[rows["human"].notna()], rows[rows["human"].isna()]
        intervals[system] = ppi_mean_ci(
            *(each.to_numpy() for each in (labelled["human"], labelled["llm"], rest["llm"]))
        )
    return intervals
