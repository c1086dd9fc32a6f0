"""`route fit`, `apply` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import judge_audit as ja
from judge_audit.cli import terminal
from judge_audit.cli.audit import enforce
from judge_audit.cli.cluster import Ray, Workers, require_ray, show_run
from judge_audit.cli.judge_options import Judging, calls_judges
from judge_audit.cli.options import OutFile, OutFolder, Seed, keeping_fuller_table, numbers, reads_tables
from judge_audit.errors import IncompleteError, InputError, option

app = typer.Typer(help="Fit, apply, evaluate and serve a router of pairwise comparisons.", no_args_is_help=True)

RouterFile = Annotated[Path, typer.Argument(metavar="ROUTER", help="A router from `route fit`.")]
Verdicts = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Recorded verdicts to replay, in place of calling judges.")
]
Recipe = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|NAME",
        help="Judges to run: your TOML file, or qwen3-8b, llama-3.1-8b, reward-8b, local-then-hosted or cpu-trial.",
    ),
]


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@app.command()
@reads_tables("verdicts", "pairs")
@calls_judges()
def fit(
    pairs: Annotated[Path, typer.Option(metavar="DEV", help="Pairs with human labels, kept out of any test.")],
    out: Annotated[Path, typer.Option(metavar="ROUTER.json", help="The router to write.")],
    judging: Judging,
    verdicts: Annotated[Path | None, typer.Argument(help="Judges' recorded verdicts on those pairs.")] = None,
    recipe: Recipe = None,
    max_error: Annotated[
        float | None, _option("SHARE", "Abstain where needed to certify this error, such as 0.1.")
    ] = None,
    confidence: Annotated[float | None, _option("SHARE", "Of that certificate. Default: 0.9.")] = None,
    price: Annotated[
        list[str] | None,
        _option("BACKBONE[/PROTOCOL]=PRICE", "Of one call. Repeatable. Default: recorded costs."),
    ] = None,
    tolerance: Annotated[float | None, _option("SHARE", "Accuracy to give up for cost, such as 0.01.")] = None,
    budget: Annotated[float | None, _option("COST", "Be as accurate as this mean cost a pair allows.")] = None,
    head: Annotated[
        str | None,
        _option("NAME", "Such as stacking, reliability, single or vote. Default: the dev pairs' pick."),
    ] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit with 1 unless the error bound is certified.")] = False,
    seed: Seed = 0,
) -> None:
    """Fit a router on labelled pairs, and freeze it."""
    from judge_audit.tables import paths_of
    from judge_audit.tables.stored import require_replaceable

    require_replaceable(out, "router", paths_of(recipe))
    refuse_idle(judging, verdicts)
    if gate and max_error is None and not recipe:
        raise InputError("--gate checks an error bound. Give --max-error too.")
    targets: dict[str, Any] = {
        "max_error": max_error,
        "confidence": confidence,
        "tolerance": tolerance,
        "budget": budget,
        "head": head,
    }
    router = ja.fit_router(verdicts, pairs=pairs, prices=numbers(price), seed=seed, **targets, **live(judging, recipe))
    router.save(out)
    terminal.show(router)
    terminal.say(f"\nWrote {out}")
    if gate:
        enforce(router.gate_faults())


@app.command()
@reads_tables("pairs", "verdicts")
@calls_judges()
def apply(
    router: RouterFile,
    pairs: Annotated[Path, typer.Argument(help="Pairs to decide.")],
    out: OutFile,
    judging: Judging,
    verdicts: Verdicts = None,
    recipe: Recipe = None,
    ray: Ray = None,
    workers: Workers = None,
) -> None:
    """Decide each pair, asking only the judges that it needs."""
    from judge_audit.report import count
    from judge_audit.routing.apply import DECIDED
    from judge_audit.tables import paths_of

    DECIDED.earlier(out, paths_of(recipe))  # a file that cannot be written is refused before any call is paid for
    require_ray(ray, workers)
    refuse_idle(judging, verdicts)
    if ray:
        cluster: dict[str, Any] = {"out": out, "address": ray, "workers": workers}
        return show_run(ja.apply_on_ray(router, pairs, verdicts, **cluster, **live(judging, recipe)))
    decisions = ja.apply_router(router, pairs, verdicts, **live(judging, recipe))
    with keeping_fuller_table(decisions.complete):
        decisions.save(out)
    terminal.show(decisions)
    terminal.say(f"Wrote {count(len(decisions.table), 'row')} to {out}")
    if not decisions.complete:
        raise IncompleteError("A judge was down, or a cap was reached. Run the same command again to go on.")
    if len(decisions.table) and (decisions.table["decision"] == "error").all():
        raise InputError("No pair got a verdict, for the reasons above.")


@app.command()
@reads_tables("pairs", "verdicts")
@calls_judges()
def evaluate(
    router: RouterFile,
    pairs: Annotated[Path, typer.Argument(help="Labelled pairs that the router has not seen.")],
    out: OutFolder,
    judging: Judging,
    verdicts: Verdicts = None,
    recipe: Recipe = None,
    seed: Seed = 0,
) -> None:
    """Put a router beside its baselines: accuracy, cost, and error against coverage."""
    refuse_idle(judging, verdicts)
    terminal.save_and_show(ja.evaluate_router(router, pairs, verdicts, seed=seed, **live(judging, recipe)), out)


def refuse_idle(judging: Judging, verdicts: Path | None) -> None:
    """Recorded verdicts call no judge, so options about calls would do nothing."""
    idle = [*judging.limits.model_fields_set, *["store"] * bool(judging.store)]
    if verdicts is not None and idle:
        raise InputError(f"Recorded verdicts call no judge, so {option(min(idle))} does nothing here.")


def live(judging: Judging, recipe: str | None) -> dict[str, Any]:
    """The shared options as `Router.using` takes them."""
    return {"recipe": recipe, "store": judging.store, "limits": judging.limits, **judging.settings}
