"""What a user may hand over wherever a table is expected."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

Source: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | Table | Sequence[Source]"


@dataclass(frozen=True)
class Table:
    """A source in the user's own shape.

    `columns` maps our column names to the user's. `humans` names the human raters.
    """

    source: Source
    columns: Mapping[str, str] = field(default_factory=dict)
    humans: Sequence[str] = ()


def paths_of(*sources: "Source | None") -> tuple[Path, ...]:
    """The files behind these sources."""
    paths: list[Path] = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            paths.append(Path(source).resolve())
        elif isinstance(source, Table):
            paths += paths_of(source.source)
        elif isinstance(source, Sequence):
            paths += paths_of(*source)
    return tuple(paths)
