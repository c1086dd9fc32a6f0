"""Files that are past a limit, and running `audit` on them under a cap on memory."""

import gzip
import subprocess
import sys

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from judge_audit.cli import main
for path in sys.argv[1:]:
    try:
        main(["audit", path, "--out", path + ".out"])
    except SystemExit as stop:
        assert stop.code == 2
"""


def write_bombs(folder):
    header = b"item,rater,score\n"
    files = {
        "12-gb.csv.gz": gzip.compress(header) + gzip.compress(b"a,r,1\n" * 2_000_000) * 1000,
        "deep.json": b"[" * 1_000_000,
        "deep.jsonl": b'{"item":' * 100_000 + b"1" + b"}" * 100_000,
        "scores.csv": header + b"".join(b"%d,r,3.%d1\n" % (n, n) for n in range(1_000_000)),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def audit_under_cap(*paths):
    return subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
