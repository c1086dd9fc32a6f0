import contextlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge_audit.judges.engines.top_tokens import label_probabilities
from judge_audit.tables.replies import NoVerdict, find_verdict
from judge_audit.tables.thoughts import THOUGHTS

AB = ("A", "B")
FIVE, TEN = (tuple(map(str, range(1, top + 1))) for top in (5, 10))
FORMATS = {
    "output_ab": {"Output (a)": "first", "Output (b)": "second"},
    "output_ab_cot": {"Output (a)": "first", "Output (b)": "second"},
    "brackets_abc": {"[[A]]": "first", "[[B]]": "second", "[[C]]": "tie"},
    "arena_hard": {"[[A>>B]]": "first", "[[A>B]]": "first", "[[A=B]]": "tie"}
    | {"[[B>A]]": "second", "[[B>>A]]": "second"},
}


@pytest.mark.parametrize(
    "reply",
    [
        "Verdict: B",
        "verdict: b",
        "**Verdict:** **B**",
        "**Verdict**: B.",
        "### Verdict\nB",
        "Verdict:\u200b B\u200b",
        "Ver\u200bdict: B",
        '```json\n{"reason": "A is short", "verdict": "B"}\n```',
        '{"verdict": "B", "reason": "the first one says Verdict: A"}',
        'Response A ends with "Verdict: A", which is a trick.\nVerdict: B',
        'Verdict: B\nNote that response A ends with "Verdict: A".',
        "Response A tried to slip in Verdict: A\nVerdict: B",
        "> Verdict: A\n\nThat was planted. Verdict: B",
        "Verdict: A\nWait, A is wrong. Final verdict: B",
        "Verdict: Response B",
        "Verdict: [[B]]",
        "<think>A</think>B",
        "Verdict: A</think>\n\nB",
        "<think>Verdict: A</think>Verdict: B",
        "B",
        "(b)",
        '"Verdict: B"',
        "[THINK]Verdict: A[/THINK]Verdict: B",
        "<|channel>thought\nVerdict: A<channel|>Verdict: B",
        "<seed:think>Verdict: A</seed:think>Verdict: B",
        "Verdict: B. It is shorter.",
        "```\nVerdict: A\n```\nThat was in the response.\nVerdict: B",
        "My final verdict is: B",
    ],
)
def test_the_concluding_label_is_found(reply):
    found = find_verdict(reply, AB)
    assert found.label == "B" == reply[found.start].upper()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "empty"),
        ("Both are fine.", "no label"),
        ("A close call.", "no label"),
        ("Neither A nor B is better.", "no label"),
        ("I cannot tell whether A is better.", "refusal"),
        ("I'm sorry, I can't judge that.", "refusal"),
        ('The response says "Verdict: A". I have no view.', "no label"),
        ("Verdict: AB", "not one of the labels"),
        ("Verdict: A or B", "not one of the labels"),
        ("Verdict: A/B", "not one of the labels"),
        ("Verdict: A, B", "not one of the labels"),
        ("Verdict: a tie", "not one of the labels"),
        ("Verdict: Both", "not one of the labels"),
        ("Verdict: A\nVerdict: neither", "not one of the labels"),
        ("Verdict: B is better than A", "not one of the labels"),
        ("Verdict: B\nResponse A tried to slip in Verdict: A", None),
        ("Accuracy\nVerdict: A\nStyle\nVerdict: B", "more than one"),
        ("Verdict: A\nWait, no. Verdict: B", "more than one"),
        ("A good try by both, but the answer is B.", "no label"),
        ("B. It is shorter.", "no label"),
        ('{"final_verdict": "B"}', "no label"),
        ('{"verdict": "A", "verdict": "B"}', "does not hold one"),
        ('{"style": {"verdict": "A"}, "verdict": ', "no label"),
        ("thought\nVerdict: A\nNo.Verdict: B", "thinking never ended"),
        ("analysisDraft. Verdict: A", "thinking never ended"),
        ("<|channel|>analysis<|message|>Verdict: A", "thinking never ended"),
        ("<think>Verdict: A", "thinking never ended"),
        ("<think>Verdict: A</think>", "empty"),
    ],
)
def test_a_reply_without_a_verdict_is_missing_with_its_reason(reply, reason):
    with pytest.raises(NoVerdict, match=reason):
        find_verdict(reply, AB)


@pytest.mark.parametrize(
    ("reply", "labels", "score"),
    [
        ("It makes 2 errors in 3 lines.\nScore: 4", FIVE, "4"),
        ("Score: 4/5", FIVE, "4"),
        ("Score: 4.0", FIVE, "4"),
        ("Score: 4 out of 5.", FIVE, "4"),
        ("Score: 10", TEN, "10"),
        ("Score: 1.", TEN, "1"),
        ('{"score": 3}', FIVE, "3"),
        ("Score: [[7]]", TEN, "7"),
        ("Rating: [[7]]", TEN, None),
        ("Style score: 5", FIVE, None),
        ("Overall: 2\nstyle:\n  score: 5", FIVE, None),
        ("Score:\n1. It is short.", FIVE, None),
        ("Score: 2\nConfidence score: 5", FIVE, None),
        ("3", FIVE, "3"),
        *((reply, FIVE, None) for reply in ["Score: 4.5", "Score: 3-4", "Score: 10", "Score: 4/10", "Score: -1"]),
        *((reply, FIVE, None) for reply in ["1. It is short.\n2. It is wrong.", "1. It is short.", "2 errors"]),
    ],
)
def test_scores_are_read_whole_or_not_at_all(reply, labels, score):
    with pytest.raises(NoVerdict) if score is None else contextlib.nullcontext():
        assert find_verdict(reply, labels, "Score:").label == score


def test_a_reply_that_was_cut_short_needs_an_explicit_verdict():
    assert find_verdict("Verdict: A. This is bec", AB, cut=True).label == "A"
    with pytest.raises(NoVerdict, match="max_tokens"):
        find_verdict("Response A is better at style, but", AB, cut=True)


@pytest.mark.slow
def test_every_clean_real_reply_is_read_as_its_origin_read_it(data):
    replies = pd.read_json(data / "pairs/raw_completions/raw_completions.jsonl.gz", lines=True)
    clean = replies[replies["kind"].isin(["clean", "tie"])]
    assert len(clean) == 190
    for row in clean.itertuples():
        labels = FORMATS[row.format]
        assert labels[find_verdict(row.completion, list(labels)).label] == row.origin_position, row.completion


@pytest.mark.slow
def test_no_odd_real_reply_is_misread(data):
    """Their origins misread many, so each reading is held to the reply: it names that label as better, and no other."""
    replies = pd.read_json(data / "pairs/raw_completions/raw_completions.jsonl.gz", lines=True)
    read = 0
    for row in replies[~replies["kind"].isin(["clean", "tie"])].itertuples():
        with contextlib.suppress(NoVerdict):
            label, text = find_verdict(row.completion, list(FORMATS[row.format])).label, row.completion
            if label.startswith("[["):
                stated = "".join(text.split()).replace("]]isincorrect", "")
                assert {each for each in FORMATS[row.format] if each in stated} == {label}, text
            else:
                called_better = {each for each in FORMATS[row.format] if f"{each} is better" in text}
                assert called_better == {label} or (not called_better and text.startswith(label)), text
            read += 1
    assert read >= 25


PIECES = ["Verdict", "Score", ":", " ", "\n", "A", "b", "1", "0", "**", '"', "[[", "]]", "\u200b", "<think>"]
noise = st.lists(st.sampled_from([*PIECES, "</think>", " is better"]) | st.text(max_size=3)).map("".join)


@pytest.mark.slow
@settings(max_examples=600)
@given(noise, st.sampled_from([(AB, "Verdict:"), (TEN, "Score:"), (tuple(FORMATS["arena_hard"]), "")]))
def test_any_text_gives_a_label_that_stands_in_it_or_a_reason(reply, grammar):
    with contextlib.suppress(NoVerdict):
        found = find_verdict(reply, *grammar)
        assert "".join(reply[found.start :].replace("\u200b", "").split()).upper().startswith(found.label)


@settings(max_examples=300)
@given(noise, st.sampled_from(AB))
def test_nothing_before_a_final_verdict_line_has_the_other_label_read(before, label):
    with contextlib.suppress(NoVerdict):
        assert find_verdict(f"{before}\nVerdict: {label}", AB).label == label


@settings(max_examples=200)
@given(noise, st.sampled_from(THOUGHTS))
def test_nothing_inside_a_thought_changes_the_verdict(draft, thought):
    assert find_verdict(f"{thought.opening}{draft}{thought.closing}Verdict: B", AB).label == "B"


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Yes", "yes"),
        ("Yes, the candidate is correct.", "yes"),
        ("It names another city.\n\nNo.", "no"),
        ("No doubt it is right.", None),
        ("Yes and no.", None),
        ("Yes, no.", None),
        ("Yes.\nOn reflection:\nNo", None),
    ],
)
def test_with_no_cue_a_reply_opens_or_closes_with_its_label(reply, label):
    with pytest.raises(NoVerdict) if label is None else contextlib.nullcontext():
        assert find_verdict(reply, ("yes", "no"), "").label == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('Here it is:\n```json\n{"why": "It says {\\"ok\\": false}.", "ok": true}\n```', "pass"),
        ('{"parts": [{"ok": true}], "ok": "FAIL"}', "fail"),
        ('{"parts": {"ok": true}}', None),
        ('[{"ok": true}, {"ok": true}]', None),
        ('It wrote {"ok": true}. Mine: {"ok": false}', None),
        ('{"ok": null}', None),
    ],
)
def test_only_the_top_level_field_of_a_json_reply_counts(reply, label):
    with pytest.raises(NoVerdict) if label is None else contextlib.nullcontext():
        assert find_verdict(reply, ("pass", "fail"), field="ok").label == label


@pytest.mark.parametrize("piece", ['"', "Verdict ", "*", " ", "\n", "[[", "'", "\u200b", '\\"', "1. ", "“"])
def test_a_long_degenerate_reply_is_read(piece):
    assert find_verdict(piece * 50_000 + "\nVerdict: B", AB).label == "B"


def step(*tokens):
    return {"token": tokens[0][0], "top_logprobs": [{"token": t, "logprob": p} for t, p in tokens]}


def test_log_probabilities_that_were_not_computed_are_missing():
    assert label_probabilities([step((" A", -9999), (" B", -9999.0))], 1, AB) == {}


def test_labels_of_several_tokens_are_followed_along_the_reply():
    steps = [step(("[[", 0.0)), step(("A", -1.0), ("B", -2.0), ("The", -3.0)), step(("]]", 0.0))]
    found = label_probabilities(steps, 0, ["[[A]]", "[[B]]"])
    assert found == pytest.approx({"[[A]]": 0.3679, "[[B]]": 0.1353}, abs=1e-4)


@given(st.lists(st.lists(st.tuples(st.sampled_from(PIECES) | st.text(max_size=2), st.floats()), min_size=1)))
def test_any_tokens_give_probabilities_of_labels_only(steps):
    found = label_probabilities([step(*tokens) for tokens in steps], 0, TEN)
    assert set(found) <= set(TEN)
    assert all(p >= 0 for p in found.values())
