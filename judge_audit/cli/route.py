"""`route fit`, `apply`, `best` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import judge_audit as ja
from judge_audit.cli import terminal
from judge_audit.cli.audit import enforce
from judge_audit.cli.cluster import Ray, Workers, require_ray, show_run
from judge_audit.cli.judge_options import Judging, calls_judges
from judge_audit.cli.options import (
    Classes,
    OutFile,
    OutFolder,
    Reference,
    Scale,
    Seed,
    keeping_fuller_table,
    numbers,
    reads_tables,
)
from judge_audit.errors import IncompleteError, InputError, option

app = typer.Typer(help="Fit, apply, evaluate and serve a router of ratings or of pairs.", no_args_is_help=True)

RouterFile = Annotated[Path, typer.Argument(metavar="ROUTER", help="A router from `route fit`.")]
Verdicts = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Recorded verdicts to replay, in place of calling judges.")
]
Ratings = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Recorded ratings to replay, in place of calling judges. Repeatable."),
]
Recipe = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|NAME",
        help="Judges to run: your TOML file, or qwen3-8b, llama-3.1-8b, reward-8b, local-then-hosted or cpu-trial.",
    ),
]
Rubric = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME|FILE", help="What prompted judges rate by, where no recipe or router says. Repeatable."),
]


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@app.command()
@reads_tables("judged", "pairs", "items", roles=lambda given: {"judged": "verdicts" if given["pairs"] else "ratings"})
@calls_judges()
def fit(
    out: Annotated[Path, typer.Option(metavar="ROUTER.json", help="The router to write.")],
    judging: Judging,
    judged: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RATINGS…|VERDICTS", help="Judges' and humans' ratings or, with --pairs, verdicts."),
    ] = None,
    items: Annotated[Path | None, _option("FILE", "The rated items: their sources and texts.")] = None,
    pairs: Annotated[Path | None, _option("DEV", "Pairs with human labels, kept out of any test.")] = None,
    recipe: Recipe = None,
    rubric: Rubric = None,
    max_error: Annotated[
        float | None, _option("SHARE", "Abstain where needed to certify this error, such as 0.1.")
    ] = None,
    max_missed: Annotated[
        float | None, _option("SHARE", "The same for the share of true failures that are passed.")
    ] = None,
    distance: Annotated[
        float | None, _option("POINTS", "On a scale, an error is off by more than this. Default: a quarter of it.")
    ] = None,
    confidence: Annotated[float | None, _option("SHARE", "Of that certificate. Default: 0.9.")] = None,
    price: Annotated[
        list[str] | None,
        _option("JUDGE[/PROTOCOL]=PRICE", "Of one call. Repeatable. Default: recorded costs."),
    ] = None,
    tolerance: Annotated[float | None, _option("SHARE", "Accuracy to give up for cost, such as 0.01.")] = None,
    budget: Annotated[float | None, _option("COST", "Be as accurate as this mean cost a unit allows.")] = None,
    head: Annotated[
        str | None,
        _option("NAME", "Such as stacking, reliability, single or vote. Default: the dev labels' pick."),
    ] = None,
    dimension: Annotated[
        list[str] | None, _option("NAME", "One to route. Repeatable. Default: all with labels.")
    ] = None,
    reference: Reference = None,
    scale: Scale = None,
    classes: Classes = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit with 1 unless the bounds are certified.")] = False,
    seed: Seed = 0,
) -> None:
    """Fit a router on human ratings or labelled pairs, and freeze it."""
    from judge_audit.tables import paths_of
    from judge_audit.tables.stored import require_replaceable

    require_replaceable(out, "router", paths_of(recipe))
    refuse_idle(judging, judged if pairs or not recipe else None)
    if gate and max_error is None and max_missed is None and not recipe:
        raise InputError("--gate checks a bound. Give --max-error or --max-missed too.")
    bounds: dict[str, Any] = {"max_error": max_error, "max_missed": max_missed, "distance": distance}
    aims: dict[str, Any] = {"confidence": confidence, "tolerance": tolerance, "budget": budget, "head": head}
    tables: dict[str, Any] = {
        "pairs": pairs,
        "items": items,
        "reference": reference,
        "scale": scale,
        "classes": classes,
    }
    options = bounds | aims | tables | live(judging, recipe, rubric)
    router = ja.fit_router(judged or None, prices=numbers(price), dimensions=dimension or (), seed=seed, **options)
    router.save(out)
    terminal.show(router)
    terminal.say(f"\nWrote {out}")
    if not router.certificate or router.certificate.passed:
        terminal.say("`route apply` runs it. `route evaluate` tests it on other labels, and writes a report.")
    if gate:
        enforce(router.gate_faults())


def _by_router(given: dict[str, Any]) -> dict[str, str]:
    return {"units": ja.Router.load(given["router"]).subject.schema.name}


@app.command()
@reads_tables("units", "verdicts", "ratings", roles=_by_router)
@calls_judges()
def apply(
    router: RouterFile,
    units: Annotated[Path, typer.Argument(metavar="ITEMS|PAIRS", help="What to decide.")],
    out: OutFile,
    judging: Judging,
    ratings: Ratings = None,
    verdicts: Verdicts = None,
    recipe: Recipe = None,
    rubric: Rubric = None,
    ray: Ray = None,
    workers: Workers = None,
) -> None:
    """Decide each item or pair, asking only the judges that it needs."""
    from judge_audit.report import count
    from judge_audit.tables import paths_of

    loaded = ja.Router.load(router)
    loaded.subject.output.earlier(out, paths_of(recipe))  # a bad path is refused before any call is paid for
    require_ray(ray, workers)
    judged, options = recorded(loaded, verdicts, ratings, judging), live(judging, recipe, rubric)
    if ray:
        return show_run(ja.apply_on_ray(loaded, units, judged, out=out, address=ray, workers=workers, **options))
    decisions = ja.apply_router(loaded, units, judged, **options)
    with keeping_fuller_table(decisions.complete):
        decisions.save(out)
    terminal.show(decisions)
    terminal.say(f"Wrote {count(len(decisions.table), 'row')} to {out}")
    _require_complete(decisions.complete)
    if len(decisions.table) and (decisions.table["decision"] == "error").all():
        raise InputError(f"No {loaded.subject.key} got a verdict, for the reasons above.")


@app.command()
@reads_tables("items", "ratings")
@calls_judges()
def best(
    router: RouterFile,
    items: Annotated[Path, typer.Argument(help="Outputs. Those with one source_id, or one source, compete.")],
    out: OutFile,
    judging: Judging,
    ratings: Ratings = None,
    dimension: Annotated[str | None, _option("NAME", "What to choose by, where the router rates several.")] = None,
    recipe: Recipe = None,
    rubric: Rubric = None,
) -> None:
    """Choose the best output for each source, in about one comparison or rating for each."""
    from judge_audit.routing.best import CHOSEN
    from judge_audit.tables import paths_of

    CHOSEN.earlier(out, paths_of(recipe))
    refuse_idle(judging, ratings)
    choices = ja.choose_best(router, items, ratings or None, dimension=dimension, **live(judging, recipe, rubric))
    with keeping_fuller_table(choices.complete):
        choices.save(out)
    terminal.show(choices)
    terminal.say(f"Wrote {out}")
    _require_complete(choices.complete)


def _by_router_and_ratings(given: dict[str, Any]) -> dict[str, str]:
    roles = _by_router(given)
    return {"units": "ratings"} if roles["units"] == "items" and not given["ratings"] else roles


@app.command()
@reads_tables("units", "verdicts", "ratings", "items", roles=_by_router_and_ratings)
@calls_judges()
def evaluate(
    router: RouterFile,
    units: Annotated[
        Path,
        typer.Argument(
            metavar="ITEMS|RATINGS|PAIRS",
            help="What the router has not seen: items (with --ratings), ratings with human rows, or labelled pairs.",
        ),
    ],
    out: OutFolder,
    judging: Judging,
    ratings: Annotated[list[Path] | None, _option("FILE", "The humans' ratings, and any of the judges'.")] = None,
    items: Annotated[Path | None, _option("FILE", "The items, where the ratings come first.")] = None,
    verdicts: Verdicts = None,
    reference: Reference = None,
    recipe: Recipe = None,
    rubric: Rubric = None,
    seed: Seed = 0,
) -> None:
    """Put a router beside its baselines: accuracy, cost, and error against coverage."""
    refuse_idle(judging, verdicts)
    tables: dict[str, Any] = {"items": items, "ratings": ratings or None, "reference": reference}
    found = ja.evaluate_router(router, units, verdicts, seed=seed, **tables, **live(judging, recipe, rubric))
    terminal.save_and_show(found, out)


def recorded(router: "ja.Router", verdicts: Any, ratings: Any, judging: Judging | None = None) -> Any:
    """The table of judgments that was given, which must be of the router's kind."""
    if verdicts is not None and router.subject.judged != "verdicts":
        raise InputError("This router is for items, so give --ratings in place of --verdicts.")
    judged = router.subject.recorded(verdicts, ratings or None)
    if judging:
        refuse_idle(judging, judged)
    return judged


def _require_complete(complete: bool) -> None:
    if not complete:
        raise IncompleteError("A judge was down, or a cap was reached. Run the same command again to go on.")


def refuse_idle(judging: Judging, judged: object) -> None:
    """Recorded judgments call no judge, so options about calls would do nothing."""
    idle = [*judging.limits.model_fields_set, *["store"] * bool(judging.store)]
    if judged and idle:
        raise InputError(f"Recorded judgments call no judge, so {option(min(idle))} does nothing here.")


def live(judging: Judging, recipe: str | None, rubric: list[str] | None) -> dict[str, Any]:
    """The shared options as `Router.using` takes them."""
    rubrics = [name for names in rubric or () for name in names.split(",")]
    return {"recipe": recipe, "rubric": rubrics, "store": judging.store, "limits": judging.limits, **judging.settings}
