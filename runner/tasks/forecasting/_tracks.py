"""Finds a user's tracks, and cuts them into a past and a future."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.data.readers import annotations, folders, images, sequences, video
from objectwise.data.readers.annotations import Sighting
from objectwise.data.reading import Reading
from objectwise.runner.tasks.forecasting.settings import TrajectoryConfig

_OURS = "tracks.txt"
_CURE = f"Give a {_OURS} or a folder with one, or videos with their boxes."


class Recording(NamedTuple):
    name: str
    sightings: Sequence[Sighting]
    scene: Path | None  # Its video, if that is known.


class Stretch(NamedTuple):
    """One identity, in frames that follow each other."""

    identity: int
    first_frame: int
    places: np.ndarray  # [T,2]: the middles of its boxes.


def recordings(path: Path, reading: Reading) -> list[Recording]:
    if path.is_file() and not video.holds_video_files(path):
        files = [path]
    else:
        files = [x for x in folders.files_and_results(path) if x.name == _OURS] if path.is_dir() else []
    if not files:
        return [Recording(x.name, x.sightings, x.video.path) for x in sequences.find(path, _CURE, reading)]
    found = []
    for file in files:
        name, beside = str(file.relative_to(path)) if path.is_dir() else file.name, file.with_suffix(".mp4")
        by_video = collections.defaultdict(list)
        for one in annotations.read(file, reading):
            by_video[one.video].append(one)
        scene = beside if beside.is_file() else None
        found += [Recording(f"{name} {key}".strip(), own, scene) for key, own in by_video.items()]
    return found


def stretches(recording: Recording, frames: range) -> Iterator[Stretch]:
    kept = sorted((x for x in recording.sightings if x.frame in frames), key=lambda x: (x.identity, x.frame))
    for _, run in itertools.groupby(enumerate(kept), lambda pair: (pair[1].identity, pair[1].frame - pair[0])):
        own = [one for _, one in run]
        boxes = np.array([one.box for one in own], np.float32)
        yield Stretch(own[0].identity, own[0].frame, boxes[:, :2] + boxes[:, 2:] / 2)


def windows(path: Path, training: bool, config: TrajectoryConfig) -> list[Example]:
    length, found = config.past_steps + config.future_steps, []
    for recording in recordings(path, config.reading):
        frames = config.frames_used(max(x.frame for x in recording.sightings) + 1, training)
        for stretch in stretches(recording, frames):
            found += [stretch.places[start : start + length] for start in range(len(stretch.places) - length + 1)]
    if not found:
        raise UserError(
            f"{path}: no track has {length} frames in a row. Give longer ones, or train with lower "
            "--config.past_steps and --config.future_steps."
        )
    return [{"past": x[: config.past_steps], "future": x[config.past_steps :]} for x in found]


def scenes(path: Path, wanted: set[int], reading: Reading) -> Iterator[tuple[int, np.ndarray]]:
    """Yields the `wanted` frames of a video, or one picture for them all."""
    if path.is_file() and not video.holds_video_files(path):
        yield from zip(sorted(wanted), itertools.repeat(next(images.read_frames(path, reading))["image"]))
        return
    frames = sequences.rgb_frames(video.open_videos(path, labels=False, reading=reading)[0])
    yield from (pair for pair in enumerate(itertools.islice(frames, max(wanted) + 1)) if pair[0] in wanted)
