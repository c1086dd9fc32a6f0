"""Residual hardness on SummEval, beside the figures of Cong et al.

Their 17 judges are not these 13, so only the human figures should match closely.
"""

import pandas as pd

import judge_audit as ja
from testbed.machine import DATA

PAPER = {
    "human-hard, coherence (%)": 57.3,
    "human-hard, consistency (%)": 50.8,
    "LLM-hard, coherence (%)": 34.8,
    "LLM-hard, consistency (%)": 74.7,
    "human-easy and LLM-hard (%)": 23.3,
    "quality, Pearson": 0.372,
    "item hardness, Pearson": 0.283,
    "unit hardness, Pearson": 0.145,
}


def main():
    folder = DATA / "ratings/summeval"
    audit = ja.audit_panel(folder / "ratings.csv.gz", folder / "items.jsonl.gz", predictor=False)
    gaps, pearson = audit.gaps.set_index("level"), audit.alignment.set_index("measure")["pearson"]
    rates = [gaps[rate][name] for rate in ("human_hard", "llm_hard") for name in ("coherence", "consistency")]
    ours = [*(100 * rate for rate in [*rates, gaps["human_easy_llm_hard"]["all"]]), *pearson]
    print(pd.DataFrame({"ours": ours, "paper": PAPER.values()}, index=list(PAPER)).round(3), end="\n\n")

    # The paper finds judges harder pressed on consistency and extractive systems, and humans on the other two.
    for level, sign in {"coherence": -1, "consistency": 1, "extractive": 1, "abstractive": -1}.items():
        gap, low, high = 100 * gaps.loc[level, ["gap", "gap_low", "gap_high"]]
        verdict = "replicates" if min(sign * low, sign * high) > 0 else "DOES NOT replicate"
        print(f"LLM-hard less human-hard on {level}: {gap:+.1f} points ({low:+.1f} to {high:+.1f}): {verdict}")
    by_dimension = audit.gaps.query("slice == 'dimension'").set_index("level")["llm_hard"]
    print(f"The hardest dimension for these judges is {by_dimension.idxmax()}, at {by_dimension.max():.1%}.\n")
    print(audit.sensitivity.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
