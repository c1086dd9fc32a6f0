"""Rubrics: one criterion and its scale."""

import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Self, TypeAlias

from pydantic import Field, model_validator

from judge_audit.errors import InputError, require_choice
from judge_audit.judges.settings import Settings, read_text, read_toml

PROMPTS = Path(str(files("judge_audit_prompts")))
Rubrics: TypeAlias = "Rubric | str | os.PathLike[str] | Sequence[Rubrics]"


class Rubric(Settings):
    """What to rate, on whole numbers from worst to best. Its name becomes the ratings' `dimension`.

    >>> Rubric(name="tone", question="Is it polite?", scale=(0, 1), levels={0: "rude"}).criterion
    'Is it polite?\\n0: rude'
    """

    name: str = Field(min_length=1)
    question: str = Field(min_length=1)
    scale: tuple[int, int] = (1, 5)
    levels: dict[int, str] = Field(default_factory=dict)
    task: str = Field(default="", description="what the response had to do, where the source does not say")
    needs_source: bool = False

    @property
    def low(self) -> int:
        return self.scale[0]

    @property
    def high(self) -> int:
        return self.scale[1]

    @property
    def criterion(self) -> str:
        return "\n".join([self.question, *(f"{score}: {text}" for score, text in sorted(self.levels.items()))])

    @model_validator(mode="after")
    def _on_the_scale(self) -> Self:
        if not set(map(str, self.levels)) <= set(scale_labels(self.scale)):
            raise ValueError(f"every level must be on the scale {self.low}-{self.high}")
        return self


def scale_labels(scale: tuple[int, int]) -> tuple[str, ...]:
    low, high = scale
    if not 0 <= low < high <= 100:
        raise ValueError("a scale is [lowest, highest], within 0 to 100")
    return tuple(str(score) for score in range(low, high + 1))


def load_rubrics(given: Rubrics) -> list[Rubric]:
    """Rubrics from objects, shipped names, TOML or text files, or folders of TOML files."""
    if isinstance(given, Rubric):
        return [given]
    if not isinstance(given, str | os.PathLike):
        return [rubric for part in given for rubric in load_rubrics(part)]
    shipped = {path.stem: path for path in sorted((PROMPTS / "rubrics").rglob("[a-z]*"))}
    path = shipped.get(str(given), Path(given))
    if not path.exists():
        require_choice("rubric, and no such file:", str(given), shipped)
    if path.is_dir():
        return load_rubrics(sorted(path.glob("*.toml")))
    settings = read_toml(path) if path.suffix.lower() == ".toml" else {"question": read_text(path).strip()}
    try:
        return [Rubric(**{"name": path.stem, **settings})]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
