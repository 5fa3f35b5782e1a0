"""The reading half of every task on video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import images, sources, video
from objectwise.runner.tasks.image_inputs import fitted_to
from objectwise.runner.tasks.settings import VideoConfig


class VideoInputs:
    input_keys: tuple[str, ...] = ("frames",)

    def open(self, path: Path, training: bool) -> Source:
        raise NotImplementedError("Video is read by open_clips, which knows how long a clip is.")

    def open_clips(self, path: Path, training: bool, config: VideoConfig) -> Source:
        length = config.train_frames if training else config.test_frames
        videos = video.open_videos(path, labels=not training)

        def items() -> Iterator[Item]:
            clips = video.clips(videos, length, whole_only=training)
            if (first := next(clips, None)) is None:
                raise UserError(f"{path}: no video has {length} frames. Lower --config.train_frames.")
            yield first
            yield from clips

        return items

    def adapt(self, config: VideoConfig, source: Source) -> VideoConfig:
        return fitted_to(config, sources.from_examples(lambda: ({"image": x.load()["frames"][0]} for x in source())))

    def input_shape(self, config: VideoConfig) -> tuple[int, ...]:
        return config.train_frames, config.image_height, config.image_width, config.channels

    def model_inputs(self, example: Example, config: VideoConfig) -> Example:
        length, *shape = self.input_shape(config)
        if len(example["frames"]) < length:
            raise UserError(f"--config.train_frames={length}: the data's clips have only {len(example['frames'])}.")
        return {"frames": np.stack([images.fit(frame, tuple(shape)) for frame in example["frames"][:length]])}
