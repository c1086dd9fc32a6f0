import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import judge_audit as ja
from judge_audit.store import Database, metadata
from judge_audit.store.calls import add_replies, find_replies
from testbed.machine import ROOT
from testbed.postgres import postgres_url  # noqa: F401

PAIR = pd.DataFrame([{"pair": "p", "prompt": "Say hi.", "response_a": "Hi.", "response_b": "No."}])
PLAIN = {
    "name": "plain",
    "compare": {"prompt": "{{ first }} | {{ second }}", "labels": {"A": "first", "B": "second"}},
}


@pytest.fixture(params=["sqlite", "postgresql"])
def where(request, tmp_path):
    return tmp_path / "new" / "store.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.mark.slow
def test_replicas_migrate_together_and_the_first_reply_stands(where):
    def replica(number):
        with closing(Database(where)) as database:
            add_replies(
                database,
                [{"key": key, "model": "m", "reply": str(number)} for key in ("shared", str(number))],
            )
            return find_replies(database, ["shared", str(number), "absent"])

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(replica, range(4)))
    assert found == [[found[0][0], str(number), None] for number in range(4)]


@pytest.mark.slow
def test_the_migrations_build_the_schema_that_the_code_declares(where):
    with closing(Database(where)) as database, database.begin() as connection:
        options = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


@pytest.mark.slow
def test_any_text_survives(where):
    judge = ja.Judge.from_function(lambda prompt: "\x00 \ud800 é 語 '; --\nVerdict: A", revision="1")
    runs = [ja.compare(PAIR, judge, store=where) for _ in range(2)]
    assert [run.spent.calls for run in runs] == [2, 0]
    assert runs[1].table.equals(runs[0].table)


def test_the_stored_sample_still_answers(tmp_path):
    store = shutil.copy(ROOT / "tests" / "stored" / "calls.sqlite", tmp_path)
    judge = ja.Judge(model="simulated", engine="function", revision="1")
    table = ja.compare(PAIR, judge, protocols=ja.Protocol(**PLAIN), store=store).table
    assert table["p_a"].tolist() == [0.75, 0.25]


def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 100)
    with pytest.raises(ja.InputError, match="not a database"):
        Database(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "Some notes.\n" * 100


def test_a_newer_store_is_refused(tmp_path):
    Database(tmp_path / "store").close()
    with closing(sqlite3.connect(tmp_path / "store")) as connection, connection:
        connection.execute("UPDATE judge_audit_version SET version_num = '9999'")
    with pytest.raises(ja.InputError, match="newer"):
        Database(tmp_path / "store")


@pytest.mark.slow
def test_a_password_is_in_no_message(postgres_url):  # noqa: F811
    with pytest.raises(ja.InputError, match="Cannot use the store") as error:
        Database(postgres_url.replace("postgres@", "nobody:hunter2@"))
    assert "hunter2" not in str(error.value)
