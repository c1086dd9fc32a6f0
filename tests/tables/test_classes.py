"""Class names in `score`, and judges on a scale of their own."""

import numpy as np
import pandas as pd
import pytest

import judge_audit as ja
from judge_audit.judgments import Categories, OrderedScale, PassFail, RatingJudgments


def ratings(judge, human, **more):
    rows = [(f"i{n}", "gpt", "llm", score) for n, score in enumerate(judge)]
    rows += [(f"i{n}", "ana", "human", score) for n, score in enumerate(human)]
    return pd.DataFrame(rows, columns=["item", "rater", "panel", "score"]).assign(**more)


def test_names_are_categories_whatever_their_case_and_dressing():
    judgments = RatingJudgments.read(ratings(["Billing", " **other.**", "N/A"], ["billing", "delivery", "OTHER"]))
    assert judgments.outcomes == {"overall": Categories(("Billing", "delivery", "OTHER"))}
    np.testing.assert_equal(judgments.value[:, 0], [0, 2, np.nan])
    assert judgments.label.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("classes", "judge", "human"),
    [
        ("safe,unsafe", ["Safe", "unsafe"], ["unsafe", "safe"]),
        (["safe", "unsafe"], [1, 0], ["unsafe", "safe"]),
        ({"overall": ["no", "yes"]}, ["No", "true"], [1, 0]),
        ("0,1", [0, 1], [1, 0]),
        ("overall=2,1", [2, 1], [1.0, 2.0]),
    ],
)
def test_the_first_of_two_declared_classes_passes(classes, judge, human):
    judgments = RatingJudgments.read(ratings(judge, human), classes=classes)
    assert isinstance(judgments.outcomes["overall"], PassFail)
    assert (judgments.value[:, 0].tolist(), judgments.label.tolist()) == ([1, 0], [0, 1])


def test_dimensions_with_names_and_with_numbers_share_a_file_and_read_again_unchanged(tmp_path):
    table = pd.concat(
        [
            ratings(["none", "mild"], ["severe", "none"], dimension="harm"),
            ratings(["4,5", 2], [5, 1], dimension="style"),
            ratings(["yes", "no"], ["no", None], dimension="correct"),
        ]
    )
    table.to_csv(tmp_path / "t.csv", sep=";", index=False)
    read = ja.read_ratings(tmp_path / "t.csv", classes="none,mild,severe")
    assert read["score"].fillna("").tolist() == [
        *["none", "mild", "severe", "none", "4.5", "2", "5", "1", "1", "0", "0"],
        "",
    ]
    ja.write_table(read, tmp_path / "again.csv")
    assert ja.read_ratings(tmp_path / "again.csv", classes="none,mild,severe")["score"].equals(read["score"])
    outcomes = RatingJudgments.read(read, classes="none,mild,severe").outcomes
    assert list(outcomes.values()) == [PassFail(), Categories(("none", "mild", "severe")), OrderedScale(1, 5)]


def test_a_wide_table_takes_the_columns_that_share_their_classes():
    sheet = pd.DataFrame({"item": [1, 2, 3], "gpt": [*"xyz"], "ana": [*"xyy"], "topic": ["tax", "tax", "law"]})
    assert set(ja.read_ratings(ja.Table(sheet, wide="rater"))["rater"]) == {"gpt", "ana"}
    alone = ja.Table(sheet.drop(columns="ana"), wide="rater")
    assert ja.read_ratings(alone, classes="x,y,z")["score"].tolist() == [*"xyz"]


@pytest.mark.parametrize(
    ("judge", "human", "classes", "message"),
    [
        ([4, "good"], [4, 5], None, "'good' is not a number.*classes"),
        (["pass", "error"], ["pass", "fail"], None, "'error' is not a number"),
        (["4/5", "3/5"], ["4/5", "2/5"], None, "is not a number"),
        (["None", "mild"], ["mild", "severe"], None, "'None' could be a class, or no answer"),
        (["safe", "unsure"], ["safe", "unsafe"], "safe,unsafe", "'unsure' is none of the classes"),
        (["a", 2], ["b", "c"], "a,b,c", "'2' is none of the classes"),
        (["ok", "bad"], ["safe", "unsafe"], None, "gives classes that no other rater gives"),
        ([1, 0], [1, 1], "safe,unsafe", "no score .* is one of those"),
        (["a", "b"], ["a", "b"], "topic=a,b", "The dimensions are: overall"),
        (["a", "b"], ["a", "b"], "a,A", "different names"),
        ([f"reply {n}" for n in range(300)], ["a"], None, "right column"),
    ],
)
def test_doubtful_words_are_refused(judge, human, classes, message):
    with pytest.raises(ja.InputError, match=message):
        ja.read_ratings(ratings(judge, human), classes=classes)


def test_what_needs_numbers_refuses_class_names():
    with pytest.raises(ja.InputError, match="class names"):
        ja.fit_rasch(ratings(["a", "b"], ["a", "b"]))


FIVE, BINARY = np.arange(40) % 5 + 1, np.arange(40) % 2


@pytest.mark.parametrize(
    ("judge", "human", "outcome", "is_own"),
    [
        (FIVE / 5, BINARY, PassFail(), True),
        (FIVE, BINARY, PassFail(), True),
        (FIVE - 3.3, BINARY, PassFail(), True),
        (FIVE / 5, FIVE, OrderedScale(1, 5), True),
        (FIVE * 20, FIVE, OrderedScale(1, 5), True),
        (FIVE * 2, FIVE, OrderedScale(1, 5), True),
        (np.r_[FIVE[:35], [9] * 3, 8, 10], FIVE, OrderedScale(1, 5), True),
        (BINARY, FIVE, OrderedScale(1, 5), True),
        (FIVE, FIVE * 20, OrderedScale(0, 100), True),
        (FIVE, FIVE.clip(2, 4), OrderedScale(1, 5), False),
        (FIVE.clip(4, 5), FIVE, OrderedScale(1, 5), False),
        (FIVE.clip(1, 1), FIVE, OrderedScale(1, 5), False),
        (FIVE * 0.5 + 1.2, FIVE, OrderedScale(1, 5), False),
        (BINARY, BINARY, PassFail(), False),
    ],
)
def test_the_humans_scale_is_the_dimensions(judge, human, outcome, is_own):
    judgments = RatingJudgments.read(ratings(judge, human), own_scales=True)
    assert judgments.outcomes["overall"] == outcome
    assert judgments.own_scale.tolist() == [is_own] * 40 + [False] * 40


@pytest.mark.parametrize("judge", [[-1, *FIVE[1:] / 5], [99, *FIVE[1:]], [99, *BINARY[1:]]])
def test_a_code_for_no_score_is_refused_on_any_scale(judge):
    with pytest.raises(ja.InputError, match="code for a missing score"):
        RatingJudgments.read(ratings(judge, BINARY), own_scales=True)
