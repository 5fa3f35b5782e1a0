"""Writes the tracks of one video, a frame at a time: `tracks.txt`, `tracks.mp4`, and pictures for the report."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import video_writing
from objectwise.data.readers import sequences, video
from objectwise.runner.reporting import overlays, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult, boxes_result

_FRAMES_SHOWN = 8


class Tracked(NamedTuple):
    frame: np.ndarray
    identities: Sequence[int]
    boxes: np.ndarray  # [K,4]
    presence: np.ndarray  # [K]


def drawn(now: Tracked, side: int | None = None) -> np.ndarray:
    """Returns the frame in RGB with its boxes. `side` is the length of its longer side."""
    return np.asarray(boxes_result(*now).plot(side or overlays.video_side(now.frame)))


def write(
    videos: Sequence[tuple[video.Video, Iterable[Tracked | ObjectsResult]]],
    inputs: Iterable[Path],
    output: Path,
    title: str,
) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    alone = len(videos) == 1
    with Outputs(output, title, ("tracks.txt", "tracks.mp4") if alone else ("videos",), inputs) as outputs:
        for one, tracked in videos:
            folder = "" if alone else f"videos/{one.stem}/"
            results = (
                boxes_result(*x) if isinstance(x, Tracked) else x for x in outputs.until_broken(tracked, one.name)
            )
            if (first := next(results, None)) is not None:
                _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, outputs, folder)
        where = "" if alone else "In each folder below videos/, "
        summary = f"{where}tracks.txt has every box in MOTChallenge's format, and tracks.mp4 shows them."
        outputs.describe_figures("Tracks", summary)
    return outputs.failures


def _write_video(results: Iterable[ObjectsResult], one: video.Video, outputs: Outputs, folder: str) -> None:
    shown = predicting.FrameSample(_FRAMES_SHOWN)
    with (
        outputs.files.writing(f"{folder}tracks.txt") as table,
        table.path.open("wb") as lines,
        outputs.files.writing(f"{folder}tracks.mp4") as overlay,
        video_writing.writer(overlay.path, sequences.rate_of(one), one) as append,
    ):
        for index, result in enumerate(results):
            for found in result.objects:
                # The format counts frames and pixels from 1, and a confidence of 0 would mean "ignore".
                x, y, width, height = found.box
                box = f"{x + 1:.2f},{y + 1:.2f},{max(width, 0.01):.2f},{max(height, 0.01):.2f}"
                lines.write(f"{index + 1},{found.identity},{box},{max(found.score, 0.001):.3f},-1,-1,-1\n".encode())
            append(np.asarray(result.plot(overlays.video_side(result.image))))
            if shown.wants(index):
                shown.pictures[index] = np.asarray(result._preview())
    if outputs.has_room:
        frames = {f"frame {index + 1}": picture for index, picture in shown.pictures.items()}
        outputs.figures.append(report.Figure(one.name, frames, {"the whole overlay": overlay.name}))
