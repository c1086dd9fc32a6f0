"""The human queue, feedback, the drift monitor and pruning."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.service.queue import thin
from testbed.drift import alarms, alarms_in_runs
from testbed.service import stored, wait_until

OTHER = {"a": "b", "b": "a", "tie": "tie", "abstain": "a"}


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def decide(client, rows):
    replies = [client.post("/v1/compare/batch", json={"pairs": rows[at : at + 50]}) for at in range(0, len(rows), 50)]
    return pd.DataFrame([answer for reply in replies for answer in reply.json()["decisions"]])


def contradict(client, answers):
    labels = [{"id": row.id, "label": OTHER[row.decision].upper()} for row in answers.itertuples()]
    return client.post("/v1/feedback/batch", json={"labels": labels}).json()


def monitor(client):
    return client.get("/health").json()["monitor"]


def test_abstentions_and_a_random_share_are_queued_with_their_probabilities(serve, recorded, store):
    same = {**recorded.rows[0], "pair": "same", "response_b": recorded.rows[0]["response_a"]}
    answers = decide(serve(recorded.router, spot_check=0.2), recorded.rows + [same] * 50)
    queue, abstained = stored(store, "human_queue"), answers["decision"] == "abstain"
    assert set(queue["id"][queue["probability"] == 1]) == set(answers["id"][abstained])
    assert (queue["probability"] == 0.2).sum() / (~abstained[:1200]).sum() == pytest.approx(0.2, abs=0.04)
    assert not queue["id"].isin(answers["id"][1200:]).any()


def test_health_says_when_too_many_spot_checks_lack_a_label(serve, recorded):
    client = serve(recorded.router, spot_check=1)
    answers = decide(client, recorded.rows[:100]).query("decision != 'abstain'")
    labels = answers[["id", "decision"]].rename(columns={"decision": "label"}).to_dict("records")
    client.post("/v1/feedback/batch", json={"labels": labels[::2]})
    [problem] = client.get("/health").json()["problems"]
    assert "lack a label" in problem
    client.post("/v1/feedback/batch", json={"labels": labels})
    assert client.get("/health").json()["status"] == "ok"


def test_only_spot_checks_move_the_monitor(serve, recorded, store):
    client = serve(recorded.router, spot_check=0.05)
    answers, queue = decide(client, recorded.rows[:250]), stored(store, "human_queue")
    spots = answers["id"].isin(queue["id"]) & (answers["decision"] != "abstain")
    assert contradict(client, answers[~spots]) == {"labels": (~spots).sum(), "spot_checks": 0}
    assert (monitor(client)["checks"], monitor(client)["evidence"]) == (0, 1)
    assert contradict(client, answers[spots])["spot_checks"] == spots.sum()
    assert monitor(client)["errors"] == spots.sum() and monitor(client)["broken_at"]


@pytest.mark.slow
def test_a_broken_bound_stops_every_replica_until_a_refit(serve, recorded, any_store):
    first, second = (serve(recorded.router, any_store, spot_check=1) for _ in range(2))
    answers = decide(first, recorded.rows[:30])
    contradict(first, answers)
    assert set(decide(first, recorded.rows[:30])["decision"]) == {"abstain"}
    wait_until(lambda: second.get("/health").json()["status"] == "degraded", "the other replica")
    assert "judge_audit_monitor_broken 1.0" in second.get("/metrics").text

    contradict(first, answers.assign(decision="tie"))  # corrections and pruning do not clear the alarm
    ja.prune_decisions(0, any_store)
    after = decide(serve(recorded.router, any_store), recorded.rows[:30])
    assert set(after["decision"]) == {"abstain"} and "refitted" in after["reason"][0] and not after["calls"].any()
    refitted = ja.fit_router(recorded.verdicts, pairs=pd.DataFrame(recorded.rows), max_error=0.1)
    assert "a" in set(decide(serve(refitted.using(recorded.verdicts), any_store), recorded.rows[:30])["decision"])


def test_ties_are_not_errors_and_a_label_counts_once(serve, recorded):
    client = serve(recorded.router, spot_check=1)
    answers = decide(client, recorded.rows[:30]).query("decision != 'abstain'")
    contradict(client, answers.assign(decision="tie"))
    for _ in range(20):
        contradict(client, answers[:1])
    assert [monitor(client)[name] for name in ("checks", "errors", "broken_at")] == [len(answers), 1, None]


def test_reports_of_mistakes_alone_raise_no_alarm(serve, recorded):
    client = serve(recorded.router, spot_check=1)
    answers = decide(client, recorded.rows)
    mistakes = answers[answers["decision"].isin(["a", "b"])][::20]
    contradict(client, mistakes)
    assert monitor(client)["errors"] == monitor(client)["checks"] > 30 and not monitor(client)["broken_at"]


@pytest.mark.slow
def test_false_alarms_stay_within_the_level_and_a_doubled_error_is_caught():
    rng = np.random.default_rng(0)
    assert np.isfinite(alarms(0.1, 0.1, 0.05, 3000, 400, rng)).mean() <= 0.05
    assert np.median(alarms(0.1, 0.2, 0.01, 3000, 100, rng)) < 200


@pytest.mark.slow
def test_the_queue_goes_to_annotators_and_their_labels_come_back(serve, cli, recorded, any_store, tmp_path):
    client, campaign = serve(recorded.router, any_store, spot_check=0.5), tmp_path / "campaign"
    history = [{"role": "user", "content": "Hello"}]
    answers = decide(client, [{**row, "history": history} for row in recorded.rows[:200]])
    queue = stored(any_store, "human_queue").set_index("id")
    assert cli("annotate", "queue", "--campaign", campaign, "--store", any_store).status == 0
    picks = pd.read_csv(campaign / "batch-001.csv", dtype={"item": str}).set_index("item")
    assert picks["inclusion_probability"].to_dict() == queue["probability"].to_dict()
    assert "Nothing is waiting" in cli("annotate", "queue", "--campaign", campaign, "--store", any_store).err

    more = decide(client, recorded.rows[200:400])
    batch = ja.export_queue(campaign, any_store, budget=40)
    assert len(batch.picks) == 40 and batch.picks["item"].isin(more["id"]).all()
    decisions = pd.concat([answers, more]).set_index("id")["decision"]
    wrong = batch.key["item"].map(decisions).map(OTHER)
    shown = wrong.mask(batch.key["swapped"], wrong.map(OTHER))
    ja.import_labels(campaign, pd.DataFrame({"task": batch.key["task"], "annotator": "simulated", "label": shown}))
    for _ in range(2):
        run = cli("annotate", "feedback", campaign, "--store", any_store)
        assert "Stored 40 labels" in run.out and "is broken" in run.out
    wait_until(lambda: monitor(client)["broken_at"], "the replica to see the alarm")
    assert monitor(client)["errors"] == (batch.picks["item"].map(decisions) != "abstain").sum()
    assert set(ja.export_labels(campaign)["draw"]) <= {"uniform", "selected"}


def test_an_interrupted_export_loses_nothing(serve, recorded, store, tmp_path):
    decide(serve(recorded.router, spot_check=1), recorded.rows[:20])
    (tmp_path / "taken").write_text("a file, where the campaign's folder should be")
    with pytest.raises((ja.InputError, OSError)):
        ja.export_queue(tmp_path / "taken", store)
    assert len(ja.export_queue(tmp_path / "campaign", store).picks) == 20


def test_weights_under_a_budget_give_unbiased_totals():
    rng, abstains, totals = np.random.default_rng(0), np.arange(2000) < 300, []
    for _ in range(400):
        sampled = rng.random(2000) < 0.1
        queued = sampled | abstains
        chosen, chance = thin(sampled[queued], abstains[queued], np.full(queued.sum(), 0.1), 100, rng)
        assert chosen.sum() == 100
        totals.append(np.bincount(abstains[queued][chosen], 1 / chance[chosen]))
    assert np.mean(totals, axis=0) == pytest.approx([1700, 300], rel=0.02)


@pytest.mark.slow
def test_pruning_keeps_what_humans_have_yet_to_see(serve, cli, recorded, any_store, tmp_path, monkeypatch):
    monkeypatch.setattr("judge_audit.service.pruning._AT_A_TIME", 7)
    client = serve(recorded.router, any_store, spot_check=1)
    decide(client, recorded.rows[:20])
    sent = ja.export_queue(tmp_path / "campaign", any_store, budget=10).picks["item"]
    waiting = decide(client, recorded.rows[20:30])
    assert ja.prune_decisions(1, any_store, replies=True) == 0
    assert "Deleted 30" in cli("route", "prune", "--older-than", 0, "--store", any_store).out
    queue = stored(any_store, "human_queue").set_index("id")
    assert set(queue.index) == {*sent, *waiting["id"]} and queue["texts"][sent].isna().all()
    assert all("prompt" in json.loads(texts) for texts in queue["texts"][waiting["id"]])
    assert client.post("/v1/feedback", json={"id": sent[0], "label": "tie"}).status_code == 200


def test_a_service_prunes_by_itself(serve, recorded, store):
    decide(serve(recorded.router, keep_days=1e-6), recorded.rows[:5])
    wait_until(lambda: stored(store, "decisions").empty, "pruning")


def test_errors_that_come_in_runs_from_one_source_raise_no_more_false_alarms():
    rng = np.random.default_rng(0)
    counted, hidden = (alarms_in_runs(0.1, 0.07, 0.01, 300, 3, 100, rng, each) for each in (True, False))
    assert counted <= 0.01 and hidden > 0.1 and alarms_in_runs(0.1, 0.25, 0.01, 300, 3, 20, rng) == 1
