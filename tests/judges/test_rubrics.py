"""Rubrics with words, criteria that differ by item, rubrics for pairs, and a team's own prompt."""

import json

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.judges import Protocol
from judge_audit.tables.read import read_encoded
from testbed.judges import prompts_of, says

RIGHT = ja.Rubric(name="right", question="Is it right?", classes=["yes", "no"])
LEAKS = ja.Rubric(name="privacy", question="Does it leak personal data?", classes=["no", "yes"])
TOPIC = ja.Rubric(name="topic", question="What is it about?", classes=["billing", "delivery", "other"])


@pytest.mark.parametrize("protocol", ["direct", "stepwise", "reference"])
def test_a_question_is_asked_in_its_own_words(protocol, items):
    (prompt,), _ = prompts_of(ja.rate, items[:1].assign(reference="r"), LEAKS, protocols=protocol)
    assert "Does it leak personal data?" in prompt and "one of: no, yes" in prompt
    assert "worst" not in prompt


def test_yes_and_no_are_one_and_zero_with_their_probabilities(items):
    row = ja.rate(items[:1], lambda prompt: {"Yes": 0.5, "yes": 0.25, "no": 0.25}, RIGHT).table.iloc[0]
    assert row[["score", "expected", "p_yes", "p_no"]].tolist() == [1, 0.75, 0.75, 0.25]
    assert ja.rate(items[:1], lambda prompt: "No", RIGHT).table["score"].tolist() == [0]


def test_an_audit_counts_a_leak_as_the_failure(tmp_path):
    items = pd.DataFrame({"item": range(40), "output": [f"{'leak' * (n < 10)} {n}" for n in range(40)]})
    judged = ja.rate(items, lambda prompt: "Verdict: " + ("yes" if "\nleak " in prompt else "no"), LEAKS, name="j")
    assert "`classes='privacy=no,yes'`" in " ".join(judged.summary())
    for _ in range(2):  # the second replaces the first
        judged.save(tmp_path / "ratings.csv")
    humans = items[["item"]].assign(dimension="privacy", rater="ana", panel="human", score=["yes"] * 20 + ["no"] * 20)
    ratings = read_encoded([tmp_path / "ratings.csv", humans], classes=judged.classes).rows
    assert (ratings["score"] == 0).groupby(ratings["rater"]).sum().to_dict() == {"ana": 20, "j": 10}


def test_a_column_of_ones_own_is_not_taken_for_a_class_and_replaced(items, tmp_path):
    judged = ja.rate(items, lambda prompt: {"yes": 0.7, "no": 0.3}, RIGHT)
    judged.table.assign(p_value=0.04).to_csv(tmp_path / "ratings.csv", index=False)
    with pytest.raises(ja.InputError, match="would be lost"):
        judged.save(tmp_path / "ratings.csv")


def test_classes_and_scales_share_a_table(items):
    table = ja.rate(items, lambda prompt: {"delivery": 0.7, "other": 0.3, "4": 1.0}, [TOPIC, "fluency"]).table
    assert table["score"].tolist() == ["delivery", "4"] * 2
    assert table.loc[0, ["p_billing", "p_delivery"]].tolist() == [0, 0.7]
    assert ja.read_ratings(table, classes={"topic": TOPIC.classes})["score"].tolist() == ["delivery", "4"] * 2


def test_a_judge_of_ones_own_may_name_a_class(items):
    class Sorter(ja.BaseJudge):
        outcome, identity = TOPIC.outcome, ja.Identity("sorter")

        async def answer(self, question):
            return {"score": "Billing", "explanation": "It names a price."}

    assert ja.rate(items[:1], Sorter()).table[["score", "explanation"]].values.tolist() == [
        ["billing", "It names a price."]
    ]


@pytest.mark.parametrize(
    ("cells", "dimensions"),
    [
        (["Is it short?", None], ["met", "met"]),
        ([["Is it short?", "Does it rhyme?"], []], ["met 1", "met 2", "met"]),
        ([{"short": "Is it short?", "rhyme": "Does it rhyme?"}, None], ["short", "rhyme", "met"]),
    ],
)
def test_each_item_brings_its_own_criteria(cells, dimensions, items):
    rubric = ja.Rubric(name="met", criteria_column="checks", classes=["yes", "no"])
    table = ja.rate(items.assign(checks=cells), lambda prompt: "yes" if "short" in prompt else "no", rubric).table
    assert table["dimension"].tolist() == dimensions
    assert table["score"].tolist()[:-1] == [1, 0][: len(dimensions) - 1]
    assert table["failure"].iloc[-1].startswith("no criterion")
    with pytest.raises(ja.InputError, match="checks column"):
        ja.rate(items, lambda prompt: "yes", rubric)


def test_pairs_are_compared_on_each_rubric(pairs):
    prompts, table = prompts_of(
        ja.compare, pairs[:1].assign(reference="r"), [LEAKS, "fluency"], protocols=["direct", "reference"]
    )
    assert set(table["protocol"]) == {"direct:privacy", "direct:fluency", "reference:privacy", "reference:fluency"}
    assert sum('"no" is better than "yes"' in prompt for prompt in prompts) == 2
    assert sum("grammatical" in prompt for prompt in prompts) == 4
    assert len(ja.read_verdicts(table)) == 6
    with pytest.raises(ja.InputError, match="no order"):
        ja.compare(pairs, lambda prompt: "A", TOPIC)


def test_routers_that_were_fitted_with_the_shipped_protocols_still_bind():
    versions = [Protocol.load(name).version() for name in ("direct", "stepwise", "reference")]
    assert versions == ["e9be0110072d", "3b43175ae45e", "92a0006354d3"]


THEIRS = '''
[rate]
syntax = "format"
system = "You are our grader. Policy: {policy}"
prompt = """Question: {question}
Answer: {answer}
Reply as {"reason": "...", "checks": {"pass": true}, "pass": true}"""
field = "pass"
classes = ["true", "false"]
'''


def test_a_teams_prompt_runs_verbatim(cli, mock_server, tmp_path):
    (tmp_path / "grader.toml").write_text(THEIRS)
    (tmp_path / "items.csv").write_text("item,policy,question,answer\n1,Be kind.,2 + 2?,{question} 5\n")
    reply = json.dumps({"reason": "It is 4.", "checks": {"pass": True}, "pass": False})
    mock_server.answer = lambda prompt: says(reply.removesuffix(" false}"), {" false": 0.8, " true": 0.2}, "}")
    options = ["--model", "m", "--base-url", mock_server.url, "--protocols", tmp_path / "grader.toml"]
    assert cli("rate", tmp_path / "items.csv", *options, "--out", tmp_path / "r.csv").status == 0
    asked = 'Question: 2 + 2?\nAnswer: {question} 5\nReply as {"reason": "...", "checks": {"pass": true}, "pass": true}'
    assert [tuple(each.values()) for each in mock_server.requests[0]["messages"]] == [
        ("system", "You are our grader. Policy: Be kind."),
        ("user", asked),
    ]
    row = pd.read_csv(tmp_path / "r.csv").iloc[0]
    assert row[["dimension", "score", "p_true"]].tolist() == ["grader", 0, pytest.approx(0.2)]
    assert "It is 4." in row["explanation"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"rate": {"prompt": "Rate {answer}", "scale": (1, 5)}}, "no text to judge"),
        ({"rate": {"prompt": "{{ answr }}", "scale": (1, 5)}}, "answr column"),
        ({"rate": {"prompt": "{{ output }}"}}, "at least one `rubric`"),
        ({"compare": {"prompt": "{{ response }} {{ label }}", "scale": (1, 5)}}, "uses label"),
    ],
)
def test_a_prompt_that_cannot_work_is_refused_before_any_call(sections, message, items):
    with pytest.raises(ja.InputError, match=message):
        ja.rate(items, lambda prompt: 1 / 0, protocols=Protocol(name="mine", **sections))


@pytest.mark.parametrize(
    "settings",
    [
        {"classes": ["a"]},
        {"classes": ["Yes", "yes"]},
        {"classes": ["1", "0"]},
        {"classes": ["a", "b"], "scale": (0, 1)},
        {"classes": ["a", "b"], "levels": {"c": "?"}},
    ],
)
def test_classes_that_cannot_be_told_apart_are_refused(settings):
    with pytest.raises(ja.InputError, match="class"):
        ja.Rubric(name="x", question="?", **settings)
