"""A campaign's material: the tables that it picks from, behind one interface for ratings and for pairs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judge_audit.audit.hardness.missed import Definition
from judge_audit.errors import InputError, listing
from judge_audit.judgments import Judgments
from judge_audit.judgments.draws import SELECTED, UNIFORM
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.systems.pool import Pool


class Labelling(NamedTuple):
    """What a campaign knows of its units, for an export."""

    table_votes: pd.DataFrame
    own_votes: pd.DataFrame
    truth: Floats
    weight: Floats
    unanswered: Floats
    """How many units each label stands in for, whose tasks were skipped or are still out."""
    uniform: Bools
    is_for_certificate: bool
    """Whether the uniform labels are there to certify a router."""

    @property
    def draw(self) -> NDArray[np.str_]:
        return np.where(self.uniform, UNIFORM, SELECTED)


class HardnessForecast(NamedTuple):
    """For each unit, the chance that it is a hard case or, where that is not `learned`, the judges' disagreement."""

    score: Floats
    learned: bool


class Material(ABC):
    """The judgments, and what differs between tables of ratings and of pairs."""

    KIND: ClassVar[Literal["ratings", "pairs"]]
    ID: ClassVar[str]
    """The column that names an item or a pair."""
    EXPORT_KEY: ClassVar[Sequence[str]]
    """The columns that tell exported rows apart."""
    EXPORT_COLUMNS: ClassVar[Sequence[str]]
    """The other columns that every export has."""

    @property
    @abstractmethod
    def judgments(self) -> Judgments:
        """Its units are in the pool's order."""

    @property
    @abstractmethod
    def pool(self) -> Pool:
        """The units as arrays."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """What a campaign keeps, by file name."""

    @abstractmethod
    def texts(self, units: Ints, swapped: Bools) -> pd.DataFrame:
        """What an annotator reads for each unit, with any sides as shown."""

    @abstractmethod
    def only(self, units: Bools) -> Self:
        """The material without its other units."""

    @abstractmethod
    def export(self, labelling: Labelling, complete: bool) -> pd.DataFrame:
        """The labels as a weighted table."""

    @abstractmethod
    def hardness(self, votes: pd.DataFrame, weights: Floats, definition: Definition) -> HardnessForecast:
        """Learn from these votes which units are hard cases by this definition."""

    @abstractmethod
    def truly_hard(self) -> Floats:
        """1 for a unit that the humans agree on and the judges miss, 0 for another, and NaN where unknown."""

    @property
    def reference(self) -> str | None:
        """The group of humans to trust, if one was named."""
        return None

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The tables' own human answers: unit, annotator and value."""
        return self.judgments.votes

    def truth(self, votes: pd.DataFrame) -> Floats:
        """Each unit's label by these votes, as a position, or NaN."""
        return self.judgments.positions(self.judgments.consensus(votes))

    def positions(self, votes: pd.DataFrame) -> pd.DataFrame:
        """The votes, with each one's `position` on its scale."""
        ends = np.array([outcome.ends for outcome in self.pool.outcomes.values()], float)
        low, high = ends[self.pool.dimension[votes["unit"].to_numpy(int)]].T
        return votes.assign(position=(votes["value"] - low) / (high - low))

    def require_all_of(self, earlier: Self, own_votes: pd.DataFrame) -> None:
        """Raise unless these tables hold every unit, answer, label and text of the earlier ones.

        `own_votes` are the campaign's, which it keeps itself even if the earlier tables had copies.
        """
        old, new, place = earlier.judgments, self.judgments, self.pool.locate(earlier.pool.units)
        self._require_none(place < 0, earlier, "units")
        self._require_same_texts(earlier, place)

        column = np.array([_same_judge(name, new.judges) for name in old.judges], int)
        answered = np.pad(new.answered, ((0, 0), (0, 1)))[place][:, column]  # a judge that is gone reads the padding
        lost = old.answered & ~answered
        judges = listing(np.array(old.judges)[lost.any(axis=0)], 3)
        self._require_none(np.asarray(lost.any(axis=1)), earlier, f"answers by {judges}")

        before = earlier.votes.assign(unit=place[earlier.votes["unit"]]).groupby(["unit", "annotator"]).size()
        votes = pd.concat([self.votes, own_votes.assign(unit=place[own_votes["unit"]])])
        after = votes.groupby(["unit", "annotator"]).size().reindex(before.index, fill_value=0)
        fewer = before.index[after < before].get_level_values("unit")
        self._require_none(np.isin(place, fewer), earlier, "human labels")

    def _require_same_texts(self, earlier: Self, place: Ints) -> None:
        """Labels are about the texts that annotators read, so those may not change under the same id."""
        unswapped = np.zeros(len(place), bool)
        before, after = earlier.texts(np.arange(len(place)), unswapped), self.texts(place, unswapped)
        changed = (before != "") & (before != after.reindex(columns=before.columns, fill_value=""))
        if changed.any(axis=None):
            items = earlier.pool.units["item"][changed.any(axis="columns").to_numpy()].unique()
            raise InputError(
                f"The texts of {listing(items, 3)} are not those that the campaign has: they differ in "
                f"{listing(before.columns[changed.any()])}. Give changed ones new ids, or start another campaign."
            )

    @staticmethod
    def _require_none(lost: Bools, earlier: "Material", what: str) -> None:
        if lost.any():
            items = listing(earlier.pool.units["item"][lost].unique(), 3)
            raise InputError(
                f"These tables lack {what} that the campaign has, for {items}. Give tables that hold them all, "
                "leave the tables out to go on with the stored ones, or start another campaign."
            )


def with_surroundings(shown: pd.DataFrame, table: pd.DataFrame, rows: Ints, swapped: Bools) -> pd.DataFrame:
    """The texts of these rows, after any earlier turns and retrieved context, which the judges read too."""
    if "history" not in table and "context" not in table:
        return shown
    from judge_audit.judges.conversation import Transcript, passages, turns

    def transcript(history: object, is_swapped: bool) -> str:
        speakers = dict(zip("ba" if is_swapped else "ab", ("assistant A", "assistant B"), strict=True))
        return str(Transcript(turns(history, speakers)))

    before = {}
    if any(transcript(history, False) for history in table.get("history", ())):
        before["earlier_turns"] = list(map(transcript, table["history"].iloc[rows], swapped))
    if any(map(passages, table.get("context", ()))):
        before["context"] = list(map(passages, table["context"].iloc[rows]))
    return pd.concat([pd.DataFrame(before, shown.index, dtype="str"), shown], axis="columns")


def _same_judge(name: str, judges: Sequence[str]) -> int:
    """A judge's place among newer ones, or −1. It gains its protocol in its name once it has a second one."""
    same = [place for place, judge in enumerate(judges) if judge == name]
    return next(iter(same or [place for place, judge in enumerate(judges) if judge.startswith(f"{name} (")]), -1)
