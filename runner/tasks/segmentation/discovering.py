"""Lets a task of stills take video: it finds the objects of each frame, and links them into tracks."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, MAX_SLOTS, Item, Source
from objectwise.data.readers import folders, images, sequences, sources, video
from objectwise.data.readers.annotations import Sighting
from objectwise.runner.reporting import predicting, tracks_output
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.reporting.results import ObjectsResult
from objectwise.runner.tasks.base import ModelT, Task
from objectwise.runner.tasks.discovery import camera, given, linking
from objectwise.runner.tasks.discovery.settings import DiscoveryConfig
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.several_inputs import Joined, joined_videos
from objectwise.runner.tasks.tracking.video_scores import VideoScores
from objectwise.runner.tasks.video_inputs import open_videos

_ConfigT = TypeVar("_ConfigT", bound=DiscoveryConfig)


class Discovering(Task[ModelT, _ConfigT]):
    """A subclass owes `results`, `linking_rules` and `score_stills`, beside what `Task` asks for."""

    video_file: video.Video | None = None  # What `track` is given the frames of, unless that is a stream.

    @abc.abstractmethod
    def linking_rules(self, config: _ConfigT) -> linking.Rules: ...

    @abc.abstractmethod
    def score_stills(self, model: ModelT, source: Source, config: _ConfigT) -> dict[str, Any]: ...

    def for_video(self, one: video.Video) -> Self:
        task = copy.copy(self)
        task.video_file = one
        return task

    def track(
        self, model: ModelT, frames: Iterable[np.ndarray], config: _ConfigT, boxes: Sequence[Sighting] = ()
    ) -> Iterator[ObjectsResult]:
        if config.detections:
            return given.tracked(frames, Path(config.detections))
        return self.discover(model, frames, config)

    def discover(self, model: ModelT, frames: Iterable[np.ndarray], config: _ConfigT) -> Iterator[SegmentationResult]:
        return self.linked(self.seen_as_stills(model, camera.with_moves(frames), config), self.linking_rules(config))

    def seen_as_stills(
        self, model: ModelT, frames: Iterable[tuple[np.ndarray, camera.Move]], config: _ConfigT
    ) -> Iterator[linking.Seen]:
        for move, result in self.results(model, ((move, {"image": frame}) for frame, move in frames), config):
            assert isinstance(result, ObjectsResult)
            fields = {"model": result.model, "class_names": result.class_names, "warnings": result.warnings}
            yield linking.Seen(result.image, result.objects, move, fields=fields)

    def linked(self, seen: Iterable[linking.Seen], rules: linking.Rules) -> Iterator[SegmentationResult]:
        return map(_result, linking.linked(seen, rules if self.video_file else rules._replace(hindsight=0)))

    def predict(self, model: ModelT, path: Paths, output: Path, config: _ConfigT, title: str) -> list[str]:
        if config.detections:
            one = _only(open_videos(path, config))
            tracked = self.track(model, (frame["image"] for frame in one.frames()), config)
            inputs = [*predicting.input_paths(path), Path(config.detections)]
            return tracks_output.write([(one, tracked)], inputs, output, title, config.line_ends())
        stills, videos = stills_and_videos(path, config)

        def track(one: video.Video) -> Callable[[Iterator[np.ndarray]], Iterable[SegmentationResult]]:
            return lambda frames: self.for_video(one).discover(model, frames, config)

        def results(items: Any) -> Any:
            return self.results(model, items, config)

        return writers.write(
            path,
            output,
            title,
            config,
            writers.Stills(stills, results) if stills else None,
            writers.Videos(videos, track, has_tracks=True) if videos else None,
        )

    def annotated_videos(self, path: Path, config: _ConfigT) -> Source | None:
        """Returns the videos at a path that have true boxes, if its tracks are what there is to score."""
        if not (config.video or config.detections or sequences.holds_tracks(path)):
            return None
        found = sequences.find(path, reading=config.reading)
        if config.detections:
            _only(found)
        return lambda: (Item(one.name, one.name, cast(Any, lambda one=one: one)) for one in found)

    def evaluate(self, model: ModelT, source: Source, config: _ConfigT) -> dict[str, Any]:
        if not isinstance(next(source()).load(), sequences.Annotated):
            return self.score_stills(model, source, config)
        scores = VideoScores()
        for one in (cast(sequences.Annotated, item.load()) for item in source()):
            results = self.for_video(one.video).track(model, (x["image"] for x in one.video.frames()), config)
            shown = progress_bar(results, desc=one.name, unit=" frames", delay=2)
            scores.add(map(tracks_output.Tracked.of, shown), one.sightings, one.set_aside)
        return scores.without_first_boxes()


def _only(videos: Sequence[Any]) -> Any:
    if len(videos) > 1:
        raise UserError(f"--detections: are of one video, but {len(videos)} were given. Give that one.")
    return videos[0]


def _result(frame: linking.Linked) -> SegmentationResult:
    largest = max((found.identity for found in frame.objects), default=0)
    segmentation = np.full(frame.image.shape[:2], BACKGROUND, np.uint8 if largest < MAX_SLOTS else np.int32)
    for found in frame.objects:
        segmentation[found.window][found.cropped_mask] = found.identity
    result = SegmentationResult.from_objects(frame.image, segmentation, frame.objects)
    return dataclasses.replace(result, tracks=frame.tracks, parents=frame.parents, **frame.fields)


def stills_and_videos(paths: Paths, config: DiscoveryConfig) -> tuple[Source | None, list[video.Video]]:
    if config.video:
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
