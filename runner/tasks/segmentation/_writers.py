"""Writes what `predict` finds with any segmentation model, from its results: in stills, and in video."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import folders, video
from objectwise.runner.reporting import _object_files, _overlays, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.video_inputs import open_videos

SplitStills = Callable[[Iterable[tuple[Item, Example]]], Iterable[tuple[Item, SegmentationResult]]]
SplitFrames = Callable[[Iterator[np.ndarray]], Iterable[SegmentationResult]]
_FRAMES_SHOWN = 8


def spare_the_labels(path: Path, output: Path) -> None:
    root = folders.image_root(path) if path.is_dir() else path.parent
    labels = [folder for folder, _ in folders.label_folders(root)] if path.is_dir() else []
    if (output / "masks").resolve() in [folder.resolve() for folder in labels]:
        raise UserError(f"--output={output}: its masks/ is where the labels of {path} belong. Choose another folder.")


def _outputs(path: Path, output: Path, title: str) -> Outputs:
    spare_the_labels(path, output)
    return Outputs(output, title, ("masks", *_object_files.NAMES), predicting.input_paths(path))


def write_stills(split: SplitStills, path: Path, output: Path, title: str, config: Any) -> list[str]:
    """Returns one message for each image that could not be done. `split` is a task's `results`."""
    source = open_images(path, config)
    with _outputs(path, output, title) as outputs, _object_files.object_files(outputs, "image") as written:
        for item, result in split(outputs.readable(source)):
            picture = pictures.palette_picture(result.segmentation)
            if mask := outputs.save_picture(f"masks/{item.stem}.png", picture, item):
                written.add_still(result, item, {"mask": mask})
        shown = f"Shown: {len(outputs.figures)} of {len(written.images)}. Each number is an object's slot."
        outputs.describe_figures("Images", f"{shown} masks/, objects.jsonl, objects.csv and coco.json hold all.")
    return outputs.failures


def write_videos(split: SplitFrames, path: Path, output: Path, title: str, config: Any) -> list[str]:
    """Returns one message for each video that broke off. Its earlier frames are kept. `split` is a task's `track`."""
    videos = open_videos(path, config)
    with _outputs(path, output, title) as outputs, _object_files.object_files(outputs, "video", "frame") as written:
        for one in videos:
            results = outputs.until_broken(split(frame["image"] for frame in one.frames()), one.name)
            if (first := next(results, None)) is not None:
                _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, written)
        summary = "Each slot keeps one colour. masks/, objects.jsonl, objects.csv and coco.json hold every frame."
        outputs.describe_figures("Videos", summary)
    return outputs.failures


def _write_video(results: Iterable[SegmentationResult], one: video.Video, written: _object_files.ObjectFiles) -> None:
    outputs, shown = written.outputs, predicting.FrameSample(_FRAMES_SHOWN)
    with (
        outputs.files.writing(f"overlays/{one.stem}.mp4") as overlay,
        video.writer(overlay.path, one.rate(), like=one) as append,
    ):
        for index, result in enumerate(results):
            picture = pictures.palette_picture(result.segmentation)
            mask = outputs.files.write_picture(f"masks/{one.stem}/{index:06}.png", picture)
            written.add(result, {"video": one.name, "frame": index}, {"mask": mask})
            append(np.asarray(result.plot(_overlays.video_side(result.image))))
            if shown.wants(index):
                shown.pictures[index] = np.asarray(result.plot(_overlays.PAGE_SIDE))
    if outputs.has_room:
        frames = {f"frame {number}": picture for number, picture in shown.pictures.items()}
        outputs.figures.append(report.Figure(one.name, frames, {"the whole overlay": overlay.name}))
