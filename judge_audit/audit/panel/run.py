"""`audit_panel`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import residual_hardness
from judge_audit.audit.hardness.checks import Checks
from judge_audit.audit.hardness.contrast import alignment, gaps
from judge_audit.audit.panel import agreement, bias, drift, redundancy
from judge_audit.audit.panel.labels import Labels, reference_labels
from judge_audit.audit.panel.preflight import preflight
from judge_audit.audit.panel.raters import rater_table
from judge_audit.audit.panel.result import PanelAudit
from judge_audit.audit.predictor import study_predictor
from judge_audit.audit.rule import BAR, apply_rule, check_bar
from judge_audit.audit.study import Study
from judge_audit.errors import InputError, require_choice
from judge_audit.measure.arrays import Floats
from judge_audit.measure.rasch import Method
from judge_audit.progress import progress
from judge_audit.tables import Scale, Source, paths_of
from judge_audit.tables.source import as_list

_FIGURES = [
    "units",
    "sources",
    "agreement",
    "agreement_low",
    "agreement_high",
    "agreement_se",
    "offset",
    "offset_se",
]


def audit_panel(
    ratings: Source,
    items: "Source | None" = None,
    *,
    reference: str | None = None,
    scale: Scale = None,
    bar: float = BAR,
    own_systems: Mapping[str, str | Sequence[str]] | None = None,
    costs: Mapping[str, float] | None = None,
    subset: Sequence[str] = (),
    method: Method | Literal["auto"] = "auto",
    baseline: PanelAudit | str | os.PathLike[str] | None = None,
    predictor: bool = True,
    seed: int = 0,
) -> PanelAudit:
    """Find which judges to trust on which dimension, and where none can be trusted.

    Args:
        items: Gives `source_id`, systems, texts and slices. Without `source_id`, items that have the same
            `source` text share a source, and the rest count as independent.
        reference: The human `rater_group` to trust. By default it is every human.
        bar: The agreement that a judge must surely exceed to pass.
        own_systems: The systems that are each judge's own model, to check self-preference.
        costs: Each judge's price. By default it is the mean of the `cost` column, or else equal.
        subset: The judges for the sensitivity check of hardness. By default they are the better half.
        baseline: An earlier audit, or its folder, to show drift from.
        predictor: Whether to fit the predictor of human-easy, LLM-hard units.

    >>> from judge_audit.demo.panel import simulate_panel
    >>> audit = audit_panel(*simulate_panel(sources=40), predictor=False)
    >>> audit.passes(judges=["steady"]), audit.passes(judges=["erratic"])
    (True, False)
    """
    check_bar(bar)
    require_choice("method", method, ["auto", *get_args(Method)])
    inputs, before = paths_of(ratings, items), None
    if isinstance(baseline, PanelAudit):
        before = baseline.tracked
    elif baseline is not None:
        inputs += (drift.summary_path(baseline),)
        before = drift.load_tracked(inputs[-1])

    with progress("Auditing", 5) as advance:
        study = Study.of(ratings, items, reference=reference, scale=scale)
        own, prices = _own_systems(study, own_systems or {}), _prices(study, costs)
        subset = study.judges_named(subset)
        advance(1)
        hardness = residual_hardness(study, method)
        raters = rater_table(study, hardness)
        advance(1)
        references, groups = reference_labels(study, bar)
        parts = [part for labels in references for part in labels.by_dimension()]
        judged = parts if study.judges else []
        pooled = [(redundancy.EVERY_DIMENSION, labels) for labels in references if len(study.scales) > 1]
        humans = _each(parts, agreement.human_agreement)
        statuses = _statuses(study, references, _each(judged, agreement.judge_agreement), humans, bar)
        tracked = drift.tracked_measures(study, statuses, raters)
        advance(1)
        checks = Checks(hardness, seed)
        noise, noise_correlation = checks.noise()
        sensitivity = checks.sensitivity(raters["rater"][raters["misfit"]].tolist(), _subsets(study, statuses, subset))
        advance(1)
        return PanelAudit(
            inputs=inputs,
            study=study,
            bar=bar,
            preflight=preflight(study),
            raters=raters,
            statuses=statuses,
            human_agreement=humans,
            groups=groups,
            slices=_each(judged, agreement.slice_agreement),
            length_bias=_each(judged, bias.length_bias),
            self_preference=_each(judged, lambda labels: bias.self_preference(labels, own)),
            panel_size=_each(pooled + judged, lambda labels: redundancy.panel_size(labels, prices)),
            contributions=_each(pooled or judged, redundancy.contributions),
            hardness=hardness,
            alignment=alignment(hardness),
            gaps=gaps(hardness),
            noise=noise,
            noise_correlation=noise_correlation,
            sensitivity=sensitivity,
            checks_sampled=checks.sampled,
            tracked=tracked,
            drift=pd.DataFrame() if before is None else drift.drift(before, tracked),
            prediction=study_predictor(hardness, seed) if predictor else None,
        )


def _each(parts: Sequence[tuple[str, Labels]], analyse: Callable[[Labels], pd.DataFrame]) -> pd.DataFrame:
    """Stack an analysis over groups of humans and dimensions."""
    tables = {(labels.name, name): table for name, labels in parts if len(table := analyse(labels))}
    if not tables:
        return pd.DataFrame({"reference": [], "dimension": []}, dtype="str")
    return pd.concat(tables, names=["reference", "dimension"]).reset_index([0, 1]).reset_index(drop=True)


def _statuses(
    study: Study, references: Sequence[Labels], judged: pd.DataFrame, humans: pd.DataFrame, bar: float
) -> pd.DataFrame:
    """A row for every group of humans, dimension and judge, whether or not there is evidence on it."""
    key = ["reference", "dimension", "judge"]
    names = [labels.name for labels in references] or ["humans"]
    cells = pd.MultiIndex.from_product([names, list(study.scales), study.judges], names=key)
    evidence = judged.reindex(columns=judged.columns.union([*key, *_FIGURES], sort=False))
    table = evidence.set_index(key).reindex(cells).reset_index()
    table["tied_for_best"] = table.get("tied_for_best", table["units"]).eq(True)
    failed = study.rows["score"].isna().groupby([study.rows["dimension"], study.rows["rater"]]).mean()
    table["failed"] = failed.reindex(cells.droplevel("reference")).to_numpy()
    # A perfect judge correlates with one human as the root of the humans' agreement with each other.
    among = humans.reindex(columns=[*key[:2], "kappa_high"]).set_index(key[:2])["kappa_high"]
    table["ceiling"] = np.sqrt(among.reindex(cells.droplevel("judge")).to_numpy(float).clip(0))
    table = apply_rule(table, bar).fillna({"units": 0, "sources": 0}).astype({"units": int, "sources": int})
    first = ["judge", "dimension", "reference", "status", "reason", "more_labels"]
    return table[[*first, *table.columns.drop(first)]]


def _subsets(study: Study, statuses: pd.DataFrame, subset: Sequence[str]) -> dict[str, list[str]]:
    subsets = {}
    ranking = statuses.groupby("judge")["agreement"].mean().dropna().sort_values(ascending=False)
    if subset:
        subsets["the chosen judges"] = list(subset)
    elif len(ranking) > 3:
        subsets["the better half of the judges"] = list(ranking.index[: (len(ranking) + 1) // 2])
    groups = study.humans.groupby("rater_group")["rater"].unique()
    if 1 < len(groups) <= 4:
        subsets |= {f"{group} as the only humans": list(raters) for group, raters in groups.items()}
    return subsets


def _own_systems(study: Study, given: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    if given and "system" not in study.items:
        raise InputError("Self-preference needs an items table with a `system` column.")
    own: dict[str, list[str]] = {}
    for name, named in given.items():
        systems = as_list(named)
        for system in systems:
            require_choice("system", system, sorted(study.items["system"].dropna().unique()))
        own |= dict.fromkeys(study.judges_named([name]), systems)
    return own


def _prices(study: Study, costs: Mapping[str, float] | None) -> Floats:
    if not costs:
        recorded = study.rows.groupby("rater")["cost"].mean() if "cost" in study.rows else pd.Series()
        prices = recorded.reindex(study.judges).to_numpy(float)
        return prices if (prices >= 0).all() and prices.any() else np.ones(len(prices))
    by_judge = {judge: price for name, price in costs.items() for judge in study.judges_named([name])}
    if unpriced := [judge for judge in study.judges if not 0 <= by_judge.get(judge, -1) < np.inf]:
        raise InputError(f"Give every judge a cost of zero or more. {unpriced[0]!r} has none.")
    return np.array([by_judge[judge] for judge in study.judges], float)
