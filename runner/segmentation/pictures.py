"""Draws segmentations."""

import colorsys

import numpy as np
from PIL import Image

from objectwise.data import images
from objectwise.data.example import IGNORED
from objectwise.runner.segmentation.inference import Segmented

_TILE_SIDE = 140
# Steps of the golden ratio keep the hues of neighbouring slots apart.
_HUES = [
    colorsys.hsv_to_rgb((0.07 + slot * 0.618034) % 1, 0.65, 1 - slot // 8 % 3 * 0.2) for slot in range(IGNORED - 1)
]
PALETTE = np.round(255 * np.array([(0.15, 0.15, 0.15), *_HUES, (1, 1, 1)])).astype(np.uint8)


def palette_picture(segmentation: np.ndarray) -> Image.Image:
    """Returns a picture whose values are the slot indices."""
    picture = Image.fromarray(segmentation.astype(np.uint8))
    picture.putpalette(PALETTE.tobytes())
    return picture


def tiles(result: Segmented) -> dict[str, np.ndarray]:
    """Returns small RGB pictures of one size, by caption."""
    height, width = result.segmentation.shape
    scale = _TILE_SIDE / max(height, width)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))

    def groups(values: np.ndarray) -> np.ndarray:
        return PALETTE[np.asarray(Image.fromarray(values).resize(size, Image.Resampling.NEAREST))]

    shape = (size[1], size[0], 3)
    drawn = {
        "image": images.fit(result.example["image"], shape),
        "slots": groups(result.segmentation),
        "reconstruction": images.fit(np.round(255 * result.outputs["reconstruction"]).astype(np.uint8), shape),
    }
    return drawn | ({"truth": groups(result.example["label"])} if "label" in result.example else {})


def sheet(columns: list[dict[str, np.ndarray]]) -> np.ndarray:
    """Lays out one example's tiles in each column."""

    def framed(tile: np.ndarray) -> np.ndarray:
        return np.pad(tile, ((2, 2), (2, 2), (0, 0)), constant_values=255)

    return np.hstack([np.vstack([framed(tile) for tile in column.values()]) for column in columns])
