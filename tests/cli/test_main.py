import subprocess
import sys
import tomllib

import judge_audit as ja
from testbed.machine import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "judge_audit", "--help"], capture_output=True, text=True
    )
    assert "audit-pairs" in done.stdout
    assert not {line.split()[-1] for line in done.stderr.splitlines()} & {"numpy", "pandas", "pydantic", "sqlalchemy"}


def test_the_version_is_the_projects(cli):
    assert cli("--version").out.strip() == PROJECT["project"]["version"]


def test_every_public_name_exists_and_is_documented():
    assert [name for name in ja.__all__ if not getattr(ja, name).__doc__] == []


def test_every_package_is_listed_for_the_wheel():
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "judge_audit").rglob("*.py")}
    assert folders <= set(PROJECT["tool"]["setuptools"]["packages"])
