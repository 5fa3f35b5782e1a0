"""The mask of the object under some clicks: what is joined to them, and nearer to them than to clicks off it."""

import tensorflow as tf

from objectwise.models.segmentation.photos import _pixels
from objectwise.models.segmentation.photos.prompts._colours import colour_odds
from objectwise.models.segmentation.photos.prompts.encoded import Encoded

_FINE = 5  # Cells along the side of a patch.
_REACH = 0.75  # A cell is of the object if it is nearer to a click than this, by the sum of the next four.
_PLACE_WEIGHT = 0.1  # On the logarithm of the distance in patches.
_COLOUR_WEIGHT = 0.1
_GROUP_WEIGHT = 0.1  # For a cell outside the click's group.
_BACKDROP_WEIGHT = 0.05  # For a cell of the backdrop.
_OFF_WEIGHT = 1.0  # On the distance to a click off the object.
_SHARPNESS, _ODDS_WEIGHT = 15.0, 0.5
_FARTHEST = 0.1  # How much further each more click on the object reaches, up to two.


def mask_at(picture: Encoded, points: tf.Tensor, on_object: tf.Tensor) -> tf.Tensor:
    """Takes [P,2] rows and columns as shares of the picture, and booleans [P]. Returns the chance of each fine cell."""
    grid = tf.shape(picture.groups)
    size = grid * _FINE
    places = tf.minimum(tf.cast(points * tf.cast(size, tf.float32), tf.int32), size - 1)
    colours = _pixels.resized(picture.colours, size)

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
    off = tf.reduce_min(tf.where(on_object, 9.0, _OFF_WEIGHT * distances), axis=-1)
    more = tf.minimum(tf.reduce_sum(tf.cast(on_object, tf.float32)) - 1, 2)
    logit = _SHARPNESS * (tf.minimum(off, _REACH + _FARTHEST * more - _BACKDROP_WEIGHT * backdrop[..., 0]) - on)
    chance = tf.sigmoid(logit)
    logit += _ODDS_WEIGHT * colour_odds(chance, (1 - chance) * tf.sigmoid(logit + 3), colours)
    chance = _pixels.smoothed(tf.sigmoid(logit)[None, ..., None], colours[None], 2)[0, ..., 0]

    # Whatever else is said, each click holds where it is.
    nearest = tf.cast(tf.gather(on_object, tf.argmin(apart, axis=-1)), tf.float32)
    is_clicked = tf.reduce_min(apart, axis=-1) < 1.5 / _FINE
    return _joined(tf.where(is_clicked, nearest, chance), nearest * tf.cast(is_clicked, tf.float32))


def _joined(chance: tf.Tensor, seeds: tf.Tensor) -> tf.Tensor:
    """Keeps the parts of a mask that hold a seed, with their soft edges."""
    inside = tf.cast(chance > 0.5, tf.float32)

    def grown(reached: tf.Tensor) -> tf.Tensor:
        return tf.nn.max_pool2d(reached[None, ..., None], 3, 1, "SAME")[0, ..., 0]

    def spread(reached: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        further = grown(reached) * inside
        return tf.ensure_shape(further, reached.shape), tf.reduce_any(further > reached)

    return chance * grown(tf.while_loop(lambda _, grew: grew, spread, (seeds, True))[0])
