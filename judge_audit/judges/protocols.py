"""Protocols: the templates that turn an item or a pair into calls."""

import functools
import os
import re
from pathlib import Path
from typing import Literal, Self

import jinja2
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import Field, model_validator

from judge_audit.errors import InputError, listing, require_choice
from judge_audit.judges.calls import Call
from judge_audit.judges.rubrics import PROMPTS, Rubric, scale_labels
from judge_audit.judges.settings import Settings, digest, read_toml
from judge_audit.tables import refuse_taken, write_files

# Servers turn these into control tokens wherever they stand. Local engines add their tokenizer's own.
_CONTROL = (
    r"<[|｜][^\s<>]{1,60}>|<[^\s<>]{1,60}[|｜]>|<</?SYS>>|\[/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+|THINK|gMASK)\]"
    r"|</?(?:s|bos|eos|think|tool_call|tool_response|start_of_turn|end_of_turn)>"
)
_VARIABLES = {
    "rate": {"rubric", "source", "output", "reference", "item"},
    "write": {"prompt", "history", "task"},
    "compare": {"prompt", "history", "reference", "first", "second"},
    "check": {"prompt", "history", "reference", "response"},
}


def defuse(text: str, markers: re.Pattern[str]) -> str:
    """Break each marker with a zero-width space, so that it reads the same and controls nothing."""
    return markers.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)


class Template(Settings):
    """One Jinja prompt, and how to read the reply. A pair's template has `labels` or, if blind, a `scale`."""

    prompt: str = Field(min_length=1)
    cue: str = "Verdict:"
    reasoning: bool = False
    labels: dict[str, Literal["first", "second", "tie"]] = Field(default_factory=dict)
    scale: tuple[int, int] | None = None

    @property
    def variables(self) -> frozenset[str]:
        return _compile(self.prompt)[1]

    def call(self, labels: tuple[str, ...], run: int, **values: object) -> Call:
        try:
            prompt = _compile(self.prompt)[0].render(values).strip()
        except Exception as error:
            raise InputError(f"The protocol's template cannot be filled in: {error}.") from error
        return Call(prompt, labels, self.cue.strip() if labels else "", self.reasoning, run)


class Protocol(Settings):
    """A way to ask a judge: templates for rating, for comparing, and for writing a missing reference."""

    name: str = Field(min_length=1)
    rate: Template | None = None
    compare: Template | None = None
    write: Template | None = None

    @classmethod
    def load(cls, given: "Protocol | str | os.PathLike[str]") -> "Protocol":
        """`direct`, `stepwise`, `reference`, or a TOML file."""
        if isinstance(given, Protocol):
            return given
        if str(given) in _shipped():
            return _shipped()[str(given)]
        if not Path(given).is_file():
            require_choice("protocol, and no such file:", str(given), _shipped())
        return _read(Path(given))

    @property
    def blind(self) -> bool:
        """Whether it compares by scoring each response alone, so that it has no order."""
        return self.compare is not None and self.compare.scale is not None

    def template(self, job: Literal["rate", "compare"]) -> Template:
        if (template := self.rate if job == "rate" else self.compare) is None:
            raise InputError(f"The protocol {self.name} has no [{job}] section.")
        return template

    def version(self, rubric: Rubric | None = None) -> str:
        """A digest of the templates that compare pairs or, given a rubric, of those that rate by it."""
        parts = [self.template("rate" if rubric else "compare"), self.write, rubric]
        return digest([part and part.model_dump(mode="json") for part in parts])[:12]

    @model_validator(mode="after")
    def _usable(self) -> Self:
        sections = {
            "rate": self.rate,
            "write": self.write,
            "check" if self.blind else "compare": self.compare,
        }
        for job, template in sections.items():
            if template and (unknown := template.variables - _VARIABLES[job]):
                known = listing(sorted(_VARIABLES[job]))
                raise ValueError(f"a template uses {listing(sorted(unknown))}, but can use only {known}")
        if self.compare and self.compare.scale:
            scale_labels(self.compare.scale)
        elif self.compare and not {"first", "second"} <= set(self.compare.labels.values()):
            raise ValueError('[compare] needs labels, such as { A = "first", B = "second" }, or a scale')
        elif self.compare and not all(label.strip() for label in self.compare.labels):
            raise ValueError("a label cannot be blank")
        return self


def copy_prompts(folder: str | os.PathLike[str]) -> list[Path]:
    """Copy the shipped protocols and rubrics into a folder, to edit. No file there that differs is replaced."""
    texts = {str(path.relative_to(PROMPTS)): path.read_text("utf-8") for path in sorted(PROMPTS.rglob("*.toml"))}
    edited = [name for name, text in texts.items() if not _holds(Path(folder, name), text)]
    refuse_taken(folder, edited)
    write_files(folder, texts)
    return [Path(folder, name) for name in texts]


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def is_shipped(name: str) -> bool:
    return name in _shipped()


@functools.cache
def _shipped() -> dict[str, Protocol]:
    return {path.stem: _read(path) for path in sorted(PROMPTS.glob("*.toml"))}


def _read(path: Path) -> Protocol:
    settings = read_toml(path)
    try:
        return Protocol(**{"name": path.stem, **settings})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@functools.lru_cache(maxsize=64)
def _compile(source: str) -> tuple[jinja2.Template, frozenset[str]]:
    """The template and its variables. No value can close one of its tags, or a turn of the chat."""
    tags = "|".join(sorted(set(re.findall(r"</(\w+)>", source)))) or "think"
    markers = re.compile(rf"{_CONTROL}|(?i:</?(?:{tags})(?=[\s>]))")
    environment = ImmutableSandboxedEnvironment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: defuse(str(value).encode(errors="replace").decode(), markers),
    )
    try:
        return environment.from_string(source), frozenset(find_undeclared_variables(environment.parse(source)))
    except (jinja2.TemplateError, RecursionError) as error:
        raise ValueError(f"a template is not valid Jinja: {error}") from None
