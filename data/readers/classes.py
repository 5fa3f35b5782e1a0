"""Class labels: from the names of a user's subfolders, and for only some of the examples."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.example import Example, Item, Source

UNLABELLED = ("", "unlabelled", "unlabeled")
_JOIN = "+"  # Between the classes of an image that has several objects.


def folder_of(item: Item) -> str:
    folder = item.name.partition("/")[0] if "/" in item.name else ""
    return "" if folder.lower() in UNLABELLED else folder


def with_folders(source: Source) -> Source:
    """Adds to each example the `folder` that it lies in, which is empty if that names no class."""

    def load(item: Item) -> Example:
        return item.load() | {"folder": np.array(folder_of(item))}

    return lambda: (item._replace(load=functools.partial(load, item)) for item in source())


def names_in(source: Source) -> list[str]:
    names = sorted({name for item in source() if (folder := folder_of(item)) for name in folder.split(_JOIN)})
    if bad := [name for name in names if "," in name or not name]:
        raise UserError(
            f"A class cannot be called {bad[0]!r}. Rename its folder, with no comma and no {_JOIN} at an end."
        )
    return names


def shares(example: Example, names: Sequence[str]) -> np.ndarray:
    """Returns each class's share of an example's objects. All are 0 if it has no label."""
    if "classes" in example:
        return example["classes"]
    found = str(example.get("folder", "")).split(_JOIN)
    for name in found:
        if name and name not in names:
            raise unknown_name("class in a folder's name:", name, names)
    return np.array([found.count(name) / len(found) for name in names], np.float32)


def few_labels(examples: Iterator[Example], count: int, with_others: bool) -> Iterator[Example]:
    """Keeps the first `count` labels (0: all). `with_others` adds the other images, each beside a labelled one."""
    labelled: list[Example] = []
    others: list[Example] = []
    for example in examples:
        if example["classes"].any() and len(labelled) < (count or np.inf):
            labelled.append(example)
        elif with_others:
            others.append(example | {"classes": 0 * example["classes"]})
    yield from itertools.islice(itertools.cycle(labelled), max(len(labelled), len(others)))
    yield from others
