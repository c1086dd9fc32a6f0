"""Label Studio's tasks and labelling config. Users' text is in the tasks' data, never in the config."""

import json
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from judge_audit.tables.files import format_of
from judge_audit.tables.importers.label_studio import read_annotations
from judge_audit.tables.records import read_records

_TITLES = {"response_a": "Response A", "response_b": "Response B"}
_FIELDS = {"annotator": "meant_for", "source": "source_text"}
"""Label Studio's own interface puts the whole task, as JSON, in a field named `source`."""


def tasks(table: pd.DataFrame, choices: Sequence[tuple[str, ...]] | None) -> str:
    """The file to import. Each task lists its own choices, since dimensions may differ in scale."""
    rows = table.rename(columns=_FIELDS).to_dict("records")
    for row, listed in zip(rows, choices or (), strict=False):
        row["choices"] = [{"value": choice} for choice in listed]
    return json.dumps([{"data": row} for row in rows], ensure_ascii=False, indent=1)


def config(texts: Sequence[str], answer: str, listed: bool, scales: Sequence[tuple[float, float]]) -> str:
    """The labelling interface. It uses Choices for pairs too, as the Pairwise tag has no tie."""
    view = Element("View")
    sides = Element("View", style="display: flex; gap: 2em")
    for name in texts:
        block = SubElement(sides if name in _TITLES else view, "View", style="flex: 1; min-width: 0")
        SubElement(block, "Header", value=_TITLES.get(name, name.replace("_", " ").capitalize()))
        SubElement(block, "Text", name=name, value=f"${_FIELDS.get(name, name)}")
    if len(sides):
        view.append(sides)
    SubElement(view, "Header", value="Question")
    SubElement(view, "Text", name="question", value="$question")
    control = {"name": answer, "toName": "question", "required": "true"}
    if listed:
        SubElement(view, "Choices", control, value="$choices", choice="single-radio", showInline="true")
    else:
        lows, highs = zip(*scales, strict=True)
        SubElement(view, "Number", control, min=f"{min(lows):g}", max=f"{max(highs):g}", step="any")
    SubElement(view, "TextArea", name="note", toName="question", placeholder="Note (optional)", maxSubmissions="1")
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def is_export(path: Path) -> bool:
    """Whether a file holds Label Studio tasks, and not a table."""
    return format_of(path) in ("json", "jsonl") and any("data" in task for task in read_records(path)[0])


def read_export(path: Path, answer: str) -> pd.DataFrame:
    """An export as a filled-in sheet, indexed by each task's position. A person's latest answer stands."""
    found = read_annotations(path).sort_values("updated", kind="stable")
    found = found.drop_duplicates(["task", "annotator"], keep="last").sort_values("task", kind="stable")
    given: list[dict[str, object]] = [
        {} if skipped else answers for skipped, answers in zip(found["skipped"], found["answers"], strict=True)
    ]
    columns = {
        "task": [data.get("task") for data in found["data"]],
        "annotator": list(found["annotator"]),
        answer: [answers.get(answer) for answers in given],
        "skip": ["yes" if skipped else None for skipped in found["skipped"]],
        "note": [answers.get("note") for answers in found["answers"]],
    }
    return pd.DataFrame(columns, index=found["task"].to_numpy(), dtype="str")
