"""The units that a predictor learns from, and fitting it to them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.predictor import features
from judge_audit.audit.predictor.additive import Learner
from judge_audit.audit.predictor.stored import Predictor
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.splits import grouped_split

LEAST_CASES = 15
LEAST_SOURCES = 10
MOST_UNITS = 12_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Units whose hardness both panels have. Beyond `MOST_UNITS`, those of a random sample of sources."""

    hardness: Hardness
    unit: Ints
    dimensions: list[str]
    dimension: Ints
    cluster: Ints
    weight: Floats
    llm_hard: Bools
    target: Floats
    """1 for a human-easy, LLM-hard unit."""
    text: pd.DataFrame
    judges: pd.DataFrame

    @classmethod
    def of(cls, hardness: Hardness, seed: int = 0) -> "Examples | None":
        """None where there are too few to learn from."""
        if hardness.not_checked:
            return None
        judgments, human, llm = hardness.judgments, hardness.fitted["human"], hardness.fitted["llm"]
        cluster = judgments.source
        unit = np.flatnonzero(np.isfinite(human.by_unit + llm.by_unit))
        if (sources := len(np.unique(cluster[unit]))) < LEAST_SOURCES:
            return None
        unit = unit[grouped_split(cluster[unit], max(MOST_UNITS / len(unit), LEAST_SOURCES / sources), seed)]
        llm_hard, human_hard = llm.hard()[unit] == 1, human.hard()[unit] == 1
        if min((llm_hard & ~human_hard).sum(), (llm_hard & human_hard).sum()) < LEAST_CASES:
            return None
        dimension, names = pd.factorize(judgments.units["dimension"].iloc[unit], sort=True)
        text = features.from_text(judgments.items, judgments.item_row[unit])
        judges = features.from_judges(llm, unit)
        target = (llm_hard & ~human_hard).astype(float)
        return cls(
            hardness,
            unit,
            list(names),
            dimension,
            cluster[unit],
            human.weight[unit],
            llm_hard,
            target,
            text,
            judges,
        )

    def fit(self, rows: Bools | None = None) -> Predictor:
        """Fit the predictor to some of the rows, or to all."""
        train = np.ones(len(self.unit), bool) if rows is None else rows
        human, llm = self.hardness.fitted["human"], self.hardness.fitted["llm"]
        human_hardness, llm_hardness = (panel.by_unit[self.unit[train]] for panel in (human, llm))
        table, hard, easy = self.text.join(self.judges)[train], self.llm_hard[train], self.target[train] == 1
        learner = Learner(table, self.dimension[train], len(self.dimensions), self.weight[train], self.cluster[train])
        return Predictor(
            dimensions=self.dimensions,
            hard_from_text=learner.fit(list(self.text.columns), llm_hardness, hard, among=np.ones(len(hard), bool)),
            easy_from_text=learner.fit(list(self.text.columns), human_hardness, easy, among=hard),
            easy_with_judges=learner.fit(list(table.columns), human_hardness, easy, among=hard),
            least_judges=max(int(np.median(np.bincount(llm.ratings["unit"])[self.unit])) // 2, 2),
            panel=llm.fit.as_anchor(items=False),
            cut=(llm.cut() + 1e-6) / self.hardness.judgments.span.max(),
        )


def fit_predictor(hardness: Hardness, seed: int = 0) -> Predictor | None:
    """Fit the predictor, or give None where too few units have both panels' hardness."""
    examples = Examples.of(hardness, seed)
    return examples.fit() if examples else None
