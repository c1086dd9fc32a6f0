"""Each expert's accuracy, biases and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.pairs.ballots import Ballots
from judge_audit.audit.rule import LEAST_UNITS, apply_rule
from judge_audit.measure.agreement import Moments, tied_for_best
from judge_audit.measure.arrays import Floats, ratio, sums_by
from judge_audit.measure.orders import signs

BINS = 5
_ONE_SIDED = (
    "Every label names the same side, so skill cannot be told from a liking for that side. "
    "Swap the two responses, with their label and verdicts, in half of the pairs."
)


def judge_table(ballots: Ballots, own_systems: Mapping[str, Sequence[str]], bar: float) -> pd.DataFrame:
    """One row per expert, the most accurate first."""
    known = ~np.isnan(ballots.correct)
    moments = Moments.of(ballots.boot, ballots.decision, ballots.gold, ballots.weight)
    draws = np.where(known.sum(0) >= LEAST_UNITS, ballots.boot.means(ballots.correct, ballots.weight), np.nan)
    lengths = [ballots.pairs[side].str.len().to_numpy(float) for side in ("response_a", "response_b")]
    longer = np.sign(lengths[0] - lengths[1])
    backbones = ballots.experts.groupby("backbone", sort=False).indices.values()  # each is a run of rows
    table = ballots.experts.assign(
        **ballots.mean("accuracy", ballots.correct),
        **ballots.mean("flip_rate", ballots.flipped),
        **ballots.mean("first_wins", (1 + ballots.lean) / 2),
        **ballots.mean("longer_excess", _excess(ballots, longer[:, None])),
        **ballots.mean("own_excess", _excess(ballots, _own_side(ballots, own_systems))),
        **ballots.boot.interval(moments.ordering).columns("agreement"),
        **_calibration(ballots),
        one_order_accuracy=_average(ballots, (1 + ballots.one_order * ballots.gold[:, None]) / 2),
        longer_wins=_average(ballots, (1 + ballots.decision * _decisive(longer)[:, None]) / 2),
        tie_rate=_average(ballots, 1 - np.abs(ballots.decision)),
        units=known.sum(0),
        sources=pd.DataFrame(known).groupby(ballots.cluster).any().sum().to_numpy(),
        judge_sd=np.sqrt(moments.var_x[0]),
        human_sd=np.sqrt(moments.var_y[0]),
        ceiling=np.nan,
        tied_for_best=tied_for_best(draws),
        best_protocol=np.concatenate([tied_for_best(draws[:, rows]) for rows in backbones]),
    )
    table = apply_rule(table, bar, constant_labels=_ONE_SIDED)
    table = table.drop(columns=["judge_sd", "human_sd", "ceiling"]).rename(columns={"units": "labelled"})
    first = ["backbone", "protocol", "accuracy", "flip_rate", "status", "reason"]
    return table[[*first, *table.columns.drop(first)]].sort_values("accuracy", ascending=False, kind="stable")


def reliability_curve(ballots: Ballots, expert: int) -> pd.DataFrame:
    """Accuracy against confidence, in bins of equal size. It is empty where there are no probabilities."""
    confidence, correct = special.expit(np.abs(ballots.log_odds[:, expert])), ballots.correct[:, expert]
    known = ~np.isnan(confidence + correct)
    if known.sum() < LEAST_UNITS:
        return pd.DataFrame({"confidence": [], "accuracy": [], "share": []})
    confidence, weight = confidence[known], ballots.weight[known]
    level = np.digitize(confidence, np.quantile(confidence, np.arange(1, BINS) / BINS))
    total = sums_by(level, weight)
    means = [ratio(sums_by(level, weight * values), total) for values in (confidence, correct[known])]
    return pd.DataFrame({"confidence": means[0], "accuracy": means[1], "share": total / total.sum()}).dropna()


def vote_agreement(ballots: Ballots) -> pd.DataFrame:
    """How often one human's vote matches another's, and each expert's, on pairs with two votes for a side."""
    votes = ballots.pairs.get("human_votes", pd.Series(dtype=object)).explode().dropna()
    sides, size = signs(votes), len(ballots.pairs)
    cast, net = (sums_by(votes.index.to_numpy(int), values, size) for values in (np.abs(sides), sides))
    if (cast > 1).sum() < LEAST_UNITS:
        return pd.DataFrame()
    among = (1 + ratio(net**2 - cast, cast * (cast - 1))) / 2
    with_one = (1 + ballots.decision * np.where(cast > 1, ratio(net, cast), np.nan)[:, None]) / 2
    values = np.c_[among, with_one]
    names = pd.concat(
        [
            pd.DataFrame({"backbone": ["another human"], "protocol": ""}),
            ballots.experts[["backbone", "protocol"]],
        ]
    )
    return names.assign(pairs=(~np.isnan(values)).sum(0), **ballots.mean("agreement", values)).reset_index(drop=True)


def _average(ballots: Ballots, values: Floats) -> Floats:
    return ratio(ballots.weight @ np.nan_to_num(values), ballots.weight @ ~np.isnan(values))


def _decisive(side: Floats) -> Floats:
    return np.where(side == 0, np.nan, side)


def _excess(ballots: Ballots, side: Floats) -> Floats:
    """How much more often than the humans an expert picks this side, on the pairs that have such a side."""
    excess = (ballots.decision - ballots.gold[:, None]) * _decisive(side) / 2
    return np.where((~np.isnan(excess)).sum(0) >= LEAST_UNITS, excess, np.nan)


def _own_side(ballots: Ballots, own_systems: Mapping[str, Sequence[str]]) -> Floats:
    """By default a backbone's own system is the one with its name."""
    models = ballots.pairs.reindex(columns=["model_a", "model_b"]).astype("str").apply(lambda names: names.str.lower())
    sides = {
        backbone: models.isin([name.lower() for name in own_systems.get(backbone, [backbone])]).to_numpy(float)
        @ [1, -1]
        for backbone in ballots.experts["backbone"].unique()
    }
    return np.column_stack([sides[backbone] for backbone in ballots.experts["backbone"]])


def _calibration(ballots: Ballots) -> dict[str, Floats]:
    curves = [reliability_curve(ballots, expert) for expert in range(len(ballots.experts))]
    errors = [(c["confidence"] - c["accuracy"]).abs() @ c["share"] if len(c) else np.nan for c in curves]
    return {
        **ballots.mean("overconfidence", special.expit(np.abs(ballots.log_odds)) - ballots.correct),
        "calibration_error": np.array(errors),
        "brier": _average(ballots, (special.expit(ballots.log_odds) - (1 + ballots.gold[:, None]) / 2) ** 2),
    }
