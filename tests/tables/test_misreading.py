"""Files that are easy to misread: each gives the right value, or an error that names the cause."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from judge_audit.judgments import RatingJudgments


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def agreeing(items, **columns):
    """A judge and a person who give these items the same scores."""
    scores = pd.DataFrame({"item": items, "score": np.resize([1, 2, 3, 4, 5], len(items)), **columns})
    return scores.assign(rater="judge", panel="llm"), scores.assign(rater="ana", panel="human")


def finding(result, check):
    return next(each for each in result.findings() if each.check == check)


def write_tsv(path, texts):
    path.write_text("item\toutput\n" + "".join(f"i{number}\t{text}\n" for number, text in enumerate(texts)))
    return path


def test_quotes_in_a_plain_tsv_are_text(tmp_path):
    texts = ['"Hello," she said', "Plain", '"An open quote', "Plain too", "More", 'A screen of 27"', "Last"]
    assert ja.read_items(write_tsv(tmp_path / "items.tsv", texts))["output"].tolist() == texts


def test_quotes_that_could_be_read_two_ways_name_the_row(tmp_path):
    texts = ["Plain", '"An open quote', "Plain too", 'A screen of 27"', "Last"]
    path = write_tsv(tmp_path / "items.tsv", texts)
    with pytest.raises(ja.InputError, match=r"row 3: the quote .* closes on a later line"):
        ja.read_items(path)
    assert ja.read_items(ja.Table(path, quotes="keep"))["output"].tolist() == texts
    assert len(ja.read_items(ja.Table(path, quotes="strip"))) == 3


@given(st.lists(st.from_regex(r'"?[a-c]{1,3}("?[ ,]"?[a-c]{1,2})?"?', fullmatch=True), min_size=2, max_size=8))
def test_no_row_of_a_plain_tsv_is_lost_in_silence(tmp_path_factory, texts):
    path = write_tsv(tmp_path_factory.mktemp("tsv") / "items.tsv", texts)
    try:
        read = ja.read_items(path)["output"].tolist()
    except ja.InputError as error:
        assert "row" in str(error)
    else:
        assert [text.strip('"') for text in read] == [text.strip('"') for text in texts]


@pytest.mark.parametrize(
    ("judged", "labelled"),
    [("081", "81"), ("23", "23.0"), ("Item-7", "item-7"), ("3-4", "04-Mar"), ("123456789012345678", "1.23457E+17")],
)
def test_ids_that_a_spreadsheet_reformatted_stop_the_run(judged, labelled):
    others = [f"x{number}" for number in range(30)]
    tables = [agreeing([*others, judged])[0], agreeing([*others, labelled])[1]]
    with pytest.raises(ja.InputError, match="differ only in how they are written") as error:
        ja.audit_panel(tables)
    assert repr(judged) in str(error.value) and repr(labelled) in str(error.value)


def test_reformatted_ids_stop_pairs_and_items_too():
    pairs, verdicts = simulate_pairs(30)
    padded = {pair: f"{number + 90:03}" for number, pair in enumerate(pairs["pair"])}
    pairs, verdicts = pairs.replace({"pair": padded}), verdicts.replace({"pair": padded})
    stripped = pairs.assign(pair=pairs["pair"].str.lstrip("0"))
    items = pd.DataFrame({"item": stripped["pair"], "output": "Text"})
    for run in (
        lambda: ja.audit_pairs(verdicts, stripped),
        lambda: ja.fit_router(verdicts, pairs=stripped),
        lambda: ja.audit_panel(list(agreeing(pairs["pair"])), items),
    ):
        with pytest.raises(ja.InputError, match="differ only in how they are written"):
            run()


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "status"), [(0, 0), (3, 0), (4, 1), (19, 1)])
def test_labels_that_match_nothing_lead_the_findings_and_more_than_a_few_fail_the_gate(lost, status, cli):
    ids = [f"q{number}" for number in range(80)]
    agreeing(ids)[0].to_csv("judge.csv", index=False)
    agreeing([f"old-{id_}" for id_ in ids[:lost]] + ids[lost:])[1].to_csv("humans.csv", index=False)
    assert cli("audit", "judge.csv", "humans.csv", "--gate", "--out", "audit").status == status
    with open("audit/summary.json") as file:  # noqa: PTH123
        first = json.load(file)["findings"][0]
    assert (first["check"] == "unmatched_labels") == bool(lost)
    assert not lost or "'old-q0'" in first["detail"]


def test_blanks_in_a_wide_table_are_failures_as_in_a_long_one():
    judge, human = agreeing([f"q{number}" for number in range(50)], dimension="faithfulness")
    judge["score"] = judge["score"].mask(judge.index % 5 < 2)
    wide = judge.pivot(index="item", columns="dimension", values="score").reset_index()
    from_wide = ja.audit_panel([ja.Table(wide, wide="dimension", fill={"rater": "judge"}), human])
    pd.testing.assert_frame_equal(from_wide.statuses, ja.audit_panel([judge, human]).statuses)
    assert from_wide.statuses[["failed", "status"]].values.tolist() == [[0.4, "inconclusive"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "formula"),
    [
        ("Avg score", lambda scores: scores.mean(axis=1)),
        ("Jury", lambda scores: scores.mean(axis=1).round(1)),
        ("All", lambda scores: scores.sum(axis=1)),
        ("Middle", lambda scores: scores.median(axis=1)),
    ],
)
def test_a_computed_column_is_no_rater_and_the_run_names_the_raters(header, formula, cli):
    scores = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (120, 3)), columns=["gpt", "claude", "llama"])
    scores.assign(**{header: formula(scores)}).to_csv("wide.csv", index_label="item")
    assert set(ja.read_ratings(ja.Table("wide.csv", wide="rater"))["rater"]) == set(scores)
    said = cli("audit", "wide.csv", "--wide", "rater", "--out", "audit").err
    assert all(name in said for name in [*scores, header])


@pytest.mark.slow
def test_a_weight_on_a_judges_rows_must_be_explained():
    judge, human = agreeing([f"q{number}" for number in range(40)], weight=np.resize([1, 5], 40))
    table = pd.concat([judge, human])
    with pytest.raises(ja.InputError, match=r"rubric's points.*sampling"):
        ja.audit_panel(table)
    as_points = ja.audit_panel(ja.Table(table, ignore="weight"))
    assert "weights" not in {each.check for each in as_points.findings()}
    for weighted in (ja.Table(table, columns={"sampling_weight": "weight"}), [judge.drop(columns="weight"), human]):
        assert "weighted" in finding(ja.audit_panel(weighted), "weights").headline


def test_outputs_of_one_article_share_a_source_in_every_command(tmp_path):
    ids = [f"q{number:03}" for number in range(200)]
    articles = [f"Article {number % 4}. " + "Words. " * 50 for number in range(200)]
    items = pd.DataFrame({"item": ids, "source": articles, "output": ids})
    judge, human = agreeing(ids)
    assert len(set(RatingJudgments.read([judge, human], items).source)) == 4
    assert ja.audit_panel([judge, human], items, predictor=False).gate_faults()
    ja.select_items(judge, items=items, goal="estimate", budget=20, campaign="week", scale="1-5")
    assert pd.read_parquet(next(tmp_path.glob("week/private/*/items.parquet")))["source_id"].nunique() == 4


def test_a_name_in_two_unicode_forms_is_one_name():
    judge, human = agreeing([f"q{number}" for number in range(20)])
    forms = [unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD")]
    result = ja.audit_panel([judge, human.assign(rater=np.resize(forms, 20))])
    assert len(result.raters) == 2 and forms[0] in result.html()


@pytest.mark.parametrize("column", ["rater", "dimension"])
def test_names_that_differ_only_in_case_are_an_error_that_shows_both(column):
    judge = agreeing([f"q{number}" for number in range(20)])[0]
    with pytest.raises(ja.InputError, match=r"(?=.*'GPT')(?=.*'gpt')"):
        ja.read_ratings(judge.assign(**{column: np.resize(["GPT", "gpt"], 20)}))


def shares(odd):
    scores = np.random.default_rng(0).random(80).round(2)
    scores[1] = odd
    pd.DataFrame({"item": range(80), "rater": "judge", "score": scores}).to_csv("ratings.csv", index=False)
    return "ratings.csv"


@pytest.mark.parametrize("odd", [-1.5, -0.7, 7.5])
def test_one_score_far_outside_the_rest_names_its_row(odd):
    with pytest.raises(ja.InputError, match=rf"row 3.*{odd}"):
        ja.read_ratings(shares(odd))


@pytest.mark.parametrize("scale", [None, "0-1"])
@pytest.mark.parametrize(("odd", "read"), [(1.0000000000000002, 1), (-1e-9, 0)])
def test_a_rounding_error_past_the_scales_end_is_that_end(odd, read, scale):
    assert ja.read_ratings(shares(odd), scale)["score"][1] == read


@pytest.mark.parametrize("label", ["both_bad", "Both bad", "tie (bothbad)", "both are bad"])
def test_both_bad_is_a_tie(label):
    pair = {"pair": "p", "prompt": "?", "response_a": "One.", "response_b": "Two.", "label": label}
    assert ja.read_pairs(pd.DataFrame([pair]))["label"].tolist() == ["tie"]


def test_most_votes_for_both_bad_make_a_tie(tmp_path):
    def vote(person, choice):
        result = {"from_name": "better", "to_name": "prompt", "type": "choices", "value": {"choices": [choice]}}
        return {"completed_by": person, "result": [result]}

    texts = {"prompt": "Can I return a lamp?", "answer1": "No.", "answer2": "Maybe."}
    task = {"id": 1, "data": texts, "annotations": [vote(1, "A"), vote(2, "Both bad"), vote(3, "Both bad")]}
    (tmp_path / "export.json").write_text(json.dumps([task]))
    assert ja.import_tables("label-studio", "export.json").tables["pairs"]["label"].tolist() == ["tie"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "idle"),
    [
        ("compare pairs.jsonl --model m --out v.csv --workers 2", "--workers"),
        ("route apply router.json pairs.jsonl --verdicts verdicts.csv --out d.csv --workers 2", "--workers"),
        ("route apply router.json pairs.jsonl --verdicts verdicts.csv --out d.csv --temperature 1", "--temperature"),
        ("route fit verdicts.csv --pairs pairs.jsonl --out r.json --tolerance 0.01 --budget 3", "--budget"),
        ("audit-pairs verdicts.csv --pairs pairs.jsonl --out audit --sheet One", "--sheet"),
        ("audit-pairs verdicts.csv --pairs pairs.jsonl --out audit --human ana", "--human"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, idle, cli):
    pairs, verdicts = simulate_pairs(30)
    ja.write_table(pairs, "pairs.jsonl")
    ja.write_table(verdicts, "verdicts.csv")
    ja.fit_router(verdicts, pairs=pairs).save("router.json")
    run = cli(*command.split())
    assert run.status == 2 and idle in run.err


@pytest.mark.slow
def test_the_seed_moves_the_intervals_of_both_audits():
    pairs, verdicts = simulate_pairs(200)
    judge, human = agreeing([f"q{number}" for number in range(200)])
    human["score"] = (human["score"] + np.random.default_rng(0).integers(-1, 2, 200)).clip(1, 5)
    for audit in (
        lambda seed: ja.audit_pairs(verdicts, pairs, seed=seed).judges,
        lambda seed: ja.audit_panel([judge, human], seed=seed).statuses,
    ):
        assert audit(7).equals(audit(7)) and not audit(7).equals(audit(0))


@pytest.mark.slow
def test_escape_codes_in_a_name_never_reach_the_terminal(cli):
    judge, human = agreeing([f"q{number}" for number in range(20)])
    judge["rater"] = "\x1b[2J\x1b]0;title\x07gpt"
    pd.concat([judge, human]).to_csv("ratings.csv", index=False)
    for extra in ((), ("--human", "nobody"), ("--gate-judge", "nobody")):
        run = cli("audit", "ratings.csv", "--out", "audit", *extra)
        assert "gpt" in run.out + run.err and not set("\x1b\x07") & set(run.out + run.err)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", ["José", "Françoise", "Müller"]), ("cp1251", ["Наталья", "Дмитрий"]), ("utf-16", ["José", "語"])],
)
def test_a_run_says_which_encoding_it_took_unless_that_is_unicode(encoding, names, cli):
    judge, human = agreeing([f"q{number}" for number in range(12)])
    pd.concat([judge, *(human.assign(rater=name) for name in names)]).to_csv("r.csv", index=False, encoding=encoding)
    assert set(ja.read_ratings("r.csv")["rater"]) == {"judge", *names}
    said = cli("audit", "r.csv", "--out", "audit").err
    assert (encoding[-4:] in said) == encoding.startswith("cp")


def test_a_subset_in_two_letter_cases_is_one_subset():
    pairs = simulate_pairs(4)[0].assign(subset=["Yelp", "yelp", None, "Other"])
    assert ja.read_pairs(pairs)["subset"].fillna("").tolist() == ["Yelp", "Yelp", "", "Other"]


def test_models_that_differ_only_in_case_are_two_only_where_both_answered_an_item(caplog):
    responses = pd.DataFrame({"model": ["org/Zyte", "org/zyte"], "item": "q1", "score": [0, 1]})
    assert ja.read_responses(responses)["model"].nunique() == 2 and "taken as two models" in caplog.text
    with pytest.raises(ja.InputError, match="is also written"):
        ja.read_responses(responses.assign(item=["q1", "q2"]))
