"""The files that annotators get, and those that they send back."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

import judge_audit as ja
from testbed.machine import need
from tests.annotation.pools import paired, rated

TEXTS = ["=1+1", "@SUM(A1)", "+49 30", '"é" 日本語 😀', "<b>$question</b>\n{{ x }}", "007", "1/2", "bell\x07"]


def send_texts(folder, texts, **options):
    items = pd.DataFrame({"item": [f"i{n}" for n in range(len(texts))], "output": texts})
    ratings = items[["item"]].assign(rater="judge", score=3)
    options = {"scale": "1-5", "goal": "random", "budget": len(texts), **options}
    batch = ja.select_items(ratings, items=items, campaign=folder, **options)
    return {path.suffix: path for path in batch.files}


def export_of(tasks, answer, name):
    """Tasks as Label Studio exports them. `answer` gives a choice for a task's data, or None to skip."""
    exported = []
    for number, task in enumerate(json.loads(tasks.read_text())):
        choice = answer(task["data"])
        result = [{"from_name": name, "type": "choices", "value": {"choices": [choice]}}] if choice else []
        who = {"id": 2, "email": "ben@example.test"} if number % 2 else 1
        annotation = {"completed_by": who, "result": result, "was_cancelled": not choice}
        exported.append({"id": number, **task, "annotations": [annotation]})
    return exported


def test_users_text_stays_text_in_every_file(tmp_path):
    files = send_texts(tmp_path, TEXTS)
    cells = [row[2] for row in openpyxl.load_workbook(files[".xlsx"]).active.iter_rows(min_row=2)]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {cell.value for cell in cells} >= set(TEXTS[:-1])
    assert {task["data"]["output"] for task in json.loads(files[".json"].read_text())} == set(TEXTS)
    assert [tag.get("value") for tag in ElementTree.parse(files[".xml"]).iter("Text")] == ["$output", "$question"]


def test_a_text_too_long_for_a_cell_goes_on_in_the_next(tmp_path):
    text = "".join(f"{number} " for number in range(9000)) + "end"
    sheet = pd.read_excel(send_texts(tmp_path, [text])[".xlsx"], dtype=str)
    assert "".join(sheet.filter(like="output").iloc[0]) == text


def test_a_long_scale_is_typed_and_a_rubric_is_shown(tmp_path):
    rubric = ja.Rubric(name="tone", question="Is it polite?")
    files = send_texts(tmp_path, ["Hello"], scale="0-100", rubric=rubric)
    assert next(ElementTree.parse(files[".xml"]).iter("Number")).get("max") == "100"
    assert "from 0 (worst) to 100 (best).\nIs it polite?" in pd.read_excel(files[".xlsx"])["question"][0]


@pytest.mark.slow
def test_a_sheet_saved_by_libreoffice_comes_back_whole(tmp_path):
    office = shutil.which("soffice")
    need(office, "LibreOffice")
    sent = send_texts(tmp_path / "campaign", TEXTS[:-1])[".xlsx"]
    book = openpyxl.load_workbook(sent)
    scores = {}
    for number, (_, annotator, output, _, score, *_) in enumerate(book.active.iter_rows(min_row=2)):
        annotator.value, score.value = "Zoë", 1 + number / 2
        scores[f"i{TEXTS.index(output.value)}"] = score.value
    book.save(tmp_path / "filled.xlsx")

    for kind in ("xlsx:Calc MS Excel 2007 XML", "csv:Text - txt - csv (StarCalc):59,34,76"):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = [office, profile, "--headless", "--convert-to", kind, "--outdir", tmp_path / "saved"]
        subprocess.run([*command, tmp_path / "filled.xlsx"], check=True, capture_output=True, timeout=300)
    assert set(pd.read_excel(tmp_path / "saved" / "filled.xlsx", dtype=str)["output"]) == set(TEXTS[:-1])
    assert ja.import_labels(tmp_path / "campaign", tmp_path / "saved" / "filled.xlsx").added == 7
    assert ja.import_labels(tmp_path / "campaign", tmp_path / "saved" / "filled.csv").unchanged == 7
    labels = ja.export_labels(tmp_path / "campaign")
    assert dict(zip(labels["item"], labels["score"], strict=True)) == scores and set(labels["rater"]) == {"Zoë"}


@pytest.mark.slow
def test_a_label_studio_export_gets_its_sides_annotators_and_skips_back(tmp_path, cli):
    world = paired(40)
    batch = ja.select_items(pairs=world.pairs, goal="estimate", budget=20, campaign=tmp_path)

    def answer(data):
        gap = data["response_a"].count("*") - data["response_b"].count("*")
        return "A" if gap > 0 else "B" if gap < 0 else None

    export = tmp_path / "export.json"
    export.write_text(json.dumps(export_of(batch.files[-1], answer, "label")))
    for options in ((), ("--annotator", "1=ana"), ()):
        assert cli("annotate", "import", tmp_path, export, *options).status == 0
    labels, truth = ja.export_labels(tmp_path), world.labelled.set_index("pair")["label"]
    assert labels["label"].tolist() == truth[labels["pair"]].tolist()
    assert set(labels["human_voters"].explode()) == {"ana", "ben@example.test"}
    assert ja.estimate_scores(tmp_path).batches["skipped"][0] == (truth[batch.picks["pair"]] == "tie").sum() > 0


@pytest.mark.parametrize(("choice", "message"), [("7", "outside the scale"), ("Good", "is no answer")])
def test_a_bad_export_names_its_tasks(tmp_path, choice, message):
    world = rated(20)
    batch = ja.select_items(world.judges, items=world.items, goal="random", budget=5, campaign=tmp_path)
    choices = iter(["3", choice, "3", choice, "3"])
    (tmp_path / "export.json").write_text(json.dumps(export_of(batch.files[-1], lambda _: next(choices), "score")))
    with pytest.raises(ja.InputError, match=f"tasks 2, 4 .*{message}"):
        ja.import_labels(tmp_path, tmp_path / "export.json")
    assert not (tmp_path / "private" / "labels.csv").exists()
