"""The JSON files that the project stores. Each starts with its `version` and its `kind`."""

import codecs
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from judge_audit.errors import InputError
from judge_audit.tables.files import read_bytes, reading
from judge_audit.tables.migrations import current_version, migrated
from judge_audit.tables.staging import replacing
from judge_audit.tables.write import refuse_overwrite


class StoredFile(pydantic.BaseModel):
    """The header of every format. A subclass narrows `kind` to one name, with that name as its default."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    version: int = 0
    """It is filled in from `migrations.py`."""
    kind: str

    @pydantic.model_validator(mode="before")
    @classmethod
    def _of_this_release(cls, fields: Any) -> Any:
        return {"version": current_version(_kind_of(cls)), **fields} if isinstance(fields, dict) else fields


class _Header(pydantic.BaseModel):
    version: int
    kind: str = ""


Format = TypeVar("Format", bound=StoredFile)


def read_stored(path: str | os.PathLike[str], format: type[Format], what: str) -> Format:
    """Read a file of this format, in any version up to the present. `what` completes the sentence "… is not"."""
    with reading(Path(path)):
        text = bytes(read_bytes(Path(path))).removeprefix(codecs.BOM_UTF8)
    return parse_stored(text, format, str(path), what)


def parse_stored(text: str | bytes, format: type[Format], name: str, what: str) -> Format:
    kind = _kind_of(format)
    try:
        version, newest = _Header.model_validate_json(text).version, current_version(kind)
        if not 1 <= version <= newest:
            raise InputError(f"{name} has version {version}, and this release reads up to version {newest}.")
        if version < newest:
            text = json.dumps(migrated(kind, json.loads(text) | {"version": version}))
        return format.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"{name} is not {what}: {where}: {fault['msg']}.") from None


def save_stored(text: str, path: str | os.PathLike[str], kind: str, inputs: Iterable[Path] = ()) -> None:
    """Write a stored file. It replaces only an earlier one of its kind."""
    require_replaceable(path, kind, inputs)
    with replacing(Path(path)) as draft:
        draft.write_text(text, encoding="utf-8")


def require_replaceable(path: str | os.PathLike[str], kind: str, inputs: Iterable[Path] = ()) -> None:
    """Raise if there is a file at `path` other than a stored file of this kind."""
    refuse_overwrite([file := Path(path)], inputs)
    if file.is_file() and file.stat().st_size:
        with suppress(pydantic.ValidationError):
            if _Header.model_validate_json(file.read_bytes().removeprefix(codecs.BOM_UTF8)).kind == kind:
                return
        raise InputError(f"{file} is no {kind}, and would be lost. Choose another output, or remove the file.")


def _kind_of(format: type[StoredFile]) -> str:
    return str(format.model_fields["kind"].default)
