"""The tables of each system's score in each dimension, and of the differences between systems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.estimates import Estimate, JointEstimate
from judge_audit.systems.comparison import PairedSystems, paired_systems
from judge_audit.systems.leaderboard import Leaderboard
from judge_audit.systems.means import BASES, BY_JUDGES, HumanMeans
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN, Pool
from judge_audit.systems.settling import Standard, Supply, needs


@dataclass(frozen=True)
class Scores:
    """Estimates on the raters' own scales."""

    means: HumanMeans
    standard: Standard
    board: Leaderboard | None = None
    """For pairs of named models: what their differences go by, since they may have met different opponents."""
    compare: Sequence[tuple[str, str]] = ()
    labels_only: bool = False
    """Whether a figure that rests on the judges alone is left blank."""

    @property
    def pool(self) -> Pool:
        return self.means.pool

    @cached_property
    def estimate(self) -> Estimate:
        """Each target, as a distance from the middle of its scale."""
        estimate = Estimate.joined(list(self._by_dimension.values()))
        return replace(estimate, value=np.where(self._is_shown, estimate.value, np.nan))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each target."""
        names, members, estimate = self.pool.targets.names, self.pool.targets.members, self.estimate
        span = names["span"].to_numpy()
        middle = names["low"].to_numpy() + span / 2
        anytime = self._anytime_tail(np.full(len(span), 1 - self.standard.level))
        table = names[["system", "dimension"]].assign(
            units=np.diff(members.indptr),
            labels=(abs(members).sign() @ self.means.humans.known).astype(int),
            **self._intervals(estimate, anytime, middle, span, 0.5),
            judges=middle + span * self.judged(members),
        )
        table["bias"] = (table["judges"] - table["estimate"]).mask(self._basis == BASES.index(BY_JUDGES))
        tail = anytime if self.standard.looks else np.full(len(span), (1 - self.standard.level) / 2)
        wanted = self.standard.half_width(span)
        is_met = np.ptp(np.clip(estimate.bounds(tail), -0.5, 0.5), axis=0) / 2 <= wanted
        needed = needs(estimate, tail, wanted, is_met, self._prompts, self.supply(self.means))
        return self._with_basis(table.assign(**needed), self._basis).assign(prompts=self._prompts)

    @cached_property
    def paired(self) -> list[PairedSystems]:
        return list(paired_systems(self.pool, self.compare))

    @cached_property
    def paired_gaps(self) -> tuple[Estimate, pd.DataFrame]:
        """The new system less the old for each of `paired`, and its sides as `difference_table` takes them."""
        gaps, sides = [], []
        for paired in self.paired:
            means, new, old = paired.restricted(self.means), np.array([paired.new]), np.array([paired.old])
            by_ratings = self.board is not None and not paired.is_paired  # they met different opponents
            gaps.append(self.board.differences(new, old) if self.board and by_ratings else paired.gap(means))
            judged = self._judged_rivals[[paired.new, paired.old]] if by_ratings else self.judged(paired.members)
            prompts = len(np.unique(self.pool.source[paired.units]))
            sides.append((paired.new, paired.old, judged[0] - judged[1], means.basis(paired.members).max(), prompts))
        table = pd.DataFrame(sides, columns=["first", "second", "judged", "basis", "prompts"])
        return self._where_shown(Estimate.joined(gaps), table), table

    @cached_property
    def differences(self) -> pd.DataFrame:
        """One row for every two systems in a dimension, the one ahead first. The orders hold all at once.

        Rated systems that were asked to be compared are so here too: on their shared prompts.
        """
        first, second = self.pool.targets.rivals
        judged = self._judged_rivals
        sides = pd.DataFrame({"first": first, "second": second, "judged": judged[first] - judged[second]})
        sides["basis"] = np.maximum(self._basis[first], self._basis[second])
        sides["prompts"] = np.maximum(self._prompts[first], self._prompts[second])
        gap = self._where_shown(self.gaps(first, second), sides)
        if self.compare and self.board is None:
            gap = Estimate.joined([gap, self.paired_gaps[0]])
            sides = pd.concat([sides, self.paired_gaps[1]], ignore_index=True)
            rivals = pd.DataFrame(np.sort(sides[["first", "second"]], axis=1), columns=["one", "other"])
            kept = rivals.drop_duplicates(keep="last").sort_values(["one", "other"]).index.to_numpy()
            gap, sides = gap.take(kept), sides.iloc[kept].reset_index(drop=True)
        behind = gap.value < 0
        sides.loc[behind, ["first", "second"]] = sides.loc[behind, ["second", "first"]].to_numpy()
        sides.loc[behind, "judged"] *= -1
        return self.difference_table(gap.negated(behind), sides, self.alphas(sides), self.supply(self.means))

    def alphas(self, sides: pd.DataFrame) -> Floats:
        """Each claim's share of the chance of any false one. Claims on the mean over dimensions share half of it."""
        on_mean = (self.pool.targets.names["dimension"] == MEAN).to_numpy()[sides["first"]].astype(int)
        claims = np.bincount(on_mean)
        alphas: Floats = (1 - self.standard.level) / (claims[on_mean] * np.count_nonzero(claims))
        return alphas

    def difference_table(self, gap: Estimate, sides: pd.DataFrame, alpha: Floats, supply: Supply) -> pd.DataFrame:
        """Rows for these gaps. `sides` has their `first` and `second` targets, `judged`, `basis` and `prompts`."""
        names = self.pool.targets.names
        one, other = (names.iloc[sides[side]].reset_index(drop=True) for side in ("first", "second"))
        span, anytime = one["span"].to_numpy(), self._anytime_tail(alpha)
        table = one[["dimension", "system"]].assign(
            other=other["system"], **self._intervals(gap, anytime, 0, span, 1), judges=span * sides["judged"].to_numpy()
        )
        tail, wanted = anytime if self.standard.looks else alpha / 2, self.standard.half_width(span)
        low, high = gap.bounds(tail)
        if self.board is not None:  # wins come whole, so an order needs about half a win to spare
            low, high = low - gap.rare[0], high + gap.rare[1]
        is_level = np.maximum(high, -low) <= wanted
        table["order"] = np.select([low > 1e-9, high < -1e-9, is_level], ["ahead", "behind", "level"], "open")
        size = np.abs(gap.value)
        is_met, prompts = (table["order"] != "open").to_numpy(), sides["prompts"].to_numpy()
        needed = needs(gap, tail, np.maximum(size, wanted - size), is_met, prompts, supply)
        table = self._with_basis(table.assign(**needed), sides["basis"].to_numpy())
        return table.assign(joint_low=span * low.clip(-1, 1), joint_high=span * high.clip(-1, 1))

    def ranks(self) -> pd.DataFrame:
        """For each target, the best and the worst place in its dimension that the settled orders leave it."""
        table, settled = self.table, self.differences[self.differences["order"] == "ahead"]
        targets = pd.MultiIndex.from_frame(table[["dimension", "system"]])
        beats, beaten = (
            settled.groupby(["dimension", side]).size().reindex(targets, fill_value=0).to_numpy()
            for side in ("system", "other")
        )
        systems = (table["system"] != ALL_SYSTEMS).groupby(table["dimension"]).transform("sum").to_numpy()
        return pd.DataFrame({"rank_low": 1 + beaten, "rank_high": systems - beats})

    def judged(self, members: sparse.csr_array) -> Floats:
        """The judges' own means, as distances from the middle of the scale."""
        panel = self.pool.panel
        return ratio(members @ np.nan_to_num(panel - 0.5), abs(members) @ ~np.isnan(panel))

    @staticmethod
    def supply(means: HumanMeans) -> Supply:
        """What there is to work with, on the units that the labels stand for."""
        sample, units = means.sample, means.wanted & means.pool.is_counted
        return Supply(
            sampled=int(np.sum((sample.weights > 1 + 1e-9) & ~means.by_judges & units)),
            unlabelled=int(np.sum(~means.humans.known & ~means.by_judges & units)),
            unanswered=int(np.sum((sample.unanswered > 0) & units)),
            error_variance=float(np.mean(sample.spread**2)),
            new_prompts=means.new_prompts,
        )

    def gaps(self, first: Ints, second: Ints) -> Estimate:
        """The differences between the pool's `rivals`."""
        if self.board is not None:
            return self.board.differences(first, second)
        parts = []
        for name, rows in self.pool.targets.by_dimension.items():
            own = (rows[0] <= first) & (first <= rows[-1])
            parts.append(self._by_dimension[name].differences(first[own] - rows[0], second[own] - rows[0]))
        return Estimate.joined(parts)

    def _where_shown(self, gap: Estimate, sides: pd.DataFrame) -> Estimate:
        is_shown = self._is_shown[sides["first"]] & self._is_shown[sides["second"]]
        return replace(gap, value=np.where(is_shown, gap.value, np.nan))

    @cached_property
    def _judged_rivals(self) -> Floats:
        """The judges' own figures, of the kind that differences are taken between."""
        return self.judged(self.pool.targets.members) if self.board is None else self.board.judged_win_rates

    @cached_property
    def _by_dimension(self) -> dict[str, JointEstimate]:
        targets = self.pool.targets
        return {name: self.means.of(targets.members[rows]) for name, rows in targets.by_dimension.items()}

    @cached_property
    def _basis(self) -> Ints:
        return self.means.basis(self.pool.targets.members)

    @cached_property
    def _is_shown(self) -> Bools:
        is_blank = self.labels_only & (self._basis == BASES.index(BY_JUDGES))
        is_shown: Bools = self.means.is_known(self.pool.targets.members) & ~is_blank
        return is_shown

    @cached_property
    def _prompts(self) -> Ints:
        """How many sources each target has units in."""
        pool = self.pool
        in_source = sparse.csr_array((np.ones(len(pool)), pool.source, np.arange(len(pool) + 1)))
        return np.diff(sparse.csr_array(abs(pool.targets.members) @ in_source).indptr)

    def _anytime_tail(self, alpha: Floats) -> Floats:
        pool = self.pool
        labels = int(np.count_nonzero(self.means.sample.weights))
        scores = max(len(pool.systems), 1) * len(pool.outcomes)
        return self.standard.anytime_tail(alpha, labels, scores, np.inf if self.means.new_prompts else len(pool))

    def _intervals(
        self, estimate: Estimate, anytime: Floats, middle: Floats | float, span: Floats, edge: float
    ) -> dict[str, Floats]:
        """The estimates and both kinds of interval, in points."""
        values = estimate.value, *estimate.bounds((1 - self.standard.level) / 2), *estimate.bounds(anytime)
        names = "estimate", "low", "high", "anytime_low", "anytime_high"
        columns = {name: middle + span * np.clip(v, -edge, edge) for name, v in zip(names, values, strict=True)}
        return columns | {"se": np.where(np.isnan(estimate.value), np.nan, span * estimate.se)}

    @staticmethod
    def _with_basis(table: pd.DataFrame, basis: Ints) -> pd.DataFrame:
        """The judges' own figure gives no ground for saying how many labels its correction would take."""
        table["basis"] = np.array(BASES)[basis]
        table.loc[table["basis"] == BY_JUDGES, "labels_needed"] = np.nan
        return table
