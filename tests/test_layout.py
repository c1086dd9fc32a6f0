"""Rules of the layout that import-linter cannot hold."""

import ast
from collections import Counter

import pytest

from testbed.machine import ROOT


def nodes(folder, kinds):
    trees = (ast.parse(path.read_text()) for path in (ROOT / folder).rglob("*.py"))
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kinds)]


@pytest.mark.slow
def test_a_class_name_means_one_thing():
    names = Counter(node.name for node in nodes("judge_audit", ast.ClassDef) if not node.name.startswith("_"))
    assert [name for name, times in names.items() if times > 1] == []


@pytest.mark.parametrize("folder", ["tests", "experiments", "testbed"])
def test_tests_and_experiments_share_only_the_testbed(folder):
    modules = [node.module for node in nodes(folder, ast.ImportFrom)]
    modules += [alias.name for node in nodes(folder, ast.Import) for alias in node.names]
    assert {module.split(".")[0] for module in modules} & {"tests", "experiments"} <= {folder}
