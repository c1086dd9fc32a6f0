"""`rate` and `compare` on the transformers engine, beside llama.cpp's server and vLLM's CPU build.

All run in float32 on one pinned core, on the same tokens, and take turns. Each round has texts that no cache has
seen. Loading is left out. The peers get ready-made token ids, write one token, and keep their prompt caches on:

- llama.cpp gets the prompts in sorted order, so that its slot always holds the longest shared start. With several
  slots, each takes whole articles or pairs, so nothing is computed twice and the slots' tokens are batched.
- vLLM gets all prompts at once in sorted order, with the smallest cache block that its CPU kernels take.
"""

import argparse
import asyncio
import math
import os
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import pandas as pd
import psutil
from transformers import AutoTokenizer

import judge_audit as ja
from testbed.judges import llama_program, prompts_of, serving, write_gguf
from testbed.machine import DATA

VLLM_SETTINGS = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "2",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "HF_HUB_OFFLINE": "1",
}


class Job:
    """Groups of rows that share a start, as our tables and as the peers' token ids."""

    def __init__(self, tokenizer, run, groups, cue, labels):
        self.run, self.table = run, pd.concat(groups)
        self.labels = [tokenizer.encode(label)[0] for label in labels]
        self.groups = [
            sorted(tokenizer.encode(self._chat(tokenizer, p) + cue) for p in prompts_of(run, g)[0]) for g in groups
        ]

    def _chat(self, tokenizer, prompt):
        turn = [{"role": "user", "content": prompt}]
        return tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)


def jobs(model, articles, pairs, rounds):
    """Each round's rating job and comparing job. The first round is a small one, to warm up on."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    items = pd.read_json(DATA / "ratings/summeval/items.jsonl.gz", lines=True)
    sources = iter(items["source_id"].drop_duplicates().sample(frac=1, random_state=0))
    llmbar = pd.read_json(DATA / "pairs/llmbar/pairs.jsonl.gz", lines=True).sample(frac=1, random_state=0)
    places = iter(range(len(llmbar)))
    for number in range(rounds + 1):
        rated = [items[items["source_id"] == next(sources)] for _ in range(articles if number else 1)]
        compared = [llmbar.iloc[[next(places)]] for _ in range(pairs if number else 1)]
        if articles:
            rated = rated if number else [rated[0][:1]]
            yield number, "rate", Job(tokenizer, partial(ja.rate, rubric="summary"), rated, "Score: ", "12345")
        if pairs:
            yield number, "compare", Job(tokenizer, ja.compare, compared, "Verdict:", [" A", " B"])


def ours(runner, judge, job):
    engine = runner._callers[judge].engine
    before = engine.model.tree.computed
    masses = job.run(job.table, judge, runner=runner).table["label_mass"]
    return engine.model.tree.computed - before, masses.mean()


async def llama(url, slots, job):
    waiting, answers = iter(job.groups), []

    async def fill(slot):
        for group in waiting:
            for tokens in group:
                asked = {"prompt": tokens, "n_predict": 1, "n_probs": 20, "temperature": 0, "cache_prompt": True}
                answers.append((await client.post("/completion", json={**asked, "id_slot": slot})).json())

    async with httpx.AsyncClient(base_url=url.removesuffix("/v1"), timeout=None) as client:
        await asyncio.gather(*map(fill, range(slots)))
    tops = [top for answer in answers for top in answer["completion_probabilities"][0]["top_logprobs"]]
    mass = sum(math.exp(top["logprob"]) for top in tops if top["id"] in job.labels) / len(answers)
    return sum(answer["timings"]["prompt_n"] for answer in answers), mass


def vllm(url, model, job):
    def missed():
        lines = httpx.get(url.removesuffix("/v1") + "/metrics").text.splitlines()
        asked, hit = (
            [x for x in lines if x.startswith(f"vllm:prefix_cache_{kind}_total")] for kind in ("queries", "hits")
        )
        return float(asked[0].split()[-1]) - float(hit[0].split()[-1])

    before, prompts = missed(), [tokens for group in job.groups for tokens in group]
    asked = {"model": model, "prompt": prompts, "max_tokens": 1, "temperature": 0, "logprobs": 20}
    answer = httpx.post(f"{url}/completions", json={**asked, "return_tokens_as_token_ids": True}, timeout=None).json()
    tops = [choice["logprobs"]["top_logprobs"][0] for choice in answer["choices"]]
    mass = sum(math.exp(top.get(f"token_id:{label}", -99)) for top in tops for label in job.labels) / len(tops)
    return missed() - before, mass


def start_peers(stack, options, folder):
    """Each peer's function of a job, and its processes."""
    peers, known = {}, set()

    def add(name, function):
        processes = set(psutil.Process().children(recursive=True)) - known
        known.update(processes)
        peers[name] = function, processes

    weights = Path(folder, "model.gguf")
    write_gguf(options.model, weights)
    for setup in options.llama:
        slots, attention, cache = setup.split(",")
        flags = ["--offline", "--threads", 1, "--parallel", slots, "--ctx-size", 2048 * int(slots), "--cache-ram", 0]
        flags += ["--flash-attn", attention, "--cache-type-k", cache, "--cache-type-v", cache]
        url = stack.enter_context(serving([llama_program(), "-m", weights, *flags]))
        add(f"llama.cpp {setup}", lambda job, url=url, slots=int(slots): asyncio.run(llama(url, slots, job)))
    if options.vllm:
        command = [options.vllm, "serve", options.model, "--dtype", "float32", "--max-model-len", 2048]
        command += ["--block-size", options.block, *([] if options.compiled else ["--enforce-eager"])]
        url = stack.enter_context(serving(command, seconds=1800, env=os.environ | VLLM_SETTINGS))
        add("vLLM", partial(vllm, url, options.model))
    return peers


def timed(function, processes, job):
    def cpu():
        return time.process_time() + sum(sum(process.cpu_times()[:2]) for process in processes)

    wall, used = time.monotonic(), cpu()
    computed, mass = function(job)
    return {"cpu": cpu() - used, "wall": time.monotonic() - wall, "tokens": computed, "label_mass": mass}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--articles", type=int, default=2, help="in each round")
    parser.add_argument("--pairs", type=int, default=4, help="in each round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--core", type=int, default=0)
    parser.add_argument("--llama", nargs="*", default=["2,off,f32"], metavar="SLOTS,FLASH,CACHE")
    parser.add_argument("--vllm", help="the program, from an environment of its own")
    parser.add_argument("--block", type=int, default=32, help="vLLM's cache block. Its own default is 128")
    parser.add_argument("--compiled", action="store_true", help="let vLLM compile the model")
    options = parser.parse_args()
    os.sched_setaffinity(0, {options.core})
    judge = ja.Judge(model=options.model, engine="transformers", dtype="float32", options={"device": "cpu"}).resolved()
    rows = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        runner = stack.enter_context(ja.Runner(f"{folder}/store.sqlite"))
        runner.load(judge)
        contenders = {"judge-audit": (partial(ours, runner, judge), ()), **start_peers(stack, options, folder)}
        for number, kind, job in jobs(options.model, options.articles, options.pairs, options.rounds):
            for name in list(contenders)[:: 1 if number % 2 else -1]:
                row = {"job": kind, "engine": name, **timed(*contenders[name], job), "load": os.getloadavg()[0]}
                print(number, row, flush=True)
                rows += [row] * bool(number)
    sums = {"cpu": "sum", "wall": "sum", "tokens": "sum", "label_mass": "mean", "load": "mean"}
    table = pd.DataFrame(rows).groupby(["job", "engine"]).agg(sums)
    ratios = table[["cpu", "wall"]] / table.xs("judge-audit", level="engine")[["cpu", "wall"]]
    print(table.join(ratios.add_suffix("_ratio")).round(3).to_string())


if __name__ == "__main__":
    main()
