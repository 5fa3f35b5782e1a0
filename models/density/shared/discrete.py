"""Trains any model with discrete latents by any of the estimators."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.data.errors import unknown_name
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, check_positive, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.latent import LatentModel, swap_particles
from objectwise.models.core.noise import Noise

_SMOOTHED = ("dvae", "dvae_plus")
ESTIMATORS = ("reinforce", "nvil", "vimco", "concrete", "relax", "ws", "ww", "delta_ww", *_SMOOTHED)
_CONTROLLED = ("nvil", "relax")
# The method that an estimator needs of a subclass, beside `propose`.
_NEEDED = {"ws": "dream", "nvil": "summary", "concrete": "relaxed_log_weights", "relax": "relaxed_bound"}
_NEEDED |= dict.fromkeys(_SMOOTHED, "smoothed_bound")


class Particles(NamedTuple):
    """Log-probabilities [K,B] of latents that were drawn from a proposal."""

    log_joint: tf.Tensor
    log_q: tf.Tensor
    log_proposal: tf.Tensor


@stores_arguments
class DiscreteModel(LatentModel):
    """A model with discrete latents, which any of several gradient estimators can train.

    A subclass gives `propose`, and ends its `build` with `build_control`.

    Wake-sleep also needs `dream`, NVIL `summary`, Concrete `relaxed_log_weights`, RELAX `relaxed_bound`, and the
    discrete VAEs `smoothed_bound`. A subclass lists the estimators that it cannot serve in `unsupported`.

    Args:
        estimator: "ws", "ww", "delta_ww", "reinforce", "nvil", "vimco", "concrete" (not for a grammar), or, for the
            Gaussian mixture, "relax", "dvae" or "dvae_plus". "ws" draws as many samples from the model as there are
            `particles`.
        delta: the fraction of uniform choices in the proposal of "delta_ww".
        first_temperature: the temperature of "concrete" at the first step.
        last_temperature: the temperature of "concrete" at the end of its linear annealing.
        annealing_steps: the steps that the temperature takes from the first to the last.
        control_size: the width of the extra network of "nvil" (its baseline) or "relax" (its control variate). The
            `train` command gives NVIL's ten times the learning rate.
        sharpness: how near the smoothed bits of "dvae" and "dvae_plus" are to 0 and 1.
        **kwargs: those of `LatentModel`.
    """

    unsupported: Mapping[str, str] = {}  # Why, by estimator.

    def __init__(
        self,
        estimator: str = "ww",
        delta: float = 0.2,
        first_temperature: float = 3.0,
        last_temperature: float = 0.5,
        annealing_steps: int = 100_000,
        control_size: int = 16,
        sharpness: float = 10.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if estimator not in ESTIMATORS:
            raise unknown_name("estimator", estimator, set(ESTIMATORS) - self.unsupported.keys())
        if estimator in self.unsupported:
            raise ValueError(f"The estimator {estimator} {self.unsupported[estimator]}. Choose another.")
        needed = _NEEDED.get(estimator)
        if needed and getattr(type(self), needed) is getattr(DiscreteModel, needed):
            raise TypeError(f"{type(self).__name__} must define {needed} to be trained by {estimator}.")
        if estimator == "vimco" and self.particles < 2:
            raise ValueError("VIMCO needs at least 2 particles. With one, choose nvil.")
        if not 0 <= delta <= 1:
            raise ValueError(f"delta must be from 0 to 1, not {delta}.")
        check_positive(first_temperature=first_temperature, last_temperature=last_temperature, sharpness=sharpness)
        check_positive_integers(annealing_steps=annealing_steps, control_size=control_size)

    @abc.abstractmethod
    def propose(self, observed: tf.Tensor, noise: tf.Tensor, delta: float = 0.0) -> Particles:
        """Draws particles from q, but makes each choice uniformly with probability `delta`."""

    def dream(self, noise: tf.Tensor) -> tf.Tensor:
        """Draws pairs (z, x) from the model with `dream_noise` [K,B,...], and returns log q(z | x): [K,B]."""
        raise NotImplementedError

    def dream_noise(self) -> Noise:
        return self.particle_noise()

    def summary(self, observed: tf.Tensor) -> tf.Tensor:
        """Returns what NVIL's baseline sees: [B,F]."""
        raise NotImplementedError

    def relaxed_noise(self) -> Noise:
        """Returns the noise of one particle for Concrete, RELAX or a discrete VAE."""
        return self.particle_noise()

    def relaxed_log_weights(self, observed: tf.Tensor, noise: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        """Returns the log-weights [K,B] of Concrete latents."""
        raise NotImplementedError

    def relaxed_bound(self, observed: tf.Tensor, noise: tf.Tensor) -> estimators.Controlled:
        """Returns what `estimators.relax` does."""
        raise NotImplementedError

    def smoothed_bound(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns the bound [B] of a discrete VAE, whose bits are smoothed."""
        raise NotImplementedError

    def build_control(self, inputs: int) -> None:
        """Makes `control`, a network from so many inputs to one output, if the estimator has one."""
        if self.estimator in _CONTROLLED:
            widths = [self.control_size, self.control_size, 1]
            self.control = Mlp(widths, activation="tanh", dtype=self.dtype_policy, name="control")
            self.control.build((None, inputs))

    def log_weights(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        particles = self.propose(observed, noise)
        return particles.log_joint - particles.log_q

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        more = {
            "ws": {"dreams": self.dream_noise()},
            "delta_ww": {"defensive": self.particle_noise()},
            **{name: {"particles": self.relaxed_noise()} for name in ("concrete", "relax", *_SMOOTHED)},
        }.get(self.estimator, {})
        return super().noise_spec(shapes) | {name: self.for_each_particle(noise) for name, noise in more.items()}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        bound = self._bound(self.observe(batch[self.input_key], noise), noise, step)
        if isinstance(bound, estimators.Controlled):
            return {"loss": -bound.bound, "control_loss": bound.control_loss}
        return {"loss": -bound}

    def _bound(self, observed: tf.Tensor, noise: Tensors, step: tf.Tensor) -> tf.Tensor | estimators.Controlled:
        uniform = swap_particles(noise["particles"])
        if self.estimator == "relax":
            return self.relaxed_bound(observed, uniform)
        if self.estimator in _SMOOTHED:
            return self.smoothed_bound(observed, uniform)
        if self.estimator == "concrete":
            done = tf.minimum(tf.cast(step, tf.float32) / self.annealing_steps, 1)
            temperature = self.first_temperature + done * (self.last_temperature - self.first_temperature)
            return estimators.iwae(self.relaxed_log_weights(observed, uniform, temperature))
        log_joint, log_q, _ = self.propose(observed, uniform)
        if self.estimator == "reinforce":
            return estimators.reinforce(log_joint - log_q, log_q)
        if self.estimator == "nvil":
            return estimators.nvil(log_joint - log_q, log_q, self.control(self.summary(observed))[:, 0])
        if self.estimator == "vimco":
            return estimators.vimco(log_joint - log_q, log_q)
        if self.estimator == "ws":
            return estimators.wake_sleep(log_joint, log_q, self.dream(swap_particles(noise["dreams"])))
        if self.estimator == "ww":
            return estimators.wake_wake(log_joint, log_q)
        defensive = self.propose(observed, swap_particles(noise["defensive"]), self.delta)
        return estimators.defensive_wake_wake(log_joint, log_q, *defensive)

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return self.groups_with_control(self.control) if self.estimator in _CONTROLLED else super().variable_groups()
