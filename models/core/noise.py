"""Noise is an input of every model, so that results depend on neither devices nor batches."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import tensorflow as tf


class Noise(NamedTuple):
    """The noise that one example needs: standard normal, or uniform in [0, 1)."""

    kind: Literal["normal", "uniform"]
    shape: tuple[int, ...]


def draw_noise(spec: Mapping[str, Noise], batch_size: int | tf.Tensor, seed: tf.Tensor) -> dict[str, tf.Tensor]:
    """Returns noise for a batch from a stateless seed [2]."""
    samplers = {"normal": tf.random.stateless_normal, "uniform": tf.random.stateless_uniform}
    seeds = tf.random.split(seed, len(spec))
    return {
        name: samplers[noise.kind]((batch_size, *noise.shape), seeds[index])
        for index, (name, noise) in enumerate(sorted(spec.items()))
    }


def fixed_noise(noise: Noise, count: int) -> np.ndarray:
    """Returns the same `count` draws in every process and release. A larger count keeps the first ones."""
    state = np.random.RandomState(0)  # NumPy freezes this generator's stream, unlike that of default_rng.
    sample = state.standard_normal if noise.kind == "normal" else state.random_sample
    return sample((count, *noise.shape)).astype(np.float32)


def fixed_batch(noise: Noise, count: int, batch_size: int | tf.Tensor) -> tf.Tensor:
    """Returns `fixed_noise` for every example of a batch: [count, B, ...]."""
    return tf.broadcast_to(fixed_noise(noise, count)[:, None], (count, batch_size, *noise.shape))


def seeded_noise(noise: Noise, seed: tf.Tensor) -> tf.Tensor:
    """Returns one example's noise for each of the integers `seed` [B], whatever else is in the batch."""

    def draw(number: tf.Tensor) -> tf.Tensor:
        return draw_noise({"": noise}, 1, tf.stack([number, 0]))[""][0]

    return tf.map_fn(draw, seed, fn_output_signature=tf.TensorSpec(noise.shape))


def choose(logits: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Returns int32 samples [...] of the categories of `logits` [..., C], from one `uniform` number each."""
    probabilities = tf.nn.softmax(tf.stop_gradient(logits))
    # Rounding must never choose a category of probability 0.
    edges = tf.where(probabilities > 0, tf.cumsum(probabilities, axis=-1), -1.0)
    reached = edges >= uniform[..., None] * tf.reduce_max(edges, axis=-1, keepdims=True)
    count = logits.shape[-1]
    return tf.reduce_min(tf.where(reached, tf.range(count), count - 1), axis=-1)
