"""Coverage of the audit's 95% intervals, and how often it makes each claim, in percent. All data is simulated.

Give the number of runs a row, which is 400 by default, and then any words that a row must hold.
"""

import sys

from testbed import audits

DESIGNS = [
    (audits.on_a_scale, {"labels": 30}),
    (audits.on_a_scale, {"labels": 35, "aimed": 0.9}),
    (audits.on_a_scale, {"labels": 200, "aimed": 0.9}),
    (audits.on_a_scale, {"labels": 400, "aimed": 0.9}),
    (audits.picked_by_verdict, {}),
    (audits.against_noisy_humans, {"units": 300, "noise": 2.0}),
    (audits.against_noisy_humans, {"units": 1000, "noise": 1.6}),
    (audits.with_a_threshold, {"labels": 50}),
    (audits.with_a_threshold, {"labels": 200, "failures": 0.05, "gap": 3.0}),
    (audits.with_a_threshold, {"labels": 300, "per_source": 10}),
    (audits.in_classes, {"labels": 50}),
    (audits.in_classes, {"labels": 200, "copied": 0.95}),
    (audits.changed_judge, {"labels": 100}),
    (audits.changed_judge, {"labels": 500, "per_source": 10}),
    (audits.changed_judge, {"labels": 500, "caught": (0.65, 0.8)}),
    (audits.two_panels, {"humans": 2, "judges": 2}),
    (audits.two_panels, {"humans": 3, "judges": 6}),
    (audits.two_panels, {"humans": 3, "judges": 6, "apart": 1.0}),
    (audits.on_a_checklist, {"criteria": 200, "items": 30}),
    (audits.on_a_checklist, {"criteria": 20, "items": 60, "broken": 1}),
]

if __name__ == "__main__":
    runs, *words = sys.argv[1:] or ["400"]
    for trial, design in DESIGNS:
        if all(word in f"{trial.__name__} {design}" for word in words):
            found = audits.rates(trial, int(runs), **design)
            print(
                trial.__name__,
                design,
                ", ".join(f"{name} {100 * rate:.1f}" for name, rate in found.items()),
                flush=True,
            )
