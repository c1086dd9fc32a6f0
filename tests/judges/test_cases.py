"""Replies and inputs that other tools' users have reported as misread. The files in `cases/` are made up."""

import json
import math
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import judge_audit as ja
from testbed.judges import prompts_of, says

CASES = Path(__file__).parent / "cases"
QUALITY = ja.Rubric(name="quality", question="is it good?", scale=(1, 5))


def replies(*names):
    return [case for name in names for case in json.loads((CASES / name / "replies.json").read_text("utf-8"))]


def twice(first, second):
    """A judge that gives the first reply, and the second when it is asked for the label alone."""
    return lambda prompt: second if "nothing but" in prompt else first


@pytest.mark.parametrize(
    "case", replies("scale-other-denominator", "subscore-nested-json", "task-answer-as-score", "thinking-harmony")
)
def test_a_score_is_read_rightly_or_asked_for_again(case, items):
    row = ja.rate(items[:1], twice(case["reply"], "Score: 3"), QUALITY, protocols="stepwise").table.iloc[0]
    assert row["score"] == (3 if "retried" in row["note"] else case["right"])
    if "breakdown" in case["reply"] or "final" in case["reply"]:
        assert row["score"] == case["right"]


@pytest.mark.parametrize("case", replies("custom-cue-prometheus"))
def test_a_cue_needs_no_colon(case, items):
    protocol = CASES / "custom-cue-prometheus" / "mine.toml"
    row = ja.rate(items[:1], lambda prompt: case["reply"], QUALITY, protocols=protocol).table.iloc[0]
    assert (row["score"], row["calls"]) == (case["right"], 1)


def test_a_prometheus_result_is_not_the_first_letter_in_its_feedback(pairs):
    labels = {"A": "first", "B": "second"}
    protocol = ja.Protocol(
        name="p", compare={"prompt": "{{ first }} {{ second }}", "cue": "[RESULT]", "labels": labels}
    )
    table = ja.compare(pairs[:1], lambda prompt: "Response A is better at style [RESULT] B", protocols=protocol).table
    assert table["verdict"].tolist() == ["b", "a"]


@pytest.mark.parametrize("case", replies("first-label-loser-named"))
def test_a_loser_that_is_named_first_does_not_win_and_the_failure_quotes_it(case, pairs):
    table = ja.compare(pairs[:1], lambda prompt: case["reply"], protocols="stepwise").table
    assert table["verdict"].isna().all()
    assert case["reply"] in table["failure"][0]
    assert ja.compare(pairs[:1], twice(case["reply"], "B"), protocols="stepwise").table["verdict"][0] == case["right"]


@pytest.mark.parametrize(("case", "quoted"), [("first-token-abstain", "Score: N/A"), ("first-token-ten", "Score: 10")])
def test_a_begun_reply_that_goes_on_with_no_label_is_missing(case, quoted, mock_server, items):
    mock_server.card["owned_by"] = "llamacpp"
    mock_server.answer = lambda prompt: says(*json.loads((CASES / case / "tokens.json").read_text()))
    row = ja.rate(items[:1], "mock", QUALITY, base_url=mock_server.url).table.iloc[0]
    assert math.isnan(row["score"])
    assert quoted in row["failure"]


def test_the_start_of_another_word_is_not_a_class(mock_server, items):
    mock_server.card["owned_by"] = "llamacpp"
    mock_server.answer = lambda prompt: says({" N": 0.95, " yes": 0.05}, {"/A": 1.0})
    rubric = ja.Rubric(name="right", question="Is it right?", classes=["yes", "no"])
    assert ja.rate(items[:1], "mock", rubric, base_url=mock_server.url).table["score"].isna().all()


def test_labels_with_little_of_the_probability_are_noted(items):
    judged = ja.rate(items[:1], lambda prompt: {"2": 0.3}, QUALITY)
    assert "labels had under half of the probability" in " ".join(judged.summary())


@pytest.mark.parametrize("logprob", [math.nan, 0.7])
def test_nan_and_positive_log_probabilities_are_none(logprob, mock_server, pairs):
    answer = says("Verdict:", {" B": 0.6, " A": 0.4})
    answer.body["choices"][0]["logprobs"]["content"][1]["top_logprobs"][1]["logprob"] = logprob
    mock_server.answer = lambda prompt: answer
    row = ja.compare(pairs[:1], "mock", base_url=mock_server.url).table.iloc[0]
    assert (row["verdict"], row["note"]) == ("b", "no probabilities")
    of_function = ja.compare(pairs[:1], lambda prompt: {"A": -logprob, "B": 0.2}).table
    assert of_function["verdict"].isna().all()


def test_a_server_that_cannot_begin_a_reply_is_asked_again_for_structured_output(mock_server, pairs):
    def answer(prompt):
        is_structured = "response_format" in mock_server.requests[-1]
        return says('{"verdict":"', {"B": 0.9, "A": 0.1}, '"}') if is_structured else says("A is wrong, B is right")

    mock_server.answer = answer
    row = ja.compare(pairs[:1], "mock", base_url=mock_server.url).table.iloc[0]
    assert (row["verdict"], row["p_a"]) == ("b", pytest.approx(0.1))
    schema = mock_server.requests[-1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["verdict"]["enum"] == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "score", "calls", "has_probabilities"),
    [
        ("analysisScore: 2. No.assistantfinalScore: 4", 4, 0, False),  # its probabilities were the draft's
        ("Score: **2**/10", 3, 1, False),
        ("It is thin.\nScore: 2", 2, 0, True),
    ],
)
def test_a_stored_reply_is_read_again(text, score, calls, has_probabilities, items, tmp_path):
    def run():
        settings = {"protocols": "stepwise", "revision": "1", "store": tmp_path / "store"}
        return ja.rate(items[:1], twice("Score: 1", "Score: 3"), QUALITY, **settings)

    run()
    as_once_read = {"text": text, "label": "2", "probabilities": {"2": 0.9, "3": 0.1}}
    with closing(sqlite3.connect(tmp_path / "store")) as connection, connection:
        connection.execute("UPDATE calls SET reply = ?", [json.dumps(as_once_read)])
    judged = run()
    row = judged.table.iloc[0]
    assert (row["score"], judged.spent.calls, row["expected"] > 0) == (score, calls, has_probabilities)


@pytest.mark.parametrize("case", ["tool-call-dropped", "tool-call-null-content"])
def test_a_tool_call_and_its_result_are_shown(case):
    prompts, table = prompts_of(ja.compare, CASES / case / "pairs.jsonl")
    assert all('get_weather({"city": "Oslo"})' in prompt and "[result of c1] 9 C" in prompt for prompt in prompts)
    assert table["verdict"].notna().all()


def test_responses_that_are_message_lists_show_their_last_message():
    columns = {"pair": "id", "response_a": "chosen", "response_b": "rejected"}
    prompts, _ = prompts_of(ja.compare, ja.Table(CASES / "message-list-responses" / "pairs.jsonl", columns=columns))
    assert "<response_A>\nApple\nPear\n</response_A>\n\n<response_B>\nLeek\n</response_B>" in max(
        prompts, key=lambda p: p.index("Leek")
    )
    assert all(prompt.count("Name two fruits.") == 1 for prompt in prompts)
