"""A part of an encoded picture on a grid of its own, in which one object's mask is worked out."""

import tensorflow as tf

from objectwise.models.segmentation.photos.encoded import Encoded, interpolation, sampled

_TEMPERATURE = 0.13


class Window:
    """`corners` are the top, left, bottom and right as shares of the picture, and `cells` the rows and columns."""

    def __init__(self, picture: Encoded, corners: tf.Tensor, cells: tuple[int | tf.Tensor, int | tf.Tensor]) -> None:
        start, end, near = _around(corners, tf.shape(picture.colours)[:2], 1)
        self.colours = sampled(picture.colours[start[0] : end[0], start[1] : end[1]], near, cells)

        # Only the patches near the window are compared, so that the cost does not grow with the picture.
        grid = tf.shape(picture.vectors)[:2]
        start, end, near = _around(corners, grid, 4)
        flat = tf.reshape(picture.vectors[start[0] : end[0], start[1] : end[1]], (-1, picture.vectors.shape[-1]))
        self._alike = tf.linalg.set_diag(tf.exp(tf.matmul(flat, flat, transpose_b=True) / _TEMPERATURE), 0 * flat[:, 0])
        self._patches = end - start
        self._down, self._across = (interpolation(near[x], near[x + 2], cells[x], self._patches[x]) for x in (0, 1))
        self._patches_a_cell = tf.reduce_prod((corners[2:] - corners[:2]) * tf.cast(grid / tf.stack(cells), tf.float32))

    def feature_odds(self, chance: tf.Tensor) -> tf.Tensor:
        """Returns how much more each cell is like the patches under a mask than like the others, as a logit."""
        cover = tf.reshape(tf.transpose(self._down) @ chance @ self._across, [-1]) * self._patches_a_cell
        cover = tf.minimum(cover, 1)
        on, off = (tf.linalg.matvec(self._alike, x) + 1 for x in (cover, 1 - cover))
        odds = tf.reshape(tf.clip_by_value(tf.math.log(on / off), -4, 4), self._patches)
        return self._down @ odds @ tf.transpose(self._across)


def _around(window: tf.Tensor, size: tf.Tensor, margin: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the first and the end cell of a part that holds the window, and the window in shares of that part."""
    corners = tf.reshape(window, (2, 2)) * tf.cast(size, tf.float32)
    start = tf.clip_by_value(tf.cast(corners[0], tf.int32) - margin, 0, size - 1)
    end = tf.clip_by_value(tf.cast(corners[1], tf.int32) + 1 + margin, start + 1, size)
    return start, end, tf.reshape((corners - tf.cast(start, tf.float32)) / tf.cast(end - start, tf.float32), [-1])
