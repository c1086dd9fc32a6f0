"""What `python -m experiments.speed` times: each feature's API call, its command and its peer, on simulated files."""

import sys
from pathlib import Path
from typing import NamedTuple

SIZES = {"small": 1, "large": 40}
"""Small is 400 items, 500 pairs and 30 × 200 responses. Large has 40 times the rows, which is 10 times the usual."""


class Feature(NamedTuple):
    api: str
    command: str = ""
    peer: str = ""
    peer_call: str = ""


FEATURES = {
    "read a table": Feature("ja.read_ratings('ratings.csv')", "", "pandas", "pd.read_csv('ratings.csv')"),
    "fit_rasch": Feature("ja.fit_rasch('llm.csv')", "", "mirt", "peers.python_mirt(pd.read_csv('llm.csv'))()"),
    "audit": Feature(
        "ja.audit_panel('ratings.csv', 'items.jsonl').save(out)", "audit ratings.csv --items items.jsonl --out {out}"
    ),
    "predict": Feature(
        "ja.predict_hard('predictor.json', 'items.jsonl', 'llm.csv')",
        "predict predictor.json items.jsonl --ratings llm.csv --out {out}.csv",
    ),
    "audit-pairs": Feature(
        "ja.audit_pairs('verdicts.csv', 'pairs.jsonl').save(out)",
        "audit-pairs verdicts.csv --pairs pairs.jsonl --out {out}",
    ),
    "compare, on a stub server": Feature(
        "ja.compare('some-pairs.jsonl', 'mock', protocols=['direct'], base_url=url, store=out)",
        "compare some-pairs.jsonl --model mock --protocols direct --base-url {url} --store {out}.db --out {out}.csv",
    ),
    "route fit": Feature(
        "ja.fit_router('verdicts.csv', pairs='some-pairs.jsonl', max_error=0.15)",
        "route fit verdicts.csv --pairs some-pairs.jsonl --max-error 0.15 --out {out}.json",
    ),
    "route apply": Feature(
        "ja.apply_router('router.json', 'pairs.jsonl', 'verdicts.csv')",
        "route apply router.json pairs.jsonl --verdicts verdicts.csv --out {out}.csv",
    ),
    "route evaluate": Feature(
        "ja.evaluate_router('router.json', 'pairs.jsonl', 'verdicts.csv').save(out)",
        "route evaluate router.json pairs.jsonl --verdicts verdicts.csv --out {out}",
    ),
    "annotate select": Feature(
        "ja.select_items('ratings.csv', items='items.jsonl', goal='errors', budget=200, campaign=out)",
        "annotate select ratings.csv --items items.jsonl --goal errors --budget 200 --campaign {out}",
    ),
    "annotate estimate": Feature("ja.estimate_scores('campaign').save(out)", "annotate estimate campaign --out {out}"),
    "fit_irt": Feature(
        "ja.fit_irt('responses.csv')",
        "",
        "mirt",
        "mirt.fit_mirt(pd.read_csv('responses.csv').pivot(index='model', columns='item', values='score').to_numpy())",
    ),
    "bench calibrate": Feature(
        "ja.calibrate_benchmark('responses.csv').save(out)", "bench calibrate responses.csv --out {out}"
    ),
    "bench compress": Feature(
        "ja.compress_benchmark('responses.csv', 50)", "bench compress responses.csv --size 50 --out {out}.csv"
    ),
    "bench rank": Feature(
        "ja.rank_models('bank.json', 50, replay='new-models.csv').save(out)",
        "bench rank bank.json --budget 50 --replay new-models.csv --out {out}",
    ),
}


def write_inputs(folder, times):
    import judge_audit as ja
    from judge_audit.demo.pairs import simulate_pairs, simulate_responses
    from judge_audit.demo.panel import simulate_panel
    from judge_audit.tables import write_files

    everyone, items = simulate_panel(100 * times, labelled=1, seed=11)
    hidden = (everyone["panel"] == "human") & ~everyone["item"].isin(items["item"][: 160 * min(times, 5)])
    ratings = everyone[~hidden]
    pairs, verdicts = simulate_pairs(500 * times, seed=11)
    side = times**0.5
    responses = simulate_responses(round(30 * side) + 20, round(200 * side), seed=11)
    new = responses["model"].isin(responses["model"].unique()[:20])
    tables = {
        "ratings.csv": ratings,
        "llm.csv": ratings.query("panel == 'llm' and rater != 'erratic'").sort_values("item"),
        "items.jsonl": items,
        "pairs.jsonl": pairs,
        "some-pairs.jsonl": pairs[: max(len(pairs) // 5, 200)],
        "verdicts.csv": verdicts,
        "responses.csv": responses[~new],
        "new-models.csv": responses[new],
    }
    write_files(folder, tables)
    predictor = ja.audit_panel(*simulate_panel(100, labelled=1, seed=12)).prediction.predictor
    (folder / "predictor.json").write_text(predictor.model_dump_json())
    dev, said = simulate_pairs(600, seed=12)
    ja.fit_router(said, pairs=dev, max_error=0.15).save(folder / "router.json")
    ja.calibrate_benchmark(responses[~new]).bank.save(folder / "bank.json")
    batch = ja.select_items(ratings, items=items, goal="estimate", budget=200, campaign=folder / "campaign")
    answers = batch.key.merge(everyone.query("rater == 'ben'"), on=["item", "dimension"])
    ja.import_labels(folder / "campaign", answers[["task", "score"]].assign(annotator="simulated"))


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), int(sys.argv[2]))
