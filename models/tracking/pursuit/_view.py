"""The picture that Pursuit takes about each object, in which the object always fills the same square.

Places in it are offsets (x, y) from its middle, in units of the object's width and height. Objects are rows, [N,...].
"""

import numpy as np
import tensorflow as tf

SIDE = 96  # Pixels.
EXTENT = 2.7  # In object sizes.


def cell_centres(count: int) -> np.ndarray:
    """Returns the offsets of a ResNet's `count` cells along one axis. Each lies on the first pixel that it covers."""
    return ((np.arange(count) / count + 0.5 / SIDE - 0.5) * EXTENT).astype(np.float32)


def outer(by_axis: tf.Tensor) -> tf.Tensor:
    """Turns weights along x and y, [...,2,n], into a map [...,n,n]."""
    return by_axis[..., 1, :, None] * by_axis[..., 0, None, :]


def bump(distances: tf.Tensor) -> tf.Tensor:
    """A Gaussian of height 1, of distances in standard deviations."""
    return tf.exp(-0.5 * tf.square(distances))


def shown(frames: tf.Tensor, centres: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Returns a map at half the view's resolution, which is 0 past the frame's edge, where `take` repeats pixels."""
    places, cell = centres[..., None] + sizes[..., None] * cell_centres(SIDE // 2), sizes[..., None] * 2 * EXTENT / SIDE
    inside = tf.minimum(places, tf.cast(tf.shape(frames)[2:0:-1], tf.float32)[:, None] - places)
    return outer(tf.clip_by_value(inside / (2 * cell) + 0.5, 0.0, 1.0))


def take(frames: tf.Tensor, videos: tf.Tensor, centres: tf.Tensor, sizes: tf.Tensor, side: int = SIDE) -> tf.Tensor:
    """Returns float pixels [N,side,side,3]. `videos` [N] says which of the `frames` [B,H,W,3] each object is in.

    A pixel mixes four of the frame's, which move apart as the object grows: the cost is fixed, and aliasing is slight.
    """
    width_height, spacing = tf.shape(frames)[2:0:-1], sizes[..., None] * EXTENT / side
    places = centres[..., None] - 0.5 + spacing * (np.arange(side, dtype=np.float32) + 0.5 - side / 2)
    spread = tf.nn.relu(spacing / 4 - 0.5)
    before, after = tf.floor(places - spread), tf.floor(places + spread) + 1
    shares = (places - before) / (after - before)
    before, after = (tf.clip_by_value(tf.cast(x, tf.int32), 0, width_height[:, None] - 1) for x in (before, after))
    pixels, across = tf.reshape(frames, (-1, 3)), tf.repeat(shares[:, None, 0], 3, axis=-1)

    def along_rows(rows: tf.Tensor) -> tf.Tensor:
        starts = (videos[:, None] * width_height[1] + rows)[..., None] * width_height[0]
        picked = (tf.gather(pixels, starts + columns[:, None, 0]) for columns in (before, after))
        left, right = (tf.reshape(tf.cast(x, tf.float32), (-1, side, side * 3)) for x in picked)
        return left + across * (right - left)

    upper, lower = along_rows(before[:, 1]), along_rows(after[:, 1])
    mixed = tf.reshape(upper + shares[:, 1, :, None] * (lower - upper), (-1, side, side, 3))
    return mixed / 255 if frames.dtype.is_integer else mixed
