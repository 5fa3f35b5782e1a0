"""Runs a `PhotoModel` on one image or frame at a time, at its own size."""

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import MAX_SLOTS
from objectwise.models import PhotoModel
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tracing import any_size


def colour(image: np.ndarray) -> np.ndarray:
    return resizing.fit(image, (*image.shape[:2], 3))


def segment(model: PhotoModel, image: np.ndarray) -> SegmentationResult:
    found = any_size(model.segment)(image=colour(image))
    background = None if model.background_slot is None else np.arange(len(found["scores"])) == model.background_slot
    segmentation = found["segmentation"].astype(np.uint8 if len(found["scores"]) <= MAX_SLOTS else np.int32)
    result = SegmentationResult.from_slots(image, segmentation, found["slots"], found["scores"], background)
    if model.background_slot is not None and not result.objects:
        result.warnings.append("No object was found. For the regions of the backdrop, give --config.backdrop=0.")
    elif model.background_slot is not None and model.is_capped and len(result.objects) == model.num_slots - 1:
        result.warnings.append("Every slot is in use, so objects may have been joined. Raise --config.num_slots.")
    return result


def count_groups(result: SegmentationResult) -> int:
    return len(result.objects) + len(result.background)
