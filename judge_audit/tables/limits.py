"""The most that the reader takes. Each limit is far above real use, and is listed in docs/tables.md."""

from judge_audit.errors import InputError

MOST_BYTES = 4_000_000_000
"""One file holds no more than this, after decompression."""
MOST_EXPANSION = 200
FREE_BYTES = 16_000_000
"""A file may unpack to this size, whatever its expansion."""
MOST_FIELD_BYTES = 8_000_000
MOST_ID_BYTES = 100_000
MOST_NESTING = 200
"""The JSON parser's own limit."""
MOST_COLUMNS = 100_000
MOST_RATERS = 100_000
MOST_DIMENSIONS = 10_000
MOST_SCORES = 500_000
"""Distinct values in a ratings table."""
MOST_CLASSES = 200
MOST_CLASS_CHARACTERS = 100
MOST_STEPS = 1_000
"""A rating scale has no more steps than this from its bottom to its top."""


def check_size(name: object, size: int, packed: int | None = None) -> None:
    """Refuse a file that holds `size` bytes, in `packed` bytes on disk, if that is too much."""
    if size > MOST_BYTES:
        raise InputError(f"{name} holds more than the limit of {MOST_BYTES / 1e9:g} GB. Split it up.")
    if packed is not None and size > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_EXPANSION} times its size. "
            "If it is a real table, save it as plain CSV."
        )


def check_count(name: object, count: int, most: int, what: str, advice: str) -> None:
    """Refuse more than `most` of something."""
    if count > most:
        raise InputError(f"{name} has {count:,} {what}, and the limit is {most:,}. {advice}")
