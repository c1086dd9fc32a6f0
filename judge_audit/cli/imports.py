"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

import judge_audit as ja
from judge_audit.cli import terminal
from judge_audit.cli.options import numbers

app = typer.Typer()


@app.command("import")
def import_(
    format: Annotated[
        str,
        typer.Argument(help="inspect, promptfoo, lm-eval, alpaca-eval, mt-bench, label-studio, summeval or llmbar."),
    ],
    path: Annotated[list[Path], typer.Argument(help="Files, or folders to search.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the tables.")],
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="lm-eval, inspect: the metric or scorer of the responses."),
    ] = None,
    filter: Annotated[str | None, typer.Option(metavar="NAME", help="lm-eval: the answer filter.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="lm-eval: the model. Default: the folder's name.")
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="CHOICE=NUMBER", help="label-studio: what a choice stands for. Repeatable."),
    ] = None,
) -> None:
    """Turn another tool's logs, or a public release, into tables."""
    imported = ja.import_tables(format, path, metric=metric, filter=filter, model=model, scores=numbers(score))
    imported.save(out)
    terminal.show(imported)
    for name, table in imported.files().items():
        terminal.say(f"Wrote {len(table):,} rows to {out / name}", "bold")
    for command in imported.commands(out):
        terminal.say(f"Next: {command}")
