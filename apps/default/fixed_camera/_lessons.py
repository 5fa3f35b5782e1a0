"""Pastes cut-outs into groups on the empty scene, with what misleads a detector: shadows, ghosts and posts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from objectwise.apps.default.fixed_camera._pictures import scaled
from objectwise.data.example import Example, Rng

CROP, STRIDE = 96, 4
_MOST_IN_A_GROUP = 6


class CutOut(NamedTuple):
    pixels: np.ndarray  # uint8 [h,w,4], with the mask last.
    foot: float  # The row of its lowest pixel, as a share of the frame's height.
    height: float  # The same share.


def lesson(empties: Sequence[np.ndarray], ground: np.ndarray, cut_outs: Sequence[CutOut], rng: Rng) -> Example:
    """Returns a `frame` and its `ground`, where objects are `inside`, and each such cell's `sides`."""
    first = cut_outs[int(rng.integers(len(cut_outs)))]
    tall, foot = first.height * len(ground) * np.exp(rng.normal(0, 0.2)), first.foot * len(ground)
    middle = rng.normal(foot - tall / 2, 15) if rng.random() < 0.6 else rng.uniform(0, len(ground))
    top, left = int(np.clip(middle - CROP / 2, 0, len(ground) - CROP)), rng.integers(ground.shape[1] - CROP + 1)
    place = np.s_[top : top + CROP, left : left + CROP]
    empty = empties[int(rng.integers(len(empties)))][place].astype(np.float32)
    frame, ground = empty.copy(), ground[place].astype(np.float32)
    owners, boxes, count = np.zeros((CROP, CROP), int), [(0, 0, 1, 1)], rng.integers(_MOST_IN_A_GROUP + 1)
    centre, depth = rng.normal(CROP / 2, 15, 2), rng.choice([0.06, 0.2, 0.45])
    spread = rng.choice([0.7, 1.5, 2.5]) * tall * first.pixels.shape[1] / len(first.pixels)
    for forwards in np.sort(rng.normal(0, depth, count)):
        piece = _varied(
            cut_outs[int(rng.integers(len(cut_outs)))], tall * np.exp(rng.normal(0.3 * forwards, 0.12)), rng
        )
        height, width = piece.shape[:2]
        x, y = int(rng.normal(centre[0], spread) - width / 2), int(centre[1] + tall * (0.5 + forwards) - height)
        if rng.random() < 0.5:
            _shade(frame, piece, x, y + height, rng)
        if part := _paste(frame, piece, x, y):
            owners[part[0]][part[1] > 0.5] = len(boxes)
            boxes.append((max(x, 0), max(y, 0), min(x + width, CROP), min(y + height, CROP)))
    if rng.random() < 0.25:  # One that stood so long that it got into the ground.
        ghost = _varied(cut_outs[int(rng.integers(len(cut_outs)))], tall, rng) * (1, 1, 1, rng.uniform(0.2, 0.9))
        _paste(ground, ghost, *rng.integers(-10, CROP - 10, 2))
    if rng.random() < 0.35:
        (x, y), (width, height) = rng.normal(centre, 15).clip(0).astype(int), rng.permutation(rng.integers(2, (12, 30)))
        frame[y : y + height, x : x + width] = empty[y : y + height, x : x + width]
    frame = frame * rng.uniform(0.94, 1.06) + rng.standard_normal(frame.shape, np.float32) * rng.uniform(0.5, 4)
    cells, (rows, columns) = owners[2::STRIDE, 2::STRIDE], np.mgrid[2:CROP:STRIDE, 2:CROP:STRIDE]
    sides = (np.array(boxes)[cells] - np.stack([columns, rows] * 2, axis=-1)) * (-1, -1, 1, 1)
    return {
        "frame": frame.clip(0, 255).astype(np.uint8),
        "ground": ground.astype(np.uint8),
        "inside": owners[1::2, 1::2] > 0,
        "sides": (sides.clip(0.3) * (cells[..., None] > 0)).astype(np.float32),
    }


def _varied(cut_out: CutOut, tall: float, rng: Rng) -> np.ndarray:
    """Returns float [h,w,4], whose last channel is from 0 to 1. A few objects must stand for all, so colours change."""
    wide = tall * cut_out.pixels.shape[1] / len(cut_out.pixels) * np.exp(rng.normal(0, 0.08))
    piece = scaled(cut_out.pixels, (max(round(wide), 3), max(round(tall), 3))).astype(np.float32)
    if rng.random() < 0.5:
        gains, lifts = np.exp(rng.normal(0, 0.3, (2, 1)) + rng.normal(0, 0.12, (2, 3))), rng.uniform(0, 50, (2, 1))
        half = (np.arange(len(piece)) > len(piece) * rng.uniform(0.3, 0.7)).astype(int)
        piece[..., :3] = (piece[..., :3] * gains[half, None] + (lifts * rng.integers(2))[half, None]).clip(0, 255)
    return piece[:, :: rng.choice([-1, 1])] / np.array([1, 1, 1, 255], np.float32)


def _paste(frame: np.ndarray, piece: np.ndarray, x: int, y: int) -> tuple[tuple[slice, slice], np.ndarray] | None:
    """Returns where the piece shows, and its opacity there."""
    piece = piece[max(-y, 0) : max(CROP - y, 0), max(-x, 0) : max(CROP - x, 0)]
    if not piece.size:
        return None
    place = slice(max(y, 0), max(y, 0) + len(piece)), slice(max(x, 0), max(x, 0) + piece.shape[1])
    frame[place] += piece[..., 3:] * (piece[..., :3] - frame[place])
    return place, piece[..., 3]


def _shade(frame: np.ndarray, piece: np.ndarray, x: int, foot: int, rng: Rng) -> None:
    """Lays the object's outline flat at its foot, to one side or as a reflection."""
    height = len(piece)
    rows, columns = np.mgrid[:CROP, :CROP].astype(np.float32)
    along = (rows - foot + 0.04 * height) / (rng.uniform(0.06, 0.35) * rng.choice([-1, 1]))
    places = [height - along, columns - x - rng.normal(0, 0.5) * along]
    shadow = ndimage.uniform_filter(ndimage.map_coordinates(piece[..., 3], places, order=0), int(rng.integers(1, 5)))
    frame *= 1 - rng.uniform(0.08, 0.45) * shadow[..., None]
