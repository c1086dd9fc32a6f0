"""One script per published figure. Run each from the repository's root: `python -m experiments.NAME`."""

import os
from pathlib import Path

DATA = Path(os.environ.get("JUDGE_AUDIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
