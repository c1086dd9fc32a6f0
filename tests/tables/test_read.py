import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from judge_audit import InputError, tables
from judge_audit.tables import Table, read_items, read_pairs, read_ratings, read_verdicts
from tests.tables.saving import SCRIPTS, WAYS, WESTERN, save, simulate, workbook

HEADER = "item,rater,score\n"
PAIR = {"pair": "p", "prompt": "q", "response_a": "x", "response_b": "y"}


def case_name(value):
    """Bytes name no case: a workbook holds the time it was saved, and parallel workers must collect the same names."""
    return value[-30:] if isinstance(value, str) else "bytes"


@pytest.fixture
def file(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_table(way, tmp_path):
    for name, frame in simulate(WESTERN if way == "windows.csv" else SCRIPTS, items=8).items():
        read = getattr(tables, f"read_{name}")
        table = read(save(frame, way, tmp_path, name))
        assert_frame_equal(table[frame.columns], frame, check_dtype=False)
        assert_frame_equal(table, read(frame))
        assert_frame_equal(table, read(table))


@pytest.mark.parametrize("dtype", [object, "category", "string[python]", pd.ArrowDtype(pa.string())])
def test_a_dataframe_of_any_dtype_is_read_and_left_as_it_was(dtype):
    clean = simulate(SCRIPTS)["ratings"]
    given = clean.astype(dict.fromkeys(["item", "rater", "panel"], dtype)).set_axis(clean.index[::-1])
    before = given.copy()
    read = read_ratings(given)
    assert_frame_equal(read, read_ratings(clean))
    read.loc[0, ["item", "score"]] = ["changed", 1.25]
    assert_frame_equal(given, before)


def test_changing_the_result_never_changes_the_callers_frame():
    given = simulate(SCRIPTS)["ratings"]
    before = given.copy()
    read = read_ratings(given)
    read.loc[0, ["item", "panel", "score"]] = ["changed", "llm", 1.25]
    assert_frame_equal(given, before)
    assert read.loc[0, "rater_group"] == "human"
    read = read_ratings(given)
    given.loc[0, ["item", "score"]] = ["changed", 1.25]
    assert_frame_equal(read, read_ratings(before))


def test_whole_number_ids_stay_exact_beside_missing_values(file, tmp_path):
    big = 2**60 + 1
    pq.write_table(pa.table({"item": [7, 8, 9], "source_id": [big, None, 3]}), tmp_path / "t.parquet")
    rows = [{"item": 7, "source_id": big}, {"item": "8"}, {"item": 9.0, "source_id": 3}]
    for source in (
        tmp_path / "t.parquet",
        file(json.dumps(rows), "t.json"),
        file("\n".join(map(json.dumps, rows)), "t.jsonl"),
        file(workbook([["item", "source_id"], [7, str(big)], [8, None], [9.0, 3]]), "t.xlsx"),
        pd.DataFrame({"item": [7.0, 8.0, 9.0], "source_id": pd.array([big, None, 3], "Int64")}),
    ):
        items = read_items(source)
        assert (list(items["item"]), list(items["source_id"])) == (["7", "8", "9"], [str(big), "8", "3"])


def test_slices_are_the_same_from_csv_as_from_json(file):
    rows = [
        {"item": "a", "n": 1, "x": 0.5, "ok": True, "zip": "007", "v": "1.1", "tags": ["t"], "land": "NA"},
        {"item": "b", "n": 2, "x": None, "ok": False, "zip": "7", "v": "1.10", "tags": [], "land": "EU"},
    ]
    text = 'item,n,x,ok,zip,v,tags,land\na,1,0.5,TRUE,007,1.1,"[""t""]",NA\nb,2,,False,7,1.10,[], EU\n'
    items = read_items(file(text))
    assert_frame_equal(items, read_items(file(json.dumps(rows), "t.json")))
    assert_frame_equal(items, read_items(pd.DataFrame(rows)))
    assert list(items.iloc[0])[:8] == ["a", 1, 0.5, True, "007", "1.1", '["t"]', "NA"]


@pytest.mark.parametrize(
    ("cells", "scores"),
    [
        (['"1,5"', '"2,125"', "3"], [1.5, 2.125, 3]),
        (["Yes", "no", "#N/A"], [1, 0, np.nan]),
        (["４", "３．５", "Ｎ/Ａ"], [4, 3.5, np.nan]),
        (["85%", "5 %", "-"], [0.85, 0.05, np.nan]),
        (["−1", " 0\u00a0", "+1"], [-1, 0, 1]),
    ],
)
def test_scores_are_read_as_people_type_them(file, cells, scores):
    text = HEADER + "".join(f"{i},r,{cell}\n" for i, cell in enumerate(cells))
    np.testing.assert_array_equal(read_ratings(file(text), "-1-5")["score"], scores)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + HEADER + "a,r,1\n\n \n,,\nb,r,good\n",
            r"t.csv, row 8, column 'score': 'good' is not a number",
        ),
        ("Item, RATER ,Score\na,r,1\n,r,2\n", "row 3, column 'Item': a blank is no id"),
        (HEADER + 'a,r,"1,234"\n', "row 2.*could be a fraction or thousands"),
        ("item;rater;score\na;r;1,5\nb;r;1.234\n", "row 3.*could be a fraction or thousands"),
        (HEADER + "a,r,4\nb,r,fail\n", "row 3.*among scores other than 0 and 1"),
        (HEADER + "a,r,inf\n", "row 2.*finite"),
        (HEADER + "a,r,1\nb,r,3,5\n", "row 3: 4 cells under a header of 3"),
        (HEADER + "a,r,1\nb,r", "row 3: 2 cells under a header of 3"),
        ('item,rater,score,note\na,r,1,"open\nb,r,2,x,y\n', "row 2: a quote opens at"),
        (HEADER + "a,r,1\nb,r,1\na ,r,2\n", r"rows 2, 4: these have the same item 'a', rater 'r'.*`run`"),
        ("item,rater,score,panel\na,r,1,robot\n", "row 2, column 'panel': 'robot' is not one of human, llm"),
        ("item,rater,score,panel\na,r,1,human\nb,r,1,human\nc,r,1,\n", "row 4.*human in some rows"),
        ("item,rater,score,aspect\na,r,1,tone\na,r,2,facts\n", r"differ in 'aspect'.*dimension"),
        ("item,rater,score,weight\na,r,1,0\n", "row 2, column 'weight'"),
        ("item,rater,score,Score\na,r,1,2\n", "2 columns that could be score"),
        ("id,rater,score\na,r,1\n", "no column for item.*Found: 'id', 'rater', 'score'.*columns={'item': 'NAME'}"),
        ("item,gpt,ana\na,1,2\n", "wide='rater'"),
        (
            "\n" + HEADER + "".join(f"{i},r,{s}\n" for i, s in enumerate([1, 2, 99, 4, 5])),
            "row 5, column 'score': 99",
        ),
        (HEADER, "no rows"),
        ("", "no header"),
        (b"\x1f\x8b\x08broken", "cannot be read"),
        (workbook([["item"]]), "is a workbook"),
    ],
    ids=case_name,
)
def test_errors_name_the_place_and_the_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read_ratings(file(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"item": "a", "rater": "r", "score": 1}\n\n{"item": \n', "line 3 is not valid JSON"),
        ("t.jsonl", '{"item": "a", "rater": "r", "score": 1}\n\n[1]\n', "line 3: expected an object"),
        ("t.json", '[{"item": "a", "rater": "r", "score": [1]}]', "record 1, column 'score'"),
        ("t.xlsx", workbook([[], ["item", "rater", "score"], [], ["a", "r", "x"]]), "sheet 'Data', row 4"),
        ("t.xlsx", "item,rater", "not a readable workbook"),
        ("t.parquet", "item,rater", "cannot be read"),
        ("t.doc", "item,rater", "must end in"),
    ],
    ids=case_name,
)
def test_errors_in_other_formats(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_ratings(file(content, name))


def test_a_declared_scale_names_the_real_rows(file):
    path = file("Title\n" + HEADER + "a,r,0\n\nb,r,3\nc,r,6\n")
    with pytest.raises(InputError, match="rows 3, 6, column 'score': 0 is outside the scale 1-5"):
        read_ratings(path, "1-5")


def test_repeats_are_kept_when_marked(file):
    assert list(read_ratings(file("item,rater,score,run\na,r,1,1\na,r,2,2\n"))["score"]) == [1, 2]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иван Петров", "cp1251"), ("Łukasz Wałęsa", "cp1250"), ("田中さん", "cp932")]
)
def test_other_windows_encodings_are_detected(file, name, encoding):
    assert read_ratings(file(f"{HEADER}a,{name},1\n".encode(encoding)))["rater"][0] == name


def test_an_encoding_can_be_named(file):
    path = file(f"{HEADER}a,Zoë,1\n".encode("mac_roman"))
    assert read_ratings(Table(path, encoding="mac_roman"))["rater"][0] == "Zoë"


def test_pairs_cluster_by_the_conversations_first_prompt():
    histories = [None, [{"prompt": "first"}], [{"role": "system", "content": "s"}, {"content": "first"}], []]
    pairs = pd.DataFrame([PAIR] * 4).assign(pair=list("abcd"), prompt=["first", "q", "r", "q"], history=histories)
    assert list(pd.factorize(read_pairs(pairs)["source_id"])[0]) == [0, 0, 0, 1]


def test_nested_columns_are_read_from_json_text_and_from_what_pandas_writes(file):
    pairs = pd.DataFrame([PAIR | {"human_votes": ["A", "Tie"], "response_b": ""}])
    for source in (file(pairs.to_csv(index=False)), file(pairs.to_parquet(), "t.parquet"), pairs):
        assert read_pairs(source).loc[0, ["human_votes", "response_b"]].tolist() == [["a", "tie"], ""]
    with pytest.raises(InputError, match=r"human_votes.*is not a list"):
        read_pairs(pairs.assign(human_votes='["a", "maybe"]'))


def test_a_failed_verdict_is_missing_and_an_unknown_one_is_an_error(file):
    text = "pair,backbone,verdict,failure\n1,j,N/A,timeout\n2,j,model_b,\n"
    verdicts = read_verdicts(file(text))
    assert verdicts[["verdict", "failure"]].isna().to_numpy().tolist() == [[True, False], [False, True]]
    with pytest.raises(InputError, match="row 4, column 'verdict': 'AB' is not one of a, b, tie"):
        read_verdicts(file(text + "3,j,AB,\n"))


def test_an_empty_dataframe_is_an_empty_table():
    for name, frame in simulate(SCRIPTS).items():
        assert getattr(tables, f"read_{name}")(frame.iloc[:0]).empty


@pytest.mark.slow
def test_public_data_is_read_as_pandas_reads_it(data):
    for path in sorted(data.glob("ratings/*/ratings.csv.gz")):
        expected = pd.read_csv(path, dtype={"item": str, "rater": str, "score": float})
        assert_frame_equal(read_ratings(path)[expected.columns], expected)


def test_threads_give_the_same_table_and_the_same_errors(file, monkeypatch):
    text = HEADER + "".join(f"{i},r,{1 + i % 5}\n" for i in range(50)) + "\n"
    expected = read_ratings(file(text))
    monkeypatch.setattr("judge_audit.tables.delimited._THREADED_BYTES", 0)
    monkeypatch.setattr("judge_audit.tables.checked._THREADED_ROWS", 0)
    assert_frame_equal(read_ratings(file(text)), expected)
    for last, message in (("x,r", "row 53: 2 cells"), ("x,r,bad", "row 53, column 'score'")):
        with pytest.raises(InputError, match=message):
            read_ratings(file(text + last))
