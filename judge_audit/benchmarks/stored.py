"""Reading the JSON files that this package writes."""

import codecs
from pathlib import Path
from typing import TypeVar

import pydantic

from judge_audit.errors import InputError
from judge_audit.tables.files import read_bytes, reading

VERSION = 1


class Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    version: int


File = TypeVar("File", bound=Stored)


def read_stored(path: Path, kind: type[File], what: str) -> File:
    """`what` completes the sentence "… is not"."""
    with reading(path):
        text = bytes(read_bytes(path)).removeprefix(codecs.BOM_UTF8)
    try:
        if (version := Stored.model_validate_json(text).version) != VERSION:
            raise InputError(f"{path} has version {version}, and this release reads version {VERSION}.")
        return kind.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"{path} is not {what}: {where}: {fault['msg']}.") from None
