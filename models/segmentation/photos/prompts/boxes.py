"""The mask of the object in a box: what fills its middle, and is unlike what lies around it."""

import tensorflow as tf

from objectwise.models.segmentation.photos import rasters
from objectwise.models.segmentation.photos.prompts._colours import colour_odds
from objectwise.models.segmentation.photos.prompts.encoded import Encoded, interpolation, sampled

_SIDE, _MARGIN = 48, 8  # In cells: of the box, and of the surroundings on each side.
_TEMPERATURE = 0.13
_RADIUS, _SHAPE_WEIGHT = 1.09, 3.0  # Of the ellipse that is the first guess, in which the box's own is 1.
_FEATURE_WEIGHT, _COLOUR_WEIGHT = 2.0, 1.3
_SURE_SHARE = 0.5  # Of a box, which counts as the object even where its surroundings look the same.
_ROUNDS = 3


def mask_in(picture: Encoded, box: tf.Tensor) -> tf.Tensor:
    """Takes the top, left, bottom and right as shares of the picture. Returns the chance of each of its cells."""
    cells, grid = _SIDE + 2 * _MARGIN, tf.shape(picture.vectors)[:2]
    margin = (box[2:] - box[:2]) * _MARGIN / _SIDE
    window = tf.concat([box[:2] - margin, box[2:] + margin], axis=0)
    colours = _colours_in(picture.colours, window, cells)
    along = (tf.range(cells, dtype=tf.float32) + 0.5 - cells / 2) / (_SIDE / 2)
    inside = tf.cast(tf.maximum(tf.abs(along)[:, None], tf.abs(along)) < 1, tf.float32)
    shape = _SHAPE_WEIGHT * (_RADIUS - tf.sqrt(along[:, None] ** 2 + along**2))

    # Only the patches near the box are compared, so that the cost does not grow with the picture.
    start, end, near = _around(window, grid, 4)
    vectors = picture.vectors[start[0] : end[0], start[1] : end[1]]
    flat = tf.reshape(vectors, (-1, vectors.shape[-1]))
    alike = tf.linalg.set_diag(tf.exp(tf.matmul(flat, flat, transpose_b=True) / _TEMPERATURE), 0 * flat[:, 0])
    down, across = (interpolation(near[axis], near[axis + 2], cells, (end - start)[axis]) for axis in (0, 1))
    patches_a_cell = tf.reduce_prod((window[2:] - window[:2]) * tf.cast(grid, tf.float32) / cells)

    chance = inside * tf.sigmoid(shape)
    for _ in range(_ROUNDS):
        cover = tf.minimum(tf.reshape(tf.transpose(down) @ chance @ across, [-1]) * patches_a_cell, 1)
        on, off = (tf.linalg.matvec(alike, x) + 1 for x in (cover, 1 - cover))
        odds = down @ tf.reshape(tf.clip_by_value(tf.math.log(on / off), -4, 4), end - start) @ tf.transpose(across)
        ranked = tf.sort(tf.reshape(odds[_MARGIN:-_MARGIN:2, _MARGIN:-_MARGIN:2], [-1]), direction="DESCENDING")
        odds -= tf.minimum(ranked[tf.cast(_SURE_SHARE * (_SIDE // 2) ** 2, tf.int32)], 0)
        logit = shape + _FEATURE_WEIGHT * odds + _COLOUR_WEIGHT * colour_odds(chance, 1 - chance, colours)
        chance = inside * tf.sigmoid(logit)
    return rasters.smoothed(chance[None, ..., None], colours[None], 2)[0, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN, 0]


def _colours_in(colours: tf.Tensor, window: tf.Tensor, cells: int) -> tf.Tensor:
    start, end, near = _around(window, tf.shape(colours)[:2], 1)
    return sampled(colours[start[0] : end[0], start[1] : end[1]], near, (cells, cells))


def _around(window: tf.Tensor, size: tf.Tensor, margin: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the first and the end cell of a part that holds the window, and the window in shares of that part."""
    corners = tf.reshape(window, (2, 2)) * tf.cast(size, tf.float32)
    start = tf.clip_by_value(tf.cast(corners[0], tf.int32) - margin, 0, size - 1)
    end = tf.clip_by_value(tf.cast(corners[1], tf.int32) + 1 + margin, start + 1, size)
    return start, end, tf.reshape((corners - tf.cast(start, tf.float32)) / tf.cast(end - start, tf.float32), [-1])
