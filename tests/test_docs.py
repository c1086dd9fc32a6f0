"""Each page's examples run, in order, beside the demo's output. `<!-- not run: why -->` exempts the next block."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

import judge_audit as ja
from testbed.machine import ROOT

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n+)?```(python|sh|bash|console)\n((?s:.*?))^```", re.MULTILINE)


def examples(page):
    return [(language, code) for exempt, language, code in BLOCK.findall(page.read_text()) if not exempt]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    ja.run_demo(folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page.parent.name != "figures"], ids=name)
def test_the_examples_run(page, demo, cli, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, name(page), "exec"), variables)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["judge-audit"]:
                result = cli(*words[1:])
                assert result.status == 0, f"{line}\n{result.err}"
            elif words:
                assert words[0] in ("cp", "printf", "echo", "mkdir"), f"mark this block as not run: {line}"
                subprocess.run(line, shell=True, check=True)
    summaries = (json.loads(path.read_text()) for path in tmp_path.rglob("summary.json"))
    assert [each for summary in summaries for each in summary["findings"] if not each["check"]] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_experiments_exist(page):
    text = page.read_text()
    paths = [page.parent / link for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text)]
    paths += [ROOT / f"{module.replace('.', '/')}.py" for module in re.findall(r"-m (experiments[\w.]*\w)", text)]
    assert [path for path in paths if not path.exists() and not (path.with_suffix("") / "__main__.py").exists()] == []
    sections = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", text)
    assert [(file, at) for file, at in sections if at not in anchors(page.parent / (file or page.name))] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
