"""Writes the tracks of one video, a frame at a time: `tracks.txt`, `tracks.mp4`, and pictures for the report."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import video_writing
from objectwise.data.readers import sequences, video
from objectwise.runner.reporting import overlays, predicting, report, track_files
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult, boxes_result

_FRAMES_SHOWN = 8


class Tracked(NamedTuple):
    frame: np.ndarray
    identities: Sequence[int]
    boxes: np.ndarray  # [K,4]
    presence: np.ndarray  # [K]

    @classmethod
    def of(cls, result: ObjectsResult) -> "Tracked":
        tracks = result.objects if result.tracks is None else result.tracks
        boxes, scores = np.reshape([x.box for x in tracks], (-1, 4)), np.array([x.score for x in tracks])
        return cls(result.image, [x.identity for x in tracks], boxes, scores)


def drawn(now: Tracked, side: int | None = None) -> np.ndarray:
    """Returns the frame in RGB with its boxes. `side` is the length of its longer side."""
    return np.asarray(boxes_result(*now).plot(side or overlays.video_side(now.frame)))


def write(
    videos: Sequence[tuple[video.Video, Iterable[Tracked | ObjectsResult]]],
    inputs: Iterable[Path],
    output: Path,
    title: str,
    line: track_files.Line = (),
) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    alone = len(videos) == 1
    with Outputs(output, title, (), inputs, (*track_files.NAMES, "tracks.mp4") if alone else ("videos",)) as outputs:
        for one, tracked in videos:
            folder = "" if alone else f"videos/{one.stem}/"
            results = (
                boxes_result(*x) if isinstance(x, Tracked) else x for x in outputs.until_broken(tracked, one.name)
            )
            if (first := next(results, None)) is not None:
                _write_video(outputs.doubting(one.name, itertools.chain([first], results)), one, outputs, folder, line)
        where = "" if alone else "In each folder below videos/: "
        summary = f"{where}tracks.txt has the boxes in MOT's format, tracks.csv each track, and tracks.mp4 shows them."
        outputs.describe_figures("Tracks", summary)
    return outputs.failures


def _write_video(
    results: Iterable[ObjectsResult], one: video.Video, outputs: Outputs, folder: str, line: track_files.Line
) -> None:
    shown = predicting.FrameSample(_FRAMES_SHOWN)
    with (
        track_files.track_files(outputs, folder, float(sequences.rate_of(one)), line) as written,
        outputs.files.writing(f"{folder}tracks.mp4") as overlay,
        video_writing.writer(overlay.path, sequences.rate_of(one), one) as append,
    ):
        for index, result in enumerate(results):
            written.add(result.objects)
            append(np.asarray(written.with_trails(result.plot(overlays.video_side(result.image)), result.image)))
            if shown.wants(index):
                shown.pictures[index] = np.asarray(result._preview())
    if outputs.has_room:
        frames = {f"frame {index + 1}": picture for index, picture in shown.pictures.items()}
        outputs.figures.append(
            report.Figure(f"{one.name}: {written.summary()}", frames, {"the whole overlay": overlay.name})
        )
