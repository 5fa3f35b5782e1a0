"""The mask of the object in a box: what fills its middle, and is unlike what lies around it."""

import tensorflow as tf

from objectwise.models.segmentation.photos import rasters
from objectwise.models.segmentation.photos.colours import colour_odds
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.window import Window

_SIDE, _MARGIN = 48, 8  # In cells: of the box, and of the surroundings on each side.
_RADIUS, _SHAPE_WEIGHT = 1.09, 3.0  # Of the ellipse that is the first guess, in which the box's own is 1.
_FEATURE_WEIGHT, _COLOUR_WEIGHT = 2.0, 1.3
_SURE_SHARE = 0.5  # Of a box, which counts as the object even where its surroundings look the same.
_ROUNDS = 3


def mask_in(picture: Encoded, box: tf.Tensor) -> tf.Tensor:
    """Takes the top, left, bottom and right as shares of the picture. Returns the chance of each of its cells."""
    cells = _SIDE + 2 * _MARGIN
    margin = (box[2:] - box[:2]) * _MARGIN / _SIDE
    window = Window(picture, tf.concat([box[:2] - margin, box[2:] + margin], axis=0), (cells, cells))
    colours = window.colours
    along = (tf.range(cells, dtype=tf.float32) + 0.5 - cells / 2) / (_SIDE / 2)
    inside = tf.cast(tf.maximum(tf.abs(along)[:, None], tf.abs(along)) < 1, tf.float32)
    shape = _SHAPE_WEIGHT * (_RADIUS - tf.sqrt(along[:, None] ** 2 + along**2))

    chance = inside * tf.sigmoid(shape)
    for _ in range(_ROUNDS):
        odds = window.feature_odds(chance)
        ranked = tf.sort(tf.reshape(odds[_MARGIN:-_MARGIN:2, _MARGIN:-_MARGIN:2], [-1]), direction="DESCENDING")
        odds -= tf.minimum(ranked[tf.cast(_SURE_SHARE * (_SIDE // 2) ** 2, tf.int32)], 0)
        logit = shape + _FEATURE_WEIGHT * odds + _COLOUR_WEIGHT * colour_odds(chance, 1 - chance, colours)
        chance = inside * tf.sigmoid(logit)
    return rasters.smoothed(chance[None, ..., None], colours[None], 2)[0, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN, 0]
