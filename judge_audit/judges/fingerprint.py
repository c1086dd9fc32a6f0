"""A revision for a user's function, so that the store never answers for a function that has changed."""

import dis
import functools
import inspect
import json
import re
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.judges.settings import digest

_STORES = {"STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR"}
_MUTATORS = {"append", "extend", "add", "update", "pop", "setdefault", "clear"}
_SECRET = re.compile("api.?key|secret|password|token$", re.I)
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def fingerprint(function: object) -> str:
    """A digest of the code and of the plain data that it refers to, without what it changes as it runs.

    >>> def always(label, log):
    ...     return lambda prompt: log.append(prompt) or label
    >>> fingerprint(always("A", [])) == fingerprint(always("A", ["seen"])) != fingerprint(always("B", []))
    True
    """
    parts = list(_parts("", function, set()))
    state = {name for _, code in parts if inspect.iscode(code) for name in _changed_by(code)}
    return digest([(name, _plain(part)) for name, part in parts if name not in state and not _SECRET.search(name)])[:12]


def _parts(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, object]]:
    if inspect.iscode(value):
        yield name, value
        for constant in value.co_consts:
            yield from _parts("", constant, seen)
    elif inspect.ismodule(value) or inspect.isbuiltin(value):
        yield name, value.__name__
    elif inspect.isclass(value):
        yield name, value.__name__
        yield from _members(value, seen)
    elif not callable(value):  # data, or an object such as a client, of which only the public settings count
        yield name, value
        settings = getattr(value, "__dict__", {}).items()
        yield from ((key, part) for key, part in settings if key[:1] != "_" and isinstance(part, str | int | float))
        yield from _members(type(value), seen)
    elif id(value) not in seen:
        seen.add(id(value))
        for key, part in _made_of(value):
            yield from _parts(key, part, seen)


def _members(kind: type, seen: set[int]) -> Iterator[tuple[str, object]]:
    """The methods and the constants of a class of the user's, with those that it inherits."""
    for each in kind.__mro__:
        if id(each) in seen or not _is_users(each.__module__):
            continue
        seen.add(id(each))
        for name, member in vars(each).items():
            member = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            if name.startswith("__") and name.endswith("__") and name != "__init__":
                continue  # Python and its libraries put their own there
            if inspect.isfunction(member) and _is_users(member.__module__):
                yield from _parts(name, member, seen)
            elif isinstance(member, str | int | float | tuple):
                yield name, member


def _made_of(function: Any) -> list[tuple[str, object]]:
    if isinstance(function, functools.partial):
        return [("", part) for part in (function.func, *function.args)] + list(function.keywords.items())
    if inspect.ismethod(function):
        return [("", function.__func__), *_of_instance(function.__self__)]
    if not inspect.isfunction(function):
        return [("", type(function).__call__), *_of_instance(function)]
    codes = [code for _, code in _parts("", function.__code__, set()) if inspect.iscode(code)]
    steps = [step for code in codes for step in dis.get_instructions(code)]
    names, scope = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}, function.__globals__
    used = [(name, scope[name]) for name in sorted(names & scope.keys())]
    closed = sorted(inspect.getclosurevars(function).nonlocals.items())
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    for module in [value for _, value in used + closed if inspect.ismodule(value) and _is_users(value.__name__)]:
        used += [(name, vars(module)[name]) for name in sorted(attributes & vars(module).keys())]
    own = [  # a library's functions keep caches, so they are not followed
        (name, value)
        for name, value in used
        if not inspect.isfunction(value) or value.__module__ == function.__module__ or _is_users(value.__module__)
    ]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [("", part) for part in (function.__code__, *defaults)] + own + closed


def _of_instance(instance: object) -> list[tuple[str, object]]:
    return [("", type(instance)), *getattr(instance, "__dict__", {}).items()]


def _is_users(module: str | None) -> bool:
    """Whether a module is the user's own code, and not Python's, an installed library's or this package's."""
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if not module or not file:
        return module == "__main__"
    return module.partition(".")[0] != "judge_audit" and not any(map(Path(file).is_relative_to, _LIBRARIES))


def _changed_by(code: CodeType) -> set[str]:
    """The names that the code assigns to, and those whose list or dict it alters."""
    changed, previous = set(), None
    loaded: dict[object, list[str]] = defaultdict(list)
    for step in dis.get_instructions(code):
        line = step.positions and step.positions.lineno
        if step.opname in _STORES:
            changed.add(step.argval)
        elif step.opname == "STORE_SUBSCR":
            changed.update(loaded[line])
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"):
            loaded[line].append(step.argval)
            if step.argval in _MUTATORS and isinstance(previous, str):
                changed.add(previous)
        previous = step.argval
    return changed


def _plain(value: object) -> object:
    if inspect.iscode(value):
        return value.co_code.hex(), value.co_names
    try:
        return json.dumps(value, skipkeys=True, default=_contents)
    except (ValueError, RecursionError):
        return None


def _contents(value: Any) -> object:
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_csv()
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else type(value).__name__
