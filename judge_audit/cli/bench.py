"""`bench` and its subcommands."""

import typer

app = typer.Typer(
    help="Calibrate and compress benchmarks, and rank models from few items.", no_args_is_help=True
)
