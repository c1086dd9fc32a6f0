"""A campaign's folder.

campaign.json         the settings, and the list of batches
batch-001.csv         what was picked, with what chance and why
send/                 the blind task files: the only part that annotators may see
private/labels.csv    the labels that came back
private/001/          the tables, the key and each unit's history, as of the latest batch
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from filelock import FileLock
from pydantic import BaseModel, Field, FiniteFloat

from judge_audit.annotation.compared_pairs import ComparedPairs
from judge_audit.annotation.history import OPEN, History
from judge_audit.annotation.material import Material
from judge_audit.annotation.rated_items import RatedItems
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Floats
from judge_audit.systems.pool import Pool
from judge_audit.tables import Files, read_checked, recover, refuse_taken, scales_of, schemas, write_files
from judge_audit.tables.classes import ClassNames
from judge_audit.tables.schemas import Column, Schema
from judge_audit.tables.stored import StoredFile, read_stored

Folder: TypeAlias = str | os.PathLike[str]

MANIFEST = "campaign.json"
LABELS_FILE = "private/labels.csv"
_UNIT = Column("item", required=True), Column("dimension", required=True)
_LEDGER = Schema(
    "campaign units",
    (),
    (
        *_UNIT,
        Column("joined", "number", required=True, default=0.0, bounds=(0, OPEN)),
        Column("left", "number", required=True, default=float(OPEN), bounds=(0, OPEN)),
        Column("probability", "number", required=True, bounds=(1e-300, 1)),
        Column("uniform", "number", required=True, default=0.0, bounds=(0, 1)),
    ),
)
_KEY = Schema(
    "campaign key",
    ("task",),
    (
        Column("task", required=True),
        Column("batch", "number", required=True, default=0.0, bounds=(0, OPEN)),
        *_UNIT,
        Column("annotator", "text", required=True),
        Column("swapped", "number", required=True, default=0.0, bounds=(0, 1)),
    ),
)
LABELS = Schema(
    "campaign labels",
    ("task", "annotator"),
    (
        Column("task", required=True),
        Column("annotator", required=True),
        Column("value", "number", required=True),
        Column("note", "text", default=""),
        Column("signed", required=True),
    ),
)
"""A value is a score, or 1, 0 or −1 for the pair's own a, a tie or its own b. A skip has none.

`signed` is the annotator as the returned file named them, before any renaming.
"""


class BatchRecord(BaseModel, frozen=True):
    goal: str
    worth: Annotated[float, Field(ge=0, le=1)]


class Manifest(StoredFile):
    kind: Literal["campaign"] = "campaign"
    id: str
    material: Literal["ratings", "pairs"]
    tables: list[Literal["ratings.parquet", "items.parquet", "pairs.jsonl", "verdicts.parquet"]]
    reference: str | None = None
    scales: dict[str, tuple[FiniteFloat, FiniteFloat]]
    classes: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The names of a failure and a pass, where a dimension has its own."""
    questions: dict[str, str] = Field(default_factory=dict)
    batches: list[BatchRecord]


@dataclass(frozen=True)
class Campaign:
    """A pool, how its units were drawn, the tasks sent out, and the labels that came back."""

    folder: Path
    manifest: Manifest
    material: Material
    history: History
    key: pd.DataFrame
    """task, batch, item, dimension, the annotator it was meant for, and whether its sides were swapped."""
    labels: pd.DataFrame

    @staticmethod
    def require(folder: Folder) -> None:
        if not Path(folder, MANIFEST).is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Start a campaign with `annotate select`.")

    @classmethod
    def open(cls, folder: Folder) -> Self:
        folder = Path(folder)
        cls.require(folder)
        manifest = read_stored(folder / MANIFEST, Manifest, "a campaign")
        state = folder / _state(len(manifest.batches))
        material = _read_material(state, manifest)
        ledger, key = _kept(state / "units.parquet", _LEDGER), _kept(state / "key.parquet", _KEY)
        labels = _kept(folder / LABELS_FILE, LABELS) if (folder / LABELS_FILE).exists() else blank(LABELS)
        left, drawn = ledger["left"].to_numpy(int), ledger["probability"].notna().to_numpy()
        if (
            not ledger[["item", "dimension"]].astype("str").equals(material.pool.units.astype("str"))
            or ((left > len(manifest.batches)) & (drawn | (left != OPEN))).any()
            or (material.pool.locate(key) < 0).any()
            or not labels["task"].isin(key["task"]).all()
        ):
            raise InputError(f"The files in {folder / 'private'} do not match. Restore them from a backup.")
        history = History(
            ledger["joined"].to_numpy(int),
            left,
            ledger["probability"].to_numpy(),
            ledger["uniform"].to_numpy(bool),
            (1.0, *(batch.worth for batch in manifest.batches)),
        )
        return cls(folder, manifest, material, history, key.astype({"batch": int, "swapped": bool}), labels)

    @property
    def pool(self) -> Pool:
        return self.material.pool

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The labels and skips, each with its batch and unit."""
        answers = self.labels.merge(self.key[["task", "batch", "item", "dimension"]], on="task")
        return answers.assign(unit=self.pool.locate(answers))

    @cached_property
    def own_votes(self) -> pd.DataFrame:
        """The campaign's labels: unit, annotator and value."""
        votes = self.answers.loc[self.answers["value"].notna(), ["unit", "annotator", "value"]]
        fits = self.pool.allows(votes["value"].to_numpy(), votes["unit"].to_numpy())
        if not fits.all():
            raise InputError(
                f"{self.folder / LABELS_FILE} has a label of {votes['value'][~fits].iloc[0]:g}, which is off the scale."
            )
        return votes

    @cached_property
    def table_votes(self) -> pd.DataFrame:
        """The labels in the tables, less any that were exported from here."""
        votes, who = self.material.votes, ["unit", "annotator"]
        return votes[~pd.MultiIndex.from_frame(votes[who]).isin(pd.MultiIndex.from_frame(self.own_votes[who]))]

    @cached_property
    def votes(self) -> pd.DataFrame:
        return pd.concat([self.table_votes, self.own_votes], ignore_index=True)

    @cached_property
    def truth(self) -> Floats:
        """Each unit's label as a position on its scale, or NaN."""
        return self.material.truth(self.votes)

    @cached_property
    def weights(self) -> Floats:
        """How many of the pool's units each labelled unit stands for."""
        return self.history.weights(~np.isnan(self.truth))

    def progress(self) -> pd.DataFrame:
        """One row for each batch, counting its tasks."""
        answered = self.labels.groupby("task")["value"].count().reindex(self.key["task"]).to_numpy(float)
        counts = self.key[["batch"]].assign(
            tasks=1, labelled=answered > 0, skipped=answered == 0, waiting=np.isnan(answered)
        )
        table = counts.groupby("batch").sum().reindex(range(1, len(self.manifest.batches) + 1), fill_value=0)
        table.insert(0, "goal", [batch.goal for batch in self.manifest.batches])
        return table.reset_index()

    def paths(self) -> tuple[Path, ...]:
        """The campaign's own files, which no output may replace."""
        patterns = MANIFEST, "batch-*", "send/*", "private/**/*"
        return tuple(path for pattern in patterns for path in self.folder.glob(pattern))

    def save(self, batch_files: Files, inputs: Sequence[Path] = ()) -> None:
        """Store a new batch with its files, all at once. Those files replace nothing."""
        refuse_taken(self.folder, batch_files, inputs)
        number, history = len(self.manifest.batches), self.history
        ledger = self.pool.units.assign(
            joined=history.joined,
            left=history.left,
            probability=history.probability,
            uniform=history.uniform.astype(np.int8),
        )
        key = self.key.astype({"swapped": np.int8})
        tables = {**self.material.tables(), "units.parquet": ledger, "key.parquet": key}
        state = {f"{_state(number)}/{name}": table for name, table in tables.items()}
        outdated = [f"{_state(number - 1)}/{path.name}" for path in (self.folder / _state(number - 1)).glob("*")]
        files = {**batch_files, **state, MANIFEST: self.manifest.model_dump_json(indent=2)}
        write_files(self.folder, files, inputs, removed=outdated)


def exists(folder: Folder) -> bool:
    """Whether a campaign has begun here, even one that has lost its manifest."""
    return Path(folder, MANIFEST).exists() or Path(folder, LABELS_FILE).exists()


@contextmanager
def changing(folder: Folder) -> Iterator[None]:
    """Hold the campaign's lock, so that two commands at once cannot lose each other's work."""
    with FileLock(Path(folder, "private", "lock")):
        recover(Path(folder))
        yield


def blank(schema: Schema) -> pd.DataFrame:
    """A table with no rows."""
    kinds = {column.name: float if column.kind == "number" else "str" for column in schema.columns}
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in kinds.items()})


def begin(folder: Path, identifier: str, material: Material) -> Campaign:
    """A campaign with no batches. Nothing is written yet."""
    manifest = Manifest(id=identifier, material=material.KIND, tables=[], scales={}, batches=[])
    key = blank(_KEY).astype({"batch": int, "swapped": bool})
    return Campaign(folder, manifest, material, History.empty(len(material.pool)), key, blank(LABELS))


def _state(number: int) -> str:
    return f"private/{number:03}"


def _kept(path: Path, schema: Schema) -> pd.DataFrame:
    """A table as the campaign stored it. Rules that the reader has gained since then do not apply to it."""
    return read_checked(path, schema, as_stored=True).frame


def _read_material(state: Path, manifest: Manifest) -> Material:
    def optional(name: str, schema: Schema) -> pd.DataFrame | None:
        return _kept(state / name, schema) if name in manifest.tables else None

    if manifest.material == "pairs":
        return ComparedPairs(
            _kept(state / "pairs.jsonl", schemas.PAIRS), optional("verdicts.parquet", schemas.VERDICTS)
        )
    ratings = _kept(state / "ratings.parquet", schemas.RATINGS)
    items = optional("items.parquet", schemas.ITEMS)
    classes = {dimension: ClassNames(names, is_pass_fail=True) for dimension, names in manifest.classes.items()}
    return RatedItems(ratings, items, scales_of(ratings, manifest.scales), manifest.reference, classes)
