"""vLLM in process and `vllm serve` against transformers. These skip where vLLM is absent, in CI too."""

import sys
from importlib.util import find_spec

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.judges import Runner
from testbed.judges import serving

pytestmark = pytest.mark.skipif(find_spec("vllm") is None, reason="needs vLLM")
TEN = ja.Rubric(name="clarity", question="is it clear?", scale=(1, 10))


def judge_everything(items, pairs, model, **settings):
    judge = ja.Judge(model=model, dtype="float32", max_tokens=24, **settings)
    long = pairs[:1].assign(pair="long", response_a="word " * 9000)
    with Runner(":memory:") as runner:
        rows = runner.rate(items, judge, ["fluency", TEN])
        for protocol in ("direct", "stepwise", "reference"):
            rows += runner.compare(pairs, judge, protocol)
        assert all(row["failure"].startswith("too long") for row in runner.compare(long, judge))
    return pd.DataFrame(rows).filter(regex="^(p_|label_mass|score_|expected|in_tokens)")


def assert_agrees_with_transformers(found, items, pairs, model):
    expected = judge_everything(items, pairs, model, engine="transformers")
    assert expected["label_mass"].notna().all()
    print("Largest gap:", (found - expected).abs().max().max())
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, rtol=0)


def test_vllm_in_process_agrees_with_transformers(small_model, items, pairs):
    options = {"max_model_len": 2048, "enforce_eager": True, "tensor_parallel_size": 1}
    found = judge_everything(items, pairs, small_model, engine="vllm", options=options)
    assert_agrees_with_transformers(found, items, pairs, small_model)


def test_vllm_serve_agrees_with_transformers(small_model, items, pairs):
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", small_model, "--dtype", "float32"]
    with serving([*command, "--max-model-len", 2048, "--enforce-eager"], seconds=900) as url:
        found = judge_everything(items, pairs, small_model, base_url=url, logprobs="exact")
        top = ja.compare(pairs, small_model, base_url=url, logprobs="top", store=":memory:").table
    assert_agrees_with_transformers(found, items, pairs, small_model)
    assert top["p_a"].tolist() == pytest.approx(found["p_a"].dropna()[:4].tolist(), abs=0.01)
