"""Joins reading, scoring and drawing photographs into the `Task` that the runner calls."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image

from objectwise.data import labels, resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import folders, images, sources, video
from objectwise.data.readers.annotations import Sighting
from objectwise.models import PhotoModel
from objectwise.runner.prompts import Prompt
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import pictures, writers
from objectwise.runner.tasks.segmentation.finishing import filtered, finished
from objectwise.runner.tasks.segmentation.photos import _first_mask, _inference
from objectwise.runner.tasks.segmentation.photos._clip_scores import score_clips
from objectwise.runner.tasks.segmentation.photos._features import FeatureCache
from objectwise.runner.tasks.segmentation.photos._prompted import Answerer, PromptedModel
from objectwise.runner.tasks.segmentation.photos.settings import FollowingConfig, PhotoConfig
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import score_results
from objectwise.runner.tasks.several_inputs import Joined, joined_videos
from objectwise.runner.tasks.video_inputs import open_videos

_PUBLISHED_SIDE = 320
_THUMBNAIL = (168, 168, 3)  # Kept beside an example's features, to be drawn during training.
_REVIEWED = 4


class Photos(Task[PhotoModel, PhotoConfig]):
    """Stills of any size. Training reads no labels."""

    input_keys: tuple[str, ...] = ("image",)
    computed_keys = ("features", "salience")

    def open(self, path: Path, training: bool, config: PhotoConfig) -> Source:
        with_labels = not training or (self.learns_from_labels and config.use_labels)
        return open_images(path, config, labels=with_labels, training=training)

    def adapt(self, config: PhotoConfig, source: Source) -> PhotoConfig:
        folder = Path(config.backbone).expanduser()
        config = config.replaced(backbone=str(folder.absolute())) if folder.is_dir() else config
        return config.replaced(feature_size=cast(PhotoModel, config.make_model()).pretrained.layer.width)

    def input_shape(self, config: PhotoConfig) -> tuple[int, ...]:
        side = 14 * math.isqrt(config.patches)  # No weight depends on it.
        return side, side, 3

    def model_inputs(self, example: Example, config: PhotoConfig) -> Example:
        inputs = {"image": _inference.colour(example["image"])}
        if "label" in self.input_keys and "label" in example:
            inputs["label"] = labels.narrowed(example["label"])
        return self._described(inputs, example["image"], config)

    def _described(self, inputs: Example, image: np.ndarray, config: PhotoConfig) -> Example:
        return _feature_cache(config)(inputs) | {"image": resizing.fit(image, _THUMBNAIL)}

    def review(self, model: PhotoModel, examples: Sequence[Example], config: PhotoConfig) -> Review:
        results = [_inference.segment(model, example["image"]) for example in examples[:_REVIEWED]]
        shape = drawing.tile_shape(results[0].segmentation.shape)
        tiles = [{"image": drawing.tile(x.image, shape), "slots": pictures.group_tile(x.segmentation)} for x in results]
        return Review({"groups": float(np.mean(list(map(_inference.count_groups, results))))}, drawing.sheet(tiles), [])

    def evaluate(self, model: PhotoModel, source: Source, config: PhotoConfig) -> dict[str, Any]:
        published, examples = config.protocol == "published", loaded(source, "images")
        tagged = ((x, x) for x in (map(_centre_square, examples) if published else examples))
        return score_results(self.results(model, tagged, config), empty_images_count=published)

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, finished(_inference.segment(model, x["image"]), x, config)) for tag, x in tagged)

    def predict(self, model: PhotoModel, path: Paths, output: Path, config: PhotoConfig, title: str) -> list[str]:
        stills = writers.Stills(open_images(path, config), lambda items: self.results(model, items, config))
        return writers.write(path, output, title, config, stills)


class _Prompted(Photos):
    def __init__(self, answerer: Answerer) -> None:
        self._answer = answerer

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, finished(self._answer(cast(PromptedModel, model), x["image"]), x, config)) for tag, x in tagged)


class PhotosAndVideo(Photos):
    """For a model that also takes prompts and video, and that learns from whichever images have labels."""

    input_keys = ("image", "label")
    learns_from_labels = labels_are_optional = True

    def open(self, path: Path, training: bool, config: PhotoConfig) -> Source:
        if training or config.protocol in PhotoConfig.protocols:
            return super().open(path, training, config)
        videos = open_videos(path, config, labels=True)
        # An item loads as a stream of frames, since a whole video may not fit in memory.
        return lambda: (Item(one.name, one.stem, cast(Any, one.frames)) for one in videos)

    def evaluate(self, model: PhotoModel, source: Source, config: PhotoConfig) -> dict[str, Any]:
        if config.protocol in PhotoConfig.protocols:
            return super().evaluate(model, source, config)
        if config.dataset:
            raise UserError(f"--config.protocol={config.protocol} scores your own video. Give --data, and no data set.")
        items = progress_bar(source(), desc="evaluating", unit=" videos", delay=2)
        clips = ((item.name, cast(Iterable[Example], item.load())) for item in items)
        return score_clips(cast(_inference.VideoPhotoModel, model), clips, config.protocol == "first_mask", config)

    def prompted(self, prompt: Prompt, their_picture: np.ndarray | None = None) -> Task:
        return _Prompted(Answerer(prompt, their_picture))

    def track(
        self, model: PhotoModel, frames: Iterable[np.ndarray], config: PhotoConfig, boxes: Sequence[Sighting] = ()
    ) -> Iterator[SegmentationResult]:
        video_model, mask = cast(_inference.VideoPhotoModel, model), cast(FollowingConfig, config).mask
        found = _first_mask.follow(video_model, frames, Path(mask)) if mask else _inference.follow(video_model, frames)
        return (filtered(result, config) for result in found)

    def predict(self, model: PhotoModel, path: Paths, output: Path, config: PhotoConfig, title: str) -> list[str]:
        assert isinstance(config, FollowingConfig)
        stills, videos = _stills_and_videos(path, config)
        mask = Path(config.mask) if config.mask else None
        if mask:
            if len(videos) > 1:
                raise UserError(f"--input: holds {len(videos)} videos, and --mask labels only one. Give that one.")
            _first_mask.read(cast(_inference.VideoPhotoModel, model), mask, next(videos[0].frames())["image"])
        return writers.write(
            path,
            output,
            title,
            config,
            writers.Stills(stills, lambda items: self.results(model, items, config)) if stills else None,
            writers.Videos(videos, lambda frames: self.track(model, frames, config), mask) if videos else None,
        )


def _stills_and_videos(paths: Paths, config: FollowingConfig) -> tuple[Source | None, list[video.Video]]:
    if config.video or config.mask:
        return None, open_videos(paths, config)

    def stills_at(path: Path) -> Source | None:
        if _holds_only_video(path):
            return None
        return sources.open_source(path, labels=False, reading=config.reading, with_videos=True)

    def videos_at(path: Path) -> list[video.Video]:
        if _holds_only_video(path):
            return open_videos(path, config)
        return video.video_files(path, config.reading) if path.is_dir() else []

    return Joined(paths, stills_at) or None, joined_videos(paths, videos_at)


def _holds_only_video(path: Path) -> bool:
    """Photographs that lie beside a video are still photographs, not the frames of another."""
    if not video.holds_video_files(path):
        return False
    return not path.is_dir() or all(images.count_frames(path / x) > 1 for x in folders.images_and_others(path)[0])


@functools.lru_cache(maxsize=1)
def _feature_cache(config: PhotoConfig) -> FeatureCache:
    return FeatureCache(cast(PhotoModel, config.make_model()))


def _centre_square(example: Example) -> Example:
    """Cuts an example as DINOSAUR's evaluation does."""
    height, width, _ = example["image"].shape
    side = min(height, width)
    square = np.s_[(height - side) // 2 : (height + side) // 2, (width - side) // 2 : (width + side) // 2]
    size = (_PUBLISHED_SIDE, _PUBLISHED_SIDE)
    cut = {
        "image": np.asarray(
            Image.fromarray(_inference.colour(example["image"][square])).resize(size, Image.Resampling.BICUBIC)
        )
    }
    if "label" in example:
        cut["label"] = np.asarray(Image.fromarray(example["label"][square]).resize(size, Image.Resampling.NEAREST))
    return cut
