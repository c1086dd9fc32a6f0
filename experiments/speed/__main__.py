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
from pathlib import Path

import psutil

from experiments.speed import command_cost
from experiments.speed.features import FEATURES, SIZES
from testbed.judges import MockServer
from testbed.service import Service

ROOT = Path(__file__).parents[2]
TIMER = """
import sys, time, warnings, pandas as pd, judge_audit as ja
statement, scratch, url = sys.argv[1:]
if "mirt" in statement:
    import mirt, experiments.speed.rasch as peers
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


def http_row(size):
    """The server's CPU time to decide and store every pair, `size` to a request.

    Single pairs each open a connection, and their time is scaled up from the first 2,000.
    """
    with Path("pairs.jsonl").open() as lines:
        rows = [{k: row[k] for k in ("pair", "prompt", "response_a", "response_b")} for row in map(json.loads, lines)]
    bodies = rows[:2000] if size == 1 else [{"pairs": rows[at : at + size]} for at in range(0, len(rows), size)]
    with Service("router.json", "--verdicts", "verdicts.csv", "--store", f"out-{next(_numbers)}.db") as service:
        server = psutil.Process(service.wait().process.pid)
        before = sum(server.cpu_times()[:2])
        for body in bodies:
            reply = service.ask("/v1/compare" if size == 1 else "/v1/compare/batch", body)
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
            subprocess.run(
                [sys.executable, "-m", "experiments.speed.features", f"{scratch}/{size}", str(times)], check=True
            )
        rows = {name: lambda f=feature: feature_row(f, url) for name, feature in FEATURES.items()}
        rows |= {"route serve, one client": lambda: http_row(1), "route serve, 100 a request": lambda: http_row(100)}
        show("feature", "input", "API", "command", "HTTP", "peak GB", "peer")
        show(*["---"] * 7)
        for name, size in itertools.product([name for name in rows if word in name], SIZES):
            os.chdir(f"{scratch}/{size}")
            show(name, size, *rows[name]())


def stub():
    """Serve canned verdicts on loopback until standard input closes. Its CPU time is not counted."""
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
