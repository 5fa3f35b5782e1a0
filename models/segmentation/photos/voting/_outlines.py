"""Moves the outlines of rough masks to where the features and colours say that their objects end."""

import tensorflow as tf

from objectwise.models.core.base import Tensors
from objectwise.models.segmentation.photos import colours, drawing, rasters
from objectwise.models.segmentation.photos.encoded import Encoded, sampled
from objectwise.models.segmentation.photos.voting._election import Rough
from objectwise.models.segmentation.photos.window import Window

_MARGIN = 0.2  # Of an object's side, on each side of it.
_FEWEST_CELLS, _MOST_CELLS, _CELLS_A_PATCH = 32, 112, 6  # Along the side of a window.
_FEATURE_WEIGHT, _COLOUR_WEIGHT, _GROUND_WEIGHT = 1.5, 0.5, 16.0
_BIAS = 1.5  # A logit. Votes leave out more of an object than they add.
_LEAST_SHOWN = 0.3  # Less is the rim of an object that was found twice.
_ROUNDS, _SMOOTHINGS = 2, 3


def outlined(picture: Encoded, rough: Rough) -> Tensors:
    """Returns what `drawing.drawn` does, with the scores of `rough`."""
    order = tf.argsort(rough.areas(), direction="DESCENDING", stable=True)
    taken = tf.reduce_sum(rough.masks, axis=0)
    found = drawing.drawn(picture, lambda index: _refined(picture, rough.masks[index], taken), order, _LEAST_SHOWN)
    return found | {"scores": tf.minimum(rough.scores, 1)}


def _refined(picture: Encoded, mask: tf.Tensor, taken: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    grid = tf.cast(tf.shape(picture.groups), tf.float32)
    places = tf.cast(tf.where(mask >= tf.minimum(0.5, tf.reduce_max(mask))), tf.float32)
    start, end = (
        x / tf.cast(tf.shape(mask), tf.float32) for x in (tf.reduce_min(places, 0), tf.reduce_max(places + 1, 0))
    )
    margin = _MARGIN * (end - start) + 0.5 / grid
    corners = tf.clip_by_value(tf.concat([start - margin, end + margin], axis=0), 0, 1)
    sides = tf.clip_by_value((corners[2:] - corners[:2]) * grid * _CELLS_A_PATCH, _FEWEST_CELLS, _MOST_CELLS)
    cells = tuple(tf.unstack(tf.cast(sides, tf.int32)))
    window = Window(picture, corners, cells)
    prior, taken = tf.unstack(sampled(tf.stack([mask, taken], axis=-1), corners, cells), axis=-1)
    prior = tf.clip_by_value(prior, 0.01, 0.99)
    inside = tf.cast(prior >= tf.minimum(0.5, tf.reduce_max(prior)), tf.float32)
    ground = colours.plain_ground(inside, tf.cast(taken < 0.3, tf.float32), window.colours)

    chance = prior
    for _ in range(_ROUNDS):
        odds = window.feature_odds(chance)
        # An object among its like is no more like itself than like them, and must not vanish for that.
        odds -= tf.minimum(tf.reduce_sum(odds * inside) / tf.reduce_sum(inside), 0)
        logit = _BIAS + tf.math.log(prior / (1 - prior)) + _FEATURE_WEIGHT * odds - _GROUND_WEIGHT * ground
        chance = tf.sigmoid(logit + _COLOUR_WEIGHT * colours.colour_odds(chance, 1 - chance, window.colours))
    chance = rasters.smoothed(chance[None, ..., None], window.colours[None], _SMOOTHINGS)[0, ..., 0]
    return chance * (1 - 0.9 * ground), corners
