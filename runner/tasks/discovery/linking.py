"""Turns each frame's objects into tracks, with some frames of hindsight to fill gaps and to drop flickers."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from objectwise.models.core.association.associator import Associator
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.tasks.discovery._looks import looks_of
from objectwise.runner.tasks.discovery.camera import Move

HINDSIGHT = 48  # Frames of a file that wait before they are given out. A stream's do not.
_FEWEST_FRAMES, _FEWEST_FRAMES_OF_CELLS = 7, 4  # Of a track, where there is the hindsight to tell.
_SMOOTHED_FRAMES = 7  # On each side.
_MOVED, _FRAMES_AWAY = 0.35, 3  # How far an object must get from where it began, in its own sides, and how often.
_GUESSED = 0.4  # The confidence of a box that fills a gap, as a share of its neighbours'.


class Seen(NamedTuple):
    """One frame, and what a detector found in it. `boxes` [N,4] replace the objects' own, where parts are hidden."""

    image: np.ndarray
    objects: Sequence[FoundObject]
    move: Move = Move(None)
    boxes: np.ndarray | None = None
    strong: float = 0.0  # The score from which an object starts a track.
    moved: float = np.inf  # The score from which it counts as moving, for a detector that sees only what has changed.
    fields: Mapping[str, Any] = {}  # For its result.


class Linked(NamedTuple):
    """One frame, with identities that count from 1 in the order of their first frames."""

    image: np.ndarray
    objects: list[FoundObject]  # Those that were seen, and belong to a track.
    tracks: list[FoundObject]  # Boxes, also of objects that are hidden for a while.
    parents: dict[int, int]  # Of the tracks that begin here by division.
    fields: Mapping[str, Any]


class Rules(NamedTuple):
    must_move: bool = False
    are_cells: bool = False  # They divide, look alike, move unevenly and are never hidden for long.
    hindsight: int = HINDSIGHT


CROWDS = Rules(are_cells=True, hindsight=6)


@dataclasses.dataclass
class _Track:
    home: np.ndarray  # Where its centre began, carried along with the backdrop.
    parent: "_Track | None" = None
    boxes: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)  # By frame, for recent ones.
    scores: dict[int, float] = dataclasses.field(default_factory=dict)
    frames: int = 0  # In which it was strong.
    frames_away: int = 0
    label: str | None = None
    identity: int = 0  # 0 until it is shown.


def linked(frames: Iterable[Seen], rules: Rules) -> Iterator[Linked]:
    linker = _Linker(rules)
    for seen in frames:
        linker.add(seen)
        if len(linker.waiting) > rules.hindsight:
            yield linker.oldest()
    while linker.waiting:
        yield linker.oldest()


class _Linker:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._tracks, self._shown, self._added = rules, dict[int, _Track](), 0, 0
        of_cells = Associator(hits=2, lost_frames=3, restlessness=6, divides=True)
        self._associator = of_cells if rules.are_cells else Associator()
        self.waiting = collections.deque[tuple[Seen, np.ndarray]]()

    def add(self, seen: Seen) -> None:
        associator, tracks = self._associator, self._tracks
        if seen.move.is_cut:
            associator.end_tracks()
        boxes = np.reshape([x.box for x in seen.objects], (-1, 4)).astype(float) if seen.boxes is None else seen.boxes
        looks = None if self._rules.are_cells else looks_of(seen.image, seen.objects)
        associator.strong = seen.strong
        keys = associator.update(boxes, [x.score for x in seen.objects], looks, seen.move.matrix)
        for track in tracks.values() if seen.move.matrix is not None else ():
            track.home = seen.move.matrix @ (*track.home, 1)  # type: ignore[operator]
        for key, box, found in zip(keys.tolist(), boxes, seen.objects, strict=True):
            if key:
                centre = box[:2] + box[2:] / 2
                track = tracks.setdefault(key, _Track(centre, tracks.get(associator.parents.get(key, 0))))
                track.boxes[self._added], track.scores[self._added] = box, found.score
                track.frames += found.score >= seen.strong
                track.frames_away += found.score > seen.moved or np.abs((centre - track.home) / box[2:]).max() > _MOVED
        self.waiting.append((seen, keys))
        self._added += 1

    def oldest(self) -> Linked:
        index = self._added - len(self.waiting)
        seen, keys = self.waiting.popleft()
        found, objects, boxes, parents = dict(zip(keys.tolist(), seen.objects, strict=True)), [], [], {}
        for key, track in self._tracks.items():
            if not (min(track.boxes) <= index <= max(track.boxes) and self._is_real(track)):
                continue
            if not track.identity:
                track.identity = self._shown = self._shown + 1
                if track.parent and track.parent.identity:
                    parents[track.identity] = track.parent.identity
                track.parent = None
            if key in found:
                track.label = found[key].label
                objects.append(dataclasses.replace(found[key], identity=track.identity))
            if track.frames_away >= _FRAMES_AWAY or not self._rules.must_move:
                box, score = _at(track, index, 0 if self._rules.are_cells else _SMOOTHED_FRAMES)
                boxes.append(FoundObject(track.identity, box, box[2] * box[3], score, np.zeros(0), track.label))
        self._forget(index)
        objects, boxes = (sorted(x, key=lambda one: one.identity) for x in (objects, boxes))
        return Linked(seen.image, objects, boxes, parents, seen.fields)

    def _is_real(self, track: _Track) -> bool:
        """Without hindsight, or in a very short video, a flicker cannot be told from an object that has just come."""
        fewest = _FEWEST_FRAMES_OF_CELLS if self._rules.are_cells else _FEWEST_FRAMES
        return track.frames >= min(fewest, 1 + self._rules.hindsight, max(self._added // 4, 1))

    def _forget(self, index: int) -> None:
        live = set(self._associator.identities.tolist())
        self._tracks = {key: x for key, x in self._tracks.items() if key in live or max(x.boxes) > index}
        for track in self._tracks.values():
            for frame in [x for x in track.boxes if x <= index][:-_SMOOTHED_FRAMES]:
                del track.boxes[frame], track.scores[frame]


def _at(track: _Track, index: int, reach: int) -> tuple[tuple[float, ...], float]:
    """Returns a box and its confidence. It is smoothed over as many frames before as after, so it does not lag."""
    frames = list(track.boxes)
    reach = min(reach, index - frames[0], frames[-1] - index)
    steps = np.arange(-reach, reach + 1)
    boxes = np.array([np.interp(index + steps, frames, x) for x in np.transpose(list(track.boxes.values()))])
    box = np.average(boxes, axis=1, weights=reach + 1 - np.abs(steps))
    score = np.interp(index, frames, list(track.scores.values())) * (1 if index in track.boxes else _GUESSED)
    return tuple(box.tolist()), float(score)
