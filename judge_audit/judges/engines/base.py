"""The interface that every engine implements."""

from abc import ABC, abstractmethod

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import Call, Reply, rough_tokens
from judge_audit.judges.judge import Judge
from judge_audit.judges.settings import digest


class Engine(ABC):
    """Answers one call at a time, many at once. Making an engine is cheap: it loads on first use."""

    concurrency = 16  # calls in flight, unless the user says otherwise
    patience = 30.0  # seconds that calls in flight get to finish when a run is stopped
    brief = 16  # tokens that a bare verdict may take

    def __init__(self, judge: Judge, limits: Limits) -> None:
        self.judge = judge
        self.limits = limits

    @abstractmethod
    async def reply(self, call: Call) -> Reply:
        """Raises `NotAnswered` if this call gets no reply, and `InputError` if no call ever can."""

    def reply_tokens(self, call: Call) -> int:
        """The most tokens that the reply may take."""
        return self.judge.reply_tokens if call.writes or self.judge.thinking else self.brief

    def seed(self, call: Call) -> int:
        """A seed for this call alone, so that a sampled reply does not depend on the calls around it."""
        return int(digest(self.judge.seed, vars(call))[:7], 16)

    async def count(self, call: Call) -> int:
        """The tokens that the call would read, without making it."""
        return rough_tokens(call.prompt)

    async def listed(self) -> str | None:
        """What a server says that it has loaded under the judge's name. Blank if nothing, None if it is off."""
        return ""

    async def load(self) -> None:  # noqa: B027
        """Get ready to answer."""

    async def close(self) -> None:  # noqa: B027
        """Free whatever was loaded."""
