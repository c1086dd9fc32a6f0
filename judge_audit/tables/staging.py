"""Putting files in place whole: one file, or several in a folder at the same instant.

Drafts wait in a scratch folder beside their places. One file takes its place by a rename. Several cannot, so
each name first becomes a link through `shown` to its old content, and one rename turns `shown` to the drafts:

    report.html -> .writing-x/shown/report.html      .writing-x/shown -> old, and then -> new

Whenever the process dies, the names read as all old or all new. `_settle` then puts real files in place of the
links, at the end of a write or at the start of the next. The folder itself never moves, so it may be the working
folder or a mount point, and may hold other files.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from judge_audit.errors import InputError

_SCRATCH = ".writing-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft of the same name, which takes the place of `path` if all goes well."""
    _require_free_path(path)
    with _scratch_in(path.parent) as scratch:
        draft = _draft_of(path, scratch / "new" / path.name)
        yield draft
        draft.replace(path)


def replace_together(folder: Path, files: Mapping[str, bytes], removed: Collection[str] = ()) -> None:
    """Write `files` and delete those `removed`, all at once. Names are relative to the folder."""
    for name in files:
        _require_free_path(folder / name)
    with _scratch_in(folder) as scratch:
        for name, content in files.items():
            _draft_of(folder / name, scratch / "new" / name).write_bytes(content)
        try:
            (scratch / "shown").symlink_to("old", target_is_directory=True)
        except OSError:  # a disk without links, where the files can only follow each other closely
            return _replace_in_turn(scratch, files, removed)
        for name in [*files, *(name for name in removed if (folder / name).exists())]:
            _show_through_link(scratch, name)
        (scratch / "link").symlink_to("new", target_is_directory=True)
        (scratch / "link").replace(scratch / "shown")


def recover(folder: Path) -> None:
    """Tidy up after every write to this folder whose process has died."""
    for scratch in folder.glob(f"{_SCRATCH}*/"):
        with suppress(Timeout, OSError), FileLock(scratch / "lock", timeout=0):  # a living writer holds its lock
            _settle(scratch)
            shutil.rmtree(scratch)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    recover(folder)
    scratch = Path(tempfile.mkdtemp(dir=folder, prefix=_SCRATCH))
    settled = False
    try:
        with FileLock(scratch / "lock"):
            try:
                yield scratch
            finally:
                _settle(scratch)
                settled = True
    finally:
        if settled:  # until then, names in the folder may lead into it
            shutil.rmtree(scratch, ignore_errors=True)


def _require_free_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a file was to be written there. Choose another output.")
    if blocked := [parent for parent in path.parents if parent.is_file()]:
        raise InputError(f"{blocked[0]} is a file, and a folder is needed there. Choose another output.")


def _draft_of(path: Path, draft: Path) -> Path:
    """An empty file with the permissions of the one that it will replace, so that a private file stays private."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.touch()
    with suppress(FileNotFoundError):
        draft.chmod(path.stat().st_mode & 0o777 | 0o200)
    return draft


def _show_through_link(scratch: Path, name: str) -> None:
    place, old = scratch.parent / name, scratch / "old" / name
    for path in (place, old):
        path.parent.mkdir(parents=True, exist_ok=True)
    if place.exists():
        shutil.copy2(place, old)
    (scratch / "link").symlink_to(_link_for(scratch, name))
    (scratch / "link").replace(place)


def _link_for(scratch: Path, name: str | Path) -> Path:
    return Path(os.path.relpath(scratch.resolve() / "shown" / name, (scratch.parent / name).parent.resolve()))


def _settle(scratch: Path) -> None:
    """Replace each link by the file that it shows, or remove it where it shows none."""
    sides = scratch / "old", scratch / "new"
    for name in sorted({file.relative_to(side) for side in sides for file in side.rglob("*") if file.is_file()}):
        place, shown = scratch.parent / name, scratch / "shown" / name
        if not place.is_symlink() or place.readlink() != _link_for(scratch, name):
            continue
        if shown.exists():
            shown.replace(place)
        else:
            _remove(scratch.parent, name)


def _replace_in_turn(scratch: Path, files: Collection[str], removed: Collection[str]) -> None:
    for name in files:
        (scratch.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "new" / name).replace(scratch.parent / name)
    for name in removed:
        _remove(scratch.parent, Path(name))


def _remove(folder: Path, name: Path) -> None:
    """Delete a file, and any subfolders that this leaves empty."""
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in name.parents[:-1]:
            (folder / parent).rmdir()
