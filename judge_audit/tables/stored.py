"""Reading the versioned JSON files that the project writes."""

import codecs
import os
from pathlib import Path
from typing import TypeVar

import pydantic

from judge_audit.errors import InputError
from judge_audit.tables.files import read_bytes, reading

Model = TypeVar("Model", bound=pydantic.BaseModel)


class _Header(pydantic.BaseModel):
    version: int


def read_stored(path: str | os.PathLike[str], model: type[Model], what: str, version: int = 1) -> Model:
    """Read a file as a model. `what` completes the sentence "… is not"."""
    with reading(Path(path)):
        text = bytes(read_bytes(Path(path))).removeprefix(codecs.BOM_UTF8)
    return parse_stored(text, model, str(path), what, version)


def parse_stored(text: str | bytes, model: type[Model], name: str, what: str, version: int = 1) -> Model:
    try:
        if (found := _Header.model_validate_json(text).version) != version:
            raise InputError(f"{name} has version {found}, and this release reads version {version}.")
        return model.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"{name} is not {what}: {where}: {fault['msg']}.") from None
