import json
from dataclasses import dataclass

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.report import Analysis, Finding, Grid, Section


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Note(Analysis):
    KIND, TITLE = "note", "A note"
    names: tuple = ()

    def subtitle(self):
        return "<b>plain</b>"

    def findings(self):
        return [Finding("It holds.")]

    def headline(self):
        return Grid(pd.DataFrame({"x": [1.0, None]}))

    def sections(self):
        return [Section("Evidence", ["None."])]

    def figures(self):
        return {"table": pd.DataFrame({"x": [1.0, None]})}

    def files(self):
        return dict.fromkeys(self.names, "ours")


class Other(Note):
    KIND = "other"


def listed(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_rerun_replaces_the_earlier_report_whole_and_nothing_else(tmp_path):
    Note(names=("a.txt", "b.txt")).save(tmp_path)
    (tmp_path / "mine.txt").write_text("mine")
    Note(names=("a.txt",)).save(tmp_path)
    assert listed(tmp_path) == ["a.txt", "mine.txt", "report.html", "summary.json"]
    assert json.loads((tmp_path / "summary.json").read_text())["table"] == [{"x": 1}, {"x": None}]


def test_a_users_file_or_another_kind_of_report_is_never_replaced(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    with pytest.raises(ja.InputError, match=r"already has a\.txt"):
        Note(names=("a.txt",)).save(tmp_path)
    assert (listed(tmp_path), (tmp_path / "a.txt").read_text()) == (["a.txt"], "mine")
    Note().save(tmp_path)
    with pytest.raises(ja.InputError, match=r"report\.html, summary\.json"):
        Other().save(tmp_path)


def test_a_notebook_shows_the_report_in_a_frame_of_its_own():
    assert Note()._repr_html_().startswith("<iframe sandbox")
    assert "&lt;b&gt;plain" in Note().html()
