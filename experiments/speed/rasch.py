"""`fit_rasch` beside its peers, on one thread, and how it grows.

    pip install raschpy torch    # and R with TAM for the crowd design: conda-forge's r-tam
    python -m experiments.speed.rasch [summeval] [crowd] [growth] [command]

Every figure of ours starts from a DataFrame of text ids, and includes errors and fit statistics.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd

import judge_audit as ja
from experiments import DATA
from experiments.speed import command_cost, cpu_seconds, peak_gb
from tests.audit.simulate import rasch_panel

SUMMEVAL = DATA / "ratings/summeval"
PATIENCE = 300
TAM = """
d <- read.csv(commandArgs(TRUE)[1]); suppressMessages(library(TAM))
t <- system.time(tam.mml.mfr(d["score"] - 1, facets = d["rater"], pid = d$item, formulaA = ~ rater + step, verbose = FALSE))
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
    show("SummEval's humans", ours, "AdamW", cpu_seconds(lambda: adamw(frame), 1))


def crowd():
    """Simulated: 2,000 raters, 5 for each of 10,000 items. RaschPy needs two dimensions, so there are two."""
    frame = rasch_panel(10_000, 2000, 5, dimensions=2).ratings
    ours = cpu_seconds(lambda: ja.fit_rasch(frame))
    print(f"crowd, joint likelihood: ours {cpu_seconds(lambda: ja.fit_rasch(frame, method='joint')):.3f} s")
    try:
        show("crowd", ours, "RaschPy", cpu_seconds(raschpy(frame), 1))
    except (MemoryError, ValueError) as error:
        print(f"crowd: ours {ours:.3f} s, and RaschPy fails: {error}")
    if not shutil.which("Rscript"):
        return
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame[frame["dimension"] == frame["dimension"].min()].to_csv(file.name)
        try:
            done = subprocess.run(["Rscript", "-e", TAM, file.name], capture_output=True, timeout=PATIENCE, check=True)
            show("crowd", ours, "TAM on half of the ratings", float(done.stdout.split()[-1]))
        except subprocess.SubprocessError as error:
            print(f"crowd: TAM gave no fit of half of the ratings ({type(error).__name__}, {PATIENCE} s allowed)")


def growth():
    for design in ("crossed", "crowd"):
        subprocess.run([sys.executable, "-m", __spec__.name, f"grow_{design}"], check=True)


def grow(name, per_million, **design):
    """Simulated. The peak is the whole process's, so it includes the input and making it."""
    seconds = []
    for millions in (1, 10):
        frame = rasch_panel(per_million * millions, **design).ratings
        seconds.append(cpu_seconds(lambda frame=frame: ja.fit_rasch(frame), 2))
    print(
        f"{name}: 1M {seconds[0]:.2f} s, 10M {seconds[1]:.2f} s, ratio {seconds[1] / seconds[0]:.1f}, {peak_gb():.2f} GB"
    )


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
