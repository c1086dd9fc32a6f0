"""Digests of the texts that were judged, so that a judgment is never joined to other texts under the same id.

A digest is a letter, which keeps spreadsheets from taking it for a number, and eight hex digits for each text.
Zeros stand for a text that the judge did not have. Line endings, Unicode form and the white space around a text
play no part. A pair's responses stand in the order shown, so verdicts that are swapped with their pairs stay valid.
"""

import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judge_audit.errors import InputError, listing, option
from judge_audit.tables.sheet import quoted
from judge_audit.tables.text import TEXT, as_series, as_text, encode, flags, text_of

DIGEST = "text_digest"
ITEM_TEXTS = ("source", "output", "reference", "history", "context")
PAIR_TEXTS = ("prompt", "response_a", "response_b", "reference", "history", "context")
_LEAST_TEXTS: dict[tuple[str, ...], int] = {ITEM_TEXTS: 3, PAIR_TEXTS: 5}
"""A digest ends after this many texts, unless a later one is there."""

Records: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]
Hashes: TypeAlias = NDArray[np.uint32]
"""Rows × texts."""
_ALWAYS_SHOWN = ("prompt", "response_a", "response_b")
_SWAPPED = [0, 2, 1, 3, 4, 5]
_SPACES = " \t\r\n"


def with_digests(rows: pd.DataFrame, texts: pd.DataFrame) -> pd.DataFrame:
    """Ratings of these items, or verdicts or decisions on these pairs, with the digest of each one's texts."""
    key, names = _kind(rows)
    hashes = _hashes(texts, names)
    if not rows[key].equals(texts[key]):
        place = pd.Index(texts[key]).get_indexer(pd.Index(rows[key]))
        hashes = np.where(place[:, None] >= 0, hashes[place], 0).astype(np.uint32)
    if not hashes.any():
        return rows
    hashes = _in_order_shown(hashes, rows)
    digits = pa.py_buffer(hashes.astype(">u4").tobytes().hex().encode())
    digests = pa.Array.from_buffers(pa.binary(8 * len(names)), len(hashes), [None, digits]).cast(TEXT)
    least = _LEAST_TEXTS[names]
    shortened = pc.binary_replace_slice(digests, 8 * least, 8 * len(names), "")
    digests = pc.if_else(hashes[:, least:].any(axis=1), digests, shortened)
    return rows.assign(**{DIGEST: as_series(pc.binary_replace_slice(digests, 0, 0, "t"), rows.index)})


def digest_of(row: Mapping[str, Any], texts: Mapping[str, Any]) -> str:
    """The same for one row."""
    names = _kind(row)[1]
    hashes = _hashes([texts], names)[0]
    if "pair" in row and "order" in row and _b_stands_first(row["order"], row["verdict"]):
        hashes = hashes[_SWAPPED]
    least = _LEAST_TEXTS[names]
    digits: str = (hashes if hashes[least:].any() else hashes[:least]).astype(">u4").tobytes().hex()
    return f"t{digits}"


@dataclass(frozen=True, eq=False)
class JudgedTexts:
    """What some rows say that each item's or pair's texts were."""

    key: str
    names: Sequence[str]
    hashes: Hashes
    """One row for each item or pair, and a last row of zeros for any that has no judgment."""

    @classmethod
    def of(cls, rows: pd.DataFrame, place: NDArray[np.integer], size: int) -> Self | None:
        """`place` numbers each row's item or pair, and −1 skips a row. None where the rows have no digests."""
        if DIGEST not in rows:
            return None
        key, names = _kind(rows)
        recorded = _in_order_shown(_parsed(rows[DIGEST], _LEAST_TEXTS[names], len(names)), rows)
        if key == "pair" and "order" in rows:  # a tie from both orders holds whichever way round the responses are
            recorded[((rows["order"] == "both") & ~rows["verdict"].isin(["a", "b"])).to_numpy(), 1:3] = 0
        hashes = np.zeros((size + 1, len(names)), np.uint32)
        for column, name in enumerate(names):
            seen = np.flatnonzero((recorded[:, column] != 0) & (place >= 0))
            hashes[place[seen], column] = recorded[seen, column]
            if (torn := hashes[place[seen], column] != recorded[seen, column]).any():
                ids = listing(map(quoted, rows[key].iloc[seen[torn]].unique()), 3)
                raise InputError(
                    f"The judgments of the {key} {ids} are of different texts: their {name} differs. Give each "
                    f"version its own id, or judge them again. {_way_out()}"
                )
        return cls(key, names, hashes)

    def require_same(self, texts: Records, place: NDArray[np.integer] | None = None) -> None:
        """Raise unless these are the texts that were judged. `place` numbers them, if they are not in order."""
        judged, now = self.hashes[:-1] if place is None else self.hashes[place], _hashes(texts, self.names)
        differs = (judged != now) & (judged != 0) & (now != 0)
        if not differs.any():
            return
        rows = np.flatnonzero(differs.any(axis=1))
        ids = pd.DataFrame(texts)[self.key].tolist()
        first = rows[0]
        if self.key == "pair" and (judged[first, 1:3] == now[first, 2:0:-1]).all() and differs[first, 1]:
            how = "its two responses have changed places"
        else:
            how = f"its {self.names[differs[first].argmax()]} has changed"
        others = f" In all, {len(rows):,} differ: {listing((quoted(ids[row]) for row in rows), 3)}." * (len(rows) > 1)
        raise InputError(
            f"The {self.key} {quoted(ids[first])} is not the one that was judged under that id: {how}.{others} "
            f"Use the texts as they were, or judge them again. {_way_out()}"
        )


def _kind(rows: pd.DataFrame | Mapping[str, Any]) -> tuple[str, tuple[str, ...]]:
    return ("item", ITEM_TEXTS) if "rater" in rows else ("pair", PAIR_TEXTS)


def _hashes(texts: Records, names: Sequence[str]) -> Hashes:
    hashes = np.zeros((len(texts), len(names)), np.uint32)
    for column, name in enumerate(names):
        blank = int(name in _ALWAYS_SHOWN)
        if not isinstance(texts, pd.DataFrame):
            hashes[:, column] = [_checksum(row.get(name), blank) for row in texts]
        elif name == "history" and name in texts:
            hashes[:, column] = [_checksum(history, blank) for history in texts[name]]
        elif name in texts:
            hashes[:, column] = _checksums(as_text(texts[name]), blank)
    return hashes


def _checksum(cell: object, blank: int) -> int:
    """A checksum is odd, so that it is never taken for a text that is absent."""
    if type(cell) is not str:
        cell = "\n".join(sorted(_texts_in(cell))) if pd.api.types.is_list_like(cell) else text_of(cell) or ""
    text = unicodedata.normalize("NFC", cell).replace("\r", "").strip(_SPACES)
    return zlib.crc32(text.encode(errors="replace")) | 1 if text else blank


def _checksums(cells: pa.ChunkedArray, blank: int) -> Hashes:
    """`_checksum` of a whole column. ASCII without a carriage return needs no Python code for each cell."""
    texts = pc.ascii_trim(cells.fill_null(""), _SPACES)
    as_bytes = texts.cast(pa.large_binary()).to_numpy()
    checksums = np.fromiter(map(zlib.crc32, as_bytes), np.uint32, len(texts))
    checksums |= 1
    checksums[pc.binary_length(texts).to_numpy() == 0] = blank
    others = ~flags(pc.string_is_ascii(texts)) | flags(pc.match_substring_regex(texts, "\r"))
    checksums[others] = [_checksum(text, blank) for text in texts.filter(others).to_numpy()]
    return checksums


def _texts_in(history: object) -> Iterator[str]:
    if isinstance(history, str):
        yield history
    elif isinstance(history, Iterable):
        for part in history.values() if isinstance(history, Mapping) else history:
            yield from _texts_in(part)


def _parsed(digests: pd.Series, least: int, texts: int) -> Hashes:
    codes, labels = encode(digests)
    labels = labels.fill_null("t" + "0" * 8 * texts)
    if (bad := ~flags(pc.match_substring_regex(labels, f"^t([0-9a-f]{{{8 * least}}}|[0-9a-f]{{{8 * texts}}})$"))).any():
        raise InputError(f"{quoted(labels[int(bad.argmax())].as_py())} is not one of our digests. {_way_out()}")
    labels = pc.ascii_rpad(labels, 1 + 8 * texts, "0")
    digits = "".join(pc.binary_replace_slice(labels, 0, 1, "").to_numpy(zero_copy_only=False))
    return np.frombuffer(bytes.fromhex(digits), ">u4").astype(np.uint32).reshape(-1, texts).take(codes, axis=0)


def _in_order_shown(hashes: Hashes, rows: pd.DataFrame) -> Hashes:
    """Exchange the responses of the rows that showed `response_b` first. Doing it twice changes nothing."""
    if "order" not in rows or "pair" not in rows:
        return hashes
    swapped = _b_stands_first(rows["order"], rows["verdict"]).to_numpy(bool)
    return np.where(swapped[:, None], hashes[:, _SWAPPED], hashes)


def _b_stands_first(order: Any, verdict: Any) -> Any:
    """It takes cells or whole columns. A verdict from both orders has no first response, so its winner stands first."""
    return (order == "ba") | ((order == "both") & (verdict == "b"))


def _way_out() -> str:
    return f"If the judgments still hold, remove their {DIGEST} column, or pass {option('ignore', DIGEST)}."
