"""From the user's tables to a campaign's material, and on to newer tables as the campaign goes."""

import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Campaign, Material, begin
from judge_audit.annotation.history import History
from judge_audit.annotation.pairs import Pairs
from judge_audit.annotation.ratings import Ratings
from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Bools
from judge_audit.tables import Scale, Source, read_items, read_pairs, read_ratings, read_verdicts, scales_of
from judge_audit.tables.scales import declared_scales


def read_material(
    ratings: "Source | None",
    items: "Source | None",
    verdicts: "Source | None",
    pairs: "Source | None",
    reference: str | None,
    scale: Scale,
    earlier: Material | None = None,
) -> Material:
    """Read the tables given. Those left out are taken from `earlier`."""
    rated = ratings is not None or items is not None or isinstance(earlier, Ratings)
    paired = pairs is not None or verdicts is not None or isinstance(earlier, Pairs)
    if rated and paired:
        raise InputError("A campaign is about ratings (with --items) or about --pairs (with --verdicts), not both.")
    if isinstance(earlier, Pairs) or pairs is not None:
        if reference is not None or scale:
            raise InputError("--reference and --scale apply to ratings, not to pairs.")
        return _pairs(pairs, verdicts, earlier if isinstance(earlier, Pairs) else None)
    if earlier is None and ratings is None:
        raise InputError("Give the judges' ratings (with --items), or --pairs with --verdicts.")
    return _ratings(ratings, items, reference, scale, earlier)


def start(folder: Path, material: Material, known_at_random: bool = False) -> Campaign:
    """A new campaign, which knows the human labels that its tables hold."""
    campaign = begin(folder, uuid.uuid4().hex, material)
    labelled = ~np.isnan(campaign.truth)
    if known_at_random:
        history = campaign.history.sampled_at_random(labelled, campaign.pool.mean_of(labelled.astype(float)))
        return replace(campaign, history=history)
    return replace(campaign, history=campaign.history.knowing(labelled))


def renew(campaign: Campaign, material: Material) -> Campaign:
    """The campaign on newer tables, which may add units, judges and human labels."""
    place, old = material.pool.locate(campaign.pool.units), campaign.history
    if (place < 0).any():
        raise _lacking("units", campaign, place < 0)
    history = replace(History.empty(len(material.pool)), worth=old.worth)
    history.joined[:] = len(old.worth)
    for name in ("joined", "left", "probability", "uniform"):
        getattr(history, name)[place] = getattr(old, name)
    renewed = replace(campaign, material=material, history=history)
    labelled = ~np.isnan(renewed.truth)
    if (lost := ~np.isnan(campaign.truth) & ~labelled[place]).any():
        raise _lacking("human labels", campaign, lost)
    return replace(renewed, history=history.knowing(labelled))


def _lacking(what: str, campaign: Campaign, units: Bools) -> InputError:
    items = listing(campaign.pool.units["item"][units].unique(), 3)
    return InputError(
        f"These tables lack {what} that the campaign has, for {items}. Give tables that hold them all, "
        "leave the tables out to go on with the stored ones, or start another campaign."
    )


def _pairs(pairs: "Source | None", verdicts: "Source | None", earlier: Pairs | None) -> Pairs:
    table = earlier.pairs if earlier and pairs is None else read_pairs(() if pairs is None else pairs)
    judged = read_verdicts(verdicts) if verdicts is not None else earlier.verdicts if earlier else None
    if earlier and pairs is not None:
        _refuse_new_texts(earlier.pairs, table, "pair", ["response_a", "response_b"])
    return Pairs(table, judged)


def _ratings(
    ratings: "Source | None",
    items: "Source | None",
    reference: str | None,
    scale: Scale,
    earlier: Ratings | None,
) -> Ratings:
    if earlier:
        if reference not in (None, earlier.reference):
            trusted = earlier.reference or "every human"
            raise InputError(f"This campaign trusts {trusted}. Start another to change --reference.")
        ratings, reference = earlier.ratings if ratings is None else ratings, earlier.reference
        if not scale:
            scale = earlier.scales
    table = read_ratings(() if ratings is None else ratings, scale)
    scales = scales_of(table, scale)
    if earlier:
        scales |= {name: ends for name, ends in earlier.scales.items() if name in scales}
        scales |= declared_scales(scale, scales)
    described = read_items(items) if items is not None else earlier.items if earlier else None
    if earlier and earlier.items is not None and items is not None and described is not None:
        _refuse_new_texts(earlier.items, described, "item", ["output"])
    return Ratings(table, described, scales, reference)


def _refuse_new_texts(old: pd.DataFrame, new: pd.DataFrame, key: str, texts: list[str]) -> None:
    """Labels are about the texts that annotators read, so those may not change under the same id."""
    before, after = (table.set_index(key).reindex(index=old[key], columns=texts) for table in (old, new))
    if (changed := ((before != after) & before.notna() & after.notna()).any(axis="columns")).any():
        raise InputError(
            f"The texts of {listing(changed.index[changed], 3)} are not those that the campaign has. "
            "Give changed ones new ids, or start another campaign."
        )
