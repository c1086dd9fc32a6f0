"""Which protocol suits each backbone?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.pairs.checks.accuracy import accuracy
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.report import Block, Check, Finding, Grid


def check(compared: Comparisons) -> Check:
    table = compared.measured(accuracy)
    return Check("Protocols", list(_findings(table)), evidence=lambda: _evidence(table))


def _findings(table: pd.DataFrame) -> Iterator[Finding]:
    judges = table[table["labelled"] >= LEAST_UNITS]
    judges = judges[judges.duplicated("backbone", keep=False)]
    if judges.empty:
        return
    best = judges.drop_duplicates("backbone")
    detail = f"The most accurate is {listing(best['protocol'] + ' for ' + best['backbone'], 6)}."
    # A protocol is safe when it is tied for best on every backbone that ran it.
    runs = judges.groupby("protocol")["best_protocol"].agg(["all", "size"])
    safe = runs.index[runs["all"] & (runs["size"] == len(best))]
    if len(safe):
        where = "every backbone" if len(best) > 1 else best["backbone"].iloc[0]
        yield Finding(f"Best or tied for best on {where}: {listing(safe)}.", detail)
    elif (runs["size"] == len(best)).sum() > 1:
        yield Finding("The best protocol depends on the backbone.", f"{detail} A router can choose for you.")
    else:
        yield Finding("The backbones share too few protocols to compare them.", detail)


def _evidence(table: pd.DataFrame) -> Iterator[Block]:
    judges = table.dropna(subset="accuracy")
    if judges["backbone"].duplicated().any():
        judges = judges.assign(
            cell=judges["accuracy"].map("{:.1%}".format) + judges["best_protocol"].map({True: " ★", False: ""})
        )
        cells = judges.pivot(index="protocol", columns="backbone", values="cell")[judges["backbone"].unique()]
        yield Grid(
            cells.reset_index(allow_duplicates=True),
            "Accuracy. A star marks the protocols that are tied for a backbone's best.",
        )
