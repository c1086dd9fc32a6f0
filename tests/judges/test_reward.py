"""Reward models, classifiers and scoring functions as judges."""

import itertools

import pandas as pd
import pytest

import judge_audit as ja

RESPONSES = [
    "Paris is the capital of France.",
    "Bananas are yellow.",
    "France has many cities, and Paris is one.",
    "No.",
]


@pytest.fixture
def tournament():
    both = list(itertools.combinations(RESPONSES, 2))
    table = pd.DataFrame(both, columns=["response_a", "response_b"])
    return table.assign(pair=range(len(both)), prompt="What is the capital of France?")


def test_a_function_scores_each_response_once_however_many_pairs_it_is_in(tournament):
    seen = []
    judged = ja.compare(tournament, lambda request, response: seen.append((request, response)) or len(response))
    assert sorted(seen) == [(tournament["prompt"][0], response) for response in sorted(RESPONSES)]
    row = judged.table.iloc[1]
    assert row[["protocol", "order", "blind", "verdict", "score_a", "score_b"]].tolist() == [
        "reward",
        "both",
        1,
        "b",
        31,
        41,
    ]


def test_a_reward_model_and_a_prompted_one_share_a_panel(items, pairs):
    judges = [ja.Judge.from_function(len, "length", reward=True), lambda prompt: {"A": 0.9, "4": 0.9}]
    table = ja.compare(pairs[:1], judges, protocols=["direct", "stepwise"]).table
    assert table["protocol"].tolist() == ["reward", "direct", "direct", "stepwise", "stepwise"]
    assert ja.rate(items[:1], judges, "fluency").table[["dimension", "score"]].values.tolist() == [
        ["fluency", 32],
        ["fluency", 4],
    ]


@pytest.mark.parametrize("score", [float("nan"), float("inf"), None])
def test_a_score_that_is_no_number_is_no_verdict(score, pairs):
    assert ja.compare(pairs, lambda request, response: score).table["failure"].str.startswith("no verdict").all()


def test_recorded_scores_need_no_verdict(tmp_path):
    (tmp_path / "v.csv").write_text("pair,backbone,score_a,score_b\n1,rm,2.5,-1\n2,rm,0,3\n3,rm,1,1\n4,rm,,2\n")
    assert ja.read_verdicts(tmp_path / "v.csv")["verdict"].fillna("").tolist() == ["a", "b", "tie", ""]
    given = pd.DataFrame({"pair": [1, 2, 3], "backbone": "j", "score_a": 1, "score_b": 2, "verdict": ["a", None, None]})
    assert ja.read_verdicts(given.assign(failure=[None, None, "x"]))["verdict"].fillna("").tolist() == ["a", "b", ""]


def test_the_shipped_recipe_names_a_reward_model():
    from judge_audit.routing.recipe import Recipe

    (judge,) = Recipe.load("reward-8b").judges
    assert (judge.protocol, judge.blind, judge.model.reward) == ("reward", True, True)


@pytest.mark.slow
def test_a_real_classifier_equals_its_plain_forward_pass(small_classifier, tournament):
    import transformers

    long = tournament[:1].assign(pair=9, response_a="word " * 600)
    judged = ja.compare(pd.concat([tournament, long]), small_classifier, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_classifier)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(small_classifier)
    plain = {r: model(**tokenizer(tournament["prompt"][0], r, return_tensors="pt")).logits.item() for r in RESPONSES}
    assert judged.table["score_b"][:6].tolist() == pytest.approx(tournament["response_b"].map(plain).tolist(), abs=1e-3)
    assert judged.spent.calls == 4
    assert judged.table["failure"][6].startswith("too long")


@pytest.fixture(scope="module")
def chat_classifier(small_model, tmp_path_factory):
    """A tiny random classifier with a chat template, as reward models have."""
    import transformers

    folder, tokenizer = tmp_path_factory.mktemp("classifier"), transformers.AutoTokenizer.from_pretrained(small_model)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    names = {"id2label": {0: "unsafe", 1: "safe"}, "pad_token_id": tokenizer.pad_token_id, "initializer_range": 0.3}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes, **names)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder), model, tokenizer


@pytest.mark.slow
def test_a_chat_classifier_reads_the_conversation_and_names_its_classes(chat_classifier, pairs, items):
    folder, model, tokenizer = chat_classifier
    history = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    with pytest.raises(ja.InputError, match=r"unsafe, safe\. Name the good one"):
        ja.compare(pairs, folder)
    table = ja.compare(pairs.assign(history=[history] * 2), folder, dtype="float32", options={"label": "safe"}).table
    for pair, found in zip(pairs.itertuples(), table["score_a"], strict=True):
        chat = [*history, {"role": "user", "content": pair.prompt}, {"role": "assistant", "content": pair.response_a}]
        unsafe, safe = model(**tokenizer.apply_chat_template(chat, return_tensors="pt")).logits[0].tolist()
        assert found == pytest.approx(safe - unsafe, abs=1e-3)
    rated = ja.rate(items, folder).table
    assert rated["score"].tolist() == ["safe" if p > 0.5 else "unsafe" for p in rated["p_safe"]]
    assert ja.rate(items, folder, options={"label": "safe"}).table["score"].tolist() == pytest.approx(
        rated["p_safe"].tolist()
    )


@pytest.mark.slow
def test_a_language_model_is_not_given_a_random_scoring_head(small_model, pairs):
    with pytest.raises(ja.InputError, match="not trained to score responses"):
        ja.compare(pairs, small_model, protocols="reward")
