"""What AIR, SQAIR and the VRNN share: how a canvas explains pixels, and how particles are laid out."""

import abc
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_axes, check_choice, check_positive
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.latent import LatentModel
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import normal_log_prob


class WeightTerms(NamedTuple):
    """The terms of particles' log importance weights, and how many objects they made and kept. All have one shape."""

    log_pixels: Any = 0.0
    log_prior: Any = 0.0
    log_q: Any = 0.0
    log_choices: Any = 0.0  # The part of `log_q` that is of discrete latents.
    found: Any = 0.0  # New objects.
    present: Any = 0.0  # Objects, counted again in each frame.

    def plus(self, other: "WeightTerms") -> "WeightTerms":
        return WeightTerms(*(a + b for a, b in zip(self, other, strict=True)))

    def log_weights(self) -> tf.Tensor:
        return self.log_pixels + self.log_prior - self.log_q


@stores_arguments
class CanvasModel(LatentModel):
    """Explains images [B,H,W,C] or clips [B,T,H,W,C].

    A subclass gives `weigh_particles` and one frame's `particle_noise`.

    Args:
        pixel_distribution: "gaussian", or "bernoulli", for which a pixel's value is its chance of being 1.
        pixel_scale: the standard deviation of a Gaussian pixel.
        **kwargs: those of `LatentModel`.
    """

    def __init__(self, pixel_distribution: str = "gaussian", pixel_scale: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("pixel_distribution", pixel_distribution, ("gaussian", "bernoulli"))
        check_positive(pixel_scale=pixel_scale)
        self.binary = pixel_distribution == "bernoulli"

    def build(self, inputs_shape: Shape) -> None:
        check_axes(self, inputs_shape, "batch", *["time"] * (self.input_key == "frames"), "height", "width", "channels")
        if None in inputs_shape[-3:]:
            raise ValueError(f"{type(self).__name__} needs a known height, width and channels, not {inputs_shape}.")
        self.image_shape = tuple(inputs_shape[-3:])

    def checked_pixels(self, inputs: tf.Tensor) -> tf.Tensor:
        if not inputs.shape[-3:].is_compatible_with(self.image_shape):
            raise ValueError(f"This model takes images of shape {self.image_shape}, not {tuple(inputs.shape[-3:])}.")
        return unit_pixels(inputs)

    def for_scene(self, image_shape: tuple[int, ...], num_objects: int) -> "CanvasModel":
        """Returns this model for inference on images [H,W,C] of another size, with up to `num_objects` in each.

        A model whose weights are tied to its size returns itself: fit the images to the result's `image_shape`.
        """
        return self

    @abc.abstractmethod
    def weigh_particles(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        """Returns [K,B], for the particles that `noise` [K,B,...] makes."""

    def log_weights(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.weigh_particles(observed, noise).log_weights()

    def noise_for(self, shape: tuple[int, ...]) -> Noise:
        return Noise("normal", (*shape[:-3], *self.particle_noise().shape))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        shape = shapes[self.input_key]
        thresholds = {"thresholds": Noise("uniform", shape)} if self.binary else {}
        return thresholds | {"particles": self.for_each_particle(self.noise_for(shape))}

    def observe(self, inputs: tf.Tensor, noise: Tensors) -> tf.Tensor:
        pixels = self.checked_pixels(inputs)
        return tf.cast(pixels > noise.get("thresholds", 0.5), tf.float32) if self.binary else pixels

    def log_pixels(self, canvas: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        """Returns [N] for [N,H,W,C]."""
        canvas, image = (tf.reshape(x, (-1, math.prod(self.image_shape))) for x in (canvas, image))
        if not self.binary:
            return normal_log_prob(image, canvas, self.pixel_scale)
        lit = 1e-3 + 0.998 * canvas
        return tf.reduce_sum(tf.math.log(image * lit + (1 - image) * (1 - lit)), axis=-1)
