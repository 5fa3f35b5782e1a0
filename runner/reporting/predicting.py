"""Small parts of `predict`: its inputs, going on past a bad one, and which frames a report shows."""

import errno
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import folders
from objectwise.runner.reporting.progress import progress_bar

SHOWN = 48  # How many examples a report has.


class FrameSample:
    """Keeps the `pictures` of at most `count` frames, evenly spread over a video whose length is not known."""

    def __init__(self, count: int) -> None:
        self.count, self.spacing, self.pictures = count, 1, dict[int, np.ndarray]()

    def wants(self, index: int) -> bool:
        self.spacing *= 1 + (index == self.spacing * self.count)
        self.pictures = {number: picture for number, picture in self.pictures.items() if number % self.spacing == 0}
        return index % self.spacing == 0


def input_paths(path: Path) -> Iterator[Path]:
    """Yields a path, and the links below it, which may lead out of it."""
    yield path
    if path.is_dir():
        yield from (file for file in folders.files(folders.image_root(path)) if file.resolve() != file.absolute())


def readable(source: Source, failures: list[str]) -> Iterator[tuple[Item, Example]]:
    """Yields the examples that load, and adds a message to `failures` for each other."""
    try:
        for item in progress_bar(source(), desc="predicting", unit=" examples", delay=2):
            try:
                yield item, item.load()
            except UserError as error:
                failures.append(str(error))
    except UserError as error:  # A file of many examples broke off: those before the break still count.
        failures.append(str(error))


def saved(picture: Image.Image, path: Path, item: Item, failures: list[str]) -> bool:
    """Writes an item's PNG, or adds a message to `failures` if its name is at fault."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.whole_file(path, durable=False) as file:
            picture.save(file, "PNG")
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST):
            raise
        failures.append(f"{item.name}: its result cannot be written ({error.strerror}). Rename it.")
        return False
    return True


def rounded(values: np.ndarray) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
