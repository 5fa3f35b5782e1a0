"""Joins reading, scoring and drawing photographs into the `Task` that the runner calls."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image

from objectwise.data import labels, resizing
from objectwise.data.example import Example, Source
from objectwise.models import PhotoModel
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import pictures, writers
from objectwise.runner.tasks.segmentation.finishing import finished
from objectwise.runner.tasks.segmentation.photos import inference
from objectwise.runner.tasks.segmentation.photos._features import FeatureCache
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import score_results

_PUBLISHED_SIDE = 320
_THUMBNAIL = (168, 168, 3)  # Kept beside an example's features, to be drawn during training.
_REVIEWED = 4


class Photos(Task[PhotoModel, PhotoConfig]):
    """Stills of any size. Training reads no labels."""

    input_keys: tuple[str, ...] = ("image",)
    computed_keys: tuple[str, ...] = ("features", "salience")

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
        inputs = {"image": inference.colour(example["image"])}
        if "label" in self.input_keys and "label" in example:
            inputs["label"] = labels.narrowed(example["label"])
        return self._described(inputs, example["image"], config)

    def _described(self, inputs: Example, image: np.ndarray, config: PhotoConfig) -> Example:
        return _feature_cache(config)(inputs) | {"image": resizing.fit(image, _THUMBNAIL)}

    def review(self, model: PhotoModel, examples: Sequence[Example], config: PhotoConfig) -> Review:
        results = [inference.segment(model, example["image"]) for example in examples[:_REVIEWED]]
        shape = drawing.tile_shape(results[0].segmentation.shape)
        tiles = [{"image": drawing.tile(x.image, shape), "slots": pictures.group_tile(x.segmentation)} for x in results]
        return Review({"groups": float(np.mean(list(map(inference.count_groups, results))))}, drawing.sheet(tiles), [])

    def evaluate(self, model: PhotoModel, source: Source, config: PhotoConfig) -> dict[str, Any]:
        published, examples = config.protocol == "published", loaded(source, "images")
        tagged = ((x, x) for x in (map(_centre_square, examples) if published else examples))
        return score_results(self.results(model, tagged, config), empty_images_count=published)

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, finished(inference.segment(model, x["image"]), x, config)) for tag, x in tagged)

    def predict(self, model: PhotoModel, path: Paths, output: Path, config: PhotoConfig, title: str) -> list[str]:
        stills = writers.Stills(open_images(path, config), lambda items: self.results(model, items, config))
        return writers.write(path, output, title, config, stills)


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
            Image.fromarray(inference.colour(example["image"][square])).resize(size, Image.Resampling.BICUBIC)
        )
    }
    if "label" in example:
        cut["label"] = np.asarray(Image.fromarray(example["label"][square]).resize(size, Image.Resampling.NEAREST))
    return cut
