"""Turns what a user gives `track` into frames and first boxes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.api import _inputs
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, numbered
from objectwise.data.readers import images, sequences
from objectwise.data.readers.annotations import Sighting
from objectwise.data.readers.video import Video
from objectwise.runner import Config
from objectwise.runner.tasks.video_inputs import open_videos

_CURE = "Give boxes=[(x, y, width, height), ...] in the first frame's pixels."


def opened(
    video: Any, boxes: Any, needs_boxes: bool, config: Config
) -> tuple[Video | None, Iterator[Example], Sequence[Sighting]]:
    """Returns the video unless it is a stream, the frames, and the boxes."""
    in_file = isinstance(boxes, str | os.PathLike)
    if not isinstance(video, str | os.PathLike):
        if in_file:
            raise UserError(f"{boxes}: a file of boxes needs its video's path, not frames. {_CURE}")
        return None, _frames(video, config), _sightings(boxes) if needs_boxes else ()
    path = Path(video).expanduser()
    one, *others = open_videos(path, config)
    if others:
        raise UserError(f"{path}: holds {1 + len(others)} videos. Track one at a time.")
    sightings: Sequence[Sighting] = ()
    if in_file:
        sightings = sequences.boxes_for(one, Path(boxes).expanduser(), config.reading)
    elif needs_boxes and boxes is None:
        sightings = sequences.find(path, _CURE, reading=config.reading)[0].sightings
    elif needs_boxes:
        sightings = _sightings(boxes)
    return one, one.frames(), sightings


def as_clip(video: Any, config: Config) -> list[Item]:
    """Returns the one item of a model that takes a whole video. Its `frames` are read as they are used."""
    one, frames, _ = opened(video, None, False, config)
    example: dict[str, Any] = {"frames": (frame["image"] for frame in frames)}
    return [Item(one.name, one.stem, example.copy) if one else numbered(0, example.copy)]


def _frames(given: Iterable[Any], config: Config) -> Iterator[Example]:
    size = None
    for index, (value, reading) in enumerate(images.on_one_scale(given, config.reading)):
        frame = _inputs.image_example(value, f"frame {index}", reading)
        if frame["image"].shape[:2] != (size := size or frame["image"].shape[:2]):
            raise UserError(f"frame {index}: is not the size of the first. Give all frames of a video one size.")
        yield frame


def _sightings(boxes: Any) -> list[Sighting]:
    """Identities count from 1, as those of `--box` do."""
    try:
        rows = np.atleast_2d(np.asarray(boxes, float))
    except (TypeError, ValueError):
        rows = np.zeros(0)
    if rows.shape[1:] != (4,) or not len(rows) or not (abs(rows) < 1e7).all() or rows[:, 2:].min() <= 0:
        raise UserError(f"A tracker needs boxes of four numbers, with a width and a height above 0. {_CURE}")
    return [Sighting(0, identity, tuple(box), 0) for identity, box in enumerate(rows.tolist(), 1)]
