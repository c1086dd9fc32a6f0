"""The experts in a verdicts table: how each was run, what it costs, and which judge it was."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.measure.orders import merge_orders, signs
from judge_audit.routing.evidence import BOUND, LARGEST, expert_codes, numbers
from judge_audit.routing.frozen import MOST_EXPERTS, Expert


def describe_experts(verdicts: pd.DataFrame, prices: Mapping[str, float]) -> list[Expert]:
    """The experts in a verdicts table, by name. Without `prices`, recorded costs count, or else calls do."""
    names = expert_codes(verdicts)[1]
    if len(names) > MOST_EXPERTS:
        raise InputError(
            f"The verdicts hold {len(names):,} combinations of backbone and protocol, and a router takes at "
            f"most {MOST_EXPERTS}. Keep the rows of those that you would run."
        )
    known = [key for backbone, protocol in names for key in (backbone, f"{backbone}/{protocol}")]
    if unknown := [key for key in prices if key not in known]:
        raise InputError(f"{unknown[0]!r} has a price but no verdicts. Choose from: {listing(sorted(set(known)), 30)}.")
    costs = numbers(verdicts, "cost")
    any_prices = bool(prices) or bool((costs > 0).any())
    experts = []
    for (backbone, protocol), rows in verdicts.groupby(["backbone", "protocol"]):
        price = prices.get(f"{backbone}/{protocol}", prices.get(str(backbone)))
        experts.append(_describe(str(backbone), str(protocol), rows, price if any_prices else 1.0))
    return experts


def _describe(backbone: str, protocol: str, rows: pd.DataFrame, price: float | None) -> Expert:
    answered = ~np.isnan(signs(rows["verdict"]))
    scored = ~np.isnan(numbers(rows, "score_a") - numbers(rows, "score_b"))
    pair, order = pd.factorize(rows["pair"])[0], signs(rows["order"])
    orders = round(np.median(merge_orders(pair, order, np.ones(len(rows)), pair.max() + 1).orders))
    metered = price is None
    if price is None:
        costs = numbers(rows, "cost")
        if not (known := ~np.isnan(costs)).any():
            raise InputError(f"Other judges have prices, but {backbone} has none. Add --price {backbone}=PRICE.")
        price = costs[known].clip(0, LARGEST).sum() / max(np.nan_to_num(numbers(rows, "calls"), nan=1)[known].sum(), 1)
    if not 0 <= price <= LARGEST:
        raise InputError(f"The price of {backbone} must be from 0 to {LARGEST:,.0f}, but is {price}.")
    recorded = {name: rows[name].dropna().astype("str").unique() for name in BOUND if name in rows}
    bound_to = {name: tuple(sorted(set(values) - {""})) for name, values in recorded.items()}
    return Expert(
        backbone=backbone,
        protocol=protocol,
        signal="margin" if scored.sum() > answered.sum() / 2 else "verdict",
        orders=2 if orders == 2 else 1,
        runs=int(np.clip(np.median(np.bincount(pair, 2 - np.abs(order))) // orders, 1, 10_000)),
        price=price,
        metered=metered,
        bound_to={name: values for name, values in bound_to.items() if values},
    )
