"""`estimate` on pairs. The data are simulated unless a test says otherwise."""

import choix
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import judge_audit as ja
from judge_audit.systems.leaderboard import POINTS
from testbed.system_trials import battles

FOUR = {"a": 0.9, "b": 0.3, "c": -0.3, "d": -0.9}


def estimate(strengths, size, seed=0, options=None, **world):
    verdicts, pairs = battles(strengths, size, np.random.default_rng(seed), **world)
    return ja.estimate_systems(verdicts=verdicts, pairs=pairs, **(options or {}))


def strengths(result, column="rating"):
    return (result.leaderboard.set_index("system")[column].sort_index().to_numpy() - 1000) / POINTS


def by_choix(pairs, sides):
    """A tie is half a win for each."""
    names = sorted({*pairs["model_a"], *pairs["model_b"]})
    a, b = (pairs[name].map(names.index) for name in ("model_a", "model_b"))
    games = {"a": lambda i, j: [(i, j)] * 2, "b": lambda i, j: [(j, i)] * 2, "tie": lambda i, j: [(i, j), (j, i)]}
    return choix.ilsr_pairwise(
        len(names), [game for i, j, side in zip(a, b, sides, strict=True) for game in games[side](i, j)]
    )


@pytest.mark.slow
def test_the_ratings_equal_choix_on_mt_bench(data):
    pairs = ja.read_pairs(data / "pairs" / "mtbench" / "pairs.jsonl.gz")
    verdicts = ja.read_verdicts(data / "pairs" / "mtbench" / "verdicts.csv.gz").query("protocol == 'pairwise'")
    verdicts = verdicts[verdicts.groupby("pair")["verdict"].transform("count") == 2]  # each pair counts once
    result = ja.estimate_systems(verdicts=verdicts, pairs=pairs)
    judged = verdicts.merge(pairs, on="pair")
    assert strengths(result) == pytest.approx(by_choix(pairs, pairs["label"]), abs=1e-6)
    assert strengths(result, "judges") == pytest.approx(by_choix(judged, judged["verdict"]), abs=1e-6)


def test_errors_and_the_control_for_length_match_a_clustered_logistic_regression():
    import statsmodels.api as sm

    verdicts, pairs = battles(FOUR, 3000, np.random.default_rng(0), 3000, 300, length_effect=2, longer={"d": 3})
    result = ja.estimate_systems(verdicts=verdicts, pairs=pairs, control_length=True)
    a, b = (pairs[f"response_{side}"].str.len() for side in "ab")
    sides = pd.get_dummies(pairs["model_a"], dtype=float) - pd.get_dummies(pairs["model_b"], dtype=float)
    design = sides[[*"abc"]].sub(sides["d"], axis=0).assign(longer=(a - b) / (a + b))
    theirs = sm.Logit(pairs["label"] == "a", design).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": pairs["source_id"].astype(int)}
    )
    assert strengths(result)[:3] == pytest.approx(theirs.params[:3], abs=0.002)
    half_width = (strengths(result, "rating_high") - strengths(result, "rating_low"))[:3] / 2
    assert half_width == pytest.approx(1.97 * theirs.bse[:3], rel=0.04)
    assert strengths(result, "at_own_length")[3] > strengths(result)[3] + 0.4
    assert "length" in {finding.check for finding in result.findings()}


@pytest.mark.slow
def test_votes_correct_a_judge_that_flattens_the_ratings_and_the_intervals_cover():
    found = [estimate(FOUR, 1500, seed, votes=300, flip=0.2) for seed in range(15)]
    truth = np.array(list(FOUR.values()))
    assert np.mean([strengths(result) for result in found], axis=0) == pytest.approx(truth, abs=0.1)
    assert np.mean([strengths(result, "judges")[0] for result in found]) < 0.6
    assert (
        np.mean([(strengths(r, "rating_low") < truth) & (truth < strengths(r, "rating_high")) for r in found]) >= 0.93
    )


def test_weaker_opponents_give_no_lead_and_ranks_agree_with_the_orders():
    schedule = [("a", "weak"), ("b", "strong"), ("weak", "strong")]
    result = estimate(
        {"a": 0, "b": 0, "weak": -1, "strong": 1},
        1500,
        votes=1500,
        schedule=schedule,
        options={"compare": [("a", "b")]},
    )
    rates, board = result.scores.set_index("system")["estimate"], result.leaderboard.set_index("system")
    assert rates["a"] > rates["b"] + 0.3 and result.comparisons.loc[0, "order"] == "open"
    ahead = result.differences.query("order == 'ahead'")
    assert {"a", "b"} not in [set(two) for two in ahead[["system", "other"]].to_numpy()] and len(ahead) == 5
    assert board[["rank_low", "rank_high"]].loc[["strong", "a", "b", "weak"]].values.tolist() == [
        [1, 1],
        [2, 3],
        [2, 3],
        [4, 4],
    ]
    assert result.next_pairs.iloc[0].tolist() == ["a", "b", 0]


def test_110_wins_to_90_is_open_and_shows_its_win_rate():
    _, pairs = battles({"new": 0, "old": 0}, 200, np.random.default_rng(0))
    pairs["label"] = np.where((pairs["model_a"] == "new") == (np.arange(200) < 110), "a", "b")
    result = ja.estimate_systems(pairs=pairs, compare=[("new", "old")])
    assert result.comparisons.loc[0, ["wins", "ties", "losses", "order"]].tolist() == [110, 0, 90, "open"]
    assert result.differences["estimate"].tolist() == pytest.approx([0.1])
    assert result.win_matrix["win_rate"].tolist() == pytest.approx([0.55, 0.45]) and len(result.worse) == 90


@pytest.mark.filterwarnings("error")
def test_an_unbeaten_model_has_a_finite_rating_and_models_that_never_met_have_no_order():
    unbeaten = estimate({"a": 50, "b": 0}, 30, votes=30)
    assert 1200 < unbeaten.leaderboard.loc[0, "rating"] < 1500 and unbeaten.differences.loc[0, "order"] == "ahead"
    apart = estimate(FOUR, 400, votes=400, schedule=[("a", "b"), ("c", "d")])
    assert apart.differences["estimate"].isna().sum() == 4
    assert "unlinked_models" in {finding.check for finding in apart.findings()}


def test_exchanging_the_sides_of_pairs_changes_no_rating():
    verdicts, pairs = battles(FOUR, 300, np.random.default_rng(0))
    swapped = pairs.rename(columns=lambda name: name[:-1] + {"a": "b", "b": "a"}[name[-1]] if name[-2] == "_" else name)
    mirrored = verdicts.assign(verdict=verdicts["verdict"].map({"a": "b", "b": "a"}))
    one, other = (
        ja.estimate_systems(verdicts=verdicts, pairs=pairs),
        ja.estimate_systems(verdicts=mirrored, pairs=swapped),
    )
    pd.testing.assert_frame_equal(one.leaderboard, other.leaderboard, atol=0.5)


def test_a_model_with_no_votes_borrows():
    verdicts, pairs = battles(FOUR, 1200, np.random.default_rng(0), 600)
    pairs["label"] = pairs["label"].mask((pairs[["model_a", "model_b"]] == "b").any(axis=1))
    result = ja.estimate_systems(verdicts=verdicts, pairs=pairs)
    width = strengths(result, "rating_high") - strengths(result, "rating_low")
    assert width.argmax() == 1 and ", b borrows" in next(f.headline for f in result.findings() if f.check == "borrowed")


@pytest.mark.slow
def test_a_routers_decisions_make_a_leaderboard_and_its_abstentions_widen_it(tmp_path, cli, open_report):
    verdicts, pairs = battles(FOUR, 600, np.random.default_rng(0))
    decisions = verdicts[["pair"]].assign(decision=verdicts["verdict"], p_a=0.5, calls=1, cost=1, reason="sure")
    whole = ja.estimate_systems(decisions=decisions, pairs=pairs)
    assert strengths(whole) == pytest.approx(by_choix(pairs, verdicts["verdict"]), abs=1e-6)
    decisions.loc[:59, "decision"] = "abstain"
    decisions.to_csv(tmp_path / "decisions.csv", index=False)
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    run = cli(
        "estimate",
        "--decisions",
        tmp_path / "decisions.csv",
        "--pairs",
        tmp_path / "pairs.csv",
        "--out",
        tmp_path / "out",
    )
    assert run.status == 0 and "Uncorrected" in run.out and "60 pairs" in run.out
    board = pd.read_csv(tmp_path / "out" / "leaderboard.csv")
    assert (board["rating_low"] < whole.leaderboard["rating_low"] - 10).all()
    assert "beat the column's" in open_report(tmp_path / "out" / "report.html").inner_text("main")


@pytest.mark.slow
@pytest.mark.parametrize("size", [30, 100, 200])
def test_a_lead_that_coin_flips_reach_in_over_5_percent_of_runs_is_no_order(size):
    wins = int(stats.binom.isf(0.025, size, 0.5))
    _, pairs = battles({"new": 0, "old": 0}, size, np.random.default_rng(0))

    def ordered(wins):
        a_wins = (pairs["model_a"] == "new") == (np.arange(size) < wins)
        ours = ja.estimate_systems(pairs=pairs.assign(label=np.where(a_wins, "a", "b")))
        arena = pairs[["model_a", "model_b"]].assign(item=pairs["pair"], probability=a_wins * 1.0)
        bench = ja.calibrate_benchmark(battles=arena).tables["comparisons"]
        return [ours.differences.loc[0, "order"] == "ahead", bench.loc[0, "verdict"] == "better"]

    assert not any(ordered(wins)) and ordered(wins + 3)[0] and ordered(wins + 6)[1]
