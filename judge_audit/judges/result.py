"""What `rate` and `compare` return."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from judge_audit.errors import option
from judge_audit.judges.base import BaseJudge
from judge_audit.judges.budget import Spent
from judge_audit.judges.calls import CAPPED, UNAVAILABLE
from judge_audit.judges.judge import Judge
from judge_audit.report import count
from judge_audit.results import Finding, Result
from judge_audit.tables import OutputTable
from judge_audit.tables.digests import DIGEST

_BANDS = ("shortest quarter", "second quarter", "third quarter", "longest quarter")
_ACCOUNT = ("protocol", "run", "failure", "model", "template", "decoding", "calls")
_DETAILS = ("explanation", "label_mass", "note", "revision", "in_tokens", "out_tokens", "cost", "characters", DIGEST)


def _is_distribution(rows: pd.DataFrame) -> pd.Series:
    """Any word may be a class. So a column such as `p_value` is known as someone's own by not adding up."""
    cells = rows.filter(regex="^p_")
    total: pd.Series = cells.apply(pd.to_numeric, errors="coerce").sum(axis=1)
    return total.between(0.999, 1.001) | (cells == "").all(axis=1)


RATED = OutputTable(
    "rate",
    columns=("item", "dimension", "rater", "panel", "score", *_ACCOUNT),
    optional=("expected", "p_*", *_DETAILS),
    key=("item", "dimension", "rater", "protocol", "run"),
    finished=lambda rows: rows["score"] != "",
    own_rows=lambda rows: (rows["model"] != "") & (rows["panel"] == "llm") & _is_distribution(rows),
)
COMPARED = OutputTable(
    "compare",
    columns=("pair", "backbone", "order", "verdict", *_ACCOUNT),
    optional=("p_a", "score_a", "score_b", "blind", *_DETAILS),
    key=("pair", "backbone", "protocol", "order", "run"),
    finished=lambda rows: rows["verdict"] != "",
    own_rows=lambda rows: rows["model"] != "",
)


@dataclass(frozen=True, eq=False, repr=False)
class Judged(Result):
    """What `rate` and `compare` give: a ratings or verdicts `table`, and in `spent` the calls and cost it took.

    After a dry run the table is empty.
    """

    table: pd.DataFrame = field(repr=False)
    judges: Sequence[Judge | BaseJudge] = field(repr=False)
    spent: Spent
    dry_run: bool = False
    inputs: tuple[Path, ...] = field(default=(), repr=False)
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    """The dimensions that are scored with two names, the passing one first. An audit takes it as its `classes`."""

    @property
    def complete(self) -> bool:
        """False where a cap or an outage left rows that a rerun would fill."""
        return not self._kinds().isin([CAPPED, UNAVAILABLE]).any()

    @property
    def failures(self) -> pd.DataFrame:
        """How many rows are missing, by model, protocol and kind of failure, with an example of each."""
        groups = self.table.assign(kind=self._kinds()).groupby(["model", "protocol", "kind"])
        return groups["failure"].agg(rows="size", example="first").reset_index()

    @property
    def failures_by_length(self) -> pd.DataFrame:
        """Missing rows by the length of the judged text. An uneven share biases whatever is measured."""
        quarter = (self.table["characters"].rank(method="min") - 1) * 4 // max(len(self.table), 1)
        groups = self.table.groupby(quarter.map(lambda band: _BANDS[int(band)]).rename("length"))
        counts = groups.agg(
            most_characters=("characters", "max"), rows=("failure", "size"), missing=("failure", "count")
        )
        return counts.sort_values("most_characters").reset_index()

    def title(self) -> str:
        spent = self.spent
        cost = f", costing {spent.cost:,.4g}" if spent.cost else ""
        stored = f"{spent.stored:,} replies came from the store."
        if self.dry_run:
            tokens = f"about {spent.in_tokens:,} tokens in and at most {spent.out_tokens:,} out"
            return f"A real run would make {spent.calls:,} calls, before retries: {tokens}{cost}. {stored}"
        total, missing = len(self.table), self.table["failure"].count()
        return (
            f"Judged {total - missing:,} of {total:,} rows with {spent.calls:,} new calls: "
            f"{spent.in_tokens:,} tokens in and {spent.out_tokens:,} out{cost}. {stored}{spent.describe_lost()}"
        )

    def findings(self) -> Sequence[Finding]:
        missing = [
            f"{rows:,} missing for {model} ({protocol}), such as: {example}"
            for model, protocol, _, rows, example in self.failures.itertuples(index=False)
        ]
        if missing:
            bands = self.failures_by_length.itertuples()
            shares = (f"{b.missing:,} of {b.rows:,} up to {b.most_characters:,} characters" for b in bands)
            missing.append(f"Missing by length: {'; '.join(shares)}.")
        notes = self.table["note"].dropna().str.split("; ").explode().value_counts()
        return [
            *(Finding(line, tone="warning", check="failures") for line in missing),
            *(Finding(f'The note "{note}" is on {count(rows, "row")}.', check="notes") for note, rows in notes.items()),
            *(Finding(_which_passes(*each), check="classes") for each in self.classes.items()),
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table. It replaces only an earlier table of judges' rows, and never a more complete one."""
        (RATED if "rater" in self.table else COMPARED).save(self.table, path, self.inputs)

    def _kinds(self) -> pd.Series:
        return kinds_of(self.table["failure"])


def _which_passes(dimension: str, classes: Sequence[str]) -> str:
    declared = option("classes", f"{dimension}={','.join(classes)}")
    return f'On {dimension}, "{classes[0]}" passes. Tell an audit so with {declared}.'


def kinds_of(failures: pd.Series) -> pd.Series:
    """Each failure's kind, which stands before its colon."""
    return failures.str.replace(r"(?s):.*", "", regex=True)
