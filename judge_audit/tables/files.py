"""From a file's name to its bytes, and from its bytes to UTF-8."""

import gzip
import io
import json
import logging
import mmap
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardetng_py
import pyarrow as pa

from judge_audit.errors import InputError, option
from judge_audit.progress import notice
from judge_audit.tables import limits

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")
_OTHER_NAMES = {"txt": "tsv", "tab": "tsv", "ndjson": "jsonl", "xlsm": "xlsx"}
_KEPT_BYTES = 256_000_000
_MAPPED_BYTES = 8_000_000

Bytes = bytes | mmap.mmap


def format_of(path: Path) -> str:
    """The format that a file's name gives, which must be one that we read."""
    if (kind := named_format(path)) not in FORMATS:
        raise InputError(f"{path}: the name must end in one of .{', .'.join(FORMATS)}, with or without .gz.")
    return kind


def named_format(path: Path) -> str:
    """A name's ending in its usual spelling, with any `.gz` set aside."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")
    return _OTHER_NAMES.get(ending, ending)


@contextmanager
def reading(path: object, *others: type[Exception]) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into our own error."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Split it up.") from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        pa.ArrowException,
        UnicodeError,
        *others,
    ) as error:
        reason = getattr(error, "strerror", None) or str(error)[:200]
        raise InputError(f"{path} cannot be read: {reason!r}. Check that it is whole, or save it again.") from error


def read_bytes(path: Path) -> Bytes:
    """A file's content, unpacked if it is gzipped. A large file is mapped, which saves a copy."""
    if path.is_char_device():
        raise InputError(f"{path} is a device. Give a file.")
    limits.check_size(path, size := path.stat().st_size)
    with path.open("rb") as file:
        data = file.read() if size < _MAPPED_BYTES else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return _gunzip(path, bytes(data)) if data[:2] == b"\x1f\x8b" else data


def read_utf8(path: Path, encoding: str | None = None) -> Bytes:
    """A text file's content as UTF-8, without a byte-order mark."""
    data = read_bytes(path)
    if data[:4] in (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is a workbook, archive or Parquet file, not text. Correct its name's ending.")
    unicode = json.detect_encoding(data[:4])  # by its byte-order mark, or by where its zero bytes are
    if unicode.startswith("utf-8") and _is_utf8(data):
        return data[3:] if unicode == "utf-8-sig" else data
    if unicode != "utf-8":
        encoding = unicode
    elif encoding is None:
        encoding = chardetng_py.detect(bytes(data))
        notice(
            f"{path} is not Unicode, and was read as {encoding}. If its accents come out wrong, "
            f"pass {option('encoding')}."
        )
    else:
        notice(f"{path} was read as {encoding}.", logging.INFO)
    try:
        return str(data, encoding).encode()
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be decoded: {error}. Save it as UTF-8, or pass {option('encoding')}."
        ) from error


def _gunzip(path: Path, data: bytes) -> bytes:
    """Past a point the content is only counted, so that a bomb is refused before it fills memory."""
    packed, chunks, size = io.BytesIO(data), [], 0
    with gzip.GzipFile(fileobj=packed) as stream:
        while chunk := stream.read(1 << 22):
            size += len(chunk)
            limits.check_size(path, size, packed.tell())
            if size <= _KEPT_BYTES:
                chunks.append(chunk)
    return b"".join(chunks) if size <= _KEPT_BYTES else gzip.decompress(data)


def _is_utf8(data: Bytes) -> bool:
    """Arrow checks in place, where decoding would take up to four times the file's size."""
    ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
