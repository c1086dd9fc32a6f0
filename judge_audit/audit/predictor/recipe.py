"""The classifier of Cong et al.: class-balanced logistic regression on TF-IDF and counts. It is a baseline."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.audit.predictor.features import texts
from judge_audit.audit.predictor.training import Examples
from judge_audit.measure.arrays import Bools, Floats, combine, sums_by
from judge_audit.measure.text import tokens
from judge_audit.scoring import fit_logistic

_NEGATION = re.compile(r"\b(?:no|not|never|none|nor|neither|without|cannot)\b|n't", re.IGNORECASE)
_MOST_WORDS = 5000
COUNTS = ("length", "source length", "compression", "sentences", "digits", "negations")


class PublishedRecipe:
    """The recipe on a set of examples. Vocabulary, IDF and scaling come from each training fold alone."""

    def __init__(self, examples: Examples) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        judgments = examples.judgments
        self.examples = examples
        self.item, first = combine(judgments.item_row[examples.unit])
        items = judgments.items.iloc[judgments.item_row[examples.unit[first]]]
        outputs = texts(items, "output")
        counts = examples.text.iloc[first][list(COUNTS[:4])].apply(np.exp).reset_index(drop=True)
        counts["digits"] = [sum(map(str.isdigit, output)) for output in outputs]
        counts["negations"] = [len(_NEGATION.findall(output)) for output in outputs]
        self.counts = counts.fillna(0)
        counter = CountVectorizer(analyzer=lambda text: [word for word in tokens(text) if word.isalnum()] or [""])
        self.words = sparse.csr_array(counter.fit_transform(outputs), dtype=float)

    def held_out(
        self,
        folds: Iterable[tuple[Bools, Bools]],
        *,
        words: bool = True,
        counts: Iterable[str] = COUNTS,
        each: bool = False,
    ) -> Floats:
        """Each unit's log-odds from the fold that leaves it out. `each` fits a model per dimension."""
        dimension = self.examples.dimension if each else np.zeros(len(self.item), int)
        scores = np.zeros(len(self.item))
        for train, test in folds:
            x = self._design(train, words, list(counts))
            for index in np.unique(dimension):
                rows = dimension == index
                slopes, intercept = self._fit(x, train & rows)
                scores[test & rows] = (x @ slopes + intercept)[self.item[test & rows]]
        return scores

    def shap_values(self, rows: Bools) -> pd.DataFrame:
        """For a model of these rows: each count's contribution, and that of all words together."""
        x = self._design(rows, True, list(COUNTS))
        slopes, size = self._fit(x, rows)[0], len(COUNTS)
        table = pd.DataFrame(x[:, :size].toarray() * slopes[:size], columns=COUNTS)
        table = table.assign(words=x[:, size:] @ slopes[size:]).iloc[self.item[rows]]
        return table - table.mean()

    def _design(self, train: Bools, words: bool, counts: list[str]) -> sparse.csr_array:
        from sklearn.feature_extraction.text import TfidfTransformer

        seen = np.unique(self.item[train])
        values = self.counts[counts].to_numpy()
        parts = [sparse.csr_array((values - values[seen].mean(0)) / (values[seen].std(0) + 1e-9))]
        if words:
            documents = (self.words[seen] > 0).sum(0)
            kept = np.argsort(-documents, kind="stable")[: max(min((documents > 1).sum(), _MOST_WORDS), 1)]
            vocabulary = self.words[:, kept]
            parts.append(TfidfTransformer().fit(vocabulary[seen]).transform(vocabulary))
        return sparse.csr_array(sparse.hstack(parts, format="csr"))

    def _fit(self, x: sparse.csr_array, rows: Bools) -> tuple[Floats, float]:
        """An item's units share its features, so they enter as one weighted row per class."""
        target = self.examples.target[rows].astype(int)
        if len(np.unique(target)) < 2:
            return np.zeros(x.shape[1]), 0.0
        weight = self.examples.weight[rows]
        weight = weight * (len(weight) / 2 / sums_by(target, weight))[target]
        cell, first = combine(self.item[rows], target)
        ones = sparse.csr_array(np.ones((len(first), 1)))
        with_intercept = sparse.hstack([ones, x[self.item[rows][first]]], format="csr")
        penalty = np.r_[0, np.ones(x.shape[1])]
        coefficients = fit_logistic(with_intercept, target[first].astype(float), sums_by(cell, weight), penalty)
        return coefficients[1:], float(coefficients[0])
