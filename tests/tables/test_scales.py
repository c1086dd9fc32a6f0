import pandas as pd
import pytest

from judge_audit import InputError
from judge_audit.tables import read_ratings, scales_of

FIVE = [1, 2, 3, 4, 5] * 20


def ratings(**scores):
    rows = [(str(i), name, "judge", s) for name, given in scores.items() for i, s in enumerate(given)]
    return pd.DataFrame(rows, columns=["item", "dimension", "rater", "score"])


@pytest.mark.parametrize(
    "scores",
    [
        [*FIVE, -1],
        [*FIVE, *[-1] * 60],
        [*FIVE, -9],
        [*FIVE, 0, 0],
        [1, 3, 4, 5, 0],
        [*FIVE, 99],
        [*FIVE, *[99] * 200],
        [*FIVE, 9],
        [*FIVE, 55],
        [*FIVE, -1, 0, 99],
        [*FIVE * 10, 6],
        [5, 5, 99],
        [-1, 0, 1] * 5,
        [*[0, 1] * 50, 99],
        [*range(101), 999],
        [*range(101), -1],
        [*range(1, 11), 99],
    ],
)
def test_stray_codes_stop_the_read_unless_the_scale_is_declared(scores):
    with pytest.raises(InputError, match=r"positions? \d+.*`scale"):
        read_ratings(ratings(a=scores))
    assert len(read_ratings(ratings(a=scores), scale=(min(scores), max(scores)))) == len(scores)


@pytest.mark.parametrize(
    ("scores", "scale"),
    [
        (FIVE, (1, 5)),
        ([1, 2, 4], (1, 4)),
        ([3, 4, 5], (1, 5)),
        ([1, 1, 5], (1, 5)),
        ([1, 1], (0, 1)),
        ([0.2, 0.9], (0, 1)),
        ([0, 1, 2, 3, 4, 5] * 5, (0, 5)),
        ([0, *[1, 2, 3] * 50], (0, 3)),
        ([-2, -1, 0, 1, 2], (-2, 2)),
        ([1, *[7, 8, 9, 10] * 30], (1, 10)),
        ([0, *[70, 85, 95, 99] * 30], (0, 100)),
        ([0, 50, 100], (0, 100)),
        ([-3.2, -0.4, 1.7], (-4, 2)),
    ],
)
def test_real_scales_are_inferred(scores, scale):
    assert scales_of(read_ratings(ratings(a=scores))) == {"a": scale}


def test_dimensions_share_a_scale_only_where_that_is_plain():
    table = ratings(a=FIVE, b=[1, 2, 3, 4], c=[2, 3], d=[0, 1], e=[1, 2, 3], f=[10, 90], g=[None])
    scales = scales_of(read_ratings(table))
    assert [scales[name] for name in "abcdef"] == [(1, 5), (1, 5), (1, 5), (0, 1), (1, 3), (0, 100)]
    assert len(read_ratings(table[table["dimension"] == "b"], scale=scales)) == 4


@pytest.mark.parametrize("scale", [["1-5", "b=-2-2"], {"*": "1..5", "b": (-2, 2)}, {"a": [1, 5], "b": "-2 to 2"}])
def test_scales_are_declared_per_dimension(scale):
    assert scales_of(read_ratings(ratings(a=[2, 3], b=[0, 1]), scale), scale) == {"a": (1, 5), "b": (-2, 2)}


@pytest.mark.parametrize("scale", ["five", "5-1", (1, 1), (1, 2, 3), "0-5000", "typo=1-5", 5, (1, float("inf"))])
def test_a_bad_scale_is_explained(scale):
    with pytest.raises(InputError, match="scale"):
        read_ratings(ratings(a=FIVE), scale)


@pytest.mark.parametrize(("short", "long"), [(FIVE, [55, 90] * 20), (FIVE, [4, 7, 9] * 20), ([0, 1] * 20, FIVE)])
def test_raters_on_different_scales_are_not_pooled_silently(short, long):
    table = pd.concat([ratings(a=long), ratings(a=short).assign(rater="ana")])
    with pytest.raises(InputError, match=r"'ana' never scores above.*`scale"):
        read_ratings(table)
    assert len(read_ratings(table, "0-100")) == len(table)
