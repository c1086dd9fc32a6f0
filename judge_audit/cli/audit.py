"""`demo` and `audit`."""

import typer

app = typer.Typer()
