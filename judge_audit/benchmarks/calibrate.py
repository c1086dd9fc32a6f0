"""`bench calibrate`: abilities, items, a bank for ranking new models, and checks of the instrument."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from judge_audit.benchmarks.abilities import ability_table, domain_abilities, joint_tables
from judge_audit.benchmarks.arena import read_arena, with_domains_of
from judge_audit.benchmarks.bank import Bank
from judge_audit.benchmarks.checks import Check, comparisons, not_checked
from judge_audit.benchmarks.checks.conditions import check_conditions
from judge_audit.benchmarks.checks.contamination import check_contamination
from judge_audit.benchmarks.checks.criterion import SCHEMA as CRITERION
from judge_audit.benchmarks.checks.criterion import check_criterion
from judge_audit.benchmarks.checks.dimensions import check_dimensions
from judge_audit.benchmarks.checks.items import check_items, with_flags
from judge_audit.benchmarks.checks.reliability import check_reliability
from judge_audit.benchmarks.checks.sources import check_sources
from judge_audit.benchmarks.evidence import Evidence
from judge_audit.benchmarks.irt import item_columns
from judge_audit.benchmarks.ranking import MOST_PLOTTED
from judge_audit.benchmarks.responses import read_scores, require_linked
from judge_audit.errors import InputError, listing
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.irt.marginal import fit_marginal
from judge_audit.measure.irt.population import fit_profiles
from judge_audit.report import Analysis, Block, Finding, Grid, Section, count, readable
from judge_audit.tables import Source, paths_of, read_table

_ORDER = (
    "comparisons",
    "threshold",
    "sources",
    "reliability",
    "dimensions",
    "items",
    "invariance",
    "contamination",
    "criterion",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibration(Analysis):
    """Models and items on one scale, where the models' abilities have mean 0 and variance about 1."""

    KIND = "calibration"
    TITLE = "Benchmark calibration"

    models: pd.DataFrame
    """Best first: model, ability, se, rank and, with graded items, score. Intervals end in _low and _high."""
    items: pd.DataFrame
    """item, domain, difficulty, sharpness, information, score, correlation, flag."""
    domains: pd.DataFrame
    """Abilities and ranks from a fit of each domain by itself."""
    bank: Bank
    checks: Mapping[str, Check]
    """By name: comparisons, reliability, dimensions, items, invariance, contamination, and those asked for."""
    scores: int
    battles: int
    conditions: tuple[str, ...]
    """Those that the abilities rest on."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that `save` writes, by name."""
        own = {"models": self.models, "items": self.items} | ({"domains": self.domains} if len(self.domains) else {})
        return own | {name: table for check in self.checks.values() for name, table in check.tables.items()}

    def subtitle(self) -> str:
        data = [count(number, noun) for number, noun in ((self.scores, "score"), (self.battles, "battle")) if number]
        under = f", under {listing(self.conditions)}" if self.conditions not in ((), ("default",)) else ""
        return (
            f"{count(len(self.models), 'model')} and {count(len(self.items), 'item')}, from {' and '.join(data)}{under}"
        )

    def findings(self) -> Sequence[Finding]:
        return [check.finding for check in sorted(self.checks.values(), key=lambda check: not check.checked)]

    def headline(self) -> Grid:
        shown = pd.concat(
            [self.models.filter(regex=f"^{name}") for name in ("model", "rank", "ability", "score")], axis=1
        )
        caption = "With 95% intervals. Ability is in standard deviations of these models."
        return Grid(readable(shown, {"rank": ".0f", "score": ".1%"}), caption, most_rows=20)

    def sections(self) -> Sequence[Section]:
        from judge_audit.report import plots

        top = self.models.head(MOST_PLOTTED)
        series = {"ability": (top["ability"], top["ability_low"], top["ability_high"])}
        blocks: list[Block] = [
            plots.intervals(list(top["model"]), series, f"The top {len(top)}, with 95% intervals.", x="Ability")
        ]
        if len(self.domains):
            ranks = readable(
                self.domains[["model", "domain", "rank", "rank_low", "rank_high"]].merge(top[["model"]]),
                {"rank": ".0f"},
            )
            wide = ranks.pivot(index="model", columns="domain", values="rank").reindex(top["model"]).iloc[:, :8]
            caption = "Ranks within domains, with 95% intervals. Every domain and ability is in domains.csv."
            blocks.append(Grid(wide.rename(columns={"model": "domain model"}).reset_index(), caption, most_rows=20))
        answers = [
            Section(check.question, [check.finding, *check.evidence()])
            for check in self.checks.values()
            if check.checked
        ]
        return [Section("Abilities", blocks), *answers]

    def figures(self) -> Mapping[str, Any]:
        checks = {name: check.figures if check.checked else "not checked" for name, check in self.checks.items()}
        sizes = {"item_count": len(self.items), "scores": self.scores, "battles": self.battles}
        return {**sizes, "conditions": self.conditions, "checks": checks, "models": self.models}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {"bank.json": self.bank.to_json(), **{f"{name}.csv": table for name, table in self.tables.items()}}


def calibrate_benchmark(
    responses: "Source | None" = None,
    *,
    battles: "Source | None" = None,
    rewards: "Source | None" = None,
    bad_below: float | None = None,
    decisions: "Source | None" = None,
    pairs: "Source | None" = None,
    condition: str | None = None,
    baseline: str | None = None,
    compare: Sequence[tuple[str, str]] = (),
    threshold: float | None = None,
    criterion: "Source | None" = None,
    published: bool = False,
    seed: int = 0,
) -> Calibration:
    """Calibrate a benchmark from graded `responses`, from arena data, or from both.

    Arena data are `battles`, `rewards` on any scale (two below `bad_below` are a both-bad pair), or a router's
    `decisions` with their `pairs`. With any of them the fit is DualEval's joint model, under its authors' own
    loss if `published`; without, it is `fit_irt`'s 2PL. `compare` names pairs of models, `threshold` is a
    score, `criterion` is a table of model and value, and `baseline` is the condition that others are set against.

    >>> from judge_audit.demo.pairs import simulate_responses
    >>> calibration = calibrate_benchmark(simulate_responses(models=30, items=80))
    >>> calibration.checks["dimensions"].finding.headline
    'It measures one thing.'
    """
    arena = read_arena(battles, rewards, decisions, pairs, bad_below)
    every_row = None if responses is None else read_scores(responses)
    table = every_row and every_row.comparable(condition)
    outside = None if criterion is None else read_table(criterion, CRITERION)
    if table is None and (arena is None or (condition, baseline, threshold) != (None, None, None)):
        needs = (
            "Calibration needs responses, or arena data"
            if arena is None
            else "--condition, --baseline and --threshold need responses"
        )
        raise InputError(f"{needs}. Give a table of model, item and score.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"The threshold is a score between 0 and 1, such as 0.8, not {threshold}.")

    checks: dict[str, Check] = {}
    if arena is not None:
        arena = arena if table is None else with_domains_of(arena, table.items)
        evidence = Evidence.of(table, arena)
        require_linked(evidence.models, evidence.groups())
        joint = evidence.fit(published)
        models, items = joint_tables(evidence, joint, seed)
        checks["sources"] = check_sources(evidence, joint, published, seed)
    elif table is not None:
        require_linked(table.models, table.groups())

    boot = one = None
    if table is None or every_row is None:
        bank = Bank.from_battles(models, items)
        checks["dimensions"] = not_checked(
            "", "Dimensions, invariance and contamination", "They need graded responses."
        )
    else:
        one = fit_marginal(*table.matrices)
        if arena is None:
            models, items = (
                ability_table(table.models, one.ability, one.ability_se, seed),
                table.items[["item", "domain"]].assign(**item_columns(one)),
            )
        boot, profiles = ClusterBootstrap(table.items["cluster"], seed=seed), fit_profiles(*table.matrices, one)
        bank = Bank.from_scores(table, one, profiles)
        models = models.merge(comparisons.score_table(table, one, boot), on="model", how="left")
        checks["dimensions"] = check_dimensions(table, one, seed)
        checks["invariance"] = check_conditions(every_row, baseline, seed)
        checks["contamination"] = check_contamination(table, one, profiles)

    models = models.sort_values(["rank", "model"], ignore_index=True)
    items = with_flags(items, table, one, len(models))
    checks["items"] = check_items(items, len(models))
    checks["reliability"] = check_reliability(models, table, every_row, seed)
    checks["comparisons"] = comparisons.check_pairs(models, table, boot, compare, arena is not None)
    if threshold is not None:
        checks["threshold"] = comparisons.check_threshold(models, threshold)
    if outside is not None:
        measures = models.filter(["model", "ability", "score"])
        if arena is not None:
            measures = measures.merge(checks["sources"].tables["fits"].filter(regex="^model|only$|terry$"))
        checks["criterion"] = check_criterion(measures, outside)
    return Calibration(
        models=models,
        items=items,
        domains=domain_abilities(table, arena, items, published, seed),
        bank=bank,
        checks={name: checks[name] for name in _ORDER if name in checks},
        scores=0 if table is None else len(table.score),
        battles=0 if arena is None else len(arena),
        conditions=() if table is None else tuple(table.conditions),
        inputs=paths_of(responses, battles, rewards, decisions, pairs, criterion),
    )
