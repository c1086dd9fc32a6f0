"""Run promptfoo for real on mock providers, and keep its output as the importer's test fixture.

python -m experiments.promptfoo_run PROMPTFOO OUT.json

PROMPTFOO is the program (npm install promptfoo). Its telemetry, sharing and update checks are turned off.
It would still report that telemetry is off, so it runs without a network, under Linux's `unshare`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROVIDER = """
module.exports = class {
  id() { return %r; }
  async callApi(prompt) { %s }
};
"""
GRADE = "return {output: JSON.stringify({pass: score > 0.5, score, reason: 'simulated'})};"
MOCKS = {
    "shouter": "return prompt.includes('dog') ? {error: 'simulated outage'} : {output: prompt.toUpperCase()};",
    "strict": "if (prompt.includes('OWL')) return {output: 'No comment.'};"
    f"const score = prompt.includes('CAT') ? 0 : 1; {GRADE}",
    "kind": f"const score = prompt.includes('CAT') ? 0.5 : 1; {GRADE}",
}
RUBRICS = [
    {"type": "llm-rubric", "value": "Is polite", "metric": "tone", "provider": f"file://{judge}.js"}
    for judge in ("strict", "kind")
]
RULES = {
    "type": "assert-set",
    "assert": [{"type": "contains", "value": "Name"}, {"type": "contains", "value": "{{animal}}"}],
}
CONFIG = {
    "prompts": ["Name the {{animal}}"],
    "providers": ["echo", "file://shouter.js"],
    "tests": [
        {"vars": {"animal": "cat"}, "assert": [*RUBRICS, RULES]},
        {"vars": {"animal": "owl"}, "assert": RUBRICS},
        {"vars": {"animal": "dog"}, "assert": RUBRICS},
        {"vars": {"animal": "émeu"}},
    ],
}

if __name__ == "__main__":
    program, out = sys.argv[1], Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        for name, body in MOCKS.items():
            Path(folder, f"{name}.js").write_text(PROVIDER % (name, body))
        Path(folder, "config.json").write_text(json.dumps(CONFIG))
        quiet = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
        environment = {
            **os.environ,
            **quiet,
            "PROMPTFOO_CONFIG_DIR": folder,
            "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
        }
        command = [program, "eval", "-c", "config.json", "-o", "out.json", "--no-cache", "--no-table"]
        subprocess.run(["unshare", "--map-root-user", "--net", *command], cwd=folder, env=environment, check=True)
        text = Path(folder, "out.json").read_text().replace(f"{folder}/", "").replace(folder, ".")
    out.write_text(json.dumps(json.loads(text), ensure_ascii=False) + "\n")
