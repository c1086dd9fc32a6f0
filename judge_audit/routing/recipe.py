"""Recipes: TOML files that name a router's judges, their protocols and prices, and its targets."""

import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from judge_audit.errors import InputError, listing, require_choice
from judge_audit.judges import Judge, Protocol
from judge_audit.judges.settings import Settings, read_toml

_SHIPPED = Path(str(files("judge_audit_routers")))
_ADDRESS = ("base_url", "api_key_env")


@dataclass(frozen=True)
class Seat:
    """A judge under one protocol: what it takes to ask an expert."""

    judge: Judge
    protocol: Protocol

    @property
    def key(self) -> tuple[str, str]:
        return self.judge.label, self.protocol.name


class Recipe(Settings):
    """Each of `judges` holds a `Judge`'s settings and its `protocols`. The rest are as in `fit_router`."""

    description: str = ""
    max_error: float | None = None
    confidence: float | None = None
    tolerance: float | None = None
    budget: float | None = None
    judges: list[dict[str, Any]]


@dataclass(frozen=True)
class Lineup:
    """A recipe that has been read: its seats, and the targets that it sets."""

    seats: tuple[Seat, ...]
    targets: dict[str, float]

    @classmethod
    def load(cls, given: str | os.PathLike[str]) -> Self:
        """Read a TOML file, or a shipped recipe by its name."""
        shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
        if not (path := Path(given)).is_file():
            require_choice("recipe, and no such file:", str(given), shipped)
            path = shipped[str(given)]
        settings = read_toml(path)
        try:
            recipe = Recipe(**settings)
            seats = tuple(seat for entry in recipe.judges for seat in _seats(entry, path.parent))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return cls(seats, recipe.model_dump(exclude={"description", "judges"}, exclude_none=True))


def placed(seats: tuple[Seat, ...], settings: dict[str, Any]) -> list[Seat]:
    """The seats with the user's engine settings, and exact revisions.

    Where some judges are hosted, an address and a key go to those alone, and other settings to the rest.
    """
    keys = [seat.key for seat in seats]
    if repeated := sorted({"/".join(key) for key in keys if keys.count(key) > 1}):
        raise InputError(f"More than one judge is named {listing(repeated)}. Give each its own name.")
    hosted = {seat.judge: seat.judge.engine == "openai" or bool(seat.judge.base_url) for seat in seats}
    mixed, judges = len(set(hosted.values())) > 1, {}
    for judge, is_hosted in hosted.items():
        own = {name: value for name, value in settings.items() if not mixed or (name in _ADDRESS) == is_hosted}
        if "base_url" in own:
            own.setdefault("engine", "openai")
        own["options"] = {**judge.options, **own.get("options", {})}
        judges[judge] = judge if judge.function else judge.replace(**own).resolved()
    servers = {judge.base_url or "OpenAI" for judge in judges.values() if judge.engine == "openai"}
    if settings.get("api_key_env") and len(servers) > 1:
        raise InputError(
            f"--api-key-env would send one key to several servers: {listing(sorted(servers))}. "
            "Give each judge its own api_key_env in a --recipe."
        )
    return [Seat(judges[seat.judge], seat.protocol) for seat in seats]


def _seats(entry: dict[str, Any], folder: Path) -> list[Seat]:
    settings = dict(entry)
    names = settings.pop("protocols", ["direct"])
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise InputError('protocols must be a list of names, such as ["direct", "stepwise"].')
    judge = Judge(**settings)
    return [Seat(judge, Protocol.load(folder / name if name.endswith(".toml") else name)) for name in names]
