"""The task of a model of photographs that also takes prompts and video."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.models import PhotoModel
from objectwise.runner.prompts import Prompt
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Tag, Task
from objectwise.runner.tasks.discovery import camera
from objectwise.runner.tasks.discovery.linking import Rules
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.discovering import Discovering
from objectwise.runner.tasks.segmentation.finishing import filtered, finished
from objectwise.runner.tasks.segmentation.photos import _first_mask
from objectwise.runner.tasks.segmentation.photos._clip_scores import score_clips
from objectwise.runner.tasks.segmentation.photos._mask_following import VideoPhotoModel
from objectwise.runner.tasks.segmentation.photos._prompted import Answerer, PromptedModel
from objectwise.runner.tasks.segmentation.photos.settings import FollowingConfig, PhotoConfig
from objectwise.runner.tasks.segmentation.photos.task import Photos
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.video_inputs import open_videos


class PhotosAndVideo(Discovering[PhotoModel, Any], Photos):
    """With a `FollowingConfig`. It learns from whichever images have labels."""

    input_keys = ("image", "label")
    learns_from_labels = labels_are_optional = True

    def open(self, path: Path, training: bool, config: FollowingConfig) -> Source:  # type: ignore[override]
        if training or config.protocol in PhotoConfig.protocols:
            return (not training and self.annotated_videos(path, config)) or super().open(path, training, config)
        videos = open_videos(path, config, labels=True)
        # An item loads as a video, since its frames may not fit in memory.
        return lambda: (Item(one.name, one.stem, cast(Any, lambda one=one: one)) for one in videos)

    def score_stills(self, model: PhotoModel, source: Source, config: FollowingConfig) -> dict[str, Any]:
        if config.protocol in PhotoConfig.protocols:
            return Photos.evaluate(self, model, source, config)
        if config.dataset:
            raise UserError(f"--config.protocol={config.protocol} scores your own video. Give --data, and no data set.")
        videos = (cast(Any, item.load()) for item in progress_bar(source(), desc="evaluating", unit=" videos", delay=2))
        if config.protocol == "first_mask":
            return score_clips(cast(VideoPhotoModel, model), videos, config)
        return score_clips(
            None, videos, config, lambda one, frames: self.for_video(one).discover(model, frames, config)
        )

    def prompted(self, prompt: Prompt, their_picture: np.ndarray | None = None) -> Task:
        return _Prompted(prompt, their_picture)

    def linking_rules(self, config: FollowingConfig) -> Rules:
        return Rules(must_move=not config.still_objects)

    def discover(
        self, model: PhotoModel, frames: Iterable[np.ndarray], config: FollowingConfig
    ) -> Iterator[SegmentationResult]:
        if not config.mask:
            return super().discover(model, frames, config)
        return (
            filtered(x, config) for x in _first_mask.follow(cast(VideoPhotoModel, model), frames, Path(config.mask))
        )

    def predict(self, model: PhotoModel, path: Paths, output: Path, config: Any, title: str) -> list[str]:
        if not config.mask:
            return super().predict(model, path, output, config, title)
        if len(videos := open_videos(path, config)) > 1:
            raise UserError(f"--input: holds {len(videos)} videos, and --mask labels only one. Give that one.")
        _first_mask.read(cast(VideoPhotoModel, model), Path(config.mask), next(videos[0].frames())["image"])
        followed = writers.Videos(videos, lambda _: lambda x: self.discover(model, x, config), Path(config.mask), True)
        return writers.write(path, output, title, config, videos=followed)


class _Prompted(PhotosAndVideo):
    """In a video, examples are in the first frame unless another picture is named, and all like them are followed."""

    def __init__(self, prompt: Prompt, their_picture: np.ndarray | None) -> None:
        self._prompt, self._their_picture, self._answer = prompt, their_picture, Answerer(prompt, their_picture)

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, finished(self._answer(cast(PromptedModel, model), x["image"]), x, config)) for tag, x in tagged)

    def discover(
        self, model: PhotoModel, frames: Iterable[np.ndarray], config: FollowingConfig
    ) -> Iterator[SegmentationResult]:
        if not self._prompt.like:
            raise UserError("Points and boxes are for still pictures. In a video, give --like, --mask or --box.")
        frames = iter(frames)
        for first in itertools.islice(frames, 1):
            task = _Prompted(self._prompt, first if self._their_picture is None else self._their_picture)
            moving = camera.with_moves(itertools.chain([first], frames))
            yield from self.linked(task.seen_as_stills(model, moving, config), Rules())
