"""Benchmarks on which like models solve nearly every item."""

import numpy as np
import pytest

import judge_audit as ja
from testbed.simulated_benchmarks import Benchmark


@pytest.mark.parametrize("seed", [2, 4, 16, 17, 27])
def test_the_fit_settles_the_right_way_up_and_blames_no_key(seed):
    """With these seeds the estimated prior wanders or turns the scale over, or one noisy item makes the ability."""
    rng = np.random.default_rng(seed)
    table = Benchmark.draw(rng, models=100, items=30, ease=5, breadth=2, spread=0).table(rng)
    calibration = ja.calibrate_benchmark(table)
    assert calibration.models["ability"].corr(calibration.models["score"]) > 0
    assert "mis-keyed" not in set(calibration.items["flag"])
