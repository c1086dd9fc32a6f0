"""A real model on two Ray workers beside one process, and the driver's own cost on a large table.

Ray runs in a network namespace that has loopback alone.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import judge_audit as ja
from experiments.speed import peak_gb
from judge_audit.cluster import parts
from testbed.isolation import require_isolation, run_isolated
from testbed.judges import SMALL_MODEL
from testbed.service import made_up_pair


def driver(folder, rows=1_000_000):
    def chunk(start):
        pairs = pd.DataFrame(map(made_up_pair, range(start, start + 20_000)))
        return pa.Table.from_pandas(pairs.assign(response_a=pairs["response_a"] + " text" * 400))

    with pq.ParquetWriter(folder / "large.parquet", chunk(0).schema) as writer:
        for start in range(0, rows, 20_000):
            writer.write_table(chunk(start))
    table, start = parts.Input(folder / "large.parquet", ja.read_pairs, list(made_up_pair(0))), time.process_time()
    parts.split(table, parts.assign(parts.survey(table).prefixes, 8), folder / "parts")
    seconds = time.process_time() - start
    print(f"Checking and splitting {rows:,} pairs of 2 kB: {seconds:.0f} CPU seconds, {peak_gb():.1f} GB at the peak.")


def real_model(folder):
    require_isolation()
    pairs, judge = pd.DataFrame(map(made_up_pair, range(16))), ja.Judge(model=SMALL_MODEL, engine="transformers")
    run = ja.compare_on_ray(pairs, judge, out=folder / "verdicts.parquet", workers=2, store=":memory:")
    many, one = pd.read_parquet(run.path), ja.compare(pairs, judge, store=":memory:").table
    pd.testing.assert_frame_equal(many, one, atol=1e-4)
    print(f"{len(one)} rows are equal. The largest gap in p_a is {(many['p_a'] - one['p_a']).abs().max():.1e}.")


def main():
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:] == ["isolated"]:
            return real_model(Path(folder))
        driver(Path(folder))
    from huggingface_hub import snapshot_download

    snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    sys.exit(run_isolated("-m", "experiments.service_ray", "isolated"))


if __name__ == "__main__":
    main()
