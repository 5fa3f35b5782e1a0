"""Draws segmentations."""

import numpy as np
from PIL import Image

from objectwise.data.example import BACKGROUND, IGNORED, MAX_SLOTS
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.drawing import PALETTE
from objectwise.runner.tasks.segmentation.inference import Segmented


def mask_picture(segmentation: np.ndarray) -> Image.Image:
    """Returns a picture whose values are the identities: with a palette up to 254, and else 16-bit or 32-bit grey.

    A uint16 segmentation is always 16-bit, so that the frames of a video are all alike.
    """
    largest = segmentation.max()
    if largest > np.iinfo(np.uint16).max:
        return Image.fromarray(segmentation.astype(np.int32, copy=False))
    if largest >= MAX_SLOTS or segmentation.dtype == np.uint16:  # In 8 bits, 255 would be read as ignored.
        return Image.fromarray(segmentation.astype(np.uint16, copy=False))
    picture = Image.fromarray(segmentation.astype(np.uint8, copy=False))
    picture.putpalette(PALETTE.tobytes())
    return picture


def group_tile(groups: np.ndarray) -> np.ndarray:
    """Returns a small RGB picture of groups or labels [H,W]. Ignored pixels are white."""
    size = drawing.tile_shape(groups.shape)[1::-1]
    small = np.asarray(Image.fromarray(groups.astype(np.int32)).resize(size, Image.Resampling.NEAREST))
    return PALETTE[np.where((small == BACKGROUND) | (small == IGNORED), small, drawing.colour_index(small))]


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
