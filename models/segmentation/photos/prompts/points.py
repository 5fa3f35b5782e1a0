"""The mask of the object under some clicks: what is joined to them, and nearer to them than to clicks off it."""

import tensorflow as tf

from objectwise.models.segmentation.photos import rasters
from objectwise.models.segmentation.photos.colours import colour_odds
from objectwise.models.segmentation.photos.encoded import Encoded

_FINE = 5  # Cells along the side of a patch.
# A cell's distance from a click is 1 less the cosine of their vectors, and these shares of other things:
_PLACE_WEIGHT = 0.1  # The logarithm of the patches between them.
_COLOUR_WEIGHT = 0.1
_GROUP_WEIGHT = 0.22  # Lying in another of the model's groups.
_BACKDROP_WEIGHT = 0.05
_REACH, _REACH_SPREAD = 0.55, 0.15  # The distance at which an object usually ends.
_FURTHER = 0.05  # For the second click on it, and the third.
_STEADINESS, _SHARPNESS, _ODDS_WEIGHT = 16.0, 15.0, 0.9


def mask_at(picture: Encoded, points: tf.Tensor, on_object: tf.Tensor) -> tf.Tensor:
    """Takes [P,2] rows and columns as shares of the picture, and booleans [P]. Returns the chance of each fine cell."""
    grid = tf.shape(picture.groups)
    size = grid * _FINE
    places = tf.minimum(tf.cast(points * tf.cast(size, tf.float32), tf.int32), size - 1)
    colours = rasters.resized(picture.colours, size)

    def at_clicks(cells: tf.Tensor) -> tf.Tensor:
        return tf.linalg.diag_part(tf.gather_nd(cells, places))

    def weights(axis: int) -> tf.Tensor:
        patches = tf.cast(grid[axis], tf.float32)
        return tf.nn.relu(1 - tf.abs(points[:, axis, None] * patches - tf.range(patches) - 0.5))

    clicked = tf.nn.l2_normalize(tf.einsum("ph,pw,hwd->pd", weights(0), weights(1), picture.vectors), axis=-1)
    alike = tf.image.resize(tf.einsum("hwd,pd->hwp", picture.vectors, clicked), size)
    rows, columns = (tf.cast(tf.range(size[axis])[:, None] - places[:, axis], tf.float32) / _FINE for axis in (0, 1))
    apart = tf.sqrt(rows[:, None] ** 2 + columns**2)
    distances = tf.nn.relu(1 - alike / tf.maximum(at_clicks(alike), 1e-3)) + _PLACE_WEIGHT * tf.math.log1p(apart)
    distances += _COLOUR_WEIGHT * tf.norm(colours[:, :, None] - tf.gather_nd(colours, places), axis=-1)
    groups = tf.gather_nd(picture.groups, places // _FINE)
    others = tf.image.resize(tf.cast(picture.groups[..., None] != groups, tf.float32), size)
    backdrop = tf.image.resize(tf.cast(picture.groups[..., None] == 0, tf.float32), size)

    on = tf.reduce_min(tf.where(on_object, distances + _GROUP_WEIGHT * others, 9), axis=-1)
    off = tf.reduce_min(tf.where(on_object, 9.0, distances), axis=-1)
    more = tf.minimum(tf.reduce_sum(tf.cast(on_object, tf.float32)) - 1, 2)
    logit = _SHARPNESS * (tf.minimum(off, _reach(on) + _FURTHER * more - _BACKDROP_WEIGHT * backdrop[..., 0]) - on)
    chance = tf.sigmoid(logit)
    odds = colour_odds(chance, (1 - chance) * tf.sigmoid(logit + 3), colours)
    logit += _ODDS_WEIGHT * tf.where(off < on, tf.minimum(odds, 0), odds)  # A click must cut a plain object too.
    chance = rasters.smoothed(tf.sigmoid(logit)[None, ..., None], colours[None], 2)[0, ..., 0]

    # Whatever else is said, each click holds where it is.
    nearest = tf.cast(tf.gather(on_object, tf.argmin(apart, axis=-1)), tf.float32)
    is_clicked = tf.reduce_min(apart, axis=-1) < 1.5 / _FINE
    return _joined(tf.where(is_clicked, nearest, chance), nearest * tf.cast(is_clicked, tf.float32))


def _reach(distances: tf.Tensor) -> tf.Tensor:
    """Returns a distance near the usual one at which the mask grows slowly, as it does at an object's edge."""
    reaches = _REACH + tf.range(-0.2, 0.31, 0.05)
    limits = tf.stack([reaches - 0.06, reaches + 0.06])[:, None, None]
    less, more = tf.unstack(tf.reduce_sum(tf.cast(distances[::2, ::2, None] < limits, tf.float32), (1, 2)) + 4)
    growth = (tf.sqrt(more) - tf.sqrt(less)) / less**0.15
    return tf.tensordot(
        tf.nn.softmax(-_STEADINESS * growth - ((reaches - _REACH) / _REACH_SPREAD) ** 2 / 2), reaches, 1
    )


def _joined(chance: tf.Tensor, seeds: tf.Tensor) -> tf.Tensor:
    """Keeps the parts of a mask that hold a seed, with their soft edges."""
    inside = tf.cast(chance > 0.5, tf.float32)

    def grown(reached: tf.Tensor) -> tf.Tensor:
        return tf.nn.max_pool2d(reached[None, ..., None], 3, 1, "SAME")[0, ..., 0]

    def spread(reached: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        further = grown(reached) * inside
        return tf.ensure_shape(further, reached.shape), tf.reduce_any(further > reached)

    return chance * grown(tf.while_loop(lambda _, grew: grew, spread, (seeds, True))[0])
