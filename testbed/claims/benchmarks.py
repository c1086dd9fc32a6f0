"""The claims of `bench calibrate`, `compress`, `score`, `rank`, `ask` and `tell`."""

import tempfile
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import judge_audit as ja
from testbed.claims.ledger import Case, Covered, Said
from testbed.simulated_benchmarks import Benchmark, battles, long, number_of

_OF_FAULTS = ("contamination", "dimensions", "invariance")
_PAIR = [("m000", "m001")]


def _finding(result, check):
    return next(finding for finding in result.findings() if finding.check == check)


def _held(table, name, truth):
    return ((table[f"{name}_low"] - 1e-6 <= truth) & (truth <= table[f"{name}_high"] + 1e-6)).to_numpy()


def _covered(check, table, name, truth):
    return [Covered(check, name, held) for held in _held(table, name, truth)]


def _ranks_covered(check, table, truth):
    return _covered(check, table, "rank", stats.rankdata(-truth, "min"))


def _orders(calibration, ability, claim):
    """Whether any pair was put in an order that it does not have, and how many of the true orders were found."""
    pairs = calibration.tables["comparisons"]
    gap = ability[number_of(pairs["model_a"])] - ability[number_of(pairs["model_b"])]
    side = pairs["verdict"].map({"better": 1, "worse": -1, "inconclusive": 0}).to_numpy()
    yield Said("comparisons", claim, ((side != 0) & (side != np.sign(gap))).any(), False)
    yield from (Said("comparisons", claim, found, True) for found in (side == np.sign(gap))[gap != 0])


def _flags(calibration, leaky=False, mis_keyed=0):
    checks, items = calibration.checks, calibration.items
    if not checks["contamination"].not_checked:
        yield Said("contamination", "a model is suspect", bool(checks["contamination"].figures["suspects"]), leaky)
    if not checks["items"].not_checked:
        yield Said("items", "an item looks mis-keyed", (items["flag"] == "mis-keyed").any(), mis_keyed > 0)


def _any_flag(calibration, is_faulty):
    """A benchmark with no fault may yet be too short or too easy, so warnings of that are not counted."""
    faults = [finding for finding in calibration.findings() if finding.check in _OF_FAULTS]
    is_flagged = any(f.tone == "warning" for f in faults) or (calibration.items["flag"] == "mis-keyed").any()
    return Said("the whole report", "it flags a fault", is_flagged, is_faulty, level=0.1)


def _dimensions(calibration, abilities):
    if not calibration.checks["dimensions"].not_checked:
        is_one = _finding(calibration, "dimensions").tone == "good"
        yield Said("dimensions", "one thing", is_one, abilities == 1)
        several = calibration.checks["dimensions"].figures["dimensions"] > 1
        yield Said("dimensions", "several things", several, abilities > 1)


def faultless(rng, **design):
    """One ability decides, and nothing is wrong with any item or model."""
    world = Benchmark.draw(rng, **design)
    ability, scores = world.ability[:, 0], world.true_scores
    criterion = pd.DataFrame({"model": [f"m{m:03}" for m in range(len(ability))], "value": rng.random(len(ability))})
    calibration = ja.calibrate_benchmark(world.table(rng), threshold=scores[0], criterion=criterion)
    models = calibration.models.sort_values("model", key=number_of)
    yield from _covered("models", models, "score", scores)
    yield from _covered("models", models, "ability", ability / ability.std())
    yield from _ranks_covered("models", models, ability)
    yield from _orders(calibration, ability, "a neighbour is better")
    verdicts = calibration.tables["threshold"].sort_values("model", key=number_of)["verdict"].to_numpy()
    yield Said("threshold", "above or below it", verdicts[0] != "inconclusive", False)
    right = np.where(scores > scores[0], "pass", "fail")
    yield from (Said("threshold", "above or below it", found, True) for found in (verdicts == right)[1:])
    yield from _flags(calibration)
    yield from _criterion(calibration, 0)
    if not world.knack.any():  # a source's items do share an ability of their own
        yield from _dimensions(calibration, 1)
        yield from _reliability(calibration, world)
        yield from _weak_items(calibration, world)
        yield _any_flag(calibration, is_faulty=False)


def _information(world):
    p = expit(world.logit)
    return world.sharpness**2 * p * (1 - p)


def _reliability(calibration, world):
    if not calibration.checks["reliability"].not_checked:
        # The lower of two reliabilities decides: that of the abilities, and that of the plain scores.
        p, taken = expit(world.logit), world.seen.sum(axis=1)
        error = np.mean(1 / (1 + (_information(world) * world.seen).sum(axis=1) * world.ability.var()))
        centred = p - p.mean(axis=0)
        noise = np.mean((centred.var(axis=1) + (p * (1 - p)).mean(axis=1)) / taken)
        true = min(1 - error, p.mean(axis=1).var() / (p.mean(axis=1).var() + noise))
        tone = _finding(calibration, "reliability").tone
        yield Said("reliability", "reliable", tone == "good", true >= 0.9)
        yield Said("reliability", "less than reliable", tone in ("warning", "bad"), true < 0.9)
        yield Said("reliability", "unreliable", tone == "bad", true < 0.7)


def _weak_items(calibration, world):
    items, information = calibration.items.query("flag != 'not checked'"), _information(world).mean(axis=0)
    is_weak = (information < 0.1 * information.mean())[number_of(items["item"])]
    for flag, weak in zip(items["flag"], is_weak, strict=True):
        yield Said("items", "an item is weak", flag == "weak", weak)


def _criterion(calibration, correlation):
    if not calibration.checks["criterion"].not_checked:
        row = calibration.tables["criterion"].iloc[:1]
        yield from _covered("criterion", row, "correlation", correlation)
        yield Said("criterion", "ability tracks it", _finding(calibration, "criterion").tone == "good", correlation > 0)


def faulty(rng, **design):
    """Five items have the wrong key, ten tell nothing, and one weak model has seen 40% of the answers."""
    world = Benchmark.draw(rng, **design)
    world.sharpness[:5], world.difficulty[:5], world.sharpness[5:15] = -2, 0, 0
    leak = np.zeros(world.seen.shape)
    leak[np.argsort(world.ability[:, 0])[len(leak) // 8]] = 50 * (rng.random(leak.shape[1]) < 0.4)
    calibration = ja.calibrate_benchmark(world.table(rng, leak))
    yield from _flags(calibration, leaky=True, mis_keyed=5)
    yield _any_flag(calibration, is_faulty=True)
    yield from (Said("items", "an item is weak", flag == "weak", True) for flag in calibration.items["flag"][5:15])


def with_a_criterion(rng, models, correlation=0.7):
    """Models are a sample here. The test is so long that abilities are all but known."""
    world = Benchmark.draw(rng, models, 600)
    world.ability = rng.normal(size=(models, 1))
    value = correlation * world.ability[:, 0] + np.sqrt(1 - correlation**2) * rng.normal(size=models)
    table = world.table(rng)
    criterion = pd.DataFrame({"model": table["model"].unique(), "value": value})
    yield from _criterion(ja.calibrate_benchmark(table, criterion=criterion), 6 / np.pi * np.arcsin(correlation / 2))


def two_abilities(rng, **design):
    yield from _dimensions(ja.calibrate_benchmark(Benchmark.draw(rng, abilities=2, **design).table(rng)), 2)


def in_domains(rng, **design):
    world = Benchmark.draw(rng, abilities=2, **design)
    table = world.table(rng)
    domains = ja.calibrate_benchmark(table.assign(domain=number_of(table["item"]) % 2)).domains
    for domain, rows in domains.groupby("domain"):
        ability = world.ability[number_of(rows["model"]), int(domain)]
        yield from _covered("domains", rows, "ability", ability)
        yield from _ranks_covered("domains", rows, ability)


def level_models(rng, gap=0.0, named=False, **design):
    """All models are equal, but for the first one's `gap`."""
    world = Benchmark.draw(rng, spread=0, **design)
    world.ability[0] += gap
    calibration = ja.calibrate_benchmark(world.table(rng), compare=_PAIR * named)
    yield from _orders(
        calibration, world.ability[:, 0], "a named model is better" if named else "a neighbour is better"
    )
    pairs, scores = calibration.tables["comparisons"].dropna(subset="score_gap"), world.true_scores
    true_gap = scores[number_of(pairs["model_a"])] - scores[number_of(pairs["model_b"])]
    yield Covered("comparisons", "all score gaps", _held(pairs, "score_gap", true_gap).all())
    if not gap:
        yield Covered(
            "comparisons", "all ability gaps", _held(calibration.tables["comparisons"], "ability_gap", 0).all()
        )
        yield from _flags(calibration)


def in_battles(rng, models, items, each=1, spread=1.0):
    ability = rng.normal(size=models)
    ability = spread * (ability - ability.mean()) / ability.std()
    calibration = ja.calibrate_benchmark(battles=battles(ability, items, each, int(rng.integers(2**31))))
    yield from _orders(calibration, ability, "a neighbour is better in battles")
    if spread:
        found = calibration.models.sort_values("model")
        yield from _covered("models in battles", found, "ability", ability / spread)
        yield from _ranks_covered("models in battles", found, ability)


def graded_and_in_battles(rng, models, items, alike=1.0):
    """Ability in battles correlates `alike` with ability on the graded items."""
    world = Benchmark.draw(rng, models, items)
    graded = world.ability[:, 0]
    fought = alike * graded + np.sqrt(1 - alike**2) * rng.normal(size=models)
    arena = battles(fought, items, 4, int(rng.integers(2**31)))
    tone = _finding(ja.calibrate_benchmark(world.table(rng), battles=arena), "sources").tone
    are_alike = stats.spearmanr(graded, fought)[0] >= 0.8
    yield Said("sources", "they rank alike", tone == "good", are_alike)
    yield Said("sources", "they rank differently", tone == "warning", not are_alike)


def under_conditions(rng, conditions=2, lift=0.0, shifted=0, reordered=0.0, **design):
    """The last condition lifts every logit, makes some items harder, or adds noise to each model's ability."""
    world = Benchmark.draw(rng, **design)
    models, items = world.seen.shape
    change = lift - 3 * (np.arange(items) < shifted) + rng.normal(0, reordered, (models, 1)) * world.sharpness
    tables = [
        world.table(rng, change * (place == conditions - 1), condition=f"c{place}") for place in range(conditions)
    ]
    calibration = ja.calibrate_benchmark(pd.concat(tables))
    finding, found = _finding(calibration, "invariance"), calibration.tables
    words = finding.headline + finding.detail
    yield Said("invariance", "scores move", "scores move in points" in words, bool(lift or shifted or reordered))
    yield Said("invariance", "the ranking depends on it", "ranking depends" in words, bool(reordered))
    if "invariance" in found:
        yield Said("invariance", "an item works differently", found["invariance"]["shifted"].any(), shifted > 0)
    if not (lift or shifted or reordered):
        if not world.knack.any():
            yield _any_flag(calibration, is_faulty=False)
        yield from _covered("invariance", found["conditions"], "change", 0)
        yield from _covered("invariance by model", found["conditions_by_model"], "change", 0)


def _known_and_new(rng, known, new, stronger=0.0, apart=1.0, **design):
    """Full answers of some models to calibrate on, and of new ones, whose abilities have this mean and spread."""
    world = Benchmark.draw(rng, known + new, **design)
    world.ability[known:] = stronger + apart * world.ability[known:]
    world.seen[known:] = True
    answers = world.answers(rng)
    return answers[:known], answers[known:]


def short_form(rng, known, size=20, stronger=0.0, **design):
    old, new = _known_and_new(rng, known, 100, stronger, 0.3 if stronger else 1, **design)
    form = ja.compress_benchmark(long(old), size)
    scores = form.estimate(long(new)).dropna(subset="score")
    scored = new[number_of(scores["model"])]
    misses = np.abs(scores["score"].to_numpy() - scored.mean(axis=1))
    samples = rng.random((50, new.shape[1])).argsort(axis=1)[:, :size]
    by_chance = np.abs(new[:, samples].mean(axis=2) - new.mean(axis=1, keepdims=True)).mean()
    is_better = len(misses) > 0 and misses.mean() <= by_chance
    if stronger:  # a score that is withheld misleads nobody
        misleads = misses.sum() > by_chance * len(new)
        yield Said("score", "stronger models get a score", misleads, False)
        yield Said("score", "stronger models get a score", is_better and len(misses) > len(new) / 2, True)
        return
    is_good = form.findings()[0].tone == "good"
    yield Said("error", "it beats random items", is_good and not is_better, False)
    yield Said("error", "it beats random items", is_good and is_better, True)
    if np.isfinite(bound := form.errors["error_95th_percentile"].iloc[0]):
        yield from (Covered("error", "95th percentile", miss <= bound) for miss in misses)


@cache
def _bank_and_answers(number, known, **design):
    old, new = _known_and_new(np.random.default_rng(number), known, 300, **design)
    return ja.calibrate_benchmark(long(old)).bank, new


def ranked(rng, models, budget, known=40, strategy="adaptive", batch=1, live=False, **design):
    """Calibration takes most of the time, so runs draw their new models from those of ten benchmarks."""
    bank, answers = _bank_and_answers(int(rng.integers(10)), known, **design)
    answers = rng.choice(answers, models, replace=False)
    options = {"strategy": strategy, "batch": batch, "seed": int(rng.integers(2**31))}
    run = _ask_and_tell if live else ja.rank_models
    ranking = run(bank, budget, replay=long(answers), **options)
    found, truth = ranking.models, answers.mean(axis=1)[number_of(ranking.models["model"])]
    yield from _covered("leader", found, "score", truth)
    yield from _ranks_covered("order", found, truth)
    is_alone, is_settled = not _finding(ranking, "leader").detail, _finding(ranking, "order").tone == "good"
    for check, claim, is_made, is_right in (
        ("leader", "it has no rival", is_alone, truth[0] == truth.max()),
        ("order", "it is settled", is_settled, (np.diff(truth) <= 0).all()),
    ):
        yield Said(check, claim, is_made and not is_right, False)
        yield Said(check, claim, is_made and is_right, True)


def _ask_and_tell(bank, budget, replay, **options):
    with tempfile.TemporaryDirectory() as folder:
        request = ja.ask_items(folder, bank, models=list(replay["model"].unique()), budget=budget, **options)
        while len(request):
            ranking = ja.tell_scores(folder, request.merge(replay))
            request = ja.ask_items(folder, batch=options["batch"])
    return ranking


def _checks():
    """The names in the product's own reports, given everything that it can check."""
    rng = np.random.default_rng(0)
    world = Benchmark.draw(rng, 5, 12)
    table, criterion = world.table(rng), pd.DataFrame({"model": ["m000"], "value": [1]})
    arena = battles(world.ability[:, 0], 12, 4)
    calibration = ja.calibrate_benchmark(table, battles=arena, threshold=0.5, criterion=criterion)
    results = calibration, ja.rank_models(calibration.bank, 2, replay=table), ja.compress_benchmark(table, 2)
    return sorted({finding.check for result in results for finding in result.findings()})


CHECKS = _checks()
DESCRIBING = [
    "left_out",
    "replay",
    "progress",
    "unasked",
    "other_condition",
    "beyond_calibration",
    "calibration_models",
]

_SPARSE = {"models": 200, "items": 600, "filled": 0.1}
_CLUSTERED = {"per_source": 10}
CASES = [
    Case(faultless, {"models": 2, "items": 50}),
    Case(faultless, {"models": 5, "items": 1000}),
    Case(faultless, {"models": 12, "items": 30}, quick=8),
    Case(faultless, {"models": 12, "items": 200}, quick=4),
    Case(faultless, {"models": 30, "items": 45}),
    Case(faultless, {"models": 30, "items": 60, "spread": 0.2}, quick=3),
    Case(faultless, {"models": 30, "items": 150, "spread": 0.2}),
    Case(faultless, {"models": 30, "items": 150, "ease": 4}),
    Case(faultless, {"models": 12, "items": 50, "ease": 6}),
    Case(faultless, {"models": 12, "items": 150, "ease": 8, "breadth": 2.5, "spread": 0.5}),
    Case(faultless, {"models": 30, "items": 150, **_CLUSTERED}),
    Case(faultless, {"models": 30, "items": 300, "filled": 0.5}, cost=2),
    Case(faultless, {"models": 200, "items": 100}, cost=4),
    Case(faultless, _SPARSE, cost=4),
    Case(faulty, {"models": 12, "items": 200}, cost=4),
    Case(faulty, {"models": 50, "items": 200}, quick=2, cost=4),
    Case(faulty, _SPARSE, cost=10),
    Case(with_a_criterion, {"models": 6}),
    Case(with_a_criterion, {"models": 20}, quick=2, cost=2),
    Case(two_abilities, {"models": 10, "items": 30}, quick=4),
    Case(two_abilities, {"models": 12, "items": 200}),
    Case(two_abilities, {"models": 30, "items": 80}),
    Case(two_abilities, {"models": 60, "items": 100}, quick=1, cost=2),
    Case(two_abilities, {"models": 60, "items": 100, "ease": 4}, cost=2),
    Case(two_abilities, _SPARSE, cost=4),
    Case(two_abilities, {"models": 1000, "items": 5000, "filled": 0.02, "alike": 0}, cost=40),
    Case(in_domains, {"models": 5, "items": 100}, cost=2),
    Case(in_domains, {"models": 30, "items": 60}, quick=1, cost=4),
    Case(level_models, {"models": 2, "items": 30, "named": True}, quick=10),
    Case(level_models, {"models": 2, "items": 200, "ease": 4, "named": True}),
    Case(level_models, {"models": 2, "items": 100, "named": True, **_CLUSTERED}),
    Case(level_models, {"models": 2, "items": 200, "named": True, "gap": 0.6}, quick=3, cost=2),
    Case(level_models, {"models": 2, "items": 200, "ease": 3, "filled": 0.6, "named": True}),
    Case(level_models, {"models": 12, "items": 100}),
    Case(level_models, {"models": 12, "items": 50, "ease": 5}),
    Case(level_models, {"models": 100, "items": 30, "ease": 5, "breadth": 2}, cost=2),
    Case(level_models, {"models": 12, "items": 200, "filled": 0.5}),
    Case(level_models, {"models": 12, "items": 100, **_CLUSTERED}),
    Case(level_models, {"models": 4, "items": 300, "gap": 0.8}, quick=2, cost=2),
    Case(in_battles, {"models": 2, "items": 30, "spread": 0}, quick=4),
    Case(in_battles, {"models": 2, "items": 30}, quick=3),
    Case(in_battles, {"models": 3, "items": 50, "each": 4, "spread": 0}, cost=2),
    Case(in_battles, {"models": 12, "items": 100, "each": 6}, cost=4),
    Case(graded_and_in_battles, {"models": 6, "items": 20}, cost=4),
    Case(graded_and_in_battles, {"models": 10, "items": 30, "alike": 0.6}, cost=4),
    Case(graded_and_in_battles, {"models": 10, "items": 100}, quick=1, cost=10),
    Case(graded_and_in_battles, {"models": 10, "items": 100, "alike": 0}, quick=1, cost=10),
    Case(under_conditions, {"models": 3, "items": 30, "conditions": 8}),
    Case(under_conditions, {"models": 12, "items": 40}, quick=3),
    Case(under_conditions, {"models": 12, "items": 100, "ease": 4}),
    Case(under_conditions, {"models": 30, "items": 100, **_CLUSTERED}, cost=2),
    Case(under_conditions, {"models": 30, "items": 100, "lift": 0.6}, cost=2),
    Case(under_conditions, {"models": 60, "items": 60, "shifted": 6, "reordered": 1}, quick=1, cost=4),
    Case(short_form, {"known": 8}, cost=4),
    Case(short_form, {"known": 30, "items": 80, "spread": 0.2}, quick=1, cost=4),
    Case(short_form, {"known": 30}, cost=4),
    Case(short_form, {"known": 30, "items": 80, "stronger": 2.5, "ease": -3}, quick=2, cost=4),
    Case(short_form, {"known": 30, "items": 80, "stronger": 2.5}, cost=4),
    Case(short_form, {"known": 30, "items": 80, "stronger": 3.5}, quick=1, cost=4),
    Case(short_form, {"known": 30, "abilities": 2, "stronger": 2.5}, cost=4),
    Case(ranked, {"models": 2, "budget": 30, "known": 12, "items": 80}, quick=15),
    Case(ranked, {"models": 2, "budget": 100, "apart": 0.1, "items": 500}),
    Case(ranked, {"models": 2, "budget": 100, "apart": 0.1, "items": 500, "strategy": "random"}),
    Case(ranked, {"models": 2, "budget": 50, "apart": 0.1, "items": 500, "strategy": "fisher"}),
    Case(ranked, {"models": 4, "budget": 40, "items": 300, **_CLUSTERED}),
    Case(ranked, {"models": 4, "budget": 40, "stronger": 3, "apart": 0.3}),
    Case(ranked, {"models": 4, "budget": 20, "ease": 4, "strategy": "random"}),
    Case(ranked, {"models": 4, "budget": 40, "known": 5, "abilities": 2}),
    Case(ranked, {"models": 4, "budget": 40, "known": 200, "items": 600, "filled": 0.1}),
    Case(ranked, {"models": 3, "budget": 150, "apart": 1.5}, cost=2),
    Case(ranked, {"models": 100, "budget": 20}, cost=4),
    Case(ranked, {"models": 3, "budget": 20, "batch": 10, "live": True}, cost=10),
]
