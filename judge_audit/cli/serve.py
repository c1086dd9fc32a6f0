"""`route serve`."""

import typer

app = typer.Typer()
