"""`run_demo`."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from judge_audit.audit.panel import PanelAudit, audit_panel
from judge_audit.demo.pairs import simulate_pairs, simulate_responses
from judge_audit.demo.panel import OWN_SYSTEMS, simulate_panel
from judge_audit.report import Finding
from judge_audit.tables import write_files


@dataclass(frozen=True, eq=False)
class Demo:
    audit: PanelAudit
    steps: list[Finding]


def run_demo(out: str | os.PathLike[str] = "judge-audit-demo", *, seed: int = 0) -> Demo:
    """Run the whole loop on simulated data."""
    ratings, items = simulate_panel(seed=seed)
    pairs, verdicts = simulate_pairs(seed=seed)
    tables = {"ratings.csv": ratings, "items.jsonl": items, "pairs.jsonl": pairs, "verdicts.csv": verdicts}
    write_files(Path(out), tables | {"responses.csv": simulate_responses(seed=seed)})
    audit = dataclasses.replace(
        audit_panel(ratings, items, own_systems=OWN_SYSTEMS, seed=seed), simulated=True
    )
    audit.save(out)
    return Demo(audit, [])
