"""The reading half of every task on still images."""

import dataclasses
import math
from pathlib import Path
from typing import TypeVar

import numpy as np

from objectwise.data import images, sources
from objectwise.data.example import Example, Source
from objectwise.runner.config import ImageConfig

_IMAGES_TO_MEASURE = 64
ConfigT = TypeVar("ConfigT", bound=ImageConfig)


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


class ImageInputs:
    input_keys: tuple[str, ...] = ("image",)
    reads_labels = False

    def open(self, path: Path, training: bool) -> Source:
        return sources.open_source(path, labels=self.reads_labels and not training, training=training)

    def adapt(self, config: ImageConfig, source: Source) -> ImageConfig:
        return fitted_to(config, source)

    def input_shape(self, config: ImageConfig) -> tuple[int, ...]:
        return config.image_height, config.image_width, config.channels

    def model_inputs(self, example: Example, config: ImageConfig) -> Example:
        return {"image": images.fit(example["image"], self.input_shape(config))}
