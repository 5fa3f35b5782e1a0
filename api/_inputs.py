"""Turns what a user holds in Python into the examples that the readers make of files."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, numbered
from objectwise.data.generators.grammar import ASTRONOMERS
from objectwise.data.readers import folders, images, points, text, video
from objectwise.data.reading import Reading
from objectwise.runner import Config
from objectwise.runner.tasks.base import Task
from objectwise.runner.tasks.image_inputs import open_images

_IMAGE_KINDS = (
    "Give a path, a PIL image, an array [H,W] or [H,W,C] with its channels last, or a list of those. "
    "For more than 4 channels, load with channel=NUMBER."
)


def items(inputs: Any, task: Task, config: Config) -> tuple[Iterator[Item], bool]:
    """Also returns whether the user gave several, even if they are one or none."""
    key = next((key for key in ("value", "words", "points", "past") if key in task.input_keys), "image")
    several = _is_several(inputs, key)

    def of_one(index: int, value: Any) -> Iterable[Item]:
        if not _is_path(value, key):
            return [numbered(index, functools.partial(_example, value, key, f"input {index}", config.reading))]
        path = Path(value).expanduser()
        if key == "past":
            raise UserError(f"{path}: give a track's positions [T,2]. The command `predict` reads files of tracks.")
        if key == "image" and path.is_file() and not folders.looks_like_image(path) and video.holds_video_files(path):
            raise UserError(f"{path}: is a video. Call `model.track(video)`, which yields a result for each frame.")
        return (open_images(path, config) if key == "image" else task.open(path, False, config))()

    found = itertools.chain.from_iterable(itertools.starmap(of_one, enumerate(inputs if several else [inputs])))
    return found, several or (_is_path(inputs, key) and Path(inputs).expanduser().is_dir())


def _is_path(value: Any, key: str) -> bool:
    """A model of sentences takes text that names no file for a sentence."""
    return isinstance(value, os.PathLike) or (isinstance(value, str) and (key != "words" or os.path.exists(value)))


def _is_several(inputs: Any, key: str) -> bool:
    if hasattr(inputs, "ndim"):
        return inputs.ndim > {"image": 3, "points": 2, "past": 2}.get(key, 0)
    if key in ("points", "past") and isinstance(inputs, list | tuple) and inputs:
        return np.ndim(inputs[0]) != 1
    if key == "image" and isinstance(inputs, list | tuple) and 0 < _depth(inputs) <= 3:
        return False
    return isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes | Image.Image)


def _depth(value: Any) -> int:
    """Returns how many lists lie around the first number, or 0 if they hold something else, such as arrays."""
    depth = 0
    while isinstance(value, list | tuple) and value:
        depth, value = depth + 1, value[0]
    return depth if isinstance(value, int | float | np.number) else 0


def _example(value: Any, key: str, where: str, reading: Reading) -> Example:
    if key == "image":
        return image_example(value, where, reading)
    if key == "words":
        return {"words": ASTRONOMERS.encode(str(value), where), "where": np.array(where)}
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "iuf" or not (abs(numbers) <= text.LARGEST).all():
        raise UserError(f"{where}: give numbers within ±{text.LARGEST:g}, or a path.")
    if key == "value":
        if numbers.size != 1:
            raise UserError(f"{where}: has {numbers.size} numbers. Give one, or a flat list of them.")
        return {"value": numbers.astype(np.float32).reshape(1)}
    if key == "past":
        if numbers.shape[1:] != (2,):
            raise UserError(f"{where}: has the shape {numbers.shape}. Give a row of x and y for each frame.")
        return {"past": numbers.astype(np.float32)}
    if numbers.shape[1:] != (2,) or not 0 < len(numbers) <= points.MOST_POINTS:
        raise UserError(f"{where}: has the shape {numbers.shape}. Give 1 to {points.MOST_POINTS} rows of x and y.")
    return {"points": numbers.astype(np.float64), "presence": np.ones(len(numbers), np.float32)}


def image_example(value: Any, where: str, reading: Reading) -> Example:
    """Returns arrays of its own, since a camera may fill its buffer again."""
    if isinstance(value, str | os.PathLike):
        return next(images.read_frames(Path(value).expanduser(), reading))
    if isinstance(value, Image.Image):
        images.check_size(value.size, where)
        mode = "RGBA" if value.has_transparency_data else "L" if value.mode in ("1", "L") else "RGB"
        upright = ImageOps.exif_transpose(value)
        array = np.array(upright if value.mode[0] in "IF" else upright.convert(mode))
        return images.example_from_array(array, where, reading)
    array = np.array(value)
    is_image = array.ndim in (2, 3) and array.size and images.has_channels_last(array.shape, reading)
    if array.dtype.kind not in "biuf" or not is_image:
        kind = f"{array.dtype} of shape {array.shape}" if array.ndim else f"a {type(value).__name__}"
        raise UserError(f"{where}: is {kind}, not an image. {_IMAGE_KINDS}")
    images.check_size(array.shape, where)
    if array.dtype.kind == "f" and not reading.white_level and not reading.own_range:
        _check_shares(images.chosen(array, where, reading), where)
        reading = dataclasses.replace(reading, white_level=1.0)  # A file's faint floats would be stretched.
    return images.example_from_array(array, where, reading)


def _check_shares(array: np.ndarray, where: str) -> None:
    if array.min() < -1e-3 or array.max() > 1 + 1e-3:
        raise UserError(
            f"{where}: has floats from {array.min():g} to {array.max():g}, but floats must be from 0 to 1. If they are "
            "out of 255, divide by 255 or convert them to uint8. For another scale, load with white_level=VALUE."
        )
