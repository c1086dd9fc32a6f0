"""A judge that is no prompted model goes wherever a prompted one does."""

import pytest

import judge_audit as ja
from judge_audit.demo.pairs import simulate_pairs
from judge_audit.judgments import PREFERENCE, PassFail


class Length(ja.BaseJudge):
    name, blind = "length", True

    def __init__(self, revision="1"):
        self.revision = revision

    @property
    def identity(self):
        return ja.Identity("length", self.revision)

    async def answer(self, question):
        a, b = (len(question.texts[f"response_{side}"]) for side in "ab")
        return {"score_a": a, "score_b": b, "verdict": "a" if a > b else "b" if b > a else "tie"}


class NamesTheYear(ja.BaseJudge):
    name, dimension, outcome, identity = "year", "complete", PassFail(), ja.Identity("year")

    async def answer(self, question):
        return {"score": float("year" in question.texts["output"])}


def test_a_judge_of_items_needs_no_rubric(items):
    table = ja.read_ratings(ja.rate(items, NamesTheYear()).table)
    assert table[["rater", "dimension", "score"]].values.tolist() == [["year", "complete", 1], ["year", "complete", 0]]


def test_a_router_calls_a_judge_of_pairs_and_knows_when_it_has_changed():
    pairs = simulate_pairs(60)[0]
    pairs["label"] = (pairs["response_a"].str.len() > pairs["response_b"].str.len()).map({True: "a", False: "b"})
    router = ja.Router.from_json(ja.fit_router(pairs=pairs, judges=[Length()], head="reference").to_json())
    with router.using(judges=[Length()]) as live:
        decision = live.compare("?", "Short.", "Much, much longer.")
    assert (decision.decision, decision.calls) == ("b", 1)
    with pytest.raises(ja.InputError, match="at revision 1"):
        router.using(judges=[Length("2")])


@pytest.mark.parametrize(
    ("protocol", "declared", "blind"),
    [("preference-model", {}, False), ("reward", {"blind": 1}, True), ("reference", {"blind": 0}, False)],
)
def test_a_judge_is_blind_if_it_says_so_whatever_its_protocol_is_called(protocol, declared, blind):
    pairs = simulate_pairs(30)[0]
    verdicts = ja.compare(pairs, Length()).table.drop(columns="blind").assign(protocol=protocol, **declared)
    assert ja.fit_router(verdicts, pairs=pairs).experts[0].blind == blind


def answering(answer, outcome=PREFERENCE):
    class Fixed(ja.BaseJudge):
        identity = ja.Identity("fixed")

        async def answer(self, question):
            return answer(question) if callable(answer) else answer

    Fixed.outcome = outcome
    return Fixed()


@pytest.mark.parametrize("answer", [{}, {"scroe": 1}, {"score": 7}, {"score": "good"}, {"score": None}, 1, None])
def test_a_score_that_the_outcome_lacks_is_an_error(answer, items):
    with pytest.raises(ja.InputError, match="Return a"):
        ja.rate(items, answering(answer, PassFail()))


@pytest.mark.parametrize("answer", [{"verdict": "first"}, {"p_a": 0.7}, {"verdict": "a", "p_a": 70}])
def test_a_verdict_that_a_table_could_not_hold_is_an_error(answer, pairs):
    with pytest.raises(ja.InputError, match=r"Return a|from 0 to 1"):
        ja.compare(pairs, answering(answer))


def test_answers_are_read_as_a_tables_cells_are(items, pairs):
    assert ja.rate(items, answering({"score": "Fail"}, PassFail())).table["score"].tolist() == [0, 0]
    judge = answering({"verdict": "B"})
    with ja.fit_router(pairs=pairs.assign(label="b"), judges=[judge]).using(judges=[judge]) as router:
        assert router.compare("?", "x", "y").decision in ("a", "b")


def test_a_judge_never_sees_a_pairs_label_and_an_exception_fails_only_its_row(pairs):
    judged = ja.compare(pairs.assign(label="a"), answering(lambda question: {"verdict": question.texts["label"]}))
    assert set(judged.table["failure"]) == {"unavailable: KeyError: 'label'"} and not judged.complete


def test_a_rubric_that_no_judge_reads_is_refused(items):
    with pytest.raises(ja.InputError, match="read no rubric"):
        ja.rate(items, NamesTheYear(), "summary")
