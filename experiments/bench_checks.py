"""The instrument checks: on simulated data with planted faults, and on real benchmarks.

python -m experiments.bench_checks
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from experiments.bench_data import FOLDER, PAIRINGS, SETS, responses, shared, show
from judge_audit import Table, calibrate_benchmark
from judge_audit.benchmarks.responses import read_scores
from judge_audit.measure.irt.diagnostics import leak_test
from judge_audit.measure.irt.dimensions import parallel_analysis
from judge_audit.measure.irt.discoveries import FALSE_DISCOVERY_RATE, q_values
from judge_audit.measure.irt.invariance import check_invariance
from judge_audit.measure.irt.marginal import fit_marginal
from judge_audit.measure.irt.population import fit_profiles


def flips_found(table, seed):
    """Turn 2% of the failures, at random, into successes, and look for them among all successes."""
    scores, seen = table.matrices
    flipped = (scores == 0) & (seen > 0) & (np.random.default_rng(seed).random(scores.shape) < 0.02)
    scores = scores + flipped
    p = fit_profiles(scores, seen, fit_marginal(scores, seen)).probability_without_own_score(scores, seen)
    return roc_auc_score(flipped[scores == 1], -p[scores == 1])


def leaks_found(table, share):
    """Give one model at a time a share of the answers. The share of nine such models that are then suspects."""
    (scores, seen), found = table.matrices, []
    order = np.argsort(scores.mean(axis=1))
    for model in order[(np.arange(1, 10) * len(order)) // 10]:
        leaked = scores.copy()
        leaked[model, np.random.default_rng(model).random(scores.shape[1]) < share] = 1
        found.append(q_values(leak_test(leaked, seen, fit_marginal(leaked, seen))[1])[model] < FALSE_DISCOVERY_RATE)
    return np.mean(found)


def planted_shifts(models, items, share, seed):
    """The false discovery proportion and the power. The second condition also lifts ability by 0.6, and a
    model's two answers to an item are dependent."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=(models, 1)) + rng.normal([[[0]], [[0.6]]], 0.3, (2, models, 1))
    logit = ability * rng.lognormal(0.3, 0.35, items) + rng.normal(0, 1.5, items) + rng.normal(size=(models, items))
    shifted = np.arange(items) < share * items
    logit[1] -= 2 * shifted
    scores = (rng.random(logit.shape) < expit(logit)) * 1.0
    found = q_values(check_invariance(scores, np.ones_like(scores)).p_value) < FALSE_DISCOVERY_RATE
    return (found & ~shifted).sum() / max(found.sum(), 1), found[shifted].mean() if share else np.nan


def dimensions_found(models, items, dimensions, seed):
    """Abilities correlate 0.5, and each item draws on one."""
    rng = np.random.default_rng(seed)
    ability = rng.multivariate_normal(np.zeros(dimensions), 0.5 + 0.5 * np.eye(dimensions), models)
    logit = ability[:, np.arange(items) % dimensions] * rng.lognormal(0.4, 0.35, items) + rng.normal(0.5, 1.5, items)
    scores = (rng.random(logit.shape) < expit(logit)) * 1.0
    return parallel_analysis(scores, np.ones_like(scores), seed).dimensions


def contamination():
    sets = {name: responses(*source) for name, source in SETS.items()}
    sets |= {f"{static}, models of {arena}": shared(static, arena)[0] for static, arena in PAIRINGS}
    found = {
        name: np.mean([flips_found(table, seed) for seed in range(3)])
        for name, rows in sets.items()
        for table in [read_scores(rows)]
    }
    show("Flipped failures among correct cells, AUROC", pd.Series(found), 3)
    leaks = {name: {share: leaks_found(read_scores(sets[name]), share) for share in (0.15, 0.33)} for name in SETS}
    show("Models with leaked answers that are flagged, by the share leaked", pd.DataFrame(leaks))


def simulations():
    rows = {}
    for models, items in ((31, 480), (100, 300), (400, 50)):
        for share in (0, 0.1, 0.25):
            false, power = np.transpose([planted_shifts(models, items, share, seed) for seed in range(100)])
            rows[models, items, share] = false.mean(), false.std() / 10, power.mean()
    table = pd.DataFrame(
        rows.values(),
        pd.MultiIndex.from_tuples(rows, names=["models", "items", "shifted"]),
        ["FDR", "its error", "power"],
    )
    show("Simulated shifts of 2 logits, 100 runs each, at a nominal FDR of 0.05", table, 3)
    right = {
        f"{models} × {items}": {
            k: sum(dimensions_found(models, items, k, seed) == k for seed in range(20)) for k in range(1, 5)
        }
        for models, items in ((30, 480), (100, 200), (300, 60))
    }
    show("Simulated dimensions: runs of 20 that find the planted number", pd.DataFrame(right).T)


def real():
    sources = {
        "livecodebench_execution_cot": ({"source_id": "testlet"}, "direct"),
        "helm_lite": ({}, None),
        "winogrande_african": ({}, "en"),
    }
    for name, (columns, baseline) in sources.items():
        checks = calibrate_benchmark(Table(FOLDER / name / "responses.parquet", columns), baseline=baseline).checks
        print(f"\n== {name} ==")
        for check in (checks[key] for key in ("reliability", "dimensions", "items", "invariance", "contamination")):
            print(check.finding.headline, check.finding.detail)
        if checks["invariance"].checked:
            show("Conditions", checks["invariance"].tables["conditions"], 3)


if __name__ == "__main__":
    contamination()
    simulations()
    real()
