"""The discrete variational autoencoder: smoothed bits under a Boltzmann machine, above Gaussian latents."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.layers.density.boltzmann import BoltzmannMachine
from objectwise.models.core.base import Tensors
from objectwise.models.core.latent import swap_particles
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import (
    as_uniform,
    bernoulli_log_prob,
    cross_entropy,
    mean_and_scale,
    normal_log_prob,
)
from objectwise.models.density.base import ImageDensityModel

_CHAINS, _TEMPERATURES = 128, 200  # Of the partition function's estimate.
_SAMPLING_SWEEPS = 200
_WARMUP_STRENGTH, _BITS_WARMUP_STRENGTH = 20.0, 2.0


class _Path(NamedTuple):
    """One pass down the posterior. All are [K,B,...]."""

    logits: tf.Tensor
    bits: tf.Tensor
    latent: tf.Tensor  # The smoothed bits, and then each Gaussian layer.
    gaussian_kl: tf.Tensor  # log q - log p of those layers.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class DiscreteVae(ImageDensityModel):
    """Explains an image by a binary code, whose prior is a restricted Boltzmann machine, and by Gaussian layers below.

    Each bit is smoothed to a number that is 0 where it is off, so that gradients pass through it.

    Args:
        bits: the length of the code. Half lie on each side of the Boltzmann machine.
        groups: the even number of parts that the code is inferred in, each given those before it.
        sharpness: β of the spike-and-exponential smoothing.
        gaussian_layers: the number of layers of continuous latents, each of which depends on all above it.
        layer_size: the number of latents in each of those.
        hidden_size: the width of the posterior's networks.
        hidden_layers: the number of hidden layers in each of those.
        embedding_size: the width of a first layer on the pixels that those networks share. 0 is none.
        prior_size: the width of the one hidden layer in each of the prior's networks, and of any in the decoder.
        decoder_layers: the number of the decoder's hidden layers.
        gibbs_sweeps: the rounds of Gibbs sampling from a posterior sample that give the prior's gradient.
        kl_warmup: the steps over which the KL term comes to its full weight. That of the bits takes four times as many.
        **kwargs: these and `particles` are those of `LatentModel`. `ImageDensityModel` gives the call shapes.

    Returns:
        What `ImageDensityModel` does, and the `code` [B,bits] of 0 and 1.

    Example:
        >>> DiscreteVae(8, 2, gaussian_layers=1, hidden_size=8)(tf.zeros((2, 6, 8, 1), tf.uint8))["code"].shape
        TensorShape([2, 8])

    Reference: Rolfe, "Discrete Variational Autoencoders", 2017.
    """

    called_codes = ("latent", "code")

    def __init__(
        self,
        bits: int = 128,
        groups: int = 4,
        sharpness: float = 4.0,
        gaussian_layers: int = 18,
        layer_size: int = 64,
        hidden_size: int = 2000,
        hidden_layers: int = 2,
        embedding_size: int = 0,
        prior_size: int = 1000,
        decoder_layers: int = 0,
        gibbs_sweeps: int = 100,
        kl_warmup: int = 0,
        particles: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(particles=particles, **kwargs)
        check_positive_integers(bits=bits, groups=groups, layer_size=layer_size, gibbs_sweeps=gibbs_sweeps)
        check_positive_integers(hidden_size=hidden_size, hidden_layers=hidden_layers, prior_size=prior_size)
        if groups % 2 or bits % groups:
            raise ValueError(f"groups must be even and divide bits, but they are {groups} and {bits}.")
        estimators.spike_and_exponential([0.0], [[0.5]], sharpness)  # Refuses a wrong one now.
        self._sizes = [bits // groups] * groups + [layer_size] * gaussian_layers
        self.machine = BoltzmannMachine(bits // 2, name="machine")

    def _network(self, name: str, inputs: int, widths: list[int]) -> Mlp:
        # Small outputs start every layer near its prior.
        small = keras.initializers.VarianceScaling(0.1)
        network = Mlp(widths, last_initializer=small, dtype=self.dtype_policy, name=name)
        network.build((None, inputs))
        return network

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        pixels, posteriors, priors = math.prod(self.image_shape), [], []
        self.machine.build()
        if self.embedding_size:
            self.embedding = keras.layers.Dense(self.embedding_size, "relu", dtype=self.dtype_policy, name="embedding")
            self.embedding.build((None, pixels))
        for index, size in enumerate(self._sizes):
            above, is_gaussian = sum(self._sizes[:index]), index >= self.groups
            widths = [self.hidden_size] * self.hidden_layers + [size * (1 + is_gaussian)]
            posteriors.append(self._network(f"posterior_{index}", (self.embedding_size or pixels) + above, widths))
            priors += [self._network(f"prior_{index}", above, [self.prior_size, 2 * size])] if is_gaussian else []
        self.posteriors, self.priors = posteriors, priors
        self.decoder = self._network("decoder", sum(self._sizes), [self.prior_size] * self.decoder_layers + [pixels])

    def particle_noise(self) -> Noise:
        return Noise("normal", (sum(self._sizes),))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return super().noise_spec(shapes) | {"sweeps": Noise("uniform", (self.gibbs_sweeps, 2, self.bits // 2))}

    def pixel_logits(self, latent: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.decoder(latent), tf.float32)

    def encode(self, observed: tf.Tensor) -> Tensors:
        path = self._inferred(observed, tf.zeros((1, tf.shape(observed)[0], sum(self._sizes))))
        return {"latent": path.latent[0], "code": path.bits[0]}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        observed = self.observe(batch["image"], noise)
        path = self._inferred(observed, swap_particles(noise["particles"]))
        chain = path.bits[0, :, : self.bits // 2]
        for uniform in tf.unstack(noise["sweeps"], axis=1):
            chain, _ = self.machine.swept(chain, uniform)
        dreamt = tf.stop_gradient(tf.concat([chain, tf.sigmoid(self.machine.right_logits(chain))], axis=-1))
        # The last term has the gradient of log Z, but not its value.
        bits_kl = self._bits_kl(path) + self.machine(dreamt)
        misfit = -bernoulli_log_prob(self.pixel_logits(path.latent), observed)
        elapsed = tf.cast(step, tf.float32) / self.kl_warmup if self.kl_warmup else 4.0
        weight = 1 / (1 + _WARMUP_STRENGTH * tf.nn.relu(1 - elapsed))
        loss = misfit + weight * (
            path.gaussian_kl + bits_kl / (1 + _BITS_WARMUP_STRENGTH * tf.nn.relu(1 - elapsed / 4))
        )
        terms = {"loss": loss, "negative_log_likelihood": misfit, "gaussian_kl": path.gaussian_kl}
        return {name: tf.reduce_mean(values, axis=0) for name, values in terms.items()}

    def held_out_objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """The negative ELBO itself."""
        log_weights = self.log_weights(self.observe(batch["image"], noise), swap_particles(noise["particles"]))
        return {"loss": -estimators.elbo(log_weights)}

    def log_weights(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        path = self._inferred(observed, noise)
        # The smoothing is the same in the prior and the posterior, and cancels.
        of_bits = self.machine(path.bits) - self.log_partition() - bernoulli_log_prob(path.logits, path.bits)
        return bernoulli_log_prob(self.pixel_logits(path.latent), observed) + of_bits - path.gaussian_kl

    def evidence(self, inputs: tf.Tensor, particles: int, seed: tf.Tensor, at_once: int = 1000) -> estimators.Evidence:
        return super().evidence(inputs, particles, seed, at_once)  # Each call estimates log Z anew.

    def log_partition(self) -> tf.Tensor:
        """Estimates log Z by annealed importance sampling (Neal, 2001), from the machine without its couplings."""
        machine, shape = self.machine, (_CHAINS, 2, self.bits // 2)

        def cooled(index: tf.Tensor, left: tf.Tensor, log_weights: tf.Tensor) -> tuple[tf.Tensor, ...]:
            before, after = (tf.cast(index + x, tf.float32) / _TEMPERATURES for x in (0, 1))
            left, _ = machine.swept(left, tf.random.stateless_uniform(shape, (0, index), alg="philox"), before)
            summed_out = [tf.nn.softplus(machine.right_logits(left, coupling)) for coupling in (after, before)]
            return index + 1, left, log_weights + tf.reduce_sum(summed_out[0] - summed_out[1], axis=-1)

        first = (0, tf.zeros((_CHAINS, self.bits // 2)), tf.zeros(_CHAINS))
        log_weights = tf.while_loop(lambda index, *_: index < _TEMPERATURES, cooled, first, parallel_iterations=1)[2]
        return tf.stop_gradient(tf.reduce_sum(tf.nn.softplus(machine.biases)) + estimators.iwae(log_weights))

    def sample_prior(self, noise: tf.Tensor) -> tf.Tensor:
        shape, side = (_SAMPLING_SWEEPS, 2, self.bits // 2), self.bits // 2
        seeds = tf.bitcast(noise[:, :2], tf.int32)  # The chain needs far more noise than a particle has.
        uniform = tf.map_fn(lambda x: tf.random.stateless_uniform(shape, x), seeds, fn_output_signature=tf.float32)
        sides = (0 * noise[:, :side], 0 * noise[:, :side])
        sides = tf.foldl(lambda last, x: self.machine.swept(last[0], x), swap_particles(uniform), sides)
        latent = estimators.spike_and_exponential(
            30 * tf.concat(sides, axis=-1) - 15, as_uniform(noise[None, :, : self.bits]), self.sharpness
        )[0]
        for index, prior in enumerate(self.priors):
            mean, scale = mean_and_scale(prior(latent), first_scale=1.0)
            own = noise[:, self.bits + index * self.layer_size :][:, : self.layer_size]
            latent = tf.concat([latent, mean + scale * own], axis=-1)
        return latent

    def _inferred(self, observed: tf.Tensor, noise: tf.Tensor) -> _Path:
        seen = tf.cast(self.embedding(observed), tf.float32) if self.embedding_size else observed
        seen, latent, logits, kl = seen + 0 * noise[..., :1], noise[..., :0], [], 0 * noise[..., 0]
        for index, own in enumerate(tf.split(noise, self._sizes, axis=-1)):
            outputs = tf.cast(self.posteriors[index](tf.concat([seen, latent], axis=-1)), tf.float32)
            if index < self.groups:
                logits.append(tf.clip_by_value(outputs, -15.0, 15.0))
                drawn = estimators.spike_and_exponential(logits[-1], as_uniform(own)[None], self.sharpness)[0]
            else:
                mean, scale = mean_and_scale(outputs, first_scale=0.4)
                drawn, prior = mean + scale * own, mean_and_scale(self.priors[index - self.groups](latent), 1.0)
                kl += normal_log_prob(drawn, mean, scale) - normal_log_prob(drawn, *prior)
            latent = tf.concat([latent, drawn], axis=-1)
        return _Path(tf.concat(logits, axis=-1), tf.cast(latent[..., : self.bits] > 0, tf.float32), latent, kl)

    def _bits_kl(self, path: _Path) -> tf.Tensor:
        """Returns the bits' KL divergence less log Z, with the gradient of the paper's equation 12."""
        chances = tf.sigmoid(path.logits)
        (left, right), bits = tf.split(chances, 2, axis=-1), path.bits[..., : self.bits // 2]
        # The right side is inferred given the left. A bit that is off shows what it is given as that bit turns on.
        slope = tf.stop_gradient((1 - bits) / tf.maximum(1 - left, 1e-4))
        bits += slope * (left - tf.stop_gradient(left))
        log_odds = tf.reduce_sum(left * self.machine.biases[0] + right * self.machine.right_logits(bits), axis=-1)
        return -tf.reduce_sum(cross_entropy(path.logits, chances), axis=-1) - log_odds
