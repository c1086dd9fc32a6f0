"""What the judges that call a model share: the account of the calls behind one row."""

from abc import abstractmethod
from collections.abc import Awaitable, Set

from judge_audit.judges.base import BaseJudge, Question, Row
from judge_audit.judges.calls import Call, Reply
from judge_audit.judges.judge import Judge


class ModelJudge(BaseJudge):
    """A judge that the package builds around a model: a prompted one, or a reward model."""

    model: Judge
    columns: Set[str] = frozenset()
    """The table's own columns that it reads."""

    @abstractmethod
    def on(self, model: Judge) -> "ModelJudge":
        """The same questions, put to another model."""

    async def vetted_answer(self, question: Question) -> Row:
        """It is shown no label, and the reading of replies allows only the outcome's answers."""
        return await self.answer(question)


class Failed(Exception):
    """The row has no verdict. The message says why."""


class Exchange:
    """The calls behind one row. It is charged for every call that it rests on, stored or shared or new."""

    def __init__(self, model: Judge, question: Question) -> None:
        self.question = question
        self.notes: set[str] = set()
        self._model = model
        self._replies: list[Reply] = []

    async def ask(self, call: Call) -> Reply:
        reply = await self.question.ask(call)
        if reply.answered:
            self._replies.append(reply)
            self.notes.update(filter(None, [reply.note]))
        return reply

    async def row(self, answering: Awaitable[Row]) -> Row:
        """The answer or its failure, with what it took."""
        try:
            answer = await answering
        except Failed as failure:
            answer = {"failure": str(failure)}
        model, replies = self._model, self._replies
        return answer | {
            "note": "; ".join(sorted(self.notes)) or None,
            "revision": model.revision or max((reply.revision or "" for reply in replies), default="") or None,
            "calls": len(replies),
            "in_tokens": sum(reply.in_tokens for reply in replies),
            "out_tokens": sum(reply.out_tokens for reply in replies),
            "cost": sum(sorted(model.cost(reply.in_tokens, reply.out_tokens) for reply in replies), 0.0),
        }


def winner(a: float, b: float) -> str:
    return "a" if a > b else "b" if b > a else "tie"
