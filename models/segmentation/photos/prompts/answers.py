"""Answers each kind of prompt with objects, in the picture's own pixels. Boxes are x, y, width and height.

An answer has a `segmentation` [H,W], whose objects count from 1, and their `scores` [K] and `vectors` [K,D].
"""

import tensorflow as tf

from objectwise.models.core.base import Tensors
from objectwise.models.segmentation.photos.prompts import examples
from objectwise.models.segmentation.photos.prompts.boxes import mask_in
from objectwise.models.segmentation.photos.prompts.encoded import Encoded, interpolation
from objectwise.models.segmentation.photos.prompts.points import mask_at

_SURE = 0.9  # A pixel that one mask is so sure of is not lost to a mask on top that doubts it.
_WHOLE = (0.0, 0.0, 1.0, 1.0)


def at_points(picture: Encoded, points: tf.Tensor, on_object: tf.Tensor) -> Tensors:
    """Returns one object, from the x and y [P,2] of clicks, and whether each is on it."""
    shares = (tf.floor(points[:, ::-1]) + 0.5) / tf.cast(picture.size, tf.float32)
    is_valid = tf.reduce_all((shares > 0) & (shares < 1)) & tf.reduce_any(on_object)
    with tf.control_dependencies([tf.Assert(is_valid, ["points: all must be in the picture, and one on the object."])]):
        chance = mask_at(picture, shares, on_object)
    mask = tf.image.resize(chance[..., None], picture.size)[..., 0] > 0.5
    score, vector = _described(picture, chance, tf.constant(_WHOLE))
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
    """`order` lists the boxes from the lowest to the one on top. The cost grows with their pixels alone."""

    def one(box: tf.Tensor) -> tuple[tf.Tensor, ...]:
        chance = mask_in(picture, box)
        corners = tf.cast(tf.round(tf.reshape(box, (2, 2)) * tf.cast(picture.size, tf.float32)), tf.int32)
        start = tf.minimum(corners[0], picture.size - 1)
        fine = tf.image.resize(chance[..., None], tf.maximum(corners[1] - start, 1))[..., 0]
        places = tf.where(fine >= tf.minimum(0.5, 0.9 * tf.reduce_max(fine)))
        levels = tf.cast(tf.gather_nd(fine, places)[:, None] > _SURE, tf.int32)
        return tf.concat([tf.cast(places, tf.int32) + start, levels], axis=1), *_described(picture, chance, box)

    width = picture.vectors.shape[-1]
    specs = (tf.RaggedTensorSpec((None, 3), tf.int32, 0), tf.TensorSpec(()), tf.TensorSpec((width,)))

    def draw() -> tuple[tf.Tensor, ...]:
        places, scores, vectors = tf.map_fn(one, boxes, fn_output_signature=specs, parallel_iterations=1)
        heights = tf.gather(tf.math.invert_permutation(order) + 1, places.value_rowids())
        heights += tf.size(order) * places.values[:, 2]
        highest = tf.tensor_scatter_nd_max(tf.zeros(picture.size, tf.int32), places.values[:, :2], heights)
        return tf.gather(tf.concat([[0], order + 1, order + 1], axis=0), highest), scores, vectors

    def none() -> tuple[tf.Tensor, ...]:
        return tf.zeros(picture.size, tf.int32), tf.zeros(0), tf.zeros((0, width))

    return dict(zip(("segmentation", "scores", "vectors"), tf.cond(tf.size(order) > 0, draw, none), strict=True))


def _described(picture: Encoded, chance: tf.Tensor, box: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a mask's mean chance and its mean vector, from its cells in a box."""
    inside = tf.cast(chance >= tf.minimum(0.5, tf.reduce_max(chance)), tf.float32)
    down, across = (interpolation(box[x], box[x + 2], tf.shape(chance)[x], tf.shape(picture.groups)[x]) for x in (0, 1))
    cover = tf.transpose(down) @ inside @ across
    vector = tf.nn.l2_normalize(tf.tensordot(cover, picture.vectors, 2))
    return tf.reduce_sum(chance * inside) / tf.reduce_sum(inside), vector
