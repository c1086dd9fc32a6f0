"""The evidence in a panel audit's report."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.hardness.residual import NAMES
from judge_audit.audit.panel import figures
from judge_audit.audit.panel.raters import MISFIT
from judge_audit.audit.panel.result import PanelAudit
from judge_audit.audit.predictor.sections import prediction_blocks
from judge_audit.audit.rule import not_checked_blocks, rule_in_words
from judge_audit.errors import listing
from judge_audit.report import Block, Card, Cards, Details, Finding, Grid, Section, count, plots, readable

_MOST_ROWS = 30
_MOST_PLOTS = 6
_CASES = 8
_RATES = dict.fromkeys(["human_hard", "llm_hard", "gap", "human_easy_llm_hard"], ".0%")


def sections(audit: PanelAudit) -> list[Section]:
    parts: dict[str, Callable[[PanelAudit], Iterator[Block]]] = {
        "Agreement with humans": _agreement,
        "Drift": _drift,
        "Raters": _raters,
        "The scale": _scale,
        "Bias": _bias,
        "Which judges are enough": _redundancy,
        "Hardness": _hardness,
        "Hard cases": _cases,
        "Predicting hard cases": lambda audit: prediction_blocks(audit.prediction),
        "The data": _preflight,
        "What was not checked": lambda audit: not_checked_blocks(audit.not_checked),
    }
    return [Section(title, blocks) for title, part in parts.items() if (blocks := list(part(audit)))]


def _shown(audit: PanelAudit, table: pd.DataFrame) -> pd.DataFrame:
    return table if audit.humans_are_split else table.drop(columns="reference")


def _agreement(audit: PanelAudit) -> Iterator[Block]:
    yield Finding("The rule", rule_in_words(audit.bar))
    checked = audit.statuses[audit.statuses["units"] > 0]
    ends = [0, audit.bar, *checked["agreement_low"].dropna(), *checked["agreement_high"].dropna()]
    span = min(ends), max(ends)
    for dimension, table in list(checked.groupby("dimension"))[:_MOST_PLOTS]:
        judges = table.groupby("judge")["agreement"].max().nlargest(_MOST_ROWS).index
        series = {}
        for reference, rows in table.groupby("reference"):
            rows = rows.set_index("judge").reindex(judges)
            series[f"against {reference}"] = rows["agreement"], rows["agreement_low"], rows["agreement_high"]
        caption = f"{dimension}: agreement with 95% intervals. The dashed line is the bar."
        yield plots.intervals(list(judges), series, caption, x="agreement", marks=[audit.bar], span=span, narrow=True)
    if len(audit.human_agreement):
        caption = "Humans against each other. Spearman is each human against the mean of the others."
        yield Grid(readable(_shown(audit, audit.human_agreement)), caption)
    if len(audit.groups):
        table = audit.groups.rename(columns={"low": "between_low", "high": "between_high"})
        yield Grid(
            readable(table),
            "Agreement between groups of humans, beside that within the more consistent group.",
        )
    if len(checked):
        bounded = checked.filter(regex="^(offset|alpha|kappa|spearman)(_low|_high)?$")
        table = checked[["reference", "dimension", "judge"]].join(
            [bounded, checked[["replaceable_humans", "advantage"]]]
        )
        caption = (
            "Offset is the judge's mean less the humans'. Krippendorff's alpha and weighted kappa count it as "
            "disagreement. Spearman is against the human mean. The last two columns are the alternative-annotator "
            "test, which a constant judge can win, so it never decides a finding."
        )
        yield Details("Offsets and other measures of agreement", [Grid(readable(_shown(audit, table)), caption)])
    if len(audit.statuses) and len(audit.study.humans):
        table = audit.statuses[["reference", "dimension", "judge", "status", "units", "tied_for_best", "reason"]]
        yield Details("The reason for each finding", [Grid(readable(_shown(audit, table)))])
    if len(audit.slices):
        yield Details("Agreement by slice", list(_slices(audit)))


def _slices(audit: PanelAudit) -> Iterator[Block]:
    for name, table in audit.slices.groupby("slice", sort=False):
        cells = table.groupby(["reference", "level", "judge"])["agreement"].mean().unstack()
        cells.insert(
            0,
            "two humans",
            table.groupby(["reference", "level"])["human_kappa"].mean(),
            allow_duplicates=True,
        )
        caption = f"By {name}, averaged over dimensions. slices.csv has each dimension, with intervals."
        yield Grid(cells.droplevel([] if audit.humans_are_split else [0]).reset_index(allow_duplicates=True), caption)


def _drift(audit: PanelAudit) -> Iterator[Block]:
    if len(audit.drift):
        caption = "Changes since the baseline. A mean score also moves when the items do."
        yield Grid(readable(_shown(audit, audit.drift)), caption, most_rows=max(int(audit.drift["moved"].sum()), 12))


def _raters(audit: PanelAudit) -> Iterator[Block]:
    measured = audit.raters.dropna(subset="severity")
    if len(measured):
        yield (
            f"Each panel has its own many-facet Rasch model, fitted by {audit.hardness.method} likelihood. "
            "Severity is relative to a rater's own panel. Infit and outfit are near 1 for a rater who is as "
            f"predictable as the model expects; infit above {MISFIT} is misfit."
        )
    for panel, table in measured.groupby("panel"):
        who = "Humans" if panel == "human" else "Judges"
        if len(table) > _MOST_ROWS:
            table, who = table.nlargest(_MOST_ROWS, "infit"), f"The {_MOST_ROWS} worst-fitting {who.lower()}"
        table = table.sort_values(["block", "severity"], ascending=[True, False])
        names = table["rater"]
        if table["block"].nunique() > 1:
            names = names + " (block " + table["block"].astype("str").fillna("–") + ")"
        severity, reach = table["severity"], 1.96 * table["se"]
        series = {"severity": (severity, severity - reach, severity + reach)}
        yield plots.intervals(
            list(names),
            series,
            f"{who}: severity, with 95% intervals.",
            x="harsher → (logits)",
            marks=[0],
            narrow=True,
        )
        fit = {name: (table[name],) * 3 for name in ("infit", "outfit")}
        yield plots.intervals(list(names), fit, f"{who}: fit.", x="mean square", marks=[1, MISFIT], narrow=True)
    columns = [
        "rater",
        "panel",
        "ratings",
        "severity",
        "se",
        "infit",
        "outfit",
        "spread",
        "end_share",
        "halo",
        "peer_correlation",
    ]
    caption = (
        "Spread is the standard deviation of scores against a typical trusted rater's, and end share the use of the "
        "scale's two ends: both are low under central tendency. Halo is the correlation between a rater's dimensions."
    )
    yield Details("Every rater", [Grid(readable(audit.raters[columns]), caption, {"end share": ".0%"})])


def _scale(audit: PanelAudit) -> Iterator[Block]:
    fits = {name: panel.fit for name, panel in audit.hardness.fitted.items()}
    yield from (figures.wright_map(fit, name) for name, fit in fits.items())
    for name, fit in fits.items():
        yield from figures.category_curves(fit, name)
    for name, fit in fits.items():
        reliability = ", ".join(
            f"{value:.2f} for {facet}s" for facet, value in fit.reliability.items() if not np.isnan(value)
        )
        separation = [f"Separation reliability is {reliability}."] if reliability else []
        yield Finding(f"The {NAMES[name]} panel", " ".join([*separation, *fit.notes]))
        tables = [Grid(fit.categories, "Use of each score.", {"category": "g", "share": ".1%"})]
        tables.append(Grid(fit.thresholds, "Thresholds, in logits.", {"lower": "g", "upper": "g"}))
        yield Details("Category use and thresholds", tables)


def _bias(audit: PanelAudit) -> Iterator[Block]:
    for table, title, caption in (
        (
            audit.length_bias,
            "Length",
            "Points per doubling of the output's length. Excess is the judge's less the humans'.",
        ),
        (
            audit.self_preference,
            "Self-preference",
            "The judge's error on its own systems, less its error on the others.",
        ),
    ):
        if len(table):
            table = readable(_shown(audit, table).sort_values("excess", key=abs, ascending=False))
            biased = table[table["biased"]].drop(columns="biased")
            yield (Grid(biased, caption, most_rows=12) if len(biased) else f"{title}: no clear bias in any judge.")
            yield Details(f"{title}: every judge and dimension", [Grid(table, caption)])


def _redundancy(audit: PanelAudit) -> Iterator[Block]:
    if len(audit.panel_size):
        table = audit.panel_size.drop(columns=["judges", "subset_size", "error_correlation"])
        caption = (
            "The cheapest subset whose mean does as well as the whole panel's. Each r is a correlation with the "
            "human mean, on sources that took no part in choosing."
        )
        yield Grid(readable(_shown(audit, table)), caption, {"cost share": ".0%", "effective judges": ".1f"})
    for reference, table in audit.contributions.groupby("reference"):
        table = table.nlargest(_MOST_ROWS, "adds")
        caption = f"What each judge adds to the panel mean's correlation with {reference}."
        series = {"adds": (table["adds"], table["adds_low"], table["adds_high"])}
        yield plots.intervals(list(table["judge"]), series, caption, x="gain in correlation", marks=[0], narrow=True)


def _hardness(audit: PanelAudit) -> Iterator[Block]:
    if audit.gaps.empty:
        return
    yield (
        "A unit is one item on one dimension. Its hardness is the mean distance of its scores from what the "
        "panel's model expects, and it is hard when that is above the panel's median. Hardness is small at the "
        "ends of a scale by construction, and noisy with few raters."
    )
    if len(audit.sensitivity):
        yield from figures.hardness_scatter(audit.hardness)
    if len(audit.alignment):
        yield Grid(readable(audit.alignment), "Correlation between the human and the LLM panel.")
    gaps = audit.gaps
    table = gaps[gaps["slice"] == "dimension"].head(_MOST_ROWS)
    series = {
        who: (100 * table[rate], 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"])
        for who, rate in (("humans", "human_hard"), ("judges", "llm_hard"))
        if table[rate].notna().any()
    }
    if len(table) > 1:
        caption = f"Units that are hard for {' and for '.join(series)}, by dimension."
        yield plots.intervals(list(table["level"]), series, caption, x="hard units (%)", marks=[50])
    shown = readable(gaps, _RATES).loc[:, lambda cells: (cells != "–").any()]
    caption = "Hard rates. The gap is the judges' rate less the humans'."
    yield Details("Hard rates by dimension, system and slice", [Grid(shown, caption)])
    caption = (
        "Hardness beside that of scores drawn from the panel's own model, which is noise alone. The last column "
        "is its correlation with the share of raters who agree, and should be negative."
    )
    if not np.isnan(audit.noise_correlation):
        caption += f" Noise alone makes the two panels' unit hardness correlate {audit.noise_correlation:.2f}."
    sample = " These checks use a random sample of sources." * audit.checks_sampled
    yield Grid(readable(audit.noise), caption + sample)
    if len(audit.sensitivity):
        formats = {name: "+.0%" for name in audit.sensitivity.columns if name.startswith("gap")} | {
            "human-easy, LLM-hard": ".0%"
        }
        yield Grid(
            audit.sensitivity,
            f"Sensitivity: the panels' correlations and gaps, computed in other ways.{sample}",
            formats,
        )


def _cases(audit: PanelAudit) -> Iterator[Block]:
    study, units = audit.study, audit.units
    if "llm" not in audit.hardness.measured:
        return
    paired = len(audit.sensitivity) > 0
    hard = units["llm_hard"] & ~units["human_hard"] if paired else units["llm_hard"]
    distance = units["llm_hardness"] - (units["human_hardness"] if paired else 0)
    ranked = units.loc[distance[hard.fillna(False)].sort_values(ascending=False).index].drop_duplicates("item")
    chosen = ranked.groupby("dimension").cumcount().sort_values(kind="stable").index[:_CASES]
    if not len(chosen):
        return
    kind = "human-easy, LLM-hard units" if paired else "units that are hardest for the judges"
    yield f"The clearest of the {kind}, from each dimension in turn. units.csv lists them all."
    cards = []
    for unit in chosen:
        item = study.items.iloc[study.units["item_row"][unit]]
        facts = [
            f"{who}: {listing(scores['rater'].astype('str') + scores['score'].map(' {:.3g}'.format), 20)}."
            for who, rows in (("Humans", study.humans), ("Judges", study.llm))
            if len(scores := rows[rows["unit"] == unit].sort_values("score"))
        ]
        texts = {name.capitalize(): text[:6000] for name, text in item.filter(["output", "source"]).dropna().items()}
        cards.append(Card(f"{units['dimension'][unit]} · {item['item']}", " ".join(facts), texts))
    yield Cards(cards)


def _preflight(audit: PanelAudit) -> Iterator[Block]:
    flight = audit.preflight
    scales = listing(sorted({f"{low:g}-{high:g}" for low, high in audit.study.scales.values()}))
    facts = [
        f"Scale: {scales}.",
        f"Rated items missing from the items table: {len(flight.unlisted_items):,}.",
        f"Listed items with no rating: {len(flight.unrated_items):,}.",
        f"Items that duplicate another's texts: {flight.duplicate_outputs:,}.",
    ]
    if audit.study.listed_items is None:
        facts[1:] = ["There is no items table."]
    if flight.sources == flight.items:
        facts.append("Each item counts as its own source. If several share a prompt, give them one source_id.")
    yield " ".join([*facts, f"Averaged into an earlier run of the same rater: {count(flight.repeats, 'score')}."])
    yield Grid(
        readable(flight.overlap),
        "Units that have a judge's score, a trusted human's label, both, and two labels.",
    )
    if len(flight.failures):
        yield Grid(
            flight.failures,
            "Failures by judge. Coverage is the share of judged units that it scored.",
            {"coverage": ".0%"},
        )
