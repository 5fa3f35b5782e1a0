"""Measures all of a picture's objects at once, as scikit-image's `regionprops` would one by one.

It reads the picture in strips, so that time grows with the pixels and memory with the objects.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from objectwise.runner.reporting.found_object import FoundObject

SHAPE_COLUMNS = ("centroid_x", "centroid_y", "perimeter", "axis_major_length", "axis_minor_length", "eccentricity")
_STRIP_PIXELS = 1 << 20

# What a pixel of an object's rim adds to the perimeter, by how many of the rim's pixels are beside it (the row) and
# at its corners (the column): a share of a straight step, and of a diagonal one.
_STRAIGHT, _DIAGONAL = np.zeros((2, 5, 5))
_STRAIGHT[2:4, :3] = 1
_DIAGONAL[0, 2] = _DIAGONAL[1, 3] = 1
_STRAIGHT[1, 1:3] = _DIAGONAL[1, 1:3] = 0.5


def measure(
    segmentation: np.ndarray, objects: Sequence[FoundObject], values: np.ndarray, pixel_size: Sequence[float] | None
) -> dict[str, np.ndarray]:
    """Returns columns by name, with a number for each object.

    Args:
        segmentation: the objects' identities [H,W].
        objects: those to measure.
        values: the channels [H,W,C] to take the means of.
        pixel_size: a pixel's height and width in micrometres, which adds columns in those.
    """
    identities = [found.identity for found in objects]
    corners = np.zeros((int(segmentation.max()) + 1, 2))
    corners[identities] = np.reshape([found.box[:2] for found in objects], (-1, 2))
    area, *sums = _sums(segmentation, values, corners)[:, identities]
    x, y, xx, yy, xy, *intensities = (total / area for total in sums)
    centre_x, centre_y = corners[identities].T + np.stack([x, y])
    spread = np.stack([xx - x * x, yy - y * y, xy - x * y])
    steps = _perimeter_steps(segmentation, len(corners))[:, identities]

    def shape(height: float, width: float) -> dict[str, np.ndarray]:
        across, down, mixed = spread * np.array([[width * width], [height * height], [width * height]])
        middle, gap = (across + down) / 2, np.hypot((across - down) / 2, mixed)
        major, minor = np.maximum(middle + gap, 0), np.maximum(middle - gap, 0)
        eccentricity = np.sqrt(1 - np.divide(minor, major, out=np.ones_like(major), where=major > 0))
        perimeter = np.array([width, height, math.hypot(width, height)]) @ steps
        columns = (width * centre_x, height * centre_y, perimeter, 4 * np.sqrt(major), 4 * np.sqrt(minor), eccentricity)
        return dict(zip(SHAPE_COLUMNS, columns, strict=True))

    columns = shape(1, 1) | {"touches_edge": np.array([found.touches_edge for found in objects], bool)}
    columns |= {f"intensity_mean_{channel}": means for channel, means in enumerate(intensities, 1)}
    if pixel_size is not None:
        physical = {"area": area * math.prod(pixel_size)} | shape(*pixel_size)
        columns["eccentricity"] = physical.pop("eccentricity")  # A round thing stays round where pixels are not square.
        columns |= {f"{name}_um{'2' * (name == 'area')}": column for name, column in physical.items()}
    return columns


def strips(shape: tuple[int, ...]) -> Iterator[slice]:
    """Cuts a picture's rows into pieces that take little memory."""
    rows = max(_STRIP_PIXELS // shape[1], 1)
    return (slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows))


def _sums(segmentation: np.ndarray, values: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Returns for each identity the sums of 1, x, y, x², y², xy and each channel. They are exact, from its corner."""
    sums = np.zeros((6 + values.shape[-1], len(corners)))
    for rows in strips(segmentation.shape):
        strip = segmentation[rows]
        begins = np.ones(strip.shape, bool)  # A run of one identity along a row.
        begins[:, 1:] = strip[:, 1:] != strip[:, :-1]
        starts = np.flatnonzero(begins)
        owners, length = strip.ravel()[starts], np.diff(starts, append=strip.size).astype(float)
        row, column = np.divmod(starts, strip.shape[1])
        x, y = column + (length - 1) / 2 - corners[owners, 0], row + rows.start - corners[owners, 1]
        means = (1, x, y, x * x + (length * length - 1) / 12, y * y, x * y)
        channels = np.add.reduceat(values[rows].reshape(strip.size, -1), starts, dtype=float)
        for total, of_runs in zip(sums, [*(length * mean for mean in means), *channels.T], strict=True):
            np.add.at(total, owners, of_runs)
    return sums


def _perimeter_steps(segmentation: np.ndarray, count: int) -> np.ndarray:
    """Returns for each identity its perimeter's steps across, down and along a diagonal."""
    steps, (height, width) = np.zeros((3, count)), segmentation.shape
    for rows in strips(segmentation.shape):
        # Two more pixels on each side tell whether a neighbour is on the rim too. Outside the picture is -1.
        top, bottom = max(rows.start - 2, 0), min(rows.stop + 2, height)
        padded = np.full((rows.stop - rows.start + 4, width + 4), -1, np.int32)
        padded[top - rows.start + 2 : bottom - rows.start + 2, 2:-2] = segmentation[top:bottom]
        inner, rims = padded[1:-1, 1:-1], np.full(padded.shape, -1, np.int32)
        on_rim = (inner != padded[:-2, 1:-1]) | (inner != padded[2:, 1:-1])
        on_rim |= (inner != padded[1:-1, :-2]) | (inner != padded[1:-1, 2:])
        np.copyto(rims[1:-1, 1:-1], inner, where=on_rim)
        line, rims = width + 4, rims.ravel()
        places = np.flatnonzero(rims[2 * line : -2 * line] >= 0) + 2 * line
        owners = rims[places]
        across, down, corners = (
            sum(rims[places + offset] == owners for offset in offsets)
            for offsets in ((-1, 1), (-line, line), (-line - 1, -line + 1, line - 1, line + 1))
        )
        beside = across + down
        straight = _STRAIGHT[beside, corners] / np.maximum(beside, 1)
        for total, added in zip(steps, (straight * across, straight * down, _DIAGONAL[beside, corners]), strict=True):
            np.add.at(total, owners, added)
    return steps
