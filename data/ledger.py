"""Knows which files Objectwise wrote, and whether they have changed since.

An output folder has a hidden ledger with a JSON line for each file. A line is added before its file appears, so the
ledger is right however a process ends.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock

from objectwise.data import files
from objectwise.data.errors import UserError

SAVED = "save"  # The writer of a file that a user named in `Result.save`.
CLAIMED = "-"  # Stands for a digest, where a command has only claimed the name of a file or folder.
_LEDGER, _LOCK = ".objectwise-files", ".objectwise-lock"
# Version 0.1.0 left only this. It is empty, or its lines are the top-level names of the last prediction.
_MARKER = ".objectwise-output"
_UNDER_ANY_MARKER = ("report.html", "scores.csv", "samples.npz", "snr.png", "converge.png")
_OF_A_SWEEP = ("sweep.json", "runs", "scores.png", "curves.png")
_UNDER_AN_EMPTY_MARKER = (
    *("videos", "denoised", "tracks.txt", "tracks.mp4", "groups.csv"),
    *("objects.jsonl", "classes.jsonl", "clusters.jsonl", "results.jsonl"),
)
_IN_MARKED_FOLDERS = ("*.png", "*.mp4", "*.json", "tracks.txt")


class Entry(NamedTuple):
    """One version of a file.

    Attributes:
        name: its path in the folder.
        sha256: of its content. It is empty where an earlier release may have written the file, and kept no digest.
        writer: what wrote it, such as "predict".
    """

    name: str
    sha256: str
    writer: str


class Ledger:
    """The files that Objectwise wrote in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @functools.cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """The versions that each file may have: more than one, if a run ended while it replaced the file."""
        entries: dict[str, list[Entry]] = {}
        for entry in (*self._marked(), *self._listed()):
            entries.setdefault(entry.name, []).append(entry)
        return entries

    def unchanged(self, name: str) -> Entry | None:
        """Returns a file's entry, unless it is gone or is known to differ from what was written."""
        path = self.folder / name
        if name not in self.entries or path.is_symlink() or not path.is_file():
            return None
        by_digest = {entry.sha256: entry for entry in self.entries[name]}
        return by_digest.get(digest(path)) or by_digest.get("")

    def add(self, entry: Entry) -> None:
        with (self.folder / _LEDGER).open("ab") as file:
            file.write(_line(entry))
        if "entries" in vars(self):  # Adding to a long ledger need not read it.
            self.entries.setdefault(entry.name, []).append(entry)

    def put(self, partial: Path, name: str, writer: str) -> None:
        """Gives a whole file its name, in place of any that has it."""
        entry = Entry(name, digest(partial), writer)
        self.add(entry)
        if files.exists(self.folder / name):  # A power cut must not take both.
            files.sync(partial)
        os.replace(partial, self.folder / name)
        if "entries" in vars(self):
            self.entries[name] = [entry]

    def tidy(self) -> None:
        """Writes the ledger anew, without the files that are gone."""
        present = [name for name in self.entries if os.path.lexists(self.folder / name)]
        self.entries = {name: list(dict.fromkeys(self.entries[name])) for name in present}
        with files.whole_file(self.folder / _LEDGER) as file:
            file.writelines(_line(entry) for versions in self.entries.values() for entry in versions)
        (self.folder / _MARKER).unlink(missing_ok=True)

    def _listed(self) -> Iterator[Entry]:
        if not os.path.isfile(self.folder / _LEDGER):
            return
        for line in (self.folder / _LEDGER).read_bytes().splitlines():
            try:
                entry = Entry(**json.loads(line))
            except (ValueError, TypeError):  # It was cut short, so its file never appeared.
                continue
            if not Path(entry.name).anchor and ".." not in Path(entry.name).parts:
                yield entry

    def _marked(self) -> Iterator[Entry]:
        if not os.path.isfile(self.folder / _MARKER):
            return
        names = (self.folder / _MARKER).read_text(errors="replace").split()
        if not names:  # Any command may have left it, so masks/ alone could be the user's labels.
            names = [*_UNDER_AN_EMPTY_MARKER, *["masks", "overlays"] * (self.folder / "objects.jsonl").exists()]
        names += [*_UNDER_ANY_MARKER, *_OF_A_SWEEP * (self.folder / "sweep.json").exists()]
        for top in (path for path in self.folder.iterdir() if path.name in names):
            found = [path for pattern in _IN_MARKED_FOLDERS for path in top.rglob(pattern)] if top.is_dir() else [top]
            yield from (Entry(path.relative_to(self.folder).as_posix(), "", "") for path in found)


class OwnOutput:
    """Tells a reader which of the files that it comes across are Objectwise's results, and so neither input nor truth.

    Args:
        named: the path that the user gave. Naming a result, or a folder of them such as `out/overlays`, asks for it.
    """

    def __init__(self, named: Path) -> None:
        self._named = Path(os.path.abspath(named))
        self._ledgers: dict[Path, list[Ledger]] = {}

    def holds(self, path: Path) -> bool:
        """Whether a file is a result, even an edited one. Such a file is no input."""
        return any(self._listings(path)) or (_is_saved_picture(path) and Path(os.path.abspath(path)) != self._named)

    def holds_unchanged(self, path: Path) -> bool:
        """Whether a file is a result that nobody has corrected. Such a file is no label."""
        return any(ledger.unchanged(name) for ledger, name in self._listings(path))

    def _listings(self, path: Path) -> Iterator[tuple[Ledger, str]]:
        path = Path(os.path.abspath(path))
        for ledger in self._ledgers_over(path.parent):
            name = path.relative_to(ledger.folder).as_posix()
            asked_for = ledger.folder in self._named.parents and path.is_relative_to(self._named)
            if name in ledger.entries and not asked_for:
                yield ledger, name

    def _ledgers_over(self, folder: Path) -> list[Ledger]:
        if folder not in self._ledgers:
            above = [] if folder == folder.parent else self._ledgers_over(folder.parent)
            ledger = Ledger(folder)
            self._ledgers[folder] = [ledger, *above] if ledger.entries else above
        return self._ledgers[folder]


@contextlib.contextmanager
def locked(folder: Path, wait: bool) -> Iterator[None]:
    """Lets one process at a time write in a folder. The system frees the lock however the process ends."""
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=wait)
    except filelock.Timeout as error:
        raise UserError(f"{folder}: in use by another process. Let it end, or choose another --output.") from error
    with lock:
        yield


def names_beside(name: str) -> Iterator[str]:
    """Yields a.png, a.new.png, a.new2.png and so on."""
    stem, suffix = os.path.splitext(name)
    yield from (name, f"{stem}.new{suffix}")
    yield from (f"{stem}.new{number}{suffix}" for number in itertools.count(2))


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_saved_picture(path: Path) -> bool:
    """`Result.save` never replaces a file in a folder, so it keeps no ledger there. Its names tell."""
    return (
        path.name.endswith((".plot.png", ".mask.png", ".mask.tif"))
        and path.with_suffix("").with_suffix(".json").exists()
    )


def _line(entry: Entry) -> bytes:
    """It starts with the line break, so that it stands alone even after a line that was cut short."""
    return b"\n" + json.dumps(entry._asdict()).encode()
