"""Turns a counting model's outputs into a result in the input's own pixels."""

import numpy as np

from objectwise.data.example import Example
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting.results import ObjectsResult, boxes_result
from objectwise.runner.tasks import familiarity

_ELSEWHERE = "This model counts bright objects on black; for photographs try the model affinity_photos."


def as_result(model: CanvasModel, image: np.ndarray, seen: np.ndarray, outputs: Example) -> ObjectsResult:
    """`seen` is what the model was given of the `image`."""
    there, scales = np.flatnonzero(outputs["presence"]), np.divide(image.shape[1::-1], model.image_shape[1::-1])
    identities = outputs["identities"][there] if "identities" in outputs else there + 1
    boxes = outputs["boxes"][there] * np.tile(scales, 2)
    result = boxes_result(image, identities.tolist(), boxes, outputs["presence"][there], outputs["what"][there])
    result.warnings = familiarity.warnings(model, seen)
    if not len(there):
        result.warnings.append(f"No object was found. {_ELSEWHERE}")
    elif len(there) == len(outputs["presence"]):
        most = f"It counted its maximum of {len(there)}, so there may be more. Raise --config.num_objects."
        result.warnings.append(f"{most} {_ELSEWHERE}")
    return result
