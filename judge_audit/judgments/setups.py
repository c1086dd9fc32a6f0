"""How each judge in a verdicts table was run, as its rows show."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from judge_audit.judgments.orders import coded, merge_orders, signs
from judge_audit.measure.arrays import Floats, Ints


@dataclass(frozen=True)
class Setup:
    """One pairwise judge: a backbone under one protocol."""

    backbone: str
    protocol: str
    signal: Literal["verdict", "margin"] = "verdict"
    """`margin` where it scores each response, and the difference is its preference."""
    orders: Literal[1, 2] = 2
    runs: int = 1
    blind: bool = False
    """Whether it scores each response alone, and never sees the rival."""
    price: float = 1.0
    """The price of one call."""
    metered: bool = True
    """Whether a row's own `cost` is used in place of the price, where it has one."""

    @property
    def name(self) -> str:
        return f"{self.backbone} ({self.protocol})"


def judge_codes(verdicts: pd.DataFrame) -> tuple[Ints, list[tuple[str, str]]]:
    """Each row's judge as a number, and the backbone and protocol of each number."""
    (backbone, backbones), (protocol, protocols) = map(coded, (verdicts["backbone"], verdicts["protocol"]))
    code, both = pd.factorize(backbone * np.intp(len(protocols)) + protocol)
    first, second = np.divmod(both, max(len(protocols), 1))
    return code, list(zip(backbones[first].tolist(), protocols[second].tolist(), strict=True))


def numbers(verdicts: pd.DataFrame, name: str) -> Floats:
    """An optional column, with NaN where it says nothing."""
    if name not in verdicts:
        return np.full(len(verdicts), np.nan)
    values = verdicts[name] if verdicts[name].dtype == float else pd.to_numeric(verdicts[name], errors="coerce")
    return np.asarray(values, float)


def setups_of(verdicts: pd.DataFrame, pair: Ints) -> list[Setup]:
    """The table's judges, in order of backbone and protocol. `pair` numbers each row's pair."""
    judge, names = judge_codes(verdicts)
    order, declared = signs(verdicts["order"]), numbers(verdicts, "blind")
    answered = ~np.isnan(signs(verdicts["verdict"]))
    scored = ~np.isnan(numbers(verdicts, "score_a") - numbers(verdicts, "score_b"))
    rows_by_judge = np.split(np.argsort(judge, kind="stable"), np.bincount(judge).cumsum())
    setups = []
    for (backbone, protocol), rows in zip(names, rows_by_judge, strict=False):
        by_margin = scored[rows].sum() > answered[rows].sum() / 2
        orders, runs = _orders_and_runs(pd.factorize(pair[rows])[0], order[rows])
        blind = by_margin and _is_declared_blind(declared[rows], protocol)
        setups.append(Setup(backbone, protocol, "margin" if by_margin else "verdict", orders, runs, bool(blind)))
    return sorted(setups, key=lambda setup: (setup.backbone, setup.protocol))


def _orders_and_runs(pair: Ints, order: Floats) -> tuple[Literal[1, 2], int]:
    """What a judge usually did for one pair. A row for both orders counts as two judgments."""
    orders_seen = merge_orders(pair, order, np.ones(len(pair)), pair.max() + 1).orders
    orders: Literal[1, 2] = 2 if round(np.median(orders_seen)) == 2 else 1
    judgments = np.median(np.bincount(pair, 2 - np.abs(order)))
    return orders, int(np.clip(judgments // orders, 1, 10_000))


def _is_declared_blind(declared: Floats, protocol: str) -> bool:
    """Judges say so in the `blind` column. Its default is whether the protocol is a kind of `reference`."""
    if np.isnan(declared).all():
        return "reference" in re.split(r"[\W_]+", protocol)
    return bool(np.nanmin(declared) == 1)
