"""Pairs a user's videos with their files of boxes."""

import collections
import configparser
import contextlib
import fractions
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import logging

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.ledger import OwnOutput
from objectwise.data.readers import annotations, folders, video
from objectwise.data.readers.annotations import SetAside, Sighting
from objectwise.data.reading import DEFAULT, Reading

_SUFFIXES = (".txt", ".csv", ".tsv", ".xml")
_FRAME_FOLDERS = ("img", "img1", "images", "frames")
_USUAL_NAMES = (
    "gt/gt",
    "gt",
    "groundtruth_rect",
    "groundtruth",
    "groundtruth_rect.1",
    "groundtruth_rect.2",
    "annotations",
    "boxes",
)
_WHERE = "Put gt/gt.txt, gt.txt or groundtruth_rect.txt in each video's folder, or a file with the video's name."


class Annotated(NamedTuple):
    name: str
    video: video.Video
    sightings: Sequence[Sighting]
    set_aside: Sequence[SetAside] = ()

    @property
    def length(self) -> int:
        """The frames up to the last that has a box."""
        return self.sightings[-1].frame + 1

    def frames(self, stop: int) -> Iterator[tuple[np.ndarray, dict[int, Sequence[float]]]]:
        """Yields the first `stop` frames in RGB, each with its boxes by identity."""
        boxes, count = collections.defaultdict(dict), 0  # type: ignore[var-annotated]
        for one in self.sightings:
            boxes[one.frame][one.identity] = one.box
        for count, frame in zip(range(1, stop + 1), rgb_frames(self.video), strict=False):
            yield frame, boxes[count - 1]
        if count < stop:
            raise UserError(
                f"{self.video.path}: ends after {count} frames, but its boxes go on for {self.length}. "
                "It may be truncated: copy it again, or remove the later boxes."
            )


def rgb_frames(one: video.Video) -> Iterator[np.ndarray]:
    return (resizing.fit(frame["image"], (*frame["image"].shape[:2], 3)) for frame in one.frames())


def rate_of(one: video.Video) -> fractions.Fraction:
    """Returns the frames a second. MOTChallenge keeps those of a folder of frames in `seqinfo.ini`."""
    with contextlib.suppress(configparser.Error, KeyError, ValueError, ZeroDivisionError):
        info = configparser.ConfigParser()
        info.read(_home(one) / "seqinfo.ini", "utf-8-sig")
        if 0 < (rate := fractions.Fraction(info["Sequence"]["frameRate"])) <= 1000:
            return rate
    return one.rate()


def _home(one: video.Video) -> Path:
    path = Path(os.path.abspath(one.path))
    return path.parent if path.is_file() or path.name.lower() in _FRAME_FOLDERS else path


def name_of(one: video.Video) -> str:
    """Returns a name that does not depend on which folder above it the user gave."""
    if one.path.is_dir():
        return _home(one).name
    own = OwnOutput(named=one.path)
    beside = (x for x in _home(one).iterdir() if x.is_file() and x.suffix.lower() not in _SUFFIXES and not own.holds(x))
    # An animation beside a video file is a preview of it.
    rivals = (x for x in beside if x.name != one.path.name and not folders.looks_like_image(x))
    return _home(one).name if _usual_file(one) and not any(map(video.holds_video_files, rivals)) else one.path.stem


def _usual_file(one: video.Video) -> Path | None:
    home = _home(one)
    mirror = Path(*("annotations" if part == "videos" else part for part in home.parts))  # Stanford Drone's.
    named = (folder / f"{name}{suffix}" for folder in (home, mirror) for name in _USUAL_NAMES for suffix in _SUFFIXES)
    return next((path for path in named if path.is_file()), None)


def boxes_for(one: video.Video, file: Path, reading: Reading = DEFAULT) -> list[Sighting]:
    """Returns the boxes that a file has for a video."""
    name = name_of(one)
    return annotations.for_video(annotations.read(file, reading, name, one.length), name)


def _with_other_objects(file: Path) -> list[Path]:
    """OTB has a file for each object where a video has two. One of them may be empty."""
    if not file.name.startswith("groundtruth_rect.") or file.stem == "groundtruth_rect":
        return [file]
    return [x for x in sorted(file.parent.glob(f"groundtruth_rect.[0-9]*{file.suffix}")) if x.read_bytes().strip()]


def _annotated(one: video.Video, tables: Sequence[Path], reading: Reading) -> Annotated:
    name = name_of(one)
    same = [path for path in tables if path.stem == (one.path.stem if one.path.is_file() else name)]
    if len(same) > 1:  # KITTI's calibration and GPS files are named as its labels are.
        same = [path for path in same if path.parent == _home(one) or "label" in path.parent.name] or same
    if len(same) > 1:
        raise UserError(f"{one.path}: both {same[0]} and {same[1]} could hold its boxes. Move one away.")
    usual = _usual_file(one) if name == _home(one).name else None
    chosen = same or (_with_other_objects(usual) if usual else [path for path in tables if "kth" in path.name.lower()])
    read = [annotations.read_all(path, reading, name, one.length) for path in chosen]
    sightings = sorted(sighting for kept, _ in read for sighting in annotations.for_video(kept, name))
    return Annotated(name, one, sightings, [box for _, set_aside in read for box in set_aside])


def holds_tracks(path: Path) -> bool:
    """Whether a path is plainly of video with boxes: it has a file of a usual name, or a table beside a video file."""
    near = list(
        folders.files(path) if path.is_dir() else path.parent.iterdir() if video.holds_video_files(path) else ()
    )
    tables = {file.stem for file in near if file.suffix.lower() in _SUFFIXES}
    named_alike = (file for file in near if file.stem in tables and file.suffix.lower() not in _SUFFIXES)
    return bool(tables & {"gt", "groundtruth", "groundtruth_rect"}) or any(map(video.holds_video_files, named_alike))


def find(path: Path, cure: str = _WHERE, reading: Reading = DEFAULT) -> list[Annotated]:
    """Returns the videos at a path that have boxes. There must be one."""
    videos = video.open_videos(path, labels=False, reading=reading)
    if not (found := with_boxes(path, videos, reading)):
        raise UserError(f"{path}: holds no boxes. {cure}")
    for left_out in sorted({one.path for one in videos} - {one.video.path for one in found}):
        logging.warning("%s has no boxes or repeats another video, and is left out.", left_out)
    return found


def with_boxes(path: Path, videos: Sequence[video.Video], reading: Reading = DEFAULT) -> list[Annotated]:
    found: dict[Path, Annotated] = {}
    near = folders.files_and_results(path) if path.is_dir() else path.parent.iterdir()
    # Tracks that we wrote are no truth, even where the user names the overlay that lies beside them.
    own = OwnOutput(named=Path(path.absolute().anchor))
    tables = [file.absolute() for file in near if file.suffix.lower() in _SUFFIXES and not own.holds_unchanged(file)]
    for one in videos:
        if (annotated := _annotated(one, tables, reading)).sightings:
            # MOT17 has each video three times, once for each detector.
            found.setdefault(Path(re.sub(r"-(DPM|FRCNN|SDP)\b", "", str(one.path))), annotated)
    return list(found.values())
