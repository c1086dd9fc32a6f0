"""From rows of verdicts to what each expert says about each pair."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.orders import SIGNS, coded, logits, merge_orders, signs
from judge_audit.routing.frozen import Expert

BOUND = ("model", "revision", "template", "decoding")
"""The columns that say which judge gave a verdict."""
LARGEST = 1e9
_CELLS = 30_000
_NUMBERS = ("p_a", "score_a", "score_b", "label_mass", "calls", "cost")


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


def gather(
    verdicts: pd.DataFrame, pair: Ints, pairs: int, experts: Sequence[Expert], needed: Sequence[Expert] = ()
) -> Floats:
    """The fields of `Evidence` × experts × pairs. `pair` numbers each row's pair, and −1 skips a row.

    The `needed` experts must have rows. Any expert's rows must be from the judge that it is bound to.
    """
    code, names = expert_codes(verdicts)
    if absent := [each.name for each in needed if (each.backbone, each.protocol) not in names]:
        found = listing((f"{backbone} ({protocol})" for backbone, protocol in names), 10) or "no rows"
        raise InputError(f"The router asks {listing(absent)}, but the verdicts hold only: {found}.")
    places = {(expert.backbone, expert.protocol): place for place, expert in enumerate(experts)}
    which = np.array([places.get(name, -1) for name in names], int)[code]
    if not (wanted := (which >= 0) & (pair >= 0)).all():
        verdicts, which, pair = verdicts[wanted], which[wanted], pair[wanted]
    _check_judges(verdicts, which, experts)
    columns = {name: numbers(verdicts, name) for name in _NUMBERS if name in verdicts}
    columns |= {name: signs(verdicts[name]) for name in ("order", "verdict")}
    table = np.empty((len(Evidence._fields), len(experts), pairs))
    for start, stop, rows in _blocks(pair, pairs, max(_CELLS // max(len(experts), 1), 1)):
        part = {name: values[rows] for name, values in columns.items()}
        table[..., start:stop] = _merge(part, which[rows], pair[rows] - np.intp(start), stop - start, experts)
    return table


def gather_rows(rows: Sequence[Mapping[str, Any]], pairs: int, expert: Expert) -> Evidence:
    """The same for one expert's rows from a live judge, whose `pair` is a number."""
    for setting, value in {(name, row[name]) for row in rows for name in BOUND if row[name]}:
        require_same(expert, setting, value)
    columns: dict[str, Floats] = {name: np.array([row[name] for row in rows], float) for name in _NUMBERS}
    columns |= {name: np.array([SIGNS.get(row[name]) for row in rows], float) for name in ("order", "verdict")}
    pair = np.array([row["pair"] for row in rows])
    return Evidence(*_merge(columns, np.zeros_like(pair), pair, pairs, [expert])[:, 0])


def require_same(expert: Expert, setting: str, value: object) -> None:
    """Raise unless this setting of a judge is as it was on the dev pairs."""
    if (frozen := expert.bound_to.get(setting)) and str(value) not in frozen:
        raise InputError(
            f"The router was fitted with {expert.name} at {setting} {listing(frozen)}, but this judge has "
            f"{value}. Use the judge that it was fitted with (a --recipe can name it), or fit again."
        )


def expert_codes(verdicts: pd.DataFrame) -> tuple[Ints, list[tuple[str, str]]]:
    """Each row's expert as a number, and the backbone and protocol of each number."""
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


def _blocks(pair: Ints, pairs: int, size: int) -> Iterator[tuple[int, int, Ints]]:
    """Ranges of pairs with their rows. Work on a range stays in the processor's cache."""
    blocks = -(-pairs // size)
    block = (pair // np.intp(size)).astype(np.min_scalar_type(blocks))
    ends = np.bincount(block, minlength=blocks).cumsum()
    for start, rows in zip(range(0, pairs, size), np.split(np.argsort(block, kind="stable"), ends), strict=False):
        yield start, min(start + size, pairs), rows


def _merge(columns: Mapping[str, Floats], which: Ints, pair: Ints, pairs: int, experts: Sequence[Expert]) -> Floats:
    cell, shape = which * pairs + pair, (len(experts), pairs)

    def each(setting: str) -> Floats:
        return np.array([[getattr(expert, setting)] for expert in experts])

    def total(values: Floats | None = None) -> Floats:
        return np.asarray(np.bincount(cell, values, len(experts) * pairs), float).reshape(shape)

    def filled(name: str, default: "float | Floats", most: float = LARGEST) -> Floats:
        return np.where(np.isnan(columns[name]), default, columns[name].clip(0, most))

    value = _values(columns, (each("signal") == "margin")[:, 0][which])
    merged = merge_orders(cell, columns["order"], value, len(experts) * pairs)
    orders = np.minimum(merged.orders.reshape(shape) / each("orders"), 1)
    counts = ~np.isnan(value) * (2 - np.abs(columns["order"]))  # a row for both orders counts twice
    judgments = total(counts)
    row_calls = filled("calls", 1.0) if "calls" in columns else None
    calls = total(row_calls)
    cost = calls * each("price")
    if "cost" in columns and each("metered").any():
        listed = each("price")[which, 0] * (1 if row_calls is None else row_calls)
        cost = np.where(each("metered"), total(filled("cost", listed)), cost)
    lost = total((1 - filled("label_mass", 1.0, 1.0)) * counts) if "label_mass" in columns else 0
    evidence = Evidence(
        preference=np.where(orders > 0, merged.preference.reshape(shape) * orders, 0),
        answered=np.minimum(judgments / (each("orders") * each("runs")), orders),
        flipped=(merged.flipped == 1).reshape(shape),
        label_mass=1 - lost / np.maximum(judgments, 1),
        calls=calls,
        cost=cost,
    )
    return np.array(evidence)


def _values(columns: Mapping[str, Floats], by_margin: Bools) -> Floats:
    """Each row's signed preference: a difference of scores, or log-odds."""
    verdict = columns["verdict"]
    value = logits(verdict, columns.get("p_a", np.array(np.nan)))
    if not by_margin.any():
        return value
    if not {"score_a", "score_b"} <= columns.keys():
        raise InputError("The router weighs a judge's scores, but the verdicts have no score_a and score_b.")
    a, b = (columns[name].clip(-LARGEST, LARGEST) for name in ("score_a", "score_b"))
    return np.where(by_margin & ~np.isnan(verdict), a - b, value)


def _check_judges(verdicts: pd.DataFrame, which: Ints, experts: Sequence[Expert]) -> None:
    for setting in BOUND:
        if setting in verdicts and any(setting in expert.bound_to for expert in experts):
            code, values = coded(verdicts[setting])
            for both in pd.unique((code * np.intp(len(experts)) + which)[code >= 0]):
                if (value := values[both // len(experts)]) != "":
                    require_same(experts[both % len(experts)], setting, value)
