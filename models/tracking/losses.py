"""HART's losses, for one frame. Boxes are [...,4], and each loss is [...]."""

import tensorflow as tf

from objectwise.layers.windows import from_middle
from objectwise.metrics.boxes import area, box_iou, overlap
from objectwise.models.core.boxes import centres
from objectwise.models.core.probability import cross_entropy

_LOG_OFFSET = 0.05  # Added inside each logarithm, which keeps it finite.


def _minus_log(share: tf.Tensor) -> tf.Tensor:
    return -tf.math.log((share + _LOG_OFFSET) / (1 + _LOG_OFFSET))


def missed_overlap(boxes: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
    """-log IoU, which is the paper's tracking loss."""
    return _minus_log(box_iou(boxes, truth))


def tracking(boxes: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
    """-log IoU, and a distance that still has a gradient where the boxes are apart."""
    distance = tf.reduce_sum(tf.abs(centres(boxes) - centres(truth)) / truth[..., 2:], axis=-1)
    return missed_overlap(boxes, truth) + 0.5 * tf.math.log(1 + distance)


def spatial(attention: tf.Tensor, truth: tf.Tensor, frame: tf.Tensor, area_weight: float = 1.0) -> tf.Tensor:
    """The attention should cover the object, and little of the `frame`, which is a box too."""
    return _minus_log(overlap(attention, truth) / area(truth)) + area_weight * _minus_log(1 - box_iou(attention, frame))


def appearance(mask_logits: tf.Tensor, attention: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
    """The cross-entropy of a mask [...,h,w] with the true box. The object and the rest count equally."""
    offset, half = (centres(truth) - centres(attention)) / attention[..., 2:], truth[..., 2:] / attention[..., 2:] / 2
    columns, rows = (
        tf.cast(tf.abs(from_middle(count) / count - offset[..., axis, None]) < half[..., axis, None], tf.float32)
        for axis, count in enumerate(mask_logits.shape[:-3:-1])
    )
    inside = rows[..., None] * columns[..., None, :]
    costs = cross_entropy(mask_logits, inside)
    return sum(
        tf.reduce_sum(x * costs, (-2, -1)) / (2 * tf.reduce_sum(x, (-2, -1)) + 1e-3) for x in (inside, 1 - inside)
    )
