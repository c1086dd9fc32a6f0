"""`route serve`."""

import typer

app = typer.Typer()
humans = typer.Typer()
