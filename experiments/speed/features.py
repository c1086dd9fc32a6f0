"""What `python -m experiments.speed` times: each feature's API call, its command and its peer, on simulated files."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

SIZES = {"small": 1, "large": 40}
"""Small is 400 items by a panel, 1,000 by one judge, 500 pairs and 30 × 200 responses. Large has 40 times the rows."""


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
    "audit, one judge": Feature(
        "ja.audit_panel('one-judge.csv', 'replies.jsonl').save(out)",
        "audit one-judge.csv --items replies.jsonl --out {out}",
    ),
    "learn, on stub embeddings": Feature(
        "ja.learn_judge('one-judge.csv', 'replies.jsonl', model='mock', base_url=url, store=out).save(out + '.json')",
        "learn one-judge.csv --items replies.jsonl --model mock --base-url {url} --store {out}.db --out {out}.json",
        "scikit-learn",
        "plain.scikit_learn_judge('one-judge.csv', 'replies.jsonl', url)",
    ),
    "rate, by that judge": Feature(
        "ja.rate('some-replies.jsonl', ja.Judge(model='judge.json', base_url=url), store=out)",
        "rate some-replies.jsonl --model judge.json --base-url {url} --store {out}.db --out {out}.csv",
        "httpx",
        "plain.embedded_items('some-replies.jsonl', url)",
    ),
    "estimate": Feature(
        "ja.estimate_systems('one-judge.csv', 'replies.jsonl', compare=[('v2', 'v1')]).scores",
        "estimate one-judge.csv --items replies.jsonl --compare v2=v1 --out {out}",
        "ppi-python",
        "plain.ppi_python_scores('one-judge.csv', 'replies.jsonl')",
    ),
    "estimate, a leaderboard": Feature(
        "ja.estimate_systems(verdicts='verdicts.csv', pairs='pairs.jsonl').leaderboard",
        "estimate --verdicts verdicts.csv --pairs pairs.jsonl --out {out}",
    ),
    "import, from MLflow": Feature(
        "ja.import_tables('assessments.jsonl')",
        "import assessments.jsonl --out {out}",
        "pandas",
        "pd.json_normalize([json.loads(line) for line in open('assessments.jsonl')])",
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
    "route fit, ratings": Feature(
        "ja.fit_router('one-judge.csv', items='replies.jsonl', max_error=0.2)",
        "route fit one-judge.csv --items replies.jsonl --max-error 0.2 --out {out}.json",
    ),
    "route apply, ratings": Feature(
        "ja.apply_router('rating-router.json', 'replies.jsonl', 'one-judge.csv')",
        "route apply rating-router.json replies.jsonl --ratings one-judge.csv --out {out}.csv",
    ),
    "route evaluate, ratings": Feature(
        "ja.evaluate_router('rating-router.json', items='replies.jsonl', ratings='one-judge.csv').save(out)",
        "route evaluate rating-router.json replies.jsonl --ratings one-judge.csv --out {out}",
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


def write_one_judge(folder, times, url):
    import judge_audit as ja
    from judge_audit.demo.one_judge import simulate_support
    from judge_audit.tables import write_files

    ratings, items = simulate_support(500 * times, 200 * min(times, 10), seed=11)
    assessments = (
        {
            "assessment_id": f"{row.item}-{row.rater}",
            "assessment_name": row.dimension,
            "trace_id": row.item,
            "source": {"source_type": "HUMAN" if row.panel == "human" else "LLM_JUDGE", "source_id": row.rater},
            "feedback": {"value": bool(row.score)},
        }
        for row in ratings.itertuples()
    )
    tables = {"one-judge.csv": ratings, "replies.jsonl": items, "some-replies.jsonl": items[: len(items) // 5]}
    write_files(folder, tables | {"assessments.jsonl": "\n".join(map(json.dumps, assessments))})
    dev, texts = simulate_support(300, 400, seed=12)
    ja.fit_router(dev, items=texts, max_error=0.2).save(folder / "rating-router.json")
    ja.learn_judge(dev, texts, model="mock", base_url=url, store=":memory:").save(folder / "judge.json")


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
    write_one_judge(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
