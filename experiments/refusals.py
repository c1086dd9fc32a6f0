"""How soon `audit` refuses input that is past a limit, with its address space capped at 2 GB (Linux only)."""

import tempfile
from pathlib import Path

from testbed.bombs import audit_under_cap, write_bombs

if __name__ == "__main__":
    import resource

    with tempfile.TemporaryDirectory() as scratch:
        for path in write_bombs(Path(scratch)):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            message = audit_under_cap(path).stderr.replace(f"{scratch}/", "")
            print(f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} CPU s   {message}", end="")
