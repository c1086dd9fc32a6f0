"""`annotate` and its subcommands."""

import typer

app = typer.Typer(help="Select items for humans, and turn their labels into answers.", no_args_is_help=True)
