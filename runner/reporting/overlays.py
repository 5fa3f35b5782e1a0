"""Draws objects over their image, each with its colour, outline and number."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from objectwise.data import resizing
from objectwise.runner.reporting.drawing import PALETTE, colour_index
from objectwise.runner.reporting.found_object import FoundObject

PAGE_SIDE = 448  # Pixels, in a report or a notebook.
TILE_SIDE = 280  # Of a picture that has nothing drawn on it.
_SMALLEST_NUMBERED = 128  # In a smaller picture, numbers would hide the objects.
_SMALLEST_VIDEO = 256  # Players blur a smaller one.
_MOST_NUMBERED = 50
_TINT = 0.4


def resized(image: np.ndarray, side: int | None = PAGE_SIDE) -> np.ndarray:
    """Returns uint8 RGB with a longer side of `side`, from uint8 or from floats in [0, 1]."""
    pixels = image if image.dtype == np.uint8 else np.round(255 * np.clip(image, 0, 1)).astype(np.uint8)
    scale = side / max(image.shape[:2]) if side else 1
    return resizing.fit(pixels, (*(max(round(scale * length), 1) for length in image.shape[:2]), 3))


def video_side(frame: np.ndarray) -> int:
    """Returns the longer side of a frame's overlay: its own, or a multiple of that."""
    return max(frame.shape[:2]) * math.ceil(_SMALLEST_VIDEO / max(frame.shape[:2]))


def with_masks(
    image: np.ndarray, segmentation: np.ndarray, objects: Sequence[FoundObject], side: int | None
) -> Image.Image:
    """Slots that are not among the `objects` are left as they are."""
    picture = Image.fromarray(resized(image, side))
    slots = np.asarray(Image.fromarray(segmentation).resize(picture.size, Image.Resampling.NEAREST))
    # Colour 0 is the background's, so an object in slot 0 takes another.
    table = np.zeros(int(segmentation.max()) + 1, np.uint8)
    for found in objects:
        table[found.identity] = colour_index(found.identity)
    groups = table[slots]
    opacity = np.where(_edges(groups, _thickness(picture)), np.uint8(255), np.uint8(255 * _TINT)) * (groups > 0)
    picture.paste(Image.fromarray(PALETTE[groups]), mask=Image.fromarray(opacity))
    scale = max(picture.size) / max(image.shape[:2])
    for found in objects if len(objects) <= _MOST_NUMBERED else ():
        assert found.cropped_mask is not None
        step = max(max(found.cropped_mask.shape) // 64, 1)
        inside = np.argwhere(found.cropped_mask[::step, ::step])
        if len(inside):  # The pixel nearest to the centroid, which itself may lie outside.
            row, column = step * inside[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()]
            _number(picture, found.identity, (scale * (found.box[0] + column), scale * (found.box[1] + row)))
    return picture


def with_boxes(image: np.ndarray, objects: Sequence[FoundObject], side: int | None) -> Image.Image:
    picture = Image.fromarray(resized(image, side))
    scale = max(picture.size) / max(image.shape[:2])
    for found in objects:
        left, top, width, height = (scale * x for x in found.box)
        corners = (left, top, left + max(width, 0), top + max(height, 0))
        thickness = _thickness(picture) if found.score > 0.5 else 1
        ImageDraw.Draw(picture).rectangle(corners, outline=_colour(found.identity), width=thickness)
        _number(picture, found.identity, (left, top))
    return picture


def _colour(identity: int) -> tuple[int, ...]:
    return tuple(PALETTE[colour_index(identity)].tolist())


def _thickness(picture: Image.Image) -> int:
    return max(round(max(picture.size) ** 0.5 / 11), 1)


def _edges(groups: np.ndarray, thickness: int) -> np.ndarray:
    """Returns which pixels have another group `thickness` away, above, below or beside them."""
    edges = np.zeros(groups.shape, bool)
    for lines, marks in ((groups, edges), (groups.T, edges.T)):
        differs = lines[thickness:] != lines[:-thickness]
        marks[thickness:] |= differs
        marks[:-thickness] |= differs
    return edges


def _number(picture: Image.Image, identity: int, centre: tuple[float, float]) -> None:
    if max(picture.size) < _SMALLEST_NUMBERED:
        return
    size = max(max(picture.size) // 40, 12)
    x, y = (
        min(max(place, 0.7 * size), length - 0.7 * size) for place, length in zip(centre, picture.size, strict=True)
    )
    style = {"anchor": "mm", "stroke_width": max(size // 7, 1), "stroke_fill": "black"}
    ImageDraw.Draw(picture).text((x, y), str(identity), "white", ImageFont.load_default(size), **style)  # type: ignore[arg-type]
