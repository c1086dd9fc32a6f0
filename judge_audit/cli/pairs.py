"""`audit-pairs`."""

import typer

app = typer.Typer()
