"""Taking labels back: all of a file, or none of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from judge_audit.annotation import label_studio
from judge_audit.annotation.campaign import LABELS_FILE, Campaign, Folder, changing
from judge_audit.annotation.overlap import annotator_groups
from judge_audit.annotation.people import folded, refuse_copies, spellings
from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import Outcome
from judge_audit.measure.arrays import Floats
from judge_audit.report import Finding, Grid, Result, count
from judge_audit.tables import Source, paths_of, read_checked, write_files
from judge_audit.tables.cells import meaning
from judge_audit.tables.numbers import parse_numbers
from judge_audit.tables.schemas import SIDES, Column, Schema
from judge_audit.tables.spelling import class_key

Complaint: TypeAlias = Callable[[pd.Series, str, str], InputError]
"""Makes the error for a mask of bad rows, from a column and what is wrong with its value."""
_NOT_A_SKIP = ("", "no", "n", "false", "0")
_WHO = ["task", "annotator"]


@dataclass(frozen=True, eq=False, repr=False)
class ImportedLabels(Result):
    """What `import_labels` gives: how many answers were `added`, `replaced`, `unchanged`, `blank` or `skips`.

    The table `batches` shows what is still out.
    """

    added: int
    skips: int
    replaced: int
    unchanged: int
    blank: int
    batches: pd.DataFrame
    cautions: Sequence[Finding] = ()

    def findings(self) -> Sequence[Finding]:
        return self.cautions

    def headline(self) -> Grid:
        return Grid(self.batches, "Tasks in each batch.")

    def title(self) -> str:
        others = {"replaced": self.replaced, "already in": self.unchanged, "left blank": self.blank}
        rest = "".join(f"; {number:,} {what}" for what, number in others.items() if number)
        return f"Imported {count(self.added, 'label')} and {count(self.skips, 'skip')}{rest}"


def import_labels(
    campaign: Folder,
    file: Source,
    *,
    annotator: str | Mapping[str, str] | None = None,
    replace_labels: bool = False,
    independent: bool = False,
) -> ImportedLabels:
    """Take back a filled-in sheet or a Label Studio JSON export. Importing it again changes nothing.

    A sheet has `task`, `annotator`, and `score` or, for pairs, `label` as shown. It may have `skip` and
    `note`. Names that differ only in case or spaces are one person.

    Args:
        campaign: The campaign's folder.
        file: The filled-in sheet or the export, or a table with the same columns.
        annotator: Who filled in the rows that name nobody, or new names for the ids in the file.
        replace_labels: Let an answer replace a different one by the same person, which is otherwise an error.
        independent: Take answers that match another person's so closely that they look like a copy.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.panel import simulate_panel
    >>> ratings, items = simulate_panel(sources=30)
    >>> batch = ja.select_items(ratings, items=items, goal="random", budget=20, campaign="week-1")
    >>> sheet = batch.key[["task"]].assign(score=4)  # stands in for a filled-in sheet
    >>> ja.import_labels("week-1", sheet, annotator="ana").added
    20
    """
    Campaign.require(campaign)
    with changing(campaign):
        state = Campaign.open(campaign)
        answer = state.pool.outcome.answer
        rows, complain = _read(file, replace(answer, kind="text") if state.manifest.classes else answer)
        given = _answers(state, rows, complain, None if isinstance(annotator, Mapping) else annotator)
        given, labels = _renamed(given, state, annotator if isinstance(annotator, Mapping) else {})
        stored = given[_WHO].merge(labels, how="left", indicator=True).set_axis(given.index)
        had, has = stored["value"].notna(), given["value"].notna()
        differs = had & has & (stored["value"] != given["value"])
        if differs.any() and not replace_labels:
            problem = (
                "already has another answer from this annotator. To take the new one, "
                f"pass {option('replace_labels', True, 'replace')}."
            )
            raise complain(differs.reindex(rows.index, fill_value=False), "task", problem)
        added, skips = has & ~had, ~has & (stored["_merge"] == "left_only")
        if not independent:
            refuse_copies(given[added], given, labels)
        noted = (has | ~had) & given["note"].notna() & (given["note"] != stored["note"])
        if (taken := added | skips | differs | noted).any() or not labels.equals(state.labels):
            labels = pd.concat([labels, given[taken]]).drop_duplicates(_WHO, keep="last")
            state = replace(state, labels=labels.reset_index(drop=True))
            write_files(state.folder, {LABELS_FILE: state.labels}, paths_of(file))
    return ImportedLabels(
        added=int(added.sum()),
        skips=int(skips.sum()),
        replaced=int(differs.sum()),
        unchanged=int((~(added | skips | differs)).sum()),
        blank=int((~rows["task"].isin(given["task"])).sum()),
        batches=state.progress(),
        cautions=_disconnected(state),
    )


def _read(file: Source, answer: Column) -> tuple[pd.DataFrame, Complaint]:
    texts = (Column(name, "text") for name in ("skip", "note"))
    schema = Schema("returned labels", (), (Column("task", required=True), Column("annotator"), answer, *texts))
    paths = paths_of(file)
    if len(paths) == 1 and label_studio.is_export(paths[0]):
        return _read_export(paths[0], answer)
    checked = read_checked(file, schema)
    return checked.frame, checked.error


def _read_export(path: Path, answer: Column) -> tuple[pd.DataFrame, Complaint]:
    found = label_studio.read_export(path, answer.name)
    rows = found.reset_index(drop=True)

    def complain(bad: pd.Series, column: str, problem: str) -> InputError:
        mask = bad.to_numpy()
        return InputError(
            f"{path}, tasks {listing(dict.fromkeys(found.index[mask]), 10)} in the order of the file: "
            f"{column} {found[column][mask].iloc[0]!r:.60} {problem}"
        )

    typed = rows[answer.name]
    if answer.kind != "text":
        rows[answer.name] = _sides(typed) if answer.choices else pd.to_numeric(typed, errors="coerce")
    usable = rows[answer.name].isin(answer.choices) if answer.choices else rows[answer.name].notna()
    if (bad := ~usable & rows["skip"].isna()).any():
        raise complain(bad, answer.name, "is no answer. Label with the config that came with the batch.")
    return rows, complain


def _sides(typed: pd.Series) -> pd.Series:
    return typed.map(lambda answer: meaning(answer, SIDES), na_action="ignore").astype("str")


def _answers(campaign: Campaign, rows: pd.DataFrame, complain: Complaint, annotator: str | None) -> pd.DataFrame:
    """The rows that hold a label or a skip, checked, and with their sides restored."""
    pool = campaign.pool
    place = pd.Index(campaign.key["task"]).get_indexer(pd.Index(rows["task"].str.strip().str.lower()))
    if (place < 0).any():
        raise complain(pd.Series(place < 0), "task", f"is not a task of the campaign in {campaign.folder}.")
    key = campaign.key.iloc[place].reset_index(drop=True)
    extras = rows.reindex(columns=["annotator", "skip", "note"]).astype("str")
    skipped = ~extras["skip"].fillna("").str.strip().str.lower().isin(_NOT_A_SKIP)

    problems, outcome, unit = [], pool.outcome, pool.locate(key)
    if campaign.manifest.classes:
        as_shown = _by_name(rows[outcome.answer.name], key["dimension"], pool.outcomes, complain)
    else:
        as_shown = outcome.encode(rows[outcome.answer.name])
    value = pd.Series(outcome.mirrored(as_shown, key["swapped"].to_numpy()))
    if (outside := value.notna() & ~pool.allows(as_shown, unit)).any():
        low, span = pool.low[unit][outside][0], pool.span[unit][outside][0]
        problems.append((outside, outcome.answer.name, f"is outside the scale {low:g}-{low + span:g}. Correct it."))
    given = pd.DataFrame({"task": key["task"], "annotator": _names(campaign, extras["annotator"], key, annotator)})
    reason = extras["skip"].where(skipped & ~extras["skip"].str.lower().isin(["yes", "y", "x", "true", "1"]))
    given = given.assign(value=value, note=extras["note"].fillna(reason))
    used = value.notna() | skipped
    twice = used & given[used].duplicated(_WHO, keep=False).reindex(given.index, fill_value=False)
    clashing = twice & (given.groupby(_WHO, dropna=False)["value"].transform("nunique") > 1)
    problems += [
        (value.notna() & skipped, "task", "has both an answer and a skip. Clear one of them."),
        (
            used & given["annotator"].isna(),
            "task",
            f"has no annotator. Fill in the column `annotator`, or pass {option('annotator')}.",
        ),
        (clashing, "task", "has two different answers from one annotator. Keep one."),
    ]
    if errors := [str(complain(*problem)) for problem in problems if problem[0].any()]:
        raise InputError("\n".join([*errors, "Nothing was imported."]))
    return given[used].sort_values("value", kind="stable").drop_duplicates(_WHO).sort_index()


def _by_name(typed: pd.Series, dimension: pd.Series, outcomes: Mapping[str, Outcome], complain: Complaint) -> Floats:
    """A dimension with class names takes only those, since a number or a yes could mean either of them."""
    values, is_given = np.full(len(typed), np.nan), typed.fillna("").str.strip() != ""
    for name, outcome in outcomes.items():
        its = (is_given & (dimension == name)).to_numpy()
        if outcome.declared_classes:
            places = {class_key(each): place for place, each in enumerate(outcome.classes)}
            values[its] = typed[its].map(class_key).map(places)
        else:
            values[its] = parse_numbers(typed[its], decimal_comma=True).values
        if (bad := its & np.isnan(values)).any():
            wanted = " or ".join(outcome.declared_classes) or "a number"
            raise complain(pd.Series(bad), "score", f"is not {wanted}. Correct it. Nothing was imported.")
    return values


def _names(campaign: Campaign, typed: pd.Series, key: pd.DataFrame, annotator: str | None) -> pd.Series:
    """Who answered each row. A name typed just once, as people do, holds for the whole sheet."""
    names: pd.Series = typed.str.normalize("NFC").str.strip().mask(typed.str.strip() == "")
    annotator = (annotator or "").strip()
    usual = spellings(campaign, [*names.dropna().unique(), annotator])
    names = names.map(usual).astype("str")
    if annotator:
        if names.notna().all() and (names != usual[annotator]).any():
            raise InputError(
                f"The file already names its annotators: {listing(names.unique())}. "
                f"To rename one, pass {option('annotator', {names.iloc[0]: annotator})}."
            )
        return names.fillna(usual[annotator])
    if names.nunique() == 1:
        return names.fillna(names.dropna().iloc[0])
    return names.fillna(key["annotator"].mask(key["annotator"] == ""))


def _renamed(given: pd.DataFrame, campaign: Campaign, names: Mapping[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a file's ids their names, in earlier imports of it too, so that no answer is counted twice."""
    stored, usual = campaign.labels, spellings(campaign, (name.strip() for name in names.values()))
    asked = {folded(str(old)): usual[name.strip()] for old, name in names.items()}
    signed = pd.concat([given["annotator"], stored["signed"]]).unique()
    new = {old: asked[folded(old)] for old in signed if folded(old) in asked}
    earlier = stored[stored["task"].isin(given["task"])]
    aliases = dict(zip(earlier["signed"], earlier["annotator"], strict=True)) | new
    given = given.assign(signed=given["annotator"], annotator=given["annotator"].replace(aliases))
    stored = stored.assign(
        annotator=stored["annotator"].mask(stored.index.isin(earlier.index), earlier["signed"].replace(aliases))
    )
    if not all(asked.values()) or given.duplicated(_WHO).any() or stored.duplicated(_WHO).any():
        raise InputError(f"Give each id a name of its own, as in {option('annotator', {'1': 'ana', '2': 'ben'})}.")
    return given, stored


def _disconnected(campaign: Campaign) -> tuple[Finding, ...]:
    groups = annotator_groups(campaign.votes)
    if groups.nunique() < 2:
        return ()
    named = "; ".join(listing(names, 3) for names in list(groups.groupby(groups).groups.values())[:5])
    detail = f"They are: {named}. If no task that is still out joins them, the next batch will plan the overlap."
    return (
        Finding(
            f"The annotators form {groups.nunique()} groups that share no unit.", detail, "warning", "annotator_groups"
        ),
    )
