"""How do the models rank, and which pairs should be judged next?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.errors import listing, option
from judge_audit.measure.estimates import Estimate
from judge_audit.report import Block, Check, Finding, Grid, count, named, readable, with_interval
from judge_audit.report.words import records
from judge_audit.systems.leaderboard import MEAN_RATING, POINTS, Leaderboard
from judge_audit.systems.means import BY_JUDGES
from judge_audit.systems.scores import Scores
from judge_audit.systems.wording import mark, score_in_words

_MOST_PLOTTED = 40
_MOST_IN_MATRIX = 12


def check(scores: Scores, board: Leaderboard) -> Check:
    other = replace(board, at_equal_length=not board.at_equal_length)
    plain, controlled = (other, board) if board.at_equal_length else (board, other)
    table, matrix = _table(scores, board, plain, controlled), board.win_matrix()
    still_open = scores.differences[scores.differences["order"] == "open"]
    first, second = (pd.Index(board.models).get_indexer(pd.Index(still_open[side])) for side in ("system", "other"))
    next_pairs = board.next_pairs(first, second)
    findings = [
        *named("leader", _on_leader(scores, board, table)),
        *named("unlinked_models", _on_leagues(table)),
        *named("length", _on_length(scores, controlled.ratings, table, board.at_equal_length)),
        *named("next_pairs", _on_next(next_pairs, len(table))),
    ]
    return Check(
        "Leaderboard",
        findings,
        {"leaderboard": table, "next_pairs": next_pairs},
        {"leaderboard": table, "win_matrix": matrix, "next_pairs": next_pairs},
        lambda: _evidence(table, matrix, next_pairs),
    )


def grid(scores: Scores, table: pd.DataFrame) -> Grid:
    """The headline table."""
    by_judges = (table["basis"] == BY_JUDGES).all()
    shown = readable(table.filter(regex="^(system|rank|rating)(_low|_high)?$"), {"rank": ".0f", "rating": ".0f"})
    if by_judges:
        shown = shown.rename(columns={"rating": "judges' rating, uncorrected"})
    else:
        shown["rating"] += [mark(row) for row in records(table)]
        shown["judges alone"] = table["judges"]
    rates = scores.table.set_index("system").loc[table["system"]]
    shown["win rate"] = [score_in_words(scores.pool, row) for row in records(rates)]
    shown[["pairs", "labels"]] = table[["pairs", "labels"]]
    scope = "new prompts like these" if scores.means.new_prompts else "these prompts only"
    length = ", at equal length" if scores.board and scores.board.at_equal_length else ""
    caption = (
        f"Bradley–Terry ratings on the Elo scale{length}"
        f", with {scores.standard.level:.0%} intervals for {scope}. The ranks' ranges hold all at once. A win rate is "
        "against the opponents that the model met, a tie counting half."
    )
    return Grid(shown, caption, {"judges alone": ".0f"}, most_rows=60)


def _table(scores: Scores, board: Leaderboard, plain: Leaderboard, controlled: Leaderboard) -> pd.DataFrame:
    is_shown, tail = scores.table["estimate"].notna().to_numpy(), (1 - scores.standard.level) / 2
    is_shown = is_shown & (np.bincount(board.league)[board.league] > 1)

    def columns(name: str, ratings: Estimate) -> dict[str, np.ndarray]:
        values = zip(("", "_low", "_high"), (ratings.value, *ratings.bounds(tail)), strict=True)
        return {name + end: np.where(is_shown, MEAN_RATING + POINTS * value[:-1], np.nan) for end, value in values}

    table = pd.DataFrame({"system": board.models, **columns("rating", board.ratings)})
    ranks = scores.ranks()
    rank = table["rating"].round(6).rank(ascending=False, method="min")
    table.insert(1, "rank", rank.clip(ranks["rank_low"], ranks["rank_high"]))
    table.insert(2, "rank_low", ranks["rank_low"])
    table.insert(3, "rank_high", ranks["rank_high"])
    table = table.assign(
        judges=MEAN_RATING + POINTS * board.judged_strengths[:-1],
        **columns("at_own_length", plain.ratings),
        **columns("at_equal_length", controlled.ratings),
        pairs=scores.table["units"],
        labels=scores.table["labels"],
        basis=scores.table["basis"],
        league=board.league + 1,
    )
    return table.sort_values(["rating", "system"], ascending=[False, True], ignore_index=True)


def _on_leader(scores: Scores, board: Leaderboard, table: pd.DataFrame) -> Iterator[Finding]:
    best = next(records(table))
    if pd.isna(best.rating) or table["league"].nunique() > 1:
        return
    rating = with_interval(best.rating, best.rating_low, best.rating_high, ".0f")
    rate = score_in_words(scores.pool, next(records(scores.table[scores.table["system"] == best.system])))
    gaps = scores.differences
    beaten = gaps.loc[(gaps["system"] == best.system) & (gaps["order"] == "ahead"), "other"]
    close = table["system"][1:][~table["system"][1:].isin(beaten)]
    settled = (
        "Its lead is clear by the judges, and no labels check it."
        if best.basis == BY_JUDGES
        else "Its lead is settled."
    )
    lead = f"Its lead over {listing(close)} is not settled." if len(close) else settled
    what = "rating" if best.basis == BY_JUDGES else "human rating"
    headline = (
        f"{best.system} has the highest {what}{' at equal length' * board.at_equal_length}: {rating}{mark(best)}."
    )
    yield Finding(headline, f"Its win rate is {rate}. {lead}")


def _on_leagues(table: pd.DataFrame) -> Iterator[Finding]:
    leagues = [listing(models, 3) for _, models in table.groupby("league")["system"]]
    if len(leagues) > 1:
        detail = f"Ratings compare only within a set: {'; '.join(leagues[:4])}. Judge some pairs across them."
        yield Finding(f"The models fall into {len(leagues):,} sets that never met.", detail, "warning")


def _on_length(scores: Scores, controlled: Estimate, table: pd.DataFrame, is_controlled: bool) -> Iterator[Finding]:
    low, high = (bound[-1] for bound in controlled.bounds((1 - scores.standard.level) / 2))
    shift = (table["at_equal_length"] - table["at_own_length"]).dropna()
    if not (low > 0 or high < 0) or shift.empty:
        return
    gain = POINTS / 3  # of two responses' length, one that is twice as long has a third more than the other
    twice_as_long = with_interval(gain * controlled.value[-1], gain * low, gain * high, "+.0f")
    ranks = table[["at_own_length", "at_equal_length"]].rank(ascending=False, method="min")
    moved, most = (
        int((ranks["at_own_length"] != ranks["at_equal_length"]).sum()),
        int(shift.index[int(shift.abs().argmax())]),
    )
    who = "the judges" if (table["basis"] == BY_JUDGES).all() else "the humans"
    detail = (
        f"At equal length {table['system'][most]} moves most, by {shift[most]:+.0f} points, and "
        f"{count(moved, 'model changes', 'models change')} place. Longer answers may also be better ones."
    )
    detail += f" To rank at equal length, pass {option('control_length', True)}." * (not is_controlled)
    headline = f"With {who}, a response twice as long as its rival's gains {twice_as_long} rating points."
    yield Finding(headline, detail, "warning" if moved and not is_controlled else "note")


def _on_next(next_pairs: pd.DataFrame, models: int) -> Iterator[Finding]:
    if len(next_pairs) and models > 2:
        meetings = (f"{row.model_a} against {row.model_b}" for row in records(next_pairs.head(3)))
        detail = "More pairs of these, on new prompts, would do most for the open orders. See next_pairs.csv."
        yield Finding(f"Judge next: {listing(meetings)}.", detail)


def _evidence(table: pd.DataFrame, matrix: pd.DataFrame, next_pairs: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    top, by_judges = table.head(_MOST_PLOTTED), (table["basis"] == BY_JUDGES).all()
    series = {
        name: (top[column], top[f"{column}_low"], top[f"{column}_high"])
        for name, column in (("as written", "at_own_length"), ("at equal length", "at_equal_length"))
    }
    if not by_judges:
        series["judges alone"] = (top["judges"],) * 3
    caption = "Ratings by the judges alone, uncorrected." if by_judges else "Ratings, corrected by the humans' votes."
    yield plots.intervals(list(top["system"]), series, f"{caption} A lead of 400 is odds of ten to one.", x="rating")

    models = list(table["system"][:_MOST_IN_MATRIX])
    rates = matrix.pivot(index="system", columns="other", values="win_rate").reindex(index=models, columns=models)
    numbers = [str(number) for number in range(1, len(models) + 1)]
    shown = rates.set_axis(numbers, axis="columns").reset_index(drop=True)
    shown.insert(0, "system", [f"{number}. {model}" for number, model in zip(numbers, models, strict=True)])
    how = "by the judges" if by_judges else "by the humans' vote where there is one, and else by the forecast of it"
    caption = f"How often the row's model beat the column's, {how}. win_matrix.csv has every meeting."
    yield Grid(shown, caption, dict.fromkeys(numbers, ".0%"))
    if len(next_pairs) and len(table) > 2:
        yield Grid(
            readable(next_pairs).rename(columns={"pairs": "pairs so far"}), "The meetings to judge next, in order."
        )
