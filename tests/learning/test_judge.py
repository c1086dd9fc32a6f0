"""A learned judge is a judge like any other. The backbone and the labels here are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import judge_audit as ja
from judge_audit.judges.learned import HELD_OUT, UNLIKE
from testbed.judges import Answer, fails
from testbed.machine import ROOT
from testbed.simulated_lessons import Design, embeddings, vector_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("outcome", ["pass/fail", "scale", "classes"])
def test_on_its_own_training_items_it_gives_the_reports_held_out_answers(learn, outcome):
    ratings, items, _ = Design(items=60, outcome=outcome).ratings()
    learning, judge = learn(ratings, items)
    rated = ja.rate(items, judge).table
    assert rated["score"].tolist() == pytest.approx(
        learning.held_out.set_index("item")["score"][items["item"]].tolist(), abs=1e-4
    )
    assert rated["note"].str.contains(HELD_OUT).all()
    assert rated.filter(regex="^p_").sum(axis=1).to_numpy() == pytest.approx(1)


def test_labels_of_pure_noise_cannot_flatter_it_in_an_audit_or_move_an_estimate(learn, server):
    def wide(request):  # wide enough to learn any labels by heart
        vectors = [
            np.random.default_rng(abs(hash(tuple(vector_of(text)[:3])))).normal(size=400) for text in request["input"]
        ]
        data = [{"index": n, "embedding": (each + 0.01 * n).tolist()} for n, each in enumerate(vectors)]
        return Answer({"model": "wide", "data": data})

    server.other_api = wide
    ratings, items, _ = Design(items=120, visible=0, judge=None, failures=0.5).ratings()
    learning, judge = learn(ratings, items)
    renamed = items.assign(item="new-" + items["item"], output=items["output"] + " ")
    rated = ja.rate(renamed, judge).table
    audit = ja.audit_panel([ratings.assign(item=renamed["item"]), rated], renamed, predictor=False)
    assert learning.advice != {"quality": "use"}
    assert audit.statuses["agreement"].item() < 0.2


def test_on_new_sources_it_agrees_with_the_humans(learn):
    _, judge = learn(*Design(items=150).ratings()[:2])
    _, items, truth = Design(items=100).ratings(seed=1)
    rated = ja.rate(items, judge).table
    assert (rated["score"] == truth).mean() > 0.75
    assert rated["note"].str.contains(HELD_OUT).sum() == 0
    assert rated["note"].str.contains(UNLIKE).mean() < 0.06


def test_a_row_says_when_its_item_is_unlike_those_learned_from(learn):
    ratings, items, _ = Design(items=60).ratings()
    odd = pd.DataFrame({"item": ["odd"], "output": ["r99" + " very" * 900]})
    assert UNLIKE in ja.rate(odd, learn(ratings, items)[1]).table["note"].item()


def test_a_swap_mirrors_every_verdict_exactly(learn):
    pairs, verdicts, _ = Design(items=60, outcome="pairs").pairs()
    _, judge = learn(pairs=pairs, verdicts=verdicts)
    pairs = pd.concat([pairs[:10], Design(items=30).pairs(seed=1)[0].assign(pair=lambda t: "new" + t["pair"])])
    swapped = pairs.rename(columns={"response_a": "response_b", "response_b": "response_a"})
    one, other = (ja.compare(each, judge).table for each in (pairs, swapped))
    assert one["verdict"].tolist() == other["verdict"].map({"a": "b", "b": "a"}).tolist()
    assert (one["p_a"] + other["p_a"] == 1).all() and one["p_a"].std() > 0.2


def test_one_reading_serves_every_dimension_and_a_refit_reads_only_new_items(learn, server):
    ratings, items, _ = Design(items=60).ratings()
    ratings = pd.concat([ratings, Design(items=60, outcome="scale").ratings()[0].assign(dimension="style")])

    def responses_read():
        return sum(text in set(items["output"]) for request in server.requests for text in request["input"])

    learn(ratings[ratings["item"].isin(items["item"][:50])], items)
    assert responses_read() == 50
    _, judge = learn(ratings, items)
    assert responses_read() == 60
    for _ in range(2):
        assert len(ja.rate(items[:7], judge).table) == 14
        assert responses_read() == 67


def test_the_file_holds_no_text_and_no_address(learn, server, tmp_path):
    ratings, items, _ = Design(items=40).ratings()
    learn(ratings, items.assign(output=items["output"] + " confidential"))
    text = (tmp_path / "judge.json").read_text()
    assert not any(secret in text for secret in ("confidential", "Request", str(server.server_port) + "/", '"i7"'))
    assert (json.loads(text)["kind"], json.loads(text)["version"]) == ("learned-judge", 1)


def test_a_stored_judge_keeps_its_answers(server):
    stored = ROOT / "tests" / "stored"
    rated = ja.rate(Design(items=6).ratings(seed=3)[1], str(stored / "learned-judge-1.json"), base_url=server.url).table
    assert rated["expected"].tolist() == pytest.approx(json.loads((stored / "learned-answers-1.json").read_text()))


def test_another_model_behind_the_server_is_refused(learn, server):
    ratings, items, _ = Design(items=40).ratings()
    _, judge = learn(ratings, items)
    server.other_api = lambda request: Answer(embeddings(request).body | {"model": "newer"})
    with pytest.raises(ja.InputError, match="was learned on another model"):
        ja.rate(items, judge)


@pytest.mark.parametrize("status", [400, 500])
def test_texts_share_requests_and_one_that_is_refused_fails_no_other(learn, server, status):
    ratings, items, _ = Design(items=60).ratings()
    _, judge = learn(ratings, items)
    assert len(server.requests) < 30 and max(len(request["input"]) for request in server.requests) <= 32
    alone = ja.rate(items, judge, limits=ja.Limits(concurrency=1), store=":memory:").table

    def refusing(request):
        return fails(status) if any(items["output"][7] in text for text in request["input"]) else embeddings(request)

    server.other_api = refusing
    shared = ja.rate(items, judge, limits=ja.Limits(retries=1), store=":memory:").table
    assert shared["item"][shared["score"].isna()].tolist() == ["i7"]
    assert shared["expected"].drop(7).tolist() == pytest.approx(alone["expected"].drop(7).tolist())


def test_a_server_that_cuts_long_texts_is_found_out(learn, server):
    def cutting(request):
        return embeddings({"input": [text[:400] for text in request["input"]]})

    server.other_api = cutting
    ratings, items, _ = Design(items=40).ratings()
    items.loc[:2, "output"] += " and so on" * 60
    learning, _ = learn(ratings, items)
    assert "The backbone could not read 3 items." in learning.summary()
    assert learning.labels == 37


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["dimensions"][0]["heads"].pop(), "do not fit"),
        (lambda file: file["features"][0].update(name="mean@9"), "no backbone gives"),
        (lambda file: file["features"][0].update(mean="!"), "is not a learned judge"),
        (lambda file: file.update(version=9), "has version 9"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    file = json.loads((ROOT / "tests" / "stored" / "learned-judge-1.json").read_text())
    change(file)
    (tmp_path / "judge.json").write_text(json.dumps(file))
    with pytest.raises(ja.InputError, match=message):
        ja.rate(Design(items=2).ratings()[1], str(tmp_path / "judge.json"), base_url="http://127.0.0.1:9/v1")


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        (Design(labelled=12), {}, "12 of the 20 labels needed.*name a judge to imitate"),
        (Design(per_source=50), {}, "4 of the 10 sources needed"),
        (Design(failures=0, items=40), {}, "the same label on every item"),
        (Design(), {"teacher": "nobody"}, "nobody"),
        (Design(), {"depth": 0.1}, "share of the layers"),
        (Design(), {"pairs": "pairs.csv"}, "takes no ratings"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_anything_is_read(learn, server, design, options, message):
    with pytest.raises(ja.InputError, match=message):
        learn(*design.ratings()[:2], **options)
    assert not server.requests


def test_the_command_writes_a_judge_and_a_report_and_its_next_step_runs(
    cli, server, tmp_path, monkeypatch, open_report
):
    monkeypatch.chdir(tmp_path)
    ratings, items, _ = Design(items=300, labelled=160, judge=0.2).ratings()
    ratings.replace({"big": "<b>big</b>"}).to_csv("ratings.csv", index=False)
    items.to_csv("items.csv", index=False)
    learn = "learn", "ratings.csv", "--items", "items.csv", "--model", "simulated", "--base-url", server.url, "--out"
    run = cli(*learn, "mine.json")
    assert "Use the learned judge: it agrees with your humans better than <b>big</b>." in run.out
    command = next(line for line in run.out.splitlines() if "judge-audit rate" in line).split()[1:]
    assert cli(*command).status == 0
    estimate = ja.estimate_systems(["learned.csv", ratings.query("panel == 'human'")], items).scores
    assert estimate["low"].iloc[0] < 0.7 < estimate["high"].iloc[0]
    page = open_report(tmp_path / "mine-report" / "report.html")
    assert "<b>big</b>" in page.inner_text("body") and page.locator("svg").count() == 3

    (tmp_path / "notes.json").write_text("{}")
    assert "would be lost" in cli(*learn, "notes.json").err
    assert "ends in .json" in cli(*learn, "judge").err


def test_a_router_of_ratings_holds_it_live_and_served_and_only_while_it_is_the_same(learn, server, tmp_path):
    ratings, items, _ = Design(items=150).ratings()
    _, judge = learn(ratings, items)
    recorded = ja.fit_router(
        [ratings.query("panel == 'human'"), ja.rate(items, judge).table], items=items, max_error=0.25
    )
    live = ja.fit_router(ratings.query("panel == 'human'"), items=items, judges=[judge], max_error=0.25)
    live.save(tmp_path / "router.json")

    _, new, truth = Design(items=40).ratings(seed=1)
    decided = ja.apply_router(ja.Router.load(tmp_path / "router.json"), items=new).table
    assert (pd.to_numeric(decided["decision"], errors="coerce") == truth).mean() > 0.6
    assert ja.apply_router(recorded, items=new, base_url=server.url).table["score"].tolist() == pytest.approx(
        decided["score"].tolist()
    )
    with TestClient(ja.create_app(tmp_path / "router.json")) as client:
        answer = client.post("/v1/rate", json=new.iloc[0][["source", "output"]].to_dict()).json()
    assert answer["score"] == pytest.approx(decided["score"][0])

    learn(ratings[20:], items)
    with pytest.raises(ja.InputError, match="learned again"):
        ja.apply_router(ja.Router.load(tmp_path / "router.json"), items=new)


def test_a_recipe_names_one_beside_it_for_a_router_of_pairs(learn, server, tmp_path):
    pairs = Design(items=80, outcome="pairs").pairs()[0]
    learn(pairs=pairs)
    (tmp_path / "recipe.toml").write_text(f'[[judges]]\nmodel = "judge.json"\nbase_url = "{server.url}"\n')
    ja.fit_router(pairs=pairs, recipe=tmp_path / "recipe.toml").save(tmp_path / "router.json")
    new, _, truth = Design(items=30).pairs(seed=1)
    decided = ja.apply_router(ja.Router.load(tmp_path / "router.json"), new.drop(columns="label")).table
    assert (decided["decision"] == truth).mean() > 0.7 and (decided["calls"] <= 2).all()
