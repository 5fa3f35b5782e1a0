"""Scores of boxes, which are x, y, width and height."""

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
