"""`import_tables`: find the files, run their importer, and check what it gathered."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pandas as pd

from judge_audit.errors import InputError, listing, option, require_choice
from judge_audit.results import Finding, Result
from judge_audit.tables.checked import read_checked
from judge_audit.tables.digests import with_digests
from judge_audit.tables.files import reading
from judge_audit.tables.importers.collected import Collected
from judge_audit.tables.schemas import TABLES
from judge_audit.tables.write import refuse_overwrite, table_bytes, write_files

FORMATS = ("inspect", "promptfoo", "lm-eval", "alpaca-eval", "mt-bench", "label-studio", "summeval", "llmbar")
"""Each has a module with `PATTERNS` (its files in a folder), `OPTIONS` and `gather(path, collected)`."""
_OTHER_NAMES = {"inspectai": "inspect", "lmevaluationharness": "lm-eval", "lmevalharness": "lm-eval"}


@dataclass(frozen=True, eq=False, repr=False)
class Imported(Result):
    """The tables that a source holds, with an account of what was read and what was not."""

    tables: Mapping[str, pd.DataFrame]
    """By name: any of ratings, items, pairs, verdicts, responses and battles."""
    read: Mapping[str, int]
    skipped: Mapping[str, int]
    """How many records were left out for each reason."""
    notes: tuple[str, ...]
    scale: str | None
    """The rating scale, where the format fixes it."""
    inputs: tuple[Path, ...]

    def files(self) -> dict[str, pd.DataFrame]:
        """The tables by file name: JSON Lines for those with long texts, and CSV for the others."""
        return {_file_name(name): table for name, table in self.tables.items()}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables into a folder. A file in the way is an error, unless it already holds the same table."""
        files = self.files()
        present = [path for name in files if (path := Path(folder, name)).is_file()]
        refuse_overwrite(present, self.inputs)
        if taken := [path.name for path in present if path.read_bytes() != table_bytes(files[path.name], path)]:
            raise InputError(
                f"{folder} already has {listing(taken)}, with other content. Choose another folder, or remove what "
                "you no longer need."
            )
        write_files(folder, files)

    def title(self) -> str:
        read = ", ".join(f"{what}: {count:,}" for what, count in self.read.items())
        return f"Read {read}."

    def findings(self) -> Sequence[Finding]:
        findings = [Finding(f"Skipped {n:,}: {why}.", "", "warning", "skipped") for why, n in self.skipped.items()]
        for name, table in self.tables.items():
            for why, count in table.get("failure", pd.Series()).value_counts().head(10).items():
                findings.append(Finding(f"Kept as missing {name}, {count:,}: {why}.", "", "warning", "failures"))
        findings += [Finding(note, check="notes") for note in self.notes]
        return findings + [Finding(f"{name}: {len(t):,} rows", check="tables") for name, t in self.tables.items()]

    def commands(self, folder: str | os.PathLike[str]) -> list[str]:
        """The commands that these tables are meant for, once they are saved in a folder."""
        path = {name: shlex.quote(str(Path(folder, _file_name(name)))) for name in self.tables}
        commands = []
        if "ratings" in path:
            scale = f" --scale {self.scale}" if self.scale else ""
            commands.append(f"audit {path['ratings']} --items {path['items']}{scale} --out audit")
        if "verdicts" in path:
            commands.append(f"audit-pairs {path['verdicts']} --pairs {path['pairs']} --out audit-pairs")
        if "responses" in path and self.tables["responses"]["model"].nunique() > 2:
            flag = "" if self.tables["responses"]["score"].between(0, 1).all() else "--rewards "
            commands.append(f"bench calibrate {flag}{path['responses']} --out bench")
        if "battles" in path and self.tables["battles"][["model_a", "model_b"]].stack().nunique() > 2:
            commands.append(f"bench calibrate --battles {path['battles']} --out battles")
        return [f"judge-audit {command}" for command in commands]


def _file_name(table: str) -> str:
    return f"{table}.jsonl" if table in ("items", "pairs") else f"{table}.csv"


def import_tables(
    format: str,
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    metric: str | None = None,
    filter: str | None = None,
    model: str | None = None,
    scores: Mapping[str, float] | None = None,
) -> Imported:
    """Read another tool's files as our tables.

    Args:
        format: One of inspect, promptfoo, lm-eval, alpaca-eval, mt-bench, label-studio, summeval and llmbar.
        path: Files, or folders to search.
        metric: The metric (lm-eval) or scorer (inspect) that fills the responses table.
        filter: The answer filter to take (lm-eval).
        model: The model's name, where the folder's name is not that (lm-eval).
        scores: The number that each choice stands for (label-studio).
    """
    spellings = {name.replace("-", ""): name for name in FORMATS} | _OTHER_NAMES
    format = spellings.get("".join(letter for letter in format.lower() if letter.isalnum()), format)
    require_choice("format", format, FORMATS)
    importer = import_module(f"{__package__}.{format.replace('-', '_')}")
    options = {"metric": metric, "filter": filter, "model": model, "score": scores}
    if idle := [name for name, value in options.items() if value and name not in importer.OPTIONS]:
        given = option("scores", flag="score") if idle[0] == "score" else option(idle[0])
        raise InputError(f"{given} does not apply to {format}. Leave it out.")

    files = _find([path] if isinstance(path, str | os.PathLike) else path, importer)
    collected = Collected(metric, filter, model, scores or {})
    collected.read["files"] = len(files)
    for file in files:
        with reading(file):
            importer.gather(file, collected)
    tables = {name: _table(name, collected, files) for name in TABLES if collected.rows.get(name)}
    if not tables:
        reasons = "".join(f" Skipped {count:,}: {why}." for why, count in collected.skipped.items())
        raise InputError(f"{listing(files)} holds nothing to import as {format}.{reasons}")
    for judgments, texts in (("ratings", "items"), ("verdicts", "pairs")):
        if judgments in tables and texts in tables:
            tables[judgments] = with_digests(tables[judgments], tables[texts])
    inputs = tuple(file.resolve() for file in files)
    return Imported(
        tables, dict(collected.read), dict(collected.skipped), tuple(collected.notes), collected.scale, inputs
    )


def _find(paths: Sequence[str | os.PathLike[str]], importer: ModuleType) -> list[Path]:
    patterns = importer.PATTERNS
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            path = next((path / f for f in getattr(importer, "FOLDERS", ()) if (path / f).is_dir()), path)
            found = [f for pattern in patterns for f in sorted([*path.rglob(pattern), *path.rglob(f"{pattern}.gz")])]
        if not found:
            raise InputError(f"{path} holds no file named like {listing(patterns)}. Give the files themselves.")
        files |= {file.resolve(): file for file in found if not file.is_dir()}
    return list(files.values())


def _table(name: str, collected: Collected, files: Sequence[Path]) -> pd.DataFrame:
    """Rows that have passed the reader, without the columns that hold nothing."""
    frame, schema = pd.DataFrame(collected.rows[name], dtype=object), TABLES[name]
    required = {column.name for column in schema.columns if column.required}
    kept = [column for column in frame if column in required or frame[column].notna().any()]
    try:
        return read_checked(frame[kept], schema, slices=True).frame[kept]
    except InputError as error:
        raise InputError(f"{listing(files)} does not make a table of {name}. {error}") from error
