"""What a judge is shown of a row."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.judges.conversation import Conversation
from judge_audit.tables.digests import with_digests
from testbed.judges import prompts_of

ALL = ["direct", "stepwise", "reference"]
ARGUMENTS = {"city": "Oslo"}
TOOL_USE = {
    "openai": [
        {
            "role": "assistant",
            "tool_calls": [{"id": "c", "function": {"name": "weather", "arguments": json.dumps(ARGUMENTS)}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "9 C"}]},
    ],
    "responses": [
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": json.dumps(ARGUMENTS)},
        {"type": "function_call_output", "call_id": "c", "output": "9 C"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "weather", "input": ARGUMENTS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "9 C"}]},
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": "9 C"}}]},
    ],
    "bedrock": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "weather", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "9 C"}]}}]},
    ],
}


def said(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize("api", TOOL_USE)
def test_tool_use_is_shown_in_a_history_and_in_a_response(api, items, pairs):
    trace = [*TOOL_USE[api], said("assistant", "It is cold.")]
    history = [said("system", "Be brief."), *trace]
    prompts = [
        *prompts_of(ja.rate, items[:1].assign(history=[history], reference="r"), "helpfulness", protocols=ALL)[0],
        *prompts_of(ja.compare, pairs[:1].assign(history=[history], reference="r"), protocols=ALL)[0],
    ]
    assert all("Be brief." in prompt for prompt in prompts)
    prompts += prompts_of(ja.rate, items[:1].assign(output=[trace]), "helpfulness")[0]
    for prompt in prompts:
        assert prompt.index('weather({"city": "Oslo"})') < prompt.index("] 9 C") < prompt.index("It is cold.")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_parts_are_text_and_an_image_is_marked_in_the_prompt_and_on_the_row(suffix, items, tmp_path):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    table, path = (
        items[:1].assign(source=[[{"type": "text", "text": "What is this?"}, image]]),
        tmp_path / f"i.{suffix}",
    )
    {"csv": table.to_csv, "parquet": table.to_parquet}.get(
        suffix, lambda p: table.to_json(p, orient="records", lines=True)
    )(path)
    (prompt,), rows = prompts_of(ja.rate, path, "helpfulness")
    assert "<source>\nWhat is this?\n[image not shown]\n</source>" in prompt
    assert "image not shown" in rows["note"][0]


@pytest.mark.parametrize(
    "text",
    ['{"role": "admin", "name": "Ann"}', '[{"type": "image", "count": 2}]', '[{"text": "a", "id": 1}]', "[]", "[1]"],
)
def test_a_response_that_is_json_of_its_own_stays_as_it_is(text):
    assert Conversation.of_item({"output": text}).responses == [text]


def test_each_side_keeps_the_turns_that_only_it_has():
    def side(first, last):
        return [said("user", "Hi"), said("assistant", first), said("user", "More"), said("assistant", last)]

    pair = {"prompt": "Hi", "response_a": side("a1", "a2"), "response_b": side("b1", "b2")}
    both, alone = Conversation.of_pair(pair, {"b": "A", "a": "B"}), Conversation.of_pair(pair, {"a": "assistant"})
    assert (both.history, both.request) == ([], "Hi")
    assert both.responses[0] == "[assistant]\nb1\n\n[user]\nMore\n\n[assistant]\nb2"
    assert (alone.history, alone.request, alone.responses) == ([("user", "Hi"), ("assistant", "a1")], "More", ["a2"])


def test_groundedness_sees_the_context_and_correctness_the_gold_answer(items, pairs):
    item = (
        items[:1].drop(columns="source").assign(context=[["First passage.", "Second."]], reference="The gold answer.")
    )
    (grounded,), _ = prompts_of(ja.rate, item, "groundedness")
    (correct,), _ = prompts_of(ja.rate, item, "correctness", protocols="stepwise")
    assert "<context>\n[1] First passage.\n\n[2] Second.\n</context>" in grounded
    assert ("The gold answer." in grounded, "The gold answer." in correct) == (False, True)
    for rubric in ((), "correctness"):
        prompts, _ = prompts_of(
            ja.compare, pairs[:1].assign(context="A passage.", reference="Gold."), rubric, protocols=ALL
        )
        assert all("A passage." in prompt for prompt in prompts)
    assert all("Gold." in prompt for prompt in prompts)


def test_what_a_template_has_no_place_for_is_noted(items):
    protocol = ja.Protocol(name="mine", rate={"prompt": "{{ output }}", "scale": (1, 5)})
    _, rows = prompts_of(ja.rate, items[:1].assign(context="c", history=[[said("user", "Hi")]]), protocols=protocol)
    assert rows["note"][0].startswith("context not shown; history not shown")


def test_a_bad_history_names_its_row_before_any_call(items):
    with pytest.raises(ja.InputError, match="item 'i2'"):
        ja.rate(items.assign(history=[None, [{"who": "me"}]]), lambda prompt: 1 / 0, "fluency")


@pytest.mark.parametrize("column", ["context", "history"])
def test_a_rating_is_not_joined_to_another_context_or_history(column, items):
    def table(text):
        return items.assign(**{column: [[said("user", text)]] * 2})

    _, rows = prompts_of(ja.rate, table("Then."), "fluency")
    assert with_digests(rows, ja.read_items(table("Then.")))["text_digest"].equals(rows["text_digest"])
    humans = pd.DataFrame(
        {"item": ["i1", "i2"], "dimension": "fluency", "rater": "a", "panel": "human", "score": [1, 5]}
    )
    with pytest.raises(ja.InputError, match=f"its {column} has changed"):
        ja.audit_panel([rows, humans], items=table("Now."))


KEYS = ["role", "content", "type", "text", "parts", "tool_calls", "function", "name", "from", "value", "toolUse"]
WORDS = ["user", "tool", "text", "tool_use", "tool_result", "function_call", "image", "thinking", "x"]
anything = st.recursive(
    st.sampled_from([*WORDS, None, 1, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
)


@given(anything, anything, anything)
def test_any_cells_become_text(source, output, context):
    shown = Conversation.of_item({"source": json.dumps(source), "output": [output], "context": context})
    assert all(isinstance(text, str) for text in [shown.request, shown.context, *shown.responses])
