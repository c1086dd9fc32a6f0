"""The server engine: against llama.cpp for what it should do, and against a mock for what can go wrong."""

import asyncio
import logging
import re
from itertools import pairwise

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.judges.engines import make_engine
from judge_audit.judges.engines.transport import key_variable
from testbed.judges import Answer, fails, prefers_longer, says
from testbed.service import wait_until

KEY = "sk-test-0123456789-secret"
TEN = ja.Rubric(name="quality", question="is it good?", scale=(1, 10))


@pytest.fixture
def ask(mock_server, pairs):
    def ask(answer, table=pairs[:1], **settings):
        mock_server.answer = answer if callable(answer) else lambda prompt: answer
        return ja.compare(table, "mock", **{"base_url": mock_server.url, "store": ":memory:", **settings})

    return ask


@pytest.fixture
def score(mock_server, items):
    def score(answer, rubric):
        mock_server.answer = lambda prompt: answer
        judged = ja.rate(items[:1], "mock", rubric, protocols="stepwise", base_url=mock_server.url, store=":memory:")
        return judged.table.iloc[0]

    return score


def test_spellings_of_a_label_add_up(ask):
    table = ask(says("Verdict:", {"B": 0.4, "A": 0.3, " A": 0.3})).table
    assert table["p_a"].tolist() == pytest.approx([0.6, 0.4])
    assert table["verdict"].tolist() == ["a", "b"]
    assert set(table["revision"]) == {"mock-2030"}


def test_probabilities_are_read_at_the_final_score(score):
    row = score(says("It has", {" 4": 0.5, " 2": 0.5}, " faults.\n", "Score", ": ", {"4": 0.75, "5": 0.25}), "fluency")
    assert row[["score", "expected", "p_2", "p_4", "p_5"]].tolist() == pytest.approx([4, 4.25, 0, 0.75, 0.25])


def test_ten_may_arrive_as_two_tokens(score):
    row = score(says("Score: ", {"1": 0.8, "9": 0.2}, {"0": 0.75, ".": 0.25}), TEN)
    assert row[["score", "p_10", "p_1", "p_9"]].tolist() == pytest.approx([10, 0.6, 0.2, 0.2])


def test_a_token_that_could_be_one_or_ten_counts_for_neither(score):
    row = score(says("Score: ", {"9": 0.7, "1": 0.3}), TEN)
    assert row[["expected", "label_mass"]].tolist() == pytest.approx([9, 0.7])


@pytest.mark.parametrize("listed", [False, True])
def test_without_labels_among_the_top_tokens_the_text_decides_and_the_row_says_so(ask, listed):
    answer = says("Verdict:", " B")
    if listed:
        steps = [{"token": token, "top_logprobs": [{"token": " The", "logprob": -0.1}]} for token in ("Verdict:", " B")]
        answer.body["choices"][0]["logprobs"] = {"content": steps}
    table = ask(answer).table
    assert table["verdict"].tolist() == ["b", "a"]
    assert table["p_a"].isna().all()
    assert set(table["note"]) == {"no probabilities"}


def test_probabilities_inside_thinking_are_passed_over(ask, mock_server):
    answer = says("<think>", "Verdict:", {" A": 0.9, " B": 0.1}, "</think>", {"B": 0.7, "A": 0.3})
    assert ask(answer, thinking=True).table["p_a"].tolist() == pytest.approx([0.3, 0.7])
    assert mock_server.requests[0]["max_tokens"] == 4096


def test_a_reply_without_a_verdict_is_retried_once_and_then_missing(ask, mock_server):
    judged = ask(says("I'm sorry, I can't help."))
    assert judged.table["verdict"].isna().all()
    assert set(judged.table["failure"]) == {"no verdict: a refusal. The reply: \"I'm sorry, I can't help.\""}
    assert len(mock_server.requests) == 4
    assert judged.complete


def test_the_retry_leaves_room_for_a_model_that_always_thinks(ask, mock_server):
    def answer(prompt):
        roomy = mock_server.requests[-1]["max_tokens"] > 100
        return says("<think>Hm</think>", "Verdict: A") if roomy else says("<think>Hm", finish="length")

    assert ask(answer).table["verdict"].tolist() == ["a", "b"]


def test_rate_limits_on_long_items_are_retried_then_counted_by_length_and_resumed(ask, mock_server, tmp_path):
    table = pd.DataFrame({"pair": range(8), "prompt": "Hi", "response_b": "no"})
    table["response_a"] = ["x" * n for n in (10, 20, 30, 40, 50, 60, 3000, 4000)]
    settings = {"store": tmp_path / "store.sqlite", "limits": ja.Limits(retries=2)}
    judged = ask(lambda prompt: fails(429) if len(prompt) > 3000 else prefers_longer(prompt), table, **settings)
    assert len(mock_server.requests) == 12 + 4 * 3
    assert judged.failures_by_length["missing"].tolist() == [0, 0, 0, 4]
    assert "4 of 4 up to 4,004 characters" in " ".join(judged.summary())
    assert not judged.complete

    again = ask(prefers_longer, table, **settings)
    assert (again.spent.calls, again.spent.stored, again.complete) == (4, 12, True)


@pytest.mark.slow
def test_retry_after_is_honoured(ask, mock_server, pairs):
    answers = iter([fails(429, retry_after=1.2), says("Verdict: A")])
    ask(lambda prompt: next(answers), pairs[:1].assign(response_a="same", response_b="same"))
    ((first, second),) = pairwise(mock_server.requests)
    assert second["time"] - first["time"] >= 1.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (says("Verdict: A", delay=2), "unavailable: the request timed out"),
        (Answer(None, status=0), "unavailable: no connection"),
        (fails(503), "unavailable: HTTP 503"),
        (Answer(b"<html>"), "unavailable: the server's answer"),
        (Answer({"choices": []}), "unavailable: the server's answer"),
        (fails(400, "This model's maximum context length is 8 tokens."), "too long: HTTP 400"),
        (fails(400, "Flagged by the content filter."), "rejected: HTTP 400"),
    ],
)
def test_a_fault_is_a_missing_row_with_its_reason(ask, answer, failure):
    table = ask(answer, limits=ja.Limits(retries=0, timeout=1 if answer.delay else 60)).table
    assert table["failure"].str.startswith(failure).all()
    assert table["verdict"].isna().all()


def test_a_server_that_cuts_the_prompt_silently_is_caught(ask, pairs):
    answer = says("Verdict: A")
    answer.body["usage"]["prompt_tokens"] = 2048
    assert ask(answer, pairs.assign(response_a="word " * 5000)).table["failure"].str.startswith("too long").all()


def test_what_a_server_refuses_is_left_out(ask, mock_server):
    def answer(prompt):
        if "logprobs" in mock_server.requests[-1]:
            return fails(400, "logprobs are not supported with this model.")
        if "max_tokens" in mock_server.requests[-1]:
            return fails(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return says("Verdict: B")

    assert ask(answer).table["verdict"].tolist() == ["b", "a"]


def test_the_exact_path_is_refused_where_the_server_lacks_it(ask):
    with pytest.raises(ja.InputError, match="logprobs='top'"):
        ask(prefers_longer, logprobs="exact")


@pytest.mark.parametrize("refused", ["chat_template_kwargs", "system"])
def test_the_exact_path_leaves_out_what_a_familys_tokenizer_refuses(ask, mock_server, refused):
    """Mistral's takes no options for its template, and Gemma's no system message. Each character is a token here."""
    refusals = {"system": "System role not supported", "chat_template_kwargs": "chat_template is not supported"}

    def vllm(request):
        if request["path"] != "/tokenize":
            top = {
                f"token_id:{token}": -0.5 if token == ord("B") else -2.0
                for token in request.get("logprob_token_ids", ())
            }
            return Answer({"prompt": "", "choices": [{"logprobs": {"top_logprobs": [top]}}]})
        if refused in request or refused in [each["role"] for each in request.get("messages", ())]:
            return fails(400, refusals[refused])
        text = request.get("prompt") or "".join(each["content"] for each in request["messages"])
        return Answer({"tokens": list(text.encode()), "max_model_len": 999})

    mock_server.card["owned_by"], mock_server.other_api = "vllm", vllm
    template = {"system": "Be fair.", "prompt": "{{ first }} {{ second }}", "labels": {"A": "first", "B": "second"}}
    assert ask(None, protocols=ja.Protocol(name="p", compare=template)).table["verdict"].tolist() == ["b", "a"]
    assert bytes(mock_server.requests[-1]["prompt"]).startswith(b"Be fair.")


@pytest.mark.slow
def test_concurrency_is_bounded(ask, mock_server, pairs):
    table = pairs.loc[[0] * 12].assign(pair=range(12), prompt=list("abcdefghijkl"))
    ask(says("Verdict: A", delay=0.15), table, limits=ja.Limits(concurrency=3))
    assert 2 <= mock_server.most_active <= 3


def test_two_servers_with_one_model_name_do_not_share_replies(ask, mock_server, tmp_path):
    ask(prefers_longer, store=tmp_path / "s")
    other = mock_server.url.replace("/v1", "/other/v1")
    assert ask(prefers_longer, store=tmp_path / "s", dry_run=True).spent.calls == 0
    assert ask(prefers_longer, store=tmp_path / "s", dry_run=True, base_url=other).spent.calls == 2


def test_other_weights_behind_a_name_miss_the_store_and_a_server_that_is_off_does_not(ask, mock_server, tmp_path):
    def run(root, label):
        mock_server.card = root and {"id": "mock", "owned_by": "tests", "root": root}
        judged = ask(says(f"Verdict: {label}"), store=tmp_path / "s", limits=ja.Limits(retries=0))
        return judged.table["verdict"][0], judged.spent.calls

    assert [run("small", "A"), run("large", "B"), run(None, "A")] == [("a", 2), ("b", 2), ("b", 0)]
    assert ask(prefers_longer, store=tmp_path / "s", dry_run=True).spent.calls == 0
    assert run("small", "B") == ("a", 0)


@pytest.mark.slow
def test_a_runner_stops_when_its_server_comes_back_with_other_weights(mock_server, pairs):
    judge = ja.Judge(model="mock", base_url=mock_server.url)
    with ja.Runner(":memory:", ja.Limits(retries=0)) as runner:
        mock_server.card |= {"root": "small"}
        runner.compare(pairs[:1], judge)
        mock_server.answer = lambda prompt: Answer(None, status=0)
        runner.compare(pairs[1:], judge)
        mock_server.answer, mock_server.card["root"] = prefers_longer, "large"
        with pytest.raises(ja.InputError, match="from small to large"):
            wait_until(lambda: not runner.compare(pairs[1:], judge)[0]["failure"], "the server's rest to end")
        with pytest.raises(ja.InputError, match="from small to large"):
            runner.compare(pairs[:1], judge)


def test_a_table_never_mixes_the_models_that_an_alias_has_stood_for(ask, pairs, tmp_path):
    newer = says("Verdict: B")
    newer.body["model"] = "mock-2031"
    ask(says("Verdict: A"), store=tmp_path / "s")
    with pytest.raises(ja.InputError, match="from mock-2030 to mock-2031"):
        ask(newer, pairs, store=tmp_path / "s")
    again = ask(newer, pairs, store=tmp_path / "s")
    assert again.table["verdict"].tolist() == ["b", "a"] * 2
    assert again.spent.calls < 4  # the reply that showed the change was kept

    ask(says("Verdict: A"), store=tmp_path / "s", revision="any")
    assert ask(newer, pairs, store=tmp_path / "s", revision="any").spent.stored == 2


@pytest.mark.slow
@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_reaches_the_server_and_no_file_or_log(status, cli, mock_server, pairs, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    mock_server.answer = lambda prompt: fails(status, f"Bad {KEY}") if status > 200 else says(f"{KEY}\nVerdict: A")
    pairs.to_csv(tmp_path / "pairs.csv")
    options = ["--base-url", mock_server.url, "--store", tmp_path / "store", "--retries", 1]
    run = cli("compare", tmp_path / "pairs.csv", "--model", "mock", "--out", tmp_path / "out.csv", *options)
    assert run.status == {200: 0, 400: 2, 401: 2, 500: 3}[status]
    assert mock_server.requests[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in run.out + run.err + caplog.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_openais_key_goes_to_another_company_only_when_asked(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    judge = ja.Judge(model="m", base_url="https://judges.invalid/v1")  # nothing is sent
    assert key_variable(judge) is None
    assert key_variable(judge.replace(api_key_env="THEIR_KEY")) == "THEIR_KEY"
    assert key_variable(judge.replace(base_url=None)) == "OPENAI_API_KEY"


def test_a_very_long_retry_after_stops_all_requests(ask, mock_server, pairs):
    judged = ask(fails(429, retry_after=3600), pairs, limits=ja.Limits(concurrency=1))
    assert (len(mock_server.requests), judged.table["failure"].count(), judged.complete) == (1, 4, False)


@pytest.mark.slow
def test_llama_cpp_agrees_with_transformers_under_every_protocol(llama_server, small_model, pairs, items):
    def judge(**where):
        settings = {"max_tokens": 8, "store": ":memory:", **where}
        verdicts = ja.compare(pairs[:1], small_model, protocols=["direct", "stepwise", "reference"], **settings)
        ratings = ja.rate(items[:1], small_model, "fluency", **settings)
        return [*verdicts.table["p_a"], *ratings.table.filter(regex="^p_").iloc[0]]

    assert judge(base_url=llama_server) == pytest.approx(judge(engine="transformers", dtype="float32"), abs=0.01)


@pytest.mark.slow
def test_llama_cpp_tells_which_weights_answer_to_any_name(llama_server):
    async def listed():
        engine = make_engine(ja.Judge(model="any", base_url=llama_server).resolved(), ja.Limits())
        try:
            return await engine.listed()
        finally:
            await engine.close()

    assert re.search(r"small-model.gguf \(134\d{6} weights, \d+ bytes", asyncio.run(listed()))


@pytest.mark.slow
def test_llama_cpp_refuses_an_over_long_pair(llama_server, pairs):
    table = ja.compare(pairs.assign(prompt="word " * 3000), "small", base_url=llama_server, store=":memory:").table
    assert table["failure"].str.startswith("too long").all()
