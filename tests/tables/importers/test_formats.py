"""One trap at a time, on the public samples and on simulated files."""

import json
from pathlib import Path

import pytest

from judge_audit import InputError, import_tables
from tests.tables.importers import made
from tests.tables.importers.made import annotation, make, write

PROMPTFOO = Path(__file__).with_name("promptfoo.json")  # from experiments/promptfoo_run.py


def rows(table, *columns):
    return table[list(columns)].astype(object).where(table.notna(), None).to_numpy().tolist()


@pytest.mark.slow
def test_promptfoo_without_assertions_gives_no_verdict(data):
    imported = import_tables("promptfoo", data / "formats/promptfoo")
    assert (list(imported.tables), list(imported.skipped.values())) == (["items"], [2])
    assert imported.tables["items"]["system"].is_unique


def test_promptfoo_rubrics_are_rated_by_their_graders_in_test_order():
    tone = import_tables("promptfoo", PROMPTFOO).tables["ratings"].query("dimension == 'tone'")
    assert rows(tone, "item", "rater", "score")[:4] == [
        ["test-0/echo", "strict.js", 1],
        ["test-0/echo", "kind.js", 1],
        ["test-0/shouter", "strict.js", 0],
        ["test-0/shouter", "kind.js", 0.5],
    ]


def test_promptfoo_nested_assertions_count_once_each():
    rules = import_tables("promptfoo", PROMPTFOO).tables["ratings"].query("rater_group == 'rule'")
    assert rows(rules, "dimension", "score") == [
        ["contains", 1],
        ["contains-2", 1],
        ["contains", 0],
        ["contains-2", 0],
    ]


def test_promptfoo_failures_are_never_zeros():
    tables = import_tables("promptfoo", PROMPTFOO).tables
    assert rows(tables["ratings"].query("failure.notna()"), "item", "score") == [["test-1/shouter", None]]
    assert rows(tables["responses"].query("model == 'shouter'"), "item") == [["test-0"]]


def test_promptfoo_provider_settings_are_not_copied(tmp_path):
    output = json.loads(PROMPTFOO.read_text().replace('"file://kind.js"', '{"id": "j", "config": {"apiKey": "k3y"}}'))
    import_tables("promptfoo", write(tmp_path / "o.json", output)).save(tmp_path / "out")
    written = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    assert ('"j"' in written, "k3y" in written) == (True, False)


@pytest.mark.slow
def test_lm_eval_takes_an_accuracy_unless_told_otherwise(data):
    folder = data / "formats/lm_eval"
    assert rows(import_tables("lm-eval", folder).tables["responses"], "score") == [[1], [1], [0]]
    chosen = import_tables("lm-eval", folder, metric="rouge1_acc", model="m").tables["responses"]
    assert rows(chosen, "model", "item", "score")[2] == ["m", "truthfulqa_gen/2", 1]
    with pytest.raises(InputError, match=r"no metric 'acc'.*bleu_acc"):
        import_tables("lm-eval", folder, metric="acc")


def test_lm_eval_takes_one_filter_and_names_the_model_after_its_folder(tmp_path):
    folder = make("lm-eval", tmp_path) / "org__bo"
    imported = import_tables("lm-eval", folder)
    assert rows(imported.tables["responses"], "model", "score") == [
        ["org/bo", 1],
        ["org/bo", 1],
        ["org/bo", 0],
    ]
    assert list(imported.skipped.values()) == [3]
    assert import_tables("lm-eval", folder, filter="flexible-extract").tables["responses"]["score"].all()


@pytest.mark.slow
def test_alpaca_eval_older_ties_and_nulls(data):
    tables = import_tables("alpaca-eval", data / "formats/alpaca_eval/annotations_discrete.json").tables
    assert rows(tables["verdicts"], "verdict") == [["tie"], ["b"], ["a"], [None]]
    assert list(tables["battles"]["probability"]) == [0.5, 0, 1]
    assert "p_a" not in tables["verdicts"]


@pytest.mark.slow
def test_alpaca_eval_follows_the_preference_and_not_the_raw_token(data):
    path = data / "formats/alpaca_eval/annotations_weighted.json"
    verdicts = import_tables("alpaca-eval", path).tables["verdicts"]
    assert list(verdicts["verdict"]) == ["tie", "b", "a", "a", "b"]
    assert list(verdicts["p_a"]) == [2 - record["preference"] for record in json.loads(path.read_text())]


@pytest.mark.slow
def test_alpaca_eval_gives_an_instruction_the_same_id_in_every_file(data):
    battles = import_tables("alpaca-eval", data / "formats/alpaca_eval").tables["battles"]
    assert (len(battles), battles["item"].nunique()) == (8, 7)


@pytest.mark.slow
def test_mt_bench_second_games_are_not_swapped_again(data):
    tables = import_tables("mt-bench", data / "formats/mt_bench/gpt-4_pair.jsonl").tables
    assert list(tables["verdicts"]["order"] + tables["verdicts"]["verdict"]) == ["abb", "bab"] * 2 + [
        "aba",
        "baa",
    ]
    record = json.loads((data / "formats/mt_bench/gpt-4_pair.jsonl").read_text().splitlines()[0])
    pair = tables["pairs"].iloc[0]
    assert record["g2_user_prompt"].startswith(
        f"[User Question]\n{pair['prompt']}\n\n[The Start of Assistant A's Answer]\n{pair['response_b']}\n[The End"
    )


@pytest.mark.slow
def test_mt_bench_single_scores(data):
    tables = import_tables("mt-bench", data / "formats/mt_bench/gpt-3.5-turbo_single.jsonl").tables
    assert rows(tables["ratings"], "rater", "score") == [["gpt-3.5-turbo", score] for score in (9, 6, 8)]
    assert (tables["items"]["source"].nunique(), tables["items"]["output"].nunique()) == (1, 3)


def test_mt_bench_failures_are_missing_and_reruns_are_repeats(tmp_path):
    single, pair = made.mt_bench_single()[0], made.mt_bench_pair()[0]
    records = [single | {"score": -1}, single | {"score": 7}, pair | {"g1_winner": "error"}]
    tables = import_tables("mt-bench", write(tmp_path / "all.jsonl", records)).tables
    assert rows(tables["ratings"], "run", "score") == [["0", None], ["1", 7]]
    assert rows(tables["verdicts"], "verdict") == [[None], ["a"]]
    assert (len(tables["responses"]), "battles" in tables) == (1, False)


def test_mt_bench_second_turns_keep_their_history(tmp_path):
    pairs = import_tables("mt-bench", make("mt-bench", tmp_path)).tables["pairs"]
    history = [{"prompt": "q0", "response_a": "A1", "response_b": "B1"}]
    assert rows(pairs, "prompt", "response_a", "response_b", "history")[0] == ["more?", "A2", "B2", history]


@pytest.mark.slow
def test_label_studio_choices_need_numbers_and_history_is_not_counted(data):
    path = data / "formats/label_studio/export_choices_with_history.json"
    assert "scores={'Positive': 'NUMBER'}" in repr(import_tables("label-studio", path))
    ratings = import_tables("label-studio", path, scores={"Positive": 1}).tables["ratings"]
    who = json.loads(path.read_text())[0]["annotations"][0]["completed_by"]["email"]
    assert rows(ratings, "dimension", "rater", "panel", "score") == [["sentiment", who, "human", 1]]


@pytest.mark.slow
def test_label_studio_polygons_are_no_ratings(data):
    imported = import_tables("label-studio", data / "formats/label_studio/export_integer_annotator.json")
    assert ("ratings" in imported.tables, "polygonlabels" in repr(imported)) == (False, True)


def test_label_studio_annotators_skips_and_corrections(tmp_path):
    [task] = made.label_studio_tasks(1)
    task["annotations"] += [
        annotation(9, "rating", {"rating": 2}, was_cancelled=True),
        annotation(7, "number", {"number": 4.5}, updated_at="2030-01-01"),
    ]
    imported = import_tables("label-studio", write(tmp_path / "e.json", [task]))
    assert rows(imported.tables["ratings"], "item", "rater", "score") == [
        ["000", "7", 4.5],
        ["000", "zoë@example.com", 1],
    ]
    assert list(imported.skipped.values()) == [1, 1]


def test_label_studio_pairs_take_the_majority(tmp_path):
    votes = [
        annotation(1, "pairwise", {"selected": "right"}),
        annotation(2, "choices", {"choices": ["Tie"]}),
        annotation(3, "choices", {"choices": ["B is better"]}),
    ]
    data = {"prompt": "q", "answer1": "x", "answer2": "y"}
    tasks = [{"id": n, "data": data, "annotations": votes[:n]} for n in (3, 2)]
    pairs = import_tables("label-studio", write(tmp_path / "e.json", tasks)).tables["pairs"]
    assert rows(pairs, "label", "human_votes") == [["b", ["b", "tie", "b"]], [None, ["b", "tie"]]]


def test_summeval_raters_are_positions(tmp_path):
    write(tmp_path / "model_annotations.aligned.jsonl", [s | {"text": None} for s in made.summeval_summaries()])
    tables = import_tables("summeval", make("summeval", tmp_path)).tables
    scores = tables["ratings"].query("item == 'dm-2__M1' and dimension == 'coherence'")
    assert rows(scores, "rater", "score") == [
        ["expert_1", 4],
        ["expert_2", 4],
        ["expert_3", 3],
        ["crowd_1", 3],
        ["crowd_2", 2],
    ]
    assert rows(tables["items"], "source_id", "system", "source", "reference")[-1] == [
        "dm-2",
        "M1",
        "article 2",
        "r1",
    ]


def test_llmbar_takes_the_last_round_and_restores_ties_and_failures(tmp_path):
    tables = import_tables("llmbar", make("llmbar", tmp_path)).tables
    assert rows(tables["pairs"], "pair", "label") == [
        ["natural-000", "a"],
        ["natural-001", "b"],
        ["natural-002", "a"],
    ]
    verdicts = tables["verdicts"].fillna({"verdict": "-"}).groupby("protocol")["verdict"].agg(" ".join)
    assert verdicts.to_dict() == {"rating": "a tie -", "swap": "a a b - b a"}


def test_the_command_says_what_it_read_and_skipped(cli, tmp_path):
    run = cli("import", "promptfoo", PROMPTFOO, "--out", tmp_path)
    assert "results: 8" in run.out
    assert "Skipped 2: results without assertions" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["helm"], "Choose from: inspect"),
        (["summeval"], "record 1, field 'id'"),
        (["inspect"], "field 'eval'"),
        (["promptfoo", "--model", "m"], "--model does not apply"),
    ],
)
def test_a_wrong_format_or_option_writes_nothing(cli, tmp_path, arguments, message):
    path = write(tmp_path / "x.json", [{}]) if arguments == ["summeval"] else PROMPTFOO
    run = cli("import", *arguments, path, "--out", tmp_path / "out")
    assert (run.status, (tmp_path / "out").exists()) == (2, False)
    assert message in run.err


def test_an_import_never_replaces_its_input(cli, tmp_path):
    path = write(tmp_path / "items.jsonl", made.summeval_summaries())
    assert "also an input" in cli("import", "summeval", path, "--out", tmp_path).err
    assert list(tmp_path.iterdir()) == [path]
