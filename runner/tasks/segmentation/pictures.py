"""Draws segmentations."""

import numpy as np
from PIL import Image

from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.drawing import PALETTE
from objectwise.runner.tasks.segmentation.inference import Segmented


def mask_picture(segmentation: np.ndarray) -> Image.Image:
    """Returns a picture whose values are the identities: with a palette for uint8, and 16-bit grey for uint16."""
    picture = Image.fromarray(segmentation)
    if segmentation.dtype == np.uint8:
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
    }
    if "reconstruction" in result.outputs:
        drawn["reconstruction"] = drawing.tile(result.outputs["reconstruction"], shape)
    return drawn | ({"truth": group_tile(result.example["label"])} if "label" in result.example else {})
