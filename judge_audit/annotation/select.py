"""Choosing a campaign's next batch, and sending it out blind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from judge_audit.annotation import overlap as planning
from judge_audit.annotation.campaign import BatchRecord, Campaign, Folder, changing, exists
from judge_audit.annotation.goals import AIMS, UNIFORM_SHARES, Aim, Situation, draw, for_errors, for_hard
from judge_audit.annotation.history import Draw
from judge_audit.annotation.loading import read_material, renew, start
from judge_audit.annotation.people import spellings
from judge_audit.annotation.tasks import check_annotators, make_key, task_files
from judge_audit.audit.hardness.missed import Definition
from judge_audit.errors import InputError, listing, option, require_choice
from judge_audit.measure.arrays import Ints
from judge_audit.report import Finding, Result, count
from judge_audit.report.notes import unmatched_labels
from judge_audit.tables import Classes, Scale, Source, paths_of
from judge_audit.tables.scales import USUAL_TOPS, declared_scales
from judge_audit.tables.sheet import quoted

if TYPE_CHECKING:
    from judge_audit.judges import Judge, Limits
    from judge_audit.judges.rubrics import Rubrics
    from judge_audit.store import StoreLike

MOST_UNITS = 100_000
"""The largest batch."""


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Result):
    """What `select_items`, `send_pairs` and `export_queue` give: a batch of tasks that is ready to go out.

    `files` has the paths of the sheets and of Label Studio's files. Only those may be shown to annotators.
    """

    number: int
    goal: str
    picks: pd.DataFrame
    """One row per unit: item, dimension, inclusion_probability, draw, labels and reason. Pairs add `pair`."""
    key: pd.DataFrame
    """One row per task: task, item, dimension, annotator and swapped."""
    files: tuple[Path, ...]
    unit: str
    """The word that findings use for a unit, such as `pair`."""
    cautions: Sequence[Finding] = ()

    def findings(self) -> Sequence[Finding]:
        return self.cautions

    def title(self) -> str:
        units = count(len(self.picks), self.unit)
        return f"Batch {self.number} for `{self.goal}`: {units} in {count(len(self.key), 'task')}"


def select_items(
    ratings: "Source | None" = None,
    *,
    goal: str,
    budget: int,
    campaign: Folder,
    items: "Source | None" = None,
    verdicts: "Source | None" = None,
    pairs: "Source | None" = None,
    reference: str | None = None,
    scale: Scale = None,
    classes: Classes = None,
    rubric: "Rubrics | None" = None,
    annotators: Sequence[str] = (),
    overlap: float | None = None,
    uniform_share: float | None = None,
    known_at_random: bool = False,
    hard_cases: Definition = "missed",
    model: "str | Judge | None" = None,
    store: "StoreLike" = None,
    limits: "Limits | None" = None,
    seed: int = 0,
) -> Batch:
    """Pick `budget` units for humans, and write them to the `campaign` folder as blind tasks.

    The first call starts the campaign and stores the tables. Later calls need none, or take newer ones.

    Args:
        ratings: The judges' scores of the pool to pick from, with any human labels so far.
        goal: What the labels are for: `estimate` a score, `rank` systems, find the judges' `errors` or `hard` cases,
            `calibrate` a router, `learn` a judge, or a `random` sample.
        budget: How many units to pick. A unit is an item on one dimension, or a pair.
        campaign: The campaign's folder. Its `send` folder gets the files for annotators.
        items: The texts that annotators read, with each item's `system` and `source_id`.
        verdicts, pairs: In place of ratings and items, the judges' verdicts and the pairs to pick from.
        reference: The human `rater_group` to trust, which new labels join. By default it is every human.
        scale: The scale that annotators use, such as `"1-5"`. By default it is read from the scores.
        classes: Your own names for a pass and a failure, in that order, such as `"safe,unsafe"`.
        rubric: What to ask annotators. A rubric's name is the dimension that it is for.
        annotators: The people to deal the tasks to, one sheet each.
        overlap: The share of units that two people label.
        uniform_share: The share of the batch that is a simple random sample.
        known_at_random: The table's human labels were a uniform sample, so they may stand for other units.
        hard_cases: What `hard` looks for: units that the judges have `missed`, or the paper's, by `residual` hardness.
        model: For `learn`, the backbone or a judge learned on it. For `errors`, a learned judge as a second opinion.
        store: Keeps what that model gave, so that later batches and `learn_judge` do not ask it again.
        limits: Bounds the calls to that model.
        seed: Seeds the draw.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.panel import simulate_panel
    >>> ratings, items = simulate_panel(sources=30)
    >>> batch = ja.select_items(ratings, items=items, goal="errors", budget=20, campaign="week-1")
    >>> batch.number, len(batch.picks)
    (1, 20)
    """
    annotators = check_annotators(annotators)
    _check(goal, budget, overlap, uniform_share, seed)
    require_choice("hard_cases", hard_cases, get_args(Definition) if goal == "hard" else ["missed"])
    if (goal == "learn" and model is None) or (model is not None and goal not in ("learn", "errors")):
        raise InputError(f"The goal `learn` needs {option('model')}, `errors` may take one, and the others take none.")
    with changing(campaign):
        earlier = Campaign.open(campaign) if exists(campaign) else None
        if earlier and known_at_random and ((earlier.history.left == 0) & ~earlier.history.drawn).any():
            raise InputError(
                f"This campaign began without {option('known_at_random')}. Leave it out, or start another campaign."
            )
        if earlier is None:
            material = read_material(ratings, items, verdicts, pairs, reference, scale, classes=classes)
            state = start(Path(campaign), material, known_at_random)
        elif any(given is not None for given in (ratings, items, verdicts, pairs, reference, scale, classes)):
            material = read_material(ratings, items, verdicts, pairs, reference, scale, earlier.material, classes)
            state = renew(earlier, material)
        else:
            state = earlier
        if not state.history.open.any():
            raise InputError(
                "Every unit has a human label or has been sent out, so there is nothing to pick. "
                "To see what each goal would have saved on these labels, use `annotate replay`."
            )
        state, annotators = _asking(state, rubric), list(spellings(state, annotators).values())
        _require_sure_scales(state, scale)
        rng = np.random.default_rng([seed, len(state.manifest.batches)])
        situation = Situation(state.pool, state.truth, state.history)
        if model is not None:
            aim = _aim_with_model(situation, state, goal, budget, model, store, limits)
        elif goal == "hard":
            aim = for_hard(situation, state.material, state.votes, hard_cases)
        else:
            aim = AIMS[goal](situation)

        again = planning.anchors(_votes_and_plans(state), annotators, budget, rng)
        share = UNIFORM_SHARES[goal] if uniform_share is None else uniform_share
        drawn = draw(situation, aim, budget - len(again), share, rng)
        if overlap is None:
            overlap = planning.SHARE_FOR_HARDNESS if aim.needs_overlap else planning.SHARE * (len(annotators) > 1)
        uniform = np.isin(drawn.units, drawn.uniform) & (drawn.probability < 1)
        reasons = [
            "drawn at random from the whole pool" if at_random else aim.reason(unit)
            for unit, at_random in zip(drawn.units.tolist(), uniform, strict=True)
        ]
        if np.ptp(state.pool.weight):
            drawn = replace(drawn, uniform=drawn.uniform[:0])  # a uniform draw from a weighted pool is not uniform
        inputs = paths_of(ratings, items, verdicts, pairs)
        batch = send(state, goal, drawn, reasons, again, annotators, overlap, rng, inputs)
    notes = [Finding(aim.note, check="untrained")] if aim.note else []
    return replace(batch, cautions=(*_unmatched(state), *notes, *_cautions(state, batch, budget)))


def send(
    campaign: Campaign,
    goal: str,
    drawn: Draw,
    reasons: Sequence[str],
    again: Ints,
    annotators: Sequence[str],
    overlap: float,
    rng: np.random.Generator,
    inputs: Sequence[Path] = (),
) -> Batch:
    """Deal out the units drawn and those sent `again`, write the batch's files, and store the campaign."""
    pool, material = campaign.pool, campaign.material
    in_order = drawn.units[np.lexsort((rng.random(len(drawn.units)), pool.stratum[drawn.units]))]
    plan = planning.assign(in_order, again, max(len(annotators), 1), overlap, rng)
    key = make_key(campaign, plan, annotators, rng)
    settings = {
        "tables": list(material.tables()),
        "reference": material.reference,
        "scales": pool.scales,
        "classes": {name: each.classes for name, each in pool.outcomes.items() if each.declared_classes},
        "batches": [*campaign.manifest.batches, BatchRecord(goal=goal, worth=drawn.worth)],
    }
    campaign = replace(
        campaign,
        manifest=campaign.manifest.model_copy(update=settings),
        history=campaign.history.after(drawn),
        key=pd.concat([campaign.key, key.drop(columns="sheet")], ignore_index=True),
    )

    units: Ints = np.r_[drawn.units, again]
    kinds = np.where(campaign.history.uniform[drawn.units], "uniform", "selected")
    picks = pool.units.iloc[units].reset_index(drop=True)
    picks["inclusion_probability"] = np.r_[drawn.probability / pool.weight[drawn.units], np.ones(len(again))]
    picks["draw"] = [*kinds, *["overlap"] * len(again)]
    picks["labels"] = np.bincount(plan.unit)[units]
    picks["reason"] = [*reasons, *["planned overlap: joins annotators who share no unit"] * len(again)]
    if material.ID not in picks:
        picks.insert(0, material.ID, picks["item"])

    number = len(campaign.manifest.batches)
    shown = key.drop(columns=["batch", "sheet"])
    tasks = task_files(campaign, key)
    campaign.save({f"batch-{number:03}.csv": picks, f"batch-{number:03}.key.csv": shown, **tasks}, inputs)
    return Batch(number, goal, picks, shown, tuple(campaign.folder / name for name in tasks), pool.outcome.wording.unit)


def _aim_with_model(
    situation: Situation,
    campaign: Campaign,
    goal: str,
    budget: int,
    model: "str | Judge",
    store: "StoreLike",
    limits: "Limits | None",
) -> Aim:
    from judge_audit.annotation.learned import for_learning, reader_for, second_opinion
    from judge_audit.judges import Runner
    from judge_audit.judges.panel import as_model

    judge, material = as_model(model), campaign.material
    with Runner(store, limits) as runner:
        if goal == "errors":
            return for_errors(replace(situation, second_opinion=second_opinion(judge, material.judgments, runner)))
        reader = reader_for(judge, material, campaign.manifest.questions.values(), runner)
        return for_learning(situation, material.judgments, reader, budget)


def _check(goal: str, budget: int, overlap: float | None, uniform_share: float | None, seed: int) -> None:
    require_choice("goal", goal, UNIFORM_SHARES)
    if not 1 <= budget <= MOST_UNITS:
        raise InputError(f"{option('budget')} must be from 1 to {MOST_UNITS:,} units, not {budget}.")
    for name, share in (("overlap", overlap), ("uniform_share", uniform_share)):
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{option(name)} is a share from 0 to 1, not {share}.")
    if seed < 0:
        raise InputError(f"{option('seed')} cannot be negative.")


def _asking(campaign: Campaign, rubric: "Rubrics | None") -> Campaign:
    """The campaign with the rubrics' questions. A lone rubric serves a lone dimension of any name."""
    if not rubric:
        return campaign
    from judge_audit.judges.rubrics import load_rubrics

    rubrics, scales = load_rubrics(rubric), campaign.pool.scales
    is_scored = not campaign.pool.outcome.answer.choices
    questions = dict(campaign.manifest.questions)
    for each in rubrics:
        name = next(iter(scales)) if len(rubrics) == len(scales) == 1 else each.name
        require_choice("dimension for the rubric", name, scales)
        if each.levels and is_scored and each.scale != scales[name]:
            low, high = scales[name]
            raise InputError(
                f"The rubric {each.name} runs {each.low}-{each.high}, and the scores {low:g}-{high:g}. "
                f"If the rubric is right, pass {option('scale', f'{name}={each.low}-{each.high}')}."
            )
        questions[name] = each.criterion if is_scored else each.question
    return replace(campaign, manifest=campaign.manifest.model_copy(update={"questions": questions}))


def _require_sure_scales(campaign: Campaign, scale: Scale) -> None:
    """Judges often shun the top score, and annotators who are not offered it give labels that cannot be mended."""
    pool = campaign.pool
    rated_by_humans = pool.units["dimension"].iloc[campaign.table_votes["unit"]].unique()
    sure = {*declared_scales(scale, pool.scales), *campaign.manifest.scales, *rated_by_humans}
    for name, (low, high) in pool.scales.items():
        if name not in sure and low >= 0 and high not in USUAL_TOPS:
            raise InputError(
                f"The judges' scores for {name} go up to {high:g}, which may not be the top of the scale that "
                f"annotators should use. Give the scale, as in {option('scale', f'{low:g}-{high:g}')}."
            )


def _votes_and_plans(campaign: Campaign) -> pd.DataFrame:
    """Who has labelled which unit, or has been asked to."""
    waiting = campaign.key[~campaign.key["task"].isin(campaign.labels["task"])]
    return pd.concat([campaign.votes, waiting[["annotator"]].assign(unit=campaign.pool.locate(waiting))])


def _unmatched(campaign: Campaign) -> list[Finding]:
    judgments = campaign.material.judgments
    if not judgments.judges or not len(units := judgments.unmatched):
        return []
    examples = list(map(quoted, units["item"].unique()[:3]))
    finding = unmatched_labels(len(units), campaign.pool.outcome.wording.unit, examples)
    return [
        replace(
            finding, detail=f"Such as {listing(examples)}. They count as units of their own, with no judge's answer."
        )
    ]


def _cautions(before: Campaign, batch: Batch, budget: int) -> list[Finding]:
    cautions = []
    if len(batch.picks) < budget:
        cautions.append(Finding(f"Only {count(len(batch.picks), 'unit')} remained to pick.", "", "warning", "few_left"))
    if waiting := int(before.progress()["waiting"].sum()):
        detail = "They were not picked again, and this batch could not learn from them."
        cautions.append(Finding(f"Still out from earlier batches: {count(waiting, 'task')}.", detail, check="waiting"))
    texts = before.material.texts(before.pool.locate(batch.key), batch.key["swapped"].to_numpy())
    if empty := int((texts.filter(["output", "response_a", "response_b"]) == "").all(axis="columns").sum()):
        detail = f"Give items with an `output` column. batch-{batch.number:03}.key.csv has each task's item."
        cautions.append(Finding(f"There is no output to read in {count(empty, 'task')}.", detail, "warning", "no_text"))
    return cautions
