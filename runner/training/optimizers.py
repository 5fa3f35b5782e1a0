"""Builds a Keras optimizer and its schedule from a configuration."""

import math

import keras
import tensorflow as tf

from objectwise.runner.config import Config
from objectwise.runner.training._muon import Muon


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, multiplied by the decay."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        steps, first = self.config.steps, self.config.adam_steps
        if not 0 < first < steps:
            return self._rate(step, steps)
        return tf.where(step < first, self._rate(step, first), self._rate(step - first, steps - first))

    def _rate(self, step: tf.Tensor, steps: int) -> tf.Tensor:
        config, done = self.config, tf.cast(step, tf.float32)
        rate = config.learning_rate * tf.minimum((done + 1) / max(config.warmup_steps, 1), 1)
        if config.decay == "cosine":
            return rate * (1 + tf.cos(math.pi * done / steps)) / 2
        if config.decay == "tripling":  # Burda et al., 2016: eight stretches of 1, 3, 9, … parts in 3,280.
            ends = [steps * (3**count - 1) / 6560 for count in range(1, 8)]
            return rate * 10 ** (-tf.reduce_sum(tf.cast(done >= ends, tf.float32)) / 7)
        if config.decay == "thirds":  # Kosiorek et al., 2018: a third as much after a fifth of the run, and after half.
            return rate / 3 ** tf.reduce_sum(tf.cast(done >= [steps / 5, steps / 2], tf.float32))
        return rate * 0.5 ** (done / config.half_life) if config.decay == "exponential" else rate


def build_optimizer(config: Config, compute_dtype: str = "float32") -> keras.Optimizer:
    """Leaves clipping to the caller, because Keras would clip each replica's gradient before the sum."""
    shared = {"learning_rate": Schedule(config), "weight_decay": config.weight_decay or None, "name": config.optimizer}
    if config.optimizer == "adam":
        return keras.optimizers.Adam(beta_1=config.adam_beta_1, epsilon=config.adam_epsilon, **shared)
    if config.optimizer == "muon":
        muon = Muon(beta_1=config.adam_beta_1, epsilon=config.adam_epsilon, **shared)
        muon.product_dtype, muon.adam_steps = compute_dtype, config.adam_steps
        return muon
    if config.optimizer == "adagrad":
        return keras.optimizers.Adagrad(**shared)
    if config.optimizer == "rmsprop":
        return keras.optimizers.RMSprop(momentum=config.momentum, epsilon=config.rmsprop_epsilon, **shared)
    return keras.optimizers.SGD(momentum=config.momentum, **shared)
