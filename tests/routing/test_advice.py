"""What fitting and evaluating tell the user, and what they say to do."""

import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.routing.trial import BEST
from testbed.simulated_pairs import PRICES, panel, suited_to

ONE_GOOD = {"good": 0.2} | {f"junk{number}": 30 for number in range(12)}


def said(result):
    return " ".join(f"{each.headline} {each.detail}" for each in result.findings())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_where_only_a_poor_vote_was_tried_it_asks_for_labels_that_do_certify(seed):
    pairs, verdicts = panel(400, seed, ONE_GOOD)
    short = ja.fit_router(verdicts, pairs=pairs[:60], max_error=0.1)
    needed = short.certificate.labels_needed
    assert (short.head, short.certified_error) == ("vote", None)
    assert 90 <= needed <= 400 and f"About {needed} in all" in said(short)
    assert ja.fit_router(verdicts, pairs=pairs[:needed], max_error=0.1).certificate.passed


@pytest.mark.parametrize(
    ("size", "head", "advice"), [(60, None, "label that many first"), (300, "vote", "Leave out `head")]
)
def test_labels_are_never_called_useless_before_weights_were_tried(size, head, advice):
    pairs, verdicts = panel(size, misleading=0.5)
    text = said(ja.fit_router(verdicts, pairs=pairs, max_error=0.1, head=head))
    assert advice in text and "do not show that more would pass" not in text


def test_a_head_is_honoured_or_said_to_be_overridden(dev):
    pairs, verdicts = dev
    short, enough = (ja.fit_router(verdicts, pairs=pairs[:size], max_error=0.1, head="single") for size in (60, 90))
    assert short.head == "vote" and "`head='single'` was overridden" in said(short) and "about 90 labels" in said(short)
    assert enough.head == "single" and "overridden" not in said(enough)
    assert "overridden" not in said(ja.fit_router(verdicts, pairs=pairs[:60], max_error=0.1, head="vote"))


def test_an_equal_vote_shows_equal_weights(dev):
    router = ja.fit_router(dev[1], pairs=dev[0], head="vote")
    assert "equal vote" in said(router) and router.headline().frame["weight"].tolist() == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("head", ["stacking", "reliability", "reference"])
def test_each_head_is_chosen_where_it_suits(head):
    pairs, verdicts = suited_to(head, 400)
    assert ja.fit_router(verdicts, pairs=pairs).head == head


def test_a_reference_head_whose_experts_seldom_answer_is_refused(dev):
    pairs, verdicts = dev
    checks = verdicts[:20].assign(protocol="reference", score_a=1.0, score_b=0.0)
    with pytest.raises(ja.InputError, match="answered too seldom"):
        ja.fit_router(pd.concat([verdicts, checks]), pairs=pairs[:60], max_error=0.1, head="reference")


def test_it_says_why_stacking_is_kept_just_where_another_head_scores_higher():
    routers = [ja.fit_router(verdicts, pairs=pairs) for pairs, verdicts in (panel(100, seed) for seed in range(10))]
    stacks = [(each.frozen.dev.head_accuracy, said(each)) for each in routers if each.head == "stacking"]
    outscored = [max(scores.values()) > scores["stacking"] for scores, _ in stacks]
    assert ["displaces stacking" in text for _, text in stacks] == outscored
    assert set(outscored) == {True, False}


@pytest.mark.parametrize(("size", "tone", "gap"), [(25, "warning", "within noise"), (2000, "bad", "beyond noise")])
def test_a_dear_router_that_trails_the_best_expert_gets_advice(size, tone, gap):
    noise = {"good": 0.3, "poor": 2, "worse": 2, "worst": 2}
    (pairs, verdicts), unseen = panel(200, 1, noise), panel(2000, 2, noise)
    router = ja.fit_router(verdicts, pairs=pairs, head="vote")
    finding = ja.evaluate_router(router, unseen[0][:size], unseen[1]).findings()[0]
    assert finding.tone == tone and "times its cost" in finding.headline
    assert gap in finding.detail and "`head='single'`" in finding.detail


def test_without_prices_the_strongest_is_the_best_on_dev_and_equal_rows_merge(dev, unseen):
    dev_verdicts, verdicts = (each[1].query("backbone != 'large' or order == 'ab'") for each in (dev, unseen))
    found = ja.evaluate_router(ja.fit_router(dev_verdicts, pairs=dev[0]), unseen[0], verdicts)
    assert found.methods.set_index("method")["asks"]["strongest only"] == "large (direct)"
    assert "strongest is taken to be the best on dev" in said(found)
    assert list(found.headline().frame["method"]) == ["router", BEST, "vote"]
    assert "“strongest only”" in found.headline().caption


def test_each_cost_of_a_certified_router_says_what_it_is_of(dev, unseen):
    router = ja.fit_router(dev[1], pairs=dev[0], prices=PRICES, max_error=0.08)
    found = ja.evaluate_router(router, *unseen)
    assert f"A pair costs {found.decisions['cost'].mean():.3g}" in said(found)
    assert f"at {found.decisions['cost'].mean() / 40:.0%} of the strongest expert's cost" in said(found)
    assert "With the bound lifted" in said(found) and "Holding the bound on the dev pairs" in said(router)


@pytest.mark.slow
def test_the_cost_plot_names_its_points_in_a_legend_and_spreads_wide_costs(dev, unseen):
    wide, close = (
        ja.evaluate_router(ja.fit_router(dev[1], pairs=dev[0], prices=prices), *unseen).sections()[0].blocks[1].svg
        for prices in (PRICES, None)
    )
    assert "logarithmic" in wide and "logarithmic" not in close
    assert wide.index("one order") > wide.index('id="legend')


def test_experts_with_a_trace_of_weight_share_a_row():
    pairs, verdicts = panel(300, noise={"good": 0.1, "fine": 0.1} | dict.fromkeys("klmnopqrstuvwxyz", 3))
    router = ja.fit_router(verdicts, pairs=pairs, head="stacking")
    table = router.headline().frame
    assert table["expert"].iloc[-1].startswith(f"{len(router.experts) - len(table) + 1} more")
    assert table["weight"][:-1].min() >= 0.0005 and table["weight"].sum() == pytest.approx(1)


def test_the_gate_fails_an_uncertified_router_and_still_writes_it(dev, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ja.write_table(dev[0], "dev.csv")
    ja.write_table(dev[1], "verdicts.csv")
    fit = ("route", "fit", "verdicts.csv", "--pairs", "dev.csv", "--out", "r.json")
    assert "Give --max-error" in cli(*fit, "--gate").err
    assert cli(*fit, "--max-error", 0.001, "--gate").status == 1
    assert ja.Router.load("r.json").certified_error is None
    ungated = cli(*fit, "--max-error", 0.001)
    assert ungated.status == 0 and ungated.out.endswith("Wrote r.json\n")
    assert cli(*fit, "--max-error", 0.1, "--gate").status == 0
    applied = cli("route", "apply", "r.json", "dev.csv", "--verdicts", "verdicts.csv", "--out", "d.csv")
    assert applied.out.endswith("Wrote 400 rows to d.csv\n")


def test_recorded_verdicts_go_by_id_whatever_the_order_of_the_texts(dev):
    pairs, verdicts = dev
    router = ja.fit_router(verdicts, pairs=pairs).using(verdicts)
    swapped = pairs.rename(columns={"response_a": "response_b", "response_b": "response_a"})
    assert router.compare_batch(swapped) == router.compare_batch(pairs)
