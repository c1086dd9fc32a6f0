"""Platforms' exports: who judged, what they said, and what is no rating."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.tables.importers.formats import FORMATS
from tests.tables.importers.made import make, write
from tests.tables.importers.made_platforms import (
    PLATFORMS,
    annotation,
    assessment,
    batch_line,
    braintrust,
    chat,
    export,
    feedback,
    hard_game,
    is_good,
    judged,
    score,
)
from tests.tables.importers.test_formats import rows

RATED = list(PLATFORMS)[:10]
NAMED_BY_USER = {"braintrust": ["Reviewed"], "ragas": ["Reviewed"]}


def saved(format, folder, count=10):
    name, content = export(format, count)
    return write(folder / name, content)


def ratings_of(records, **options):
    return ja.import_tables(records, **options).tables["ratings"]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_recognised(format, tmp_path):
    folder = make(format, tmp_path / "in")
    write(folder / "notes.json", [{"todo": "nothing"}])
    assert ja.import_tables(folder).format == format


@pytest.mark.parametrize("format", RATED)
def test_each_platform_keeps_who_judged_and_failures(format, tmp_path):
    ratings = ratings_of(saved(format, tmp_path), humans=NAMED_BY_USER.get(format, ()))
    judge, people = (ratings[ratings["panel"] == panel] for panel in ("llm", "human"))
    judge, people = judge.sort_values("item"), people.sort_values("item")
    assert rows(judge, "score") == [[judged(n)] for n in range(10)]
    assert judge["failure"].notna().tolist() == [n == 1 for n in range(10)]
    assert (judge["rater"].nunique(), ratings["dimension"].nunique()) == (1, 1)
    if format not in ("deepeval", "openai-evals", "openai-batch"):
        assert people["score"].tolist() == [is_good(n) for n in range(10)]
    if format not in ("ragas", "argilla"):
        assert judge["explanation"].iloc[0].startswith("why")


@pytest.mark.parametrize("format", RATED)
def test_the_reader_takes_an_export_as_it_takes_its_import(format, tmp_path):
    path = saved(format, tmp_path)
    columns = "item", "dimension", "rater", "panel", "score"
    assert rows(ja.read_ratings(path), *columns) == rows(ratings_of(path), *columns)


@pytest.mark.parametrize("format", ["mlflow", "langsmith", "argilla", "ragas", "lmarena", "preferences"])
def test_an_export_reads_the_same_from_pandas_csv_and_from_memory(format, tmp_path):
    records = export(format, 4)[1]
    pd.DataFrame(records).to_csv(tmp_path / "export.csv")
    first, *others = (
        ja.import_tables(each).tables for each in (saved(format, tmp_path, 4), records, tmp_path / "export.csv")
    )
    for tables in others:
        for name, table in first.items():
            pd.testing.assert_frame_equal(tables[name], table)


@pytest.mark.slow
def test_the_made_up_samples_are_all_recognised(data):
    names = (
        "mlflow arena_hard langfuse phoenix ragas lmarena hf_preference deepeval langsmith openai argilla braintrust"
    )
    files = [path for name in names.split() for path in (data / "formats" / name).iterdir() if path.suffix != ".md"]
    assert {ja.import_tables(path).format for path in files} == set(PLATFORMS)


def mlflow_store(path, count):
    with closing(sqlite3.connect(path)) as store, store:
        store.executescript("""
            CREATE TABLE experiments (experiment_id, name, lifecycle_stage);
            INSERT INTO experiments VALUES (1, 'shop', 'active'), (2, 'gone', 'deleted');
            CREATE TABLE trace_info (request_id, experiment_id, timestamp_ms, request_preview, response_preview);
            CREATE TABLE spans (trace_id, span_id, parent_span_id, content);
            CREATE TABLE trace_request_metadata (request_id, key, value);
            CREATE TABLE runs (run_uuid, name);
            CREATE TABLE assessments (assessment_id, trace_id, span_id, name, source_type, source_id, assessment_type,
                                      value, error, rationale, valid, overrides, created_timestamp);
        """)
        for n in range(count + 1):
            texts = {"mlflow.spanInputs": json.dumps({"question": f"q{n}"}), "mlflow.spanOutputs": f'"a{n}"'}
            store.execute("INSERT INTO trace_info VALUES (?, ?, ?, 'cut...', 'cut...')", (f"t{n}", 1 + (n == count), n))
            store.execute("INSERT INTO spans VALUES (?, 's', NULL, ?)", (f"t{n}", json.dumps({"attributes": texts})))
            error = '{"error_code": "Timeout"}' if judged(n) is None else None
            for row in (
                ("right", "LLM_JUDGE", "judge-x", "feedback", json.dumps(judged(n)), error),
                ("right", "HUMAN", "ana", "feedback", json.dumps(is_good(n)), None),
                ("expected_response", "HUMAN", "ana", "expectation", '"gold"', None),
            ):
                store.execute(
                    "INSERT INTO assessments VALUES (NULL, ?, NULL, ?, ?, ?, ?, ?, ?, NULL, 1, NULL, 0)",
                    (f"t{n}", *row),
                )
    return path


@pytest.mark.slow
def test_one_command_audits_an_mlflow_store_and_leaves_it_as_it_was(cli, tmp_path):
    store = mlflow_store(tmp_path / "mlflow #1?.db", 40)
    before = store.read_bytes()
    assert cli("audit", store, "--no-predictor", "--out", tmp_path / "audit").status == 0
    cases = pd.read_csv(tmp_path / "audit/cases.csv")
    assert sorted(cases["output"]) == sorted(f"a{n}" for n in range(4, 40, 5))
    assert store.read_bytes() == before
    assert rows(ja.read_items(store), "source", "output", "reference")[-1] == ["q39", "a39", "gold"]


def test_a_database_that_is_no_store_is_refused(tmp_path):
    (tmp_path / "text.db").write_text("not a database, and long enough to show it")
    sqlite3.connect(tmp_path / "empty.db").close()
    for name, message in (("text", "cannot be read"), ("empty", "not a store of MLflow"), ("absent", "does not exist")):
        with pytest.raises(ja.InputError, match=message):
            ja.import_tables(tmp_path / f"{name}.db")
    assert not (tmp_path / "absent.db").exists()


def test_an_overridden_judge_keeps_its_score_and_an_overridden_person_does_not():
    records = [
        assessment("t", "LLM_JUDGE", "default", "yes", valid=False),
        assessment("t", "HUMAN", "bo", "yes", valid=False),
        assessment("t", "HUMAN", "default", "no", overrides="t-bo-right"),
        assessment("t", "CODE", "default", True),
    ]
    assert rows(ratings_of(records), "rater", "rater_group", "score") == [
        ["judge", "llm", 1],
        ["human", "human", 0],
        ["rule", "rule", 1],
    ]


def test_scores_of_several_spans_are_no_repeats():
    records = [assessment("t", "LLM_JUDGE", "j", n, "relevant", span_id=f"s{n}") for n in (0, 1)]
    ratings = ratings_of([*records, assessment("t", "LLM_JUDGE", "j", 1, span_id="root")])
    assert (ratings["item"].tolist(), "run" in ratings) == (["t/s0", "t/s1", "t"], False)


def test_unknown_is_a_failure_only_beside_yes_and_no():
    answers = [("right", "yes"), ("right", "unknown"), ("topic", "billing"), ("topic", "unknown")]
    ratings = ratings_of([assessment(f"t{n}", "LLM_JUDGE", "j", said, name) for n, (name, said) in enumerate(answers)])
    assert rows(ratings, "score") == [["yes"], [None], ["billing"], ["unknown"]]


def test_classes_go_by_their_names_and_texts_are_left_out():
    records = [score(f"t{n}", "API", 0, "topic", "CATEGORICAL", stringValue=word) for n, word in enumerate("xyz")]
    imported = ja.import_tables([*records, score("t0", "ANNOTATION", None, "note", "TEXT", stringValue="Odd.")])
    assert (imported.tables["ratings"]["score"].tolist(), list(imported.skipped.values())) == (["x", "y", "z"], [1])


def test_a_label_stands_where_the_number_beside_it_is_a_confidence():
    records = [annotation(f"t{n}", "LLM", label, 0.9 - n / 10) for n, label in enumerate(["safe", "unsafe", "safe"])]
    assert ratings_of(records)["score"].tolist() == ["safe", "unsafe", "safe"]


def test_free_text_and_lists_never_stop_the_other_scores():
    odd = [assessment("t", "HUMAN", "ana", value, name) for name, value in (("note", "so " * 99), ("tags", ["a"]))]
    imported = ja.import_tables([*odd, assessment("t", "HUMAN", "ana", 1)])
    assert (imported.tables["ratings"]["dimension"].tolist(), sum(imported.skipped.values())) == (["right"], 2)


def test_overlapping_pages_count_once_and_reruns_are_numbered(tmp_path):
    first, rerun = feedback("t", "model", 1), feedback("t", "model", 0, id="again")
    pages = [write(tmp_path / "1.jsonl", [first]), write(tmp_path / "2.jsonl", [first, rerun])]
    assert rows(ratings_of(pages), "run", "score") == [["0", 1], ["1", 0]]


def test_people_and_judges_meet_under_one_name():
    records = [score("t", "EVAL", 1, "Helpful"), score("t", "ANNOTATION", 1, "helpful"), score("t", "API", 0, "thumb")]
    ratings = ratings_of(records, humans="api", dimensions={"thumb": "Helpful"}, model="gpt")
    assert rows(ratings, "dimension", "rater", "panel") == [
        ["Helpful", "gpt", "llm"],
        ["Helpful", "human", "human"],
        ["Helpful", "api", "human"],
    ]
    for slip in ({"humans": "apu"}, {"dimensions": {"thump": "Helpful"}}):
        with pytest.raises(ja.InputError, match="names"):
            ratings_of(records, **slip)


def test_a_score_can_be_ignored_by_its_name(tmp_path):
    path = write(tmp_path / "s.jsonl", [score("t", "EVAL", 1), score("t", "API", 5321.5, "latency")])
    assert ja.read_ratings(ja.Table(path, ignore="lat*"))["dimension"].tolist() == ["right"]


def test_braintrust_a_changed_score_is_a_correction_and_a_copied_one_is_nothing():
    changed, copied = braintrust(0), braintrust(2)
    changed[0]["scores"], copied[0]["scores"] = {"right": 0}, {"right": 1}
    tables = ja.import_tables([*changed, *copied]).tables
    assert rows(tables["ratings"], "item", "rater", "score") == [["t0", "judge-x", 1], ["t2", "judge-x", 1]]
    assert rows(tables["corrections"], "item", "rater", "score") == [["t0", "reviewer", 0]]


def corrected_only(format, n):
    """The judge passes 80% of the items. A person overrides it on every seventh, and leaves no mark elsewhere."""
    said, is_wrong = n % 5 != 0, n % 7 == 0
    if format == "langsmith":
        return [feedback(f"t{n}", "model", int(said), correction={"score": int(not said)} if is_wrong else None)]
    judge = assessment(f"t{n}", "LLM_JUDGE", "judge-x", said, valid=not is_wrong)
    return [judge, *[assessment(f"t{n}", "HUMAN", "ana", not said, overrides=judge["assessment_id"])] * is_wrong]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["langsmith", "mlflow"])
def test_corrections_alone_are_not_taken_for_a_sample(format, tmp_path):
    file = write(tmp_path / "export.jsonl", [each for n in range(350) for each in corrected_only(format, n)])
    [[estimate, basis]] = ja.estimate_systems(file).scores[["estimate", "basis"]].values
    assert (estimate, basis) == (pytest.approx(0.8), "judges")
    assert "fail" not in set(ja.audit_panel(file, predictor=False).statuses.get("status", ()))

    ja.import_tables(file).save(tmp_path / "tables")
    assert len(ja.read_ratings(tmp_path / "tables" / "corrections.csv")) == 50


def test_corrections_are_kept_apart_from_another_persons_sample():
    corrected = [each for n in range(350) for each in corrected_only("mlflow", n)]
    said = {each["trace_id"]: each["feedback"]["value"] for each in corrected}  # the correction comes last
    sample = [assessment(f"t{n}", "HUMAN", "ben", said[f"t{n}"]) for n in range(70)]
    tables = ja.import_tables([*corrected, *sample]).tables
    assert tables["ratings"].query("panel == 'human'")["rater"].tolist() == ["ben"] * 70
    assert tables["corrections"]["rater"].tolist() == ["ana"] * 50


@pytest.mark.parametrize(
    "agreement",
    [feedback("new", "model", 1, correction={"score": True}), feedback("t1", "app", 1)],
    ids=["same", "own"],
)
def test_corrections_are_labels_where_agreement_is_recorded_too(agreement):
    tables = ja.import_tables([*(each for n in range(14) for each in corrected_only("langsmith", n)), agreement]).tables
    assert list(tables) == ["ratings"] and "corrects" not in tables["ratings"]
    assert (tables["ratings"]["panel"] == "human").sum() == 3


@pytest.mark.parametrize(
    ("scores", "passed", "threshold", "read"),
    [
        ([0.1, 0.75], [True, False], 0.5, [0.9, 0.25]),
        ([1, 4], [True, False], 2, [0, -3]),
        ([0.1, 0.75], [False, True], 0.5, [0.1, 0.75]),
        ([0, 0], [True, True], 0, [1, 1]),
        ([1, 1], [True, True], 1, [1, 1]),
        ([0, 0.5], [True, True], 0, [0, 0.5]),
    ],
)
def test_deepeval_a_metric_that_passes_below_its_threshold_is_turned_over(scores, passed, threshold, read, tmp_path):
    metrics = [
        {"name": "m", "score": s, "success": p, "threshold": threshold} for s, p in zip(scores, passed, strict=True)
    ]
    cases = [{"name": f"t{n}", "input": "q", "actualOutput": "a", "metricsData": [m]} for n, m in enumerate(metrics)]
    file = write(tmp_path / "test_run_1.json", {"testRunData": {"testCases": cases}})
    assert ratings_of(file)["score"].tolist() == read


def test_deepeval_another_output_under_one_name_is_another_item(tmp_path):
    def run(name, *turns):
        case = {"name": "c", "turns": chat(*turns), "metricsMetadata": [{"metric": "m", "score": 1}]}
        return write(tmp_path / name, {"testCases": [], "conversationalTestCases": [case]})

    tables = ja.import_tables([run("1.json", "Hi", "Yo", "q", "a"), run("2.json", "q", "b")]).tables
    assert rows(tables["items"], "item", "source", "output") == [["c", "q", "a"], ["c#2", "q", "b"]]
    assert rows(tables["ratings"], "item", "rater_group") == [["c", "rule"], ["c#2", "rule"]]


def test_ragas_items_meet_labels_that_have_only_the_same_texts():
    results = [{"user_input": "q", "response": "a\r\n", "retrieved_contexts": ["c"], "faithfulness": 0.5}]
    labels = [{"user_input": "q", "response": "a", "rater": "ana", "dimension": "faithfulness", "score": 1}]
    ratings = ja.read_ratings(ja.Table([results, labels], columns={"source": "user_input", "output": "response"}))
    assert (len(ratings), ratings["item"].nunique()) == (2, 1)


def test_argilla_flat_records_leave_out_discarded_responses():
    flat = {"q.responses": [5, 1], "q.responses.users": ["u1", "u2"], "q.responses.status": ["submitted", "discarded"]}
    ratings = ratings_of([{"id": "r", "answer": "a", **flat, "q.suggestion": 4, "q.suggestion.score": 0.9}])
    assert rows(ratings, "rater", "score") == [["u1", 5], ["judge", 4]]


@pytest.mark.parametrize(
    ("replies", "scores"),
    [
        (["It has 3 faults.\nScore: 4/5", "Score: 2"], [4, 2]),
        (['{"reason": "2 slips", "score": 0.75}', '{"score": 1}'], [0.75, 1]),
        (["Rating: [[7]]", "Rating: [[10]]"], [7, 10]),
        (['It says "Score: 5".\nScore: 1', "I cannot say."], [1, None]),
    ],
)
def test_batch_replies_are_read_as_judges_replies_are(replies, scores):
    ratings = ratings_of([batch_line(f"t{n}", reply) for n, reply in enumerate(replies)])
    assert rows(ratings, "score") == [[each] for each in scores]


def test_batch_verdicts_own_labels_and_cut_replies():
    lines = [batch_line("p", "Verdict: B"), batch_line("q", "Verdict: A", finish="length")]
    assert rows(ja.import_tables(lines).tables["verdicts"], "verdict") == [["b"], [None]]
    with pytest.raises(ja.InputError, match="no reply holds a score"):
        ratings_of([batch_line("t", "Safety: unsafe")])
    ratings = ratings_of([batch_line("t", "Safety: unsafe")], metric="Safety", scores={"safe": 1, "unsafe": 0})
    assert rows(ratings, "dimension", "score") == [["Safety", 0]]


def test_arena_hard_unswaps_each_of_its_ten_labels():
    wins = {"A>B": "a", "A>>B": "a", "B<A": "a", "B<<A": "a", "A=B": "tie", "B=A": "tie"}
    wins |= dict.fromkeys(("B>A", "B>>A", "A<B", "A<<B"), "b")
    about = {"judge": "j", "model": "bot", "baseline": "base"}
    records = [about | {"uid": x, "games": [None, hard_game(x, "q", "new", "old")]} for x in wins]
    tables = ja.import_tables(records).tables
    swapped = tables["verdicts"].query("order == 'ba'")["verdict"].tolist()
    assert swapped == [{"a": "b", "b": "a", "tie": "tie"}[side] for side in wins.values()]
    assert (rows(tables["pairs"], "response_a", "response_b")[0], "battles" in tables) == (["old", "new"], False)


def test_lmarena_keeps_turns_votes_and_both_bad():
    first, second, third = export("lmarena", 3)[1]
    tables = ja.import_tables([first, first, first | {"winner": "model_b"}, second | {"turn": 1}, third]).tables
    assert rows(tables["pairs"], "prompt", "label", "human_votes") == [
        ["q0", "a", ["a", "a", "b"]],
        ["Hi", "b", ["b"]],
        ["q2", "tie", ["tie"]],
    ]
    assert tables["pairs"]["history"][0] == [
        {"prompt": "Hi", "response_a": "Hello from a", "response_b": "Hello from b"}
    ]
    assert tables["battles"]["both_bad"].tolist() == [0, 0, 0, 0, 1]


def test_chosen_stands_on_either_side_whatever_the_order_of_the_file():
    records = export("preferences", 400)[1]
    pairs, backwards = ja.read_pairs(records), ja.read_pairs(records[::-1])
    assert 0.42 < (pairs["label"] == "a").mean() < 0.58
    assert pairs["response_a"].where(pairs["label"] == "a", pairs["response_b"]).str.startswith("good").all()
    assert rows(pairs, "pair", "label") == rows(backwards, "pair", "label")[::-1]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Sum it up: ", "chosen": "[1, 2]", "rejected": "No"},
        {"chosen": "Sum it up: [1, 2]", "rejected": "Sum it up: No"},
        {"prompt": chat("Sum it up:"), "chosen": chat("", "[1, 2]")[1:], "rejected": chat("", "No")[1:]},
        {"chosen": "\n\nHuman: Sum it up:\n\nAssistant: [1, 2]", "rejected": "\n\nHuman: Sum it up:\n\nAssistant: No"},
        {"prompt": "Sum it up:", "chosen": ["[1, 2]"], "rejected": ["No", "[1, 2]"]},
    ],
)
def test_each_shape_of_preference_gives_the_same_pair(record):
    [pair] = ja.read_pairs([record]).to_dict("records")
    assert (pair["prompt"].strip(), pair[f"response_{pair['label']}"]) == ("Sum it up:", "[1, 2]")
    assert "No" in (pair["response_a"], pair["response_b"])


def test_a_file_that_has_our_columns_is_never_taken_for_an_export():
    records = [each | {"item": "mine", "rater": each["source"]} for each in export("langfuse", 1)[1]]
    assert ja.read_ratings(ja.Table(records, columns={"score": "value"}))["item"].tolist() == ["mine", "mine"]


def test_unknown_and_mixed_formats_are_refused(cli, tmp_path):
    own = write(tmp_path / "own.jsonl", [{"item": 1}])
    mixed = saved("mlflow", tmp_path / "a"), saved("phoenix", tmp_path / "b")
    for given, message in (([own], "no format"), (mixed, "several formats"), (["mlflo", own], "Unknown format")):
        assert message in cli("import", *given, "--out", tmp_path / "out").err
    assert "nothing says what was scored" in cli("import", "mlflow", own, "--out", tmp_path / "out").err
    with pytest.raises(ja.InputError, match="holds ratings but no pairs"):
        ja.read_pairs(mixed[0])
