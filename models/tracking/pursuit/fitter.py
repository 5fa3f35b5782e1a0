"""A small network that moves each edge of a box to where its object ends. `benchmarks/box_fitter.py` trains it.

It sees the scores of a close view's patches, and their features. Inside it, a view runs from -0.5 to 0.5.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from objectwise.models.core.boxes import around, centres
from objectwise.models.core.probability import cross_entropy
from objectwise.models.tracking.pursuit import _patches
from objectwise.models.tracking.pursuit._patches import Sighting, View

FILE = Path(__file__).with_suffix(".npz")
SIDE, extent_of = _patches.CLOSE_PATCHES, _patches.close_extent
_MIDDLES = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE - 0.5
_PLACES = np.stack(np.meshgrid(_MIDDLES, _MIDDLES), axis=-1)
_MAPS, _EMBEDDING, _WIDTH, _BLOCKS = 10, 32, 48, 4
Weights = Mapping[str, Any]


@functools.cache
def shipped() -> Weights:
    return {name: x.astype(np.float32) for name, x in np.load(FILE).items()}


def shapes(features: int) -> dict[str, tuple[int, ...]]:
    kernels = {"first": (3, 3, _MAPS + _EMBEDDING, _WIDTH), "last": (_WIDTH, 9)}
    kernels |= {f"local_{index}": (3, 3, _WIDTH, _WIDTH) for index in range(_BLOCKS)}
    kernels |= {f"lines_{index}": (2 * _WIDTH, _WIDTH) for index in range(_BLOCKS)}
    return {"embedding": (features, _EMBEDDING), **kernels} | {f"{name}_bias": x[-1:] for name, x in kernels.items()}


def fitted(
    weights: Weights, view: View, scored: tf.Tensor, boxes: tf.Tensor, rough: Sighting, kept: Any = 1.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the boxes, and for training the logit [N,n,n] that each patch is in its box.

    `rough` was sighted about `boxes`. In training, `kept` [N,1,1,F] drops features out.
    """
    patches = tf.reshape(view.patches, (-1, SIDE, SIDE, view.patches.shape[-1]))
    embedded = 10 * (kept * patches) @ weights["embedding"]
    maps = _maps(view, patches, scored, boxes, rough)
    hidden = _convolved(weights, "first", tf.concat([maps, 3 * _PLACES + 0 * maps[..., :1], embedded], axis=-1))
    for index in range(_BLOCKS):
        lines = tf.concat([tf.reduce_max(hidden, axis, keepdims=True) + 0 * hidden for axis in (1, 2)], axis=-1)
        hidden += _convolved(weights, f"local_{index}", hidden + _dense(weights, f"lines_{index}", lines)) / 2
    offsets, votes, inside = tf.split(_dense(weights, "last", hidden), [4, 4, 1], axis=-1)

    # Each edge is the mean of the patches' votes for it. Those beside the rough edge start with most weight.
    middle, extent = tf.reduce_mean(view.places, axis=-1), SIDE * view.pitch
    centre, size = (x[:, None, None] for x in ((centres(rough.box) - middle) / extent, rough.box[:, 2:] / extent))
    across = SIDE * tf.abs(np.tile(_PLACES, 2) - tf.concat([centre - size / 2, centre + size / 2], axis=-1))
    along = tf.tile(tf.square((_PLACES - centre) / size)[..., ::-1], (1, 1, 1, 2))
    shares = tf.nn.softmax(tf.reshape(2 * votes - across - 2 * along, (-1, SIDE**2, 4)), axis=1)
    places = tf.reshape(np.tile(_PLACES, 2) + offsets / SIDE, (-1, SIDE**2, 4))
    low, high = tf.split(tf.reduce_sum(shares * places, axis=1), 2, axis=-1)
    return around(middle + extent * (low + high) / 2, extent * tf.maximum(high - low, 0.02)), inside[..., 0]


def lesson(
    backbone: keras.Layer, pixels: tf.Tensor, shown: tf.Tensor, boxes: tf.Tensor, parts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the patches of some views, and the weights [N,2,F] that each box teaches: whole, and only its part."""
    view = _in_own_units(_patches.features(backbone, pixels, tf.cast(shown, tf.float32)))
    is_hidden = tf.reshape(_patches.covered(view, boxes) - _patches.covered(view, parts), (-1, SIDE**2, 1)) > 0.3
    lessons = ((view, boxes), (view._replace(patches=tf.where(is_hidden, 0.0, view.patches)), parts))
    taught = [_patches.taught(0 * view.patches[:, 0], [seen], own, stiffness=1.0) for seen, own in lessons]
    return view.patches, tf.stack(taught, axis=1)


def attempt(
    weights: Weights, patches: tf.Tensor, taught: tf.Tensor, expected: tf.Tensor, truth: tf.Tensor, kept: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Fits boxes in training. Returns the loss, and the boxes."""
    view = _in_own_units(patches)
    scored = _patches.scores(view, taught)
    found, inside = fitted(weights, view, scored, expected, _patches.sighted(view, scored, expected), kept)
    misses = [(found - truth)[:, :2], (found - truth)[:, :2] + (found - truth)[:, 2:]]
    loss = 2 * tf.reduce_mean(tf.math.log1p(2 * tf.abs(misses) / truth[:, 2:]))
    return loss + tf.reduce_mean(cross_entropy(inside, _patches.covered(view, truth))), found


def _in_own_units(patches: tf.Tensor) -> View:
    return View(patches, tf.zeros_like(patches[..., :1], tf.int32), tf.zeros_like(patches[:, :2, :1]) + _MIDDLES)


def _maps(view: View, patches: tf.Tensor, scored: tf.Tensor, boxes: tf.Tensor, rough: Sighting) -> tf.Tensor:
    relative = tf.clip_by_value(scored / tf.maximum(rough.evidence, 0.05)[:, None, None], -1.0, 2.0)
    expected = _patches.covered(view, boxes)
    typical = tf.einsum("nhw,nhwf->nf", tf.nn.relu(relative - 0.4) * expected + 1e-6, patches)
    below = tf.pad(tf.reduce_sum(patches[:, 1:] * patches[:, :-1], axis=-1), [(0, 0), (0, 1), (0, 0)])
    beside = tf.pad(tf.reduce_sum(patches[:, :, 1:] * patches[:, :, :-1], axis=-1), [(0, 0), (0, 0), (0, 1)])
    alike = [2 * _patches.scores(view, tf.nn.l2_normalize(typical, -1)) - 1, 3 * (below - 0.7), 3 * (beside - 0.7)]
    shown = tf.reduce_sum(tf.square(patches), axis=-1)
    return tf.stack([relative, scored, *alike, expected, _patches.covered(view, rough.box), shown], axis=-1)


def _dense(weights: Weights, name: str, inputs: tf.Tensor) -> tf.Tensor:
    return inputs @ weights[name] + weights[f"{name}_bias"]


def _convolved(weights: Weights, name: str, inputs: tf.Tensor) -> tf.Tensor:
    return tf.nn.gelu(tf.nn.conv2d(inputs, weights[name], 1, "SAME") + weights[f"{name}_bias"])
