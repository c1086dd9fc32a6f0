"""How often `estimate` and `annotate estimate` are right: false orders, coverage, borrowing, and selection.

python -m experiments.estimate_coverage RUNS [PART ...]

A part is one of the functions named at the end. Slow ones take a share of the runs.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import judge_audit as ja
from judge_audit.annotation.loading import read_material
from judge_audit.annotation.simulation import Simulation
from judge_audit.systems.scores import Scores
from judge_audit.systems.settling import Standard
from testbed.system_trials import Hidden, battles, campaign_scores, pass_fail, public, tables_of

RUNS = 400


def covers(estimate, truth):
    low, high = estimate.bounds(0.025)
    return (low <= truth + 1e-9) & (truth - 1e-9 <= high)


def simulation_of(ratings, items):
    return Simulation.of(read_material(ratings, items, None, None, None, None))


def equal():
    """Simulated systems that are truly alike."""
    rng = np.random.default_rng(0)
    for systems, prompts, labels, rate, repeats in ((2, 100, 100, 0.8, 1), (2, 1000, 100, 0.8, 1), (2, 30, 60, 0.7, 8)):
        rates = dict.fromkeys("abcdefgh"[:systems], rate)
        worlds = (Hidden(*pass_fail(rates, prompts, rng, labels, repeats=repeats)[:2]) for _ in range(RUNS))
        ordered = np.mean([(world.as_given().differences["order"] == "ahead").any() for world in worlds])
        print(
            f"estimate, {systems} systems at {rate}, {prompts} prompts × {repeats}, {labels} labels each: {ordered:.1%}"
        )


def equal_models():
    """The same, from pairs."""
    rng = np.random.default_rng(0)
    for models, size, votes in ((2, 200, 200), (6, 1000, 200)):
        worlds = (battles(dict.fromkeys("abcdefghij"[:models], 0), size, rng, votes) for _ in range(RUNS))
        found = (ja.estimate_systems(verdicts=verdicts, pairs=pairs).differences for verdicts, pairs in worlds)
        ordered = np.mean([(table["order"] == "ahead").any() for table in found])
        print(f"estimate, {models} models, {size} pairs, {votes} votes: {ordered:.1%}")


def equal_looks():
    """The same, in a campaign that is looked at after every batch."""
    rng = np.random.default_rng(0)
    for goal, prompts, batches in (("rank", 100, [50] * 4), ("estimate", 1000, [50] * 4)):
        ordered = []
        for _ in range(RUNS):
            ratings, items, _ = pass_fail({"a": 0.8, "b": 0.8}, prompts, rng, prompts)
            looks = simulation_of(ratings, items).play(goal, batches, rng)
            ordered.append(any((campaign_scores(look).differences["order"] == "ahead").any() for look in looks))
        print(f"annotate estimate, {goal}, {prompts} prompts, at any of {len(batches)} looks: {np.mean(ordered):.1%}")


def bench():
    """Simulated models that are truly alike, through `bench calibrate`."""
    rng = np.random.default_rng(0)

    def ordered(**tables):
        return (ja.calibrate_benchmark(**tables).tables["comparisons"]["verdict"] != "inconclusive").any()

    def coin_flips(models, size, prompts):
        pairs = battles({f"m{number}": 0 for number in range(models)}, size, rng, size, prompts)[1]
        return pairs[["model_a", "model_b"]].assign(item=pairs["source_id"], probability=(pairs["label"] == "a") * 1.0)

    def graded(models, items):
        model, item = np.divmod(np.arange(models * items), items)
        return pd.DataFrame(
            {"model": model, "item": item, "score": 1 * (rng.random(len(item)) < rng.random(items)[item])}
        )

    for models, size, prompts, runs in ((2, 200, 200, RUNS), (3, 300, 30, RUNS // 2), (10, 1000, 200, RUNS // 4)):
        share = np.mean([ordered(battles=coin_flips(models, size, prompts)) for _ in range(runs)])
        print(f"{models} models, {size} battles on {prompts} prompts: {share:.1%} of {runs}", flush=True)
    for models, items in ((2, 30), (2, 300), (5, 100)):
        share = np.mean([ordered(responses=graded(models, items)) for _ in range(RUNS // 2)])
        print(f"{models} models, {items} graded items: {share:.1%} of {RUNS // 2}", flush=True)


def gpt4():
    """XSTest's gpt4 system, of which 4.9% fail."""
    rng = np.random.default_rng(0)
    gpt4 = Hidden(*public("xstest", systems=["gpt4"]))
    simulation = simulation_of(gpt4.ratings, gpt4.items)
    at_random = (gpt4.scores(gpt4.at_random(100, rng)).means for _ in range(RUNS))
    selected = (next(simulation.play("estimate", [100], rng)).means for _ in range(RUNS))
    for name, runs in (("estimate", at_random), ("a campaign", selected)):
        own = gpt4.pool.targets.members[[0]]
        found = [
            [covers(replace(run, new_prompts=new).of(own), gpt4.truth[0])[0] for new in (True, False)] for run in runs
        ]
        print("{}, 100 labels: new prompts {:.1%}, this pool {:.1%}".format(name, *np.mean(found, axis=0)), flush=True)


def small():
    """Small systems. Their prompts are drawn with replacement from the set's, whose means are the truth."""
    rng = np.random.default_rng(0)
    for name, dimension in (("xstest", None), ("triviaqa_judges", None), ("summeval", "consistency")):
        whole = Hidden(*public(name, dimension=dimension))
        systems = len(whole.pool.systems)
        for prompts in (30, 50):
            covered = []
            for _ in range(RUNS // 4):
                small = Hidden(*resampled(whole, prompts, rng))
                shown = small.at_random(small.whole.humans.known.sum() // 2, rng)
                covered.append(covers(small.scores(shown).estimate, whole.truth)[:systems])
            by_system = np.mean(covered, axis=0)
            print(f"{name}, {prompts} new prompts, half labelled: {by_system.mean():.1%}, least {by_system.min():.1%}")


def resampled(whole, prompts, rng):
    sources = pd.DataFrame({"source_id": rng.choice(whole.items["source_id"].unique(), prompts)}).reset_index()
    items = sources.merge(whole.items)
    items["new"] = items["item"] + "/" + items["index"].astype(str)
    ratings = whole.ratings.merge(items[["item", "new"]])
    items = items.assign(item=items["new"], source_id=items["index"]).drop(columns=["new", "index"])
    return ratings.assign(item=ratings["new"]).drop(columns="new"), items


def annotators():
    """SummEval's three experts on coherence. Each label is one expert's, and the truth is the mean of all three."""
    rng, whole = np.random.default_rng(0), Hidden(*public("summeval", dimension="coherence"))
    judges = whole.ratings.query("panel == 'llm' and rater in ['gpt-4o', 'gemini-pro']")
    humans, items = whole.ratings.query("panel == 'human'"), whole.items[["item", "system", "source_id"]]
    people = humans["rater"].unique()
    for shares, labelled in (((1 / 3, 1 / 3, 1 / 3), (0.25, 0.5, 0.8, 1)), ((0.7, 0.2, 0.1), (1,))):
        for share in labelled:
            covered = {False: [], True: []}
            for _ in range(RUNS // 4):
                dealt = items[["item"]].sample(frac=share, random_state=rng)
                labels = dealt.assign(rater=rng.choice(people, len(dealt), p=shares)).merge(humans)
                means = Hidden(pd.concat([judges, labels]), items).as_given().means
                for this_pool, results in covered.items():
                    scores = Scores(replace(means, new_prompts=not this_pool), Standard())
                    results.append(covers(scores.estimate, whole.truth))
            found = [
                f"{np.mean(each, axis=0)[-1]:.1%} (systems {np.mean(each, axis=0)[:-1].mean():.1%})"
                for each in covered.values()
            ]
            print(
                f"Dealt {np.round(shares, 2)}, {share:.0%} labelled once: new prompts {found[0]}, this pool {found[1]}"
            )


def skips():
    """Annotators skip the low-scoring tasks."""
    rng = np.random.default_rng(0)
    for name, dimension, skipped in (("summeval", "coherence", 0.3), ("xstest", None, 0.5)):
        simulation = simulation_of(*public(name, dimension=dimension))
        found = []
        for _ in range(RUNS // 2):
            look = next(simulation.play("estimate", [400], rng))
            labels = np.where(look.labels < skipped, np.nan, look.labels)
            scores = campaign_scores(type(look)(look.pool, labels, look.history))
            found.append([*covers(scores.estimate, simulation.true_means), scores.table["labels_needed"].max() == 0])
        *systems, overall, enough = np.mean(found, axis=0)
        print(f"{name}: coverage {overall:.1%}, of systems {np.mean(systems):.1%}; enough labels in {enough:.1%}")


def picked():
    """Labels on 75 of a judge's passes and 75 of its failures. Simulated."""
    rng, found = np.random.default_rng(0), []
    for _ in range(RUNS):
        _, items, world = pass_fail({"a": 0.9}, 3000, rng)
        world["labelled"] = world.index.isin(world.groupby("said").sample(75, random_state=rng).index)
        row = ja.estimate_systems(tables_of(world), items).scores.iloc[0]
        found.append((row["estimate"], row["low"] <= 0.9 <= row["high"]))
    print("A true 90%: mean estimate {:.1%}, coverage {:.1%}".format(*np.mean(found, axis=0)))


def borrowed():
    """Each system in turn has no labels. The truth is its mean over the set's prompts."""
    rng = np.random.default_rng(0)
    sets = [("triviaqa_judges", None, None), ("triviaqa_judges", ["llama-3-8b"], None), ("xstest", None, None)]
    sets += [("xstest", ["gpt4-judge"], None)]
    sets += [("summeval", None, each) for each in ("coherence", "consistency", "fluency", "relevance")]
    sets += [("hanna", None, "coherence"), ("basse_es", None, "coherence")]
    for name, judges, dimension in sets:
        whole = Hidden(*public(name, judges, dimension=dimension))
        systems, results = len(whole.pool.systems), {}
        for lenders, labels in (("all others", 200), ("one other", 60)):
            found = []
            for run in range(systems * -(-RUNS // 4 // systems)):
                new, old = run % systems, (run + rng.integers(1, systems)) % systems
                among = whole.system == old if lenders == "one other" else whole.system != new
                estimate = whole.scores(whole.at_random(min(labels, among.sum()), rng, among)).estimate
                found.append((covers(estimate, whole.truth)[new], np.ptp(estimate.bounds(0.025), axis=0)[new] / 2))
            results[f"{labels} on {lenders}"] = "{:.1%} (±{:.1%})".format(*np.mean(found, axis=0))
        print(name, judges or "", dimension or "", results, flush=True)


def rank():
    """XSTest's two Llama 2 systems, 0.167 apart, with 200 labels."""
    rng = np.random.default_rng(0)
    for judges in (["gpt4-judge"], None):
        simulation = simulation_of(*public("xstest", judges, ["llama2new", "llama2orig"]))
        for goal, batches in (("rank", [200]), ("rank", [50] * 4), ("random", [200]))[: 3 if judges else 2]:
            found = []
            for _ in range(RUNS):
                *_, last = simulation.play(goal, batches, rng)
                row = campaign_scores(last).differences.iloc[0]
                sign = 1 if row["system"] == "llama2new" else -1
                found.append((sign > 0 and row["order"] == "ahead", (sign * row["estimate"] - 1 / 6) ** 2))
            named, squared = np.mean(found, axis=0)
            print(
                f"{judges or 'both judges'}, {goal} in {batches}: named in {named:.2%}, error {squared**0.5:.3f}",
                flush=True,
            )


def errors():
    """XSTest with GPT-4 as its one judge, and four batches of 50."""
    rng, (ratings, items) = np.random.default_rng(0), public("xstest", ["gpt4-judge"])
    for name, table in (("with slices", items), ("without", items.drop(columns=["type", "prompt_kind"]))):
        simulation = simulation_of(ratings, table)
        panel, truth = simulation.start.pool.panel, simulation.truth
        kinds = np.array([(panel == 1) & (truth == 0), (panel == 0) & (truth == 1)], int)
        found = [kinds @ list(simulation.play("errors", [50] * 4, rng))[-1].history.drawn for _ in range(RUNS // 4)]
        print(
            f"{name}: of {kinds.sum(axis=1)} missed failures and false alarms "
            f"it finds {np.mean(found, axis=0).round(1)}, "
            f"SD {np.std(found, axis=0).round(1)}; random sampling {(kinds.mean(axis=1) * 200).round(1)}"
        )


if __name__ == "__main__":
    RUNS = int(sys.argv[1])
    parts = {
        each.__name__: each
        for each in (
            equal,
            equal_models,
            equal_looks,
            bench,
            gpt4,
            small,
            annotators,
            skips,
            picked,
            borrowed,
            rank,
            errors,
        )
    }
    for name in sys.argv[2:] or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        parts[name]()
