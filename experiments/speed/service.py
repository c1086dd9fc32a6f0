"""`route serve` on stored verdicts, beside a bare FastAPI echo of the same body. It needs `wrk`.

Both get 64 connections, in alternating rounds. The store is a SQLite file that is synced at each commit.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
from fastapi import FastAPI
from pydantic import BaseModel

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from testbed.postgres import running_postgres
from testbed.service import Service, ask, free_port, new_database, stored, wait_until

_SCRIPT = """
local bodies, sent = {}, 0
for line in io.lines(%s) do bodies[#bodies + 1] = line end
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
function init(arguments) keys = arguments[1] end
function request()
  sent = sent + 1
  if keys then wrk.headers["Idempotency-Key"] = keys .. "-" .. sent end
  return wrk.format(nil, nil, nil, bodies[sent %% #bodies + 1])
end
"""


class Pair(BaseModel):
    pair: str
    prompt: str
    response_a: str
    response_b: str


echo = FastAPI()


@echo.post("/v1/compare")
async def _echo(pair: Pair) -> Pair:
    return pair


def load(process, port, script, seconds, *arguments):
    """Requests answered, and their rate by the clock and by the server's CPU time."""
    server = psutil.Process(process.pid)
    before = sum(server.cpu_times()[:2])
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "-s", script, f"http://127.0.0.1:{port}/v1/compare"]
    report = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    answered = int(re.search(r"(\d+) requests in", report)[1])
    return answered, answered / seconds, answered / (sum(server.cpu_times()[:2]) - before)


def start_echo(stack):
    port, options = free_port(), ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    command = [sys.executable, "-m", "uvicorn", "experiments.speed.service:echo", "--log-level=error"]
    process = stack.enter_context(subprocess.Popen([*command, *options, f"--port={port}"]))
    stack.callback(process.kill)
    wait_until(lambda: ask(port, "/docs").status, "the echo")
    return process, port


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--postgres", action="store_true", help="store in PostgreSQL, on this machine")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pairs, verdicts = simulate_pairs(2000)
        ja.fit_router(verdicts, pairs=pairs, max_error=0.1).save(folder / "router.json")
        ja.write_table(verdicts, folder / "verdicts.parquet")
        ja.write_table(pairs[list(Pair.model_fields)], bodies := folder / "pairs.jsonl")
        (script := folder / "load.lua").write_text(_SCRIPT % json.dumps(str(bodies)))
        store = new_database(stack.enter_context(running_postgres())) if options.postgres else folder / "store.db"
        arguments = folder / "router.json", "--verdicts", folder / "verdicts.parquet", "--store", store
        service, bare = stack.enter_context(Service(*arguments)).wait(), start_echo(stack)

        runs = {"echo": [], "route serve": [], "with idempotency keys": []}
        for number in range(options.rounds):
            ours = service.process, service.port, script, options.seconds
            runs["echo"].append(load(*bare, script, options.seconds))
            runs["route serve"].append(load(*ours))
            runs["with idempotency keys"].append(load(*ours, "--", f"round{number}"))
        print(f"Bodies of {bodies.stat().st_size // len(pairs)} bytes. Medians, and median ratios to the echo:")
        for name, rounds in runs.items():
            cells = []
            for column, unit in ((1, "a second"), (2, "a CPU second")):
                ratios = [own[column] / other[column] for own, other in zip(rounds, runs["echo"], strict=True)]
                rate = statistics.median(own[column] for own in rounds)
                cells.append(f"{rate:7,.0f} {unit} ({statistics.median(ratios):.2f})")
            print(f"{name:22}", *cells)
        answered = sum(own[0] for name in list(runs)[1:] for own in runs[name])
        print(f"{answered:,} answered, {len(stored(store, 'decisions')):,} stored.")


if __name__ == "__main__":
    main()
