"""The transformers engine against a plain forward pass: on a real model, and on tiny random ones."""

import math
import random
from importlib.util import find_spec

import pytest

import judge_audit as ja
from judge_audit.judges import Judge, Runner
from testbed.judges import rating_prompt
from testbed.machine import need

need(find_spec("torch") and find_spec("transformers"), "the transformers extra")

import torch  # noqa: E402
from transformers import AutoConfig, AutoModelForCausalLM  # noqa: E402

from judge_audit.judges.engines import prefix_tree  # noqa: E402
from judge_audit.judges.engines.torch_model import TorchModel  # noqa: E402

pytestmark = pytest.mark.slow

TINY = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TINY |= {"eos_token_id": [1, 5, 9, 13, 17], "bos_token_id": 1, "pad_token_id": 1, "initializer_range": 0.3}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
SHAPES = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "mistral": GROUPED | {"sliding_window": 7},
    "gemma3_text": GROUPED | {"sliding_window": 7, "layer_types": ["sliding_attention", "full_attention"]},
    "gemma2": GROUPED | {"sliding_window": 7},
    "gpt2": {},
    "bloom": {},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
}


def tiny(kind):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **TINY, **SHAPES[kind])).eval()


def branching(count):
    """Prompts that repeat, extend and branch from one another."""
    draw, prompts = random.Random(0), [(2, 3)]
    for _ in range(count):
        parent = draw.choice(prompts)
        kept = parent[: draw.choice([len(parent), draw.randint(2, len(parent))])]
        prompts.append(kept + tuple(draw.choices(range(2, 50), k=draw.choice([0, 1, 9, 30]))))
    return prompts


def finish(step, jobs):
    results = []
    while len(results) < len(jobs):
        results += step(jobs[len(results) :])
    return results


@pytest.mark.parametrize("kind", SHAPES)
def test_reading_and_writing_equal_the_plain_model(kind, monkeypatch):
    monkeypatch.setattr(prefix_tree, "_KEPT_TOKENS", 100)
    model, plain, prompts = TorchModel(tiny(kind), 1), tiny(kind), branching(90)
    assert (model.tree is None) == (kind in ("bloom", "lfm2"))
    model._step_tokens = 60
    if model.tree:
        model.tree._pass_tokens = 25
    for prompt, found in zip(prompts, finish(model.read, [(p, tuple(range(50))) for p in prompts]), strict=True):
        expected = plain(torch.tensor([prompt])).logits[0, -1].softmax(-1)
        assert [math.exp(logprob) for logprob in found] == pytest.approx(expected.tolist(), abs=1e-4)
    for prompt, (new, _) in zip(prompts, finish(model.write, [(p, 10, 0) for p in prompts[:8]]), strict=False):
        assert new == plain.generate(torch.tensor([prompt]), max_new_tokens=10)[0, len(prompt) :].tolist()


def test_the_cache_does_not_grow_with_the_run(monkeypatch):
    monkeypatch.setattr(prefix_tree, "_KEPT_TOKENS", 200)
    model, draw = TorchModel(tiny("llama"), 1), random.Random(0)
    model._step_tokens = 100
    finish(model.read, [(tuple(draw.choices(range(50), k=25)), (0,)) for _ in range(200)])
    assert model.tree.computed > 4000
    assert max(len(keys) for keys, _ in model.tree._states.values()) < 700


def test_a_sampled_reply_follows_the_model_and_not_its_batch():
    model = TorchModel(tiny("llama"), 1, temperature=0.7)
    jobs = [((2, 3, 4), 1, seed) for seed in range(600)]
    drawn = finish(model.write, jobs)
    assert drawn[20:25] == [model.write([job])[0] for job in jobs[20:25]]
    p, token = (tiny("llama")(torch.tensor([(2, 3, 4)])).logits[0, -1] / 0.7).softmax(-1).max(0)
    assert sum(new == [token] for new, _ in drawn) / 600 == pytest.approx(p.item(), abs=0.06)


@pytest.fixture(scope="module")
def loaded(small_model):
    judge = Judge(model=small_model, engine="transformers", dtype="float32", options={"device": "cpu"})
    with Runner(":memory:") as runner:
        runner.load(judge)
        yield runner, judge, runner._callers[judge].engine


def test_real_ratings_equal_the_plain_forward_pass_and_compute_the_prefix_tree(loaded, items):
    runner, judge, engine = loaded
    rubrics = [ja.Rubric(name=name, question=f"is it {name}?", scale=(1, 10)) for name in ("clear", "true")]
    before = engine.model.tree.computed
    rows = iter(runner.rate(items, judge, rubrics))
    plain, prefixes = AutoModelForCausalLM.from_pretrained(judge.model, dtype="float32"), set()
    for item in items.itertuples():
        for rubric in rubrics:
            chat = [
                {"role": "user", "content": rating_prompt(item._asdict(), rubric)},
                {"role": "assistant", "content": "Score: 1"},
            ]
            ids = engine.tokenizer.apply_chat_template(chat, continue_final_message=True)["input_ids"]
            prefixes |= {tuple(ids[: end + 1]) for end in range(len(ids))}
            with torch.inference_mode():
                first, second = plain(torch.tensor([ids]), logits_to_keep=2).logits[0].softmax(-1)
            digit = [first[engine.tokenizer.convert_tokens_to_ids(str(n))].item() for n in range(10)]
            ten = digit[1] * second[engine.tokenizer.convert_tokens_to_ids("0")].item()
            row = next(rows)
            found = [row[f"p_{n}"] * row["label_mass"] for n in range(1, 11)]
            assert found == pytest.approx([digit[1] - ten, *digit[2:], ten], abs=1e-4)
            assert len(row["revision"]) == 40
    assert engine.model.tree.computed - before <= 1.05 * len(prefixes)


def test_an_over_long_input_fails_with_its_reason_and_the_rest_go_on(loaded, pairs):
    runner, judge, _ = loaded
    rows = runner.compare(pairs.assign(response_a=["word " * 9000, "Red."]), judge, orders=["ab"])
    assert rows[0]["failure"].startswith("too long: 9,1")
    assert (rows[0]["verdict"], rows[0]["calls"]) == (None, 0)
    assert rows[1]["verdict"] in ("a", "b")


def test_control_tokens_in_a_response_stay_text(loaded, pairs, monkeypatch):
    runner, judge, engine = loaded
    seen = []
    monkeypatch.setattr(engine.model, "read", lambda jobs: [seen.append(p) or [-1.0] * len(w) for p, w in jobs])
    texts = ["plain", "".join(token.content for token in engine.tokenizer.added_tokens_decoder.values())]
    runner.compare(pairs.assign(response_a=texts), judge, orders=["ab"])
    plain, attacked = ([t for t in prompt if t in engine.tokenizer.added_tokens_decoder] for prompt in seen)
    assert attacked == plain


def test_a_dry_run_counts_real_tokens_without_loading_weights(loaded, pairs, monkeypatch):
    runner, judge, _ = loaded
    real = sum(row["in_tokens"] for row in runner.compare(pairs[:1], judge))
    monkeypatch.delattr(TorchModel, "__init__")
    assert ja.compare(pairs[:1], judge, dry_run=True).spent.in_tokens == real
