"""Routers on public data, over splits grouped by source, and their certificate in simulation.

    python -m experiments.routing [--splits 100] [accuracy baer transfer cost certificate simulation live]

Accuracy leaves out human ties, and scores a tied or missing decision as a half.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd

import judge_audit as ja
from testbed.machine import DATA
from testbed.public_pairs import PRICES, Condition
from testbed.simulated_pairs import SCENARIOS, violations

CONDITIONS = {
    "LLMBar, GPT-4": ("llmbar", "backbone == 'gpt-4'"),
    "LLMBar, PaLM 2": ("llmbar", "backbone == 'palm2'"),
    "LLMBar, all": ("llmbar", None),
    "MT-Bench, GPT-4": ("mtbench", "backbone == 'gpt-4'"),
    "MT-Bench, Qwen2.5-3B": ("mtbench", "backbone != 'gpt-4'"),
    "MT-Bench 200, all": ("mtbench200", None),
    "JudgeBench, all": ("judgebench", "not backbone.str.startswith('claude')"),
    "Trust or Escalate, all": ("trust_or_escalate", None),
}


def summary(trials, *columns):
    heads = ", ".join(f"{head} {times}" for head, times in Counter(trials["head"]).most_common())
    means = trials.assign(lead=trials["router"] - trials["best on dev"])[list(columns)].astype(float).mean()
    return {**means, "heads": heads}


def table(rows):
    return pd.DataFrame.from_dict(rows, orient="index")


def accuracy(splits):
    """The default router against the best expert on dev."""
    columns = "vote", "best on dev", "router", "lead", "calls", "overconfidence"
    rows = table({name: summary(Condition(*data).trials(splits), *columns) for name, data in CONDITIONS.items()})
    rows.loc["mean"] = rows.mean(numeric_only=True)
    return rows


def baer(splits):
    """Each LLMBar backbone with three protocols, and GPT-4 with the blind one too."""
    three = "protocol in ('vanilla', 'cot', 'reference')"
    rows = {name: Condition("llmbar", f"backbone == '{name}' and {three}").trials(splits) for name in _backbones()}
    four = Condition("llmbar", f"backbone == 'gpt-4' and ({three} or protocol == 'rating_reference')")
    rows["gpt-4, with rating_reference"] = four.trials(splits)
    for head in ("stacking", "reliability", "reference"):
        rows[f"the same, {head} head"] = four.trials(splits, head=head)
    return table({name: summary(trials, "vote", "best on dev", "router", "lead") for name, trials in rows.items()})


def transfer(_):
    """Fitted on LLMBar's adversarial pairs, and tested on its natural ones."""
    conditions = {name: Condition("llmbar", f"backbone == '{name}'") for name in _backbones()}
    rows = table(
        {name: each.trial((each.pairs["subset"] != "natural").to_numpy()) for name, each in conditions.items()}
    )
    return rows[["head", "vote", "router"]].assign(lead=rows["router"] - rows["vote"])


def cost(splits):
    """Trust or Escalate at prices of 1, 2 and 20. The dearest is GPT-4-turbo."""
    condition = Condition("trust_or_escalate")
    goals = {
        "default": {},
        "budget of a third": {"budget": 20 / 3},
        "budget of a fifth": {"budget": 4},
        "tolerance 0": {"tolerance": 0},
    }
    trials = {name: condition.trials(splits, prices=PRICES, **goal) for name, goal in goals.items()}
    return table({name: summary(each, "dearest", "router", "cost") for name, each in trials.items()})


def certificate(splits):
    """Trust or Escalate, certified for 15% error on half of its 500 pairs."""
    everyone, alone = (
        Condition("trust_or_escalate"),
        Condition("trust_or_escalate", "backbone == 'gpt-4-turbo'"),
    )
    trials = {
        "three judges": everyone.trials(splits, max_error=0.15),
        "three judges, with prices": everyone.trials(splits, max_error=0.15, prices=PRICES),
        "GPT-4-turbo alone": alone.trials(splits, max_error=0.15),
    }
    return table(
        {
            name: {
                "% abstaining on all": 100 * (each["decided"] == 0).mean(),
                "% with test error over 15%": 100 * (each["error"] > 15).mean(),
                **summary(each, "decided", "error", "cost"),
            }
            for name, each in trials.items()
        }
    )


def simulation(splits):
    """Simulated data: how often a bound of 10% error at 90% confidence fails, in five runs for each split."""
    rows = {}
    for name, scenario in SCENARIOS.items():
        broken, coverage = violations(scenario, 5 * splits)
        rows[name] = {"% violated": 100 * broken, "% decided": 100 * coverage}
        if scenario.selected or "sizes" in scenario.world:
            rows[name]["% violated by a plain bound"] = 100 * violations(scenario, splits, naive=True)[0]
    return table(rows)


def live(_):
    """The cpu-trial recipe on LLMBar's shortest pairs: fitted on 12, and applied to 6 more both ways round."""
    pairs = ja.read_pairs(DATA / "pairs" / "llmbar" / "pairs.jsonl.gz")
    pairs = pairs.loc[(pairs["prompt"] + pairs["response_a"] + pairs["response_b"]).str.len().nsmallest(18).index]
    swapped = pairs[12:].rename(columns={"response_a": "response_b", "response_b": "response_a"})
    with tempfile.TemporaryDirectory() as folder:
        frozen, store = Path(folder, "router.json"), Path(folder, "calls.sqlite")
        ja.fit_router(pairs=pairs[:12], recipe="cpu-trial", store=store).save(frozen)
        print(ja.Router.load(frozen))
        given, other = (ja.apply_router(frozen, each, store=store).table for each in (pairs[12:], swapped))
    return given.join(other[["decision", "p_a", "calls"]].add_suffix(" swapped"))


def _backbones():
    return sorted(ja.read_verdicts(DATA / "pairs" / "llmbar" / "verdicts.csv.gz")["backbone"].unique())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, baer, transfer, cost, certificate, simulation, live)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--splits", type=int, default=100)
    given = parser.parse_args()
    for name in given.parts:
        found = parts[name](given.splits).to_string(float_format="{:.2f}".format, na_rep="")
        print(f"\n{parts[name].__doc__}\n{found}", flush=True)
