"""A correlation filter, fitted to give 1 on its object and 0 elsewhere in a few remembered views.

It is confined to the object's box and fitted by conjugate gradients, after Danelljan et al., "ECO", 2017. Negative
responses on the background cost little, after Bhat et al., "Learning Discriminative Model Prediction for Tracking",
2019. Filters and views are held as spectra, in which a correlation is a product.
"""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.pursuit import _view

CELLS = _view.SIDE // 4
OFFSETS = _view.cell_centres(CELLS)
SPECTRUM = (CELLS, CELLS // 2 + 1)
_PEAK_WIDTH = 0.12  # Of the response that is wanted: a standard deviation, in object sizes.
_BACKGROUND_BELOW, _NEGATIVE_WEIGHT = 0.05, 0.3
_SHIFTS = np.fft.fftfreq(CELLS).astype(np.float32) * _view.EXTENT  # The filter's middle is its first cell.
_SUPPORT = np.exp(-((2 * _SHIFTS[:, None]) ** 4) - (2 * _SHIFTS) ** 4)
_EDGE = np.minimum(1, (CELLS / 2 - np.abs(np.arange(CELLS, dtype=np.float32) + 0.5 - CELLS / 2)) / 2)


def spectra(planes: tf.Tensor) -> tf.Tensor:
    """Takes features [N,C,CELLS,CELLS]. Their border fades, since the correlation wraps around."""
    return tf.signal.rfft2d(planes * (_EDGE[:, None] * _EDGE))


def response(filters: tf.Tensor, views: tf.Tensor) -> tf.Tensor:
    """Returns [...,CELLS,CELLS] for spectra [...,C,*SPECTRUM]."""
    return _planes(tf.reduce_sum(views * tf.math.conj(filters), axis=-3))


def fitted(filters: tf.Tensor, views: tf.Tensor, offsets: tf.Tensor, weights: tf.Tensor, steps: int) -> tf.Tensor:
    """Improves filters [N,C,...] on views [N,M,C,...], with the object at `offsets` [N,M,2], and `weights` [N,M]."""
    wanted = _view.outer(_view.bump((OFFSETS - offsets[..., None]) / _PEAK_WIDTH))

    def dot(planes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(planes * others, (1, 2, 3), keepdims=True)

    def improve(filters: tf.Tensor, found: tf.Tensor, carried: tf.Tensor) -> tuple[tf.Tensor, ...]:
        harmless = (wanted < _BACKGROUND_BELOW) & (found < 0)
        costs = tf.where(harmless, _NEGATIVE_WEIGHT, 1.0) * weights[..., None, None]
        errors = tf.math.conj(tf.signal.rfft2d(costs * (wanted - found)))
        downhill = _planes(tf.reduce_sum(views * errors[:, :, None], axis=1))
        steepness = dot(downhill, downhill * _SUPPORT)
        direction = downhill * _SUPPORT + steepness * carried  # Fletcher and Reeves's.
        change = tf.signal.rfft2d(direction)
        effect = response(change[:, None], views)
        length = dot(downhill, direction) / (dot(costs * effect, effect) + 1e-9)  # The exact line search.
        return (
            filters + tf.cast(length, tf.complex64) * change,
            found + length * effect,
            direction / (steepness + 1e-12),
        )

    first = (
        filters,
        response(filters[:, None], views),
        tf.zeros((tf.shape(filters)[0], filters.shape[1], CELLS, CELLS)),
    )
    if steps == 1:
        return improve(*first)[0]
    return tf.while_loop(lambda *_: True, improve, first, maximum_iterations=steps)[0]


def _planes(spectrum: tf.Tensor) -> tf.Tensor:
    return tf.signal.irfft2d(spectrum, (CELLS, CELLS))
