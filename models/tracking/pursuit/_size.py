"""Finds how an object's width and height have changed, by comparing its fine features at each size with a template."""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.pursuit import _peaks, _view

CELLS = 12  # Along each side of a template.
SIZES = 5
_GRID = (((np.arange(CELLS) + 0.5) / CELLS - 0.5) * 1.1).astype(np.float32)  # A little more than the box.
_TAPER = np.hanning(CELLS + 4)[2:-2].astype(np.float32) ** 0.75
_BLUR = 0.046  # A standard deviation, in object sizes.
_STEP = 0.035
_LOG_GROWTHS = (np.arange(SIZES, dtype=np.float32) - SIZES // 2) * _STEP
_FIRST_WEIGHT = 0.15
_SCALE_RATE, _ASPECT_RATE = 0.8, 0.25  # The shares of a measured change that are believed.


def templates(maps: tf.Tensor, offset: tf.Tensor, log_growth: tf.Tensor) -> tf.Tensor:
    """Returns unit vectors [N,5,5,F] of the features [N,h,h,C] in a box, for five heights and widths about its own."""
    growths = tf.exp(log_growth[..., None] + _LOG_GROWTHS)[..., None, None]
    distances = offset[..., None, None, None] + growths * _GRID[:, None] - _view.cell_centres(maps.shape[1])
    weights = tf.nn.softmax(-0.5 * tf.square(distances / (_BLUR * growths))) * _TAPER[:, None]
    rows = tf.einsum("nyih,nhwc->nyiwc", weights[:, 1], maps)
    cells = tf.einsum("nyiwc,nxjw->nyxijc", rows, weights[:, 0])
    return tf.nn.l2_normalize(tf.reshape(cells, (-1, SIZES, SIZES, CELLS**2 * maps.shape[-1])), axis=-1)


def own(by_size: tf.Tensor) -> tf.Tensor:
    """Returns the template of the box's own size."""
    return by_size[:, SIZES // 2, SIZES // 2]


def measured(maps: tf.Tensor, offset: tf.Tensor, first: tf.Tensor, running: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the logarithms of the width's and height's growth [N,2], and the best cosine with what is known.

    That is the `first` template and the `running` mean of all `templates`.
    """
    known = tf.nn.l2_normalize(own(running) + _FIRST_WEIGHT * (first - own(running)), axis=-1)
    cosines = tf.einsum("nyxf,nf->nyx", templates(maps, offset, 0 * offset), known)
    # Features are steadier at some sizes, and those match any mean better. Uncorrected, the box would drift to them.
    steadiness = tf.norm(running, axis=-1)
    scores = cosines / (steadiness + 1e-6)
    change = _LOG_GROWTHS[0] + _STEP * _peaks.refined(scores, _peaks.best_cell(scores))
    return _SCALE_RATE * (change - stretch(change)) + _ASPECT_RATE * stretch(change), tf.reduce_max(cosines, (1, 2))


def stretch(log_growth: tf.Tensor) -> tf.Tensor:
    """Returns the part of a growth that changes the shape and not the area."""
    return log_growth - tf.reduce_mean(log_growth, axis=-1, keepdims=True)
