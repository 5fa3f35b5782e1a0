"""What is known of each object beside Pursuit's state. Objects are rows, [N,...].

A move takes one box to another: it is a shift in the first one's sizes, and the logarithms of its growth.
"""

from typing import NamedTuple

import tensorflow as tf

from objectwise.metrics.boxes import area, box_iou
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking.objects import by_object, videos_of
from objectwise.models.tracking.pursuit import _colours, _edges
from objectwise.models.tracking.pursuit._state import State

_COMPANY_WITHIN = 3  # Sizes.


class Memory(NamedTuple):
    age: tf.Tensor  # Frames since its first box.
    waited: tf.Tensor  # Frames since the last look.
    missed: tf.Tensor  # Frames since it went out of sight, or 0.
    agreement: tf.Tensor  # The IoU of the last sighting with the box.
    crowd: tf.Tensor  # From 0 to 1: how lately anything like it has been beside it.
    searches: tf.Tensor  # How many have failed in a row.
    restarts: tf.Tensor  # 1 if the filter is to start again, on the corrected box.
    doubt: tf.Tensor  # From 0 up: how likely the box has moved to a look-alike.
    likeness: tf.Tensor  # The evidence lately, as a share of `first_evidence`.
    first_evidence: tf.Tensor
    usual_evidence: tf.Tensor
    calibration: tf.Tensor  # The move from a sighting to the box that the user would draw.
    correction: tf.Tensor  # The move from the filter's box to the one that is reported.
    last_box: tf.Tensor  # When it was last in sight.
    colours: tf.Tensor
    first_weights: tf.Tensor  # What the first frame taught.
    weights: tf.Tensor  # What all have.


def sizes(features: int) -> tuple[int, ...]:
    return (*[1] * 11, 4, 4, 4, _colours.SHAPE[0], features, features)


class Scene(NamedTuple):
    """What a look needs to know of this frame."""

    videos: tf.Tensor
    box: tf.Tensor  # The filter's.
    is_lost: tf.Tensor  # To the filter.
    rivals: tf.Tensor  # [N,K,4]: the boxes that other tracks hold, and otherwise 0.
    betters: tf.Tensor  # Those of them that are more like their own objects than this one is.
    has_company: tf.Tensor  # 1 if one of those is close by.


def scene(state: State, memory: Memory, by_objects: tf.Tensor) -> Scene:
    boxes, videos = filters_box(state), videos_of(by_objects)
    is_held = (state.presence > 0.5) & (memory.missed == 0)
    held = by_object(tf.where(is_held[:, None], moved(boxes, memory.correction), 0.0), by_objects)
    is_other = 1 - tf.tile(tf.eye(tf.shape(by_objects)[1]), (tf.shape(by_objects)[0], 1))
    rivals = tf.gather(held, videos) * is_other[..., None]
    near = box_iou(around(centres(boxes), _COMPANY_WITHIN * boxes[:, 2:])[:, None], rivals)
    is_better = (
        tf.gather(by_object(memory.likeness, by_objects), videos) > tf.where(is_held, memory.likeness, 0.0)[:, None]
    )
    betters = tf.where(is_better[..., None], rivals, 0.0)
    return Scene(videos, boxes, state.lost_frames > 0, rivals, betters, tf.sign(tf.reduce_max(near, axis=1)))


def filters_box(state: State) -> tf.Tensor:
    return _edges.trimmed(around(state.centre, state.size), state.unseen)


def move(boxes: tf.Tensor, onto: tf.Tensor) -> tf.Tensor:
    return tf.concat([(centres(onto) - centres(boxes)) / boxes[:, 2:], tf.math.log(onto[:, 2:] / boxes[:, 2:])], -1)


def moved(boxes: tf.Tensor, by: tf.Tensor) -> tf.Tensor:
    return around(centres(boxes) + by[:, :2] * boxes[:, 2:], boxes[:, 2:] * tf.exp(by[:, 2:]))


def side(boxes: tf.Tensor) -> tf.Tensor:
    """Returns that of a square of the same area, [N,1]."""
    return tf.sqrt(area(boxes))[:, None]
