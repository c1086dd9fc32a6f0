"""What the tables hold and lack, before anything is measured."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.study import Study


@dataclass(frozen=True, eq=False)
class Preflight:
    ratings: int
    items: int
    sources: int
    unlisted_items: list[str]
    """Rated, but not in the items table."""
    unrated_items: list[str]
    repeats: int
    """Scores that repeat a rater on a unit, in another run. They are averaged."""
    duplicate_outputs: int
    """Items whose source and output are those of an earlier item."""
    overlap: pd.DataFrame
    """By dimension: how many units have a judge's score, a human label, both, and two human labels."""
    failures: pd.DataFrame
    """By judge: calls, failed calls, the commonest reason, and the share of judged units that it scored."""


def preflight(study: Study) -> Preflight:
    rated, listed = pd.Index(study.items["item"]), study.listed_items
    texts = study.items.filter(["source", "output"]) if "output" in study.items else study.items[:0]
    size = len(study.units)
    humans, judges = (np.bincount(rows["unit"], minlength=size) for rows in (study.humans, study.llm))
    has = {
        "judged": judges > 0,
        "labelled": humans > 0,
        "both": (humans > 0) & (judges > 0),
        "two_labels": humans > 1,
    }
    overlap = pd.DataFrame({"dimension": study.units["dimension"].astype("str"), "units": 1, **has})
    return Preflight(
        ratings=int(study.rows["score"].count()),
        items=len(rated),
        sources=int(study.units["cluster"].max()) + 1,
        unlisted_items=[] if listed is None else list(rated.difference(listed)),
        unrated_items=[] if listed is None else list(listed.difference(rated)),
        repeats=int(study.rows["score"].count()) - len(study.ratings),
        duplicate_outputs=int(texts.dropna(subset=texts.columns[-1]).duplicated().sum()),
        overlap=overlap.groupby("dimension", as_index=False).sum(),
        failures=_failures(study, int(has["judged"].sum())),
    )


def _failures(study: Study, judged: int) -> pd.DataFrame:
    calls = study.rows[study.rows["panel"] == "llm"]
    failed = calls[calls["score"].isna()]
    reasons = failed.get("failure", pd.Series(index=failed.index, dtype="str")).fillna("no reason given")
    table = pd.DataFrame(
        {
            "calls": calls.groupby("rater").size().reindex(study.judges),
            "failed": failed.groupby("rater").size().reindex(study.judges, fill_value=0),
            "reason": reasons.groupby(failed["rater"]).agg(lambda texts: texts.mode().iloc[0]).reindex(study.judges),
            "coverage": (~np.isnan(study.judge_scores)).sum(0) / max(judged, 1),
        }
    )
    return table.reset_index(names="judge").astype({"judge": "str"})
