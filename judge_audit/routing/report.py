"""The result of evaluating a router, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from judge_audit.errors import option
from judge_audit.report import Analysis, Finding, Grid, Plot, Section, count, named, with_interval
from judge_audit.report.notes import unmatched_labels, weighted_labels
from judge_audit.routing.frozen import Expert
from judge_audit.routing.router import Router
from judge_audit.tables.sheet import quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROUTER = "router"
BEST = "best expert on dev"
_FEW = 10
_MUCH_DEARER = 1.5


def equally_priced(experts: Sequence[Expert]) -> bool:
    """Whether a call costs the same for all, so that cost says nothing of strength."""
    return len({each.price for each in experts}) == 1 and not any(each.metered for each in experts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RouterEvaluation(Analysis):
    """A router beside its baselines. Accuracy leaves out human ties, and scores no verdict as a half."""

    KIND = "router-evaluation"
    TITLE = "Router evaluation"

    router: Router
    methods: pd.DataFrame
    """Accuracy, calls and cost of each method. Here the router decides every pair, whatever its bound."""
    selective: pd.DataFrame
    """Coverage, error, strict disagreement, calls and cost of the router as frozen."""
    decisions: pd.DataFrame
    frontier: pd.DataFrame
    risk_coverage: pd.DataFrame
    calibration: pd.DataFrame
    sources: int
    shared_prompts: int
    """Pairs that were scored though a dev pair has their prompt, since several sources here have it too."""
    from_dev_sources: int
    """Labelled pairs that were left out, since a dev pair has a prompt that is their source's own."""
    unjudged: Sequence[str]
    """Labelled pairs that were left out for having no verdicts."""
    lacking_evidence: int
    """Pairs on which an expert that was asked gave less than its usual answers."""
    weighted: bool

    def subtitle(self) -> str:
        pairs = count(len(self.decisions), "unseen pair")
        return f"Router {self.router.fingerprint} on {pairs} from {count(self.sources, 'source')}"

    def findings(self) -> Sequence[Finding]:
        unmatched = [unmatched_labels(len(self.unjudged), "pair", list(map(quoted, self.unjudged[:3])))]
        return [
            *(unmatched if self.unjudged else ()),
            *named("certificate", self._bound()),
            *named("accuracy", self._accuracy()),
            *named("cost", self._cost()),
            *self._cautions(),
        ]

    def headline(self) -> Grid:
        methods = self._distinct()
        accuracy = methods[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy()
        leads = 100 * methods[["router_lead", "router_lead_low", "router_lead_high"]].to_numpy()
        table = {
            "method": methods["method"],
            "asks": methods["asks"],
            "accuracy": [with_interval(mean, low, high, ".1%") for mean, low, high in accuracy],
            "router's lead, points": [
                "–",
                *(with_interval(mean, low, high, "+.1f") for mean, low, high in leads[1:]),
            ],
            "calls a pair": methods["calls"],
            "cost a pair": methods["cost"],
        }
        caption = "Every method decides every pair. Intervals are 95%, paired, and resample whole sources."
        for name, same in zip(methods["method"], methods["same"], strict=True):
            caption += f" The row “{name}” is also {same}." if same else ""
        return Grid(pd.DataFrame(table), caption, {"calls a pair": ".1f", "cost a pair": ".3g"})

    def sections(self) -> Sequence[Section]:
        from judge_audit.report import plots

        rivals, bands = self._distinct()[1:], self.calibration[self.calibration["pairs"] >= _FEW]
        leads = (
            100 * rivals["router_lead"],
            100 * rivals["router_lead_low"],
            100 * rivals["router_lead_high"],
        )
        lead = plots.intervals(
            list(rivals["method"]),
            {"lead": leads},
            "Right of the dashed line, the router is ahead.",
            x="the router's lead in accuracy, points",
            marks=[0],
        )
        calibration = plots.lines(
            {ROUTER: (100 * bands["confidence"], 100 * bands["won"]), "ideal": ([50, 100], [50, 100])},
            f"Calibration, in bands of at least {_FEW} pairs. A human tie counts as half a win.",
            x="stated confidence, %",
            y="the named response won, %",
            narrow=True,
        )
        return [
            Section("Against the baselines", [lead, self._frontier_plot()]),
            Section("When it can be trusted", [self._risk_plot(), calibration]),
            Section("The frozen router", [*self.router.findings(), self.router.headline()]),
        ]

    def figures(self) -> Mapping[str, Any]:
        tables = (
            "methods",
            "selective",
            "frontier",
            "risk_coverage",
            "calibration",
            "sources",
            "shared_prompts",
            "from_dev_sources",
        )
        about = {
            "router": self.router.fingerprint,
            "head": self.router.head,
            "certificate": self.router.certificate,
        }
        return {**about, "pairs": len(self.decisions), **{name: getattr(self, name) for name in tables}}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {f"{name}.csv": getattr(self, name) for name in ("methods", "decisions", "frontier", "risk_coverage")}

    def _method(self, name: str) -> Any:
        return self.methods.set_index("method").loc[name]

    def _distinct(self) -> pd.DataFrame:
        """The methods, with baselines that ask one expert in the same way as one row. `same` names the others."""
        methods = self.methods.sort_values("method", key=lambda names: names != BEST, kind="stable")
        alike = methods.groupby([methods["method"] == ROUTER, "asks", "calls", "accuracy"], dropna=False)["method"]
        same = alike.transform(lambda names: ", ".join(f"“{name}”" for name in names.iloc[1:]))
        return methods.assign(same=same)[alike.cumcount() == 0].sort_index()

    def _bound(self) -> Iterator[Finding]:
        if (certificate := self.router.certificate) is None:
            return
        coverage, error, strict, _, cost = self.selective[["estimate", "low", "high"]].to_numpy()
        if not coverage[0]:
            why = "No pair reached its threshold." if certificate.passed else "Its bound was never certified."
            yield Finding(
                "The router abstains on every pair.", f"{why} The rest of this report lifts the bound.", "bad"
            )
            return
        bound = f"its certified {certificate.max_error * 100:g}%"
        detail = (
            f"Error is {with_interval(error[0], error[1], error[2], '.1%')}. Strict disagreement, which also "
            f"counts ties, is {strict[0]:.1%}. Holding the bound, a pair here costs {cost[0]:.3g}."
        )
        done = f"It decides {coverage[0]:.0%} of pairs with {error[0]:.1%} error"
        if error[1] > certificate.max_error:
            advice = "These pairs differ from the dev pairs: fit it again on labels like them."
            yield Finding(f"{done}, which breaks {bound}.", f"{detail} {advice}", "bad")
        elif error[0] > certificate.max_error:
            yield Finding(f"{done}: above {bound}, but within chance.", detail, "warning")
        else:
            yield Finding(f"{done}, within {bound}.", detail, "good")

    def _accuracy(self) -> Finding:
        own, best = self._method(ROUTER), self._method(BEST)
        if pd.isna(own.accuracy):
            return Finding("Humans tied every pair, so accuracy cannot be measured.", tone="warning")
        lead = with_interval(100 * best.router_lead, 100 * best.router_lead_low, 100 * best.router_lead_high, "+.1f")
        detail = f"That expert is {best.asks}, at {best.accuracy:.1%}. The router's lead is {lead} points."
        right = f"Deciding every pair, it is right on {own.accuracy:.1%}"
        if best.router_lead_low > 0:
            return Finding(f"{right}, ahead of the best expert on dev.", detail, "good")
        dearer = own.cost >= _MUCH_DEARER * best.cost > 0
        behind = f"{right}, behind the best expert on dev" + (
            f" at {_share(own.cost, best.cost)} its cost." if dearer else "."
        )
        if best.router_lead_high < 0:
            return Finding(behind, f"{detail} That gap is beyond noise. {self._remedy(own.cost < best.cost)}", "bad")
        if best.router_lead < 0 and dearer:
            noise = "That gap is within noise, but nothing here shows that the extra calls pay."
            return Finding(behind, f"{detail} {noise} {self._remedy(cheaper=False)}", "warning")
        return Finding(f"{right}. These pairs cannot tell it from the best expert on dev.", detail)

    def _remedy(self, cheaper: bool) -> str:
        if cheaper:
            return (
                f"It also costs less. For more accuracy, fit again with a lower {option('tolerance')} "
                f"or a higher {option('budget')}."
            )
        return (
            f"Fit again with {option('head', 'single')} to ask one expert, "
            f"with {option('tolerance', 0.01)} to stop sooner, or on more labels."
            + (" A new certificate needs new labels." if self.router.certificate else "")
        )

    def _cost(self) -> Finding:
        own, strongest, vote = (self._method(name) for name in (ROUTER, "strongest only", "vote"))
        share = f"{_share(own.cost, strongest.cost)} the strongest expert's cost" if strongest.cost else "no cost"
        detail = (
            f"A pair costs {own.cost:.3g}, against {strongest.cost:.3g} for {strongest.asks} and "
            f"{vote.cost:.3g} for asking everyone."
        )
        if len(experts := self.router.frozen.experts) > 1 and equally_priced(experts):
            detail += " All calls cost the same, so the strongest is taken to be the best on dev."
        if self.router.certified_error:
            detail += " These costs are with the bound lifted: holding it takes more evidence a pair."
        return Finding(f"Deciding every pair takes {own.calls:.1f} calls a pair, at {share}.", detail)

    def _cautions(self) -> Iterator[Finding]:
        if self.from_dev_sources:
            headline = f"Left out {count(self.from_dev_sources, 'pair')} from sources that the router was fitted on."
            yield Finding(
                headline, "They would flatter it. Split dev from test by source_id.", "warning", "dev_sources"
            )
        if self.shared_prompts:
            headline = f"The dev pairs hold the prompt of {count(self.shared_prompts, 'pair')} here."
            detail = "They were scored, as source_id calls them unrelated. If they are not, that flatters the router."
            yield Finding(headline, detail, "warning", "shared_prompts")
        if self.lacking_evidence:
            headline = f"Evidence was missing on {count(self.lacking_evidence, 'pair')}."
            detail = "A judge failed, or has no recorded verdict. See decisions.csv."
            yield Finding(headline, detail, "warning", "failures")
        if self.weighted:
            yield weighted_labels()

    def _frontier_plot(self) -> Plot:
        from matplotlib.ticker import LogLocator

        from judge_audit.report import plots

        methods, frontier = self._distinct().dropna(subset="accuracy"), self.frontier
        costs = pd.concat([methods["cost"], frontier["cost"]])
        logarithmic = costs.max() > 10 * costs.min() > 0

        def paint(axes: "Axes") -> None:
            if logarithmic:
                axes.set_xscale("log", subs=[])
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if costs.max() < 1e3 * costs.min() else (1,)))
                axes.xaxis.set_major_formatter("{x:g}")
            axes.plot(frontier["cost"], 100 * frontier["accuracy"], color=plots.GREY, zorder=1)
            for index, (cost, accuracy) in enumerate(zip(methods["cost"], methods["accuracy"], strict=True)):
                style: dict[str, Any] = {"color": plots.color(index), "markersize": 8, "label": "method"}
                axes.plot(
                    cost, 100 * accuracy, "os^Dv<>"[index], fillstyle="none" if index else "full", mew=1.6, **style
                )
            axes.margins(0.05, 0.15)

        caption = "Cost against accuracy. The line is the router's experts, stopping sooner or later."
        x = "cost a pair, on a logarithmic scale" if logarithmic else "cost a pair"
        return plots.draw(paint, caption, x=x, y="accuracy, %", legend=list(methods["method"]))

    def _risk_plot(self) -> Plot:
        from judge_audit.report import plots

        curves = dict(list(self.risk_coverage.groupby("method", sort=False)))
        series = {str(name): (100 * rows["coverage"], 100 * rows["error"]) for name, rows in curves.items()}
        if bound := self.router.certified_error:
            series["certified bound"] = (pd.Series([0, 100]), pd.Series([100 * bound] * 2))
        caption = "Risk against coverage: the error among the surest pairs, as more are decided."
        return plots.lines(series, caption, x="pairs decided, %", y="error, %", narrow=True)


def _share(cost: float, other: float) -> str:
    """One cost in terms of another.

    >>> _share(1, 4), _share(9.6, 2)
    ('25% of', '4.8 times')
    """
    return f"{cost / other:.1f} times" if cost >= _MUCH_DEARER * other else f"{cost / other:.0%} of"
