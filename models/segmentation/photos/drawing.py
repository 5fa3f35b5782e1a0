"""Draws masks, each in its own box, into one segmentation. The cost grows with their pixels alone."""

from collections.abc import Callable

import tensorflow as tf

from objectwise.models.core.base import Tensors
from objectwise.models.segmentation.photos.encoded import Encoded, interpolation

_SURE = 0.9  # A pixel that one mask is so sure of is not lost to a mask on top that doubts it.


def drawn(
    picture: Encoded,
    mask_of: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]],
    order: tf.Tensor,
    least_shown: float = 0.0,
) -> Tensors:
    """Returns a `segmentation` [H,W], whose objects count from 1, and their `scores` [K] and `vectors` [K,D].

    Args:
        picture: where the objects are.
        mask_of: takes an object's index, and returns the chance of each cell of its box, and that box's top, left,
            bottom and right as shares of the picture.
        order: the indices, from the lowest object to the one on top.
        least_shown: an object of which others leave a smaller share gives that up too. With 0, none may vanish.
    """

    def one(index: tf.Tensor) -> tuple[tf.Tensor, ...]:
        chance, box = mask_of(index)
        corners = tf.cast(tf.round(tf.reshape(box, (2, 2)) * tf.cast(picture.size, tf.float32)), tf.int32)
        start = tf.minimum(corners[0], picture.size - 1)
        fine = tf.image.resize(chance[..., None], tf.maximum(corners[1] - start, 1))[..., 0]
        places = tf.where(fine >= (0.5 if least_shown else tf.minimum(0.5, 0.9 * tf.reduce_max(fine))))
        levels = tf.cast(tf.gather_nd(fine, places)[:, None] > _SURE, tf.int32)
        return tf.concat([tf.cast(places, tf.int32) + start, levels], axis=1), *described(picture, chance, box)

    width, count = picture.vectors.shape[-1], tf.size(order)
    specs = (tf.RaggedTensorSpec((None, 3), tf.int32, 0), tf.TensorSpec(()), tf.TensorSpec((width,)))

    def draw() -> tuple[tf.Tensor, ...]:
        places, scores, vectors = tf.map_fn(one, tf.range(count), fn_output_signature=specs, parallel_iterations=1)
        heights = tf.gather(tf.math.invert_permutation(order) + 1, places.value_rowids()) + count * places.values[:, 2]
        highest = tf.tensor_scatter_nd_max(tf.zeros(picture.size, tf.int32), places.values[:, :2], heights)
        if least_shown:
            is_shown = tf.cast(tf.gather_nd(highest, places.values[:, :2]) == heights, tf.float32)
            stays = tf.math.unsorted_segment_mean(is_shown, places.value_rowids(), count) >= least_shown
            heights *= tf.gather(tf.cast(stays, tf.int32), places.value_rowids())
            highest = tf.tensor_scatter_nd_max(tf.zeros_like(highest), places.values[:, :2], heights)
        return tf.gather(tf.concat([[0], order + 1, order + 1], axis=0), highest), scores, vectors

    def none() -> tuple[tf.Tensor, ...]:
        return tf.zeros(picture.size, tf.int32), tf.zeros(0), tf.zeros((0, width))

    return dict(zip(("segmentation", "scores", "vectors"), tf.cond(count > 0, draw, none), strict=True))


def described(picture: Encoded, chance: tf.Tensor, box: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a mask's mean chance and its mean vector, from its cells in a box."""
    inside = tf.cast(chance >= tf.minimum(0.5, tf.reduce_max(chance)), tf.float32)
    down, across = (interpolation(box[x], box[x + 2], tf.shape(chance)[x], tf.shape(picture.groups)[x]) for x in (0, 1))
    cover = tf.transpose(down) @ inside @ across
    vector = tf.nn.l2_normalize(tf.tensordot(cover, picture.vectors, 2))
    return tf.reduce_sum(chance * inside) / tf.reduce_sum(inside), vector
