"""All that a mask or a prompt needs of a picture, so that the backbone sees that picture only once."""

from typing import NamedTuple, Self

import tensorflow as tf

from objectwise.models.segmentation.photos import packing


class Encoded(NamedTuple):
    """One picture."""

    size: tf.Tensor  # The picture's height and width.
    colours: tf.Tensor  # [H,W,3] from 0 to 1, as large as the backbone saw it.
    vectors: tf.Tensor  # [h,w,D], of unit length.
    groups: tf.Tensor  # [h,w], as the model splits the picture by itself. 0 is the backdrop.

    def pack(self) -> tf.Tensor:
        """Returns one row, of whole numbers that float32 and JSON hold exactly."""
        sizes = [self.size, tf.shape(self.colours)[:2], tf.shape(self.groups)]
        bytes_ = [tf.round(255 * self.colours), tf.round(127 * self.vectors / _largest(self.vectors)) + 127]
        parts = [*sizes, self.groups, *(packing.joined(x, 8) for x in bytes_)]
        return tf.concat([tf.cast(tf.reshape(part, [-1]), tf.float32) for part in parts], axis=0)

    @classmethod
    def unpack(cls, row: tf.Tensor, width: int) -> Self:
        """`width` is D."""
        numbers = tf.cast(row, tf.int32)
        size, seen, grid = tf.unstack(tf.reshape(numbers[:6], (3, 2)))
        lengths = [tf.reduce_prod(grid), tf.reduce_prod(seen), tf.reduce_prod(grid) * -(-width // 3)]
        fault = "state: is not what `encode` gave. Send that back unchanged."
        with tf.control_dependencies([tf.Assert(6 + tf.add_n(lengths) == tf.size(row), [fault])]):
            groups, *packed = tf.split(numbers[6:], tf.stack(lengths), num=3)
        colours = packing.digits_of(packed[0][:, None], 8)
        vectors = packing.digits_of(tf.reshape(packed[1], (grid[0], grid[1], -1)), 8)[..., :width] - 127
        vectors = tf.nn.l2_normalize(tf.ensure_shape(vectors, (None, None, width)), axis=-1)
        return cls(size, tf.reshape(colours / 255, (seen[0], seen[1], 3)), vectors, tf.reshape(groups, grid))


def _largest(vectors: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(vectors), axis=-1, keepdims=True) + 1e-12


def sampled(cells: tf.Tensor, window: tf.Tensor, shape: tuple[int | tf.Tensor, int | tf.Tensor]) -> tf.Tensor:
    """Interpolates cells [h,w,C] on a grid in a window, whose top, left, bottom and right are shares of the whole."""
    down, across = (
        interpolation(window[axis], window[axis + 2], shape[axis], tf.shape(cells)[axis]) for axis in (0, 1)
    )
    return tf.einsum("xw,ywc->yxc", across, tf.tensordot(down, cells, 1))


def interpolation(start: tf.Tensor, end: tf.Tensor, count: int | tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
    """Returns [count,cells], whose rows sum to 1. Where the samples are further apart than the cells, they average."""
    length = tf.cast(cells, tf.float32)
    step = (end - start) * length / tf.cast(count, tf.float32)
    places = tf.clip_by_value(start * length + (tf.cast(tf.range(count), tf.float32) + 0.5) * step, 0.5, length - 0.5)
    weights = tf.nn.relu(1 - tf.abs(places[:, None] - tf.range(length) - 0.5) / tf.maximum(step, 1))
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)
