import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from judge_audit import InputError
from judge_audit.tables import read_pairs, read_ratings, write_files, write_table
from tests.tables.saving import HOSTILE, SCRIPTS, simulate

ENDINGS = ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "xlsx.gz"]
RISKY = [
    "=1+1",
    "+1",
    "-x",
    "@a",
    "\t=1",
    "\r=1",
    "'=1+1",
    "''@",
    "'",
    "-1",
    "#N/A",
    "_x0041_",
    "\0\x1b\r\n",
    " ",
]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=8)
@given(
    texts=st.lists(st.text() | st.text("'=\",;\n\r\t-_x0"), min_size=1, max_size=8),
    weight=st.floats(1e-9, 1e9),
)
@example(texts=[*RISKY, *HOSTILE, *SCRIPTS], weight=1 / 3)
def test_a_table_reads_back_unchanged(ending, texts, weight, tmp_path_factory):
    pairs = read_pairs(
        pd.DataFrame({"prompt": texts, "response_a": texts, "response_b": "", "reference": texts}).assign(
            pair=[f"={i}" for i in range(len(texts))],
            weight=float(f"{weight:.15g}") if "xlsx" in ending else weight,
            history=[[{"prompt": text}, {"n": 1}] if i % 2 else None for i, text in enumerate(texts)],
            human_votes=[["a", "tie"]] * len(texts),
            **{"=own": "@x"},
        )
    )
    path = tmp_path_factory.mktemp("out") / f"pairs.{ending}"
    write_table(pairs, path)
    assert_frame_equal(read_pairs(path), pairs, check_exact=True)


def test_a_spreadsheet_sees_no_formula_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=name": RISKY[:6], "severity": -1.5, "José": "é"})
    write_files(tmp_path, {"t.csv": frame, "t.xlsx": frame})
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == [f"'{text}" for text in ["=name", *RISKY[:6]]]
    assert rows[1][1:] == ["-1.5", "é"]
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1.5)


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    too_long = pd.DataFrame({"text": ["x" * 40_000]})
    with pytest.raises(InputError, match="32,767"):
        write_files(tmp_path, {"a.csv": too_long, "b.xlsx": too_long})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


def test_an_output_never_replaces_an_input_even_through_a_link(tmp_path):
    ratings = simulate(SCRIPTS)["ratings"]
    write_table(ratings, tmp_path / "raters.csv")
    (tmp_path / "link.csv").symlink_to(tmp_path / "raters.csv")
    with pytest.raises(InputError, match="also an input"):
        write_files(tmp_path, {"raters.csv": "new"}, inputs=[tmp_path / "link.csv"])
    assert_frame_equal(read_ratings(tmp_path / "raters.csv"), read_ratings(ratings))


def test_a_column_that_starts_with_an_empty_chunk_writes_only_its_cells(tmp_path):
    frame = pd.DataFrame({"a": ["x"], "b": ["y"]})
    write_table(pd.concat([frame.iloc[:0], frame]), tmp_path / "t.csv")
    write_table(frame.iloc[:0], tmp_path / "empty.csv")
    assert (tmp_path / "t.csv").read_bytes() == b'a,b\n"x","y"\n'
    assert (tmp_path / "empty.csv").read_bytes() == b"a,b\n"


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "t.csv").touch(0o600)
    write_table(pd.DataFrame({"item": ["a"]}), path)
    assert path.stat().st_mode & 0o777 == 0o600
