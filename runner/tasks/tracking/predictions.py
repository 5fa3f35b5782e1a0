"""Follows each identity from its first box to the end of a video."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.readers import annotations, sequences, video
from objectwise.data.readers.annotations import Sighting
from objectwise.models import TrackingModel
from objectwise.runner.reporting import predicting, tracks_output
from objectwise.runner.tasks.tracking.follower import Follower

_PATIENCE = 30  # Frames for which an object may be thought gone before its track ends.
_GONE = 0.1


def write(
    model: TrackingModel, path: Path, output: Path, title: str, boxes: Sequence[Sighting] = (), file: Path | None = None
) -> list[str]:
    """Starts from `boxes`, or a `file` of them, or else those that lie beside each video."""
    if boxes or file:
        one, *others = video.open_videos(path, labels=False)
        if others:
            raise UserError(
                f"--input={path}: holds {1 + len(others)} videos, but the boxes are for one. Give that one."
            )
        boxes = annotations.for_video(annotations.read(file), sequences.name_of(one)) if file else boxes
        if not boxes:
            raise UserError(f"--boxes={file}: has no boxes for {sequences.name_of(one)}. Keep the video's name.")
        pairs = [(one, boxes)]
    else:
        pairs = [
            (found.video, found.sightings) for found in sequences.find(path, "Give --box=X,Y,W,H or --boxes=FILE.")
        ]
    inputs = [*predicting.input_paths(path), *([file] if file else [])]
    return tracks_output.write([(one, _tracks(model, one, given)) for one, given in pairs], inputs, output, title)


def _tracks(model: TrackingModel, one: video.Video, sightings: Sequence[Sighting]) -> Iterator[tracks_output.Tracked]:
    joining: dict[int, dict[int, Sequence[float]]] = collections.defaultdict(dict)
    for first in reversed({sighting.identity: sighting for sighting in reversed(sightings)}.values()):
        joining[first.frame][first.identity] = first.box
    follower, last_seen, index = Follower(model), dict[int, int](), -1
    for index, frame in enumerate(sequences.rgb_frames(one)):
        new, size = joining.pop(index, {}), frame.shape[1::-1]
        for identity, box in new.items():
            if not _inside(box, size):
                raise UserError(
                    f"{one.path}: the first box of identity {identity} lies outside its {size[0]}×{size[1]} frames. "
                    "Give x, y, width and height in pixels."
                )
        outputs = follower.see(frame, new)
        yield tracks_output.Tracked(frame, follower.identities, outputs["boxes"], outputs["presence"])
        found = list(zip(follower.identities, outputs["boxes"], outputs["presence"], strict=True))
        last_seen = {key: index if presence > _GONE else last_seen[key] for key, _, presence in found}
        follower.keep([_inside(box, size) and index - last_seen[key] < _PATIENCE for key, box, _ in found])
    if joining:
        raise UserError(
            f"{one.path}: ends after {index + 1} frames, but a box starts in frame {min(joining) + 1}. "
            "It may be truncated: copy it again, or remove the later boxes."
        )


def _inside(box: Sequence[float], size: Sequence[int]) -> bool:
    return all(-box[2 + axis] < box[axis] < size[axis] for axis in (0, 1))
