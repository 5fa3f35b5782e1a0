"""Draws objects over their image, each with its colour and outline, and its number where that has room."""

import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from objectwise.data import resizing
from objectwise.runner.reporting import _colours, measurements
from objectwise.runner.reporting.drawing import PALETTE, colour_index
from objectwise.runner.reporting.found_object import FoundObject

PAGE_SIDE = 448  # Pixels, in a report or a notebook.
TILE_SIDE = 280  # Of a picture that has nothing drawn on it.
_SMALLEST_NUMBERED = 128  # In a smaller picture, numbers would hide the objects.
_SMALLEST_VIDEO = 256  # Players blur a smaller one.
_SMALLEST_SMOOTHED, _LARGEST_SMOOTHED = 128, 2048  # The longer side of an image, and of its overlay.
_SMALLEST_FONT = 9
_MOST_NUMBERED = 40  # More objects are a crowd.
_CLEAR_SIZE = 20  # Pixels across, at which an object's outline is easy to judge.
_TINT, _CROWD_TINT = 0.4, 0.12


def resized(image: np.ndarray, side: int | None = PAGE_SIDE) -> np.ndarray:
    """Returns uint8 RGB with a longer side of `side`, from uint8 or from floats in [0, 1]."""
    pixels = image if image.dtype == np.uint8 else np.round(255 * np.clip(image, 0, 1)).astype(np.uint8)
    return resizing.fit(pixels, (*_size_at(image, side)[::-1], 3))


def video_side(frame: np.ndarray) -> int:
    """Returns the longer side of a frame's overlay: its own, or a multiple of that."""
    return max(frame.shape[:2]) * math.ceil(_SMALLEST_VIDEO / max(frame.shape[:2]))


def page_side(image: np.ndarray, objects: Sequence[FoundObject]) -> int:
    """Returns the longer side of a picture on a page. A crowd gets up to twice the usual, so that its objects show."""
    if not _is_crowd(objects):
        return PAGE_SIDE
    return round(np.clip(max(image.shape[:2]) * _CLEAR_SIZE / _usual_size(objects), PAGE_SIDE, 2 * PAGE_SIDE))


def detail(image: np.ndarray, objects: Sequence[FoundObject]) -> tuple[slice, slice] | None:
    """Returns the rows and columns of a part to show enlarged, where the objects are too small to see on a page."""
    if not _is_crowd(objects) or _usual_size(objects) * 2 * PAGE_SIDE / max(image.shape[:2]) > _CLEAR_SIZE / 2:
        return None
    side = round(PAGE_SIDE * _usual_size(objects) / _CLEAR_SIZE)
    places = np.array([found.box[1::-1] for found in objects])
    middle = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
    top, left = np.clip(middle - side // 2, 0, np.maximum(np.array(image.shape[:2]) - side, 0)).tolist()
    return slice(top, top + side), slice(left, left + side)


def with_masks(
    image: np.ndarray, segmentation: np.ndarray, objects: Sequence[FoundObject], side: int | None, has_slots: bool
) -> Image.Image:
    """Slots that are not among the `objects` are left as they are.

    A slot has its own colour in every picture. Objects without slots take whichever colours show best in this one.
    """
    size, identities = _size_at(image, side), np.array([found.identity for found in objects], int)
    scale = max(size) / max(image.shape[:2])
    # The pixels of a tiny picture are shown as they are. Other outlines are drawn larger, and reduced to be smooth.
    smooth = scale != 1 and max(image.shape[:2]) >= _SMALLEST_SMOOTHED and max(size) <= _LARGEST_SMOOTHED
    zoom = 2 if smooth else 1
    numbers = np.zeros(int(segmentation.max()) + 1, np.int32)  # From 1, since an object may be in slot 0.
    numbers[identities] = np.arange(1, len(objects) + 1)
    colours = PALETTE[colour_index(identities)] if has_slots else _colours.contrasting(image, segmentation)[identities]
    colours = np.pad(colours, ((1, 0), (0, 0)))
    groups = _at_size(segmentation, (zoom * size[0], zoom * size[1]))
    if smooth and scale > 1:
        groups, numbers = _rounded(numbers[groups], objects), np.arange(len(objects) + 1, dtype=np.int32)
    picture = _background(image, size, smooth)
    thickness = zoom * max(min(_thickness(picture), int(scale * _usual_size(objects) / 14)), 1)
    tint = np.uint8(255 * (_TINT if has_slots else _CROWD_TINT))
    for rows in measurements.strips(size[::-1]):
        start, stop = zoom * rows.start, zoom * rows.stop
        above = min(start, thickness)
        around, own = numbers[groups[start - above : stop + thickness]], slice(above, above + stop - start)
        opacity = np.where(_edges(around, thickness)[own], np.uint8(255), tint) * (around[own] > 0)
        layer = Image.fromarray(np.dstack([colours.take(around[own], axis=0), opacity])).reduce(zoom)
        picture.paste(layer, (0, rows.start), layer)
    for found in () if _is_crowd(objects) else objects:
        _number_inside(picture, found, scale)
    return picture


def with_boxes(image: np.ndarray, objects: Sequence[FoundObject], side: int | None) -> Image.Image:
    picture = Image.fromarray(resized(image, side))
    scale = max(picture.size) / max(image.shape[:2])
    for found in objects:
        left, top, width, height = (scale * x for x in found.box)
        corners = (left, top, left + max(width, 0), top + max(height, 0))
        thickness = _thickness(picture) if found.score > 0.5 else 1
        ImageDraw.Draw(picture).rectangle(corners, outline=_colour(found.identity), width=thickness)
        _number(picture, found.identity, (left, top), _font_size(picture))
    return picture


def with_trails(
    picture: Image.Image, trails: Mapping[int, Sequence[complex]], line: Sequence[float], scale: float
) -> Image.Image:
    """Draws each identity's places, which are x + iy, and the line whose crossings count."""
    draw, thickness = ImageDraw.Draw(picture), _thickness(picture)
    for identity, places in trails.items():
        draw.line([(scale * x.real, scale * x.imag) for x in places], _colour(identity), max(thickness - 1, 1))
    if line:
        for colour, width in (("black", thickness + 2), ("white", thickness)):
            draw.line([scale * x for x in line], colour, width)
    return picture


def _colour(identity: int) -> tuple[int, ...]:
    return tuple(PALETTE[colour_index(identity)].tolist())


def _is_crowd(objects: Sequence[FoundObject]) -> bool:
    return len(objects) > _MOST_NUMBERED


def _usual_size(objects: Sequence[FoundObject]) -> float:
    """Returns about how many pixels the median object is across."""
    return math.sqrt(statistics.median(found.area for found in objects)) if objects else 1.0


def _size_at(image: np.ndarray, side: int | None) -> tuple[int, int]:
    """Returns the width and height at which the longer of them is `side`."""
    scale = side / max(image.shape[:2]) if side else 1
    return max(round(scale * image.shape[1]), 1), max(round(scale * image.shape[0]), 1)


def _background(image: np.ndarray, size: tuple[int, int], smooth: bool) -> Image.Image:
    picture = Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)
    if picture.size != size:
        picture = picture.resize(size, Image.Resampling.BICUBIC if smooth else Image.Resampling.BOX)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _at_size(segmentation: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if segmentation.shape == size[::-1]:
        return segmentation
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(segmentation.shape, size[::-1], strict=True)
    )
    return segmentation[rows].take(columns, axis=1)


def _rounded(numbers: np.ndarray, objects: Sequence[FoundObject]) -> np.ndarray:
    """Takes the steps out of enlarged objects, which are numbered from 1: a pixel joins whichever is most about it."""
    strongest = np.full(numbers.shape, 127, np.uint8)
    rounded = np.zeros_like(numbers)
    for number, found in enumerate(objects, 1):
        scale = max(numbers.shape) / max(found._picture_size)
        window = tuple(slice(max(int(scale * (x.start - 1)), 0), int(scale * (x.stop + 1))) for x in found.window)
        blur = ImageFilter.GaussianBlur(scale * min(math.sqrt(found.area) / 4, 0.7))
        share = np.asarray(Image.fromarray(np.uint8(255) * (numbers[window] == number)).filter(blur))
        rounded[window][share > strongest[window]] = number
        np.maximum(strongest[window], share, out=strongest[window])
    return rounded


def _thickness(picture: Image.Image) -> int:
    return max(round(max(picture.size) ** 0.5 / 11), 1)


def _edges(groups: np.ndarray, thickness: int) -> np.ndarray:
    """Returns which pixels have another group `thickness` away, along a row, a column or a diagonal."""
    edges, slant = np.zeros(groups.shape, bool), int(thickness / math.sqrt(2))
    for down, across in {(thickness, 0), (0, thickness), (slant, slant), (slant, -slant)} - {(0, 0)}:
        here, there = (
            (_without_margin(down), _without_margin(across)),
            (_without_margin(-down), _without_margin(-across)),
        )
        differs = groups[here] != groups[there]
        edges[here] |= differs
        edges[there] |= differs
    return edges


def _without_margin(length: int) -> slice:
    """The margin is at the start, or at the end if it is negative."""
    return slice(length, None) if length >= 0 else slice(length)


def _number_inside(picture: Image.Image, found: FoundObject, scale: float) -> None:
    """An object that its number would hide gets none."""
    assert found.cropped_mask is not None
    size = min(_font_size(picture), int(scale * math.sqrt(found.area) / max(len(str(found.identity)), 2)))
    step = max(max(found.cropped_mask.shape) // 128, 1)
    if size >= _SMALLEST_FONT and len(inside := step * np.argwhere(found.cropped_mask[::step, ::step])):
        # The pixel nearest to the centroid, which itself may lie outside.
        row, column = inside[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()] + 0.5
        _number(picture, found.identity, (scale * (found.box[0] + column), scale * (found.box[1] + row)), size)


def _font_size(picture: Image.Image) -> int:
    return max(max(picture.size) // 40, 12)


def _number(picture: Image.Image, identity: int, centre: tuple[float, float], size: int) -> None:
    if max(picture.size) < _SMALLEST_NUMBERED:
        return
    x, y = (
        min(max(place, 0.7 * size), length - 0.7 * size) for place, length in zip(centre, picture.size, strict=True)
    )
    style = {"anchor": "mm", "stroke_width": max(size // 7, 1), "stroke_fill": "black"}
    ImageDraw.Draw(picture).text((x, y), str(identity), "white", ImageFont.load_default(size), **style)  # type: ignore[arg-type]
