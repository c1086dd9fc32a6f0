"""`estimate`."""

from pathlib import Path
from typing import Annotated

import typer

import judge_audit as ja
from judge_audit.cli.audit import enforce
from judge_audit.cli.options import Classes, OutFolder, Reference, Scale, named_values, reads_tables
from judge_audit.cli.terminal import save_and_show, say
from judge_audit.errors import InputError

app = typer.Typer()

Ratings = Annotated[
    list[Path] | None, typer.Argument(metavar="[RATINGS]...", help="The judges' ratings, and any human ones.")
]
Items = Annotated[Path | None, typer.Option(metavar="FILE", help="The items' texts and systems.")]
Pairs = Annotated[Path | None, typer.Option(metavar="FILE", help="Pairs to compare, in place of ratings.")]
Verdicts = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="The judges' verdicts on the pairs.")]
Compare = Annotated[
    list[str] | None, typer.Option(metavar="NEW=OLD", help="Compare two systems on their shared prompts. Repeatable.")
]
Level = Annotated[float, typer.Option(help="The confidence of every interval.")]
Precision = Annotated[
    float | None, typer.Option(metavar="HALF-WIDTH", help="What is narrow enough. Default: 5% of the scale.")
]
ThisPool = Annotated[bool, typer.Option("--this-pool", help="Describe only these prompts, not new ones like them.")]
ControlLength = Annotated[bool, typer.Option("--control-length", help="Rank models at equal length of response.")]


@app.command()
@reads_tables("ratings", "items", "verdicts", "decisions", "pairs")
def estimate(
    out: OutFolder,
    ratings: Ratings = None,
    items: Items = None,
    verdicts: Verdicts = None,
    decisions: Annotated[Path | None, typer.Option(metavar="FILE", help="What `route apply` wrote.")] = None,
    pairs: Pairs = None,
    compare: Compare = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit with 1 if NEW is surely worse than OLD.")] = False,
    margin: Annotated[
        float | None,
        typer.Option(metavar="SIZE", help="The regression that the gate allows, such as 0.02. Default: 0."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail the gate unless a regression is ruled out.")] = False,
    reference: Reference = None,
    scale: Scale = None,
    classes: Classes = None,
    level: Level = 0.95,
    precision: Precision = None,
    this_pool: ThisPool = False,
    control_length: ControlLength = False,
) -> None:
    """Say how good each system is, and whether the new one is better, corrected by any human labels."""
    from judge_audit.systems.result import require_gate

    if gate:
        require_gate(named_values(compare), margin or 0)
    elif strict or margin is not None:
        raise InputError("--margin and --strict are settings of --gate. Add it.")
    result = ja.estimate_systems(
        ratings or None,
        items,
        verdicts=verdicts or None,
        decisions=decisions,
        pairs=pairs,
        compare=named_values(compare),
        reference=reference,
        scale=scale or None,
        classes=classes or None,
        level=level,
        precision=precision,
        this_pool=this_pool,
        control_length=control_length,
    )
    faults = result.gate_faults(margin or 0, strict) if gate else []
    save_and_show(result, out)
    if gate:
        enforce(faults)
        if doubts := result.gate_faults(margin or 0, strict=True):
            say(f"A regression is not ruled out: {doubts[0]}. --strict would fail on that.", "yellow")
