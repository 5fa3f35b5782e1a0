"""Reads a user's video for SQAIR or the VRNN: as it is, or as crops of what moves before a fixed camera."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers import cctv, sequences, sources, track_clips, video
from objectwise.runner.tasks.counting.settings import ClipConfig
from objectwise.runner.tasks.video_inputs import VideoInputs, open_videos

_CLIPS_A_FRAME = 20


class ClipInputs(VideoInputs[ClipConfig]):
    """Boxes beside a video are read to score it, and never to train."""

    def open(self, path: Path, training: bool, config: ClipConfig) -> Source:
        videos = open_videos(path, config)
        annotated = {} if training else {x.video.path: x for x in sequences.with_boxes(path, videos, config.reading)}
        length = config.train_frames if training else config.test_frames

        def examples() -> Iterator[Example]:
            rng, lengths = np.random.default_rng(config.data_seed), [sum(1 for _ in one.frames()) for one in videos]
            for one, count in zip(videos, lengths, strict=True):
                if not training:
                    yield from _scored(one, annotated.get(one.path), count, config, rng)
                elif (stop := int(config.train_share * count)) >= length:
                    wanted = math.ceil(min(config.clips / sum(lengths), _CLIPS_A_FRAME) * count)
                    yield from _trained(one, stop, wanted, config, rng)

        def checked() -> Iterator[Example]:
            found = examples()
            if (first := next(found, None)) is None:
                flag = "train_frames" if training else "test_frames"
                raise UserError(
                    f"{path}: no video has {length} frames in the part that is used. Lower --config.{flag}."
                )
            yield first
            yield from found

        return sources.from_examples(checked)

    def fitted(self, example: Example, config: ClipConfig) -> np.ndarray:
        return np.stack(
            [resizing.fit(x, self.input_shape(config)[1:]) for x in example["frames"][: config.test_frames]]
        )


def _trained(
    one: video.Video, stop: int, count: int, config: ClipConfig, rng: np.random.Generator
) -> Iterator[Example]:
    if config.frame_width:
        shape = (config.train_frames, config.image_height, config.image_width)
        return cctv.training_clips(one, stop, config.frame_width, shape, count, rng)
    return (
        item.load()
        for item in itertools.islice(video.clips([one], config.train_frames, True), stop // config.train_frames)
    )


def _scored(
    one: video.Video, boxes: sequences.Annotated | None, count: int, config: ClipConfig, rng: np.random.Generator
) -> Iterator[Example]:
    start, stop, length = int(config.test_from * count), int(config.test_until * count), config.test_frames
    whole = boxes.frames(max(stop, boxes.length)) if boxes else ((x, {}) for x in sequences.rgb_frames(one))
    frames = itertools.islice(whole, start, stop)
    if config.frame_width:
        clips = cctv.scored_clips(frames, config.frame_width, (length, config.image_height, config.image_width), rng)
    else:
        parts = iter(lambda: list(zip(*itertools.islice(frames, length), strict=True)), [])
        clips = ({"frames": np.stack(x), "boxes": track_clips.stacked(y, sorted(set().union(*y)))} for x, y in parts)
    return clips if boxes else ({"frames": clip["frames"]} for clip in clips)
