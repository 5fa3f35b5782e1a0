"""Gives each picture, and each video, to the model that suits it."""

import collections
import copy
import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
from absl import logging

from objectwise.apps import tally
from objectwise.apps.default import FOR_CROWDS, FOR_PHOTOS
from objectwise.apps.default.choice import is_crowd
from objectwise.apps.default.fixed_camera import lookout, survey
from objectwise.data.example import Example, Source
from objectwise.models import PhotoModel, Tally
from objectwise.runner import trained
from objectwise.runner.tasks.base import Tag
from objectwise.runner.tasks.discovery import camera, linking
from objectwise.runner.tasks.instances.inference import split
from objectwise.runner.tasks.segmentation.finishing import finished
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig
from objectwise.runner.tasks.segmentation.photos.video_task import PhotosAndVideo
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tracing import AnySize

_PATCHES_OF_A_BLOB = 144


class EitherModel(PhotosAndVideo):
    def __init__(self) -> None:
        self._pictures = collections.Counter[str]()
        self._chosen = ""  # For all frames of a video.

    @functools.cached_property
    def _tally(self) -> Tally:
        return cast(Tally, trained.load(tally.APP, FOR_CROWDS).model)

    def results(
        self, model: PhotoModel, tagged: Iterable[tuple[Tag, Example]], config: PhotoConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return ((tag, self._result(model, example, config)) for tag, example in tagged)

    def evaluate(self, model: PhotoModel, source: Source, config: PhotoConfig) -> dict[str, Any]:
        return super().evaluate(model, source, config) | {"models": dict(self._pictures)}

    def discover(self, model: PhotoModel, frames: Iterable[np.ndarray], config: Any) -> Iterator[SegmentationResult]:
        """A crowd goes to `tally`, a fixed camera teaches a lookout, and any other video goes to `affinity`."""
        frames = iter(frames)
        for first in itertools.islice(frames, 1):
            file, task = self.video_file, copy.copy(self)
            known = survey.surveyed(x["image"] for x in file.frames()) if file else survey.Survey([first], False)
            votes = [is_crowd(self._tally, x) for x in known.frames[:: len(known.frames) // 3 + 1]]
            task._chosen = FOR_CROWDS if 2 * sum(votes) > len(votes) and not config.camera else FOR_PHOTOS
            moving = camera.with_moves(itertools.chain([first], frames))
            if task._chosen == FOR_CROWDS:
                yield from self.linked(task.seen_as_stills(model, moving, config), linking.CROWDS)
            elif watcher := _lookout_for(known, model, config):
                yield from self.linked(task._seen_by(watcher, model, moving, config), self.linking_rules(config))
            else:
                yield from self.linked(task.seen_as_stills(model, moving, config), self.linking_rules(config))

    def _seen_by(
        self, watcher: lookout.Lookout, model: PhotoModel, frames: Iterable[tuple[np.ndarray, camera.Move]], config: Any
    ) -> Iterator[linking.Seen]:
        watched, fields = survey.while_fixed(frames), {"model": lookout.NAME, "camera": watcher.to_bytes()}
        for frame, move, is_fixed in watched:
            if not is_fixed:
                logging.info("The camera has left its view, so %s splits the rest of the video.", FOR_PHOTOS)
                yield from self.seen_as_stills(
                    model, itertools.chain([(frame, move)], (x[:2] for x in watched)), config
                )
                return
            result, boxes = watcher(frame)
            objects = list(filter(config.keeps, result.objects))
            self._pictures[lookout.NAME] += 1
            boxes = boxes[[found.identity - 1 for found in objects]]
            yield linking.Seen(frame, objects, move, boxes, lookout.STRONG, lookout.MOVED, fields)

    def _result(self, model: PhotoModel, example: Example, config: PhotoConfig) -> SegmentationResult:
        if self._chosen == FOR_CROWDS or (not self._chosen and is_crowd(self._tally, example["image"])):
            result, name = finished(split(self._tally, example["image"]), example, config), FOR_CROWDS
        else:
            (_, result), name = next(super().results(model, [(None, example)], config)), FOR_PHOTOS
        result.model = name
        self._pictures[name] += 1
        return result


def _lookout_for(known: survey.Survey, model: PhotoModel, config: Any) -> lookout.Lookout | None:
    if config.camera:
        watcher = lookout.Lookout.read(Path(config.camera))
        if known.is_fixed:
            watcher.look_at(known.frames)
        return watcher
    if not known.is_fixed or config.still_objects:
        return None
    quick = trained.construct(
        config.replaced(patches=_PATCHES_OF_A_BLOB, closer_looks=0, coarseness=0.6), dtype="float32"
    )
    quick.build((None, None, None, 3))
    quick.set_weights(model.get_weights())
    segment = AnySize(cast(PhotoModel, quick).segment)
    return lookout.Lookout.taught_by(known.frames, lambda picture: segment(image=picture)["segmentation"])
