"""Were the labels picked by a judge's verdict?"""

import numpy as np

from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding


def check(panel: Panel) -> Check:
    if not panel.picked:
        return Check("The data")
    (reference, name), first = next(iter(panel.picked.items()))
    labels = next(each for each in panel.labels if (each.reference, each.dimension) == (reference, name))
    if (name, first.judge) in panel.maps or first.scores[0] < first.scores[1]:
        verdict = "{:.3g} to {:.3g}".format(*first.scores)
    else:
        verdict = labels.outcome.decode(np.array(first.scores))[0]
    detail = (
        f"On {panel.title_of(name)}, {first.judge} gives {verdict} to {first.in_labels:.0%} of the labelled units and "
        f"{first.in_pool:.0%} of all, which a random sample would not do. So agreement, recall and precision "
        "weigh each label by the units that share its verdict."
    )
    if labels.outcome.is_ordered and not first.unseen:
        weighted, plain = (np.average(labels.truth, weights=weights) for weights in (labels.weight, None))
        what, spec = ("mean score", ".2f") if labels.outcome.is_graded else ("pass rate", ".0%")
        detail += f" The humans' {what} is then {weighted:{spec}}, and not {plain:{spec}}."
    detail += " If the labels were picked in another way, give each its `weight`, or audit the labelled items alone."
    titles = listing(dict.fromkeys(panel.title_of(name) for _, name in panel.picked), 4)
    return Check("The data", [Finding(f"The labels on {titles} are weighted by a judge's verdict.", detail, "warning")])
