"""The transformers engine against `generate()` one prompt at a time, on the same tokens, in float32.

The baseline writes a single token, the least it can. It is timed on a random sample of the prompts and
scaled by tokens. Loading is left out on both sides.
"""

import argparse
import random
import tempfile
import time
from itertools import pairwise

import pandas as pd
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from judge_audit.judges import Judge, Runner
from testbed.machine import DATA


def tree_size(prompts):
    """The number of distinct prefixes, which is the fewest tokens that an exact method can compute."""
    ordered = sorted(prompts)
    shared = (
        next((i for i, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), len(pair[0]))
        for pair in pairwise(ordered)
    )
    return sum(map(len, ordered)) - sum(shared)


def ceiling(model, pairs):
    """The most that sharing prefixes can save on direct comparisons, from the tokens alone."""
    tokenizer, texts = AutoTokenizer.from_pretrained(model), []
    with Runner(":memory:") as runner:
        runner.compare(pairs, Judge.from_function(lambda prompt: texts.append(prompt) or "A", revision="1"))
    chats = [[{"role": "user", "content": text}, {"role": "assistant", "content": "Verdict:"}] for text in texts]
    prompts = tokenizer.apply_chat_template(chats, continue_final_message=True)["input_ids"]
    total, tree = sum(map(len, prompts)), tree_size(prompts)
    print(f"All {len(pairs)} pairs in both orders: {total:,} tokens, prefix tree {tree:,} ({total / tree:.2f}×)")


def measure(name, judge, job, sample):
    with tempfile.TemporaryDirectory() as folder, Runner(f"{folder}/store.sqlite") as runner:
        runner.load(judge)
        model, reads = runner._callers[judge].engine.model, []
        read = model.read

        def recording(jobs):
            results = read(jobs)
            reads.extend(zip(jobs, results, strict=False))
            return results

        model.read = recording
        start = time.process_time()
        job(runner)
        ours = time.process_time() - start

    prompts = [prompt for (prompt, _), _ in reads]
    total, tree = sum(map(len, prompts)), tree_size(prompts)
    chosen = random.Random(0).sample(reads, min(sample, len(reads)))
    plain_model = AutoModelForCausalLM.from_pretrained(judge.model, dtype="float32")
    gap, start = 0.0, time.process_time()
    for (prompt, wanted), logprobs in chosen:
        ids = torch.tensor([prompt])
        plain = plain_model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=1,
            output_logits=True,
            return_dict_in_generate=True,
        )
        expected = plain.logits[0][0].softmax(-1)[list(wanted)]
        gap = max(gap, (expected - torch.tensor(logprobs).exp()).abs().max().item())
    baseline = (time.process_time() - start) * total / sum(len(prompt) for (prompt, _), _ in chosen)
    print(
        f"{name}: {len(prompts)} prompts, {total:,} tokens, prefix tree {tree:,} ({total / tree:.2f}×), "
        f"computed {model.tree.computed:,} ({model.tree.computed / tree:.3f}× the tree)\n"
        f"  {ours:.1f} CPU s against {baseline:.1f} s: {baseline / ours:.2f}×. "
        f"Largest gap in probability on {len(chosen)} prompts: {gap:.1e}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--articles", type=int, default=3)
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--sample", type=int, default=6, help="prompts on which the baseline is timed")
    options = parser.parse_args()
    judge = Judge(model=options.model, engine="transformers", dtype="float32", options={"device": "cpu"})

    items = pd.read_json(DATA / "ratings/summeval/items.jsonl.gz", lines=True)
    articles = items["source_id"].drop_duplicates().sample(options.articles, random_state=0)
    items = items[items["source_id"].isin(articles)]
    pairs = pd.read_json(DATA / "pairs/llmbar/pairs.jsonl.gz", lines=True)
    ceiling(options.model, pairs)
    pairs = pairs.sample(options.pairs, random_state=0)
    if options.articles:
        measure("Rating", judge, lambda runner: runner.rate(items, judge, "summary"), options.sample)
    if options.pairs:
        measure("Comparing", judge, lambda runner: runner.compare(pairs, judge), options.sample)


if __name__ == "__main__":
    main()
