"""Reading the versioned JSON files that the project writes."""

import codecs
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pydantic

from judge_audit.errors import InputError
from judge_audit.tables.files import read_bytes, reading
from judge_audit.tables.staging import replacing
from judge_audit.tables.write import refuse_overwrite

Model = TypeVar("Model", bound=pydantic.BaseModel)


class _Header(pydantic.BaseModel):
    version: int
    kind: str = ""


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
