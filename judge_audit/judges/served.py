"""Which model stands behind a server's name for it, so that one model's replies never answer for another."""

import asyncio
import json

from judge_audit.errors import InputError, option
from judge_audit.judges.batching import once
from judge_audit.judges.calls import Reply
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.settings import digest
from judge_audit.store import Database
from judge_audit.store.calls import find_replies, replace_reply


class Served:
    """Follows what a server's list and its replies say of the model.

    The last sighting is kept in the store, so that stored replies are found while the server is off.
    """

    def __init__(self, engine: Engine, database: Database, identity: str, *, ask: bool) -> None:
        self._engine, self._database, self._ask = engine, database, ask
        self._key = digest(identity, "served")
        self._mark = ""
        self._name = ""  # what replies call the model, where the list does not tell
        self._change = ""
        self._started = once(self._start)
        self._saving = asyncio.Lock()

    async def mark(self) -> str:
        """What keys hold to tell this model from others of its name. It is blank until there is anything to tell."""
        await self._started()
        return self._mark

    async def notice(self, reply: Reply) -> None:
        """Take note of which model gave a new reply."""
        listed, name = await self._engine.listed(), reply.revision or self._name
        was = self._name or self._mark
        if listed is None or (listed == self._mark if listed else name == self._name):
            return
        if was:
            self._change = f"from {was} to {listed or name}"
        await self._save(listed or (name if was else ""), "" if listed else name)

    def require_same(self) -> None:
        """Once the model has changed, nothing more is answered, since earlier rows came from the old one."""
        if self._change:
            raise InputError(
                f"The model behind {self._engine.judge.model} has changed {self._change}. Run again to have the "
                f"new one judge every row, or give a {option('revision')} to take the server's models as one."
            )

    async def _start(self) -> None:
        (stored,) = await asyncio.to_thread(find_replies, self._database, [self._key])
        self._mark, self._name = json.loads(stored) if stored else ("", "")
        if self._ask and (listed := await self._engine.listed()) and listed != self._mark:
            await self._save(listed, "")

    async def _save(self, mark: str, name: str) -> None:
        self._mark, self._name = mark, name
        row = {"key": self._key, "model": self._engine.judge.model, "reply": json.dumps([mark, name])}
        async with self._saving:
            await asyncio.to_thread(replace_reply, self._database, row)
