"""Answers each kind of prompt with objects, in the picture's own pixels. Boxes are x, y, width and height.

An answer has a `segmentation` [H,W], whose objects count from 1, and their `scores` [K] and `vectors` [K,D].
"""

import tensorflow as tf

from objectwise.models.core.base import Tensors
from objectwise.models.segmentation.photos import drawing
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.prompts import examples
from objectwise.models.segmentation.photos.prompts.boxes import mask_in
from objectwise.models.segmentation.photos.prompts.points import mask_at

_WHOLE = (0.0, 0.0, 1.0, 1.0)


def at_points(picture: Encoded, points: tf.Tensor, on_object: tf.Tensor) -> Tensors:
    """Returns one object, from the x and y [P,2] of clicks, and whether each is on it."""
    shares = (tf.floor(points[:, ::-1]) + 0.5) / tf.cast(picture.size, tf.float32)
    is_valid = tf.reduce_all((shares > 0) & (shares < 1)) & tf.reduce_any(on_object)
    with tf.control_dependencies([tf.Assert(is_valid, ["points: all must be in the picture, and one on the object."])]):
        chance = mask_at(picture, shares, on_object)
    mask = tf.image.resize(chance[..., None], picture.size)[..., 0] > 0.5
    score, vector = drawing.described(picture, chance, tf.constant(_WHOLE))
    return {"segmentation": tf.cast(mask, tf.int32), "scores": score[None], "vectors": vector[None]}


def in_boxes(picture: Encoded, boxes: tf.Tensor) -> Tensors:
    """Returns an object for each of the boxes [K,4]. A pixel in two masks goes to the surer, or the smaller box."""
    shares = shares_of(boxes, picture.size)
    areas = tf.reduce_prod(shares[:, 2:] - shares[:, :2], axis=1)
    return _drawn(picture, shares, tf.argsort(-areas, stable=True))


def like(picture: Encoded, given: examples.Examples, own_boxes: tf.Tensor, least: float) -> Tensors:
    """Also returns the objects' `kinds`. The first are the examples, if their `own_boxes` are of this picture."""
    known = shares_of(own_boxes, picture.size)
    boxes, kinds, scores = examples.like(picture, given, known, least)
    boxes, kinds = tf.concat([known, boxes], axis=0), tf.concat([given.kinds[: tf.shape(known)[0]], kinds], axis=0)
    found = _drawn(picture, boxes, tf.range(tf.size(kinds))[::-1])
    return found | {"kinds": kinds, "scores": tf.concat([tf.ones_like(known[:, 0]), scores], axis=0)}


def shares_of(boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns the top, left, bottom and right of whole pixels, cut at the picture's edges, as shares of it."""
    corners = tf.stack([boxes[:, 1::-1], boxes[:, 1::-1] + boxes[:, :1:-1]], axis=1)
    shares = tf.clip_by_value(tf.round(corners) / tf.cast(size, tf.float32), 0, 1)
    fault = "boxes: each must cover a pixel of the picture."
    with tf.control_dependencies([tf.Assert(tf.reduce_all(shares[:, 1] > shares[:, 0]), [fault])]):
        return tf.reshape(shares, (-1, 4))


def _drawn(picture: Encoded, boxes: tf.Tensor, order: tf.Tensor) -> Tensors:
    return drawing.drawn(picture, lambda index: (mask_in(picture, boxes[index]), boxes[index]), order)
