"""What every reader and generator yields.

An example of a user's still has `image`, uint8 [H,W,1 or 3], and may have:

- `label`: int32 [H,W], with `BACKGROUND`, `IGNORED`, or an object's number from 1.
- `values`: [H,W,C], every channel of the file in its own units, unless `image` is just that.
- `pixel_size`: float64 [2], a pixel's height and width in micrometres.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

Example: TypeAlias = dict[str, np.ndarray]
Rng: TypeAlias = np.random.Generator

BACKGROUND = 0
IGNORED = -1  # In an example's `label`, which is int32.
IGNORED_BYTE = 255  # In labels of 8 bits: files, generated scenes, and the inputs of Keras models and metrics.
MAX_SLOTS = 255  # A slot index must fit in a palette PNG and differ from IGNORED_BYTE.
MAX_PIXELS = 100_000_000
WHITES = (255, 1023, 4095, 16383, 65535)  # Of the cameras that save 8 to 16 bits in 16.


class Item(NamedTuple):
    """An example that is not decoded yet, so that one bad file need not end a whole folder.

    Attributes:
        name: what the user calls it, such as its path inside the folder.
        stem: a relative path without a suffix, for its outputs. No two items of a source share one.
        load: returns the example, or raises `UserError`.
    """

    name: str
    stem: str
    load: Callable[[], Example]


Source: TypeAlias = Callable[[], Iterator[Item]]  # Each call starts from the first item again.


@dataclasses.dataclass(frozen=True)
class FolderSource:
    """The source of a folder. `skipped` has the names of its files that are of another kind."""

    items: Source
    skipped: Sequence[str]

    def __call__(self) -> Iterator[Item]:
        return self.items()


def numbered(index: int, load: Callable[[], Example]) -> Item:
    return Item(f"{index:06}", f"{index:06}", load)


def border_of(picture: np.ndarray) -> np.ndarray:
    """Returns the outermost rows and columns of [H,W,...] as [2H+2W,...], where the background usually shows."""
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
