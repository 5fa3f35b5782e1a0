"""Statistics that tell a crowd from a photograph: how sure a network is of its objects, and how plain it is."""

import tensorflow as tf

from objectwise.layers import FlowNetwork
from objectwise.layers.instances.flow_grouping import sureness
from objectwise.models.instances.levels import levels_of, standardised


def traits_of(image: tf.Tensor, network: FlowNetwork) -> tf.Tensor:
    """Returns one vector for a grey picture, uint8 [1,H,W,1]."""
    pixels = standardised(image, levels_of(image))
    return tf.concat([*_of_fields(network(pixels)), *_of_grey(pixels[..., :1])], axis=0)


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
