import asyncio
import re
import zlib

import pandas as pd
import pytest
from scipy.special import expit

import judge_audit as ja
from judge_audit.judges import Limits, Protocol
from judge_audit.routing.binding import judges_for
from judge_audit.routing.connection import Connection
from judge_audit.routing.frozen import Expert
from judge_audit.routing.pairs import swapped
from judge_audit.routing.recipe import Recipe

IN_MEMORY = {"store": ":memory:"}


def guesses(count, start=0):
    """Simulated pairs, in which the larger number is the better response."""
    numbers = [(place, 100 + place * 37 % 100, 100 + place * 61 % 89) for place in range(start, start + count)]
    rows = [
        {"pair": f"p{place}", "prompt": f"Bid {place}", "response_a": f"{a}.5", "response_b": str(b)}
        | {"label": "a" if a >= b else "b"}
        for place, a, b in numbers
    ]
    return pd.DataFrame(rows)


class Bidder:
    """A judge that reads the numbers with some noise, and keeps the prompts that it is asked."""

    def __init__(self, name, noise, price, **settings):
        self.prompts, self.noise, self.down = [], noise, False
        self.judge = ja.Judge.from_function(self.reply, name, revision="1", price_call=price, **settings)

    def reply(self, prompt):
        self.prompts.append(prompt)
        if self.down:
            raise ConnectionError("down")
        first, second = (float(text) for text in re.findall(r"<response_[AB]>\n(.*)", prompt))
        p = expit((first - second + self.noise * (zlib.crc32(prompt.encode()) / 2**31 - 1)) / 15)
        return {"A": p, "B": 1 - p}


@pytest.fixture
def cheap():
    return Bidder("cheap", 35, 1)


@pytest.fixture
def dear():
    return Bidder("dear", 5, 20)


@pytest.fixture(scope="module")
def router():
    judges = [Bidder("cheap", 35, 1).judge, Bidder("dear", 5, 20).judge]
    return ja.Router.from_json(ja.fit_router(pairs=guesses(150), judges=judges, **IN_MEMORY).to_json())


@pytest.mark.slow
def test_judges_are_called_lazily_and_decide_as_their_recorded_verdicts_do(router, cheap, dear):
    pairs, judges = guesses(60, start=500), [cheap.judge, dear.judge]
    live = ja.apply_router(router, pairs, judges=judges, **IN_MEMORY).table
    assert len(cheap.prompts) == 120
    assert 0 < len(dear.prompts) < 80
    assert (live["calls"].sum(), live["cost"].sum()) == (120 + len(dear.prompts), 120 + 20 * len(dear.prompts))
    recorded = ja.apply_router(router, pairs, ja.compare(pairs, judges, **IN_MEMORY).table).table
    pd.testing.assert_frame_equal(live, recorded)


def test_a_swapped_pair_makes_the_same_calls_and_gets_the_mirrored_decision(router, cheap, dear):
    history = [{"prompt": "Hi", "response_a": "Hello", "response_b": "Yo"}]
    rows = [row | {"history": history} for row in guesses(20, start=500).to_dict("records")]
    with router.using(judges=[cheap.judge, dear.judge], **IN_MEMORY) as live:
        decisions, calls = live.compare_batch(rows), len(cheap.prompts + dear.prompts)
        mirrored = live.compare_batch([swapped(row) for row in rows])
    assert len(cheap.prompts + dear.prompts) == calls
    for one, other in zip(decisions, mirrored, strict=True):
        assert {one.decision, other.decision} == {"a", "b"}
        assert (one.p_a, one.confidence, one.calls, one.cost) == (
            1 - other.p_a,
            other.confidence,
            other.calls,
            other.cost,
        )


def test_async_calls_agree_with_plain_ones(router, cheap, dear):
    rows = guesses(12, start=500).drop(columns="label").to_dict("records")

    async def together():
        return await asyncio.gather(*(live.acompare(**row) for row in rows))

    with router.using(judges=[cheap.judge, dear.judge], **IN_MEMORY) as live:
        assert asyncio.run(together()) == [live.compare(**row) for row in rows]
        assert live.compare("Bid", "7", "7").calls == 0


@pytest.mark.slow
def test_a_cap_leaves_the_run_incomplete(router, cheap, dear):
    judges, limits = [cheap.judge, dear.judge], Limits(max_calls=10)
    decisions = ja.apply_router(router, guesses(30, start=500), judges=judges, limits=limits, **IN_MEMORY)
    assert not decisions.complete
    assert (decisions.table["decision"] == "error").sum() >= 20
    with pytest.raises(ja.IncompleteError):
        ja.fit_router(pairs=guesses(10), judges=judges, limits=Limits(max_calls=30), **IN_MEMORY)


@pytest.mark.slow
def test_a_certified_router_abstains_while_a_judge_is_down(cheap):
    router = ja.fit_router(pairs=guesses(100), judges=[cheap.judge], max_error=0.25, **IN_MEMORY)
    with router.using(judges=[cheap.judge], limits=Limits(retries=0), **IN_MEMORY) as live:
        assert live.compare("Bid", "900", "1").decision == "a"
        cheap.down = True
        assert live.compare("Bid", "901", "1").decision == "abstain"


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"temperature": 0.7}, "decoding"),
        ({"revision": "2"}, "revision"),
        ({"model": "other", "name": "dear"}, "model"),
    ],
)
def test_another_judge_is_refused_before_any_call(change, setting, router, cheap, dear):
    with pytest.raises(ja.InputError, match=f"at {setting}"):
        router.using(judges=[cheap.judge, dear.judge.replace(**change)], **IN_MEMORY)
    assert not cheap.prompts


@pytest.mark.slow
def test_a_users_template_is_frozen_in_and_another_is_refused(cheap):
    template = Protocol.load("direct").compare.model_dump()
    own, edited = (
        Protocol(name="own", compare=template | {"prompt": f"{opening}\n{template['prompt']}"})
        for opening in ("Be strict.", "Be kind.")
    )
    router = ja.fit_router(pairs=guesses(40), judges=[cheap.judge], protocols=[own], **IN_MEMORY)
    with ja.Router.from_json(router.to_json()).using(judges=[cheap.judge], **IN_MEMORY) as live:
        live.compare("Bid", "1", "2")
    assert cheap.prompts[-1].startswith("Be strict.")
    with pytest.raises(ja.InputError, match="at template"):
        router.using(judges=[cheap.judge], protocols=[edited], **IN_MEMORY)


def test_a_router_never_guesses_which_judge_to_call(router, dev):
    with pytest.raises(ja.InputError, match="is a Python function"):
        router.compare("?", "x", "y")
    with pytest.raises(ja.InputError, match="recorded no model and template"):
        ja.fit_router(dev[1], pairs=dev[0]).compare("?", "x", "y")


@pytest.mark.slow
def test_a_router_from_recorded_verdicts_calls_their_model_and_notices_a_new_revision(mock_server):
    pairs = guesses(30).assign(label="a")
    server = {"base_url": mock_server.url, **IN_MEMORY}
    verdicts = ja.compare(pairs, "hosted", price_call=0.25, **server).table
    router = ja.fit_router(verdicts, pairs=pairs)
    with router.using(**server) as live:
        decision = live.compare("Bid", "1", "1000")
        assert (decision.decision, decision.calls, decision.cost) == ("b", 2, 0.5)
    with pytest.raises(ja.InputError, match="needs judges with prices"):
        router.using(limits=Limits(max_cost=1), **server)
    stale = ja.fit_router(verdicts.assign(revision="mock-2029"), pairs=pairs)
    with stale.using(**server) as live, pytest.raises(ja.InputError, match="mock-2029, but this judge has mock-2030"):
        live.compare("Bid", "1", "1000")


@pytest.mark.slow
def test_a_recipes_targets_and_servers_are_frozen_but_no_key(mock_server, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-secret")
    judge = f"model = 'hosted'\nbase_url = '{mock_server.url}'\napi_key_env = 'JUDGE_KEY'\nprice_call = 3"
    (tmp_path / "recipe.toml").write_text(f"max_error = 0.2\n[[judges]]\n{judge}")
    text = ja.fit_router(pairs=guesses(30).assign(label="a"), recipe=tmp_path / "recipe.toml", **IN_MEMORY).to_json()
    assert "sk-secret" not in text
    with pytest.raises(ja.InputError, match="would send the key in JUDGE_KEY to http"):
        ja.Router.from_json(text).using(**IN_MEMORY)
    for consent in ({"api_key_env": "JUDGE_KEY"}, {"recipe": tmp_path / "recipe.toml"}):
        with ja.Router.from_json(text).using(**consent, **IN_MEMORY) as live:
            assert (live.certified_error, live.compare("Bid", "1", "1000").cost) == (0.2, 6)
        assert mock_server.requests[-1]["authorization"] == "Bearer sk-secret"


def test_a_router_file_cannot_by_itself_run_a_models_code(mock_server):
    trust = {"trust_remote_code": True}
    judge = ja.Judge(model="hosted", base_url=mock_server.url, api_key_env="OPENAI_API_KEY", options=trust)
    experts = [Expert(backbone="hosted", protocol="direct", judge=judge.model_dump())]
    with pytest.raises(ja.InputError, match="would run code that comes with hosted"):
        judges_for(experts, Connection())
    assert judges_for(experts, Connection(settings={"options": trust}))[0].model == judge.resolved()


def test_one_key_never_goes_to_two_servers(mock_server):
    judges = [ja.Judge(model=name, base_url=f"{mock_server.url}/{name}") for name in ("one", "other")]
    with pytest.raises(ja.InputError, match="one key to several servers"):
        ja.fit_router(pairs=guesses(3), judges=judges, api_key_env="JUDGE_KEY", **IN_MEMORY)


@pytest.mark.slow
def test_evaluation_can_ask_every_judge_itself(router, cheap, dear):
    found = ja.evaluate_router(router, guesses(30, start=500), judges=[cheap.judge, dear.judge], **IN_MEMORY)
    assert found.methods.set_index("method")["cost"]["vote"] == 42


@pytest.mark.parametrize(
    ("name", "judges"), [("qwen3-8b", 3), ("llama-3.1-8b", 3), ("local-then-hosted", 2), ("cpu-trial", 2)]
)
def test_shipped_recipes_load(name, judges):
    assert len(Recipe.load(name).judges) == judges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "judges: Field required"),
        ("judges = []", "`recipe`"),
        ("judges = [{}]", "model: Field required"),
        ("max_eror = 0.1\njudges = [{model = 'm'}]", "no such setting"),
        ("judges = [{model = 'm', protocols = 'direct'}]", "list of names"),
        ("judges = [{model = 'm', protocols = ['fast']}]", "Choose from: direct"),
        ("judges = [{model = 'm'}, {model = 'm'}]", "More than one judge"),
        ("judges = [", "not valid TOML"),
    ],
)
def test_a_bad_recipe_says_what_is_wrong(text, message, tmp_path):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(ja.InputError, match=message):
        ja.fit_router(pairs=guesses(3), recipe=tmp_path / "recipe.toml", **IN_MEMORY)


@pytest.mark.slow
def test_fit_freeze_and_apply_run_on_a_real_model(small_model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = guesses(5).assign(prompt="Name the largest number that you can.", reference="200")
    ja.write_table(pairs[:3], "dev.csv")
    new = pairs.iloc[4].to_dict()
    ja.write_table(pd.DataFrame([new, swapped(new) | {"pair": "swapped"}]), "new.csv")
    (tmp_path / "recipe.toml").write_text(f"[[judges]]\nmodel = '{small_model}'\nengine = 'transformers'\n")
    store = ("--store", "calls.sqlite")
    assert (
        cli("route", "fit", "--pairs", "dev.csv", "--recipe", "recipe.toml", "--out", "router.json", *store).status == 0
    )
    assert len(ja.Router.load("router.json").experts[0].bound_to["revision"][0]) == 40
    assert cli("route", "apply", "router.json", "new.csv", "--out", "decisions.csv", *store).status == 0
    table = pd.read_csv("decisions.csv")
    assert (sorted(table["decision"]), list(table["calls"]), round(table["p_a"].sum(), 12)) == (["a", "b"], [2, 2], 1)
