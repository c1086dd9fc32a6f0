"""On which criteria of a checklist does a judge do clearly worse than on the rest?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.audit.panel.checks.answer import choices
from judge_audit.audit.panel.checks.statuses import KEY, statuses
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.measure.excess import ErrorModel
from judge_audit.measure.slice_search import LEVEL, matters
from judge_audit.report import Block, Check, Details, Finding, Grid, count, readable
from judge_audit.report.words import records

_COLUMNS = [*KEY, "status", "units", "error_rate", "error_rate_elsewhere", "p_value"]


def check(panel: Panel) -> Check:
    table = panel.measured(exceptions)
    if not panel.criteria:
        return Check("The checklist", objects={"exceptions": table})
    findings = list(_findings(panel, table))
    return Check("The checklist", findings, tables={"exceptions": table}, evidence=lambda: _evidence(panel, table))


def exceptions(panel: Panel) -> pd.DataFrame:
    """Criteria that do not pass, and on which a judge errs more than on the rest. That is clear at 5% over all."""
    checklists = [labels for labels in panel.labels if panel.is_checklist(labels.dimension) and panel.judgments.judges]
    table = panel.for_each_dimension(_by_criterion, checklists)
    if table.empty:
        return pd.DataFrame(columns=_COLUMNS)
    is_clear = table["p_value"] < LEVEL / len(table)
    table = table[is_clear & matters(table["error_rate"].to_numpy(), table["error_rate_elsewhere"].to_numpy())]
    table = table.assign(dimension=table["criterion"]).merge(
        panel.measured(statuses)[[*KEY, "status", "needs", "units"]]
    )
    return table[(table["status"] != "pass") & (table["needs"] != "agreeing humans")].sort_values(
        "p_value", ignore_index=True
    )[_COLUMNS]


def _by_criterion(labels: HumanLabels) -> pd.DataFrame:
    criterion, names = pd.factorize(labels.judgments.units["dimension"].iloc[labels.unit].astype("str"))
    members = sparse.csc_array((np.ones(len(criterion)), (np.arange(len(criterion)), criterion)))
    tables = []
    for judge, errors in zip(labels.judgments.judges, labels.errors.T, strict=True):
        model = ErrorModel.of(errors, labels.stratum, labels.weight, labels.cluster)
        inside, outside = model.rates(members)
        figures = {"error_rate": inside, "error_rate_elsewhere": outside, "p_value": model.p_values(members)}
        tables.append(pd.DataFrame({"criterion": names, "judge": judge, **figures}))
    return pd.concat(tables, ignore_index=True).dropna()


def _findings(panel: Panel, table: pd.DataFrame) -> Iterator[Finding]:
    chosen = panel.measured(choices)
    for row in records(chosen[~chosen["dimension"].isin(panel.pooled.index) & (chosen["status"] != "not checked")]):
        its = table[table["dimension"].map(panel.pooled).eq(row.dimension) & (table["reference"] == row.reference)]
        own, others = its[its["judge"] == row.judge], its["judge"][its["judge"] != row.judge].unique()
        rest = f" exceptions.csv has those of {listing(others, 3)}." * bool(len(others))
        if len(own):
            rates = listing((f"{each.error_rate:.0%} on {each.dimension}" for each in records(own)), 5)
            detail = f"It errs on {rates}, against about {own['error_rate_elsewhere'].median():.0%} on the rest.{rest}"
            headline = f"{row.judge} does clearly worse on {count(len(own), 'criterion', 'criteria')}."
            yield Finding(headline, detail, "warning")
        else:
            yield Finding(f"No criterion is clearly worse than the rest for {row.judge}.", rest.strip())


def _evidence(panel: Panel, table: pd.DataFrame) -> Iterator[Block]:
    yield (
        "A checklist gets one verdict for each judge, from all its criteria together. An exception is a criterion that "
        "does not pass by itself, and on which the judge errs more than that criterion's mix of labels explains."
    )
    if len(table):
        formats = {"error rate": ".0%", "error rate elsewhere": ".0%"}
        yield Grid(
            readable(panel.shown(table).drop(columns="p_value")), "The exceptions, the clearest first.", formats, 20
        )
    every = panel.measured(statuses)
    checked = every[~every["dimension"].isin(panel.pooled) & (every["status"] != "not checked")]
    if len(checked):
        counts = pd.crosstab(checked["judge"], checked["status"]).reset_index()
        caption = "How many criteria have each status, of those with enough labels. findings.csv has each."
        yield Details("Each criterion by itself", [Grid(counts, caption)])
