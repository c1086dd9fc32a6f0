import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from judge_audit import InputError
from judge_audit.tables import Table, read_items, read_ratings, read_responses, read_verdicts
from tests.tables.saving import SCRIPTS, simulate, workbook

TABLES = simulate(SCRIPTS, items=8)
RATINGS = TABLES["ratings"]
HUMANS = ["ana", "bo", SCRIPTS[0]]
WIDE = RATINGS.pivot(index=["item", "dimension"], columns="rater", values="score")


def assert_same(table, expected):
    key = [name for name in ("item", "dimension", "rater", "model", "pair", "backbone", "order") if name in table]
    assert_frame_equal(*(t.sort_values(key, ignore_index=True) for t in (table, expected)), check_like=True)


def test_columns_are_mapped_whatever_their_case_and_displace_ours():
    theirs = RATINGS.rename(columns={"item": "Doc ID", "score": "grade"}).assign(score="unused")
    table = read_ratings(Table(theirs, columns={"item": "doc_id", "score": "Grade"}))
    assert_same(table.drop(columns="score (2)"), read_ratings(RATINGS))


def test_a_column_for_each_rater(tmp_path):
    WIDE.assign(notes="looks fine", length=range(len(WIDE))).to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    table = Table(tmp_path / "wide.csv", wide="rater", humans=HUMANS, ignore="len*")
    assert_same(read_ratings(table), read_ratings(RATINGS))
    assert_same(read_ratings(Table(WIDE, wide="rater", humans=HUMANS)), read_ratings(RATINGS))


def test_headers_that_name_a_rater_and_a_dimension():
    wide = RATINGS.pivot(index="item", columns=["rater", "dimension"], values="score")
    assert_same(read_ratings(Table(wide, wide="{rater}_{dimension}", humans=HUMANS)), read_ratings(RATINGS))


def test_a_column_for_each_item_under_a_blank_corner(tmp_path):
    matrix = TABLES["responses"].pivot(index="model", columns="item", values="score").rename_axis(None)
    matrix.to_csv(tmp_path / "matrix.csv")
    for source in (matrix, tmp_path / "matrix.csv"):
        assert_same(read_responses(Table(source, wide="item")), read_responses(TABLES["responses"]))


def test_a_column_for_each_pairwise_judge():
    verdicts = TABLES["verdicts"].drop(columns="p_a")
    wide = verdicts.pivot(index=["pair", "order"], columns="backbone", values="verdict").assign(note="hm")
    assert_same(read_verdicts(Table(wide, wide="backbone")), read_verdicts(verdicts))


def test_an_error_in_a_wide_table_names_the_users_cell(tmp_path):
    (tmp_path / "t.csv").write_text("item,gpt,ana\na,1,2\n\nb,3,oops\nc,2,2\n")
    with pytest.raises(InputError, match=r"t.csv, row 4, column 'ana': 'oops'"):
        read_ratings(Table(tmp_path / "t.csv", wide="rater"))


def test_wide_judges_in_one_file_and_long_humans_in_another(tmp_path):
    judges, humans = tmp_path / "judges.xlsx", tmp_path / "humans.csv"
    WIDE[SCRIPTS[1:]].reset_index().to_excel(judges, index=False)
    RATINGS.query("panel == 'human'").drop(columns="panel").rename(columns={"item": "id"}).to_csv(humans)
    for source in (
        Table([judges, humans], columns={"item": "id"}, wide="rater", humans="humans.csv"),
        [Table(judges, wide="rater"), Table(humans, columns={"item": "id"}, humans="*")],
    ):
        assert_same(read_ratings(source), read_ratings(RATINGS))


def test_a_workbook_of_several_sheets_is_named_by_its_file(tmp_path):
    (tmp_path / "ana.xlsx").write_bytes(workbook([["item", "score"], ["a", 1]]))
    table = Table(tmp_path / "ana.xlsx", fill={"rater": "{file}"}, humans=str(tmp_path / "ana.xlsx"))
    assert read_ratings(table).loc[0, ["rater", "panel"]].tolist() == ["ana", "human"]


def test_a_file_for_each_rater(tmp_path):
    for rater, rows in RATINGS.groupby("rater"):
        rows.drop(columns=["rater", "panel"]).to_csv(tmp_path / f"{rater}.csv.gz", index=False)
    table = Table(sorted(tmp_path.iterdir()), fill={"rater": "{file}"}, humans=HUMANS)
    assert_same(read_ratings(table), read_ratings(RATINGS))


def test_a_row_in_two_files_is_named_in_both(tmp_path):
    RATINGS.to_csv(tmp_path / "a.csv", index=False)
    RATINGS.iloc[2:3].to_json(tmp_path / "b.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match=r"a.csv, row 4; .*b.jsonl, line 1: these have the same"):
        read_ratings([tmp_path / "a.csv", tmp_path / "b.jsonl"])


def test_one_set_of_options_serves_all_of_a_commands_tables():
    settings = {"columns": {"item": "id", "score": "grade"}, "wide": "rater", "humans": ["ana"]}
    assert_frame_equal(read_items(Table(TABLES["items"], **settings)), read_items(TABLES["items"]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"humans": ["anna"]}, "'anna'` names no rater.*'ana'"),
        ({"columns": {"score": "scoer"}}, "no column 'scoer'.*Found: 'item'"),
        ({"columns": {"id": "item"}}, "Ours comes first"),
        ({"wide": "rater", "ignore": "nots"}, "names no column"),
    ],
)
def test_a_setting_that_nothing_answers_to_is_an_error(settings, message):
    with pytest.raises(InputError, match=message):
        read_ratings(Table(RATINGS, **settings))


def test_two_sheets_of_ratings_need_a_choice(tmp_path):
    book = openpyxl.Workbook()
    for title, score in (("May", 1), ("June", 2)):
        sheet = book.create_sheet(title)
        sheet.append(["item", "rater", "score"])
        sheet.append(["=1+1", "r", score])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'May', 'June'.*`sheet"):
        read_ratings(tmp_path / "t.xlsx")
    table = read_ratings(Table(tmp_path / "t.xlsx", sheet="June"))
    assert table[["item", "score"]].equals(pd.DataFrame({"item": ["=1+1"], "score": [2.0]}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,gpt,ana,Average\na,1,2,1.5\n", "ignore='Average'"),
        ("item,gpt,ana\na,1,2\nb,3,3\nMean,2,2.5\n", "row 4, column 'item': 'Mean' seems to sum up"),
        ("item,gpt,ana,Turn\na,1,2,1\nb,3,3,2\n", "ignore='Turn'"),
        ("item,gpt,ana\n" + "".join(f"q{i},{'error' if i > 3 else i + 1},3\n" for i in range(10)), "'gpt' mixes"),
        ("item,gpt,ana\na,1,2/5\nb,3,3/5\n", "column 'ana': '2/5' is not a number"),
    ],
)
def test_a_wide_table_gains_no_rater_and_loses_none_silently(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_ratings(Table(tmp_path / "t.csv", wide="rater"))


def test_an_average_of_raters_is_found_under_a_template_too():
    wide = pd.DataFrame({"item": ["a"], "gpt_tone": [1], "ana_tone": [2], "mean_tone": [1.5]})
    with pytest.raises(InputError, match="ignore='mean_tone'"):
        read_ratings(Table(wide, wide="{rater}_{dimension}"))


def three_raters(low, high, rows=40):
    scores = np.random.default_rng(0).integers(low, high + 1, (rows, 3))
    return pd.DataFrame(scores, [f"q{row}" for row in range(rows)], ["gpt", "ana", "bo"])


@pytest.mark.parametrize("scale", [(0, 1), (1, 5), (0, 10), (0, 100)])
@pytest.mark.parametrize("values", [np.linspace(120, 900, 40).round(), np.arange(40), np.linspace(0.001, 0.02, 40)])
def test_lengths_row_numbers_and_costs_are_no_raters(scale, values):
    wide = three_raters(*scale).assign(extra=values)
    with pytest.raises(InputError, match="ignore='extra'"):
        read_ratings(Table(wide, wide="rater"))
    assert set(read_ratings(Table(wide, wide="rater", ignore="extra"))["rater"]) == {"gpt", "ana", "bo"}


@pytest.mark.parametrize("scale", [(0, 1), (1, 5), (0, 10), (0, 100)])
def test_harsh_lenient_and_fractional_raters_are_raters(scale):
    wide = three_raters(*scale).assign(harsh=scale[0], lenient=scale[1], expected=np.linspace(*scale, 40))
    assert read_ratings(Table(wide, wide="rater"), scale)["rater"].nunique() == 6


def test_each_dimension_of_a_wide_table_may_have_its_own_scale():
    wide = three_raters(1, 5).add_suffix("_tone").assign(cy_quality=three_raters(0, 100)["gpt"])
    assert read_ratings(Table(wide, wide="{rater}_{dimension}"))["rater"].nunique() == 4


def test_cells_that_are_merged_down_a_column_hold_for_each_row(tmp_path):
    WIDE.swaplevel().sort_index().to_excel(tmp_path / "t.xlsx", merge_cells=True)
    assert_same(read_ratings(Table(tmp_path / "t.xlsx", wide="rater", humans=HUMANS)), read_ratings(RATINGS))


@pytest.mark.parametrize("text", [";gpt;ana\na;1,5;2,5\nb;3,5;4,5\n", ";gpt\na;1,5\nb;3,5\nc;2\n"])
def test_decimal_commas_under_a_header_with_none_of_our_names(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    table = read_ratings(Table(tmp_path / "t.csv", wide="rater")).query("rater == 'gpt'")
    assert table[["item", "score"]].to_numpy().tolist()[:2] == [["a", 1.5], ["b", 3.5]]
