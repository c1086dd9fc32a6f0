"""What tests and experiments need from the machine."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("JUDGE_AUDIT_DATA", ROOT / ".." / "shared" / "data")).resolve()


def need(present, what):
    """Skip the test where something is absent. `.ci/run` installs everything, so there it fails instead."""
    if not present:
        if os.environ.get("JUDGE_AUDIT_TEST_ALL"):
            pytest.fail(f"needs {what}")
        pytest.skip(f"needs {what}", allow_module_level=True)
