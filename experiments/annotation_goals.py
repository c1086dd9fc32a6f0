"""What `errors` finds on SummEval with 5% of the experts' labels known, and every goal replayed on public data."""

import numpy as np

import judge_audit as ja
from judge_audit.annotation.goals import Situation, far_off
from judge_audit.annotation.loading import read_material
from judge_audit.annotation.simulation import Simulation
from testbed.machine import DATA


def rated(name, **options):
    folder = DATA / "ratings" / name
    return {"ratings": folder / "ratings.csv.gz", "items": folder / "items.jsonl.gz", **options}


def paired(name):
    folder = DATA / "pairs" / name
    return {"pairs": folder / "pairs.jsonl.gz", "verdicts": folder / "verdicts.csv.gz"}


def errors_found(draws=200):
    simulation = Simulation.of(read_material(*rated("summeval").values(), None, None, "expert", None))
    start, rng = simulation.start, np.random.default_rng(0)
    far, size, hits = far_off(start.pool, simulation.truth), len(start.pool), []
    for _ in range(draws):
        known = rng.permutation(size) < size // 20
        begun = Situation(start.pool, np.where(known, simulation.truth, np.nan), start.history.knowing(known))
        hits.append(far[next(simulation.play("errors", [size // 10], rng, begun)).history.drawn].mean())
    cold = far[next(simulation.play("errors", [size // 10], rng)).history.drawn].mean()
    print(
        f"Off by a point or more: {np.mean(hits):.1%} of picks (SD over draws {np.std(hits):.1%}), "
        f"{cold:.1%} with no labels, {far.mean():.1%} at random"
    )


def main():
    errors_found()
    for name, tables in {
        "SummEval, experts": rated("summeval", reference="expert"),
        "HANNA": rated("hanna"),
        "BASSE": rated("basse_es"),
        "MT-Bench": paired("mtbench"),
        "PandaLM": paired("pandalm"),
    }.items():
        replay = ja.replay_selection(**tables, budget=400)
        print(f"\n{name}\n{replay.headline().frame.to_string(index=False)}\n{replay!r}", flush=True)


if __name__ == "__main__":
    main()
