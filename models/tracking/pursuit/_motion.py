"""What changes near each object, from frame to frame."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.pursuit import _colours, _view

_CELLS = _view.SIDE // 2
SHAPE = (_CELLS, _CELLS, 3)
_INDICES = np.arange(_CELLS, dtype=np.float32) + 0.5 - _CELLS / 2
_CHANGED_FROM, _CHANGED_BY = 0.04, 0.06  # Differences of colour.
_RATE = 0.25  # How far the backdrop moves towards each frame.
_LEAST_OWN, _MOST_AROUND = 0.3, 0.42  # Shares of changed cells.


class Backdrop(NamedTuple):
    """A running mean of the views of each object. It moves by whole cells, so that it stays sharp."""

    pixels: tf.Tensor  # [N,*SHAPE]
    centre: tf.Tensor
    size: tf.Tensor


def first(frames: tf.Tensor, videos: tf.Tensor, centres: tf.Tensor, sizes: tf.Tensor) -> Backdrop:
    return Backdrop(_view.take(frames, videos, centres, sizes, _CELLS), centres, sizes)


def compared(known: Backdrop, frames: tf.Tensor, videos: tf.Tensor, centres: tf.Tensor) -> tuple[Backdrop, tf.Tensor]:
    """Returns the next backdrop, and a map of it that is 1 where the picture has changed."""
    cell = known.size * _view.EXTENT / _CELLS
    now = first(frames, videos, known.centre + cell * tf.round((centres - known.centre) / cell), known.size)
    weights = _shifts(known, now.centre, known.size)
    before = tf.einsum("nih,nhjc->nijc", weights[:, 1], tf.einsum("nhwc,njw->nhjc", known.pixels, weights[:, 0]))
    difference = now.pixels * _view.outer(tf.reduce_sum(weights, -1))[..., None] - before  # 0 in new cells.
    changed = tf.clip_by_value((tf.norm(difference, axis=-1) / 3**0.5 - _CHANGED_FROM) / _CHANGED_BY, 0.0, 1.0)
    return now._replace(pixels=now.pixels - (1 - _RATE) * difference), changed


def stillness(backdrop: Backdrop, changed: tf.Tensor, centres: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Returns a map of the views about `centres`, which is 1 where nothing near has changed."""
    weights = _shifts(backdrop, centres, sizes)
    still = tf.nn.relu(1 - 2.5 * tf.nn.avg_pool2d(changed[..., None], 3, 1, "SAME")[..., 0])
    return weights[:, 1] @ tf.matmul(still, weights[:, 0], transpose_b=True)


def stands_out(changed: tf.Tensor, shown: tf.Tensor, least_own: float = _LEAST_OWN) -> tf.Tensor:
    """Whether the box in the middle has changed while most of its surroundings have not, as before a still camera."""
    inside, near = (_view.outer(_colours.covered(tf.zeros(2), size)) for size in (1.0, 1.4))
    own, around = (
        tf.reduce_sum(changed * shown * x, (1, 2)) / (tf.reduce_sum(shown * x, (1, 2)) + 1e-6)
        for x in (inside, 1 - near)
    )
    return (own > least_own) & (around < _MOST_AROUND)


def _shifts(backdrop: Backdrop, centres: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Returns the bilinear weights [N,2,to,from] that move a map of the `backdrop` to the views about `centres`."""
    shift = (centres - backdrop.centre) / backdrop.size * (_CELLS / _view.EXTENT)
    places = shift[..., None] + (sizes / backdrop.size)[..., None] * _INDICES
    return tf.nn.relu(1 - tf.abs(places[..., None] - _INDICES))
