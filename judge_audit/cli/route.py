"""`route fit`, `apply` and `evaluate`."""

import typer

app = typer.Typer(
    help="Fit, apply, evaluate and serve a router of pairwise comparisons.", no_args_is_help=True
)
