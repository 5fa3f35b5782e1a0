"""One object that a model found."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class FoundObject:
    """One object, in the input's own pixels.

    Attributes:
        identity: the number on the plot: its slot, or its track. It lasts from frame to frame.
        box: x, y, width and height, from 0.
        area: of its mask, or of its box if it has none.
        score: the model's confidence, from 0 to 1.
        vector: the model's description of it, which is empty for a tracker.
        label: its class, from a model that names objects.
        cropped_mask: booleans of the box's height and width, or None from a model that finds only boxes.
    """

    identity: int
    box: tuple[float, ...]
    area: float
    score: float
    vector: np.ndarray = dataclasses.field(repr=False)
    label: str | None = None
    cropped_mask: np.ndarray | None = dataclasses.field(default=None, repr=False)
    _picture_size: tuple[int, ...] = dataclasses.field(default=(), repr=False)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of its box: `image[found.window][found.cropped_mask]` are its pixels."""
        left, top, width, height = self.box
        top, bottom, left, right = (max(round(x), 0) for x in (top, top + height, left, left + width))
        return slice(top, bottom), slice(left, right)

    @property
    def touches_edge(self) -> bool:
        """Whether its mask has a pixel in the picture's first or last row or column."""
        spans = zip(self.window, self._picture_size, strict=False)
        return any(span.start == 0 or span.stop == length for span, length in spans)

    @property
    def mask(self) -> np.ndarray | None:
        """Booleans [H,W], or None from a model that finds only boxes. In a crowd, `cropped_mask` is far cheaper."""
        if self.cropped_mask is None:
            return None
        mask = np.zeros(self._picture_size, bool)
        mask[self.window] = self.cropped_mask
        return mask
