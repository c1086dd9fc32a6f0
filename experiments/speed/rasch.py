"""`fit_rasch` beside its peers, on one thread, and how it grows.

    pip install raschpy mirt torch    # and R with TAM for the crowd design: conda-forge's r-tam
    python -m experiments.speed.rasch [summeval] [crowd] [growth] [command]

Every figure of ours starts from a DataFrame of text ids, and includes errors and fit statistics.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd

import judge_audit as ja
from experiments.speed import command_cost, cpu_seconds, peak_gb
from testbed.machine import DATA
from testbed.rasch import rasch_panel

SUMMEVAL = DATA / "ratings/summeval"
PATIENCE = 60
TAM = """
d <- read.csv(commandArgs(TRUE)[1]); suppressMessages(library(TAM))
t <- system.time(
  tam.mml.mfr(d["score"] - 1, facets = d["rater"], pid = d$item, formulaA = ~ rater + step, verbose = FALSE))
cat(t[[1]] + t[[2]])
"""


def raschpy(frame):
    """Its input is made ready outside the timing. Its bootstrap errors of raters, which are slow, are left out."""
    import raschpy

    wide = frame.pivot(index=["rater", "item"], columns="dimension", values="score") - 1

    def fit():
        with warnings.catch_warnings(action="ignore"):
            model = raschpy.MFRM(wide, max_score=4)
            model.calibrate_global()
            model.person_estimates_global()
            model.fit_statistics_global()

    return fit


def adamw(frame, steps=1500):
    """The published fit: joint likelihood by AdamW, with a rate of 0.05 and a decay of 1e-4."""
    import torch

    torch.set_num_threads(1)
    codes = [torch.tensor(pd.factorize(frame[name])[0]) for name in ("item", "rater", "dimension")]
    score = torch.tensor(frame["score"].to_numpy(int) - 1)
    item, rater, dimension = (torch.zeros(int(code.max()) + 1, requires_grad=True) for code in codes)
    gaps = torch.zeros(4, requires_grad=True)
    optimiser = torch.optim.AdamW([item, rater, dimension, gaps], lr=0.05, weight_decay=1e-4)
    for _ in range(steps):
        optimiser.zero_grad()
        thresholds = torch.nn.functional.softplus(gaps).cumsum(0)
        location = item[codes[0]] - (rater - rater.mean())[codes[1]] - (dimension - dimension.mean())[codes[2]]
        logits = torch.nn.functional.pad((location[:, None] - thresholds + thresholds.mean()).cumsum(1), (1, 0))
        torch.nn.functional.cross_entropy(logits, score).backward()
        optimiser.step()


def show(name, ours, peer, theirs):
    print(f"{name}: ours {ours:.3f} s, {peer} {theirs:.3f} s, ratio {theirs / ours:.1f}", flush=True)


def summeval():
    frame = ja.read_ratings(SUMMEVAL / "ratings.csv.gz").query("panel == 'human'")
    frame = frame[["item", "dimension", "rater", "score"]]
    peer = raschpy(frame)
    rounds = [(cpu_seconds(lambda: ja.fit_rasch(frame, method="joint"), 5), cpu_seconds(peer, 1)) for _ in range(5)]
    ours, theirs = np.min(rounds, axis=0)
    show("SummEval's humans", ours, "RaschPy", theirs)
    by_item = frame.sort_values("item")
    marginal = cpu_seconds(lambda: ja.fit_rasch(frame, method="marginal"))
    show("SummEval's humans, marginal likelihood", marginal, "mirt", cpu_seconds(python_mirt(by_item), 2))
    show("SummEval's humans", ours, "AdamW", cpu_seconds(lambda: adamw(frame), 1))


def python_mirt(frame):
    from mirt import fit_mfrm
    from mirt.models.mfrm import Facet, PolytomousMFRM

    items, (rater, raters) = frame["item"].nunique(), pd.factorize(frame["rater"])
    dimension, dimensions = pd.factorize(frame["dimension"])
    score = (frame["score"].to_numpy(int) - 1).reshape(items, -1)

    def fit():
        model = PolytomousMFRM(len(dimensions), 5, [Facet("rater", len(raters))])
        fit_mfrm(model, score, {"rater": rater.reshape(items, -1)}, item_indices=dimension.reshape(items, -1))

    return fit


def crowd_ratings():
    """Simulated: 2,000 raters, and 5 of them for each of 20,000 items."""
    return rasch_panel(20_000, 2000, 5).ratings


def crowd():
    frame = crowd_ratings()
    ours = cpu_seconds(lambda: ja.fit_rasch(frame))
    joint = cpu_seconds(lambda: ja.fit_rasch(frame, method="joint"))
    print(f"crowd: ours {ours:.2f} s by default, and {joint:.2f} s by joint likelihood")
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name)
        peers = {name: [sys.executable, "-m", __spec__.name, f"crowd_{name}"] for name in ("mirt", "raschpy")}
        peers |= {"TAM": ["Rscript", "-e", TAM, file.name]} if shutil.which("Rscript") else {}
        for name, peer in peers.items():
            done = subprocess.run(peer, capture_output=True, text=True, preexec_fn=limit)
            if done.returncode:
                why = f"no fit in {PATIENCE} s" if done.returncode < 0 else done.stderr.strip().splitlines()[-1]
                print(f"crowd: {name}: {why[:200]}")
            else:
                show("crowd", ours, name, float(done.stdout.split()[-1]))


def limit():
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    resource.setrlimit(resource.RLIMIT_AS, (12 << 30, 12 << 30))


def crowd_mirt():
    print(cpu_seconds(python_mirt(crowd_ratings()), 1))


def crowd_raschpy():
    print(cpu_seconds(raschpy(crowd_ratings()), 1))


def growth():
    for design in ("crossed", "crowd"):
        subprocess.run([sys.executable, "-m", __spec__.name, f"grow_{design}"], check=True)


def grow(name, per_million, **design):
    """Simulated. The peak is the whole process's, so it includes the input and making it."""
    seconds = []
    for millions in (1, 10):
        frame = rasch_panel(per_million * millions, **design).ratings
        seconds.append(cpu_seconds(lambda frame=frame: ja.fit_rasch(frame), 1 + (millions == 1)))
    one, ten = seconds
    print(f"{name}: 1M {one:.2f} s, 10M {ten:.2f} s, ratio {ten / one:.1f}, {peak_gb():.2f} GB")


def grow_crossed():
    grow("10 raters × 4 dimensions, crossed", 25_000, raters=10, per_item=10, dimensions=4)


def grow_crowd():
    grow("2,000 raters, 5 per item", 200_000, raters=2000, per_item=5)


def command():
    with tempfile.TemporaryDirectory() as out:
        audit = [sys.executable, "-m", "judge_audit", "audit", SUMMEVAL / "ratings.csv.gz", "--out", out]
        audit += ["--items", SUMMEVAL / "items.jsonl.gz"]
        commands = (
            [sys.executable, "-c", "import pandas, scipy.stats, sklearn.ensemble"],
            audit,
            [*audit, "--no-predictor"],
        )
        imports, whole, bare = np.min([[command_cost(*c, repeats=1)[0] for c in commands] for _ in range(3)], axis=0)
    print(f"audit of SummEval: {whole:.2f} s, {whole / imports:.1f} × the imports' {imports:.2f} s")
    print(f"without the predictor: {bare:.2f} s, so it takes {whole / bare:.2f} × as long with it")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["summeval", "crowd", "growth", "command"]:
        globals()[part]()
