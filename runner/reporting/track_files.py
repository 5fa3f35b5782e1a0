"""Writes what is known of one video's tracks, a frame at a time, and draws their trails."""

import collections
import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import numpy as np
from PIL import Image

from objectwise.data.csv_writing import csv_bytes
from objectwise.runner.reporting import overlays
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.outputs import Outputs

NAMES = ("tracks.txt", "tracks.csv", "track_counts.csv", "crossings.csv")
_HEADINGS = {
    "tracks.csv": ("identity", "parent", "class", "first_frame", "last_frame", "path_length", "speed"),
    "track_counts.csv": ("frame", "count"),
    "crossings.csv": ("frame", "identity", "direction"),
}
_TRAIL = 30  # Frames.
_CLEAR = 0.1  # Of its size, by which an object's centre must pass the line. So one that stands on it counts once.

Line = tuple[float, ...]  # Two ends: x, y, x, y.


@dataclasses.dataclass
class _Track:
    first: int
    last: int
    centre: complex
    parent: int | str
    label: str = ""
    length: float = 0.0
    clear_at: complex | None = None  # Where it last was clear of the line.


class TrackFiles:
    """Make one with `track_files`. Frames count from 1 in all its files, as MOTChallenge's do."""

    def __init__(self, files: Mapping[str, IO[bytes]], line: Line) -> None:
        self._files, self._line, self._frame = files, line, 0
        self._tracks, self.crossings = dict[int, _Track](), collections.Counter[str]()
        self._recent = collections.deque[dict[int, complex]](maxlen=_TRAIL)

    def add(self, tracks: Sequence[FoundObject], parents: Mapping[int, int] = {}) -> None:
        self._frame += 1
        self._recent.append({})
        for found in tracks:
            # The format counts pixels from 1, and a confidence of 0 would mean "ignore".
            x, y, width, height = found.box
            box = f"{x + 1:.2f},{y + 1:.2f},{max(width, 0.01):.2f},{max(height, 0.01):.2f}"
            row = f"{self._frame},{found.identity},{box},{max(found.score, 0.001):.3f},-1,-1,-1\n"
            self._files["tracks.txt"].write(row.encode())
            centre = self._recent[-1][found.identity] = complex(x + width / 2, y + height / 2)
            begun = _Track(self._frame, self._frame, centre, parents.get(found.identity, ""))
            track = self._tracks.setdefault(found.identity, begun)
            track.length += abs(centre - track.centre)
            track.last, track.centre, track.label = self._frame, centre, found.label or track.label
            if self._line and (direction := self._crossing(track, _CLEAR * math.sqrt(width * height))):
                self.crossings[direction] += 1
                self._files["crossings.csv"].write(csv_bytes([(self._frame, found.identity, direction)]))
        self._files["track_counts.csv"].write(csv_bytes([(self._frame, len(tracks))]))

    def _crossing(self, track: _Track, margin: float) -> str:
        """Returns the way in the picture that the track has just crossed the line, if it has."""
        start, along = complex(*self._line[:2]), complex(*self._line[2:]) - complex(*self._line[:2])
        now = (track.centre - start) / along  # The line now runs from 0 to 1.
        if abs(now.imag * along) < margin:
            return ""
        before, track.clear_at = track.clear_at, now
        if before is None or before.imag * now.imag > 0:
            return ""
        if not 0 <= (before + (now - before) * before.imag / (before.imag - now.imag)).real <= 1:
            return ""
        across = 1j * along * now.imag
        if abs(across.real) > abs(across.imag):
            return "right" if across.real > 0 else "left"
        return "down" if across.imag > 0 else "up"

    def with_trails(self, picture: Image.Image, image: np.ndarray) -> Image.Image:
        """Draws on a plot of the last frame's `image`."""
        trails = {key: [x[key] for x in self._recent if key in x] for key in self._recent[-1]}
        return overlays.with_trails(picture, trails, self._line, max(picture.size) / max(image.shape[:2]))

    def summary(self) -> str:
        crossings = [f"{count} {way}" for way, count in sorted(self.crossings.items())] or ["none"]
        tracks = f"{len(self._tracks)} track{'s' * (len(self._tracks) != 1)}"
        return f"{tracks}. Crossings: {', '.join(crossings)}" if self._line else tracks

    def finish(self, rate: float) -> None:
        for key, x in sorted(self._tracks.items()):
            speed = round(x.length * rate / (x.last - x.first), 2) if x.last > x.first else ""
            row = (key, x.parent, x.label, x.first, x.last, round(x.length, 2), speed)
            self._files["tracks.csv"].write(csv_bytes([row]))


@contextlib.contextmanager
def track_files(outputs: Outputs, folder: str, rate: float, line: Line) -> Iterator[TrackFiles]:
    """`folder` is empty or ends with a slash, and `rate` is in frames a second."""
    with contextlib.ExitStack() as opened:
        files: dict[str, IO[bytes]] = {}
        for name in (name for name in NAMES if line or name != "crossings.csv"):
            files[name] = opened.enter_context(
                opened.enter_context(outputs.files.writing(folder + name)).path.open("wb")
            )
            files[name].write(csv_bytes([_HEADINGS[name]]) if name in _HEADINGS else b"")
        yield (written := TrackFiles(files, line))
        written.finish(rate)
