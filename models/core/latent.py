"""What models share that infer latent variables by importance sampling."""

import abc
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_positive_integers
from objectwise.models.core.base import Model, Tensors
from objectwise.models.core.noise import Noise, draw_noise


@stores_arguments
class LatentModel(Model):
    """A generative model with an inference network. A subclass gives its abstract methods.

    Args:
        particles: how many samples of the latents (K) a training step draws for each example.
        served_particles: how many a call draws, and so `predict` and an export. Their noise is fixed.
    """

    def __init__(self, particles: int = 8, served_particles: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(particles=particles, served_particles=served_particles)

    @abc.abstractmethod
    def particle_noise(self) -> Noise:
        """Returns the noise that makes one particle for one example."""

    def noise_for(self, shape: tuple[int, ...]) -> Noise:
        """`particle_noise` for an example of this shape. A model of clips needs it for each frame."""
        return self.particle_noise()

    @abc.abstractmethod
    def log_weights(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns log p(x, z) - log q(z | x), float32 [K,B], for the particles that `noise` [K,B,...] makes."""

    def observation_noise(self) -> dict[str, Noise]:
        """Returns the noise that `observe` needs for one example."""
        return {}

    @abc.abstractmethod
    def observe(self, inputs: tf.Tensor, noise: Tensors) -> tf.Tensor:
        """Returns x, the form of the inputs that the model explains."""

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return self.observation_noise() | {"particles": self.for_each_particle(self.particle_noise())}

    def for_each_particle(self, noise: Noise) -> Noise:
        return Noise(noise.kind, (self.particles, *noise.shape))

    def evidence(self, inputs: tf.Tensor, particles: int, seed: tf.Tensor, at_once: int = 250) -> estimators.Evidence:
        """Estimates log p(x) with any number of particles. The stateless `seed` [2] also draws x."""
        observation_seed, particle_seed = tf.unstack(tf.random.split(seed, 2))
        batch_size, one = inputs.shape[0] or tf.shape(inputs)[0], self.noise_for(tuple(inputs.shape[1:]))
        observed = self.observe(inputs, draw_noise(self.observation_noise(), batch_size, observation_seed))

        def draw_log_weights(count: int, call: tf.Tensor) -> tf.Tensor:
            spec, call_seed = {"": Noise(one.kind, (count, *one.shape))}, tf.random.fold_in(particle_seed, call)
            return self.log_weights(observed, swap_particles(draw_noise(spec, batch_size, call_seed)[""]))

        return estimators.evidence(draw_log_weights, particles, at_once)

    def groups_with_control(self, control: keras.Layer) -> dict[str, list[keras.Variable]]:
        """Returns `variable_groups` for an estimator whose baseline or control variate has a loss of its own."""
        return {"loss": self.variables_outside(control), "control_loss": control.trainable_variables}


def swap_particles(values: tf.Tensor) -> tf.Tensor:
    """Turns the runner's [B,K,...] into the estimators' [K,B,...], or back."""
    return tf.transpose(values, (1, 0, *range(2, values.shape.rank)))
