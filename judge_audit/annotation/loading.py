"""From the user's tables to a campaign's material, and on to newer tables as the campaign goes."""

import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np

from judge_audit.annotation.campaign import Campaign, begin
from judge_audit.annotation.compared_pairs import ComparedPairs
from judge_audit.annotation.history import History
from judge_audit.annotation.material import Material
from judge_audit.annotation.rated_items import RatedItems
from judge_audit.errors import InputError, listing, option
from judge_audit.tables import Classes, Scale, Source, read_items, read_pairs, read_verdicts
from judge_audit.tables.read import read_encoded
from judge_audit.tables.scales import declared_scales


def read_material(
    ratings: "Source | None",
    items: "Source | None",
    verdicts: "Source | None",
    pairs: "Source | None",
    reference: str | None,
    scale: Scale,
    earlier: Material | None = None,
    classes: Classes = None,
) -> Material:
    """Read the tables given. Those left out are taken from `earlier`."""
    rated = ratings is not None or items is not None or isinstance(earlier, RatedItems)
    paired = pairs is not None or verdicts is not None or isinstance(earlier, ComparedPairs)
    if rated and paired:
        raise InputError(
            f"A campaign is about ratings (with {option('items')}) or about {option('pairs')} (with "
            f"{option('verdicts')}), not both."
        )
    if isinstance(earlier, ComparedPairs) or pairs is not None:
        if reference is not None or scale or classes:
            raise InputError(
                f"{option('reference')}, {option('scale')} and {option('classes')} apply to ratings, not to pairs."
            )
        return _pairs(pairs, verdicts, earlier if isinstance(earlier, ComparedPairs) else None)
    if earlier is None and ratings is None:
        raise InputError(
            f"Give the judges' ratings (with {option('items')}), or {option('pairs')} with {option('verdicts')}."
        )
    return _ratings(ratings, items, reference, scale, classes, earlier if isinstance(earlier, RatedItems) else None)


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
    material.require_all_of(campaign.material, campaign.own_votes)
    place, old = material.pool.locate(campaign.pool.units), campaign.history
    history = replace(History.empty(len(material.pool)), worth=old.worth)
    history.joined[:] = len(old.worth)
    for name in ("joined", "left", "probability", "uniform"):
        getattr(history, name)[place] = getattr(old, name)
    renewed = replace(campaign, material=material, history=history)
    return replace(renewed, history=history.knowing(~np.isnan(renewed.truth)))


def _pairs(pairs: "Source | None", verdicts: "Source | None", earlier: ComparedPairs | None) -> ComparedPairs:
    table = earlier.pairs if earlier and pairs is None else read_pairs(() if pairs is None else pairs)
    judged = read_verdicts(verdicts) if verdicts is not None else earlier.verdicts if earlier else None
    return ComparedPairs(table, judged)


def _ratings(
    ratings: "Source | None",
    items: "Source | None",
    reference: str | None,
    scale: Scale,
    declared: Classes,
    earlier: RatedItems | None,
) -> RatedItems:
    if earlier:
        if reference not in (None, earlier.reference):
            trusted = earlier.reference or "every human"
            raise InputError(f"This campaign trusts {trusted}. Start another to change {option('reference')}.")
        if ratings is not None:
            declared = declared or {name: each.names[::-1] for name, each in earlier.classes.items()}
        elif declared:
            raise InputError(f"{option('classes')} says how to read the ratings, so give it with them.")
        reference, scale = earlier.reference, scale or earlier.scales
    is_stored = earlier is not None and ratings is None
    source = earlier.ratings if earlier and is_stored else () if ratings is None else ratings
    table, classes, scales, _, rated = read_encoded(source, scale, declared)
    if unordered := [name for name, each in classes.items() if not each.is_pass_fail]:
        names = classes[unordered[0]].names
        advice = "Label a random sample yourself and give it to `estimate`, which reports class shares."
        if len(names) == 2:
            advice = f"Say which passes, by putting it first in {option('classes', ','.join(names))}."
        raise InputError(
            f"A campaign asks for scores or for pass/fail, and {unordered[0]} has classes ({listing(names)}). {advice}"
        )
    if earlier and is_stored:
        classes = earlier.classes
    elif earlier and any(classes.get(name) != earlier.classes.get(name) for name in earlier.scales):
        raise InputError(f"This campaign began with other {option('classes')}. Start another to change them.")
    if earlier:
        scales |= {name: ends for name, ends in earlier.scales.items() if name in scales}
        scales |= declared_scales(scale, scales)
    described = read_items(items) if items is not None else earlier.items if earlier else rated
    return RatedItems(table, described, scales, reference, classes)
