"""Recipes: TOML files that name a router's judges, their protocols and prices, and its targets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from judge_audit.errors import InputError, listing, option, require_choice
from judge_audit.judges import BaseJudge, Judge
from judge_audit.judges.exchange import ModelJudge
from judge_audit.judges.options import JudgeSettings
from judge_audit.judges.panel import load_protocols, pair_judges
from judge_audit.judges.providers import provider_of
from judge_audit.judges.settings import Settings, read_toml

_SHIPPED = Path(str(files("judge_audit_routers")))
_ADDRESS = ("base_url", "api_key_env")


class RecipeFile(Settings):
    """Each of `judges` holds a `Judge`'s settings and its `protocols`. The rest are as in `fit_router`."""

    description: str = ""
    max_error: float | None = None
    confidence: float | None = None
    tolerance: float | None = None
    budget: float | None = None
    judges: list[dict[str, Any]]


@dataclass(frozen=True)
class Recipe:
    """A recipe that has been read: its judges, and the targets that it sets."""

    judges: tuple[ModelJudge, ...]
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
            recipe = RecipeFile(**settings)
            judges = tuple(judge for entry in recipe.judges for judge in _judges(entry, path.parent))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return cls(judges, recipe.model_dump(exclude={"description", "judges"}, exclude_none=True))


def with_settings(judges: Sequence[BaseJudge], settings: JudgeSettings) -> list[BaseJudge]:
    """The judges with the user's engine settings, and exact revisions.

    Where some models are hosted, an address and a key go to those alone, and other settings to the rest.
    """
    names = [f"{judge.name}/{judge.protocol}" for judge in judges]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"More than one judge is named {listing(repeated)}. Give each its own name.")
    models = {judge.model for judge in judges if isinstance(judge, ModelJudge)}
    mixed = len({model.is_hosted for model in models}) > 1
    changed = {model: _changed(model, settings, mixed) for model in models}
    servers = {server_of(model) for model in changed.values() if model.is_hosted}
    if settings.get("api_key_env") and len(servers) > 1:
        raise InputError(
            f"{option('api_key_env')} would send one key to several servers: {listing(sorted(servers))}. "
            f"Give each judge its own api_key_env in a {option('recipe')}."
        )
    moved = [judge.on(changed[judge.model]) if isinstance(judge, ModelJudge) else judge for judge in judges]
    # A model that turns out to be a classifier is one judge, under however many protocols it was named.
    return list({(judge.name, judge.protocol): judge for judge in moved}.values())


def server_of(model: Judge) -> str:
    """Where a hosted model is, for a message."""
    provider = provider_of(model.model)[0]
    return model.base_url or (provider.name if provider else "OpenAI")


def _changed(model: Judge, settings: JudgeSettings, mixed: bool) -> Judge:
    if model.function:
        return model
    own: Any = {name: value for name, value in settings.items() if not mixed or (name in _ADDRESS) == model.is_hosted}
    if "base_url" in own:
        own.setdefault("engine", "openai")
    own["options"] = {**model.options, **own.get("options", {})}
    return model.replace(**own).pinned()


def _judges(entry: dict[str, Any], folder: Path) -> list[ModelJudge]:
    settings = dict(entry)
    names = settings.pop("protocols", ["direct"])
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise InputError('protocols must be a list of names, such as ["direct", "stepwise"].')
    return pair_judges(Judge(**settings), load_protocols([_beside(folder, name) for name in names]))


def _beside(folder: Path, name: str) -> str:
    """The files that a recipe names lie in its own folder. A name is a protocol's, or `protocol:rubric`."""
    return ":".join(str(folder / part) if part.endswith((".toml", ".txt")) else part for part in name.split(":"))
