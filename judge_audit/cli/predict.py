"""`predict`."""

import typer

app = typer.Typer()
