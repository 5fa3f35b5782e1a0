"""Turns images and plots into the uint8 RGB pictures that reports and TensorBoard show."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import MAX_SLOTS

_TILE_SIDE = 140
# Steps of the golden ratio keep the hues of neighbouring slots apart.
_HUES = [
    colorsys.hsv_to_rgb((0.07 + slot * 0.618034) % 1, 0.65, 1 - slot // 8 % 3 * 0.2) for slot in range(MAX_SLOTS - 1)
]
PALETTE = np.round(255 * np.array([(0.15, 0.15, 0.15), *_HUES, (1, 1, 1)])).astype(np.uint8)


def colour_index(identity: Any) -> Any:
    """Returns an object's row of the `PALETTE`, or an array of them: never the background's nor the ignored one."""
    return (identity - 1) % (len(PALETTE) - 2) + 1


def tile_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Returns a small RGB shape with the same aspect."""
    scale = _TILE_SIDE / max(shape[:2])
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1), 3


def tile(image: np.ndarray, shape: tuple[int, int, int] | None = None) -> np.ndarray:
    """Returns a small RGB copy of pixels [H,W,C] that are uint8, or floats from 0 to 1."""
    pixels = image if image.dtype == np.uint8 else np.round(255 * np.clip(image, 0, 1)).astype(np.uint8)
    return resizing.fit(pixels, shape or tile_shape(image.shape))


def sheet(columns: list[dict[str, np.ndarray]]) -> np.ndarray:
    """Lays out one example's tiles in each column."""

    def framed(tile: np.ndarray) -> np.ndarray:
        return np.pad(tile, ((2, 2), (2, 2), (0, 0)), constant_values=255)

    return np.hstack([np.vstack([framed(tile) for tile in column.values()]) for column in columns])


class Plot:
    """Matplotlib `axes` [rows, columns] that need no screen, and leave pyplot's state alone."""

    def __init__(self, rows: int = 1, columns: int = 1, inches: tuple[float, float] = (4, 3), **sharing: Any) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg  # Takes half a second.
        from matplotlib.figure import Figure

        figure = Figure((inches[0] * columns, inches[1] * rows), dpi=100, layout="constrained")
        self.canvas, self.axes = FigureCanvasAgg(figure), figure.subplots(rows, columns, squeeze=False, **sharing)

    def pixels(self) -> np.ndarray:
        self.canvas.draw()
        return np.array(self.canvas.buffer_rgba())[..., :3]


def band(axes: Any, places: Sequence[float], quartiles: np.ndarray, colour: str, label: str) -> None:
    """Draws medians with the lower and upper quartiles about them: `quartiles` is [3,N]."""
    axes.plot(places, quartiles[1], ".-", color=colour, label=label)
    # A band over one place has no width, so its outline must show.
    axes.fill_between(places, quartiles[0], quartiles[2], color=colour, alpha=0.2, linewidth=4 * (len(places) == 1))
