"""Two replicas on PostgreSQL under load and faults, and then one at ten times its capacity. All on loopback.

The judge is a mock server, so that its faults can be injected. The test suite runs short versions.
"""

import argparse
import asyncio
import itertools
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil

import judge_audit as ja
from tests.judges.fixtures import Answer, MockServer, fails, prefers_longer
from tests.service.running import Service, fit_on_length, made_up_pair, new_database, post, stored, wait_until
from tests.store.fixtures import running_postgres

CALL_SECONDS = 0.1


class Clients:
    """Each sends new pairs, and retries one with its key at either replica until it is acknowledged."""

    def __init__(self, replicas):
        self.replicas, self.stop, self._numbers = replicas, threading.Event(), itertools.count()
        self.acknowledged, self.statuses = [], []

    def run(self):
        while not self.stop.is_set():
            number, give_up = next(self._numbers), time.monotonic() + 300
            for attempt in itertools.count(number):
                replica = self.replicas[attempt % len(self.replicas)]
                reply = replica.ask("/v1/compare", made_up_pair(number), {"Idempotency-Key": str(number)})
                self.statuses.append(reply.status)
                if reply.status == 200:
                    self.acknowledged.append({**reply.body, "number": number, "port": replica.port})
                    break
                assert reply.status == 0 or (reply.status in (429, 503) and reply.retry_after), reply
                assert time.monotonic() < give_up
                time.sleep(0.1)

    def seconds_to_recover(self):
        """Until each replica has decided a new pair."""
        start, first, seen = time.monotonic(), next(self._numbers), len(self.acknowledged)

        def working():
            new = (each for each in self.acknowledged[seen:] if each["number"] > first)
            return {each["port"] for each in new if each["decision"] in ("a", "b")}

        wait_until(lambda: len(working()) == len(self.replicas), "the service to recover")
        return time.monotonic() - start


def chaos(router, judge, postgres, clients, seconds, rounds):
    """Inject each fault for at least `seconds`, check the store, and return the figures."""
    store = new_database(postgres)
    arguments = router, "--store", store, "--deadline", 2, "--spot-check", 0.2
    with Service(*arguments) as first, Service(*arguments) as second, ThreadPoolExecutor(clients) as threads:
        load, recovery = Clients([first.wait(), second.wait()]), {}

        def judge_fault(answer):
            return lambda: setattr(judge, "answer", answer), lambda: setattr(judge, "answer", prefers_longer)

        faults = {
            "SIGKILL of a replica": (first.kill, first.start),
            "judge outage": judge_fault(lambda prompt: Answer(None, status=0)),
            "429 from the judge": judge_fault(lambda prompt: fails(429)),
            "slow replies": judge_fault(lambda prompt: replace(prefers_longer(prompt), delay=4)),
            "database crash": (lambda: postgres.control("stop", "--mode=immediate"), lambda: postgres.control("start")),
        }
        running = [threads.submit(load.run) for _ in range(clients)]
        try:
            load.seconds_to_recover()
            for _, (name, (begin, end)) in itertools.product(range(rounds), faults.items()):
                before = _troubles(load)
                begin()
                time.sleep(seconds)
                wait_until(lambda before=before: _troubles(load) > before, f"a client to feel the {name}")
                end()
                recovery[name] = max(recovery.get(name, 0), load.seconds_to_recover())
        finally:
            load.stop.set()
        for client in running:
            client.result()
        assert "What is" not in first.log + second.log and "Traceback" not in first.log + second.log
    answers = _check_store(store, pd.DataFrame(load.acknowledged))
    return {"decisions": Counter(answers["decision"]), "statuses": Counter(load.statuses), "recovery": recovery}


def _troubles(load):
    return len(load.statuses) - sum(each["decision"] in ("a", "b") for each in load.acknowledged[:])


def _check_store(store, answers):
    """Every acknowledged decision is stored once and as it was answered, and none is a guess."""
    kept, columns = stored(store, "decisions"), answers.columns.drop(["number", "port"])
    pd.testing.assert_frame_equal(*(t[columns].sort_values("pair", ignore_index=True) for t in (kept, answers)))
    decided = answers[answers["decision"].isin(["a", "b", "tie"])]
    assert (decided["decision"] == decided["number"].mod(2).map({0: "a", 1: "b"})).all()
    assert answers["id"][answers["decision"] == "abstain"].isin(stored(store, "human_queue")["id"]).all()
    return answers


def overload(router, judge, store, seconds, concurrency, deadline):
    """Offer ten times what the judge can do, whatever the answers, and watch the replica's memory."""
    capacity = concurrency / CALL_SECONDS / 2  # a pair takes two calls
    judge.answer = lambda prompt: replace(prefers_longer(prompt), delay=CALL_SECONDS)
    with Service(router, "--store", store, "--concurrency", concurrency, "--deadline", deadline) as service:
        process, memory = psutil.Process(service.wait().process.pid), []

        async def offer():
            sent, start, total = [], time.monotonic(), int(10 * capacity * seconds)
            for number in range(total):
                await asyncio.sleep(start + number / capacity / 10 - time.monotonic())
                sent.append(asyncio.create_task(_outcome(service.port, number)))
                if (number + 1) % (total // 10) == 0:
                    memory.append(round(process.memory_info().rss / 1e6, 1))
            return await asyncio.gather(*sent)

        outcomes = asyncio.run(offer())
        after = (made_up_pair(-1000 - number) for number in itertools.count())
        wait_until(lambda: service.ask("/v1/compare", next(after)).body.get("p_a"), "the service to recover")
    late = outcomes[len(outcomes) // 2 :]
    return {
        "capacity a second": capacity,
        "outcomes": Counter(outcomes),
        "decided a second, in the second half": late.count("decided") / (seconds / 2),
        "megabytes at each tenth": memory,
    }


async def _outcome(port, number):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    row = {**made_up_pair(number), "prompt": f"{number} " + "long text " * 400}
    reply = await post(reader, writer, "/v1/compare", row)
    writer.close()
    if reply.status != 200:
        return reply.status if reply.retry_after else f"{reply.status} without Retry-After"
    return "undecided" if reply.body["p_a"] is None else "decided"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of all five faults")
    parser.add_argument("--seconds", type=int, default=90, help="of overload")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, judge = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(MockServer())
        threading.Thread(target=judge.serve_forever, daemon=True).start()
        router = fit_on_length(ja.Judge(model="mock", base_url=judge.url), folder / "router.json", max_error=0.25)
        if options.rounds:
            print(chaos(router, judge, stack.enter_context(running_postgres()), 64, 3, options.rounds), flush=True)
        if options.seconds:
            print(overload(router, judge, folder / "store.sqlite", options.seconds, concurrency=4, deadline=10))


if __name__ == "__main__":
    main()
