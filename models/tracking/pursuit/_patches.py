"""Tells an object's patches from all others by a linear function of the backbone's features, and fits a box to them.

Objects are rows, [N,...]. Boxes are x, y, width and height in pixels.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking.objects import frame_size
from objectwise.models.tracking.pursuit import _colours, _peaks, _view

DEPTHS = 3  # How many of the backbone's blocks describe a patch.
CLOSE_PATCHES, _WIDE_PATCHES = 12, 18  # Along each side of a view.
_EXTENT = 3.0  # Of a close view, in the object's sizes.
_SQUEEZE = 0.3  # 0 keeps an object's shape in a close view, and 1 makes it square.
_OWN_FROM = 0.38  # The share of the best patches' score from which a patch is the object's.
_NOVELTY = (0.15, 0.45)  # Shares of the most novel patch's, between which one comes to count as the object's.
_WINDOW, _ROUNDS = 0.6, 2


class View(NamedTuple):
    patches: tf.Tensor  # Unit vectors [N,n*n,F], or 0 past the frame's edge.
    bins: tf.Tensor  # Of the colours in each patch, [N,n*n,S].
    places: tf.Tensor  # Of the columns' and the rows' middles, [N,2,n].

    @property
    def pitch(self) -> tf.Tensor:
        return self.places[..., 1] - self.places[..., 0]


class Sighting(NamedTuple):
    box: tf.Tensor
    evidence: tf.Tensor  # The score of its best patches: near 1 for the object as it was learned, and 0 for backdrop.
    clutter: tf.Tensor  # The share of the view's high scores that lie outside the box.
    colours: tf.Tensor  # A histogram of those inside.


def close_view(backbone: keras.Layer, frames: tf.Tensor, videos: tf.Tensor, boxes: tf.Tensor) -> View:
    return _described(backbone, frames, videos, centres(boxes), close_extent(boxes[:, 2:]), CLOSE_PATCHES)


def close_extent(sizes: tf.Tensor) -> tf.Tensor:
    side = tf.sqrt(tf.reduce_prod(sizes, axis=-1, keepdims=True))
    return tf.maximum(_EXTENT * side * (sizes / side) ** _SQUEEZE, 1.3 * sizes)


def wide_view(backbone: keras.Layer, frames: tf.Tensor, videos: tf.Tensor, middles: tf.Tensor, side: tf.Tensor) -> View:
    """Of a square with that `side` [N,1], which is moved and cut to lie in the frame."""
    extent = tf.minimum(side, frame_size(frames))
    middles = tf.clip_by_value(middles, extent / 2, frame_size(frames) - extent / 2)
    return _described(backbone, frames, videos, middles, extent, _WIDE_PATCHES)


def _described(
    backbone: keras.Layer, frames: tf.Tensor, videos: tf.Tensor, middles: tf.Tensor, extent: tf.Tensor, count: int
) -> View:
    pixels = _view.take(frames, videos, middles, extent / _view.EXTENT, count * backbone.patch_size)
    places = middles[..., None] + extent[..., None] * ((np.arange(count, dtype=np.float32) + 0.5) / count - 0.5)
    shown = _view.outer(tf.cast((places > 0) & (places < frame_size(frames)[:, None]), tf.float32))
    bins = tf.nn.space_to_depth(_colours.binned(pixels)[..., None], backbone.patch_size // 2)
    return View(features(backbone, pixels, shown), tf.reshape(bins, (-1, count**2, bins.shape[-1])), places)


def features(backbone: keras.Layer, pixels: tf.Tensor, shown: tf.Tensor) -> tf.Tensor:
    """Returns a view's `patches`. `shown` [N,n,n] is 0 for those past the frame's edge."""
    outputs, count = backbone(pixels), (pixels.shape[1] // backbone.patch_size) ** 2
    earlier = tf.reshape(outputs["middle"], (-1, count, DEPTHS - 1, backbone.width))
    patches = tf.nn.l2_normalize(tf.concat([earlier, outputs["tokens"][:, -count:, None]], axis=2), axis=-1)
    patches = tf.cast(patches, tf.float32) * tf.reshape(shown, (-1, count, 1, 1)) / DEPTHS**0.5
    return tf.reshape(patches, (-1, count, DEPTHS * backbone.width))


def taught(
    weights: tf.Tensor, views: list[View], boxes: tf.Tensor, stiffness: float, own: tf.Tensor = 1.0
) -> tf.Tensor:
    """Returns weights [N,F] that score each patch by its share of the box, times `own` [N,n,n] if given."""
    patches = tf.concat([view.patches for view in views], axis=1)
    wanted = tf.concat([tf.reshape(own * covered(view, boxes), (-1, view.patches.shape[1])) for view in views], axis=1)
    cosines = tf.matmul(patches, patches, transpose_b=True)
    # A patch that is like those outside the box is of the backdrop, or of something in front.
    novelty = 1 - tf.reduce_mean(tf.math.top_k(tf.where(wanted[:, None] > 0, 0.0, cosines), 3).values, axis=-1)
    novelty /= tf.reduce_max(novelty * wanted * tf.linalg.diag_part(cosines), axis=-1, keepdims=True) + 1e-6
    return _regressed(weights, patches, wanted * ramp(novelty, *_NOVELTY), stiffness)


def untaught(weights: tf.Tensor, view: View, others: tf.Tensor, stiffness: float) -> tf.Tensor:
    """Returns weights that give 0 to the patches that `others` [N,n,n] marks."""
    patches = view.patches * tf.reshape(others, (-1, view.patches.shape[1], 1))
    return _regressed(weights, patches, 0 * patches[..., 0], stiffness)


def _regressed(weights: tf.Tensor, patches: tf.Tensor, wanted: tf.Tensor, stiffness: float) -> tf.Tensor:
    """A ridge regression about the old weights."""
    factor = tf.linalg.cholesky(tf.matmul(patches, patches, transpose_b=True) + stiffness * tf.eye(patches.shape[1]))
    shares = tf.linalg.cholesky_solve(factor, (wanted - tf.linalg.matvec(patches, weights))[..., None])[..., 0]
    return weights + tf.linalg.matvec(patches, shares, transpose_a=True)


def scores(view: View, weights: tf.Tensor) -> tf.Tensor:
    count = view.places.shape[-1]
    return tf.reshape(tf.linalg.matvec(view.patches, weights), (-1, count, count))


def nearness(view: View, middles: tf.Tensor, deviations: tf.Tensor) -> tf.Tensor:
    return _view.outer(_view.bump((view.places - middles[..., None]) / deviations[..., None]))


def likeliest_place(view: View, scored: tf.Tensor, sizes: tf.Tensor, prior: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the middle of the box of `sizes` with the highest mean score, as `prior` weighs it, and that mean."""
    gaps = (view.places[..., None] - view.places[..., None, :]) / (0.25 * sizes + 0.2 * view.pitch)[..., None, None]
    smoothing = tf.nn.softmax(-0.5 * tf.square(gaps))
    means = smoothing[:, 1] @ tf.matmul(scored, smoothing[:, 0], transpose_b=True)
    cell = _peaks.best_cell(tf.where(_peaks.is_local_peak(means), means * prior, 0.0))
    return view.places[..., 0] + view.pitch * _peaks.refined(means, cell), _peaks.value_at(means * prior, cell)


def sighted(view: View, scored: tf.Tensor, boxes: tf.Tensor) -> Sighting:
    """Moves each box until it has the mean and the variance of the high scores in and around it."""
    centre, size, flat = centres(boxes), boxes[:, 2:], (-1, view.patches.shape[1])
    for _ in range(_ROUNDS):
        reach = (_WINDOW * size + view.pitch / 2)[..., None]
        window = _view.outer(tf.exp(-0.5 * ((view.places - centre[..., None]) / reach) ** 4))
        evidence = tf.reduce_mean(tf.math.top_k(tf.reshape(scored * window, flat), 4).values, axis=-1)
        high = tf.nn.relu(scored / tf.maximum(evidence, 1e-3)[:, None, None] - _OWN_FROM)
        own = (high + 1e-6) * window + 1e-12
        profiles = tf.stack([tf.reduce_sum(own, axis=1), tf.reduce_sum(own, axis=2)], axis=1)
        profiles /= tf.reduce_sum(profiles, axis=-1, keepdims=True)
        centre = tf.reduce_sum(profiles * view.places, axis=-1)
        size = tf.sqrt(12 * tf.reduce_sum(profiles * (view.places - centre[..., None]) ** 2, axis=-1) + view.pitch**2)
    clutter = 1 - tf.reduce_sum(own, (1, 2)) / (tf.reduce_sum(high, (1, 2)) + 1e-6)
    shares = tf.reshape(tf.square(own), flat)[..., None] + tf.zeros_like(view.bins, tf.float32)
    rows = tf.shape(shares)[0]
    bins = view.bins + _colours.SHAPE[0] * tf.range(rows)[:, None, None]
    colours = tf.reshape(tf.math.unsorted_segment_sum(shares, bins, _colours.SHAPE[0] * rows), (-1, _colours.SHAPE[0]))
    colours /= tf.reduce_sum(colours, axis=-1, keepdims=True) + 1e-30
    return Sighting(around(centre, size), evidence, tf.clip_by_value(clutter, 0.0, 1.0), colours)


def ramp(values: tf.Tensor, none: float, full: float) -> tf.Tensor:
    return tf.clip_by_value((values - none) / (full - none), 0.0, 1.0)


def covered(view: View, boxes: tf.Tensor) -> tf.Tensor:
    """Returns the share of each patch that its box covers."""
    inside = boxes[:, 2:, None] / 2 - tf.abs(view.places - centres(boxes)[..., None])
    most = tf.minimum(boxes[:, 2:] / view.pitch, 1.0)[..., None]
    return _view.outer(tf.clip_by_value(inside / view.pitch[..., None] + 0.5, 0.0, most))
