"""Every job that needs Ray, in one script, since starting it is slow. `test_ray.py` checks what it leaves."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import judge_audit as ja
from judge_audit.cli import main
from judge_audit.cluster.session import ray_session
from testbed.isolation import require_isolation
from testbed.judges import MockServer, prefers_longer
from testbed.service import fit_on_length, made_up_pair, wait_until
from testbed.simulated_lessons import Design, embeddings
from testbed.simulated_ratings import rated


def command(*arguments):
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code or 0


def lose_the_driver(server, compare):
    """Let the command finish some parts, note how it set Ray up, and kill it."""
    hold = threading.Event()
    server.answer = lambda prompt: (len(server.requests) < 60 or hold.wait(300)) and prefers_longer(prompt)
    with subprocess.Popen([sys.executable, "-m", "judge_audit", *compare]) as driver:
        done = Path(".verdicts.parquet.parts")
        wait_until(lambda: driver.poll() or (len(server.requests) >= 60 and done.exists()), "some parts", 400)
        family = psutil.Process(driver.pid).children(recursive=True)
        [dashboard] = [each for each in family if any("dashboard.py" in part for part in each.cmdline())]
        home = dashboard.environ()["HOME"]
        facts = {
            "ray's home is its own": home != os.environ["HOME"],
            "bootstrap": Path(home, "ray_bootstrap_config.yaml").read_text(),
            "listening": sorted({each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"}),
        }
        for process in (driver, *family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    hold.set()
    server.answer = prefers_longer
    return facts


def rater(folder):
    """A judge that notes which process rated which source, and whose process dies once, part of the way."""

    def rate(prompt):
        source, death = prompt.split("Article ")[1].split(".")[0], Path(folder, "death")
        if source == "5" and folder and not death.exists():
            death.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        if folder:
            with Path(folder, "seen.jsonl").open("a") as seen:
                print(json.dumps({"source": source, "pid": os.getpid(), "home": os.environ["HOME"]}), file=seen)
        return {str(1 + len(prompt) % 4): 0.75, "5": 0.25, "met": 0.9}

    return ja.Judge.from_function(rate, revision="1")


def run_a_learned_judge(server):
    server.other_api = embeddings
    labels, items, _ = Design(items=60, labelled=40).ratings()
    ja.learn_judge(labels, items, model="simulated", base_url=server.url, store=":memory:").save("judge.json")
    judge = ja.Judge(model=str(Path("judge.json").resolve()), name="learned", base_url=server.url)
    ja.rate(items, judge, store=":memory:").save("expected-learned.parquet")
    ja.rate_on_ray(items, judge, out="learned.parquet", workers=2, store=":memory:")


def run(server):
    pairs = pd.DataFrame({**made_up_pair(number), "prompt": f"Question {number % 20}?"} for number in range(60))
    pairs["history"] = [[{"role": "user", "content": "Hello"}] if number % 7 == 0 else None for number in range(60)]
    pairs.to_parquet("pairs.parquet")
    rows = [
        {"item": f"i{n}", "source": f"Article {n % 12}.", "output": "word " * n, "checks": ["Short?"] * (n % 3)}
        for n in range(1, 49)
    ]
    items = pd.DataFrame(rows)
    judge = ja.Judge(model="mock", base_url=server.url)
    ja.compare("pairs.parquet", judge, store=":memory:").save("expected-verdicts.parquet")
    rubrics = ["groundedness", ja.Rubric(name="own", criteria_column="checks", classes=["met", "unmet"])]
    ja.rate(items, rater(""), rubrics, store=":memory:").save("expected-ratings.parquet")
    router = fit_on_length(judge, "router.json", max_error=0.25)
    ja.apply_router(router, "pairs.parquet", store=":memory:").save("expected-decisions.parquet")
    outputs, scores = rated(30, size=2, kind="scale")
    scores = pd.concat([scores.assign(dimension=name) for name in ("style", "tone")])
    scorer = ja.fit_router(scores, items=outputs)
    ja.apply_router(scorer, outputs, scores).save("expected-scores.parquet")

    server.requests.clear()
    on_ray = ["--ray=local", "--workers=2", "--store=:memory:"]  # so that only finished parts can resume
    compare = ["compare", "pairs.parquet", "--model=mock", f"--base-url={server.url}", "--out=verdicts.parquet"]
    facts = lose_the_driver(server, [*compare, *on_ray, "--concurrency=1"])
    server.requests.clear()
    with ray_session("local", 2):
        facts["resumed"] = {"status": command(*compare, *on_ray), "calls": len(server.requests)}
        ja.rate_on_ray(items, rater(str(Path.cwd())), rubrics, out="ratings.parquet", workers=2, store="calls.db")
        ja.apply_on_ray(scorer, items=outputs, ratings=scores, out="scores.parquet", workers=2)
        server.requests.clear()
        apply = ["route", "apply", router, "pairs.parquet", "--out=decisions.csv", *on_ray]
        facts["capped"] = {"status": command(*apply, "--max-calls=70"), "calls": len(server.requests)}
        facts["uncapped"] = {"status": command(*apply, "--workers=1")}
        run_a_learned_judge(server)
    return facts | {"home": os.environ["HOME"]}


if __name__ == "__main__":
    require_isolation()
    os.chdir(sys.argv[1])
    with MockServer() as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        Path("facts.json").write_text(json.dumps(run(mock)))
