"""Squared error of each system's score beside ppi-python, CJE and judgy, all on the same random labels.

    python -m experiments.estimate_peers together|alone [REPLAYS]

The truth is the mean of all of a system's labels. The peers take one judge: the one whose scores correlate best with
all the labels, or the panel's mean. Each peer gets the better of its settings, chosen with the truth in view. Where a
peer gives no answer, the labels' mean stands in. judgy takes only pass/fail.

`together` gives every method all of a set's systems at once. `alone` gives it one at a time, and takes SummEval's
summaries as one system's. With several runs in a set, each gets a third of the replays.
"""

import logging
import sys
import warnings

import cje
import numpy as np
import pandas as pd
from judgy import estimate_success_rate
from ppi_py import ppi_mean_pointestimate

from testbed.system_trials import Hidden, public

DIMENSIONS = ["coherence", "consistency", "fluency", "relevance"]
SETTINGS = {
    "together": {
        "TriviaQA": ("triviaqa_judges", [{}], 30),
        "XSTest": ("xstest", [{}], 30),
        "SummEval": ("summeval", [{"dimension": each} for each in DIMENSIONS], 15),
    },
    "alone": {
        "TriviaQA": ("triviaqa_judges", None, 100),
        "XSTest": ("xstest", None, 100),
        "SummEval": ("summeval", [{"dimension": each, "as_one": True} for each in DIMENSIONS], 100),
    },
}
"""Each set's runs, or None for one on each system, and the labels on each system."""


def by_ppi(label, judged, shown, system, source):
    def one(own):
        return ppi_mean_pointestimate(label[own & shown], judged[own & shown], judged[own & ~shown])[0]

    return [one(system == each) for each in np.unique(system)]


def by_judgy(label, judged, shown, system, source):
    def one(own):
        try:
            tested = label[own & shown], judged[own & shown] > 0.5
            return estimate_success_rate(*tested, judged[own] > 0.5, bootstrap_iterations=5)[0]
        except (ValueError, RuntimeError):
            return np.nan

    return [one(system == each) if np.isin(label, (0, 1)).all() else np.nan for each in np.unique(system)]


def by_cje(weight):
    def estimate(label, judged, shown, system, source):
        rows = pd.DataFrame({"prompt_id": source.astype(str), "judge_score": judged})
        rows["oracle_label"] = np.where(shown, label, np.nan)
        draws = {f"s{each:02}": own.to_dict("records") for each, own in rows.groupby(system)}
        settings = {"correction_weight": weight, "oua_jackknife": False}  # the jackknife is only for its intervals
        return cje.analyze_dataset(fresh_draws_data=draws, estimator_config=settings).estimates

    return estimate


PEERS = {"ppi-python": by_ppi, "CJE": by_cje("one"), "CJE, tuned": by_cje("tuned"), "judgy": by_judgy}


def squared_errors(name, labels, replays, dimension=None, systems=None, as_one=False):
    """Methods × systems."""
    ratings, items = public(name, systems=systems, dimension=dimension)
    panel = Hidden(ratings, items.assign(system="all") if as_one else items)
    judgments, label, system = panel.whole.judgments, panel.whole.humans.label, panel.system
    scores = pd.DataFrame(judgments.positions(judgments.value), columns=judgments.judges)
    complete = scores.loc[:, scores.notna().mean() > 0.95]
    best = complete.corrwith(pd.Series(label)).idxmax()
    judges = {
        "best judge": scores[best].fillna(scores[best].mean()).to_numpy(),
        "panel's mean": panel.pool.filled_panel,
    }
    alone = panel.ratings[(panel.ratings["panel"] == "human") | (panel.ratings["rater"] == best)]
    bare = Hidden(alone, panel.items[["item", "system", "source_id"]])
    ours = {"ours": panel, "ours, best judge and no texts": bare}

    rng, systems, errors = np.random.default_rng(list(f"{dimension}{systems}".encode())), len(panel.pool.systems), []
    for _ in range(replays):
        shown = np.any([panel.at_random(labels, rng, system == each) for each in range(systems)], axis=0)
        found = {"labels alone": np.bincount(system[shown], label[shown]) / labels}
        for method, hidden in ours.items():
            found[method] = hidden.scores(shown).means.values(hidden.pool.targets.members)[:systems] + 0.5
        for peer, estimate in PEERS.items():
            for judge, judged in list(judges.items())[: 1 if "tuned" in peer else 2]:
                values = np.asarray(estimate(label, judged, shown, system, panel.pool.source), float)
                found[f"{peer}, {judge}"] = np.where(np.isnan(values), found["labels alone"], values)
        errors.append((pd.DataFrame(found).T.clip(0, 1) - 0.5 - panel.truth[:systems]) ** 2)
    return sum(errors) / replays


def shares(errors):
    """Squared errors as shares of the labels' alone, and ours as shares of the best peer's."""
    share = errors.sum(axis=1) / errors.loc["labels alone"].sum()
    share = share.mask(share.index.str.startswith("judgy") & np.isclose(share, 1))  # it never answered
    peers = share[~share.index.str.startswith("ours")]
    best, on_panel = (peers[peers.index.str.endswith(judge)].min() for judge in ("best judge", "panel's mean"))
    by_system = errors.loc["ours"] / errors.loc["labels alone"]
    share["ours / best peer, best judge"], share["ours / best peer, panel's mean"] = share["ours"] / [best, on_panel]
    share["ours with one judge / best peer"] = share["ours, best judge and no texts"] / best
    share["ours on its worst system"], share["systems above 1.05"] = by_system.max(), (by_system > 1.05).sum()
    share["systems"] = len(by_system)
    return share


def main(setting, replays=60):
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    columns = {}
    for title, (name, runs, labels) in SETTINGS[setting].items():
        runs = runs or [{"systems": [system]} for system in public(name)[1]["system"].unique()]
        each = int(replays) // (3 if len(runs) > 1 else 1)
        columns[title] = shares(pd.concat([squared_errors(name, labels, each, **run) for run in runs], axis=1))
        print(f"{title}, {labels} labels on each system:\n{columns[title].round(3).to_string()}\n", flush=True)
    table = pd.DataFrame(columns)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
