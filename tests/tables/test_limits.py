import io
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from judge_audit import InputError, import_tables, read_items, read_ratings
from judge_audit.tables import limits
from testbed.bombs import audit_under_cap, write_bombs
from testbed.machine import need


@pytest.mark.slow
def test_bombs_are_refused_by_the_command_under_a_2_gb_cap(tmp_path):
    need(sys.platform == "linux", "Linux, to cap memory")
    run = audit_under_cap(*write_bombs(tmp_path))
    assert run.returncode == 0, run.stderr
    causes = ["200 times its size", "200 levels", "200 levels", "1,000,000 distinct scores"]
    assert [cause in line for cause, line in zip(causes, run.stderr.splitlines(), strict=True)] == [True] * 4


def test_a_zip_bomb_is_refused_as_a_workbook_and_as_a_log(tmp_path):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 20_000_000)
    for name, read in (("t.xlsx", read_items), ("t.eval", lambda path: import_tables("inspect", path))):
        (tmp_path / name).write_bytes(sink.getvalue())
        with pytest.raises(InputError, match="200 times its size"):
            read(tmp_path / name)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as sparse:
        sparse.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 4 GB"):
        read_items(tmp_path / "t.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"), [("t.csv", "item,output\na,{}\n"), ("t.jsonl", '{{"item":"a","output":"{}"}}')]
)
def test_long_fields_are_read_up_to_the_limit(tmp_path, name, shape):
    (tmp_path / name).write_text(shape.format("x" * 7_900_000))
    assert len(read_items(tmp_path / name)["output"][0]) == 7_900_000
    for length in (8_000_001, 20_000_000):
        (tmp_path / name).write_text(shape.format("x" * length))
        with pytest.raises(InputError, match="limit of 8,000,000 bytes"):
            read_items(tmp_path / name)


def test_records_that_share_no_keys_are_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(f'{{"item": {n}, "k{n}": 1}}\n' for n in range(20_000)))
    with pytest.raises(InputError, match="share too few"):
        read_items(tmp_path / "t.jsonl")


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("rater", np.arange(100_001), "100,001 raters"),
        ("dimension", np.arange(10_001), "10,001 dimensions"),
        ("score", np.arange(0, 5000, 10), "1,000 steps"),
        ("item", ["x" * 100_001], "100,000 bytes for an id"),
    ],
)
def test_too_many_raters_or_categories(column, values, message):
    frame = pd.DataFrame({"item": range(len(values)), "rater": "r", "score": 1}).assign(**{column: values})
    with pytest.raises(InputError, match=message):
        read_ratings(frame)
