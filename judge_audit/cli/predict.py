"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer

import judge_audit as ja
from judge_audit.cli import terminal
from judge_audit.cli.options import OutFile, reads_tables

app = typer.Typer()


@app.command()
@reads_tables("items", "ratings")
def predict(
    predictor: Annotated[Path, typer.Argument(help="An audit's folder, or its predictor.json.")],
    items: Annotated[list[Path], typer.Argument(help="New items, with their texts.")],
    out: OutFile,
    ratings: Annotated[Path | None, typer.Option(metavar="FILE", help="The judges' scores of these items.")] = None,
    top: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Write only this share, such as 0.1, as an items table."),
    ] = None,
) -> None:
    """Predict which new items humans will find easy and judges hard."""
    cases = ja.predict_hard(predictor, items, ratings)
    table = cases.units if top is None else cases.top(top)
    cases.save(table, out)
    terminal.show(cases)
    terminal.say(f"Wrote {len(table):,} rows to {out}")
