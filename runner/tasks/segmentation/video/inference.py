"""Runs a model over video of any size and length, one frame at a time."""

from collections.abc import Iterable, Iterator

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.models import VideoSegmentationModel
from objectwise.runner.tasks.segmentation.inference import Segmented
from objectwise.runner.tracing import run_traced


def follow(model: VideoSegmentationModel, frames: Iterable[Example]) -> Iterator[Segmented]:
    """Yields the result for each frame, which is an example with an `image`."""
    state = None
    for frame in frames:
        pixels = resizing.fit(frame["image"], model.image_shape)[None]
        outputs = run_traced(model.start, pixels) if state is None else run_traced(model.step, pixels, state)
        state = outputs["state"]
        own = {key: value[0] for key, value in outputs.items()}
        yield Segmented(frame, own, resizing.strongest_mask(own["masks"], frame["image"].shape[:2]))
