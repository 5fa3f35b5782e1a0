"""Tells a crowd from a photograph, in grey: by how sure `tally_general`'s network is of it, and how plain it is.

`benchmarks/fit_choice.py` fits the linear function that decides, and must run again whenever that model is replaced.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from objectwise.layers.instances.flow_grouping import sureness
from objectwise.models import Tally
from objectwise.models.core.base import Tensors
from objectwise.models.instances.levels import levels_of, standardised
from objectwise.runner.tracing import any_size

WEIGHTS = Path(__file__).with_name("choice.npy")  # One for each feature, and then the bias.
_SIDES = (64, 128, 288)


def is_crowd(model: Tally, image: np.ndarray) -> bool:
    return bool(np.append(features_of(model, image), 1) @ np.load(WEIGHTS) > 0)


def features_of(model: Tally, image: np.ndarray) -> np.ndarray:
    """Returns statistics of the picture, with its longer side at each of three lengths."""
    grey = Image.fromarray(image.squeeze(axis=2) if image.shape[2] == 1 else image).convert("L")
    sizes = ([max(round(length * side / max(grey.size)), 1) for length in grey.size] for side in _SIDES)
    views = (np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR)) for width, height in sizes)
    return np.concatenate([any_size(_statistics(model))(image=view[..., None])["features"] for view in views])


@functools.lru_cache(maxsize=1)  # The same function, so that it is traced once.
def _statistics(model: Tally) -> Callable[[tf.Tensor], Tensors]:
    def statistics(image: tf.Tensor) -> Tensors:
        pixels = standardised(image, levels_of(image))
        return {"features": tf.concat([*_of_fields(model.network(pixels)), *_of_grey(pixels[..., :1])], axis=0)[None]}

    return statistics


def _of_fields(fields: tf.Tensor) -> list[tf.Tensor]:
    inside = tf.sigmoid(fields[..., :1])
    sure = _shares_above(sureness(fields)[..., None], [0.3, 0.6, 0.8, 0.9, 0.95])
    shares = tf.concat([sure, _shares_above(4 * inside * (1 - inside), [0.02, 0.2, 0.8])], axis=0)
    return [shares, tf.math.log(shares + 1e-3), sure / (sure[0] + 1e-3), _unevenness(inside)]


def _of_grey(grey: tf.Tensor) -> list[tf.Tensor]:
    """A photograph has more upright and level edges, and differs more from one part to the next."""
    down, across = tf.image.image_gradients(grey)
    slope = tf.math.log(tf.sqrt(down**2 + across**2) + 0.005)
    upright, level, slanted = (tf.nn.avg_pool2d(x, 8, 8, "SAME") for x in (across**2, down**2, 2 * down * across))
    energy = upright + level
    return [
        _histogram(tf.abs(grey), 0, 2.5, 8),
        _histogram(slope, -5, 1, 8),
        _histogram(tf.math.log(energy + 1e-4), -9, 0, 8),
        _histogram((upright - level) / (energy + 1e-3), -1, 1, 7),
        _histogram(tf.abs(slanted) / (energy + 1e-3), 0, 1, 4),
        *map(_unevenness, (grey, tf.abs(grey), slope)),
    ]


def _shares_above(values: tf.Tensor, limits: list[float]) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(values > limits, tf.float32), axis=(0, 1, 2))


def _histogram(values: tf.Tensor, low: float, high: float, bins: int) -> tf.Tensor:
    counts = tf.histogram_fixed_width(values, [float(low), float(high)], bins)
    return tf.sqrt(tf.cast(counts / tf.size(values), tf.float32))


def _unevenness(values: tf.Tensor) -> tf.Tensor:
    return tf.math.log(tf.math.reduce_std(tf.image.resize(values, (3, 3), "area")) + 0.01)[None]
