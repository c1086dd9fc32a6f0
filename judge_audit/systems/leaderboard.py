"""Bradley–Terry ratings of the models in a pool of pairs, by what humans would say of every pair."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from judge_audit.measure.arrays import Floats, Ints, ratio, sums_by, variances_of_gaps
from judge_audit.measure.bradley_terry import Meetings
from judge_audit.measure.estimates import Estimate, JointEstimate
from judge_audit.systems.means import HumanMeans
from judge_audit.systems.pool import averaging

MEAN_RATING = 1000
POINTS = 400 / np.log(10)
"""Elo points in one unit of log-odds: a lead of 400 means odds of ten to one."""
_PRIOR_VARIANCE = 4.0
"""Of a model's strength. It counts only against the noise of sampled votes, which could send a strength to infinity."""
_SLIGHT = 1e-6
_MOST_NEXT = 10


@dataclass(frozen=True)
class Leaderboard:
    """The models are the pool's targets, in their order."""

    means: HumanMeans
    longer: Floats
    """For each pair, `response_a`'s length less `response_b`'s, over their sum."""
    at_equal_length: bool = False

    @classmethod
    def of(cls, means: HumanMeans, lengths: Floats, at_equal_length: bool = False) -> Self | None:
        """None where no pair is of two named models. `lengths` has a row for each side."""
        if not (np.diff(means.pool.sides.indptr) == 2).any():
            return None
        length_a, length_b = lengths
        return cls(means, np.nan_to_num(ratio(length_a - length_b, length_a + length_b)), at_equal_length)

    @cached_property
    def models(self) -> list[str]:
        return list(self.means.pool.targets.names["system"])

    @cached_property
    def ratings(self) -> Estimate:
        """Each model's strength in log-odds and, last, what being longer is worth."""
        return replace(self._residuals.combined(self._sensitivity), value=self._parameters)

    def differences(self, first: Ints, second: Ints) -> Estimate:
        """The gaps in win rate against all the other models, which the ratings imply. NaN where nothing links two."""
        chance = self._beats(self._parameters)
        slope = np.nan_to_num(chance * (1 - chance)) * self._opponents
        gradient = np.diag(slope.sum(axis=1)) - slope
        rates = replace(self._residuals.combined(gradient @ self._sensitivity[:-1]), value=self._win_rates(chance))
        gaps = rates.differences(first, second)
        return replace(gaps, value=np.where(self.league[first] == self.league[second], gaps.value, np.nan))

    @cached_property
    def judged_strengths(self) -> Floats:
        """The strengths by the judges alone, with NaN for a model that they never judged."""
        panel, meetings = self.means.pool.panel[self._battles], self._meetings
        judged = replace(meetings, first_wins=np.nan_to_num(panel), weight=meetings.weight * ~np.isnan(panel))
        strengths = self._fit(judged, 0.0)
        return np.where(np.append(self._by_model(judged.weight) > 0, True), strengths, np.nan)

    @cached_property
    def judged_win_rates(self) -> Floats:
        rates = self._win_rates(self._beats(self.judged_strengths))
        return np.where(np.isnan(self.judged_strengths[:-1]), np.nan, rates)

    @cached_property
    def league(self) -> Ints:
        """A number for each set of models that battles link. Ratings compare only within one."""
        return connected_components(self._counts, directed=False)[1]

    def win_matrix(self) -> pd.DataFrame:
        """A row for each model and each opponent that it met."""
        sample, battles, meetings = self.means.sample, self._battles, self._meetings
        known = ~np.isnan(sample.labels[battles])
        best_guess = np.where(known, sample.labels[battles], sample.predictions[battles])
        if self.means.by_judges.all():
            best_guess = sample.labels[battles]
        model, opponent = np.nonzero(self._counts + self._counts.T)

        def mean(values: Floats) -> Floats:
            weight = meetings.weight * ~np.isnan(values)
            leads, weights = self._between(weight * np.nan_to_num(values)), self._between(weight)
            return 0.5 + ratio(leads - leads.T, weights + weights.T)[model, opponent]

        labels = self._between(self.means.humans.known[battles] * 1.0)
        names = np.array(self.models, object)
        columns = {
            "system": names[model],
            "other": names[opponent],
            "pairs": (self._counts + self._counts.T)[model, opponent].astype(int),
            "labels": (labels + labels.T)[model, opponent].astype(int),
            "win_rate": mean(best_guess).clip(0, 1),
            "judges": mean(self.means.pool.panel[battles] - 0.5),
            "by_ratings": self._beats(self._parameters)[model, opponent],
        }
        return pd.DataFrame(columns)

    def next_pairs(self, first: Ints, second: Ints) -> pd.DataFrame:
        """The meetings that would most narrow the gaps between these models, whose order is open.

        They are chosen one at a time, each as though it then got as many battles as a typical meeting has.
        """
        size, counts = len(self.models), self._counts + self._counts.T
        chance = special.expit(self._parameters[:-1, None] - self._parameters[:-1])
        gained = chance * (1 - chance) * np.median(counts[counts > 0])
        covariance = np.linalg.inv(self._information[:-1, :-1] + np.eye(size) / 100)
        urgency = np.zeros((size, size))
        urgency[first, second] = urgency[second, first] = 1
        chosen = np.tril(np.ones((size, size), bool))
        rows = []
        for _ in range(min(_MOST_NEXT, len(first))):
            weights = np.nan_to_num(ratio(urgency, variances_of_gaps(covariance)))
            pull = covariance @ (np.diag(weights.sum(axis=1)) - weights) @ covariance
            gain = np.where(chosen, -1, variances_of_gaps(pull) * gained / (1 + gained * variances_of_gaps(covariance)))
            one, other = np.unravel_index(gain.argmax(), gain.shape)
            rows.append((self.models[one], self.models[other], int(counts[one, other])))
            change = covariance[one] - covariance[other]
            covariance = covariance - np.outer(change, change) / (1 / gained[one, other] + change[one] - change[other])
            chosen[one, other] = True
        return pd.DataFrame(rows, columns=["model_a", "model_b", "pairs"])

    @cached_property
    def _battles(self) -> Ints:
        """The pairs that are of two different, named models."""
        return np.flatnonzero(np.diff(self.means.pool.sides.indptr) == 2)

    @cached_property
    def _sides(self) -> sparse.csr_array:
        """Battles × models."""
        pool = self.means.pool
        return sparse.csr_array(pool.sides[self._battles][:, pd.Index(pool.systems).get_indexer(pd.Index(self.models))])

    @cached_property
    def _meetings(self) -> Meetings:
        sides, weight = self._sides, self.means.pool.weight[self._battles]
        return Meetings(
            first=sides.indices[sides.data > 0],
            second=sides.indices[sides.data < 0],
            first_wins=self.means.corrected[self._battles] + 0.5,
            weight=weight / weight.mean(),
            models=len(self.models),
            advantage=self.longer[self._battles] * self.at_equal_length,
        )

    @cached_property
    def _counts(self) -> Floats:
        return self._between(np.ones(len(self._battles)))

    @cached_property
    def _parameters(self) -> Floats:
        sample, meetings = self.means.sample, self._meetings
        noise = (sample.weights * (sample.weights - 1) * sample.spread**2)[self._battles].clip(0)
        noise *= ~self.means.by_judges[self._battles]
        share = np.nan_to_num(ratio(self._by_model(meetings.weight**2 * noise), self._by_model(meetings.weight) / 4))
        return self._fit(meetings, np.append(share, share.mean()) / _PRIOR_VARIANCE)

    def _fit(self, meetings: Meetings, ridge: Floats | float) -> Floats:
        """The parameters, with each league's strengths about 0."""
        ridge = ridge + np.append(np.full(meetings.models, _SLIGHT), 0.01)
        merged = meetings.merged()
        ties = self._ties_for_the_unbeaten(merged)
        parameters = _together(merged, ties).fit(ridge)
        if self.at_equal_length:
            parameters = _together(meetings, ties).fit(ridge, parameters)
        parameters[:-1] -= ratio(sums_by(self.league, parameters[:-1]), np.bincount(self.league))[self.league]
        return parameters

    def _ties_for_the_unbeaten(self, merged: Meetings) -> Meetings:
        """Ratings are infinite where some models never lost to the rest. Then each model gets about one tie more."""
        size, met = merged.models, merged.weight > 0
        took_points = np.zeros((size, size), bool)
        took_points[merged.first[met & (merged.first_wins > 0)], merged.second[met & (merged.first_wins > 0)]] = True
        took_points[merged.second[met & (merged.first_wins < 1)], merged.first[met & (merged.first_wins < 1)]] = True
        is_finite = connected_components(took_points, connection="strong")[0] == connected_components(took_points)[0]
        meetings = np.bincount(np.append(merged.first, merged.second), minlength=size)
        weight = met * (not is_finite) / np.minimum(meetings[merged.first], meetings[merged.second])
        return replace(merged, first_wins=np.full(len(met), 0.5), weight=weight)

    @cached_property
    def _chance(self) -> Floats:
        chance: Floats = special.expit(self._meetings.log_odds(self._parameters))
        return chance

    @cached_property
    def _information(self) -> Floats:
        return self._meetings.information(self._chance)

    @cached_property
    def _slopes(self) -> sparse.csr_array:
        """Parameters × the pool's units: the weighted part of each parameter in each battle's log-odds."""
        meetings = self._meetings
        parts = sparse.hstack([self._sides, sparse.csr_array(meetings.advantage[:, None])])
        slopes = sparse.csr_array(parts.T * meetings.weight)
        return sparse.csr_array(
            (slopes.data, self._battles[slopes.indices], slopes.indptr), (meetings.models + 1, len(self.means.pool))
        )

    @cached_property
    def _residuals(self) -> JointEstimate:
        """For each parameter, the mean residual that the fit sets to 0. Its error is what moves the fit."""
        fitted = np.zeros(len(self.means.pool))
        fitted[self._battles] = self._chance - 0.5
        return self.means.of(averaging(self._slopes), fitted)

    @cached_property
    def _sensitivity(self) -> Floats:
        """How far each parameter moves with each mean residual. With those errors it makes the sandwich estimate."""
        information = self._information + np.diag(np.append(np.zeros(len(self.models)), 0.01))
        sensitivity: Floats = np.linalg.pinv(information, hermitian=True, rtol=1e-11) * abs(self._slopes).sum(axis=1)
        return sensitivity

    @cached_property
    def _opponents(self) -> Floats:
        """Models × models: each opponent's share of a model's field."""
        linked = (self.league[:, None] == self.league) & ~np.eye(len(self.models), dtype=bool)
        return np.nan_to_num(ratio(linked, linked.sum(axis=1, keepdims=True)))

    @staticmethod
    def _beats(parameters: Floats) -> Floats:
        chance: Floats = special.expit(parameters[:-1, None] - parameters[:-1])
        return chance

    def _win_rates(self, chance: Floats) -> Floats:
        rates: Floats = (np.nan_to_num(chance, nan=0.5) * self._opponents).sum(axis=1)
        return rates

    def _by_model(self, values: Floats) -> Floats:
        totals: Floats = values @ abs(self._sides)
        return totals

    def _between(self, values: Floats) -> Floats:
        """`model_a` × `model_b`: the sums of the battles' values."""
        meetings, size = self._meetings, len(self.models)
        return sums_by(meetings.first * np.intp(size) + meetings.second, values, size**2).reshape(size, size)


def _together(one: Meetings, other: Meetings) -> Meetings:
    first, second, wins, weight, advantage = (
        np.append(getattr(one, name), getattr(other, name))
        for name in ("first", "second", "first_wins", "weight", "advantage")
    )
    return Meetings(first, second, wins, weight, one.models, advantage)
