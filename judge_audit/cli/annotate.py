"""`annotate` and its subcommands."""

from pathlib import Path
from typing import Annotated

import typer

import judge_audit as ja
from judge_audit.cli.estimate import (
    Compare,
    ControlLength,
    Items,
    Level,
    Pairs,
    Precision,
    Ratings,
    ThisPool,
    Verdicts,
)
from judge_audit.cli.judge_options import Judging, calls_judges
from judge_audit.cli.options import (
    Classes,
    HardCases,
    OutFile,
    OutFolder,
    Reference,
    Scale,
    Seed,
    mapping,
    named_values,
    reads_tables,
)
from judge_audit.cli.terminal import save_and_show, say, show

app = typer.Typer(help="Select items for humans, and turn their labels into answers.", no_args_is_help=True)

Campaign = Annotated[Path, typer.Argument(metavar="CAMPAIGN", help="The campaign's folder.")]
Annotators = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Deal the tasks to these people. Repeatable.")
]
_GOALS = (
    "hard: human-easy, LLM-hard units. errors: where the judges are far off. estimate: tight scores. "
    "rank: the order of the systems. calibrate: labels for a router. learn: what teaches a learned judge most. "
    "random: a uniform sample."
)


def _share(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="SHARE", help=text)
    return option


@app.command()
@reads_tables("ratings", "items", "verdicts", "pairs")
@calls_judges(reading=True)
def select(
    goal: Annotated[str, typer.Option("--goal", metavar="GOAL", help=_GOALS)],
    budget: Annotated[int, typer.Option(metavar="N", help="How many units: items × dimensions, or pairs.")],
    campaign: Annotated[Path, typer.Option(metavar="DIR", help="The campaign to start or to continue.")],
    judging: Judging,
    ratings: Ratings = None,
    items: Items = None,
    pairs: Pairs = None,
    verdicts: Verdicts = None,
    reference: Reference = None,
    scale: Scale = None,
    classes: Classes = None,
    rubric: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="What to ask annotators. Repeatable.")
    ] = None,
    annotator: Annotators = None,
    overlap: Annotated[float | None, _share("Units that two people label. Default: 0.1 for several.")] = None,
    uniform_share: Annotated[float | None, _share("Units drawn at random. Default: by goal.")] = None,
    known_at_random: Annotated[
        bool, typer.Option("--known-at-random", help="The table's human labels were a uniform sample.")
    ] = False,
    hard_cases: HardCases = "missed",
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="For learn, a backbone. For errors, a learned judge.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Pick the next batch for humans, and write it as blind tasks. Later batches need no tables."""
    batch = ja.select_items(
        ratings or None,
        goal=goal,
        budget=budget,
        campaign=campaign,
        items=items,
        verdicts=verdicts or None,
        pairs=pairs,
        reference=reference,
        scale=scale or None,
        classes=classes or None,
        rubric=rubric,
        annotators=annotator or (),
        overlap=overlap,
        uniform_share=uniform_share,
        known_at_random=known_at_random,
        hard_cases=hard_cases,
        model=None if model is None else ja.Judge(model=model, **judging.settings),
        store=judging.store,
        limits=judging.limits,
        seed=seed,
    )
    show_batch(batch, campaign)


def show_batch(batch: "ja.Batch", campaign: Path) -> None:
    show(batch)
    say(f"\nThe picks and their reasons: {campaign / f'batch-{batch.number:03}.csv'}")
    say("For annotators, a spreadsheet or Label Studio's two files:")
    for path in batch.files:
        say(f"  {path}")
    say(f"Then run: judge-audit annotate import {campaign} FILE --annotator NAME")


@app.command("import")
@reads_tables("file")
def import_(
    campaign: Campaign,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A filled-in sheet, or a Label Studio JSON export.")],
    annotator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|ID=NAME", help="Who filled in the file, or a name for an id in it."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Let corrections replace earlier answers.")] = False,
    independent: Annotated[
        bool, typer.Option("--independent", help="Take answers that look like a copy of another person's.")
    ] = False,
) -> None:
    """Take labels back. It is safe to repeat, and a bad file changes nothing."""
    named = annotator[0] if annotator and len(annotator) == 1 and "=" not in annotator[0] else mapping(annotator)
    show(ja.import_labels(campaign, file, annotator=named, replace_labels=replace, independent=independent))
    say(f"\nFor the scores so far: judge-audit annotate estimate {campaign} --out estimate")
    say(f"For the labels, to audit, learn or route: judge-audit annotate labels {campaign} --out labels.jsonl")


@app.command()
def labels(
    campaign: Campaign,
    out: OutFile,
    complete: Annotated[
        bool, typer.Option("--complete", help="Add the campaign's other ratings, to audit this file alone.")
    ] = False,
) -> None:
    """Write the labels as a ratings or pairs table, with the weights that keep analyses unbiased."""
    from judge_audit.report import count

    table = ja.export_labels(campaign, out, complete=complete)
    say(f"Wrote {count(len(table), 'row')} to {out}")
    if "pair" not in table and not complete:
        say("Give it to `audit`, `learn`, `estimate` or `route fit` after the ratings that it was picked from.")


@app.command()
def estimate(
    campaign: Campaign,
    out: OutFolder,
    precision: Precision = None,
    level: Level = 0.95,
    compare: Compare = None,
    this_pool: ThisPool = False,
    control_length: ControlLength = False,
) -> None:
    """Estimate each system's human score or win rate, and say whether to go on labelling."""
    result = ja.estimate_scores(
        campaign,
        level=level,
        precision=precision,
        compare=named_values(compare),
        this_pool=this_pool,
        control_length=control_length,
    )
    save_and_show(result, out)


@app.command()
@reads_tables("ratings", "items", "verdicts", "pairs")
def replay(
    out: OutFolder,
    ratings: Ratings = None,
    items: Items = None,
    pairs: Pairs = None,
    verdicts: Verdicts = None,
    reference: Reference = None,
    scale: Scale = None,
    goal: Annotated[list[str] | None, typer.Option("--goal", metavar="GOAL", help="Default: all five.")] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Units in all. Default: a quarter, and at most 800.")
    ] = None,
    batches: Annotated[int, typer.Option(help="How many batches to spend the budget in.")] = 4,
    repeats: Annotated[int, typer.Option(help="How many runs to average.")] = 20,
    seed: Seed = 0,
) -> None:
    """Hide the human labels that you have, and compare each goal with random sampling on them."""
    result = ja.replay_selection(
        ratings or None,
        items=items,
        verdicts=verdicts or None,
        pairs=pairs,
        reference=reference,
        scale=scale or None,
        goals=goal or (),
        budget=budget,
        batches=batches,
        repeats=repeats,
        seed=seed,
    )
    save_and_show(result, out)
