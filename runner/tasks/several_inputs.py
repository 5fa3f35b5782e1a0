"""Joins what several `--input` flags name, so that each example keeps a name and a stem of its own."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from objectwise.data.example import Item, Source
from objectwise.data.readers import folders
from objectwise.data.readers.video import Video
from objectwise.runner.reporting.predicting import Paths, each_of

_NamedT = TypeVar("_NamedT", Item, Video)


class _Input(NamedTuple):
    """One of several paths. Its `name` and `stem` are relative to the folder that holds them all."""

    path: Path
    name: str
    stem: str

    def renamed(self, one: _NamedT) -> _NamedT:
        if not self.path.is_dir() and one.name.startswith(self.path.name):
            name = self.name + one.name.removeprefix(self.path.name)
            return one._replace(name=name, stem=self.stem + one.stem.removeprefix(self.path.stem))
        return one._replace(name=f"{self.name}/{one.name}", stem=f"{self.stem}/{one.stem}")

    def renamed_video(self, one: Video) -> Video:
        is_the_folder = one.frame_files and one.path == self.path
        named = one._replace(name=self.name, stem=self.stem) if is_the_folder else self.renamed(one)
        return named._replace(frame_files=[f"{self.name}/{name}" for name in one.frame_files])


class Joined:
    """A source of all the examples that `open_one` finds at some paths.

    Attributes:
        skipped: the names of the files in their folders that are of another kind.
    """

    def __init__(self, paths: Paths, open_one: Callable[[Path], Source | None]) -> None:
        opened = ((given, open_one(given.path)) for given in _inputs(paths))
        self._sources = [(given, source) for given, source in opened if source is not None]
        self.skipped = [
            str(PurePosixPath(given.name, name))
            for given, source in self._sources
            for name in getattr(source, "skipped", ())
        ]

    def __call__(self) -> Iterator[Item]:
        for given, source in self._sources:
            yield from map(given.renamed, source()) if given.name else source()

    def __bool__(self) -> bool:
        return bool(self._sources)


def joined_videos(paths: Paths, open_one: Callable[[Path], Sequence[Video]]) -> list[Video]:
    opened = ((given, one) for given in _inputs(paths) for one in open_one(given.path))
    return [given.renamed_video(one) if given.name else one for given, one in opened]


def _inputs(paths: Paths) -> list[_Input]:
    """Leaves out a path that another one covers. A path that is alone has no name to add."""
    given = {Path(os.path.abspath(path)): path for path in each_of(paths)}
    given = {whole: path for whole, path in given.items() if given.keys().isdisjoint(whole.parents)}
    if len(given) == 1:
        return [_Input(path, "", "") for path in given.values()]
    shared = os.path.commonpath(list(given))
    names = [whole.relative_to(shared).as_posix() for whole in given]
    # A folder has no suffix to drop, so it is given one.
    stems = folders.distinct_stems(
        [name + ".folder" * whole.is_dir() for name, whole in zip(names, given, strict=True)]
    )
    return list(map(_Input, given.values(), names, stems))
