"""Writes the tracks of one video, a frame at a time: `tracks.txt`, `tracks.mp4`, and pictures for the report."""

import itertools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from objectwise.data import files
from objectwise.data.readers import images, sequences, video
from objectwise.runner.reporting import predicting, report
from objectwise.runner.reporting.drawing import PALETTE
from objectwise.runner.reporting.outputs import Outputs

_FRAMES_SHOWN = 8
_SMALLEST, _SHOWN_SIDE = 256, 320  # Pixels. Players blur a smaller video.


class Tracked(NamedTuple):
    frame: np.ndarray
    identities: Sequence[int]
    boxes: np.ndarray  # [K,4]
    presence: np.ndarray  # [K]


def drawn(now: Tracked, side: int | None = None) -> np.ndarray:
    """Returns the frame in RGB with its boxes. `side` is the length of its longer side."""
    longer = max(now.frame.shape[:2])
    scale = side / longer if side else math.ceil(_SMALLEST / longer)
    shape = (*(max(round(scale * length), 1) for length in now.frame.shape[:2]), 3)
    picture = Image.fromarray(images.fit(now.frame, shape))
    pen = ImageDraw.Draw(picture)
    for identity, (left, top, width, height), presence in zip(
        now.identities, scale * now.boxes, now.presence, strict=True
    ):
        colour, thickness = tuple(PALETTE[1 + identity % 24].tolist()), 1 + (presence > 0.5) * (max(shape) // 400)
        pen.rectangle((left, top, left + width, top + height), outline=colour, width=int(thickness))
        pen.text((left + 3, top + 1), str(identity), colour)
    return np.asarray(picture)


def write(
    videos: Sequence[tuple[video.Video, Iterable[Tracked]]], inputs: Iterable[Path], output: Path, title: str
) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    alone = len(videos) == 1
    with Outputs(output, title, ("tracks.txt", "tracks.mp4") if alone else ("videos",), inputs) as outputs:
        for one, tracked in videos:
            folder, results = output if alone else output / "videos" / one.stem, outputs.until_broken(tracked, one.name)
            if (first := next(results, None)) is not None:
                files.make_folder(folder, "--output")
                shown = _write_video(itertools.chain([first], results), one, folder)
                if outputs.has_room:
                    outputs.figures.append(report.Figure(one.name, shown))
        where = "" if alone else "In each folder below videos/, "
        summary = f"{where}tracks.txt has every box in MOTChallenge's format, and tracks.mp4 shows them."
        outputs.describe_figures("Tracks", summary)
    return outputs.failures


def _write_video(results: Iterable[Tracked], one: video.Video, folder: Path) -> dict[str, np.ndarray]:
    shown, overlay = (
        predicting.FrameSample(_FRAMES_SHOWN),
        video.writer(folder / "tracks.mp4", sequences.rate_of(one), one),
    )
    with files.whole_file(folder / "tracks.txt") as lines, overlay as append:
        for index, now in enumerate(results):
            for identity, (x, y, width, height), presence in zip(now.identities, now.boxes, now.presence, strict=True):
                # The format counts frames and pixels from 1, and a confidence of 0 would mean "ignore".
                box = f"{x + 1:.2f},{y + 1:.2f},{max(width, 0.01):.2f},{max(height, 0.01):.2f}"
                lines.write(f"{index + 1},{identity},{box},{max(presence, 0.001):.3f},-1,-1,-1\n".encode())
            append(drawn(now))
            if shown.wants(index):
                shown.pictures[index] = drawn(now, _SHOWN_SIDE)
    return {f"frame {index + 1}": picture for index, picture in shown.pictures.items()}
