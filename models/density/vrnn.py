"""The variational RNN, SQAIR's baseline."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.layers import glimpse_networks
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_choice, check_positive_integers, parse_sizes
from objectwise.models.core import streams
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.canvas import CanvasModel, WeightTerms
from objectwise.models.core.latent import swap_particles
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.core.probability import kl_from_prior, mean_and_scale, normal_log_prob


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Vrnn(CanvasModel):
    """Explains each frame of clips [B,T,H,W,C] by one vector, whose prior an LSTM predicts from the past.

    `start` and `step` take one frame at a time. `sample` and `imagine` draw frames from the prior.

    Args:
        latent_size: the length of a frame's latent vector.
        hidden_size: the width of all hidden layers and of the LSTM.
        depth: the number of dense layers in each network.
        filters: the filters of the encoder's convolutions, as in "32,64". With any, the decoder is convolutional too.
        estimator: the bound that trains it: "fivo" or "iwae".
        **kwargs: these and `particles` are those of `CanvasModel`.

    Returns:
        At the posterior's means: `latent` [B,T,D], `reconstruction` [B,T,H,W,C], and `log_likelihood` [B], which is
        that of the pixels given those latents, less each frame's KL divergence from its prior.

    Example:
        >>> Vrnn(latent_size=4, hidden_size=8)(tf.zeros((2, 3, 8, 12, 1), tf.uint8))["latent"].shape
        TensorShape([2, 3, 4])

    References: Chung et al., "A Recurrent Latent Variable Model for Sequential Data", 2015; `estimators.fivo_step`.
    """

    input_key = "frames"

    def __init__(
        self,
        latent_size: int = 60,
        hidden_size: int = 256,
        depth: int = 1,
        filters: str = "",
        estimator: str = "fivo",
        particles: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(particles=particles, **kwargs)
        check_positive_integers(latent_size=latent_size, hidden_size=hidden_size, depth=depth)
        check_choice("estimator", estimator, ("fivo", "iwae"))
        self.convolutions = parse_sizes("filters", filters) if filters else []

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        size, policy, widths = self.hidden_size, self.dtype_policy, [self.hidden_size] * self.depth
        self.encoder = glimpse_networks.Encoder(self.convolutions, widths, dtype=policy, name="encoder")
        self.decoder = glimpse_networks.Decoder(
            32 * bool(self.filters), widths, self.image_shape, dtype=policy, name="decoder"
        )
        self.embed = keras.layers.Dense(size, "elu", dtype=policy, name="embed")
        self.prior, self.posterior = (
            Mlp([*widths, 2 * self.latent_size], activation="elu", dtype=policy, name=name)
            for name in ("prior", "posterior")
        )
        self.lstm = keras.layers.LSTMCell(size, dtype=policy, name="lstm")
        self.encoder.build((None, *self.image_shape))
        self.embed.build((None, self.latent_size))
        self.prior.build((None, size))
        for layer in (self.posterior, self.decoder, self.lstm):
            layer.build((None, 2 * size))

    def particle_noise(self) -> Noise:
        return Noise("normal", (self.latent_size,))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return super().noise_spec(shapes) | {"resampling": Noise("uniform", shapes["frames"][:1])}

    def _advance(self, seen: tf.Tensor | None, state: tf.Tensor, noise: tf.Tensor) -> tuple[Tensors, WeightTerms]:
        """One frame, from its encoding. With None, the latent is from the prior and the model sees its own drawing."""
        hidden, memory = tf.split(state, 2, axis=-1)
        prior = mean, scale = mean_and_scale(self.prior(hidden), 1.0)
        if seen is not None:
            change, scale = mean_and_scale(self.posterior(tf.concat([hidden, seen], axis=-1)), 0.3)
            mean += change
        latent = mean + scale * noise
        embedded = tf.cast(self.embed(latent), tf.float32)
        canvas = tf.sigmoid(self.decoder(tf.concat([embedded, hidden], axis=-1)) - 2)
        _, states = self.lstm(
            tf.concat([self.encoder(canvas) if seen is None else seen, embedded], -1), [hidden, memory]
        )
        kl = tf.reduce_sum(kl_from_prior((mean - prior[0]) / prior[1], scale / prior[1]), axis=-1)
        outputs = {
            "latent": latent,
            "reconstruction": canvas,
            "state": tf.cast(tf.concat(states, -1), tf.float32),
            "kl": kl,
        }
        return outputs, WeightTerms(0.0, normal_log_prob(latent, *prior), normal_log_prob(latent, mean, scale))

    def _filter(
        self, observed: tf.Tensor, noise: tf.Tensor, uniform: tf.Tensor | None
    ) -> tuple[WeightTerms, tf.Tensor]:
        """Returns the sums [K,B] along the particles' paths, and with `uniform` [B,T] for resampling, FIVO [B]."""
        count, length = noise.shape[0], observed.shape[1]
        seen = tf.reshape(self.encoder(tf.reshape(observed, (-1, *self.image_shape))), (-1, length, self.hidden_size))

        def copies(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            return tf.concat([tf.gather(values, index, axis=1)] * count, axis=0)

        def one_frame(index: tf.Tensor, *before: Any) -> tuple[Any, ...]:
            state, total, log_shares, bound = before
            drawn = tf.reshape(tf.gather(noise, index, axis=2), (-1, self.latent_size))
            outputs, terms = self._advance(copies(seen, index), tf.reshape(state, (-1, state.shape[-1])), drawn)
            terms = terms._replace(log_pixels=self.log_pixels(outputs["reconstruction"], copies(observed, index)))
            terms = WeightTerms(*(tf.reshape(x, (count, -1)) for x in terms[:3]))
            state = tf.reshape(outputs["state"], (count, -1, state.shape[-1]))
            if uniform is not None:
                more, log_shares, ancestors = estimators.fivo_step(
                    log_shares, terms.log_weights(), tf.gather(uniform, index, axis=1)
                )
                state, bound = tf.einsum("kba,abf->kbf", tf.one_hot(ancestors, count), state), bound + more
            return index + 1, *streams.shaped_like((state, total.plus(terms), log_shares, bound), before)

        zeros = tf.zeros_like(noise[:, :, 0, 0])
        first = (
            zeros[..., None] + tf.zeros(2 * self.hidden_size),
            WeightTerms(*[zeros] * 6),
            zeros - math.log(count),
            zeros[0],
        )
        found = tf.while_loop(
            lambda index, *_: index < length, one_frame, (tf.constant(0), *first), maximum_iterations=length
        )
        return found[2], found[4]

    def weigh_particles(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        return self._filter(observed, noise, None)[0]

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        observed, resamples = self.observe(batch["frames"], noise), self.estimator == "fivo"
        terms, bound = self._filter(
            observed, swap_particles(noise["particles"]), noise["resampling"] if resamples else None
        )
        return {"loss": -(bound if resamples else estimators.iwae(terms.log_weights())) / observed.shape[1]}

    def _blank(self, batch: tf.Tensor) -> tf.Tensor:
        return tf.zeros((tf.shape(batch)[0], 2 * self.hidden_size))

    def start(self, frame: tf.Tensor) -> Tensors:
        """Returns the outputs for a first frame [B,H,W,C], and the `state` that `step` and `imagine` take."""
        return self.step(frame, self._blank(frame))

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns the outputs for the next frame, with the next `state`."""
        pixels = self.observe(frame, {})
        outputs, _ = self._advance(self.encoder(pixels), state, tf.zeros(self.latent_size))
        kl = outputs.pop("kl")
        return outputs | {"log_likelihood": self.log_pixels(outputs["reconstruction"], pixels) - kl}

    def sample(self, seed: tf.Tensor) -> Tensors:
        """`start` with no frame: a first one from the prior, for each of the integers `seed` [B]."""
        return self.imagine(self._blank(seed), seed)

    def imagine(self, state: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """`step` with no frame: the next one from the prior. Give each frame new seeds."""
        outputs, _ = self._advance(None, state, seeded_noise(self.particle_noise(), tf.cast(seed, tf.int32)))
        return {key: value for key, value in outputs.items() if key != "kl"}

    def call(self, frames: tf.Tensor) -> Tensors:
        return _summed(streams.whole_clip(self.start, self.step, frames))

    def endpoints(self) -> dict[str, Endpoint]:
        endpoints = streams.generative_endpoints(self)
        clip = endpoints["serving_default"]
        return endpoints | {"serving_default": clip._replace(function=lambda frames: _summed(clip.function(frames)))}


def _summed(outputs: Tensors) -> Tensors:
    return outputs | {"log_likelihood": tf.reduce_sum(outputs["log_likelihood"], axis=1)}
