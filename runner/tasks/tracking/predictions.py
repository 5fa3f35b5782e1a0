"""Finds each video's first boxes, and writes its tracks."""

from collections.abc import Sequence
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.readers import sequences
from objectwise.data.readers.annotations import Sighting
from objectwise.models import TrackingModel
from objectwise.runner.reporting import predicting, tracks_output
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks import video_inputs
from objectwise.runner.tasks.several_inputs import joined_videos
from objectwise.runner.tasks.tracking import following
from objectwise.runner.tasks.tracking.settings import TrackingConfig


def write(
    model: TrackingModel,
    path: Paths,
    output: Path,
    title: str,
    config: TrackingConfig,
    boxes: Sequence[Sighting] = (),
    file: Path | None = None,
) -> list[str]:
    """Starts from `boxes`, or a `file` of them, or else those that lie beside each video."""
    if boxes or file:
        one, *others = video_inputs.open_videos(path, config)
        if others:
            raise UserError(f"--input: holds {1 + len(others)} videos, but the boxes are for one. Give that one.")
        boxes = sequences.boxes_for(one, file, config.reading) if file else boxes
        if not boxes:
            raise UserError(f"--boxes={file}: has no boxes for {sequences.name_of(one)}. Keep the video's name.")
        pairs = [(one, boxes)]
    else:
        cure = "Give --box=X,Y,W,H or --boxes=FILE."
        annotated = {given: sequences.find(given, cure, config.reading) for given in predicting.each_of(path)}
        sightings = {found.video.path: found.sightings for each in annotated.values() for found in each}
        videos = joined_videos(path, lambda given: [found.video for found in annotated[given]])
        pairs = [(one, sightings[one.path]) for one in videos]
    tracked = [
        (one, following.tracks(model, sequences.rgb_frames(one), given, config, str(one.path))) for one, given in pairs
    ]
    return tracks_output.write(
        tracked, [*predicting.input_paths(path), *predicting.each_of(file)], output, title, config.line_ends()
    )
