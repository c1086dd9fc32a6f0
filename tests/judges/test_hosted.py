"""Each hosted provider, as a mock on loopback that refuses what the real one is documented to refuse."""

import json
import shutil
import socket
import sqlite3
import ssl
import subprocess
import time
from contextlib import closing
from importlib.util import find_spec

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.judges.engines.transport import key_variable
from judge_audit.judges.providers import PROVIDERS
from testbed.judges import Answer, fails, says
from testbed.machine import need

KEY = "sk-test-0123456789-secret"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, mock_server, tmp_path):
    """Every provider's address is the mock's, and looking up or calling any other host fails the test."""
    others, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def allow(host):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise OSError("only loopback")

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: allow(host) or look_up(host, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: allow(to[0]) or connect(self, to))
    for provider in PROVIDERS.values():
        has_path = provider.name in ("openai", "openrouter")
        monkeypatch.setenv(provider.address_variable, mock_server.url.removesuffix("" if has_path else "/v1"))
        monkeypatch.setenv(provider.key_variables[0], f"{KEY}-{provider.name}")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")  # AWS's client sends that over TLS alone
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    yield
    assert not others


def many(count):
    return pd.DataFrame({"item": range(count), "output": [f"Text {number}." for number in range(count)]})


def openai_reasoning(request):
    if "max_tokens" in request:
        return fails(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if request.get("temperature", 1) != 1:
        return fails(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if "logprobs" in request:
        return fails(403, "You are not allowed to request logprobs from this model")
    if request["max_completion_tokens"] < 1000:
        return fails(400, "Could not finish the message because max_tokens or model output limit was reached.")
    return says("Score: 4")


def azure(request):
    if request["path"] != "/openai/v1/chat/completions":
        return fails(404)
    if request["max_completion_tokens"] > 1000:
        return says("Score: 4")
    answer = says(finish="length")  # it thought unseen until it had no room left
    answer.body["usage"]["completion_tokens"] = request["max_completion_tokens"]
    return answer


def ollama(request):
    return says("Score: 4") if request.get("reasoning_effort") == "none" else says("<think>Score: 2", finish="length")


def anthropic(request):
    if "temperature" in request:
        error = {"type": "invalid_request_error", "message": "`temperature` is deprecated for this model."}
        return Answer({"type": "error", "error": error}, 400)
    message = {"id": "m", "type": "message", "role": "assistant", "model": request["model"], "stop_reason": "end_turn"}
    usage = {"input_tokens": 100, "output_tokens": 4}
    return Answer(message | {"content": [{"type": "text", "text": "Score: 4"}], "usage": usage})


def gemini(request):
    room = request["generationConfig"]["maxOutputTokens"]
    written = {"content": {"role": "model", "parts": [{"text": "Score: 4"}]}, "finishReason": "STOP"}
    candidate = written if room > 1000 else {"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}
    usage = {"promptTokenCount": 100, "thoughtsTokenCount": min(room, 900), "totalTokenCount": 100 + min(room, 900)}
    return Answer({"candidates": [candidate], "usageMetadata": usage})


def bedrock(request):
    if "temperature" in request["inferenceConfig"]:
        message = "The model returned the following errors: `temperature` is deprecated for this model."
        return Answer({"message": message}, 400, {"x-amzn-ErrorType": "ValidationException"})
    output = {"message": {"role": "assistant", "content": [{"text": "Score: 4"}]}}
    return Answer(
        {
            "output": output,
            "stopReason": "end_turn",
            "usage": {"inputTokens": 100, "outputTokens": 4, "totalTokens": 104},
        }
    )


APIS = {"openai": openai_reasoning, "azure": azure, "openrouter": lambda request: says("Score: 4"), "ollama": ollama}
NATIVE = {"anthropic": anthropic, "gemini": gemini, "bedrock": bedrock}


@pytest.fixture
def model(provider):
    need(provider in APIS or find_spec("any_llm"), "the hosted extra")
    return f"{provider}:their-model:1"


@pytest.mark.slow
@pytest.mark.parametrize("provider", [*APIS, *NATIVE])
def test_a_provider_works_with_its_name_alone_and_gets_only_its_own_key(provider, model, mock_server):
    mock_server.other_api = (APIS | NATIVE)[provider]
    judged = ja.rate(many(6), model, "fluency")
    assert judged.table["score"].tolist() == [4] * 6
    assert len(mock_server.requests) <= 6 + 7  # what it refuses is learnt once
    last = mock_server.requests[-1]
    assert last.get("model") == "their-model:1" or "their-model" in last["path"]
    sent = {word for word in str(last["headers"]).split() if KEY in word}
    assert sent == {f"{KEY}-{provider}"} or (not sent and "Credential=made-up" in last["authorization"])
    was_refused = provider in ("openai", "anthropic", "bedrock")
    assert judged.table["note"].str.contains("server chose the temperature").tolist() == [was_refused] * 6


@pytest.mark.slow
@pytest.mark.parametrize("provider", NATIVE)
@pytest.mark.parametrize(
    ("answer", "failure", "requests"),
    [
        (fails(500, f"Bad {KEY}"), "unavailable: HTTP 500", 2),
        (fails(403), "rejected: HTTP 403", 1),
        (Answer({"message": "Input is too long.", "error": {"message": "prompt is too long"}}, 400), "too long", 1),
        (Answer({}, delay=3), "unavailable: the request timed out", 2),
    ],
)
def test_a_native_providers_faults_are_retried_by_us_alone(provider, model, answer, failure, requests, mock_server):
    mock_server.other_api = lambda request: answer
    limits = ja.Limits(retries=1, timeout=0.5 if answer.delay else 60)
    (found,) = ja.rate(many(1), model, "fluency", limits=limits).table["failure"]
    assert (found.startswith(failure), len(mock_server.requests)) == (True, requests), found


@pytest.mark.slow
@pytest.mark.parametrize("provider", NATIVE)
def test_a_native_provider_gets_the_system_message_and_is_asked_again_by_schema(provider, model, mock_server):
    def unclear(request):
        answer = NATIVE[provider](request)
        is_retry = "nothing but" in str(request)
        answer.body = json.loads(
            json.dumps(answer.body).replace("Score: 4", r"{\"score\": \"3\"}" if is_retry else "Fine.")
        )
        return answer

    mock_server.other_api = unclear
    protocol = ja.Protocol(
        name="p", rate={"system": "Be fair.", "prompt": "{{ output }}", "cue": "Score:", "scale": (1, 5)}
    )
    assert ja.rate(many(1), model, protocols=protocol).table["score"].tolist() == [3]
    last = mock_server.requests[-1]
    assert "Be fair." in str(last.get("system") or last["systemInstruction"])
    assert provider == "bedrock" or "enum" in str(last)  # Bedrock has schemas for Claude alone


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["bedrock"])
def test_bedrock_takes_a_key_over_tls_and_says_where_it_has_no_credentials(model, mock_server, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(ja.InputError, match="AWS credentials"):
        ja.rate(many(1), model, "fluency")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    with pytest.raises(ja.InputError, match="HTTPS"):
        ja.rate(many(1), model, "fluency")

    need(shutil.which("openssl"), "openssl")
    certificate, context = tmp_path / "mock.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", tmp_path / "mock.key", "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    context.load_cert_chain(certificate, tmp_path / "mock.key")
    mock_server.socket, mock_server.other_api = context.wrap_socket(mock_server.socket, server_side=True), bedrock
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    url = f"https://127.0.0.1:{mock_server.server_port}"
    assert ja.rate(many(1), model, "fluency", base_url=url).table["score"].tolist() == [4]
    assert mock_server.requests[-1]["authorization"] == f"Bearer {KEY}"


def test_an_azure_address_keeps_its_api_version(mock_server):
    mock_server.other_api = lambda request: says("Score: 4")
    path = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    ja.rate(many(1), "azure:mine", "fluency", base_url=mock_server.url.removesuffix("/v1") + path)
    assert (mock_server.requests[0]["path"], mock_server.requests[0]["headers"]["api-key"]) == (path, f"{KEY}-azure")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_key_goes_to_an_address_that_is_not_the_providers(provider):
    assert (
        key_variable(ja.Judge(model=f"{provider}:m", base_url="https://judges.invalid/v1")) is None
    )  # nothing is sent


def test_an_option_cannot_give_a_providers_client_another_address(mock_server):
    with pytest.raises(ja.InputError, match="http_options"):
        ja.rate(many(1), "gemini:m", "fluency", options={"http_options": {"base_url": mock_server.url}})


def test_geminis_compatible_api_is_sent_no_seed(mock_server):
    refusal = Answer([{"error": {"message": 'Invalid JSON payload received. Unknown name "seed"'}}], 400)
    mock_server.other_api = lambda request: refusal if "seed" in request else says("Score: 4")
    assert ja.rate(many(2), "m", "fluency", base_url=mock_server.url, temperature=1).table["score"].tolist() == [4, 4]


@pytest.fixture
def rate(mock_server, tmp_path):
    def rate(answer, table, **settings):
        mock_server.answer = answer if callable(answer) else lambda prompt: answer
        return ja.rate(table, "mock", "fluency", base_url=mock_server.url, store=tmp_path / "store", **settings)

    return rate


def with_usage(**usage):
    answer = says("Score: 4")
    answer.body["usage"] = usage
    return answer


@pytest.mark.parametrize("kept", [4096, 2051])
def test_a_prompt_that_the_server_cuts_is_too_long_whatever_its_script(rate, kept):
    def answer(prompt):
        tokens = len(prompt) // 3
        return with_usage(prompt_tokens=kept if tokens > 4096 else tokens, completion_tokens=3)

    long = ["A word. " * 1700, "橋は閉鎖された。" * 1700, "f(x[i]);" * 1700, '{"k":12}' * 1700]
    table = rate(answer, many(6).assign(output=[*long, "word " * 1160, "Short."])).table
    assert table["failure"][:4].str.startswith(f"too long: the server cut the prompt to {kept:,}").all()
    assert table["score"].tolist()[4:] == [4, 4]


def test_a_whole_prompt_whose_count_is_a_usual_limit_is_judged(rate, mock_server):
    table = rate(lambda prompt: with_usage(prompt_tokens=2048 + prompt.count(" the the") * 2), many(1)).table
    assert (table["score"].tolist(), len(mock_server.requests)) == ([4], 2)


@pytest.mark.slow
@pytest.mark.parametrize("cap", [{"max_calls": 5}, {"max_cost": 5}])
def test_a_cap_counts_requests_that_time_out(rate, mock_server, cap):
    judged = rate(says("Score: 4", delay=2), many(40), price_call=1, limits=ja.Limits(timeout=0.3, **cap))
    assert len(mock_server.requests) <= judged.spent.lost == 5
    assert "5 more requests gave no reply, and may be billed, at up to 5." in judged.title()


def test_thinking_that_only_the_total_counts_is_paid_for_and_capped(rate):
    answer = with_usage(prompt_tokens=400, completion_tokens=10, total_tokens=20_410)
    judged = rate(answer, many(40), price_in=10, price_out=10, limits=ja.Limits(max_cost=1))
    assert judged.table["cost"].max() == pytest.approx(0.2041)
    assert 0.6 < judged.spent.cost <= 1


def test_one_moderated_row_is_rejected_and_the_rest_are_judged(rate, mock_server):
    def answer(prompt):
        return fails(403, 'Your input was flagged: "... temperature ..."') if "Text 0" in prompt else says("Score: 4")

    for _ in range(2):
        judged = rate(answer, many(3))
        assert judged.table["failure"].fillna("").str[:18].tolist() == ["rejected: HTTP 403", "", ""]
        assert judged.complete
    assert all("temperature" in request for request in mock_server.requests if "Text 0" not in str(request))


def test_a_spent_quota_stops_the_run_at_once_and_says_why(rate, mock_server):
    error = {"message": "You exceeded your current quota.", "type": "insufficient_quota", "code": "insufficient_quota"}
    judged = rate(Answer({"error": error}, 429), many(100))
    assert (len(mock_server.requests), judged.complete) == (1, False)
    assert "out of quota" in " ".join(judged.summary())


@pytest.mark.slow
def test_a_reply_that_drips_times_out(rate):
    answer, began = says("Score: 4"), time.monotonic()
    answer.drip = 0.2  # some forty seconds in all
    assert rate(answer, many(1), limits=ja.Limits(timeout=0.5, retries=0)).table["failure"][0].endswith("timed out")
    assert time.monotonic() - began < 20


@pytest.mark.parametrize(
    "body", [{"error": {"code": 502, "message": "Upstream failed"}}, says("Score: 2", finish="error").body, says().body]
)
def test_an_error_with_status_200_is_not_stored(rate, body):
    judged = rate(Answer(body), many(1), limits=ja.Limits(retries=0))
    assert judged.table["failure"][0].startswith("unavailable")
    assert rate(says("Score: 4"), many(1)).table["score"].tolist() == [4]


def test_such_an_error_in_an_older_store_is_asked_again(rate, tmp_path):
    rate(says("Score: 2"), many(1))
    with closing(sqlite3.connect(tmp_path / "store")) as connection, connection:
        empty = json.dumps({"failure": "no verdict: the reply is empty"})
        connection.execute("UPDATE calls SET reply = ? WHERE reply LIKE '%Score%'", [empty])
    runs = [rate(says("Score: 4"), many(1)) for _ in range(2)]
    assert [(run.table["score"][0], run.spent.calls) for run in runs] == [(4, 1), (4, 0)]


@pytest.mark.parametrize("count", ["unknown", None, -1, [], float("nan")])
def test_a_count_that_is_no_number_is_estimated(rate, count):
    row = rate(with_usage(prompt_tokens=count, completion_tokens=count), many(1)).table.iloc[0]
    assert (row["score"], row["in_tokens"] > 50) == (4, True)


def test_a_run_in_which_no_row_gets_a_verdict_does_not_exit_as_done(cli, mock_server, tmp_path):
    mock_server.answer = lambda prompt: says("I would rather not say.")
    many(2).to_csv(tmp_path / "items.csv", index=False)
    run = cli("rate", tmp_path / "items.csv", "--model", "openai:m", "--rubric", "fluency", "--out", tmp_path / "r.csv")
    assert (run.status, "I would rather not say." in run.out, (tmp_path / "r.csv").exists()) == (2, True, True)
