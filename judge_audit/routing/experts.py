"""The experts in a verdicts table: how each was run, what it costs, and which judge it was."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import PairJudgments
from judge_audit.judgments.merging import LARGEST
from judge_audit.judgments.setups import Setup, numbers
from judge_audit.judgments.verdicts import places_among
from judge_audit.routing.evidence import IDENTITY
from judge_audit.routing.frozen import MOST_EXPERTS, Expert


def describe_experts(judgments: PairJudgments, prices: Mapping[str, float]) -> list[Expert]:
    """An expert for each judge. Without `prices`, recorded costs count, or else calls do."""
    setups = judgments.setups
    if len(setups) > MOST_EXPERTS:
        raise InputError(
            f"The verdicts hold {len(setups):,} combinations of backbone and protocol, and a router takes at "
            f"most {MOST_EXPERTS}. Keep the rows of those that you would run."
        )
    known = [key for setup in setups for key in (setup.backbone, f"{setup.backbone}/{setup.protocol}")]
    if unknown := [key for key in prices if key not in known]:
        raise InputError(f"{unknown[0]!r} has a price but no verdicts. Choose from: {listing(sorted(set(known)), 30)}.")
    any_prices = bool(prices) or bool((numbers(judgments.rows, "cost") > 0).any())
    account = judgments.rows.filter(["cost", "calls", *IDENTITY])
    judge_of_row, experts = places_among(judgments.rows, setups), []
    for place, setup in enumerate(setups):
        price = prices.get(f"{setup.backbone}/{setup.protocol}", prices.get(setup.backbone)) if any_prices else 1.0
        experts.append(_describe(setup, account[judge_of_row == place], price))
    return experts


def _describe(setup: Setup, rows: pd.DataFrame, price: float | None) -> Expert:
    metered, price = price is None, _mean_price(setup, rows) if price is None else price
    if not 0 <= price <= LARGEST:
        raise InputError(f"The price of {setup.backbone} must be from 0 to {LARGEST:,.0f}, but is {price}.")
    recorded = {name: set(rows[name].dropna().astype("str").unique()) - {""} for name in IDENTITY if name in rows}
    bound_to = {name: tuple(sorted(values)) for name, values in recorded.items() if values}
    return Expert(**asdict(replace(setup, price=price, metered=metered)), bound_to=bound_to)


def _mean_price(setup: Setup, rows: pd.DataFrame) -> float:
    costs, calls = numbers(rows, "cost"), np.nan_to_num(numbers(rows, "calls"), nan=1)
    if not (known := ~np.isnan(costs)).any():
        price = option("prices", {setup.backbone: "PRICE"}, "price")
        raise InputError(f"Other judges have prices, but {setup.backbone} has none. Add {price}.")
    return float(costs[known].clip(0, LARGEST).sum() / max(calls[known].sum(), 1))
