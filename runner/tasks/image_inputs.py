"""The reading half of every task on still images."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example, Source
from objectwise.data.readers import sources
from objectwise.models.core.images import ImageModel
from objectwise.runner.config import Config
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Inputs, Tag
from objectwise.runner.tasks.settings import ImageConfig
from objectwise.runner.tasks.several_inputs import Joined
from objectwise.runner.tracing import run_traced

MAX_BATCH = 64
_MAX_INPUT_BYTES = 4_000_000  # Of full-size images that wait for their batch.
_IMAGES_TO_MEASURE = 64
ConfigT = TypeVar("ConfigT", bound=ImageConfig)


def open_images(path: Paths, config: Config, labels: bool = False, training: bool = False) -> Source:
    """Every command reads a user's stills through this, so that the settings apply to all."""
    return Joined(path, lambda one: sources.open_source(one, labels=labels, training=training, reading=config.reading))


def fitted_to(config: ConfigT, source: Source) -> ConfigT:
    """Fills in the height, width and channels that are 0, from a source's first images."""
    if config.image_height and config.image_width and config.channels:
        return config
    shapes = np.array([item.load()["image"].shape for item in sources.first(source, _IMAGES_TO_MEASURE)()])
    height, width, _ = sorted(shapes, key=lambda shape: (shape[0] / shape[1], shape[0]))[len(shapes) // 2]
    area = min(np.median(shapes[:, 0] * shapes[:, 1]), config.max_pixels)
    scale = config.image_height / height or config.image_width / width or math.sqrt(area / (height * width))
    return dataclasses.replace(
        config,
        image_height=config.image_height or max(round(height * scale), 1),
        image_width=config.image_width or max(round(width * scale), 1),
        channels=config.channels or int(shapes[:, 2].max()),
    )


def run_on_images(
    model: ImageModel, tagged: Iterable[tuple[Tag, Example]], batch_size: int = MAX_BATCH
) -> Iterator[tuple[Tag, Example, Example]]:
    """Yields each example of any size with its tag and its outputs, in order and in bounded memory."""

    def run(batch: list[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Example, Example]]:
        outputs = run_traced(
            model, np.stack([resizing.fit(example["image"], model.image_shape) for _, example in batch])
        )
        for index, (tag, example) in enumerate(batch):
            yield tag, example, {key: value[index] for key, value in outputs.items()}

    waiting: list[tuple[Tag, Example]] = []
    for pair in tagged:
        waiting.append(pair)
        if len(waiting) == batch_size or sum(example["image"].nbytes for _, example in waiting) > _MAX_INPUT_BYTES:
            yield from run(waiting)
            waiting = []
    if waiting:
        yield from run(waiting)


class ImageInputs(Inputs[ConfigT]):
    input_keys: tuple[str, ...] = ("image",)
    reads_labels = False

    def open(self, path: Path, training: bool, config: ConfigT) -> Source:
        return open_images(path, config, labels=self.reads_labels and not training, training=training)

    def adapt(self, config: ConfigT, source: Source) -> ConfigT:
        return fitted_to(config, source)

    def input_shape(self, config: ConfigT) -> tuple[int, ...]:
        return config.image_height, config.image_width, config.channels

    def model_inputs(self, example: Example, config: ConfigT) -> Example:
        return {"image": resizing.fit(example["image"], self.input_shape(config))}
