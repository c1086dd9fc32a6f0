"""Do shared items connect all of a panel's raters?"""

from collections.abc import Iterator

from judge_audit.audit.hardness.residual import NAMES
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding


def check(panel: Panel) -> Check:
    return Check("Raters", list(_findings(panel)))


def _findings(panel: Panel) -> Iterator[Finding]:
    for name, fitted in panel.hardness.fitted.items():
        if len(blocks := fitted.fit.blocks) > 1:
            headline = f"The {NAMES[name]} raters fall into {len(blocks)} disconnected blocks."
            detail = (
                f"No item links {listing([f'[{listing(block)}]' for block in blocks])}. Severities do not compare "
                "across blocks. To join them, have a rater from each score some of the same items."
            )
            yield Finding(headline, detail, "warning")
