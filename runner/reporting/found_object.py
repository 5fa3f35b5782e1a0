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
    """

    identity: int
    box: tuple[float, ...]
    area: float
    score: float
    vector: np.ndarray = dataclasses.field(repr=False)
    label: str | None = None
    _segmentation: np.ndarray | None = dataclasses.field(default=None, repr=False)

    @property
    def mask(self) -> np.ndarray | None:
        """Booleans [H,W], or None from a model that finds only boxes."""
        return None if self._segmentation is None else self._segmentation == self.identity
