"""Draws the annotations of COCO's JSON: polygons, and run lengths plain or compressed."""

import math
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, IGNORED, MAX_PIXELS
from objectwise.data.readers import _labels


def is_crowd(annotation: dict[str, Any]) -> bool:
    """CVAT, whose annotations say whether they are occluded, sets the flag on every mask that was painted."""
    flagged = str(annotation.get("iscrowd")).lower() in ("1", "1.0", "true")
    return flagged and "occluded" not in (annotation.get("attributes") or ())


def has_mask(annotation: dict[str, Any]) -> bool:
    segmentation = annotation.get("segmentation") or []
    return isinstance(segmentation, dict) or not all(map(_is_too_short, segmentation))


def _is_too_short(polygon: Any) -> bool:
    return isinstance(polygon, list) and len(polygon) < 6


def draw(annotations: list[dict[str, Any]], size: tuple[Any, Any], where: str, published: bool) -> np.ndarray:
    """Returns int32 [H,W]. See `Reading.published_coco`."""
    objects = [one for one in annotations if has_mask(one) and not is_crowd(one)]
    others = [one for one in annotations if (not published if is_crowd(one) else not has_mask(one))]
    try:
        height, width = int(size[0]), int(size[1])
        if min(height, width) < 1 or height * width > MAX_PIXELS:
            raise ValueError(f"a size of {width}×{height}")
        pixels = [_pixels(one["segmentation"], height, width) for one in objects]
        unknown = np.zeros((height, width), bool)  # Some of these pixels are an object's, and nobody has said whose.
        for one in others:
            if has_mask(one):
                unknown.flat[_pixels(one["segmentation"], height, width)] = True
            elif one.get("bbox"):
                unknown[_window(one["bbox"])] = True
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise UserError(f"{where} has a mask that cannot be read ({error}). Export it again.") from error
    label = _labels.from_objects(pixels, (height, width), nested=not published)
    label[unknown & (label == BACKGROUND)] = IGNORED
    return label


def _window(box: list[Any]) -> tuple[slice, slice]:
    x, y, width, height = map(float, box)
    left, top, right, bottom = (max(edge, 0) for edge in (x, y, x + width, y + height))
    return slice(math.floor(top), math.ceil(bottom)), slice(math.floor(left), math.ceil(right))


def _pixels(segmentation: Any, height: int, width: int) -> np.ndarray:
    """Returns the flat indices of a mask's pixels, at a cost that does not depend on the picture's size."""
    runs = np.array(_runs(segmentation, height, width), np.int64)
    ends, lengths = np.cumsum(runs)[1::2], runs[1::2]
    columns, rows = np.divmod(np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum()), height)
    return (rows * width + columns).astype(np.int32)


def _runs(segmentation: Any, height: int, width: int) -> list[int]:
    """Returns the lengths outside and inside in turn, down the columns. pycocotools trusts its input, so we check."""
    from pycocotools import mask

    if isinstance(segmentation, dict):
        if list(segmentation["size"]) != [height, width]:
            raise ValueError(f"its size is {segmentation['size']}, and the image's is {[height, width]}")
        counts = segmentation["counts"]
        runs = _expanded(counts) if isinstance(counts, str) else counts
        if sum(runs) != height * width or min(runs) < 0:
            raise ValueError("its runs do not add up to the image")
        return runs
    polygons = [[float(x) for x in polygon] for polygon in segmentation if not _is_too_short(polygon)]
    if not all(abs(x) <= 10 * max(height, width) for polygon in polygons for x in polygon):
        raise ValueError("a corner is far outside the image")
    return _expanded(mask.merge(mask.frPyObjects(polygons, height, width))["counts"].decode())


def _expanded(counts: str) -> list[int]:
    """Returns the runs of a compressed string, which pycocotools does not show.

    A character holds five bits of a signed number, the lowest first, and a sixth that says whether more follow. From
    the fourth run on, the number is the difference from the run before the last.
    """
    runs, number, shift = list[int](), 0, 0
    for character in counts:
        more, bits = divmod(ord(character) - ord("0"), 32)
        number += bits << shift
        shift += 5
        if not more:
            if bits >= 16:
                number -= 1 << shift
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number, shift = 0, 0
    return runs
