"""The sigmoid belief network."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import estimators
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import bernoulli_log_prob
from objectwise.models.density.base import ImageDensityModel
from objectwise.models.density.shared.discrete import DiscreteModel, Particles


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class SigmoidBeliefNet(DiscreteModel, ImageDensityModel):
    """Layers of binary latents. Each is linear in the one above it, and the inference network mirrors that.

    Its `latent` [B, depth * width] holds all layers, from the image upwards: each bit's chance under q, given the
    chances of the layer below. Only the first layer draws the image.

    Args:
        depth: the number of layers of latents.
        width: the number of binary units in each layer.
        **kwargs: those of `DiscreteModel`. `ImageDensityModel` gives the call shapes.

    Example:
        >>> SigmoidBeliefNet(depth=2, width=5)(tf.zeros((2, 6, 8, 1), tf.uint8))["latent"].shape
        TensorShape([2, 10])

    References: Neal, "Connectionist Learning of Belief Networks", 1992; the sizes are Mnih and Rezende's, 2016.
    """

    unsupported: Mapping[str, str] = {
        "relax": "needs latents that are independent given the image",
        **dict.fromkeys(("dvae", "dvae_plus"), "is written only for the Gaussian mixture"),
    }

    def __init__(self, depth: int = 3, width: int = 200, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(depth=depth, width=width)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        below = [math.prod(self.image_shape)] + [self.width] * (self.depth - 1)
        policy = self.dtype_policy
        self.up = [keras.layers.Dense(self.width, dtype=policy, name=f"up_{index}") for index in range(self.depth)]
        self.down = [keras.layers.Dense(size, dtype=policy, name=f"down_{index}") for index, size in enumerate(below)]
        for up, down, size in zip(self.up, self.down, below, strict=True):
            up.build((None, size))
            down.build((None, self.width))
        self.top = self.add_weight(shape=(self.width,), initializer="zeros", autocast=False, name="top")
        self.build_control(below[0])

    def _up_logits(self, index: int, below: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.up[index](below - 0.5 if index else below), tf.float32)  # Centred bits learn sooner.

    def _down_logits(self, index: int, above: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.down[index](above - 0.5), tf.float32)

    def _model_logits(self, layers: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the model's logits for the image, and for each layer given the one above it."""
        return [*(self._down_logits(index, bits) for index, bits in enumerate(layers)), tf.convert_to_tensor(self.top)]

    def particle_noise(self) -> Noise:
        return Noise("uniform", (self.depth, self.width))

    def propose(self, observed: tf.Tensor, noise: tf.Tensor, delta: float = 0.0) -> Particles:
        layers, log_q, log_proposal = [observed], 0.0, 0.0
        for index, uniform in enumerate(tf.unstack(noise, axis=2)):
            proposal = logits = self._up_logits(index, layers[-1])
            if delta:
                off, on = tf.unstack(estimators.defensive_logits(tf.stack([0 * logits, logits], -1), delta), axis=-1)
                proposal = on - off
            layers.append(tf.cast(uniform < tf.sigmoid(proposal), tf.float32))
            log_q += bernoulli_log_prob(logits, layers[-1])
            log_proposal += bernoulli_log_prob(proposal, layers[-1])
        log_joint = sum(map(bernoulli_log_prob, self._model_logits(layers[1:]), layers))
        return Particles(log_joint, log_q, log_proposal)

    def dream_noise(self) -> Noise:
        return Noise("uniform", (self.depth * self.width + math.prod(self.image_shape),))

    def dream(self, noise: tf.Tensor) -> tf.Tensor:
        *for_layers, for_pixels = tf.split(noise, [self.width] * self.depth + [-1], axis=-1)
        layers = self._sample_layers(for_layers)
        image = tf.cast(for_pixels < tf.sigmoid(self._down_logits(0, layers[0])), tf.float32)
        logits = (self._up_logits(index, below) for index, below in enumerate([image, *layers[:-1]]))
        return sum(map(bernoulli_log_prob, logits, layers))

    def _sample_layers(self, uniforms: list[tf.Tensor]) -> list[tf.Tensor]:
        layers: list[tf.Tensor] = []
        for index in reversed(range(self.depth)):
            logits = self._down_logits(index + 1, layers[0]) if layers else self.top
            layers.insert(0, tf.cast(uniforms[index] < tf.sigmoid(logits), tf.float32))
        return layers

    def relaxed_log_weights(self, observed: tf.Tensor, noise: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        # A binary Concrete variable is the sigmoid of a logistic one, whose density is the safer to compute.
        def relaxed(logits: tf.Tensor) -> tfd.Logistic:
            return tfd.Logistic(logits / temperature, 1 / temperature)

        layers, before_sigmoid, log_q = [observed], [], 0.0
        for index, uniform in enumerate(tf.unstack(noise, axis=2)):
            posterior = relaxed(self._up_logits(index, layers[-1]))
            before_sigmoid.append(posterior.quantile(tf.maximum(uniform, 1e-7)))
            layers.append(tf.sigmoid(before_sigmoid[-1]))
            log_q += posterior.log_prob(before_sigmoid[-1])
        of_pixels, *of_layers = self._model_logits(layers[1:])
        log_prior = sum(relaxed(logits).log_prob(x) for logits, x in zip(of_layers, before_sigmoid, strict=True))
        return bernoulli_log_prob(of_pixels, observed) + tf.reduce_sum(log_prior - log_q, axis=-1)

    def summary(self, observed: tf.Tensor) -> tf.Tensor:
        return observed

    def encode(self, observed: tf.Tensor) -> Tensors:
        layers = [observed]
        for index in range(self.depth):
            layers.append(tf.sigmoid(self._up_logits(index, layers[-1])))
        return {"latent": tf.concat(layers[1:], axis=-1)}

    def pixel_logits(self, latent: tf.Tensor) -> tf.Tensor:
        return self._down_logits(0, latent[..., : self.width])

    def sample_prior(self, noise: tf.Tensor) -> tf.Tensor:
        return tf.concat(self._sample_layers(tf.unstack(noise, axis=1)), axis=-1)
