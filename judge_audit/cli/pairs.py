"""`audit-pairs`."""

from pathlib import Path
from typing import Annotated

import typer

import judge_audit as ja
from judge_audit.cli import terminal
from judge_audit.cli.audit import Bar, Baseline, Compare, Gate, GateJudge, MaxDrop, Own, enforce, own_systems
from judge_audit.cli.options import OutFolder, Seed, mapping, reads_tables

app = typer.Typer()


@app.command("audit-pairs")
@reads_tables("verdicts", "pairs")
def audit_pairs(
    verdicts: Annotated[list[Path], typer.Argument(help="Judges' verdicts, in one file or several.")],
    pairs: Annotated[Path, typer.Option(metavar="FILE", help="The pairs, with the humans' labels.")],
    out: OutFolder,
    bar: Bar = 0.4,
    own: Own = None,
    baseline: Baseline = None,
    compare: Compare = None,
    max_drop: MaxDrop = 0,
    gate: Gate = False,
    gate_judge: GateJudge = None,
    seed: Seed = 0,
) -> None:
    """Audit pairwise judges against human preferences."""
    result = ja.audit_pairs(
        verdicts,
        pairs,
        bar=bar,
        own_systems=own_systems(own),
        baseline=baseline,
        compare=mapping(compare),
        max_drop=max_drop,
        seed=seed,
    )
    terminal.save_and_show(result, out)
    if gate or gate_judge:
        enforce(result.gate_faults(gate_judge or ()))
