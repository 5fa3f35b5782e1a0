"""Tracks the boxes that another detector found."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.readers import detections
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.results import ObjectsResult
from objectwise.runner.tasks.discovery import camera, linking

_STRONG = 0.6


def tracked(frames: Iterable[np.ndarray], path: Path) -> Iterator[ObjectsResult]:
    """Detectors' scores have no common scale, so each is taken as a share of one that is high for its file."""
    by_frame = detections.read(path)
    scores = np.concatenate([rows[:, 4] for rows in by_frame.values()])
    high = np.quantile(scores, 0.9)

    def found(row: np.ndarray) -> FoundObject:
        score = np.clip(row[4] / high, 0, 1) if high > 0 else 1.0
        return FoundObject(0, tuple(row[:4].tolist()), float(row[2] * row[3]), float(score), np.zeros(0))

    def seen() -> Iterator[linking.Seen]:
        index = -1
        for index, (frame, move) in enumerate(camera.with_moves(frames)):
            yield linking.Seen(frame, list(map(found, by_frame.get(index, ()))), move, strong=_STRONG)
        if index < max(by_frame):
            raise UserError(f"{path}: has boxes in frame {max(by_frame) + 1}, but the video has {index + 1} frames.")

    return (ObjectsResult(image=x.image, objects=x.tracks) for x in linking.linked(seen(), linking.Rules()))
