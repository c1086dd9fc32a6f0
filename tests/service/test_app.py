"""The interface, on recorded verdicts."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import judge_audit as ja
from judge_audit.service.bodies import Pair
from judge_audit.service.ledger import Job
from testbed.service import stored

KEY = "a-key-for-tests-only"
COLUMNS = ["pair", "decision", "p_a", "calls", "cost", "reason"]


@pytest.mark.slow
def test_answers_are_the_rows_of_route_apply_and_are_stored(serve, recorded, any_store):
    client, rows = serve(recorded.router, any_store), recorded.rows[:200]
    answers = [client.post("/v1/compare", json=row).json() for row in rows[:20]]
    answers += client.post("/v1/compare/batch", json={"pairs": rows[20:]}).json()["decisions"]
    answers = pd.DataFrame(answers)
    applied = ja.apply_router(recorded.path, pd.DataFrame(rows), recorded.verdicts).table
    assert {"a", "b", "abstain"} <= set(applied["decision"])
    pd.testing.assert_frame_equal(answers[COLUMNS], applied[COLUMNS], check_exact=True)
    kept = stored(any_store, "decisions").set_index("id").loc[answers["id"]].reset_index()
    pd.testing.assert_frame_equal(kept[answers.columns], answers, check_exact=True)
    assert set(kept["router"]) == {recorded.router.fingerprint}


@pytest.mark.slow
def test_retries_with_one_key_at_two_replicas_store_and_queue_once(serve, recorded, any_store):
    replicas = [serve(recorded.router, any_store, spot_check=1) for _ in range(2)]

    def send(number):
        headers, body = {"Idempotency-Key": f"key {number // 8}"}, {"pairs": recorded.rows[:3]}
        return replicas[number % 2].post("/v1/compare/batch", json=body, headers=headers).text

    with ThreadPoolExecutor(8) as threads:
        answers = set(threads.map(send, range(40)))
    assert len(answers) == 5
    assert len(stored(any_store, "decisions")) == len(stored(any_store, "human_queue")) == 15
    assert sum(client.app.state.replica.decisions.total() for client in replicas) == 15


def test_of_two_tries_in_one_transaction_only_the_first_counts(serve, recorded):
    ledger, pairs = serve(recorded.router).app.state.replica.ledger, [Pair(**recorded.rows[0])]
    (first, first_won), (second, second_won) = ledger.commit([Job.of(pairs, "k"), Job.of(pairs, "k")])
    assert first == second and (first_won, second_won) == (True, False)


def test_a_key_used_for_another_request_is_refused_and_stores_nothing(serve, recorded, store):
    client, headers = serve(recorded.router), {"Idempotency-Key": "k"}
    assert client.post("/v1/compare", json=recorded.rows[0], headers=headers).status_code == 200
    assert client.post("/v1/compare", json=recorded.rows[1], headers=headers).status_code == 409
    longer = {"pairs": recorded.rows[:3]}
    assert client.post("/v1/compare/batch", json=longer, headers=headers).status_code == 409
    assert len(stored(store, "decisions")) == 1
    assert client.post("/v1/compare", json=recorded.rows[0], headers=headers).status_code == 200


def test_an_unknown_pair_gets_no_guess(serve, recorded):
    answer = serve(recorded.router).post("/v1/compare", json={**recorded.rows[0], "pair": 7}).json()
    assert (answer["pair"], answer["decision"], answer["p_a"]) == ("7", "abstain", None)


def test_bad_requests_get_a_reason_that_quotes_no_text(serve, recorded, store):
    client, row = (
        serve(recorded.router, max_batch=2, max_body=20_000),
        {**recorded.rows[0], "pair": "new", "prompt": "SECRET"},
    )
    cases = [
        ("/v1/compare", {**row, "pair": None}, 422, "needs its `pair`"),
        ("/v1/compare", {**row, "pair": "SECRET\0"}, 422, "pair"),
        ("/v1/compare", {**row, "response_a": ["SECRET"]}, 422, "response_a"),
        ("/v1/compare", {**row, "response_b": "SECRET\ud800"}, 422, "JSON"),
        ("/v1/compare", {**row, "history": [{"SECRET": 1}]}, 422, "role and content"),
        ("/v1/compare", {**row, "history": "SECRET"}, 422, "history"),
        ("/v1/compare", {**row, "prompt": "SECRET" * 4000}, 413, "20,000 bytes"),
        ("/v1/compare/batch", {"pairs": [row] * 3}, 413, "limit of 2"),
        ("/v1/compare/batch", {"pairs": []}, 422, "at least 1"),
        ("/v1/compare/batch", {"pairs": [row, {"prompt": "SECRET"}]}, 422, "pairs.1.response_a"),
        ("/v1/feedback", {"id": "0" * 32, "label": "SECRET"}, 422, "label"),
        ("/v1/feedback", {"id": "0" * 32, "label": "a"}, 404, "no decision"),
    ]
    raw = [b"", b"\xff", b"[" * 10_000, b"SECRET"]
    for path, body, status, words in cases + [("/v1/compare", body, 422, "JSON") for body in raw]:
        response = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
        assert (response.status_code, words in response.text, "SECRET" in response.text) == (status, True, False)
    assert client.post("/v1/compare", content=iter([b" " * 15_000] * 2)).status_code == 413
    assert stored(store, "decisions").empty and client.app.state.replica.admission.taken == 0


@pytest.mark.slow
def test_any_text_reaches_the_queue_unchanged(serve, recorded, any_store):
    row = {**recorded.rows[0], "pair": "'; DROP TABLE x; -- é", "prompt": "\0 中文 😀 %s {{ x }}"}
    assert serve(recorded.router, any_store).post("/v1/compare", json=row).json()["pair"] == row["pair"]
    assert json.loads(stored(any_store, "human_queue")["texts"][0])["prompt"] == row["prompt"]


def test_a_key_guards_everything_but_the_probes(serve, recorded, monkeypatch):
    monkeypatch.setenv("JUDGE_AUDIT_API_KEY", f"the-one-before-it-was-rotated, {KEY}")
    client = serve(recorded.router)
    for given, status in ((None, 401), (f"Bearer {KEY}x", 401), (f"Basic {KEY}", 401), (f"bearer {KEY}", 200)):
        headers = {"Authorization": given} if given else {}
        assert client.post("/v1/compare", json=recorded.rows[0], headers=headers).status_code == status
        assert client.get("/metrics", headers=headers).status_code == status
    assert client.post("/v1/feedback", content=b"").status_code == 401
    assert [client.get(path).status_code for path in ("/health", "/ready")] == [200, 200]


def test_without_a_key_only_programs_on_this_machine_are_served(serve, recorded):
    client, row = serve(recorded.router), recorded.rows[0]
    relayed = {"Origin": "null", "X-Forwarded-For": "192.0.2.1", "Forwarded": "for=192.0.2.1", "Host": "judge.example"}
    for name, value in relayed.items():
        assert client.post("/v1/compare", json=row, headers={name: value}).status_code == 403
    for host in ("LocalHost:8000", "127.0.0.1", "[::1]:80"):
        assert client.post("/v1/compare", json=row, headers={"Host": host}).status_code == 200

    async def in_http_1_0(scope, receive, send):
        await client.app(scope | {"http_version": "1.0"}, receive, send)

    assert TestClient(in_http_1_0).post("/v1/compare", json=row).status_code == 403
    # The test client opens no socket: it only tells the application which address was asked.
    assert TestClient(client.app, "http://192.0.2.1").post("/v1/compare", json=row).status_code == 403


def test_another_address_needs_a_long_key(cli, recorded, monkeypatch):
    monkeypatch.setattr("judge_audit.service.server._bound", lambda *_: pytest.fail("It went on to listen."))
    for host, key, words in (("0.0.0.0", "", "could reach"), ("", "", "could reach"), ("::", "tiny", "16")):
        monkeypatch.setenv("JUDGE_AUDIT_API_KEY", key)
        run = cli("route", "serve", recorded.path, "--verdicts", recorded.verdicts, "--host", host)
        assert run.status == 2 and words in run.err and "tiny" not in run.err


def test_a_fault_is_logged_without_its_message(serve, recorded, monkeypatch, caplog):
    client, row = serve(recorded.router), {**recorded.rows[0], "pair": "new", "prompt": "SECRET"}

    def fail(rows):
        raise KeyError(rows[0]["prompt"])

    monkeypatch.setattr(recorded.router, "answer", fail)
    with caplog.at_level(logging.ERROR):
        response = client.post("/v1/compare", json=row)
    assert response.status_code == 500 and "KeyError" in caplog.text
    assert "SECRET" not in caplog.text + response.text


def test_metrics_count_requests_decisions_and_cost(serve, recorded):
    client = serve(recorded.router)
    answers = pd.DataFrame(client.post("/v1/compare/batch", json={"pairs": recorded.rows[:50]}).json()["decisions"])
    client.post("/v1/compare", json={})
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    found = {(each.name.removeprefix("judge_audit_"), *each.labels.values()): each.value for each in samples}
    assert found["decisions_total", "a"] == (answers["decision"] == "a").sum()
    assert found[("cost_total",)] == found[("cost_today",)] == answers["cost"].sum()
    assert found["requests_total", "/v1/compare", "422"] == 1
    assert found["request_seconds_count", "/v1/compare/batch"] == 1
    assert (found[("monitor_bound",)], found[("monitor_broken",)]) == (0.08, 0)


@pytest.mark.slow
def test_the_daily_cap_holds_across_replicas_and_restarts(recorded, any_store):
    spent, refusals = 0, []
    for _ in range(2):
        app = ja.create_app(recorded.router, store=any_store, settings=ja.ServiceSettings(max_daily_cost=500))
        with TestClient(app) as client:
            responses = [client.post("/v1/compare", json=row) for row in recorded.rows[:20]]
        spent += sum(response.json().get("cost", 0) for response in responses)
        refusals.append([response for response in responses if response.status_code == 429])
    assert 500 - 48 < spent <= 500 and len(refusals[1]) == 20
    assert 1 <= int(refusals[1][0].headers["Retry-After"]) <= 86_401


def test_recorded_verdicts_decide_no_other_texts_under_their_id(serve, recorded, store):
    row = recorded.rows[0]
    swapped = {**row, "response_a": row["response_b"], "response_b": row["response_a"]}
    response = serve(recorded.router).post("/v1/compare", json=swapped)
    assert response.status_code == 422 and "are swapped" in response.text
    assert stored(store, "decisions").empty
