"""Writes a command's files so that nothing of the user's is lost, however the command ends."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

import numpy as np
from absl import logging
from PIL import Image

from objectwise.data import files, ledger
from objectwise.data.errors import UserError, some_of
from objectwise.data.ledger import Entry, Ledger
from objectwise.runner.reporting import picture_files, report

REPORT = "report.html"
_SET_ASIDE = "earlier"


class NewFile(NamedTuple):
    path: Path  # A hidden one, to write to.
    name: str  # What it will be called in the folder.


class OutputFolder:
    """The `--output` of one command. Use it in a `with` block.

    A new file appears once it is whole. One that replaces another waits until the block has ended without an error,
    so that earlier results stay together. It only ever replaces a file that Objectwise wrote and nobody has changed.

    Args:
        path: the folder.
        names: the files and folders that will be written in it.
        inputs: what must not be overwritten, such as `predicting.input_paths(path)`.
        supersedes: a name for this kind of output, if a complete one is to remove what is left of the last.

    Attributes:
        complete: set it to false if some inputs failed. The earlier results are then all kept.
        edited: the names of the user's files that a new one has gone beside, with the names of those.
    """

    def __init__(self, path: Path, names: Sequence[str], inputs: Iterable[Path] = (), supersedes: str = "") -> None:
        self.path, self.complete, self.edited = path, True, dict[str, str]()
        self._ledger, self._writer = Ledger(path), supersedes
        self._written: set[str] = set()
        self._waiting: dict[str, Path] = {}
        self._set_aside: list[str] = []
        self._abandoned = False
        self._refuse_to_overwrite(names, inputs)
        files.make_folder(path, "--output")
        with contextlib.ExitStack() as held:
            held.enter_context(ledger.locked(path, wait=False))
            self._ledger = Ledger(path)  # Another process may have added to it.
            self._claim(names)
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._held:
            try:
                if error is None and not self._abandoned:
                    self._replace_earlier()
            finally:
                for partial in self._waiting.values():
                    partial.unlink(missing_ok=True)
            self._ledger.tidy()

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[NewFile]:
        """Yields where to write the file `name`, and what it will be called, which differs if the user has that one."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        new = NewFile(files.partial_path((self.path / name).parent), self._place(name))
        try:
            yield new
            if self._abandoned:
                return
            if os.path.lexists(self.path / new.name):
                self._waiting[new.name] = new.path
            else:
                self._publish(new.path, new.name)
        finally:
            if self._waiting.get(new.name) != new.path:
                new.path.unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as new:
            new.path.write_bytes(content)

    def write_picture(self, name: str, picture: Image.Image | np.ndarray) -> str:
        """Writes a PNG, or a TIFF of 32-bit labels, and returns the name that it got."""
        with self.writing(name) as new:
            picture_files.write(Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture, new.path)
        return new.name

    def write_report(self, title: str, sections: Sequence[report.Section], failures: Sequence[str] = ()) -> None:
        notes = [report.Section("Your files", self._edits_note(), [])] if self.edited else []
        self.write(REPORT, report.page(title, [*notes, *sections], failures))

    def abandon(self) -> None:
        """Drops the files that are not in place yet, so that the folder keeps what it had."""
        self._abandoned = True

    def _refuse_to_overwrite(self, names: Sequence[str], inputs: Iterable[Path]) -> None:
        superseded = {_top(name) for name in self._earlier()}
        targets = [(self.path / name).resolve() for name in {*names, *superseded}]
        folder = self.path.resolve()
        for given in inputs:
            path = given.resolve()
            if any(map(path.is_relative_to, targets)) and not self._is_corrected(os.path.relpath(path, folder)):
                raise UserError(f"--output={self.path}: would overwrite the input {given}. Choose another folder.")

    def _is_corrected(self, name: str) -> bool:
        """Whether a file is the user's own, in a place where Objectwise writes too."""
        name = Path(name).as_posix()
        known = _top(name) in map(_top, self._ledger.entries)
        return known and (self.path / name).is_file() and not self._is_replaceable(name)

    def _claim(self, names: Sequence[str]) -> None:
        known = set(map(_top, self._ledger.entries))
        for name in names:
            if name not in known and os.path.lexists(self.path / name):
                raise UserError(
                    f"--output={self.path}: has {name}, which Objectwise did not write. Choose another folder."
                )
        self._ledger.tidy()
        for name in names:
            self._ledger.add(Entry(name, ledger.CLAIMED, ""))
        below = (path for name in {*names, *known} for path in (self.path / name).rglob(".*"))
        for leftover in filter(files.is_partial, [*self.path.iterdir(), *below]):
            if leftover.is_file():
                leftover.unlink()

    def _is_replaceable(self, name: str) -> bool:
        entry = self._ledger.unchanged(name)
        return entry is not None and entry.writer != ledger.SAVED

    def _place(self, name: str) -> str:
        """Returns `name`, or else the first name beside it that neither the user nor this command has taken."""
        for free in ledger.names_beside(name):
            if not files.exists(self.path / free) or (self._is_replaceable(free) and not self._has_written(free)):
                break
        if free != name and not self._has_written(name):
            self.edited[name] = free
        return free

    def _has_written(self, name: str) -> bool:
        return name in self._written or name in self._waiting

    def _publish(self, partial: Path, name: str) -> None:
        self._ledger.put(partial, name, self._writer)
        self._written.add(name)

    def _earlier(self) -> set[str]:
        """Returns the names in the last output of this kind that have not been written again."""
        entries = (entry for versions in self._ledger.entries.values() for entry in versions)
        return {entry.name for entry in entries if self._writer and entry.writer == self._writer} - self._written

    def _replace_earlier(self) -> None:
        for name in list(self._waiting):  # The report is the last of them.
            partial = self._waiting.pop(name)
            name = self._place(name)  # The user may have edited it meanwhile.
            earlier = self._ledger.unchanged(name)
            if earlier and not (earlier.sha256 and self.complete):
                self._keep_if_different(earlier, partial)
            self._publish(partial, name)
        if self.edited:
            logging.warning(self._edits_note())
        if self._set_aside:
            reason = "they may hold your edits" if self.complete else "not every input could be done this time"
            logging.warning("%s: kept earlier results, as %s: %s.", self.path, reason, some_of(self._set_aside))
        if self.complete:
            self._remove(name for name in self._earlier() if self._is_known_unchanged(name))

    def _is_known_unchanged(self, name: str) -> bool:
        entry = self._ledger.unchanged(name)
        return entry is not None and bool(entry.sha256)

    def _keep_if_different(self, earlier: Entry, successor: Path) -> None:
        if ledger.digest(self.path / earlier.name) == ledger.digest(successor):
            return
        if self._set_aside:
            folder = "/".join(PurePosixPath(self._set_aside[0]).parts[:2])
        else:
            folders = (f"{_SET_ASIDE}/{number}" for number in itertools.count(1))
            folder = next(name for name in folders if not os.path.lexists(self.path / name))
        kept = earlier._replace(name=f"{folder}/{earlier.name}")
        self._ledger.add(kept)
        (self.path / kept.name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / earlier.name).rename(self.path / kept.name)
        self._set_aside.append(kept.name)
        self._written.add(kept.name)

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink()
            for parent in PurePosixPath(name).parents[:-1]:
                with contextlib.suppress(OSError):  # It is not empty, or is a link.
                    (self.path / parent).rmdir()

    def _edits_note(self) -> str:
        pairs = some_of([f"{name} (the new one is {new})" for name, new in self.edited.items()])
        return f"{self.path}: kept what you have edited or added: {pairs}."


def _top(name: str) -> str:
    return name.partition("/")[0]
