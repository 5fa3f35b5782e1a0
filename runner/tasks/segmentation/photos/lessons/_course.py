"""Turns a user's pictures into the scenes that training sees."""

import hashlib
import math
from collections.abc import Callable, Iterator
from typing import Protocol, cast

import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, Example, Source
from objectwise.models.core.base import Tensors
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks import teaching
from objectwise.runner.tasks.segmentation.photos.inference import colour
from objectwise.runner.tasks.segmentation.photos.lessons import _photos
from objectwise.runner.tasks.segmentation.photos.lessons._scenes import Scenes
from objectwise.runner.tasks.segmentation.photos.settings import VotingConfig
from objectwise.runner.tracing import AnySize

_PATCH = 14  # Pixels along its side.
_LONGEST = 1.5  # A photograph is kept at this many times a scene's side.


class _Teacher(Protocol):
    def guesses(self, image: tf.Tensor) -> Tensors: ...


def scenes_of(source: Source, config: VotingConfig) -> Iterator[Example]:
    """Yields each scene's `image`, `lessons`, `label` and `grouping_weight`, and a digest of the `source`."""
    side, digest = _PATCH * math.isqrt(config.patches), hashlib.sha256()
    chosen, has_labels = teaching.chosen_pictures(source, config, config.scenes, config.scenes)
    label_of, photos = _labeller(config, has_labels, side), []
    for index, item in enumerate(progress_bar(source(), desc="labelling", unit=" pictures", delay=2, leave=False)):
        if index in chosen:
            example = item.load()
            digest.update(teaching.digest(example).tobytes())
            photo = label_of(_photos.shrunk(colour(example["image"]), int(_LONGEST * side)), example)
            photos.append(photo if config.own_objects else photo.without_objects())
    cut_outs = sum(len(photo.cut_outs) for photo in photos)
    if not cut_outs and not any(photo.lessons.max() > BACKGROUND for photo in photos):
        raise UserError(f"--data: {config.start} is sure of no object in these pictures. Label a few, in masks/.")
    logging.info(
        "Making %d scenes from %d pictures and %d objects cut out of them.", config.scenes, len(photos), cut_outs
    )
    scenes = Scenes(photos, side, config.own_objects)
    for index in progress_bar(range(config.scenes), desc="making", unit=" scenes", delay=2, leave=False):
        (image, lessons), is_plain = scenes.draw(np.random.default_rng([config.data_seed, index]))
        lessons = np.stack([labels.narrowed(x.astype(np.int32)) for x in np.moveaxis(lessons, -1, 0)], axis=-1)
        yield ({"label": lessons[..., 0]} if has_labels else {}) | {
            "image": np.ascontiguousarray(image),
            "lessons": lessons,
            "grouping_weight": np.array(is_plain and config.learns_groups, np.float32),
            "source": np.frombuffer(digest.digest(), np.uint8),
        }


def _labeller(config: VotingConfig, has_labels: bool, side: int) -> Callable[[np.ndarray, Example], _photos.Photo]:
    if has_labels:
        return lambda image, example: _photos.labelled(image, example["label"])
    guesses = AnySize(cast(_Teacher, teaching.teacher(config, (side, side, 3), ["patches"])).guesses)
    return lambda image, _: _photos.guessed(image, guesses(image=image), config.taught_score)
