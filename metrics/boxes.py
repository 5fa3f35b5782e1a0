"""Scores of boxes, which are x, y, width and height."""

import numpy as np
from keras import ops

from objectwise.layers.common import Tensor


def overlap(boxes: Tensor, others: Tensor) -> Tensor:
    """Returns the area [...] that boxes [...,4] share."""
    ends = ops.minimum(boxes[..., :2] + boxes[..., 2:], others[..., :2] + others[..., 2:])
    sides = ops.relu(ends - ops.maximum(boxes[..., :2], others[..., :2]))
    return sides[..., 0] * sides[..., 1]


def area(boxes: Tensor) -> Tensor:
    return boxes[..., 2] * boxes[..., 3]


def box_iou(boxes: Tensor, others: Tensor) -> Tensor:
    """Returns the intersection over union [...] of boxes [...,4]. It is 0 for two boxes of no size.

    Example:
        >>> float(box_iou([0.0, 0, 2, 2], [1.0, 0, 3, 2]))
        0.25
    """
    boxes, others = (ops.cast(ops.convert_to_tensor(x), "float32") for x in (boxes, others))
    shared = overlap(boxes, others)
    return shared / ops.maximum(area(boxes) + area(others) - shared, 1e-12)


def pairwise_iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the IoU [M,N] of each pair of boxes [M,4] and [N,4], in NumPy."""
    (x, y, width, height), (left, top, wide, tall) = boxes.T[..., None].astype(np.float32), others.T.astype(np.float32)
    shared = np.maximum(np.minimum(x + width, left + wide) - np.maximum(x, left), 0)
    shared *= np.maximum(np.minimum(y + height, top + tall) - np.maximum(y, top), 0)
    return shared / (width * height + wide * tall - shared + 1e-9)
