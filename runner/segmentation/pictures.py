"""Draws segmentations."""

import colorsys

import numpy as np
from PIL import Image

from objectwise.data.example import IGNORED
from objectwise.runner import drawing
from objectwise.runner.segmentation.inference import Segmented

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


def group_tile(groups: np.ndarray) -> np.ndarray:
    """Returns a small RGB picture of uint8 groups [H,W]."""
    size = drawing.tile_shape(groups.shape)[1::-1]
    return PALETTE[np.asarray(Image.fromarray(groups).resize(size, Image.Resampling.NEAREST))]


def tiles(result: Segmented) -> dict[str, np.ndarray]:
    """Returns small RGB pictures of one size, by caption."""
    shape = drawing.tile_shape(result.segmentation.shape)
    drawn = {
        "image": drawing.tile(result.example["image"], shape),
        "slots": group_tile(result.segmentation),
        "reconstruction": drawing.tile(result.outputs["reconstruction"], shape),
    }
    return drawn | ({"truth": group_tile(result.example["label"])} if "label" in result.example else {})
