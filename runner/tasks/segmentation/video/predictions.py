"""Writes what `predict` finds in video: a mask and a line for each frame, an overlay for each video, and the report."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from objectwise.data import files
from objectwise.data.example import Example
from objectwise.data.readers import images, video
from objectwise.models import VideoSegmentationModel
from objectwise.runner.config import Config
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented
from objectwise.runner.tasks.segmentation.predictions import describe, mask_outputs
from objectwise.runner.tasks.segmentation.video.inference import follow
from objectwise.runner.tasks.video_inputs import open_videos

_FRAMES_SHOWN = 8
_SMALLEST_OVERLAY = 256  # Pixels. Players blur a smaller video.


def write(
    model: VideoSegmentationModel, path: Path, output: Path, title: str, config: Config | None = None
) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    return write_with(functools.partial(follow, model), path, output, title, config)


def write_with(
    split: Callable[[Iterable[Example]], Iterable[Segmented]],
    path: Path,
    output: Path,
    title: str,
    config: Config | None,
) -> list[str]:
    """`write` for any function like `follow`."""
    videos = open_videos(path, config)
    with mask_outputs(path, output, title, "overlays") as outputs:
        for one in videos:
            results = outputs.until_broken(split(one.frames()), one.name)
            if (first := next(results, None)) is not None:
                shown = _write_video(itertools.chain([first], results), one, outputs)
                if outputs.has_room:
                    outputs.figures.append(report.Figure(one.name, shown))
        summary = "Each slot keeps one colour. masks/ and objects.jsonl hold every frame, and overlays/ every video."
        outputs.describe_figures("Videos", summary)
    return outputs.failures


def _write_video(results: Iterable[Segmented], one: video.Video, outputs: Outputs) -> dict[str, np.ndarray]:
    """Returns pictures of a few frames, spread over the video."""
    overlay, shown = outputs.folder / f"overlays/{one.stem}.mp4", predicting.FrameSample(_FRAMES_SHOWN)
    for folder in (outputs.folder / "masks" / one.stem, overlay.parent):
        files.make_folder(folder, "--output")
    with video.writer(overlay, one.rate(), like=one) as append:
        for index, result in enumerate(results):
            mask = f"masks/{one.stem}/{index:06}.png"
            with files.whole_file(outputs.folder / mask, durable=False) as file:
                pictures.palette_picture(result.segmentation).save(file, "PNG")
            outputs.write_row("objects.jsonl", {"video": one.name, "frame": index, "mask": mask, **describe(result)})
            append(_overlay(result))
            if shown.wants(index):
                tiles = pictures.tiles(result)
                shown.pictures[index] = np.vstack([tiles["image"], tiles["slots"]])
    return {f"frame {number}": tile for number, tile in shown.pictures.items()}


def _overlay(result: Segmented) -> np.ndarray:
    frame = images.fit(result.example["image"], (*result.segmentation.shape, 3))
    scale = math.ceil(_SMALLEST_OVERLAY / max(frame.shape))
    return (frame // 2 + drawing.PALETTE[result.segmentation] // 2).repeat(scale, 0).repeat(scale, 1)
