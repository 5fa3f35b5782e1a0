"""Gives each picture to the model that suits it. Video goes to the model of photographs, which follows objects."""

import collections
import functools
from collections.abc import Iterable, Iterator
from typing import Any, cast

from objectwise.apps import tally
from objectwise.apps.default import FOR_CROWDS, FOR_PHOTOS
from objectwise.apps.default.choice import is_crowd
from objectwise.data.example import Example, Source
from objectwise.models import PhotoModel, Tally
from objectwise.runner import trained
from objectwise.runner.tasks.base import Tag
from objectwise.runner.tasks.instances.inference import split
from objectwise.runner.tasks.segmentation.finishing import finished
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig
from objectwise.runner.tasks.segmentation.photos.video_task import PhotosAndVideo
from objectwise.runner.tasks.segmentation.results import SegmentationResult


class EitherModel(PhotosAndVideo):
    def __init__(self) -> None:
        self._pictures = collections.Counter[str]()

    @functools.cached_property
    def _tally(self) -> Tally:
        return cast(Tally, trained.load(tally.APP, FOR_CROWDS).model)

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, self._result(model, example, config)) for tag, example in tagged)

    def evaluate(self, model: PhotoModel, source: Source, config: PhotoConfig) -> dict[str, Any]:
        return super().evaluate(model, source, config) | {"models": dict(self._pictures)}

    def _result(self, model: PhotoModel, example: Example, config: PhotoConfig) -> SegmentationResult:
        if is_crowd(self._tally, example["image"]):
            result, name = finished(split(self._tally, example["image"]), example, config), FOR_CROWDS
        else:
            (_, result), name = next(super().results(model, [(None, example)], config)), FOR_PHOTOS
        result.model = name
        self._pictures[name] += 1
        return result
