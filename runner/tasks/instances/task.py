"""Joins reading, scoring and drawing crowds into the `Task` that the runner calls."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.generators.crowds.scenes import SIDE
from objectwise.models import InstanceModel
from objectwise.models.instances.targets import lesson_of
from objectwise.runner.reporting import drawing
from objectwise.runner.tasks import teaching
from objectwise.runner.tasks.base import Review, Tag, loaded
from objectwise.runner.tasks.discovery.linking import CROWDS, Rules
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.instances import _own_pictures
from objectwise.runner.tasks.instances.inference import split
from objectwise.runner.tasks.instances.settings import InstanceConfig
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.discovering import Discovering
from objectwise.runner.tasks.segmentation.finishing import finished
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores, score_results

_REVIEWED = 6


class Instances(Discovering[InstanceModel, InstanceConfig]):
    """Training sees labelled squares: generated scenes, or crops of the user's pictures."""

    input_keys = ("image", "label")
    computed_keys = ("image", "targets", "levels")
    learns_from_labels = labels_are_optional = True

    def open(self, path: Path, training: bool, config: InstanceConfig) -> Source:
        if not training and (videos := self.annotated_videos(path, config)):
            return videos
        source = open_images(path, config, labels=config.use_labels or not training, training=training)
        if training and not config.crops:
            raise UserError(
                "--data: this preset takes whole generated scenes. Leave --preset out, or set --config.crops."
            )
        return source

    def adapt(self, config: InstanceConfig, source: Source) -> InstanceConfig:
        labelled = (teaching.has_labels(item.load()) for item in source())
        return config.replaced(self_taught=bool(config.crops) and not any(labelled))

    def input_shape(self, config: InstanceConfig) -> tuple[int, ...]:
        return SIDE, SIDE, 3  # No weight depends on it.

    def model_inputs(self, example: Example, config: InstanceConfig) -> Example:
        return lesson_of(example)

    def training_inputs(self, source: Source, config: InstanceConfig) -> Iterator[Example]:
        return _own_pictures.lessons(source, config) if config.crops else super().training_inputs(source, config)

    def review(self, model: InstanceModel, examples: Sequence[Example], config: InstanceConfig) -> Review:
        scores, results = Scores(), [split(model, example["image"]) for example in examples]
        for example, result in zip(examples, results, strict=True):
            if "label" in example:
                scores.add_result(example["label"], result)
        tiles = [{"image": drawing.tile(x.image), "objects": pictures.group_tile(x.segmentation)} for x in results]
        found = {"objects": float(np.mean([result.count for result in results]))}
        return Review(scores.result() | found, drawing.sheet(tiles[:_REVIEWED]), [])

    def score_stills(self, model: InstanceModel, source: Source, config: InstanceConfig) -> dict[str, Any]:
        return score_results(self.results(model, ((x, x) for x in loaded(source, "images")), config))

    def results(
        self, model: InstanceModel, tagged: Iterable[tuple[Tag, Example]], config: InstanceConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, finished(split(model, x["image"]), x, config)) for tag, x in tagged)

    def linking_rules(self, config: InstanceConfig) -> Rules:
        return CROWDS
