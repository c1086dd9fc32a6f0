from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from testbed.judges import llama_server, mock_server, small_classifier, small_model  # noqa: F401
from testbed.postgres import running_postgres
from testbed.service import fit_on_length, new_database


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("JUDGE_AUDIT_API_KEY", raising=False)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def store(tmp_path):
    return tmp_path / "service.sqlite"


@pytest.fixture(params=["sqlite", "postgresql"])
def any_store(request, store):
    return store if request.param == "sqlite" else new_database(request.getfixturevalue("postgres"))


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A certified router that abstains on some of its simulated pairs, and their verdicts."""
    folder, (pairs, verdicts) = tmp_path_factory.mktemp("recorded"), simulate_pairs(1200)
    router = ja.fit_router(verdicts, pairs=pairs, max_error=0.08)
    assert router.certified_error == 0.08
    router.save(folder / "router.json")
    ja.write_table(verdicts, folder / "verdicts.parquet")
    files = {"path": folder / "router.json", "verdicts": folder / "verdicts.parquet"}
    return SimpleNamespace(router=router.using(verdicts), rows=pairs.to_dict("records"), **files)


@pytest.fixture
def live(mock_server, tmp_path):  # noqa: F811
    """A certified router of the mock server's judge, which has been asked nothing since."""
    judge = ja.Judge(model="mock", base_url=mock_server.url, price_call=1)
    path = fit_on_length(judge, tmp_path / "live.json", max_error=0.25)
    mock_server.requests.clear()
    return path


@pytest.fixture
def serve(store):
    """Start the application in this process, and return a client of it."""
    from fastapi.testclient import TestClient

    with ExitStack() as stack:

        def start(router, store=store, limits=None, **settings):
            app = ja.create_app(router, store=store, limits=limits, settings=ja.ServiceSettings(**settings))
            return stack.enter_context(TestClient(app))

        yield start
