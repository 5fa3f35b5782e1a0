"""Runs an `InstanceModel` on one picture, at its own size."""

import numpy as np

from objectwise.models import InstanceModel
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tracing import any_size


def split(model: InstanceModel, image: np.ndarray) -> SegmentationResult:
    found = any_size(model.segment)(image=image)
    return SegmentationResult.from_labels(image, found["segmentation"], found["scores"], found["vectors"])
