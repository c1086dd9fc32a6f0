"""`route serve` with a live judge and 64 clients, beside `route apply` on a table of as many new pairs.

Both are timed with the judge loaded, in alternating rounds. The judge is a small real model in process or,
with --mock, a server that takes 0.2 s a call and stands in for a GPU.
"""

import argparse
import asyncio
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil

import judge_audit as ja
from testbed.judges import SMALL_MODEL, MockServer, prefers_longer
from testbed.service import Service, fit_on_length, made_up_pair, post


async def clients(port, rows):
    waiting = iter(rows)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for row in waiting:
            reply = await post(reader, writer, "/v1/compare", row)
            assert reply.status == 200 and reply.body["p_a"] is not None, reply
        writer.close()

    await asyncio.gather(*(client() for _ in range(64)))


def timed(process, work, *arguments):
    """Seconds by the clock, and CPU seconds of the process."""
    start, before = time.perf_counter(), sum(process.cpu_times()[:2])
    work(*arguments)
    return time.perf_counter() - start, sum(process.cpu_times()[:2]) - before


def mock_judge(stack):
    server = stack.enter_context(MockServer())
    server.answer = lambda prompt: replace(prefers_longer(prompt), delay=0.2)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return ja.Judge(model="mock", base_url=server.url)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mock", action="store_true")
    parser.add_argument("--rounds", type=int, help="2, or 3 with --mock")
    parser.add_argument("--pairs", type=int, help="a round: 96, or 640 with --mock")
    options = parser.parse_args()
    size, repeats = (640, 3) if options.mock else (96, 2)
    size, repeats = options.pairs or size, options.rounds or repeats
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        judge = mock_judge(stack) if options.mock else ja.Judge(model=SMALL_MODEL, engine="transformers", max_tokens=4)
        path = fit_on_length(judge, folder / "router.json", pairs=20, head="single")
        service = stack.enter_context(Service(path, "--store", folder / "served.db", "--deadline", 600)).wait()
        router = stack.enter_context(ja.Router.load(path).using(store=folder / "batch.db"))
        router.warm_up()
        server, rounds = psutil.Process(service.process.pid), []
        for number in range(repeats):
            rows = [made_up_pair(number * size + at) for at in range(size)]
            batch = timed(psutil.Process(), ja.apply_router, router, pd.DataFrame(rows))
            rounds.append((batch, timed(server, asyncio.run, clients(service.port, rows))))
    for column, unit in enumerate(["a second", "a CPU second"][: 1 if options.mock else 2]):
        batch, served = (statistics.median(size / each[side][column] for each in rounds) for side in (0, 1))
        ratios = ", ".join(f"{batch[column] / served[column]:.2f}" for batch, served in rounds)
        print(f"Pairs {unit}: route apply {batch:.1f}, route serve {served:.1f}. Ratio in each round: {ratios}")


if __name__ == "__main__":
    main()
