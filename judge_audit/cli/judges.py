"""`rate` and `compare`."""

import typer

app = typer.Typer()
