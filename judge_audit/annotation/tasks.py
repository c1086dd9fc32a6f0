"""Blind tasks: no ids, no systems and no judges' scores, in a random order and with sides shuffled."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from judge_audit.annotation import label_studio, sheets
from judge_audit.annotation.campaign import Campaign
from judge_audit.annotation.overlap import Assignment
from judge_audit.annotation.people import folded
from judge_audit.errors import InputError
from judge_audit.judgments.verdicts import UNNAMED
from judge_audit.tables import Files

_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def check_annotators(annotators: Sequence[str]) -> list[str]:
    """The names, each of which must give a file name of its own."""
    names = [name.strip() for name in ([annotators] if isinstance(annotators, str) else annotators)]
    files, people = {_slug(name).casefold() for name in names} - {"second"}, set(map(folded, names))
    if not all(names) or min(len(files), len(people)) < len(names):
        raise InputError("Give each annotator a different name, other than `second`.")
    return names


def make_key(campaign: Campaign, plan: Assignment, annotators: Sequence[str], rng: np.random.Generator) -> pd.DataFrame:
    """The next batch's key. An item's dimensions stay together, so that it is read once."""
    number = len(campaign.manifest.batches) + 1
    key = campaign.pool.units.iloc[plan.unit].reset_index(drop=True)
    names = np.array([*(annotators or [UNNAMED]), UNNAMED], object)
    key["annotator"] = pd.array(names[plan.sheet], "str")
    key["swapped"] = campaign.pool.outcome.has_sides & (rng.permutation(len(key)) % 2 == rng.integers(2))
    key["sheet"] = plan.sheet
    item, items = pd.factorize(key["item"], sort=True)
    key = key.iloc[np.lexsort((rng.permutation(len(items))[item], plan.sheet))].reset_index(drop=True)
    # Ids of letters alone, which no spreadsheet takes for a number or a date.
    digests = (hashlib.sha256(f"{campaign.manifest.id} {number} {row}".encode()) for row in key.to_numpy().tolist())
    key.insert(0, "task", [digest.hexdigest()[:14].translate(_LETTERS) for digest in digests])
    key.insert(1, "batch", number)
    return key


def task_files(campaign: Campaign, key: pd.DataFrame) -> Files:
    """A spreadsheet and Label Studio tasks for each sheet, and the labelling config."""
    stem = f"send/batch-{len(campaign.manifest.batches):03}"
    pool = campaign.pool
    texts = campaign.material.texts(pool.locate(key), key["swapped"].to_numpy())
    choices = {name: outcome.declared_classes or outcome.labels for name, outcome in pool.outcomes.items()}
    criteria = campaign.manifest.questions
    questions = {name: outcome.question(name, criteria.get(name)) for name, outcome in pool.outcomes.items()}
    tasks = pd.concat([key[["task", "annotator"]], texts], axis="columns")
    tasks["question"] = key["dimension"].map(questions)
    answer = pool.outcome.answer.name
    listed = all(choices.values())

    config = label_studio.config(list(texts.columns), answer, listed, list(pool.scales.values()))
    files = {f"{stem}.label-studio.xml": config}
    workbooks = {}
    for sheet, rows in key.groupby("sheet"):
        person = _slug(rows["annotator"].iloc[0]) or ("second" if sheet else "")
        name = f"{stem}-{person}" if person else stem
        own, allowed = tasks.loc[rows.index], [choices[dimension] for dimension in rows["dimension"]]
        workbooks[f"{name}.xlsx"] = sheets.workbook(own, answer, allowed)
        files[f"{name}.label-studio.json"] = label_studio.tasks(own, allowed if listed else None)
    return {**workbooks, **files}


def _slug(name: str) -> str:
    return re.sub(r"[^\w@-]+", "_", name)[:60]
