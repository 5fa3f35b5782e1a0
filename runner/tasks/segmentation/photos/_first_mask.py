"""Follows the objects of a first frame's mask, under the values that they have in it."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND
from objectwise.data.readers import images
from objectwise.runner.tasks.segmentation.photos import _mask_following
from objectwise.runner.tasks.segmentation.photos._mask_following import VideoPhotoModel
from objectwise.runner.tasks.segmentation.results import SegmentationResult

_LARGEST = np.iinfo(np.uint16).max  # That a PNG holds.


def follow(model: VideoPhotoModel, frames: Iterable[np.ndarray], path: Path) -> Iterator[SegmentationResult]:
    frames = iter(frames)
    for first in itertools.islice(frames, 1):
        mask, identities = read(model, path, first)
        for result in _mask_following.follow(model, itertools.chain([first], frames), mask):
            yield result.with_identities(identities)


def read(model: VideoPhotoModel, path: Path, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mask with its objects numbered from 1, as the model takes them, and the value of each number."""
    values = images.read_identities(path)
    identities = np.union1d(values, BACKGROUND)
    check(model, values.shape, len(identities) - 1, frame, str(path))
    if identities[-1] > _LARGEST:
        raise UserError(f"{path}: has the value {identities[-1]}. Number its objects from 1 to at most {_LARGEST}.")
    return np.searchsorted(identities, values).astype(np.uint8), identities.astype(np.min_scalar_type(identities[-1]))


def check(model: VideoPhotoModel, shape: tuple[int, ...], count: int, frame: np.ndarray, name: str) -> None:
    """Refuses a mask of this shape, with `count` objects, that the model cannot start from."""
    if shape != frame.shape[:2]:
        sizes = [f"{size[1]}×{size[0]}" for size in (shape, frame.shape)]
        raise UserError(f"{name}: is {sizes[0]}, but the frames are {sizes[1]}. Give both the same size.")
    if not count:
        raise UserError(f"{name}: holds no object. Number objects from 1: 0 is background.")
    if count >= model.num_slots:
        raise UserError(
            f"{name}: holds {count} values. If each is an object, give --config.num_slots={count + 1}. "
            "If not, save it as a PNG with one value an object, and no smoothed edges."
        )
