"""What a call costs apart from the model, and peak memory as a run grows. The judge is a function that does nothing."""

import sys
import tempfile

from experiments.speed import command_cost

RUN = """
import sys, pandas as pd, judge_audit as ja

async def judge(prompt):
    return {"A": 0.6, "B": 0.3}

count, store, keep = int(sys.argv[1]), sys.argv[2], sys.argv[3] == "table"
def pairs(start, end):
    names = [str(i) for i in range(start, end)]
    return pd.DataFrame({"pair": names, "prompt": names, "response_a": "yes " * 100, "response_b": "no " * 100})

if keep:
    ja.compare(pairs(0, count), judge, store=store)
else:
    with ja.Runner(store) as runner:
        for start in range(0, count, 2000):
            runner.compare(pairs(start, start + 2000), ja.Judge.from_function(judge))
"""


def main():
    for kind in ("table", "stream"):
        for pairs in (4000, 24000):
            with tempfile.TemporaryDirectory() as folder:
                seconds, gb = command_cost(sys.executable, "-c", RUN, pairs, f"{folder}/store", kind, repeats=1)
                print(f"{kind}, {2 * pairs:,} calls: {seconds:.1f} CPU s, peak {1000 * gb:.0f} MB")


if __name__ == "__main__":
    main()
