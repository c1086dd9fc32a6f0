"""Were the labels picked by a judge's verdict?"""

from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding


def check(panel: Panel) -> Check:
    if not panel.picked:
        return Check("The data")
    (_, dimension), first = next(iter(panel.picked.items()))
    dimensions = listing(dict.fromkeys(name for _, name in panel.picked), 4)
    detail = (
        f"On {dimension}, {first.judge} gives one verdict to {first.in_labels:.0%} of the labelled units and "
        f"{first.in_pool:.0%} of all, which a random sample would not give. So agreement, recall and precision "
        "weigh each label by the units that share its verdict. If the labels were picked in another way, give each "
        "its `weight`, or audit the labelled items alone."
    )
    return Check(
        "The data", [Finding(f"The labels on {dimensions} are weighted by a judge's verdict.", detail, "warning")]
    )
