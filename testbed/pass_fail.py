"""A simulated pass/fail judge and one person's labels, under the designs by which teams really label."""

import numpy as np
import pandas as pd

from judge_audit.judgments import PassFail
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.confusion import ClassAgreement, recall_and_precision


def verdicts(size, rng, failures=0.2, caught=0.8, kept=0.95, per_source=1):
    """The humans' label, the judge's verdict and the source of each unit. A source's units fail and err together."""
    source = np.arange(size) // per_source
    own, shared = rng.random((2, size)), rng.random((2, size))[:, source]
    fails, errs = np.where(rng.random((2, size)) < 0.7, shared, own)
    truth = fails >= failures
    return truth * 1.0, np.where(errs < np.where(truth, kept, caught), truth, ~truth) * 1.0, source


def ratings(truth, said, labelled=slice(None)):
    rows = pd.DataFrame({"item": [f"q{number}" for number in range(len(truth))]})
    human = rows.assign(rater="ana", panel="human", score=truth).iloc[labelled]
    return pd.concat([rows.assign(rater="judge", panel="llm", score=said), human], ignore_index=True)


def true_figures(failures, caught, kept):
    flagged = failures * caught + (1 - failures) * (1 - kept)
    right, by_chance = failures * caught + (1 - failures) * kept, failures * flagged + (1 - failures) * (1 - flagged)
    kappa = (right - by_chance) / (1 - by_chance)
    return {"kappa": kappa, "failures caught": caught, "passes kept": kept, "precision": failures * caught / flagged}


def coverage(labels, runs, failures, caught=0.8, kept=0.95, per_source=1, flagged_share=None, seed=0):
    """How often each 95% interval holds the truth, among the runs that give one.

    With `flagged_share`, that share of the labels goes to the judge's failures, and the labels are weighted.
    """
    rng, true, held = np.random.default_rng(seed), true_figures(failures, caught, kept), []
    for run in range(runs):
        truth, said, source = verdicts(labels * (40 if flagged_share else 1), rng, failures, caught, kept, per_source)
        weight = np.ones(labels)
        if flagged_share:
            chance = labels * np.where(said == 0, flagged_share / np.sum(said == 0), (1 - flagged_share) / said.sum())
            picked = rng.random(len(said)) < chance
            truth, said, source, weight = truth[picked], said[picked], source[picked], 1 / chance[picked]
        boot, level = ClusterBootstrap(source, seed=run), np.zeros(len(said), int)
        shares = PassFail().class_shares
        draws = ClassAgreement.of(boot, shares(said), shares(truth), weight, level, run).kappa
        kappa = boot.interval(draws, clusters=boot.effective_clusters(weight[:, None], level)[:, 0]).around_estimate()
        recall, precision = recall_and_precision(said.astype(int), truth.astype(int), 2, weight, source, level, 1)
        low, high = (
            np.r_[getattr(kappa, end), getattr(recall, end).ravel(), getattr(precision, end)[0]]
            for end in ("low", "high")
        )
        values = np.array(list(true.values()))
        held.append(np.where(np.isnan(low), np.nan, (low <= values) & (values <= high)))
    return dict(zip(true, np.nanmean(held, axis=0), strict=True))
