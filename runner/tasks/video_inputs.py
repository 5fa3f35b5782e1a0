"""The reading half of every task on video."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import sources, video
from objectwise.runner.config import Config
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Inputs
from objectwise.runner.tasks.image_inputs import fitted_to
from objectwise.runner.tasks.settings import VideoConfig
from objectwise.runner.tasks.several_inputs import joined_videos

_ConfigT = TypeVar("_ConfigT", bound=VideoConfig)


def open_videos(path: Paths, config: Config, labels: bool = False) -> list[video.Video]:
    """Every command reads a user's video through this, so that the settings apply to all."""
    return joined_videos(path, lambda one: video.open_videos(one, labels=labels, reading=config.reading))


class VideoInputs(Inputs[_ConfigT]):
    input_keys: tuple[str, ...] = ("frames",)

    def open(self, path: Path, training: bool, config: _ConfigT) -> Source:
        length = config.train_frames if training else config.test_frames
        videos = open_videos(path, config, labels=not training)

        def items() -> Iterator[Item]:
            clips = video.clips(videos, length, whole_only=training)
            if (first := next(clips, None)) is None:
                raise UserError(f"{path}: no video has {length} frames. Lower --config.train_frames.")
            yield first
            yield from clips

        return items

    def adapt(self, config: _ConfigT, source: Source) -> _ConfigT:
        return fitted_to(config, sources.from_examples(lambda: ({"image": x.load()["frames"][0]} for x in source())))

    def input_shape(self, config: _ConfigT) -> tuple[int, ...]:
        return config.train_frames, config.image_height, config.image_width, config.channels

    def model_inputs(self, example: Example, config: _ConfigT) -> Example:
        length, *shape = self.input_shape(config)
        if len(example["frames"]) < length:
            raise UserError(f"--config.train_frames={length}: the data's clips have only {len(example['frames'])}.")
        return {"frames": np.stack([resizing.fit(frame, tuple(shape)) for frame in example["frames"][:length]])}
