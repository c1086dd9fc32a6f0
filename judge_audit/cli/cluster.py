"""The options that send `rate`, `compare` and `route apply` to Ray."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from judge_audit.cli import terminal
from judge_audit.errors import IncompleteError, InputError

if TYPE_CHECKING:
    from judge_audit.cluster import ClusterRun

Ray = Annotated[
    str | None,
    typer.Option(
        metavar="local|auto|ADDRESS",
        help="Run on Ray: a new cluster on this machine, the one that it belongs to, or a head's host:port.",
        rich_help_panel="Cluster",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="With --ray: workers, each with one engine. Default: as the GPUs allow, or 2.",
        rich_help_panel="Cluster",
    ),
]


def show_run(run: ClusterRun) -> None:
    terminal.show(run)
    terminal.say(f"Wrote {run.path}")
    if not run.complete:
        raise IncompleteError("A judge was down, or a cap was reached. Run the same command again to go on.")
    if run.rows and run.failed == run.rows:
        raise InputError("No row got a verdict, for the reasons above.")


def require_ray(ray: str | None, workers: int | None) -> None:
    if workers is not None and not ray:
        raise InputError("--workers counts Ray's workers. Add --ray, or use --concurrency for calls in flight.")
