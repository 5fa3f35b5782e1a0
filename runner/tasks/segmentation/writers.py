"""Writes what `predict` finds with any segmentation model, from its results: in stills, in video, or in both."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import video_writing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import folders, video
from objectwise.runner.config import Config
from objectwise.runner.reporting import object_files, overlays, predicting, report
from objectwise.runner.reporting.object_files import ObjectFiles
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.picture_files import suffix_of
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.finishing import of_frames
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig

_FRAMES_SHOWN = 8


class Stills(NamedTuple):
    source: Source
    split: Callable[[Iterable[tuple[Item, Example]]], Iterable[tuple[Item, SegmentationResult]]]  # A task's `results`.


class Videos(NamedTuple):
    videos: Sequence[video.Video]
    split: Callable[[Iterator[np.ndarray]], Iterable[SegmentationResult]]  # A task's `track`.
    first_mask: Path | None = None


def write(
    paths: Paths, output: Path, title: str, config: Config, stills: Stills | None = None, videos: Videos | None = None
) -> list[str]:
    """Returns one message for each image that could not be done, and each video that broke off."""
    for path in predicting.each_of(paths):
        _spare_the_labels(path, output)
    inputs = [*predicting.input_paths(paths), *predicting.input_paths(videos.first_mask if videos else None)]
    columns = ["image"] * bool(stills) + ["video", "frame"] * bool(videos)
    exports = config.exports() if isinstance(config, MaskConfig) else []
    with (
        Outputs(output, title, ("masks", *object_files.names(exports)), inputs) as outputs,
        object_files.object_files(outputs, *columns, exports=exports) as written,
    ):
        if stills:
            _write_stills(stills, written)
        if videos:
            _write_videos(videos, written)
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


def _write_videos(videos: Videos, written: ObjectFiles) -> None:
    outputs = written.outputs
    for one in videos.videos:
        results = outputs.until_broken(of_frames(videos.split, one.frames()), one.name)
        if (first := next(results, None)) is not None:
            _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, written)
    summary = f"Each slot keeps one colour. masks/, {object_files.LISTED} hold every frame."
    outputs.describe_figures("Videos", summary)


def _write_video(results: Iterable[SegmentationResult], one: video.Video, written: ObjectFiles) -> None:
    outputs, shown = written.outputs, predicting.FrameSample(_FRAMES_SHOWN)
    with (
        outputs.files.writing(f"overlays/{one.stem}.mp4") as overlay,
        video_writing.writer(overlay.path, one.rate(), like=one) as append,
    ):
        for index, result in enumerate(results):
            picture = pictures.mask_picture(result.segmentation)
            mask = outputs.files.write_picture(f"masks/{one.stem}/{index:06}{suffix_of(picture)}", picture)
            written.add_frame(result, one, index, {"mask": mask})
            append(np.asarray(result.plot(overlays.video_side(result.image))))
            if shown.wants(index):
                shown.pictures[index] = np.asarray(result.plot(overlays.PAGE_SIDE))
    if outputs.has_room:
        frames = {f"frame {number}": picture for number, picture in shown.pictures.items()}
        outputs.figures.append(report.Figure(one.name, frames, {"the whole overlay": overlay.name}))
