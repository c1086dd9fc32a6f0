"""Schemathesis against the service's own OpenAPI description, on loopback, with a mock judge and PostgreSQL."""

import argparse
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import judge_audit as ja
from tests.judges.fixtures import MockServer
from tests.service.running import Service, fit_on_length, new_database
from tests.store.fixtures import running_postgres

KEY = "a-key-for-fuzzing-only"
_CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(router, store, folder, examples, phases):
    """The finished Schemathesis process. It fails on any 5xx, and on any answer that is not as described."""
    arguments = router, "--store", store, "--spot-check", 1
    with Service(*arguments, env={"JUDGE_AUDIT_API_KEY": KEY}) as service:
        command = [sys.executable, "-m", "schemathesis.cli", "run", "--no-color", "--seed=0"]
        options = [f"--max-examples={examples}", f"--phases={phases}", f"--checks={_CHECKS}"]
        options += [f"--header=Authorization: Bearer {KEY}", "--suppress-health-check=all"]
        url = f"http://127.0.0.1:{service.wait().port}/openapi.json"
        return subprocess.run([*command, *options, url], cwd=folder, capture_output=True, text=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=300, help="for each operation")
    examples = parser.parse_args().examples
    with tempfile.TemporaryDirectory() as folder, MockServer() as judge, running_postgres() as postgres:
        threading.Thread(target=judge.serve_forever, daemon=True).start()
        router = fit_on_length(ja.Judge(model="mock", base_url=judge.url), Path(folder, "router.json"))
        run = fuzz(router, new_database(postgres), folder, examples, "examples,coverage,fuzzing,stateful")
    print(run.stdout, run.stderr)
    sys.exit(run.returncode)


if __name__ == "__main__":
    main()
