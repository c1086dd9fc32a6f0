"""Time every feature through the API, the command and HTTP, on a small and a large simulated input.

    python -m experiments.speed [WORD]    # only the features whose name has WORD

Times are CPU seconds on one thread. API and peer times start from files and leave out imports, and the
command's include them. Memory is the command's peak, or the API process's where there is no command.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import zlib
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from experiments.speed import command_cost
from experiments.speed.features import FEATURES, SIZES
from testbed.judges import Answer, MockServer
from testbed.service import Service

ROOT = Path(__file__).parents[2]
TIMER = """
import json, sys, time, warnings, pandas as pd, judge_audit as ja
statement, scratch, url = sys.argv[1:]
if "mirt" in statement:
    import mirt, experiments.speed.rasch as peers
if "plain." in statement:
    from experiments.speed import plain
warnings.simplefilter("ignore")
times = []
while len(times) < 2:
    out, start = f"{scratch}-{len(times)}", time.process_time()
    exec(statement)
    times.append(time.process_time() - start)
    times += times * (times[0] > 20)
open(scratch, "w").write(str(min(times)))
"""
_numbers = itertools.count()


def api_cost(statement, url):
    scratch = Path(f"out-{next(_numbers)}")
    memory = command_cost(sys.executable, "-c", TIMER, statement, scratch, url, repeats=1)[1]
    return float(scratch.read_text()), memory


def feature_row(feature, url):
    seconds, memory = api_cost(feature.api, url)
    command = peer = ""
    if feature.command:
        words = feature.command.format(out=f"out-{next(_numbers)}", url=url).split()
        whole, memory = command_cost(sys.executable, "-m", "judge_audit", *words, repeats=1)
        command = f"{whole:.2f}"
    if feature.peer:
        theirs = api_cost(feature.peer_call, url)[0]
        peer = f"{feature.peer} {theirs:.3f} ({theirs / seconds:.1f}×)"
    return f"{seconds:.3f}", command, "", f"{memory:.2f}", peer


class Served(NamedTuple):
    arguments: tuple[str, ...]
    table: str
    batch: str
    fields: tuple[str, ...]


ENDPOINTS = {
    "/v1/compare": Served(
        ("router.json", "--verdicts", "verdicts.csv"),
        "pairs.jsonl",
        "pairs",
        ("pair", "prompt", "response_a", "response_b"),
    ),
    "/v1/rate": Served(
        ("rating-router.json", "--ratings", "one-judge.csv"), "replies.jsonl", "items", ("item", "source", "output")
    ),
}


def http_row(endpoint, served, size):
    """The server's CPU time to decide and store every row, `size` to a request.

    Single rows each open a connection, and their time is scaled up from the first 2,000.
    """
    with Path(served.table).open() as lines:
        rows = [{name: row[name] for name in served.fields} for row in map(json.loads, lines)]
    bodies = rows[:2000] if size == 1 else [{served.batch: rows[at : at + size]} for at in range(0, len(rows), size)]
    with Service(*served.arguments, "--store", f"out-{next(_numbers)}.db") as service:
        server = psutil.Process(service.wait().process.pid)
        before = sum(server.cpu_times()[:2])
        for body in bodies:
            reply = service.ask(endpoint if size == 1 else f"{endpoint}/batch", body)
            assert reply.status == 200, reply
        seconds = (sum(server.cpu_times()[:2]) - before) * (len(rows) / len(bodies) if size == 1 else 1)
        return "", "", f"{seconds:.2f}", f"{server.memory_info().rss / 1e9:.2f}", ""


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(word=""):
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    starts = {"import pandas": ["-c", "import pandas"], "import judge_audit": ["-c", "import judge_audit"]}
    for name, words in (starts | {"judge-audit --help": ["-m", "judge_audit", "--help"]}).items():
        print(f"{name}: {command_cost(sys.executable, *words)[0]:.2f} s")

    stub = [sys.executable, "-c", "import experiments.speed.__main__ as speed; speed.stub()"]
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(stub, stdin=-1, stdout=-1, text=True) as server:
        url = server.stdout.readline().strip()
        for size, times in SIZES.items():
            writer = [sys.executable, "-m", "experiments.speed.features"]
            subprocess.run([*writer, f"{scratch}/{size}", str(times), url], check=True)
        rows = {name: lambda f=feature: feature_row(f, url) for name, feature in FEATURES.items()}
        for (endpoint, served), size in itertools.product(ENDPOINTS.items(), (1, 100)):
            rows[f"{endpoint}, {size} a request"] = partial(http_row, endpoint, served, size)
        show("feature", "input", "API", "command", "HTTP", "peak GB", "peer")
        show(*["---"] * 7)
        for name, size in itertools.product([name for name in rows if word in name], SIZES):
            os.chdir(f"{scratch}/{size}")
            show(name, size, *rows[name]())


def embeddings(request):
    """A text's vector is the sum of a random one for each of its words."""
    vectors = (sum(map(_vector_of, text.split())) for text in request["input"])
    data = [{"index": index, "embedding": vector.round(6).tolist()} for index, vector in enumerate(vectors)]
    return Answer({"model": "mock", "data": data})


@cache
def _vector_of(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=768)


def stub():
    """Serve canned verdicts and embeddings on loopback until standard input closes. Its CPU time is not counted."""
    with MockServer() as server:

        def answer(request):
            return embeddings(request) if "input" in request else server.answer(request["messages"][-1]["content"])

        server.other_api = answer
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
