"""From rows of verdicts to what each expert says about each pair."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.measure.orders import logits, merge_orders, signs
from judge_audit.routing.frozen import MOST_EXPERTS, Expert

BOUND = ("model", "revision", "template", "decoding")
"""The columns that say which judge gave a verdict."""
_LARGEST = 1e9


class Evidence(NamedTuple):
    """Arrays over pairs, or over experts and pairs. A swap negates `preference` and changes nothing else."""

    preference: Floats
    """Zero where there is no answer, and halved where one of two orders is missing."""
    answered: Floats
    """The share of its usual judgments that the expert gave."""
    flipped: Floats
    label_mass: Floats
    calls: Floats
    cost: Floats


def gather(verdicts: pd.DataFrame, pair: Ints, pairs: int, experts: Sequence[Expert]) -> Floats:
    """The fields of `Evidence` × experts × pairs. `pair` numbers each row's pair, and −1 skips a row."""
    code, names = _expert_codes(verdicts)
    places = {(expert.backbone, expert.protocol): place for place, expert in enumerate(experts)}
    which = np.array([places.get(name, -1) for name in names], int)[code]
    if not (wanted := (which >= 0) & (pair >= 0)).all():
        verdicts, which, pair = verdicts[wanted], which[wanted], pair[wanted]
    _check_judges(verdicts, which, experts)
    cell, shape = which * pairs + pair, (len(experts), pairs)

    def each(setting: str) -> Floats:
        return np.array([getattr(expert, setting) for expert in experts])

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(cell, values, len(experts) * pairs), float).reshape(shape)

    order, value = signs(verdicts["order"]), _values(verdicts, (each("signal") == "margin")[which])
    merged = merge_orders(cell, order, value, len(experts) * pairs)
    judgments = total(~np.isnan(value) * (2 - np.abs(order)))
    orders = np.minimum(merged.orders.reshape(shape) / each("orders")[:, None], 1)
    calls = _numbers(verdicts, "calls", 1.0).clip(0, _LARGEST)
    cost = total(calls) * each("price")[:, None]
    if each("metered").any():
        paid = total(_numbers(verdicts, "cost", calls * each("price")[which]).clip(0, _LARGEST))
        cost = np.where(each("metered")[:, None], paid, cost)
    lost = total((1 - _numbers(verdicts, "label_mass", 1.0).clip(0, 1)) * (2 - np.abs(order)))
    evidence = Evidence(
        preference=np.nan_to_num(merged.preference).reshape(shape) * orders,
        answered=np.minimum(judgments / (each("orders") * each("runs"))[:, None], orders),
        flipped=(merged.flipped == 1).reshape(shape),
        label_mass=1 - lost / np.maximum(judgments, 1),
        calls=total(calls),
        cost=cost,
    )
    return np.array(evidence)


def describe_experts(verdicts: pd.DataFrame, prices: Mapping[str, float]) -> list[Expert]:
    """The experts in a verdicts table, by name. Without `prices`, recorded costs count, or else calls do."""
    names = _expert_codes(verdicts)[1]
    if len(names) > MOST_EXPERTS:
        raise InputError(
            f"The verdicts hold {len(names):,} combinations of backbone and protocol, and a router takes at "
            f"most {MOST_EXPERTS}. Keep the rows of those that you would run."
        )
    known = [key for backbone, protocol in names for key in (backbone, f"{backbone}/{protocol}")]
    if unknown := [key for key in prices if key not in known]:
        raise InputError(
            f"{unknown[0]!r} has a price but no verdicts. Choose from: {listing(sorted(set(known)), 30)}."
        )
    costs = _numbers(verdicts, "cost", np.nan)
    any_prices = bool(prices) or bool((costs > 0).any())
    experts = []
    for (backbone, protocol), rows in verdicts.groupby(["backbone", "protocol"]):
        price = prices.get(f"{backbone}/{protocol}", prices.get(str(backbone)))
        experts.append(_describe(str(backbone), str(protocol), rows, price if any_prices else 1.0))
    return experts


def experts_in(verdicts: pd.DataFrame, experts: Sequence[Expert]) -> list[Expert]:
    """Those that have rows in the table."""
    names = set(_expert_codes(verdicts)[1])
    return [expert for expert in experts if (expert.backbone, expert.protocol) in names]


def require_experts(verdicts: pd.DataFrame, experts: Sequence[Expert]) -> None:
    """Raise unless each expert has rows in the table."""
    present = experts_in(verdicts, experts)
    if absent := [expert.name for expert in experts if expert not in present]:
        found = listing((f"{backbone} ({protocol})" for backbone, protocol in _expert_codes(verdicts)[1]), 10)
        raise InputError(
            f"The router asks {listing(absent)}, but the verdicts hold only: {found or 'no rows'}."
        )


def require_same(expert: Expert, setting: str, value: object) -> None:
    """Raise unless this setting of a judge is as it was on the dev pairs."""
    if (frozen := expert.bound_to.get(setting)) and str(value) not in frozen:
        raise InputError(
            f"The router was fitted with {expert.name} at {setting} {listing(frozen)}, but this judge has "
            f"{value}. Use the judge that it was fitted with (a --recipe can name it), or fit again."
        )


def _describe(backbone: str, protocol: str, rows: pd.DataFrame, price: float | None) -> Expert:
    answered = ~np.isnan(signs(rows["verdict"]))
    scored = ~np.isnan(_numbers(rows, "score_a", np.nan) - _numbers(rows, "score_b", np.nan))
    pair, order = pd.factorize(rows["pair"])[0], signs(rows["order"])
    orders = round(np.median(merge_orders(pair, order, np.ones(len(rows)), pair.max() + 1).orders))
    metered = price is None
    if price is None:
        costs = _numbers(rows, "cost", np.nan)
        if not (known := ~np.isnan(costs)).any():
            raise InputError(
                f"Other judges have prices, but {backbone} has none. Add --price {backbone}=PRICE."
            )
        price = costs[known].clip(0, _LARGEST).sum() / max(_numbers(rows, "calls", 1.0)[known].sum(), 1)
    if not 0 <= price <= _LARGEST:
        raise InputError(f"The price of {backbone} must be from 0 to {_LARGEST:,.0f}, but is {price}.")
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


def _expert_codes(verdicts: pd.DataFrame) -> tuple[Ints, list[tuple[str, str]]]:
    backbone, backbones = pd.factorize(verdicts["backbone"])
    protocol, protocols = pd.factorize(verdicts["protocol"])
    code, both = pd.factorize(backbone * len(protocols) + protocol)
    first, second = np.divmod(both, max(len(protocols), 1))
    return code, list(zip(backbones[first].tolist(), protocols[second].tolist(), strict=True))


def _check_judges(verdicts: pd.DataFrame, which: Ints, experts: Sequence[Expert]) -> None:
    for setting in BOUND:
        if setting in verdicts and any(setting in expert.bound_to for expert in experts):
            code, values = pd.factorize(verdicts[setting])
            for both in pd.unique((code * len(experts) + which)[code >= 0]):
                if (value := values[both // len(experts)]) != "":
                    require_same(experts[both % len(experts)], setting, value)


def _values(verdicts: pd.DataFrame, by_margin: np.ndarray) -> Floats:
    verdict = signs(verdicts["verdict"])
    value = logits(verdict, _numbers(verdicts, "p_a", np.nan))
    if not by_margin.any():
        return value
    a, b = (_numbers(verdicts, name, np.nan).clip(-_LARGEST, _LARGEST) for name in ("score_a", "score_b"))
    return np.where(by_margin & ~np.isnan(verdict), a - b, value)


def _numbers(verdicts: pd.DataFrame, name: str, default: "float | Floats") -> Floats:
    if name not in verdicts:
        return np.broadcast_to(default, len(verdicts))
    values = pd.to_numeric(verdicts[name], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(values), default, values)
