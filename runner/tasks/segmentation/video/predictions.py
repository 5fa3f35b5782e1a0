"""Writes what `predict` finds in video: a mask and a line for each frame, an overlay for each video, and the report."""

import itertools
import json
import math
from pathlib import Path
from typing import IO

import numpy as np

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.readers import images, video
from objectwise.models import VideoSegmentationModel
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented
from objectwise.runner.tasks.segmentation.predictions import claim_output, describe
from objectwise.runner.tasks.segmentation.video.inference import follow

_FRAMES_SHOWN = 8
_SMALLEST_OVERLAY = 256  # Pixels. Players blur a smaller video.


def write(model: VideoSegmentationModel, path: Path, output: Path, title: str) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    videos = video.open_videos(path, labels=False)
    claim_output(path, output, "overlays")
    failures: list[str] = []
    figures: list[report.Figure] = []
    with files.whole_file(output / "objects.jsonl") as lines:
        for one in videos:
            shown = _write_video(model, one, output, lines, failures)
            if shown and len(figures) < predicting.SHOWN:
                figures.append(report.Figure(one.name, shown))
    summary = "Each slot keeps one colour. masks/ and objects.jsonl hold every frame, and overlays/ every video."
    report.write(output / "report.html", title, [report.Section("Videos", summary, figures)], failures)
    return failures


def _write_video(
    model: VideoSegmentationModel, one: video.Video, output: Path, lines: IO[bytes], failures: list[str]
) -> dict[str, np.ndarray]:
    """Returns pictures of a few frames, spread over the video."""
    results = follow(model, progress_bar(one.frames(), desc=one.name, unit=" frames", delay=2))
    try:
        first, rate = next(results), one.rate()
    except UserError as error:
        failures.append(str(error))
        return {}
    overlay, shown = output / f"overlays/{one.stem}.mp4", predicting.Spread(_FRAMES_SHOWN)
    for folder in (output / "masks" / one.stem, overlay.parent):
        files.make_folder(folder, "--output")
    with video.writer(overlay, rate) as append:
        try:
            for index, result in enumerate(itertools.chain([first], results)):
                mask = f"masks/{one.stem}/{index:06}.png"
                with files.whole_file(output / mask, durable=False) as file:
                    pictures.palette_picture(result.segmentation).save(file, "PNG")
                line = {"video": one.name, "frame": index, "mask": mask, **describe(result)}
                lines.write(json.dumps(line).encode() + b"\n")
                append(_overlay(result))
                if shown.wants(index):
                    tiles = pictures.tiles(result)
                    shown.pictures[index] = np.vstack([tiles["image"], tiles["slots"]])
        except UserError as error:
            failures.append(str(error))
    return {f"frame {number}": tile for number, tile in shown.pictures.items()}


def _overlay(result: Segmented) -> np.ndarray:
    frame = images.fit(result.example["image"], (*result.segmentation.shape, 3))
    scale = math.ceil(_SMALLEST_OVERLAY / max(frame.shape))
    return (frame // 2 + drawing.PALETTE[result.segmentation] // 2).repeat(scale, 0).repeat(scale, 1)
