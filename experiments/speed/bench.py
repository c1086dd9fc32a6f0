"""Item response fits beside Python `mirt` and DualEval's Adam, in CPU seconds on one thread.

python -m experiments.speed.bench        # needs mirt and torch
"""

import sys
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.special import expit

from experiments.speed import command_cost, cpu_seconds
from judge_audit import fit_irt
from judge_audit.benchmarks.arena import read_arena
from judge_audit.benchmarks.evidence import BenchmarkData
from judge_audit.benchmarks.responses import read_scores
from judge_audit.measure.irt.acquisition import OneAbility, rankbald
from judge_audit.measure.irt.marginal import fit_marginal
from testbed.benchmark_data import FOLDER, PAIRINGS, SETS, log_loss, responses, shared, show


def two_parameter(table):
    """Both start from the same thing, a matrix or a long table, and both give standard errors by default.

    `mirt` is spared the items that all or none solve. A tenth of the cells is held out to score both.
    """
    import mirt

    def matrix_of(rows):
        matrix = rows.pivot(index="model", columns="item", values="score").to_numpy(int)
        return matrix[:, matrix.std(axis=0) > 0]

    matrix = matrix_of(table)
    scores, seen = matrix.astype(float), np.ones(matrix.shape)
    peer, pivot = cpu_seconds(lambda: mirt.fit_mirt(matrix), 1), cpu_seconds(lambda: matrix_of(table))
    bare = cpu_seconds(lambda: mirt.fit_mirt(matrix, compute_standard_errors=False), 2)
    ours, whole = cpu_seconds(lambda: fit_marginal(scores, seen), 7), cpu_seconds(lambda: fit_irt(table), 7)

    test = np.random.default_rng(0).random(matrix.shape) < 0.1
    fit = mirt.fit_mirt(train := np.where(test, -1, matrix), compute_standard_errors=False)
    theirs = fit.model.probability(mirt.fscores(fit, train).theta.reshape(-1, 1))
    return {
        "mirt": peer,
        "mirt, no errors": bare,
        "ours": ours,
        "ratio": peer / ours,
        "ratio, no errors": bare / ours,
        "fit_irt": whole,
        "ratio from a table": (peer + pivot) / whole,
        "mirt's loss": log_loss(scores[test], theirs[test]),
        "our loss": log_loss(scores[test], fit_marginal(scores * ~test, seen * ~test).probability()[test]),
    }


def published_loss(evidence):
    """The paper's loss, written out in torch, as a function of ability, difficulty, log sharpness and log γ."""
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

    def tensors(rows):
        return [
            torch.tensor(v, dtype=torch.float32 if v.dtype.kind == "f" else torch.long) for v in vars(rows).values()
        ]

    (model, item, score, _), (first, second, prompt, target, _) = tensors(evidence.answers), tensors(evidence.battles)

    def loss(ability, difficulty, log_sharpness, log_gamma):
        static = cross_entropy(log_sharpness[item].exp() * (ability[model] - difficulty[item]), score)
        sharpness, level = log_sharpness[prompt].exp(), difficulty[prompt]
        lead = (sharpness * (ability[first] - level)).sigmoid() - (sharpness * (ability[second] - level)).sigmoid()
        penalty = sum(values.square().mean() for values in (ability, difficulty, log_sharpness, log_gamma - np.log(4)))
        return static + cross_entropy(log_gamma.exp() * lead, target) + 0.001 * penalty

    return loss


def joint(evidence):
    """Adam as its authors run it: from zeros, at rate 0.02, centring the abilities after each step."""
    import torch

    torch.set_num_threads(1)
    loss, items = published_loss(evidence), len(evidence.items)
    point = [torch.zeros(len(evidence.models)), torch.zeros(items), torch.zeros(items), torch.tensor(4.0).log()]
    optimiser, start = torch.optim.Adam([values.requires_grad_() for values in point], lr=0.02), time.process_time()
    for _ in range(2000):
        optimiser.zero_grad()
        loss(*point).backward()
        optimiser.step()
        with torch.no_grad():
            point[1] -= point[0].mean()
            point[0] -= point[0].mean()
    adam = time.process_time() - start

    ours, fit = cpu_seconds(lambda: evidence.fit(published=True)), evidence.fit(published=True)
    centre = fit.ability.mean()
    found = fit.ability - centre, fit.difficulty - centre, np.log(fit.sharpness), np.log(fit.gamma)
    return {
        "Adam": adam,
        "ours": ours,
        "ratio": adam / ours,
        "Adam's loss": loss(*point).item(),
        "our loss": loss(*(torch.tensor(values, dtype=torch.float32) for values in found)).item(),
        "ratio, default settings": adam / cpu_seconds(evidence.fit),
    }


def rankbald_step(models=50, items=10_000):
    """On simulated data, after 1, 20 and 200 items."""
    rng = np.random.default_rng(0)
    logit = rng.normal(size=(models, 1)) * rng.lognormal(0.2, 0.4, items) + rng.normal(size=items)
    scores, askable = (rng.random(logit.shape) < expit(logit)) * 1.0, np.ones(logit.shape, bool)
    fit, times = fit_marginal(scores, askable * 1.0), {}
    times["2PL fit"] = cpu_seconds(lambda: fit_marginal(scores, np.ones_like(scores)))
    belief = OneAbility(models, fit.intercept, fit.slope, rankbald)
    for step in range(1, 201):
        cells = belief.choose(askable)
        belief.observe(*cells, scores[cells])
        askable[cells] = False
        if step in (1, 20, 200):
            times[f"step {step + 1}"] = cpu_seconds(lambda: belief.choose(askable))
    return times


def largest_table():
    path = FOLDER / "open_llm_v1_metabench/responses.parquet"
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "fit_irt": ("-c", "import judge_audit, sys; judge_audit.fit_irt(sys.argv[1])", path),
            "bench calibrate": ("-m", "judge_audit", "bench", "calibrate", path, "--out", out),
        }
        costs = {name: command_cost(sys.executable, *command, repeats=1) for name, command in commands.items()}
    return pd.DataFrame(costs, ["seconds", "peak GB"]).T


if __name__ == "__main__":
    show("The 4.7-million-cell table, in a new process", largest_table())
    show("RankBALD, 50 models × 10,000 items", pd.Series(rankbald_step()), 4)
    show("2PL", pd.DataFrame({name: two_parameter(responses(*source)) for name, source in SETS.items()}), 4)
    pairs = {" + ".join(names): shared(*names) for names in PAIRINGS}
    fits = {
        name: joint(BenchmarkData.of(read_scores(scores), read_arena(battles).battles))
        for name, (scores, battles) in pairs.items()
    }
    show("Joint fit", pd.DataFrame(fits).T, 4)
