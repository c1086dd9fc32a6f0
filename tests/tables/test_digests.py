"""A judgment is never joined to other texts than those that were judged."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from judge_audit.tables.digests import digest_of, with_digests


def longer(prompt):
    first, second = (prompt.split(f"<response_{side}>")[1].split("</response")[0] for side in "AB")
    return {"A": len(first), "B": len(second)}


@pytest.fixture(scope="module")
def judged():
    pairs = simulate_pairs(40)[0]
    return pairs, ja.compare(pairs, longer, store=":memory:").table


def swapped(pairs):
    return pairs.assign(response_a=pairs["response_b"], response_b=pairs["response_a"])


def edited(pairs):
    return pairs.assign(prompt=pairs["prompt"].mask(pairs.index == 7, "Another question"))


@pytest.mark.parametrize(("change", "how"), [(swapped, "changed places"), (edited, "its prompt has changed")])
def test_verdicts_are_refused_wherever_they_meet_other_texts(change, how, judged, tmp_path):
    pairs, verdicts = judged
    router, other = ja.fit_router(verdicts, pairs=simulate_pairs(40)[0][20:]), change(pairs)
    decisions = ja.apply_router(router, pairs, verdicts).table
    for join in (
        lambda: ja.audit_pairs(verdicts, other),
        lambda: ja.fit_router(verdicts, pairs=other),
        lambda: ja.apply_router(router, other, verdicts),
        lambda: ja.evaluate_router(router, other[:20], verdicts),
        lambda: router.using(verdicts).compare_batch(other.to_dict("records")),
        lambda: ja.select_items(pairs=other, verdicts=verdicts, goal="errors", budget=5, campaign=tmp_path / "c"),
        lambda: ja.calibrate_benchmark(decisions=decisions, pairs=other),
    ):
        with pytest.raises(ja.InputError, match=how):
            join()


def test_ratings_are_refused_wherever_they_meet_other_texts(tmp_path):
    items = pd.DataFrame({"item": list("abcdef"), "output": [f"Answer {number}" for number in range(6)]})
    ratings = ja.rate(items, lambda prompt: {"4": 1}, "correctness", store=":memory:").table
    other = items.assign(output=items["output"][::-1].tolist())
    for join in (
        lambda: ja.audit_panel(ratings, other, scale="1-5"),
        lambda: ja.select_items(ratings, items=other, goal="errors", budget=2, campaign=tmp_path / "c", scale="1-5"),
    ):
        with pytest.raises(ja.InputError, match="its output has changed"):
            join()
    assert len(ja.audit_panel(ja.Table(ratings, ignore="text_digest"), other, scale="1-5").raters) == 1


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_saving_the_texts_in_another_way_changes_no_digest(suffix, judged, tmp_path):
    pairs, verdicts = judged
    ja.write_table(pairs.assign(response_a=" " + pairs["response_a"] + "\r\n"), tmp_path / f"pairs.{suffix}")
    ja.write_table(verdicts, tmp_path / f"verdicts.{suffix}")
    saved = ja.audit_pairs(tmp_path / f"verdicts.{suffix}", tmp_path / f"pairs.{suffix}")
    assert saved.judges["accuracy"].tolist() == ja.audit_pairs(verdicts, pairs).judges["accuracy"].tolist()


def test_verdicts_that_are_swapped_with_their_pairs_still_hold(judged):
    pairs, verdicts = judged
    other_side = {"a": "b", "b": "a", "ab": "ba", "ba": "ab"}
    mirrored = verdicts.replace({"verdict": other_side, "order": other_side}).assign(p_a=1 - verdicts["p_a"])
    audit = ja.audit_pairs(mirrored, swapped(pairs).replace({"label": other_side}))
    assert audit.judges["accuracy"].tolist() == ja.audit_pairs(verdicts, pairs).judges["accuracy"].tolist()


@given(st.lists(st.none() | st.text(" \t\r\n\x1c\xa0ae\u0301é語", max_size=6), min_size=1, max_size=8))
def test_a_table_and_a_single_row_get_the_same_digest(outputs):
    items = pd.DataFrame({"item": map(str, range(len(outputs))), "source": "Text", "output": outputs})
    ratings = items[["item"]].assign(rater="judge")
    one_by_one = [digest_of({"rater": "judge"}, item) for item in items.to_dict("records")]
    assert with_digests(ratings, items)["text_digest"].tolist() == one_by_one
