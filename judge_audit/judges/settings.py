"""Checked, frozen settings, and the TOML files that hold them."""

import hashlib
import json
import tomllib
from pathlib import Path
from typing import Any

import pydantic

from judge_audit.errors import InputError

_MOST_BYTES = 1_000_000


class Settings(pydantic.BaseModel):
    """Frozen settings that refuse unknown names, and report mistakes without repeating the values."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **settings: object) -> None:
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if fault["type"] == "extra_forbidden":
                message = f"no such setting. Choose from: {', '.join(type(self).model_fields)}"
            where = " ".join([type(self).__name__, *map(str, fault["loc"])])
            raise InputError(f"{where}: {message}.") from None

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


def read_text(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over the limit of {_MOST_BYTES:,} bytes for a protocol or a rubric.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8. Save it again with that encoding.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def digest(*parts: object) -> str:
    """A SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
