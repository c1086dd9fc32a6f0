"""Where the tokens that vLLM computes go, for `rate` and for the plain client, counted with the tokenizer alone.

The prompts are those of `judges_vllm_server`. A cache of one-token blocks gives the floor.
"""

import argparse
from itertools import takewhile

import pandas as pd
from transformers import AutoTokenizer

from experiments.speed.judges_vllm_server import MODEL, rubric_first, rubric_last, sample
from judge_audit.judges.rubrics import load_rubrics


def computed(prompts, block):
    """The tokens that miss a cache of whole blocks, if each prompt finds all earlier ones there."""
    cache, total = {}, 0
    for prompt in prompts:
        node, total = cache, total + len(prompt)
        for end in range(block, len(prompt) + 1, block):
            piece = tuple(prompt[end - block : end])
            total -= block * (piece in node and end < len(prompt))
            node = node.setdefault(piece, {})
    return total


def shared_start(prompts):
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*prompts, strict=False))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--articles", type=int, default=2)
    options = parser.parse_args()
    tokenizer, rubrics = AutoTokenizer.from_pretrained(options.model), load_rubrics("summary")
    items, _ = sample(options.articles)

    def tokens(prompt, cue):
        turn = [{"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        return tokenizer.encode(text + cue, add_special_tokens=False)

    plain = [tokens(rubric_first(item, each), "Score:") for item in items.itertuples() for each in rubrics]
    by_item = [[tokens(rubric_last(item, each), "Score: ") for each in rubrics] for item in items.itertuples()]
    ours = [prompt for siblings in by_item for prompt in siblings]
    blocks = pd.Index([1, 16, 32, 128], name="block")
    table = pd.DataFrame([{"plain": computed(plain, n), "rate": computed(ours, n)} for n in blocks], blocks)
    print(table.assign(ratio=table["plain"] / table["rate"]).round(2).to_string())

    shared = computed([shared_start(siblings) for siblings in by_item], 1)
    tail = len(shared_start([prompt[::-1] for prompt in ours])) * len(ours)
    print(f"Of the floor for {len(ours)} calls: {shared:,} tokens are the texts that an item's rubrics share,")
    print(f"{table['rate'][1] - shared - tail:,} are the rubrics' own words, and {tail:,} end the turn with the cue.")


if __name__ == "__main__":
    main()
