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
