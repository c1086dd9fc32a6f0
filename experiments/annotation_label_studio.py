"""Batches of ratings and of pairs make the round trip through a real Label Studio server.

    python -m venv .tools/studio && .tools/studio/bin/pip install label-studio
    python -m experiments.annotation_label_studio .tools/studio/bin/label-studio [SCREENSHOT_FOLDER]

The server runs on loopback, with analytics, error reports and the update check off. Chromium labels each task
in the real interface, going by what the page shows, and skips one. The data is simulated.
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
from playwright.sync_api import expect, sync_playwright

import judge_audit as ja

USER, PASSWORD, TOKEN = "ana@example.test", secrets.token_hex(8), secrets.token_hex(20)
QUIET = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
TRICKY = '=1+1 <img src=x onerror=alert(1)> {{ x }} $question "é 日本語"\nA second line.'
SIZE = 6


@contextmanager
def server(program, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = {"internal-host": "127.0.0.1", "port": port, "data-dir": folder, "username": USER}
    options |= {"password": PASSWORD, "user-token": TOKEN}
    command = [program, "start", "--no-browser", "--enable-legacy-api-token"]
    command += [f"--{name}={value}" for name, value in options.items()]
    settings = QUIET | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
    try:
        with httpx.Client(
            base_url=url, headers={"Authorization": f"Token {TOKEN}"}, timeout=120, trust_env=False
        ) as api:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    api.get("/health/")
                    break
                time.sleep(1)
            else:
                sys.exit((folder / "server.log").read_text())
            yield api
    finally:
        process.terminate()
        process.wait()


@contextmanager
def signed_in(url):
    def keep_local(route):  # the tips on the home page are fetched from the internet, by the server
        local = route.request.url.startswith(f"{url}/") and "heidi-tips" not in route.request.url
        route.continue_() if local else route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 900}, base_url=url, service_workers="block")
        page.set_default_timeout(120_000)
        page.route("**/*", keep_local)
        page.on("dialog", lambda dialog: sys.exit(f"A text ran as a script: {dialog.message}"))
        page.goto("/user/login/")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        page.press("#password", "Enter")
        page.wait_for_url(lambda address: "login" not in address)
        yield page
        browser.close()


def rated(top):
    items = pd.DataFrame({"item": [f"i{n}" for n in range(SIZE)], "truth": [1 + n % 5 for n in range(SIZE)]})
    items = items.assign(source=TRICKY, output=[f"This deserves «{truth}»." for truth in items["truth"]])
    tables = {"ratings": items[["item"]].assign(rater="judge", score=3), "items": items, "scale": (1, top)}
    return tables, items.set_index("item")["truth"]


def paired():
    pairs = pd.DataFrame({"pair": [f"p{n}" for n in range(SIZE)], "prompt": TRICKY, "a": [1, 2, 3, 3, 1, 3]})
    pairs = pairs.assign(response_a=[f"Quality «{a}»." for a in pairs["a"]], response_b="Quality «2».")
    return {"pairs": pairs}, pairs.set_index("pair")["a"].map({1: "b", 2: "tie", 3: "a"})


def label_all(page, project, name, shots):
    page.goto(f"/projects/{project}/data?labeling=1")
    for number in range(SIZE):
        texts = page.locator(".lsf-main-view__annotation")
        expect(texts).to_contain_text(TRICKY.splitlines()[0], timeout=120_000)
        marks = [int(mark) for mark in re.findall(r"«(\d)»", texts.inner_text())]
        assert len(marks) == 1 + (name == "pairs")
        if name == "long-scale":
            texts.locator("input[type=number]").fill(str(marks[0]))
        else:
            choice = str(marks[0]) if len(marks) == 1 else ["B", "tie", "A"][1 + marks[0] - marks[1]]
            texts.locator(f"input[name='{choice}']").click()
        if shots and not number:
            page.screenshot(path=Path(shots, f"label-studio-{name}.png"))
        with page.expect_response(lambda response: "next_task" in response.url):
            page.get_by_test_id(f"bottombar-{'skip' if number == 2 else 'submit'}-button").click()
        page.wait_for_timeout(2500)


def round_trip(api, page, folder, name, tables, truth, shots):
    batch = ja.select_items(**tables, goal="random", budget=SIZE, campaign=folder / name)
    files = {path.suffix: path for path in batch.files}
    made = api.post("/api/projects/", json={"title": name, "label_config": files[".xml"].read_text()})
    project = made.raise_for_status().json()["id"]
    upload = {"file": ("tasks.json", files[".json"].read_bytes())}
    api.post(f"/api/projects/{project}/import", files=upload).raise_for_status()
    label_all(page, project, name, shots)

    export = folder / f"{name}.json"
    export.write_bytes(api.get(f"/api/projects/{project}/export?exportType=JSON").raise_for_status().content)
    assert all(TRICKY in task["data"].values() for task in json.loads(export.read_bytes()))
    imported, again = ja.import_labels(folder / name, export), ja.import_labels(folder / name, export)
    labels = ja.export_labels(folder / name)
    found = labels.set_index("pair")["label"] if "pair" in labels else labels.set_index("item")["score"]
    assert (imported.added, imported.skips, again.unchanged) == (SIZE - 1, 1, SIZE), imported
    assert (found == truth[found.index]).all()
    print(f"{name}: {imported}. Every label is right; {batch.key['swapped'].sum()} tasks had swapped sides.")


def main(program, shots=None):
    with (
        tempfile.TemporaryDirectory() as scratch,
        server(program, Path(scratch)) as api,
        signed_in(str(api.base_url).rstrip("/")) as page,
    ):
        print("Label Studio", api.get("/api/version/").json()["release"])
        for name, (tables, truth) in {"ratings": rated(5), "long-scale": rated(100), "pairs": paired()}.items():
            round_trip(api, page, Path(scratch), name, tables, truth, shots)


if __name__ == "__main__":
    main(*sys.argv[1:])
