"""Chat messages as text, in the shapes that the common APIs and data sets use."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from judge_audit.tables.text import text_of as cell_text

_ROLES = {"human": "user", "gpt": "assistant", "ai": "assistant", "model": "assistant", "function": "tool"}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "reasoning")
_CALLS = ("tool_use", "tool_call", "function", "function_call", "server_tool_use", "toolUse", "functionCall")
_RESULTS = ("tool_result", "function_call_output", "function_response", "toolResult", "functionResponse")
_MEDIA = re.compile("image|audio|video|document|file|inline_?data", re.IGNORECASE)
_NESTED = re.compile(r"\s*(?:\[\s*)?\{\s*[\"']")
_DEEPEST = 20


class Turn(NamedTuple):
    speaker: str
    text: str


def text_of(cell: object) -> str:
    """A table's cell as text. A blank is the empty string."""
    return cell_text(cell) or ""


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def parsed(cell: object) -> Any:
    """The list or object in a cell, which flat files hold as JSON or in Python's notation. Any other cell as it is."""
    if not (isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") and cell.rstrip()[-1] in "]}"):
        return cell
    try:
        return from_json(cell)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(cell.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return cell


def is_message(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    has_body = any(name in value for name in ("content", "parts", "value", "tool_calls", "function_call"))
    return (bool(_role(value)) and has_body) or value.get("type") in ("function_call", "function_call_output")


class Renderer:
    """Turns messages into text, and keeps the kinds of content that text cannot show."""

    def __init__(self) -> None:
        self.unseen: set[str] = set()

    def cell(self, cell: object, speaker: str) -> list[Turn]:
        """A cell's turns: its messages, or one turn of the speaker's with its text or its content parts."""
        value = parsed(cell) if not isinstance(cell, str) or _NESTED.match(cell) else cell
        values: list[Any] = list(value) if is_list(value) else [value]
        if values and all(map(is_message, values)):
            return [self.turn(message) for message in values]
        if is_list(value) and values and all(map(_is_part, values)):
            return [Turn(speaker, self.content(values))]
        return [Turn(speaker, text_of(cell))]

    def turn(self, message: Mapping[str, Any]) -> Turn:
        if not (role := _role(message)):  # the Responses API lists calls and results beside messages
            return Turn("assistant" if message["type"] == "function_call" else "tool", self._part(message))
        content = _first(message, "content", "parts", "value")
        parts = [self.content(content), text_of(message.get("refusal"))]
        if role == "tool" and (call := _first(message, "tool_call_id", "name")):
            parts[0] = f"[result of {text_of(call)}] {parts[0]}"
        calls = [*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))]
        parts += [_call(call) for call in calls]
        parts += [self._hidden("image") for _ in _listed(message.get("images"))]
        parts += [self._hidden("audio") for _ in _listed(message.get("audio"))]
        return Turn(role, "\n".join(filter(None, parts)))

    def content(self, content: object, depth: int = 0) -> str:
        """A text, a part, or a list of those. Any other value is shown as JSON."""
        if is_list(content):
            return "\n".join(self._part(part, depth) for part in _listed(content))
        return self._part(content, depth) if _is_part(content) else text_of(content)

    def _part(self, part: Any, depth: int = 0) -> str:
        if not isinstance(part, Mapping) or depth > _DEEPEST:
            return text_of(part)
        kind = _kind(part)
        body = part[kind] if isinstance(part.get(kind), Mapping) else part
        if kind in _TEXTS:
            return text_of(_first(part, "text", "refusal"))
        if kind in _THOUGHTS and isinstance(thought := _first(part, *_THOUGHTS, "text"), str):
            return f"[thinking] {thought}"
        if kind in _CALLS:
            return _call(part if kind == "function" else body)
        if kind in _RESULTS:
            call = text_of(_first(body, "tool_use_id", "toolUseId", "call_id", "id", "name"))
            result = self.content(_first(body, "content", "output", "response"), depth + 1)
            return f"[{'error from' if body.get('is_error') else 'result of'} {call}] {result}"
        if media := _MEDIA.search(kind):
            return self._hidden("file" if "inline" in media[0].lower() else media[0].lower())
        if "thinking" in kind or kind in _THOUGHTS:
            return self._hidden("thinking")
        return text_of(dict(part))

    def _hidden(self, kind: str) -> str:
        self.unseen.add(kind)
        return f"[{kind} not shown]"


def _role(message: Mapping[str, Any]) -> str:
    named = _first(message, "role", "from")
    if named is None and message.get("type") in ("human", "ai", "system", "tool"):  # LangChain
        named = message["type"]
    return re.sub(r'["<>\n]', " ", _ROLES.get(named, named)) if isinstance(named, str) else ""


def _kind(part: Mapping[str, Any]) -> str:
    """Gemini and Bedrock name a part by its key. Parquet gives every part all keys, most of them null."""
    keys = [str(name) for name, value in part.items() if value is not None]
    known = [name for name in keys if name in (*_TEXTS, *_CALLS, *_RESULTS) or _MEDIA.search(name)]
    return text_of(part.get("type")) or next(iter(known), "")


def _is_part(value: object) -> bool:
    """Whether it is surely a part of a message, and not JSON that a response was asked to hold."""
    if not isinstance(value, Mapping) or not isinstance(kind := value.get("type"), str):
        return False
    if kind in _TEXTS:
        others = {name for name, each in value.items() if each is not None} - {"type", "text", "refusal"}
        return isinstance(_first(value, "text", "refusal"), str) and others <= {"annotations", "cache_control"}
    has_payload = _first(value, kind, "source", "image_url", "file_id", "file_data") is not None
    return kind in ("tool_use", "tool_result", "thinking") or bool(_MEDIA.search(kind) and has_payload)


def _call(call: Any) -> str:
    if not isinstance(call, Mapping):
        return f"[tool call] {text_of(call)}"
    function = call["function"] if isinstance(call.get("function"), Mapping) else call
    if function.get("name") is None:
        return f"[tool call] {text_of(dict(call))}"
    arguments = _first(function, "arguments", "input", "args")
    if isinstance(arguments, Mapping):
        arguments = json.dumps(from_json(text_of(dict(arguments))), ensure_ascii=False)
    label = " ".join(filter(None, ["tool call", text_of(_first(call, "call_id", "toolUseId", "id"))]))
    return f"[{label}] {text_of(function['name'])}({text_of(arguments)})"


def _first(mapping: Mapping[str, Any], *names: str) -> Any:
    return next((mapping[name] for name in names if mapping.get(name) is not None), None)


def _listed(value: Any) -> list[Any]:
    return list(value) if is_list(value) else [] if value is None else [value]
