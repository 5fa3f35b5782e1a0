"""Writes the tracks of one video, a frame at a time: `tracks.txt`, `tracks.mp4`, and pictures for the report."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import files
from objectwise.data.readers import sequences, video
from objectwise.runner.reporting import _overlays, predicting, report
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
    return np.asarray(boxes_result(*now).plot(side or _overlays.video_side(now.frame)))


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
            folder = output if alone else output / "videos" / one.stem
            results = (
                boxes_result(*x) if isinstance(x, Tracked) else x for x in outputs.until_broken(tracked, one.name)
            )
            if (first := next(results, None)) is not None:
                files.make_folder(folder, "--output")
                shown = _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, folder)
                if outputs.has_room:
                    overlay = (folder / "tracks.mp4").relative_to(output).as_posix()
                    outputs.figures.append(report.Figure(one.name, shown, {"the whole overlay": overlay}))
        where = "" if alone else "In each folder below videos/, "
        summary = f"{where}tracks.txt has every box in MOTChallenge's format, and tracks.mp4 shows them."
        outputs.describe_figures("Tracks", summary)
    return outputs.failures


def _write_video(results: Iterable[ObjectsResult], one: video.Video, folder: Path) -> dict[str, np.ndarray]:
    shown = predicting.FrameSample(_FRAMES_SHOWN)
    overlay = video.writer(folder / "tracks.mp4", sequences.rate_of(one), one)
    with files.whole_file(folder / "tracks.txt") as lines, overlay as append:
        for index, result in enumerate(results):
            for found in result.objects:
                # The format counts frames and pixels from 1, and a confidence of 0 would mean "ignore".
                x, y, width, height = found.box
                box = f"{x + 1:.2f},{y + 1:.2f},{max(width, 0.01):.2f},{max(height, 0.01):.2f}"
                lines.write(f"{index + 1},{found.identity},{box},{max(found.score, 0.001):.3f},-1,-1,-1\n".encode())
            append(np.asarray(result.plot(_overlays.video_side(result.image))))
            if shown.wants(index):
                shown.pictures[index] = np.asarray(result._preview())
    return {f"frame {index + 1}": picture for index, picture in shown.pictures.items()}
