import choix
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs

SWAP = {"a": "b", "b": "a", "ab": "ba", "ba": "ab"}


@pytest.fixture(scope="module")
def simulated():
    return simulate_pairs(600)


def real(data, name):
    return ja.audit_pairs(data / "pairs" / name / "verdicts.csv.gz", data / "pairs" / name / "pairs.jsonl.gz")


@pytest.mark.slow
def test_it_gives_the_accuracies_that_llmbar_published(data):
    audit = real(data, "llmbar")
    judges = audit.judges.set_index(["backbone", "protocol"])
    found = judges["one_order_accuracy"][[("gpt-4", "vanilla"), ("gpt-4", "metrics_reference"), ("chatgpt", "vanilla")]]
    assert_allclose(found, [0.845, 0.872, 0.400], atol=0.001)
    assert "Worse than chance" in repr(audit)
    natural = audit.subsets.query("subset == 'natural' and backbone == 'chatgpt' and protocol == 'vanilla'")
    assert natural["accuracy_low"].item() > 0.7


@pytest.mark.slow
def test_mtbench_gives_flips_self_preference_and_human_agreement(data, tmp_path, open_report):
    audit = real(data, "mtbench")
    gpt4 = audit.judges.set_index(["backbone", "protocol"]).loc["gpt-4", "pairwise"]
    assert gpt4["flip_rate"] == pytest.approx(0.161, abs=0.002)
    assert gpt4["own_excess_low"] > 0
    votes = [[vote for vote in votes if vote != "tie"] for votes in audit.judgments.items["human_votes"]]
    shares = [np.mean([x == y for i, x in enumerate(v) for y in v[:i]]) for v in votes if len(v) > 1]
    assert audit.votes["agreement"][0] == pytest.approx(np.mean(shares))
    audit.save(tmp_path)
    titles = open_report(tmp_path / "report.html").locator("h2").all_inner_texts()
    assert titles[:4] == ["The answer", "Other findings", "Accuracy", "Where it errs"]


@pytest.mark.slow
def test_an_average_over_orders_has_calibration_but_no_position_bias(data):
    audit = real(data, "trust_or_escalate")
    assert_allclose(audit.judges["accuracy"], [0.784, 0.756, 0.75])
    assert "position bias" in audit.not_checked
    assert audit.judges["overconfidence_low"].iloc[0] > 0.05


def test_planted_faults_are_found(simulated):
    pairs, verdicts = simulated
    large = verdicts[verdicts["backbone"] == "large"].merge(pairs).drop(columns="p_a")
    longer = np.where(large["response_a"].str.len() > large["response_b"].str.len(), "a", "b")
    own = np.select([large["model_a"] == "cedar", large["model_b"] == "cedar"], ["a", "b"], large["verdict"])
    faulty = [
        large.assign(backbone=name, verdict=verdict)
        for name, verdict in (("wordy", longer), ("cedar", own), ("always a", "a"))
    ]
    audit = ja.audit_pairs(pd.concat([verdicts, *faulty]), pairs)
    headlines = [finding.headline for finding in audit.findings()]
    assert {"Position bias: small.", "Length bias: wordy.", "Self-preference: cedar."} <= set(headlines)
    assert audit.judges.set_index("backbone")["status"][["large", "wordy", "always a"]].tolist() == [
        "pass",
        "fail",
        "fail",
    ]


def test_swapping_the_sides_changes_no_figure(simulated):
    pairs, verdicts = simulated
    names = {f"{x}_{side}": f"{x}_{SWAP[side]}" for x in ("response", "model") for side in "ab"}
    mirrored = verdicts.replace({"verdict": SWAP, "order": SWAP}).assign(p_a=1 - verdicts["p_a"])
    swapped = ja.audit_pairs(mirrored, pairs.rename(columns=names).replace({"label": SWAP}))
    pd.testing.assert_frame_equal(swapped.judges, ja.audit_pairs(verdicts, pairs).judges)


def test_a_failure_is_not_a_tie_and_a_tie_scores_half():
    pairs = pd.DataFrame(
        {"pair": [*"1234"], "prompt": [*"wxyz"], "response_a": "x", "response_b": "y", "label": ["a", "a", "a", "tie"]}
    )
    verdicts = pd.DataFrame({"pair": [*"1234"], "backbone": "judge", "verdict": ["a", "tie", None, "b"]})
    audit = ja.audit_pairs(verdicts, pairs)
    assert audit.judges.iloc[0][["accuracy", "failed", "status"]].tolist() == [0.75, 0.25, "not checked"]
    assert "nan" not in audit.html()


def test_system_strengths_match_choix(simulated):
    pairs, verdicts = simulated
    pairs = pairs[pairs["label"] != "tie"]
    systems = ja.audit_pairs(verdicts, pairs).systems.query("backbone == 'large'")
    a, b = (pairs[side].map(systems["system"].tolist().index) for side in ("model_a", "model_b"))
    games = np.where((pairs["label"] == "a").to_numpy()[:, None], np.c_[a, b], np.c_[b, a])
    assert_allclose(systems["human_strength"], choix.ilsr_pairwise(4, games.tolist()), atol=0.005)


@pytest.mark.slow
def test_the_command_works_with_no_labels_and_gates_with_them(simulated, cli, tmp_path):
    pairs, verdicts = simulated
    ja.write_table(verdicts, tmp_path / "verdicts.csv")
    command = "audit-pairs", tmp_path / "verdicts.csv", "--pairs", tmp_path / "pairs.csv", "--out", tmp_path / "out"
    for table, status in ((pairs, 0), (pairs.drop(columns="label"), 1)):
        ja.write_table(table, tmp_path / "pairs.csv")
        result = cli(*command, "--gate-judge", "large")
        assert result.status == status
        assert "Position bias: small." in result.out
    assert list(pd.read_csv(tmp_path / "out/judges.csv"))[:4] == ["backbone", "protocol", "accuracy", "flip_rate"]
    ja.write_table(pairs.assign(pair="other " + pairs["pair"]), tmp_path / "pairs.csv")
    assert "is in the pairs table" in cli(*command).err


def test_labels_that_all_name_one_side_give_accuracy_and_say_what_to_do(simulated):
    pairs, verdicts = simulated
    chosen = pairs[pairs["label"] == "a"]
    audit = ja.audit_pairs(verdicts[verdicts["pair"].isin(chosen["pair"])], chosen)
    assert (audit.judges["accuracy"] > 0.5).all()
    assert audit.gate_faults("large") == ["large: not checked"]
    assert audit.findings()[0].headline == "No judge can pass or fail yet."
    assert "Swap the two responses" in audit.findings()[0].detail
