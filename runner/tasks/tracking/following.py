"""Follows each identity from its first box through any stream of frames. `predict` and `evaluate` both use this."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.readers.annotations import Sighting
from objectwise.models import TrackingModel
from objectwise.runner.reporting.tracks_output import Tracked
from objectwise.runner.tasks.tracking.live_tracker import LiveTracker
from objectwise.runner.tasks.tracking.settings import TrackingConfig

_LOST_BELOW = 0.5  # A confidence.
# An object has left once so little of its box is in the frame, as a share of the most that ever was.
_LEFT_IF_SEEN, _LEFT_IF_LOST = 0.25, 0.7


def tracks(
    model: TrackingModel,
    frames: Iterable[np.ndarray],
    sightings: Iterable[Sighting],
    config: TrackingConfig,
    name: str = "the video",
) -> Iterator[Tracked]:
    """Yields each frame with the identities that are being followed in it, their boxes and their confidences.

    Args:
        model: any tracker.
        frames: uint8 [H,W,C], in RGB or grey. They are read one at a time.
        sightings: each identity starts at its earliest. With `config.key_frames`, each later one starts it again.
        config: has `lost_frames` and `key_frames`.
        name: what errors call the video.
    """
    starts, tracker, lives, index = _starts(sightings, config.key_frames), LiveTracker(model), dict[int, _Life](), -1
    for index, pixels in enumerate(frames):
        frame = resizing.fit(pixels, (*pixels.shape[:2], 3))
        new, size = starts.pop(index, {}), frame.shape[1::-1]
        for identity, box in new.items():
            if not _share_in_frame(box, size):
                raise UserError(
                    f"{name}: the box of identity {identity} in frame {index + 1} lies outside its "
                    f"{size[0]}×{size[1]} frames. Give x, y, width and height in pixels."
                )
            if max(box[2:]) < 1:
                raise UserError(
                    f"{name}: the box of identity {identity} in frame {index + 1} is smaller than a pixel. Give "
                    "x, y, width and height in pixels, not as shares of the frame."
                )
            lives[identity] = _Life(config.lost_frames)
        tracker.keep([identity not in new for identity in tracker.identities])
        outputs = tracker.see(frame, new)
        found = zip(tracker.identities, outputs["boxes"], outputs["presence"], strict=True)
        states = [lives[key].judged(_share_in_frame(box, size), presence) for key, box, presence in found]
        shown = np.array([is_shown for is_shown, _ in states], bool)
        identities = list(itertools.compress(tracker.identities, shown))
        yield Tracked(frame, identities, outputs["boxes"][shown], outputs.get("confidence", outputs["presence"])[shown])
        tracker.keep([goes_on or model.searches for _, goes_on in states])
    if starts:
        raise UserError(
            f"{name}: ends after {index + 1} frames, but a box starts in frame {min(starts) + 1}. "
            "It may be truncated: copy it again, or remove the later boxes."
        )


def _starts(sightings: Iterable[Sighting], key_frames: bool) -> dict[int, dict[int, Sequence[float]]]:
    """Returns the boxes to start from, by frame and then identity."""
    starts: dict[int, dict[int, Sequence[float]]] = collections.defaultdict(dict)
    known = set()
    for one in sorted(sightings, key=lambda one: one.frame):
        if key_frames or one.identity not in known:
            starts[one.frame][one.identity] = one.box
            known.add(one.identity)
    return starts


class _Life:
    """Decides in which frames one track has a box."""

    def __init__(self, most_lost_frames: int) -> None:
        self.most_lost_frames, self.lost_frames, self.most_in_frame, self.is_shown = most_lost_frames, 0, 0.0, True

    def judged(self, share_in_frame: float, presence: float) -> tuple[bool, bool]:
        """Returns whether it has one now, and whether it has one next unless it is found again."""
        self.lost_frames = self.lost_frames + 1 if presence < _LOST_BELOW else 0
        self.most_in_frame = max(self.most_in_frame, share_in_frame)
        least = self.most_in_frame * (_LEFT_IF_LOST if self.lost_frames else _LEFT_IF_SEEN)
        goes_on = share_in_frame > least and self.lost_frames < self.most_lost_frames
        is_shown = self.is_shown or (goes_on and not self.lost_frames)
        self.is_shown = is_shown and goes_on
        return is_shown, self.is_shown


def _share_in_frame(box: Sequence[float], size: Sequence[int]) -> float:
    corner, sides = np.reshape(box, (2, 2))
    inside = np.clip(corner + sides, 0, size) - np.clip(corner, 0, size)
    return float(inside.prod() / max(sides.prod(), 1e-9))
