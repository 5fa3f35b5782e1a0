"""A broadcast decoder that is cheap enough for a CPU."""

import math
from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Mlp, Shape, Tensor

_RANK = 8
_EXTENT = 4.0  # The coordinate of the image's edge. Latents from the prior then span its middle.


class SeparableDecoder(keras.Layer):
    """Maps latents [...,D] to pixels [...,H*W*C], as a sum of products of a row's value and a column's.

    Each of those comes from the latents and one coordinate, so that adding to a latent can move an object.
    """

    def __init__(self, image_shape: Shape, hidden_size: int, layers: int, activation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.image_shape = tuple(image_shape)
        self.activation = keras.activations.get(activation)
        policy = self.dtype_policy
        widths = [hidden_size] * (layers - 1) + [_RANK * image_shape[2]]
        self.from_latents = [keras.layers.Dense(hidden_size, dtype=policy, name=f"from_latents_{i}") for i in (0, 1)]
        self.profiles = [Mlp(widths, activation=activation, dtype=policy, name=f"profile_{i}") for i in (0, 1)]

    def build(self, latents_shape: Shape) -> None:
        size = self.from_latents[0].units
        self.from_place = self.add_weight((2, size), keras.initializers.RandomNormal(stddev=0.5), name="from_place")
        for dense, profile in zip(self.from_latents, self.profiles, strict=True):
            dense.build((None, latents_shape[-1]))
            profile.build((None, size))

    def call(self, latents: Tensor) -> Tensor:
        flat, factors = ops.reshape(latents, (-1, latents.shape[-1])), []
        for axis, length in enumerate(self.image_shape[:2]):
            places = ops.cast(ops.linspace(-_EXTENT, _EXTENT, length), flat.dtype)[:, None]
            hidden = self.activation(self.from_latents[axis](flat)[:, None] + places * self.from_place[axis])
            profile = self.profiles[axis](ops.reshape(hidden, (-1, hidden.shape[-1])))
            factors.append(ops.reshape(profile, (-1, length, self.image_shape[2], _RANK)))
        pixels = ops.einsum("nhcr,nwcr->nhwc", *factors)
        return ops.reshape(pixels, (*ops.shape(latents)[:-1], math.prod(self.image_shape)))
