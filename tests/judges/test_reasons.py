"""A judge's reasons: in tables, through a router, and fetched afterwards."""

import pandas as pd
import pytest

import judge_audit as ja
from testbed.judges import says

RIGHT = ja.Rubric(name="right", question="Is it right?", classes=["yes", "no"])


def test_reasons_are_kept_without_markers_or_the_verdict_line(items, tmp_path):
    judged = ja.rate(
        items[:1], lambda prompt: "<think>Hm.</think>It is thin.\0\n\n**Score: 2**", "fluency", protocols="stepwise"
    )
    judged.save(tmp_path / "ratings.xlsx")
    assert ja.read_ratings(tmp_path / "ratings.xlsx")["explanation"].tolist() == ["Hm.\n\nIt is thin."]
    assert ja.rate(items[:1], lambda prompt: "Score: 2", "fluency").table["explanation"].isna().all()


def test_thinking_that_a_server_sets_apart_is_a_reason_and_no_verdict(mock_server, pairs):
    answer = says("Verdict: B")
    answer.body["choices"][0]["message"]["reasoning_content"] = "Verdict: A. No."
    mock_server.answer = lambda prompt: answer
    table = ja.compare(pairs[:1], "mock", base_url=mock_server.url).table
    assert table["verdict"].tolist() == ["b", "a"]
    assert table["explanation"].tolist() == [
        "Verdict: A. No.",
        "[Here A is response_b, and B is response_a.] Verdict: A. No.",
    ]


def test_reasons_survive_a_retry(items):
    row = ja.rate(
        items[:1], lambda p: "2" if "nothing but" in p else "It is thin.", "fluency", protocols="stepwise"
    ).table
    assert row[["score", "explanation"]].values.tolist() == [[2, "It is thin."]]


class Defender:
    def __init__(self):
        self.prompts = []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return "Because " + prompt.split('Your answer was "')[1].split('"')[0] + "."


@pytest.fixture
def cases(items):
    return items.assign(
        dimension="right", judge=["j (direct)", "other"], judge_score=0, human_score=1, explanation=None
    )


def test_only_this_judges_cases_are_explained_and_it_sees_no_human_label(cases):
    judge = Defender()
    explained = ja.explain(cases, judge, RIGHT, name="j")
    assert explained.table[["explanation", "explained"]].fillna("").values.tolist() == [
        ["Because no.", "afterwards"],
        ["", ""],
    ]
    (prompt,) = judge.prompts
    assert cases["output"][0] in prompt and "Is it right?" in prompt and "human" not in prompt
    assert ja.explain(explained.table, judge, RIGHT, name="j").table.equals(explained.table)
    assert len(judge.prompts) == 1


def test_ratings_are_explained_where_a_table_of_cases_says(cli, mock_server, items, tmp_path):
    ja.rate(items, lambda prompt: {"4": 1.0}, ["fluency", "coherence"], name="m").save(tmp_path / "ratings.csv")
    items.to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "cases.csv").write_text("item,dimension,judge\ni2,coherence,m\n")
    mock_server.answer = lambda prompt: says(Defender()(prompt))
    files = [tmp_path / "ratings.csv", "--items", tmp_path / "items.csv", "--only", tmp_path / "cases.csv"]
    command = ["explain", *files, "--model", "m", "--base-url", mock_server.url, "--out", tmp_path / "more.csv"]
    assert [cli(*command).status, cli(*command).status, len(mock_server.requests)] == [0, 0, 1]
    assert ja.read_ratings(tmp_path / "more.csv")["explanation"].fillna("").tolist() == ["", "", "", "Because 4."]
    items.assign(output="Another text.").to_csv(tmp_path / "items.csv", index=False)
    assert "output has changed" in cli(*command).err


def test_a_verdict_is_explained_in_the_order_in_which_it_was_given(pairs):
    verdicts = pd.DataFrame(
        {"pair": "p1", "backbone": "j", "protocol": "direct", "order": ["ab", "ba"], "verdict": "b"}
    )
    reasons = ja.explain(verdicts, Defender(), pairs=pairs, name="j").table["explanation"].tolist()
    assert reasons == ["Because B.", "[Here A is response_b, and B is response_a.] Because A."]


@pytest.mark.parametrize(
    ("rubric", "name", "message"), [(RIGHT, "k", "No row is from k"), ("fluency", "j", "No rubric asks")]
)
def test_the_wrong_model_or_rubric_is_refused(rubric, name, message, cases):
    with pytest.raises(ja.InputError, match=message):
        ja.explain(cases, Defender(), rubric, name=name)


@pytest.mark.slow
def test_an_audits_cases_are_explained_with_the_answer_that_the_judge_gave(tmp_path):
    leaks = ja.Rubric(name="privacy", question="Does it leak?", classes=["no", "yes"])
    items = pd.DataFrame({"item": range(40), "output": [f"Text {number}" for number in range(40)]})
    judged = ja.rate(items, lambda prompt: "yes" if "Text 1" in prompt else "no", leaks, name="j").table
    humans = judged[["item", "dimension", "score"]].assign(rater="ana", panel="human")
    humans.loc[1, "score"] = "no"
    ja.audit_panel([judged, humans], items=items, classes="no,yes").save(tmp_path / "audit")
    table = ja.explain(tmp_path / "audit" / "cases.csv", Defender(), leaks, name="j").table
    assert table[["item", "explanation"]].values.tolist() == [["1", "Because yes."]]
    with pytest.raises(ja.InputError, match="privacy=no,yes"):
        ja.explain(table.assign(judge_score=1, explanation=None), Defender(), leaks, name="j")


@pytest.mark.slow
def test_the_cases_of_an_audit_of_pairs_are_explained(pairs, tmp_path):
    many = pairs.loc[[0] * 30].assign(pair=range(30), prompt=[f"Q{n}" for n in range(30)], label=["b"] + ["a"] * 29)
    verdicts = ja.compare(many, lambda prompt: "AB"[prompt.index("Bananas") < prompt.index("Paris")], name="j").table
    ja.audit_pairs(verdicts, pairs=many).save(tmp_path / "audit")
    table = ja.explain(tmp_path / "audit" / "cases.csv", Defender(), name="j").table
    assert table[["pair", "explanation"]].values.tolist() == [["0", "Because A."]]
