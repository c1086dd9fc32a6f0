"""What an audit keeps so that a later one can be compared with it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from judge_audit.audit.labels import LabelledUnits
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Floats
from judge_audit.tables import read_checked
from judge_audit.tables.schemas import Column, Schema
from judge_audit.tables.stored import StoredFile, read_stored

SCORES_FILE = "labelled.parquet"
_UNIT = ["reference", "item", "dimension", "human_score"]
_SCORES = Schema("labelled scores", (), tuple(Column(name, required=True) for name in (*_UNIT, "judge", "judge_score")))


class _Tracked(BaseModel):
    measure: Literal["agreement", "kappa", "offset", "mean score", "severity"]
    judge: str
    dimension: str
    reference: str
    value: float
    se: float


class PanelSummary(StoredFile):
    kind: Literal["panel-audit"] = "panel-audit"
    files: tuple[str, ...] = ()
    tracked: list[_Tracked]


class PairsSummary(StoredFile):
    kind: Literal["pairs-audit"] = "pairs-audit"
    files: tuple[str, ...] = ()
    tracked: tuple[_Tracked, ...] = ()


@dataclass(frozen=True, eq=False)
class Baseline:
    """An earlier audit."""

    tracked: pd.DataFrame
    """Its figures, each with a standard error."""
    scores: pd.DataFrame
    """Each judge's score on each labelled unit, as text."""
    paths: tuple[Path, ...] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str], format: type[PanelSummary] | type[PairsSummary]) -> Self:
        """Read an audit's folder, or its summary.json."""
        paths = [Path(path, "summary.json") if Path(path).is_dir() else Path(path)]
        summary: PanelSummary | PairsSummary = read_stored(paths[0], format, "the summary of an audit of this kind")
        tracked = pd.DataFrame([row.model_dump() for row in summary.tracked], columns=list(_Tracked.model_fields))
        scores = pd.DataFrame(columns=_SCORES.names, dtype="str")
        if SCORES_FILE in summary.files and (file := paths[0].with_name(SCORES_FILE)).exists():
            paths.append(file)
            scores = read_checked(file, _SCORES, as_stored=True).frame
        if tracked.empty and scores.empty:
            raise InputError(f"{path} holds no scores to compare with. Audit the earlier judge again, with its labels.")
        return cls(tracked, scores, tuple(paths))

    def scores_on(self, labels: LabelledUnits) -> pd.DataFrame:
        """These units × the earlier judges. A unit whose label has changed may have new texts, so it has no scores."""
        earlier = self.scores.astype("str").merge(_units(labels).astype("str").reset_index(names="row"), on=_UNIT)
        earlier["value"] = labels.outcome.encode(earlier["judge_score"])
        return earlier.pivot(index="row", columns="judge", values="value").reindex(range(len(labels.unit)))


def labelled_scores(labels: LabelledUnits) -> pd.DataFrame:
    """The rows that `Baseline.scores` holds of these labels."""
    row, judge = np.nonzero(~np.isnan(labels.judge_scores + labels.truth[:, None]))
    judges = pd.Categorical.from_codes(judge, pd.Index(labels.judgments.judges, dtype="str"))
    scores = _as_text(labels, labels.judge_scores[row, judge])
    return _units(labels).iloc[row].assign(judge=judges, judge_score=scores)


def _units(labels: LabelledUnits) -> pd.DataFrame:
    units = labels.judgments.units.iloc[labels.unit].reset_index(drop=True)
    table = units.assign(reference=labels.reference, human_score=_as_text(labels, labels.truth))
    return table[_UNIT].astype("category")


def _as_text(labels: LabelledUnits, values: Floats) -> pd.Categorical:
    distinct, place = np.unique(values, return_inverse=True)
    return pd.Categorical(labels.outcome.decode(distinct)).take(place)
