"""Real two-worker Ray jobs, beside the same jobs in one process."""

import json
from importlib.util import find_spec

import pandas as pd
import pytest

from judge_audit.service.settings import is_loopback
from testbed.isolation import can_isolate, run_isolated
from testbed.machine import need

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need(find_spec("ray") and can_isolate(), "the ray extra, and the right to make a network namespace")
    folder = tmp_path_factory.mktemp("ray")
    assert run_isolated("-m", "tests.cluster.scenario", folder) == 0
    return folder


def test_jobs_on_ray_equal_those_in_one_process_whatever_is_lost(folder):
    """One test, so that parallel test workers do not each start Ray."""
    facts = json.loads((folder / "facts.json").read_text())
    for name in ("verdicts", "ratings", "scores"):
        expected = pd.read_parquet(folder / f"expected-{name}.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(folder / f"{name}.parquet"), expected)
    learned = (pd.read_parquet(folder / f"{start}learned.parquet") for start in ("", "expected-"))
    pd.testing.assert_frame_equal(*(each.drop(columns="in_tokens") for each in learned))  # shares of a request's count
    expected = pd.read_parquet(folder / "expected-decisions.parquet")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "decisions.csv"), expected, check_dtype=False)
    assert not list(folder.glob(".*.parts"))

    # After the driver was killed, only unfinished parts were judged. A cap stopped a run, and a rerun ended it.
    assert facts["resumed"]["status"] == 0 and 0 < facts["resumed"]["calls"] < 120
    assert (facts["capped"]["status"], facts["uncapped"]["status"]) == (3, 0)
    assert 0 < facts["capped"]["calls"] <= 70

    # A worker died, and each source was still rated by one living process.
    seen = pd.read_json(folder / "seen.jsonl", lines=True)
    living = seen[seen["pid"] != int((folder / "death").read_text())]
    assert living.groupby("source")["pid"].nunique().max() == 1 and seen["source"].nunique() == 12

    # The command's own cluster had no cause to ask metadata addresses, and its workers had the user's home.
    assert facts["ray's home is its own"] and "local" in facts["bootstrap"]
    assert set(seen["home"]) == {facts["home"]}
    assert facts["listening"] and all(map(is_loopback, facts["listening"]))
