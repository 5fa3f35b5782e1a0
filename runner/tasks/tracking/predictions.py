"""Finds each video's first boxes, and writes its tracks."""

from collections.abc import Sequence
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.readers import sequences
from objectwise.data.readers.annotations import Sighting
from objectwise.models import TrackingModel
from objectwise.runner.reporting import predicting, tracks_output
from objectwise.runner.tasks import video_inputs
from objectwise.runner.tasks.tracking import following
from objectwise.runner.tasks.tracking.settings import TrackingConfig


def write(
    model: TrackingModel,
    path: Path,
    output: Path,
    title: str,
    boxes: Sequence[Sighting] = (),
    file: Path | None = None,
    config: TrackingConfig | None = None,
) -> list[str]:
    """Starts from `boxes`, or a `file` of them, or else those that lie beside each video."""
    config = config or TrackingConfig()
    if boxes or file:
        one, *others = video_inputs.open_videos(path, config)
        if others:
            raise UserError(
                f"--input={path}: holds {1 + len(others)} videos, but the boxes are for one. Give that one."
            )
        boxes = sequences.boxes_for(one, file, config.reading) if file else boxes
        if not boxes:
            raise UserError(f"--boxes={file}: has no boxes for {sequences.name_of(one)}. Keep the video's name.")
        pairs = [(one, boxes)]
    else:
        annotated = sequences.find(path, "Give --box=X,Y,W,H or --boxes=FILE.", config.reading)
        pairs = [(found.video, found.sightings) for found in annotated]
    tracked = [
        (one, following.tracks(model, sequences.rgb_frames(one), given, config, str(one.path))) for one, given in pairs
    ]
    return tracks_output.write(tracked, [*predicting.input_paths(path), *([file] if file else [])], output, title)
