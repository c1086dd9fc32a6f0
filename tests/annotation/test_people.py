"""One person is never counted as two."""

import pandas as pd
import pytest

import judge_audit as ja
from tests.annotation.test_campaign import PAIRED, RATED, select, sheets


def answers(folder, world=RATED, budget=60):
    return world.answer(sheets(select(folder, world, "random", budget))[0]).drop(columns="annotator")


def people(folder):
    return set(pd.read_csv(folder / "private" / "labels.csv")["annotator"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ana li", " ANA  LI", "AnaLi"])
def test_names_that_differ_in_case_or_spaces_are_one_person(tmp_path, name):
    sheet = answers(tmp_path)
    ja.import_labels(tmp_path, sheet[:30].assign(annotator=["Ana Li", name] * 15))
    assert ja.import_labels(tmp_path, sheet[:40], annotator=name).added == 10
    assert ja.import_labels(tmp_path, sheet[:50].assign(annotator=name), annotator="ana Li").added == 10
    assert ja.import_labels(tmp_path, sheet[50:].assign(annotator="7"), annotator={"7": name}).added == 10
    assert people(tmp_path) == {"Ana Li"}
    later = ja.select_items(goal="random", budget=20, campaign=tmp_path, annotators=[name])
    assert set(later.key["annotator"]) == {"Ana Li"}
    with pytest.raises(ja.InputError, match="a different name"):
        ja.select_items(goal="random", budget=20, campaign=tmp_path, annotators=["Ana Li", name])


@pytest.mark.slow
@pytest.mark.parametrize("world", [RATED, PAIRED], ids=["ratings", "pairs"])
def test_a_copy_under_another_name_is_refused_unless_called_independent(tmp_path, world, cli):
    campaign, file = tmp_path / "c", tmp_path / "back.csv"
    answers(campaign, world).to_csv(file, index=False)
    ja.import_labels(campaign, file, annotator="ana")
    again = ("annotate", "import", campaign, file, "--annotator", "ben")
    refused = cli(*again)
    assert refused.status == 2 and "same as ana's on 60 of their 60" in refused.err and "--independent" in refused.err
    assert people(campaign) == {"ana"}
    assert "Imported 60 labels" in cli(*again, "--independent").out
    assert "60 already in" in cli(*again).out


@pytest.mark.slow
def test_a_copy_with_a_correction_is_refused_but_close_or_brief_agreement_is_not(tmp_path):
    sheet = answers(tmp_path, budget=100)
    ja.import_labels(tmp_path, sheet, annotator="ana")
    other = sheet["score"] % 5 + 1
    with pytest.raises(ja.InputError, match="99 of their 100"):
        ja.import_labels(tmp_path, sheet.assign(score=sheet["score"].mask(sheet.index < 1, other)), annotator="ben")
    close = sheet.assign(score=sheet["score"].mask(sheet.index < 8, other))
    assert ja.import_labels(tmp_path, close, annotator="ben").added == 100
    assert ja.import_labels(tmp_path, sheet[:10], annotator="cyd").added == 10
