"""What `predict` does for every task: it guards the inputs, and goes on past a bad one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data import folders
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.runner.monitor import progress_bar

SHOWN = 48  # How many examples a report has.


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


def rounded(values: np.ndarray) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
