"""`import inspect` beside Inspect's own reader, on a mock run whose samples are copied to make 3,000.

python -m experiments.speed.imports [PYTHON], where PYTHON has inspect-ai (by default, from .ci/setup-tables).
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments.speed import command_cost
from judge_audit.tables.importers.inspect import zipfile

ROOT = Path(__file__).parents[2]


def enlarge(log, path, copies=250):
    with zipfile.ZipFile(log) as small, zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as large:
        for name in small.namelist():
            if not name.startswith("samples/"):
                large.writestr(name, small.read(name))
                continue
            sample = json.loads(small.read(name))
            for copy in range(copies):
                number = 100 * copy + sample["id"]
                large.writestr(f"samples/{number}_epoch_{sample['epoch']}.json", json.dumps(sample | {"id": number}))


if __name__ == "__main__":
    python = sys.argv[1] if len(sys.argv) > 1 else ROOT / ".tools/inspect/bin/python"
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([python, ROOT / "experiments/inspect_log.py", scratch], check=True, stdout=subprocess.DEVNULL)
        enlarge(next(Path(scratch).glob("*.eval")), path := Path(scratch, "large.eval"))
        reader = "import sys, inspect_ai.log; assert len(inspect_ai.log.read_eval_log(sys.argv[1]).samples) == 3000"
        for name, command in {
            "judge-audit import": [sys.executable, "-m", "judge_audit", "import", "inspect", path, "--out", scratch],
            "read_eval_log": [python, "-c", reader, path],
        }.items():
            print("{:<20}{:>6.1f} CPU s{:>6.2f} GB".format(name, *command_cost(*command, repeats=2)))
