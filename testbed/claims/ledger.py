"""Runs simulated cases, and says how often each claim was made falsely and truly, and how often each interval held."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

_SLACK = 0.02
"""A 95% interval may hold 93% of the time. One of a higher level gets less slack, in proportion."""
_SURE = 0.01
"""The chance that simulation error alone fails a claim that keeps its level in all of its designs."""


class Said(NamedTuple):
    """A claim that one report could have made."""

    check: str
    claim: str
    is_made: bool
    is_true: bool
    level: float = 0.05
    """How often it may be made where it is false."""


class Covered(NamedTuple):
    """An interval that one report gave. Yield none where it gave none."""

    check: str
    claim: str
    held: bool
    level: float = 0.95


@dataclass(frozen=True)
class Case:
    """`trial(rng, **design)` simulates one report, and yields what it said. Records of one name count as their mean."""

    trial: Callable[..., Iterable[Said | Covered]]
    design: dict = field(default_factory=dict)
    quick: int = 0
    """How many times the tests run it."""
    cost: int = 1
    """A case that takes this many times the usual time is run so many times less often."""

    @property
    def name(self):
        return " ".join([self.trial.__name__, *(f"{key}={value}" for key, value in self.design.items())])

    def rates(self, runs):
        """By claim and kind: the `rate` over the runs that had it, and how many `runs` did."""
        rng, rows = np.random.default_rng(zlib.crc32(self.name.encode())), []
        for run in range(runs):
            for each in self.trial(rng, **self.design):
                if isinstance(each, Covered):
                    allowed = 1 - each.level + _SLACK * min((1 - each.level) / 0.05, 1)
                    rows.append((run, each.check, each.claim, "miss", not each.held, allowed))
                else:
                    kind = "power" if each.is_true else "false alarm"
                    rows.append((run, each.check, each.claim, kind, bool(each.is_made), each.level))
        key = ["check", "claim", "kind", "level"]
        by_run = pd.DataFrame(rows, columns=["run", *key[:3], "rate", "level"]).groupby([*key, "run"])["rate"].mean()
        table = by_run.groupby(key).agg(rate="mean", runs="size").reset_index()
        return table.assign(design=self.name)


def at_worst(rates):
    """A row for each claim and kind, at its worst design. It `fails` if simulation error cannot explain that."""
    key = ["check", "claim", "kind"]
    surprise = stats.binom.sf(np.ceil((rates["rate"] * rates["runs"]).round(6)) - 1, rates["runs"], rates["level"])
    is_power = rates["kind"] == "power"
    rates = rates.assign(
        designs=rates.groupby(key)["rate"].transform("size"),
        best=rates.groupby(key)["rate"].transform("max").where(is_power),
        order=np.where(is_power, rates["rate"], surprise - 1e-9 * rates["rate"]),
    )
    worst = rates.sort_values("order", kind="stable").drop_duplicates(key).sort_values(key)
    fails = (worst["kind"] != "power") & (worst["order"] < _SURE / worst["designs"])
    return worst.assign(fails=fails).drop(columns="order").reset_index(drop=True)
