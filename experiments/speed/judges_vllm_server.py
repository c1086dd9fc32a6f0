"""`rate` against a plain concurrent client that puts the rubric first, on one `vllm serve` that this starts.

Both send the same words, 32 at a time. The plain client begins the reply with the cue, as we do, and asks for the two
tokens of a score with the top 20 at each. Arguments that are not named here go to `vllm serve`.
"""

import argparse
import asyncio
import re
import sys
import time
import urllib.request
from functools import partial

import openai
import pandas as pd
import psutil

import judge_audit as ja
from judge_audit.judges.rubrics import load_rubrics
from testbed.judges import rating_prompt, serving
from testbed.machine import DATA

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def sample(articles):
    """The items of some random SummEval articles, and one of another article to warm up on."""
    items = pd.read_json(DATA / "ratings/summeval/items.jsonl.gz", lines=True)
    drawn = items["source_id"].drop_duplicates().sample(articles + 1, random_state=0)
    return items[items["source_id"].isin(drawn[:-1])], items[items["source_id"] == drawn.iloc[-1]][:1]


def rubric_last(item, rubric):
    return rating_prompt(item._asdict(), rubric)


def rubric_first(item, rubric):
    rest, _, criterion = rubric_last(item, rubric).rpartition("\n\n")
    return f"{criterion}\n\n{rest}"


async def plain_client(url, model, items):
    slots = asyncio.Semaphore(32)

    async def ask(prompt):
        async with slots:
            await client.chat.completions.create(
                model=model,
                messages=[{"role": "user", "content": prompt}, {"role": "assistant", "content": "Score:"}],
                max_tokens=2,
                temperature=0,
                logprobs=True,
                top_logprobs=20,
                extra_body={"continue_final_message": True, "add_generation_prompt": False},
            )

    async with openai.AsyncOpenAI(base_url=url, api_key="none", timeout=3600) as client:
        rubrics = load_rubrics("summary")
        await asyncio.gather(*(ask(rubric_first(item, rubric)) for item in items.itertuples() for rubric in rubrics))


def counters(url):
    """Seconds, CPU seconds of this process and the server, and the prompt tokens that missed the server's cache."""
    with urllib.request.urlopen(url.removesuffix("/v1") + "/metrics") as answer:
        metrics = answer.read().decode()
    asked, hit = (float(re.search(rf"\nvllm:prefix_cache_{x}_total.* (\S+)", metrics)[1]) for x in ("queries", "hits"))
    cpu = time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return pd.Series({"seconds": time.monotonic(), "cpu_seconds": cpu, "tokens_computed": asked - hit})


def criteria_first():
    """A variant with every criterion in the shared opening, so that a rubric adds only its name."""
    criteria = "".join(f"{rubric.name}: {rubric.criterion}\n" for rubric in load_rubrics("summary"))
    prompt = criteria + ja.Protocol.load("direct").rate.prompt.replace(": {{ rubric.criterion }}", ".")
    return ja.Protocol(name="criteria_first", rate={"prompt": prompt, "cue": "Score:"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--articles", type=int, default=2)
    options, for_server = parser.parse_known_args()
    items, warm_up = sample(options.articles)
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", options.model, "--max-model-len", 2048]
    with serving([*command, *for_server], seconds=900) as url:
        rate = partial(ja.rate, model=options.model, rubric="summary", base_url=url, store=":memory:")
        clients = {
            "plain client": lambda table: asyncio.run(plain_client(url, options.model, table)),
            "rate": rate,
            "rate, criteria first": partial(rate, protocols=criteria_first()),
        }
        used = {}
        for name, run in clients.items():
            run(warm_up)
            before = counters(url)
            run(items)
            used[name] = counters(url) - before
    table = pd.DataFrame(used).T
    print(table.join((table.iloc[0] / table).add_suffix("_ratio")).round(2).to_string())


if __name__ == "__main__":
    main()
