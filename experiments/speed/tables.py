"""The reader beside plain pandas, which checks nothing, on simulated tables. Times are CPU seconds.

python -m experiments.speed.tables [ratings] [pairs] [frames]
"""

import multiprocessing
import sys
import tempfile
from functools import partial
from pathlib import Path

from experiments.speed import cpu_seconds, peak_gb  # isort: skip

import numpy as np
import pandas as pd
import pyarrow as pa

import judge_audit as ja

RNG = np.random.default_rng(0)


def names(prefix, count):
    return prefix + pd.Index(np.arange(count)).astype("str")


def ratings(rows, dtype="str"):
    """Each item is scored on 4 dimensions by 8 raters."""

    def column(labels, run):
        codes = np.resize(np.repeat(np.arange(len(labels), dtype=np.int32), run), rows)
        if dtype == "category":
            return pd.Categorical.from_codes(codes, labels)
        return pd.array(pa.array(labels, pa.large_string()).take(codes), dtype="str")

    return pd.DataFrame(
        {
            "item": column(names("article-", rows // 32 + 1), 32),
            "dimension": column(["coherence", "consistency", "fluency", "relevance"], 8),
            "rater": column(names("rater_", 8), 1),
            "panel": column(["human", "llm"], 4),
            "score": RNG.integers(1, 6, rows, np.int8),
        }
    )


def save(frame, path):
    """As pandas would save it, with no quotes, but sooner."""
    ja.write_table(frame, path)
    if path.suffix == ".csv":
        path.write_bytes(path.read_bytes().replace(b'"', b""))
    return path


def compare(job, ours, plain):
    times = [(cpu_seconds(ours, 1), cpu_seconds(plain, 1)) for _ in range(4)]
    ours, plain = np.min(times, axis=0)
    print(f"{job:<54}{ours:>6.2f} s   pandas {plain:>5.2f} s   ratio {ours / plain:.2f}", flush=True)


def time_ratings(folder):
    table = ratings(5_000_000)
    orders = {"by item": table, "by rater": table.sort_values("rater", kind="stable")}
    for order, rows in {**orders, "shuffled": table.sample(frac=1, random_state=0)}.items():
        path = save(rows, folder / "ratings.csv")
        compare(f"5,000,000 ratings, CSV, {order}", partial(ja.read_ratings, path), partial(pd.read_csv, path))


def time_pairs(folder, count=1_000_000):
    ids, p_a = names("pair-", count), RNG.random(2 * count).round(4)
    pairs = pd.DataFrame({"pair": ids, "prompt": names("Explain in a few words the idea number ", count)})
    pairs["response_a"] = names("The first of two answers is a short one: ", count)
    pairs["response_b"] = names("The second answer is no longer than the first: ", count)
    pairs["label"] = RNG.choice(["a", "b", "tie"], count)
    verdicts = pd.DataFrame({"pair": ids.repeat(2), "backbone": "judge", "order": ["ab", "ba"] * count})
    verdicts = save(verdicts.assign(verdict=np.where(p_a > 0.5, "a", "b"), p_a=p_a), folder / "verdicts.csv")
    for ending, read in (("jsonl", partial(pd.read_json, lines=True)), ("csv", pd.read_csv)):
        path = save(pairs, folder / f"pairs.{ending}")
        compare(
            f"1,000,000 pairs, {ending}, and 2,000,000 verdicts, CSV",
            lambda path=path: (ja.read_pairs(path), ja.read_verdicts(verdicts)),
            lambda path=path, read=read: (read(path), pd.read_csv(verdicts)),
        )


def time_frame(rows, dtype):
    frame = ratings(rows, dtype)
    before = peak_gb()
    seconds = cpu_seconds(lambda: ja.read_ratings(frame), 30 if rows < 1e6 else 2)
    print(f"{rows:>10,} ratings, DataFrame of {dtype:<9}{1000 * seconds:>8.1f} ms", end="   ")
    print(f"peak {peak_gb():.2f} GB, of which {before:.2f} GB before reading", flush=True)


def time_frames(folder):
    for rows in (51_200, 1_000_000, 10_000_000):
        for dtype in ("category", "str"):
            process = multiprocessing.get_context("spawn").Process(target=time_frame, args=(rows, dtype))
            process.start()
            process.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for job in sys.argv[1:] or ["frames", "ratings", "pairs"]:
            globals()[f"time_{job}"](Path(scratch))
