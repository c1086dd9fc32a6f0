"""Schemathesis against the service's own OpenAPI description, on loopback."""

import subprocess
import sys

from testbed.service import Service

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
