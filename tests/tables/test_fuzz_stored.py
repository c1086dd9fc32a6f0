"""Damaged routers, banks and campaigns, opened and then used."""

import shutil

import pytest

import judge_audit as ja
from testbed.machine import ROOT
from tests.tables.fuzz import fuzz
from tests.tables.saving import SCRIPTS, simulate

TABLES = simulate(SCRIPTS, items=60)


def test_fuzzed_routers_raise_only_our_errors(tmp_path):
    pairs, verdicts, path = TABLES["pairs"], TABLES["verdicts"], tmp_path / "router.json"
    ja.fit_router(verdicts, pairs=pairs, max_error=0.4).save(path)

    def use():
        repr(router := ja.Router.load(path))
        ja.apply_router(router, pairs[:5], verdicts[:30])

    fuzz([path], use, rounds=40)


def test_fuzzed_banks_raise_only_our_errors(tmp_path):
    responses, path = simulate(SCRIPTS, items=8)["responses"], tmp_path / "bank.json"
    ja.calibrate_benchmark(responses).bank.save(path)
    fuzz([path], lambda: ja.rank_models(path, 2, replay=responses[:16]).findings(), rounds=40)


@pytest.mark.slow
def test_fuzzed_campaigns_raise_only_our_errors(tmp_path):
    campaign = shutil.copytree(ROOT / "tests/stored/campaign", tmp_path / "campaign")
    files = [campaign / "campaign.json"] * 4 + list((campaign / "private").rglob("*.*"))

    def use():
        ja.export_labels(campaign)
        ja.estimate_scores(campaign).findings()

    fuzz(files, use, rounds=25)
