"""What there is to learn from, behind one interface for ratings and for pairs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited
from judge_audit.audit.commands import Given, reading_options
from judge_audit.audit.pairs.checks.accuracy import accuracy
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.panel.checks.answer import what_it_misses
from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import InputError, listing, option, require_choice
from judge_audit.judgments import PREFERENCE, Judgments, PairJudgments, RatingJudgments
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.report import with_interval
from judge_audit.report.words import records
from judge_audit.tables import Classes, Scale, Source, read_pairs, read_verdicts


class Lesson(ABC):
    """The user's tables. Further judges' answers can be added to them, and audited beside the recorded ones."""

    noun: ClassVar[str]
    """What one row is called."""
    seed: int

    @property
    @abstractmethod
    def judgments(self) -> Judgments:
        """With each judge's scores as it gave them."""

    @property
    @abstractmethod
    def systems(self) -> pd.DataFrame:
        """For each item or pair, a column for each system that it has a response of. There may be none."""

    @abstractmethod
    def teachers(self, names: Sequence[str]) -> list[int]:
        """The places of the judges that these names mean."""

    @abstractmethod
    def opinions(self, judge: int) -> Floats:
        """For each unit, the judge's answer as finely as it gave it."""

    @abstractmethod
    def audited(self, answers: Mapping[str, Floats]) -> Audited:
        """The tables under audit, with further judges. Each has a value or NaN for every unit."""

    @abstractmethod
    def figures(self, audited: Audited) -> pd.DataFrame:
        """The audit's row for each dimension and judge. `record` says its main figures in a sentence."""

    @abstractmethod
    def rows_of(self, judge: str, values: Floats) -> pd.DataFrame:
        """A judge's values of the units, as a table of ratings or verdicts."""

    @cached_property
    def as_recorded(self) -> Audited:
        """The tables under audit, with no further judge."""
        return self.audited({})

    @property
    @abstractmethod
    def given(self) -> Given:
        """The tables, as a command names them."""

    @abstractmethod
    def judging(self, given: Given, model: str) -> str:
        """The command that runs the judge, which the options in `model` name."""

    @abstractmethod
    def choosing(self, given: Given, model: str, labels: int) -> str:
        """The command that picks the labels which teach most."""


@dataclass(frozen=True, eq=False)
class RatedLesson(Lesson):
    noun = "item"

    ratings: Source
    items: Source
    reference: str | None
    scale: Scale
    classes: Classes
    seed: int

    @cached_property
    def judgments(self) -> RatingJudgments:
        judgments = self._read([])
        if "output" not in judgments.items:
            raise InputError(
                f"Learning needs the items' output column. Found: {listing(judgments.items.columns, 30)}. "
                f"Name yours with {option('columns', {'output': 'NAME'}, 'column')}."
            )
        judgments.require_listed()
        return judgments

    @property
    def systems(self) -> pd.DataFrame:
        return self.judgments.items.filter(["system"])

    def teachers(self, names: Sequence[str]) -> list[int]:
        return [self.judgments.judges.index(name) for name in self.judgments.judges_named(names)]

    def opinions(self, judge: int) -> Floats:
        value, expected = self.judgments.value[:, judge], self.judgments.expected[:, judge]
        return np.where(np.isnan(expected + value) | ~self.judgments.is_ordered, value, expected)

    def audited(self, answers: Mapping[str, Floats]) -> Panel:
        added = [self.rows_of(name, values) for name, values in answers.items()]
        judgments = replace(self._read(added), cross_validated=tuple(answers)) if added else self.judgments
        panel = Panel.of(judgments, seed=self.seed)
        if panel.humans_are_split:
            raise InputError(
                f"The groups of humans disagree: {listing(panel.references)}. "
                f"Name the one to learn from with {option('reference')}."
            )
        return panel

    def figures(self, audited: Audited) -> pd.DataFrame:
        assert isinstance(audited, Panel)
        table = audited.measured(pooled_statuses).query("units > 0")
        return table.assign(record=[what_it_misses(audited, row) for row in records(table)]).drop(columns="reference")

    @property
    def given(self) -> Given:
        return Given(self.ratings, self.items, options=reading_options(self.judgments, self.scale, self.classes))

    def judging(self, given: Given, model: str) -> str:
        return Given(self.items).command("rate", given.described_paths, model, "--out learned.csv")

    def choosing(self, given: Given, model: str, labels: int) -> str:
        return given.command("annotate select", given.judged_paths, given.described_as("items"), _goal(model, labels))

    def _read(self, added: list[pd.DataFrame]) -> RatingJudgments:
        options = {"reference": self.reference, "scale": self.scale, "classes": self.classes, "own_scales": True}
        return RatingJudgments.read([self.ratings, *added], self.items, **options)  # type: ignore[arg-type]

    def rows_of(self, judge: str, values: Floats) -> pd.DataFrame:
        judgments, scores = self.judgments, np.empty(len(values), object)
        for outcome, is_its in judgments.dimensions_by_outcome().items():
            scores[is_its[judgments.dimension]] = outcome.written(values[is_its[judgments.dimension]])
        rows = judgments.units[["item", "dimension"]].astype("str").assign(rater=judge, panel="llm", score=scores)
        return rows[~np.isnan(values)]


@dataclass(frozen=True, eq=False)
class PairedLesson(Lesson):
    noun = "pair"

    pairs: Source
    verdicts: "Source | None"
    seed: int

    @cached_property
    def judgments(self) -> PairJudgments:
        return PairJudgments.of(None if self.verdicts is None else read_verdicts(self.verdicts), read_pairs(self.pairs))

    @property
    def systems(self) -> pd.DataFrame:
        return self.judgments.items.filter(["model_a", "model_b"])

    def teachers(self, names: Sequence[str]) -> list[int]:
        setups = self.judgments.setups
        for name in names:
            require_choice("judge", name, dict.fromkeys([*(each.backbone for each in setups), *self.judgments.judges]))
        return [place for place, each in enumerate(setups) if {each.backbone, each.name} & {*names}]

    def opinions(self, judge: int) -> Floats:
        return self.judgments.value[:, judge]

    def audited(self, answers: Mapping[str, Floats]) -> Comparisons:
        judgments = self.judgments
        added = [self.rows_of(name, values) for name, values in answers.items()]
        if added:
            verdicts = pd.concat([judgments.rows, read_verdicts(added)], ignore_index=True)
            judgments = PairJudgments.of(verdicts, judgments.items)
            fitted = (setup.name for setup in judgments.setups if setup.backbone in answers)
            judgments = replace(judgments, cross_validated=tuple(fitted))
        judgments = judgments.as_sampled()
        return _PlainlyNamed(judgments=judgments, unmatched=judgments.unmatched, own_systems={}, seed=self.seed)

    def figures(self, audited: Audited) -> pd.DataFrame:
        assert isinstance(audited, Comparisons)
        table = audited.measured(accuracy).sort_index().assign(judge=audited.names, dimension=PREFERENCE.DIMENSION)
        right = (with_interval(row.accuracy, row.accuracy_low, row.accuracy_high, ".1%") for row in records(table))
        table = table.assign(record=[f"It names the better response in {each} of pairs." for each in right])
        return table.rename(columns={"labelled": "units"}).drop(columns=["backbone", "protocol"]).query("units > 0")

    @property
    def given(self) -> Given:
        return Given(() if self.verdicts is None else self.verdicts, self.pairs, ("verdicts.csv", "pairs.jsonl"))

    def judging(self, given: Given, model: str) -> str:
        return Given(self.pairs).command("compare", given.described_paths, model, "--out learned.csv")

    def choosing(self, given: Given, model: str, labels: int) -> str:
        verdicts = "" if self.verdicts is None else given.judged_as("verdicts")
        return given.command("annotate select", given.described_as("pairs"), verdicts, _goal(model, labels))

    def rows_of(self, judge: str, values: Floats) -> pd.DataFrame:
        rows = pd.DataFrame({"pair": self.judgments.items["pair"], "verdict": PREFERENCE.decode(values)})
        return rows.assign(backbone=judge, order="both")[~np.isnan(values)]


class _PlainlyNamed(Comparisons):
    @cached_property
    def names(self) -> list[str]:
        """A backbone's protocol is named only where it has several."""
        several = self.judges["backbone"].duplicated(keep=False)
        return list(self.judges["backbone"].mask(several, pd.Series(self.judgments.judges)))


def _goal(model: str, labels: int) -> str:
    return f"--goal learn {model} --budget {labels} --campaign labels"


def label_weights(lesson: Lesson) -> Floats:
    """Each unit's weight as the audit has it, which allows for labels that were picked by a judge's verdict."""
    weight = lesson.judgments.weight.copy()
    for labels in lesson.as_recorded.labels:
        weight[labels.unit] = labels.weight
    return weight


def units_of(judgments: Judgments, rows: Ints) -> Ints:
    """Dimensions × these item rows: the unit, or −1 where the tables have none."""
    unit = np.full((len(judgments.outcomes), len(judgments.items)), -1)
    unit[judgments.dimension, judgments.item_row] = np.arange(len(judgments.units))
    return unit[:, rows]
