"""Says, without labels, why one image's segmentation may be wrong, and what to try."""

import numpy as np

from objectwise.models import Model
from objectwise.runner.tasks import familiarity
from objectwise.runner.tasks.segmentation import _blots
from objectwise.runner.tasks.segmentation.results import SegmentationResult


def warnings(model: Model, result: SegmentationResult, masks: np.ndarray) -> list[str]:
    """`masks` [K,h,w] are at the model's size."""
    unfamiliar, slots = familiarity.warnings(model, result.image), len(masks)
    retrain = _blots.cure(model)
    if _blots.share_a_slot(_blots.standing_out(result.image, masks.shape[1:]), masks):
        return [*unfamiliar, f"Several separate objects all fell in one slot. {retrain}"]
    if not result.objects:
        return [*unfamiliar, f"No object was found. For photographs try the model affinity_photos. {retrain}"]
    # A model that cannot leave a slot empty fills them all in its own data too.
    chooses_count = 0 < getattr(model, "min_slots", 0) < slots
    if result.count >= slots - 1 and (chooses_count or unfamiliar):
        most = f"It found {result.count} objects, the most that {slots} slots allow, so it may have missed some."
        return [*unfamiliar, f"{most} Raise --config.num_slots."]
    return unfamiliar
