"""Searches a set of points for the places where some shapes fit. Two points fix a similarity, so it tries all pairs."""

from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.layers.loops import scan

# Squared misses, in units of the pair's distance: one that still counts, and one that is as good as none.
_NEAR, _EXACT = 0.1, 1e-4


class Placed(NamedTuple):
    poses: tf.Tensor  # [B,K,2,3]
    found: tf.Tensor  # [B,K,N]: 1 for each corner that was given a point.
    fits: tf.Tensor  # [B,M,K]: 0 but for the points that each shape took. Higher is a closer fit.


def place(shapes: tf.Tensor, points: tf.Tensor, presence: tf.Tensor) -> Placed:
    """Places shapes [K,N,2] on points [B,M,2], the best fit first. Each takes up to N of the points that are left."""
    corners, spots = (tf.complex(x[..., 0], x[..., 1]) for x in (shapes, points))
    (num_shapes, num_corners), batch, count = corners.shape, tf.shape(points)[0], tf.shape(points)[1]
    spans, first_side = spots[:, None] - spots[..., None], corners[:, 1] - corners[:, 0]  # [B,I,J] and [K]
    apart, ends = tf.sign(_squared(spans)), tf.eye(count)[:, None] + tf.eye(count)  # `ends` [I,J,M] marks each pair.
    # Both the points and the corners are seen from a pair, which lies at 0 and 1.
    seen = spans[:, :, None] / tf.where(apart > 0, spans, 1)[..., None]
    expected = tf.unstack(tf.stop_gradient((corners[:, 2:] - corners[:, :1]) / first_side[:, None]), axis=1)
    misses = [_squared(seen[:, None] - corner[:, None, None, None]) for corner in expected]  # Each is [B,K,I,J,M].
    closeness = [tf.math.log1p(_NEAR / (miss + _EXACT)) + 1e-3 for miss in misses]

    def place_one(_: Any, before: tuple[tf.Tensor, tf.Tensor]) -> tuple[Any, Any]:
        left, waiting = before  # The points [B,M], and the shapes [B,K].
        valid = waiting[..., None, None] * (left[:, None] * left[..., None] * apart)[:, None]  # [B,K,I,J]
        free, scores = left[:, None, None, None] * tf.nn.relu(1 - ends), []
        for by_point in closeness:
            scores.append(tf.reduce_max(free * by_point, axis=-1))
            free *= tf.cast(by_point != scores[-1][..., None], tf.float32)
        total = valid * (1 + tf.add_n(scores))
        flat = tf.reshape(total, (batch, -1))
        best = valid * tf.reshape(tf.one_hot(tf.argmax(flat, axis=1), tf.shape(flat)[1]), tf.shape(valid))
        fits = tf.reduce_sum((best * total)[..., None] * (left[:, None, None, None] - free), axis=(2, 3))  # [B,K,M]
        chosen = tf.reduce_sum(best, axis=(2, 3))
        found = [chosen, chosen, *(tf.reduce_sum(best * tf.sign(score), axis=(2, 3)) for score in scores)]
        pair = [tf.matmul(tf.reduce_sum(best, axis=axis), points) for axis in (3, 2)]
        after = left - tf.reduce_sum(tf.sign(fits), axis=1), waiting - chosen
        return after, (*pair, tf.stack(found, axis=-1), fits)

    _, each = scan(place_one, (tf.cast(presence > 0, tf.float32), tf.ones((batch, num_shapes))), num_shapes)
    placed = [tf.reduce_sum(part, axis=1) for part in each]
    start, end = (tf.complex(x[..., 0], x[..., 1]) for x in placed[:2])
    turn = (end - start) / first_side
    columns = tf.stack([turn, 1j * turn, start - turn * corners[:, 0]], axis=-1)
    poses = tf.stack([tf.math.real(columns), tf.math.imag(columns)], axis=-2)
    return Placed(
        poses, tf.ensure_shape(placed[2], (None, num_shapes, num_corners)), tf.transpose(placed[3], (0, 2, 1))
    )


def _squared(values: tf.Tensor) -> tf.Tensor:
    return tf.square(tf.math.real(values)) + tf.square(tf.math.imag(values))
