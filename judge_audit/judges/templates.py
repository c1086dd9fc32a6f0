"""One prompt of a protocol: how it is filled in, so that judged text stays text, and how its reply is read."""

import functools
import re
from typing import Literal, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import Field

from judge_audit.errors import InputError
from judge_audit.judges.calls import Call
from judge_audit.judges.settings import Settings

# Servers turn these into control tokens wherever they stand. Local engines add their tokenizer's own.
CONTROL = "|".join(
    [
        r"<[|｜][^\s<>]{1,60}>|<[^\s<>]{1,60}[|｜]>",  # ChatML, Llama 3, gpt-oss, DeepSeek, Gemma 4
        r"\[\|[^\s\[\]]{1,60}\|\]",  # EXAONE
        r"</?(?:seed|minimax|atem):\w{1,40}>|\]~!?b[\[\]]|\[e~\[|◁/?think▷",  # Seed, MiniMax, Kimi
        r"\[/?(?:INST|SYSTEM_PROMPT|MODEL_SETTINGS|AVAILABLE_TOOLS|TOOL_[A-Z]+|CALL_ID|ARGS|IMG|THINK|[gs]MASK)\]",
        r"<</?SYS>>|<(?:SPECIAL_|extra_id_|unused)\d+>|<(?:start|end|begin)_of_\w{1,20}>",
        r"</?(?:s|bos|eos|pad|unk|sop|eop|think|thinking|thought|tool_call|tool_response|longcat_\w{1,20})>",
    ]
)


def defuse(text: str, markers: re.Pattern[str]) -> str:
    """Break each marker with a zero-width space, so that it reads the same and controls nothing."""
    return markers.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)


class Template(Settings):
    """A prompt, and how to read the reply. A pair's template has `labels` or, if blind, a `scale`.

    >>> Template(prompt='Rate {answer} as {"ok": true}', syntax="format").call((), 0, answer="4").prompt
    'Rate 4 as {"ok": true}'
    """

    prompt: str = Field(min_length=1)
    cue: str = "Verdict:"
    reasoning: bool = False
    labels: dict[str, Literal["first", "second", "tie"]] = Field(default_factory=dict)
    scale: tuple[int, int] | None = None
    system: str = ""
    field: str = Field(default="", description="the top-level field with the verdict, where the reply is JSON")
    classes: tuple[str, ...] = ()
    syntax: Literal["jinja", "format"] = Field(default="jinja", description="{{ name }}, or Python's {name}")

    @property
    def variables(self) -> frozenset[str]:
        return self._compiled.variables

    @property
    def attributes(self) -> frozenset[tuple[str, str]]:
        """Each variable with a name that it is asked for, as in `item.topic`."""
        return self._compiled.attributes

    def call(self, labels: tuple[str, ...], run: int, /, **values: object) -> Call:
        try:
            system, prompt = (each.render(values).strip() for each in self._compiled.parts)
        except Exception as error:
            raise InputError(f"The protocol's template cannot be filled in: {error}.") from error
        if not labels:
            return Call(prompt, reasoning=self.reasoning, run=run, system=system)
        writes = self.reasoning or bool(self.field)  # a JSON reply may give its reasons first
        return Call(prompt, labels, self.cue.strip(), writes, run, system=system, field=self.field)

    @property
    def _compiled(self) -> "_Compiled":
        return _compile(self.system, self.prompt, self.syntax)


class _Compiled(NamedTuple):
    parts: list[jinja2.Template]
    variables: frozenset[str]
    attributes: frozenset[tuple[str, str]]


@functools.lru_cache(maxsize=64)
def _compile(system: str, prompt: str, syntax: str) -> _Compiled:
    """No value can close one of the template's tags, or a turn of the chat."""
    sources = [_as_jinja(source) if syntax == "format" else source for source in (system, prompt)]
    tags = "|".join(sorted(set(re.findall(r"</(\w+)>", system + prompt)))) or "think"
    markers = re.compile(rf"{CONTROL}|(?i:</?(?:{tags})(?=[\s>]))")
    environment = ImmutableSandboxedEnvironment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: defuse(str(value).encode(errors="replace").decode(), markers),
    )
    try:
        trees = [environment.parse(source) for source in sources]
        parts = [environment.from_string(source) for source in sources]
        variables = frozenset(name for tree in trees for name in find_undeclared_variables(tree))
    except (jinja2.TemplateError, RecursionError) as error:
        raise ValueError(f'a template is not valid Jinja: {error}. For {{name}}, set syntax = "format"') from None
    return _Compiled(parts, variables, frozenset(pair for tree in trees for pair in _attributes(tree)))


def _attributes(tree: nodes.Template) -> list[tuple[str, str]]:
    dotted = [(each.node, each.attr) for each in tree.find_all(nodes.Getattr)]
    keyed = [(each.node, each.arg.value) for each in tree.find_all(nodes.Getitem) if isinstance(each.arg, nodes.Const)]
    return [(owner.name, str(name)) for owner, name in dotted + keyed if isinstance(owner, nodes.Name)]


def _as_jinja(source: str) -> str:
    """`{name}` is a variable, and a doubled brace is one brace. Other braces, such as those of JSON, are text."""
    is_escaped = "{{" in source  # or else `}}` merely closes two objects

    def translate(found: re.Match[str]) -> str:
        if found["name"]:
            return f"{{{{ {found['name']} }}}}"
        return f"{{{{ '{found[0][0] if is_escaped else found[0]}' }}}}"

    return re.sub(r"\{\{|\}\}|\{(?P<name>[^\W\d]\w*)\}|[{}]", translate, source)
