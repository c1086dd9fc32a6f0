"""The transformers engine against plain forward passes, on a randomly initialised model shaped like Llama-3.1-8B.

It needs no download: the prompts are random tokens with the lengths of a SummEval run. `--tiny` checks it on a CPU.
"""

import argparse
import copy
import random
import time

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from judge_audit.judges.engines.torch_model import TorchModel

EIGHT_B = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128256}
TINY = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "vocab_size": 1000}
LABELS = (16, 17, 18, 19, 20)


def simulated_prompts(articles):
    draw = random.Random(0)

    def text(tokens):
        return tuple(draw.choices(range(1000), k=tokens))

    opening, rubrics = text(110), [text(27) for _ in range(4)]
    starts = [opening + text(draw.randint(300, 640)) for _ in range(articles)]
    summaries = [start + text(draw.randint(60, 130)) for start in starts for _ in range(16)]
    return [summary + rubric for summary in summaries for rubric in rubrics]


def with_engine(engine, prompts):
    found = []
    while len(found) < len(prompts):
        found += engine.read([(prompt, LABELS) for prompt in prompts[len(found) : len(found) + 256]])
    return torch.tensor(found).softmax(-1)


@torch.inference_mode()
def plainly(model, prompts, size):
    found = []
    for start in range(0, len(prompts), size):
        batch = [torch.tensor(prompt) for prompt in prompts[start : start + size]]
        ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True).to(model.device)  # causal: no mask is needed
        ends = torch.tensor([len(prompt) - 1 for prompt in batch], device=model.device)
        logits = model(ids, logits_to_keep=ends, use_cache=False).logits.diagonal().T
        found.append(logits[:, LABELS].float().cpu())
    return torch.cat(found).softmax(-1)


def timed(work, prompts, warm_up):
    work(warm_up)
    start = time.perf_counter()
    return work(prompts), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--articles", type=int, default=8)
    parser.add_argument("--dtype", default="bfloat16", help="float32 shows whether the probabilities are equal")
    options = parser.parse_args()
    torch.manual_seed(0)
    shape = {"num_attention_heads": 32, "num_key_value_heads": 8, **(TINY if options.tiny else EIGHT_B)}
    with torch.device("cpu" if options.tiny else "cuda"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**shape), dtype=options.dtype).eval()
    engine = TorchModel(copy.deepcopy(model) if options.tiny else model, None)  # a CPU's weights are repacked
    prompts = simulated_prompts(options.articles + 1)
    warm_up, prompts = prompts[:16], prompts[64:]
    ours, seconds = timed(lambda some: with_engine(engine, some), prompts, warm_up)
    print(f"Engine: {len(prompts)} prompts in {seconds:.2f} s on {model.device}")
    for size in (1, 16):
        plain, slower = timed(lambda some, size=size: plainly(model, some, size), prompts, warm_up)
        gap = (ours - plain).abs().max()
        print(f"Plain, {size} at a time: {slower:.2f} s, {slower / seconds:.1f}× as long. Largest gap: {gap:.1e}")


if __name__ == "__main__":
    main()
