"""Writes what `predict` finds with any segmentation model, from its results: in stills, in video, or in both."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import video_writing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import folders, sequences, video
from objectwise.runner.config import Config
from objectwise.runner.reporting import object_files, overlays, predicting, report, track_files
from objectwise.runner.reporting.object_files import ObjectFiles
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.picture_files import suffix_of
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.finishing import of_frames
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig, TracksConfig

_FRAMES_SHOWN = 8
_CAMERA = "camera.npz"
NOTHING_MOVES = "Nothing moves, so there are no tracks. --config.still_objects also tracks what stands still."


class Stills(NamedTuple):
    source: Source
    split: Callable[[Iterable[tuple[Item, Example]]], Iterable[tuple[Item, SegmentationResult]]]  # A task's `results`.


class Videos(NamedTuple):
    videos: Sequence[video.Video]
    split: Callable[[video.Video], Callable[[Iterator[np.ndarray]], Iterable[SegmentationResult]]]  # Gives a `track`.
    first_mask: Path | None = None
    has_tracks: bool = False  # Whether the results' identities last, so that they are written as tracks too.


def write(
    paths: Paths, output: Path, title: str, config: Config, stills: Stills | None = None, videos: Videos | None = None
) -> list[str]:
    """Returns one message for each image that could not be done, and each video that broke off."""
    for path in predicting.each_of(paths):
        _spare_the_labels(path, output)
    inputs = [*predicting.input_paths(paths), *predicting.input_paths(videos.first_mask if videos else None)]
    columns = ["image"] * bool(stills) + ["video", "frame"] * bool(videos)
    exports = config.exports() if isinstance(config, MaskConfig) else []
    of_tracks = (*track_files.NAMES, _CAMERA, "videos") if videos and videos.has_tracks else ()
    with (
        Outputs(output, title, ("masks", *object_files.names(exports)), inputs, of_tracks) as outputs,
        object_files.object_files(outputs, *columns, exports=exports) as written,
    ):
        if stills:
            _write_stills(stills, written)
        if videos:
            _write_videos(videos, written, config.line_ends() if isinstance(config, TracksConfig) else ())
    return outputs.failures


def _spare_the_labels(path: Path, output: Path) -> None:
    labels = [folder for folder, _ in folders.label_folders(folders.image_root(path))] if path.is_dir() else []
    if (output / "masks").resolve() in [folder.resolve() for folder in labels]:
        raise UserError(f"--output={output}: its masks/ is where the labels of {path} belong. Choose another folder.")


def _write_stills(stills: Stills, written: ObjectFiles) -> None:
    outputs = written.outputs
    for item, result in stills.split(outputs.readable(stills.source)):
        if mask := _save_mask(result, item, outputs):
            written.add_still(result, item, {"mask": mask})
        del result  # A large picture's must not stay in memory while the next is split.
    shown = f"Shown: {len(outputs.figures)} of {len(written.images)}. A number on an object is its identity."
    outputs.describe_figures("Images", f"{shown} masks/, {object_files.LISTED} hold all.")


def _save_mask(result: SegmentationResult, item: Item, outputs: Outputs) -> str:
    picture = pictures.mask_picture(result.segmentation)
    return outputs.save_picture(f"masks/{item.stem}{suffix_of(picture)}", picture, item)


def _write_videos(videos: Videos, written: ObjectFiles, line: track_files.Line) -> None:
    outputs = written.outputs
    for one in videos.videos:
        results = outputs.until_broken(of_frames(videos.split(one), one.frames()), one.name)
        if (first := next(results, None)) is None:
            continue
        folder, rate = f"videos/{one.stem}/" * (len(videos.videos) > 1), float(sequences.rate_of(one))
        if first.camera:
            outputs.files.write(folder + _CAMERA, first.camera)
        files = track_files.track_files(outputs, folder, rate, line) if videos.has_tracks else contextlib.nullcontext()
        with files as tracks:
            _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, written, tracks)
    summary = f"Each object keeps one colour. masks/, {object_files.LISTED} hold every frame."
    outputs.describe_figures("Videos", summary + " tracks.txt and tracks.csv hold the tracks." * videos.has_tracks)


def _write_video(
    results: Iterable[SegmentationResult], one: video.Video, written: ObjectFiles, tracks: track_files.TrackFiles | None
) -> None:
    outputs, shown, has_moved = written.outputs, predicting.FrameSample(_FRAMES_SHOWN), False
    with (
        outputs.files.writing(f"overlays/{one.stem}.mp4") as overlay,
        video_writing.writer(overlay.path, sequences.rate_of(one), like=one) as append,
    ):
        for index, result in enumerate(results):
            picture = pictures.mask_picture(result.segmentation)
            mask = outputs.files.write_picture(f"masks/{one.stem}/{index:06}{suffix_of(picture)}", picture)
            written.add_frame(result, one, index, {"mask": mask})
            plot, has_moved = result.plot(overlays.video_side(result.image)), has_moved or result.tracks != []
            if tracks:
                tracks.add(result.objects if result.tracks is None else result.tracks, result.parents)
                plot = tracks.with_trails(plot, result.image)
            append(np.asarray(plot))
            if shown.wants(index):
                shown.pictures[index] = overlays.resized(np.asarray(plot), overlays.PAGE_SIDE)
    if not has_moved:
        outputs.doubt(one.name, [NOTHING_MOVES])
    if outputs.has_room:
        frames = {f"frame {number}": picture for number, picture in shown.pictures.items()}
        caption = f"{one.name}: {tracks.summary()}" if tracks else one.name
        outputs.figures.append(report.Figure(caption, frames, {"the whole overlay": overlay.name}))
