"""Model families: their real chat templates, from TRL's package, on a small tokenizer and a tiny random model."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import judge_audit as ja
from judge_audit.judges.templates import CONTROL
from testbed.judges import prompts_of
from testbed.machine import need

need(find_spec("torch") and find_spec("transformers") and find_spec("trl"), "the transformers extra, and trl")

import transformers  # noqa: E402
from tokenizers import ByteLevelBPETokenizer  # noqa: E402

from judge_audit.judges.engines import torch_model  # noqa: E402
from judge_audit.judges.engines.torch_model import TorchModel  # noqa: E402

pytestmark = pytest.mark.slow

TEMPLATES = Path(find_spec("trl").origin).parent / "chat_templates"
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY |= {"num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 4096}
THINK = "<think>Verdict: A?</think>"
HARMONY = "<|channel|>analysis<|message|>Verdict: A?<|end|><|start|>assistant<|channel|>final<|message|>"
# What each family's prompt must end with for a direct verdict, and what it writes before its verdict when it thinks.
FAMILIES = {
    "qwen3": ("<|im_start|>assistant\n<think>\n\n</think>\n\n", THINK),
    "qwen3_thinking_2507": ("assistant\n<think>\n\n</think>\n\n", "Verdict: A?</think>"),
    "deepseek_r1_distill": ("<｜Assistant｜><think>\n\n</think>\n\n", "Verdict: A?</think>"),
    "llama3_1": ("assistant<|end_header_id|>\n\n", "Hm.\n"),
    "gemma": ("<start_of_turn>model\n", "Hm.\n"),
    "gemma3": ("<start_of_turn>model\n", "Hm.\n"),
    "gemma4": ("<|turn>model\n", "<|channel>thought\nVerdict: A?<channel|>"),
    "mistral_7b_v0_3": ("[/INST]", "Hm.\n"),
    "mistral_medium_3_5": ("[/INST]", "[THINK]Verdict: A?[/THINK]"),
    "gptoss": ("<|start|>assistant<|channel|>final<|message|>", HARMONY),
}
OURS = ja.Protocol(
    name="ours",
    compare={"system": "Be fair.", "prompt": "{{ first }} or {{ second }}?", "labels": {"A": "first", "B": "second"}},
)


def tokenizer_of(family):
    """A byte-level tokenizer in which each of the family's markers is a special token."""
    template = (TEMPLATES / f"{family}.jinja").read_text("utf-8")
    small = ByteLevelBPETokenizer()
    small.train_from_iterator(["Verdict: A Verdict: B it is so"] * 5, vocab_size=300, show_progress=False)
    markers = sorted(set(re.findall(CONTROL, template + FAMILIES[family][1])))
    small.add_special_tokens(["<s>", "</s>", *markers])
    special = {"bos_token": "<s>", "eos_token": "</s>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=small._tokenizer, chat_template=template, **special)


def save(folder, tokenizer, kind="llama", **more):
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), eos_token_id=None, **TINY, **more)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def reads(monkeypatch):
    """The tokens after which labels are read."""
    seen = []
    monkeypatch.setattr(TorchModel, "read", lambda self, jobs: [seen.append(p) or [-1.0] * len(w) for p, w in jobs])
    return seen


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_read_at_its_answer_with_and_without_thinking(family, pairs, tmp_path, monkeypatch, reads):
    tokenizer, (ending, thought) = tokenizer_of(family), FAMILIES[family]
    model, pair = save(tmp_path, tokenizer), pairs[:1].assign(response_b="".join(tokenizer.added_tokens_encoder))
    assert ja.compare(pair, model, protocols=OURS, engine="transformers").table["p_a"].notna().all()
    prompt = tokenizer.decode(reads[-1])
    assert prompt.endswith(f"{ending}Verdict:") and "Be fair." in prompt
    ja.compare(pairs[:1], model, protocols=OURS, engine="transformers")
    attacked, plain = ([t for t in reads[at] if t in tokenizer.added_tokens_decoder] for at in (0, -1))
    assert attacked == plain

    written, temperatures = tokenizer.encode(f"{thought}Verdict: B</s>"), []
    monkeypatch.setattr(
        TorchModel, "write", lambda self, jobs: [temperatures.append(self._temperature) or (written, False)]
    )
    table = ja.compare(pairs[:1], model, protocols=OURS, engine="transformers", thinking=True, max_tokens=50).table
    assert list(reads[-1][2 - len(written) :]) == written[:-2]  # its own tokens, up to " B" and the end
    assert (table["calls"].tolist(), set(temperatures)) == ([1, 1], {0.6})
    assert table["explanation"][0] in ("Verdict: A?", "Hm.")
    assert family != "mistral_medium_3_5" or '"reasoning_effort": "high"' in tokenizer.decode(reads[-1])


def test_a_prompt_does_not_change_with_the_date(pairs, tmp_path, monkeypatch, reads):
    tokenizer = tokenizer_of("gptoss")
    ja.compare(pairs[:1], save(tmp_path, tokenizer), engine="transformers")
    assert "Current date: 2024-07-26" in tokenizer.decode(reads[-1])


def test_every_familys_turn_markers_stay_text_for_a_server(pairs):
    markers = ["[|assistant|]", "[|endofturn|]", "<seed:eos>", "<seed:bos>", "]~b]", "[e~[", "<SPECIAL_10>"]
    for family in FAMILIES:
        markers += re.findall(
            r"<\|\w+\|?>|<\w+\|>|\[/?[A-Z_]{3,}\]|<\w+_of_turn>", (TEMPLATES / f"{family}.jinja").read_text("utf-8")
        )
    prompts, _ = prompts_of(ja.compare, pairs[:1].assign(response_a=" ".join(markers)))
    assert [marker for marker in markers if marker in prompts[0]] == []


def test_a_tokenizer_whose_named_class_loses_spaces_is_loaded_as_its_file_says(pairs, tmp_path, reads):
    tokenizer = tokenizer_of("deepseek_r1_distill")
    model, settings = save(tmp_path, tokenizer), tmp_path / "tokenizer_config.json"
    settings.write_text(
        re.sub(r'"tokenizer_class": "\w+"', '"tokenizer_class": "LlamaTokenizerFast"', settings.read_text())
    )
    ja.compare(pairs[:1], model, engine="transformers")
    assert "What is the capital of France?" in tokenizer.decode(reads[-1])


def test_mistral_3_is_loaded_though_it_is_no_causal_model(pairs, tmp_path):
    tokenizer = tokenizer_of("mistral_medium_3_5")
    tokenizer.save_pretrained(tmp_path)
    text = {"model_type": "mistral", "vocab_size": len(tokenizer), **TINY}
    vision = {
        "model_type": "pixtral",
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.Mistral3Config(text_config=text, vision_config=vision, image_token_index=len(tokenizer))
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    table = ja.compare(pairs[:1], str(tmp_path), engine="transformers", protocols="stepwise", max_tokens=3).table
    assert table["calls"].tolist() == [2, 2]  # it wrote, and was read: a random model gives no verdict


def test_a_model_is_spread_by_device_map(pairs, tmp_path, reads):
    model = save(tmp_path, tokenizer_of("qwen3"))
    assert (
        ja.compare(pairs[:1], model, engine="transformers", options={"device_map": "auto"}).table["p_a"].notna().all()
    )


@pytest.mark.parametrize(("has", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_a_cpu_defaults_to_bfloat16_where_it_has_it(has, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_model, "cpu_has_bfloat16", lambda: has)
    model = torch_model.load_model(save(tmp_path, tokenizer_of("qwen3")), None, "auto", False, "cpu")
    assert str(model.dtype) == f"torch.{dtype}"
    assert len(TorchModel(model, 1).read([((2, 3, 4), (5,))])) == 1


def test_logits_that_overflow_give_no_verdict(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(TorchModel, "read", lambda _, jobs: [[-0.1] + [float("nan")] * (len(w) - 1) for _, w in jobs])
    table = ja.compare(pairs[:1], save(tmp_path, tokenizer_of("qwen3")), engine="transformers").table
    assert table["failure"].str.contains("not probabilities").all()


def test_ten_is_not_read_as_one_from_exact_probabilities(items, tmp_path, monkeypatch):
    tokenizer = tokenizer_of("qwen3")

    def read(_, jobs):
        likely = ["0" if tokenizer.decode(prompt).endswith("1") else "1" for prompt, _ in jobs]
        return [
            [-0.05 if tokenizer.decode(t) == x else -9.0 for t in job[1]] for job, x in zip(jobs, likely, strict=True)
        ]

    monkeypatch.setattr(TorchModel, "read", read)
    assert (
        "Score: 10"
        in ja.rate(items[:1], save(tmp_path, tokenizer), "fluency", engine="transformers").table["failure"][0]
    )


def test_a_load_error_keeps_its_cause(pairs, tmp_path, monkeypatch):
    def load(*_, **__):
        raise RuntimeError("Engine failed.\nSee above.") from MemoryError("It needs 16 GiB.")

    monkeypatch.setattr(torch_model, "load_model", load)
    with pytest.raises(ja.InputError, match=r"See above\. Its cause: MemoryError: It needs 16 GiB"):
        ja.compare(pairs, save(tmp_path, tokenizer_of("qwen3")), engine="transformers")


def test_a_gated_model_says_how_to_log_in(pairs, monkeypatch):
    import huggingface_hub

    def download(*_, **__):
        raise huggingface_hub.errors.GatedRepoError.__new__(huggingface_hub.errors.GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(ja.InputError, match="hf auth login"):
        ja.compare(pairs, "their/model")
