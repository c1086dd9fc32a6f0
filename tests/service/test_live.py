"""A live judge behind the service. The mock server injects its faults."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.service.admission import Admission
from judge_audit.service.bodies import Refusal
from testbed.judges import fails, prefers_longer, says
from testbed.service import fit_on_length, made_up_pair, stored, wait_until


@pytest.fixture
def held(mock_server, live):
    """The judge answers nothing until this event is set."""
    release = threading.Event()
    mock_server.answer = lambda prompt: release.wait(60) and prefers_longer(prompt)
    yield release
    release.set()


def compare(client, number, **more):
    return client.post("/v1/compare", json=made_up_pair(number), **more)


@pytest.mark.slow
def test_identical_pairs_share_calls_whatever_their_order(serve, live, mock_server, held):
    client, row = serve(live), made_up_pair(0)
    swapped = {**row, "response_a": row["response_b"], "response_b": row["response_a"]}
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda body: client.post("/v1/compare", json=body).json(), [row, swapped] * 4)
        wait_until(lambda: client.app.state.replica.admission.taken == 8, "all to be in flight")
        held.set()
    assert [answer["decision"] for answer in answers] == ["a", "b"] * 4
    assert len(mock_server.requests) == 2


@pytest.mark.slow
def test_a_full_queue_sheds_load_and_then_recovers(serve, live, held, store):
    client = serve(live, max_queue=3)
    with ThreadPoolExecutor(3) as threads:
        waiting = [threads.submit(compare, client, number) for number in range(3)]
        wait_until(lambda: client.app.state.replica.admission.taken == 3, "the queue to fill")
        refused = compare(client, 3)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert client.get("/ready").status_code == 200
        held.set()
    assert [each.result().status_code for each in waiting] + [compare(client, 3).status_code] == [200] * 4
    assert len(stored(store, "decisions")) == 4


@pytest.mark.slow
def test_a_missed_deadline_is_a_stored_error(serve, live, held, store):
    client = serve(live, deadline=0.2, limits=ja.Limits(timeout=60))
    answer = compare(client, 0).json()
    held.set()
    assert (answer["decision"], answer["p_a"], "deadline" in answer["reason"]) == ("error", None, True)
    assert stored(store, "decisions")["id"].tolist() == [answer["id"]]


@pytest.mark.slow
@pytest.mark.parametrize(("targets", "decision"), [({"max_error": 0.25}, "abstain"), ({}, "error")])
def test_an_outage_gets_no_guess_and_ends_by_itself(serve, mock_server, tmp_path, targets, decision):
    judge = ja.Judge(model="mock", base_url=mock_server.url)
    client = serve(fit_on_length(judge, tmp_path / "router.json", **targets))
    mock_server.answer = lambda prompt: fails(503)
    during = compare(client, 0, headers={"Idempotency-Key": "k"}).json()
    assert (during["decision"], during["p_a"]) == (decision, None)
    assert client.get("/health").json()["problems"] == ["a judge is down, late or capped"]
    mock_server.answer, calls = prefers_longer, len(mock_server.requests)
    assert compare(client, 0, headers={"Idempotency-Key": "k"}).json() == during
    assert len(mock_server.requests) == calls
    assert compare(client, 0).json()["decision"] == "a"


@pytest.mark.slow
def test_a_refusing_judge_gives_no_decision_and_its_words_stay_out_of_the_log(serve, live, mock_server, caplog):
    client = serve(live)
    mock_server.answer = lambda prompt: fails(403, "You asked: " + prompt[-200:])
    assert compare(client, 123_456).json()["reason"].startswith("missing evidence")
    assert "HTTP 403" in caplog.text and "You asked" not in caplog.text


@pytest.mark.slow
def test_the_cap_on_calls_is_never_passed(serve, live, mock_server):
    client = serve(live, limits=ja.Limits(max_calls=4))
    assert [compare(client, number).json()["decision"] for number in range(3)] == ["a", "b", "abstain"]
    assert len(mock_server.requests) == 4


def test_the_queue_shrinks_to_what_meets_the_deadline_and_grows_back():
    admission = Admission(100)
    admission.enter(100)
    for _ in range(80):
        admission.adapt(1, share_of_deadline=1)
        admission.leave(1)
    assert admission.limit == 20
    with pytest.raises(Refusal):
        admission.enter(1)
    for _ in range(200):
        admission.adapt(1, share_of_deadline=0.1)
    assert admission.limit == 100


@pytest.mark.slow
def test_a_judges_reasons_come_with_the_decision_and_speak_of_the_right_sides(serve, mock_server, tmp_path):
    def reasoning(prompt):
        label = prefers_longer(prompt).body["choices"][0]["message"]["content"][-1]
        return says(f"{label} is longer.\n", "Verdict:", {f" {label}": 0.8})

    mock_server.answer = reasoning
    judge = ja.Judge(model="mock", base_url=mock_server.url)
    path = fit_on_length(judge, tmp_path / "router.json", protocols=["stepwise:helpfulness"])
    client, rows = serve(path), [made_up_pair(number) for number in range(4)]
    rows += [
        {**row, "pair": f"{row['pair']}'", "response_a": row["response_b"], "response_b": row["response_a"]}
        for row in rows
    ]
    for row in rows:
        answer, again = (
            client.post("/v1/compare", json=row, headers={"Idempotency-Key": row["pair"]}).json() for _ in "12"
        )
        named_first = answer["explanation"].endswith("A is longer.")
        assert answer == again
        assert answer["decision"] == "ab"[named_first == ("A is response_b" in answer["explanation"])]
    verdicts = ja.compare(pd.DataFrame(rows), judge, "helpfulness", protocols="stepwise").table
    for recorded in (None, verdicts):
        assert ja.apply_router(path, pd.DataFrame(rows), recorded).table["explanation"].str.endswith("is longer.").all()


@pytest.mark.slow
def test_messages_and_a_context_reach_the_judge(serve, live, mock_server):
    answer = [{"role": "assistant", "content": [{"type": "text", "text": "In parts."}]}]
    serve(live).post("/v1/compare", json={**made_up_pair(0), "response_a": answer, "context": ["A passage."]})
    prompt = mock_server.requests[0]["messages"][0]["content"]
    assert "\nIn parts.\n" in prompt and "[1] A passage." in prompt


@pytest.mark.slow
def test_a_real_classifier_is_fitted_into_a_router_and_served(serve, small_classifier, tmp_path):
    things = ["apple", "piano", "tiger", "river", "train", "shirt", "cloud", "spoon", "robot", "candle"]
    rows = [
        {"pair": f"{one}/{other}", "prompt": f"What is a {one}?", "label": "ab"[number % 2]}
        | dict(
            zip(
                ("response_a", "response_b")[:: (-1) ** number],
                (f"A {x} is a common thing." for x in (one, other)),
                strict=True,
            )
        )
        for number, (one, other) in enumerate(itertools.permutations(things, 2))
    ]
    ja.fit_router(pairs=pd.DataFrame(rows), judges=[small_classifier]).save(tmp_path / "router.json")
    new = {
        "prompt": "What is a violin?",
        "response_a": "A desk is furniture.",
        "response_b": "A violin is an instrument.",
    }
    answer = serve(tmp_path / "router.json").post("/v1/compare", json=new).json()
    assert (answer["decision"], answer["calls"], answer["p_a"] < 0.2) == ("b", 2, True)
