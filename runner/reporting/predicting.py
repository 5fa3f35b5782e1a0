"""Small parts of `predict`: its inputs, and which frames a report shows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from objectwise.data.readers import folders

Paths: TypeAlias = Path | Sequence[Path]  # What `--input` names: one path, or several if it is repeated.
SHOWN = 48  # How many examples a report has.


class FrameSample:
    """Keeps the `pictures` of at most `count` frames, evenly spread over a video whose length is not known."""

    def __init__(self, count: int) -> None:
        self.count, self.spacing, self.pictures = count, 1, dict[int, np.ndarray]()

    def wants(self, index: int) -> bool:
        self.spacing *= 1 + (index == self.spacing * self.count)
        self.pictures = {number: picture for number, picture in self.pictures.items() if number % self.spacing == 0}
        return index % self.spacing == 0


def each_of(paths: Paths | None) -> Sequence[Path]:
    return [paths] if isinstance(paths, Path) else paths or ()


def input_paths(paths: Paths | None) -> Iterator[Path]:
    """Yields each path, and the links below it, which may lead out of it."""
    for path in each_of(paths):
        yield path
        if path.is_dir():
            yield from (file for file in folders.files(folders.image_root(path)) if file.resolve() != file.absolute())


def rounded(values: np.ndarray) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
