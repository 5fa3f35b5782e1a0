"""Writes the files of `Result.save`, and never over another result or a file of the user's."""

import itertools
import warnings
from collections.abc import Mapping
from pathlib import Path, PurePath

from objectwise.data import files, ledger
from objectwise.data.ledger import Ledger


def save_as(path: Path, content: bytes) -> Path:
    """Replaces only an unchanged file of an earlier `save`. Returns the path that was written."""
    files.make_folder(path.parent, "path")
    with ledger.locked(path.parent, wait=True):
        known = Ledger(path.parent)
        for name in ledger.names_beside(path.name):
            if not files.exists(path.parent / name) or _holds(path.parent / name, content):
                _write(known, name, content)
                break
            if (earlier := known.unchanged(name)) and earlier.writer == ledger.SAVED:
                _write(known, name, content)
                known.tidy()
                break
    if name != path.name:
        warnings.warn(f"{path}: kept, as `save` did not write it or it has changed. Wrote {name}.", stacklevel=3)
    return path.parent / name


def save_in(folder: Path, name: str, by_ending: Mapping[str, bytes]) -> None:
    """Writes `name` with each ending. A result that has the name of another, with other content, gets a number."""
    parts = [part for part in PurePath(name).parts if part not in (PurePath(name).anchor, "..")] or ["result"]
    files.make_folder(folder.joinpath(*parts[:-1]), "path")
    for number in itertools.count(1):
        stem = "/".join(parts) + f"-{number}" * (number > 1)
        named = {folder / (stem + ending): content for ending, content in by_ending.items()}
        missing = [path for path, content in named.items() if not _holds(path, content)]
        if not any(map(files.exists, missing)) and all(_claim(path) for path in missing[:1]):
            break
    for path in missing:
        with files.whole_file(path, durable=False) as file:
            file.write(named[path])


def _claim(path: Path) -> bool:
    """Makes an empty file, unless another process that saves here has just taken the name."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _write(known: Ledger, name: str, content: bytes) -> None:
    if _holds(known.folder / name, content):
        return
    partial = files.partial_path(known.folder)
    try:
        partial.write_bytes(content)
        known.put(partial, name, ledger.SAVED)
    finally:
        partial.unlink(missing_ok=True)
