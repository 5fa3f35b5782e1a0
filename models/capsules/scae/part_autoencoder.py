"""The part capsule autoencoder: the lower half of a stacked capsule autoencoder."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules import poses
from objectwise.layers.capsules.part_decoder import TemplateDecoder, UnboundedTemplateDecoder
from objectwise.layers.capsules.part_encoder import PartEncoder
from objectwise.layers.common import Shape, check_choice, check_positive, check_positive_integers
from objectwise.layers.spatial_transformer import read_boxes, unit_points
from objectwise.models.capsules.base import jittered
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise
from objectwise.models.core.spatial_mixture import SpatialMixture, normalize_logits

_POSE_GAINS = (0.5, 0.5, 0.1, 0.1, 0.1, 0.1)  # `poses.matrices` is far steeper in the last four.
_DECODERS = {"bounded": TemplateDecoder, "unbounded": UnboundedTemplateDecoder}


def sobel_target(image: tf.Tensor) -> tf.Tensor:
    """Returns the edges of images [B,H,W,C] as their distance from the median edge, from 0 to 1."""
    edges = tf.reduce_sum(tf.image.sobel_edges(image), axis=-1)
    ordered = tf.sort(tf.reshape(edges, (-1, image.shape[1] * image.shape[2], image.shape[3])), axis=1)
    distances = tf.abs(edges - ordered[:, None, None, ordered.shape[1] // 2])
    return distances / (tf.reduce_max(distances, axis=(1, 2, 3), keepdims=True) + 1e-4)


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class PartAutoencoder(ImageModel):
    """Redraws images [B,H,W,C] from M learned templates, each with a pose and a presence.

    Args:
        num_parts: the number of templates, M.
        template_size: the side of a template, in pixels.
        feature_size: the length of a part's feature vector (the paper's "special features"), which tints it and informs
            the objects. 0 leaves it out.
        filters: the filters of each of the part encoder's 3×3 convolutions.
        strides: the stride of each of the part encoder's convolutions. There must be as many as `filters`.
        pooling: how the encoder's feature map is pooled into parts: "attention", "linear" or "average".
        similarity: whether poses only rotate, scale and translate. Otherwise they are affine.
        window: the side of a square about the centre of brightness, which is all that the model sees. 0 is the whole
            image.
        sobel: whether it reconstructs the image's edges instead of its pixels.
        pixel_scale: the standard deviation of a pixel.
        pixel_stride: training scores one pixel, at random, in each square of this side.
        part_noise: the width of the uniform noise that training adds to the parts' logits of presence.
        part_cost: the penalty for a present part, in nats.
        annealing_steps: the steps over which `part_cost` rises from 0.
        padding: of the part encoder's convolutions: "same" or "valid".
        mixing: how parts share a pixel. With "unbounded", the authors' way, a part's logit is 0 outside its template,
            and the background's is learned. With our "bounded", it is within ±6, and -6 outside.
        alpha: whether each template has a map of where it counts. Otherwise it counts where it is bright, as in the
            paper's equation.
        max_shift: training moves each image by up to so many pixels each way, anew at every step.

    Returns:
        `part_poses` [B,M,2,3], from a template's (x, y, 1) to the image's (x, y), which both lie within ±1;
        `part_presence` [B,M]; `part_features` [B,M,F]; and `reconstruction` [B,H,W,C].

    Example:
        >>> PartAutoencoder(num_parts=3)(tf.zeros((2, 20, 30, 1), tf.uint8))["part_poses"].shape
        TensorShape([2, 3, 2, 3])

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    def __init__(
        self,
        num_parts: int = 16,
        template_size: int = 7,
        feature_size: int = 8,
        filters: Sequence[int] = (16, 32, 64),
        strides: Sequence[int] = (2, 2, 1),
        pooling: str = "attention",
        similarity: bool = False,
        window: int = 0,
        sobel: bool = False,
        pixel_scale: float = 0.25,
        pixel_stride: int = 1,
        part_noise: float = 4.0,
        part_cost: float = 0.0,
        annealing_steps: int = 1000,
        padding: str = "same",
        mixing: str = "bounded",
        alpha: bool = True,
        max_shift: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_parts=num_parts, template_size=template_size)
        check_positive_integers(pixel_stride=pixel_stride, annealing_steps=annealing_steps)
        check_positive(pixel_scale=pixel_scale)
        check_choice("mixing", mixing, tuple(_DECODERS))
        if max_shift:
            check_positive_integers(max_shift=max_shift)
        self.filters = tuple(filters)
        self.strides = tuple(strides)
        arguments = num_parts, 7 + feature_size, filters, strides, pooling, padding
        self.encoder = PartEncoder(*arguments, dtype=self.dtype_policy, name="encoder")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        height, width, channels = self.image_shape
        self.seen_size = (self.window or height, self.window or width)
        self.encoder.build((None, *self.seen_size, channels))
        self.decoder = _DECODERS[self.mixing](
            self.template_size, channels, self.alpha, dtype=self.dtype_policy, name="decoder"
        )
        self.decoder.build((None, self.num_parts, 2, 3), (None, self.feature_size) if self.feature_size else None)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        shifts = {"shifts": Noise("uniform", (2,))} if self.max_shift else {}
        return {"parts": Noise("uniform", (self.num_parts,)), "pixels": Noise("uniform", (2,))} | shifts

    def seen_in_training(self, image: tf.Tensor, noise: Tensors) -> tf.Tensor:
        """Returns the window's pixels, after any shift. What moves in from beyond the edge is black."""
        pixels = self.checked_pixels(image)
        if self.max_shift:
            corners = tf.floor(noise["shifts"] * (2 * self.max_shift + 1)) - self.max_shift
            boxes = tf.concat([corners, 0 * corners + self.image_shape[1::-1]], axis=-1)
            pixels = read_boxes(pixels, boxes, self.image_shape[:2])
        return self.look(pixels)[0]

    def look(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the window's pixels, and its pose in the image [B,1,2,3]."""
        pixels, size = self.checked_pixels(image), tf.constant(self.image_shape[1::-1], tf.float32)
        if not self.window:
            return pixels, tf.eye(2, 3, batch_shape=(tf.shape(pixels)[0], 1))
        mass = tf.reshape(tf.reduce_sum(pixels, axis=-1), (-1, 1, math.prod(self.image_shape[:2]))) + 1e-6
        centre = tf.matmul(mass, unit_points(self.image_shape[:2])) / tf.reduce_sum(mass, axis=-1, keepdims=True)
        boxes = tf.concat([(centre + 1) * size / 2 - self.window / 2, self.window + 0 * centre], axis=-1)
        seen = read_boxes(pixels, boxes[:, 0], self.seen_size)
        return seen, poses.shifted(tf.eye(2, 3) * self.window / size[:, None], centre)

    def find(self, seen: tf.Tensor, noise: Tensors) -> Tensors:
        """Returns the parts of a window, with their poses in it."""
        placed, logits, features = tf.split(self.encoder(seen), [6, 1, self.feature_size], axis=-1)
        return {
            "part_poses": poses.matrices(_first_poses(self.num_parts) + placed * _POSE_GAINS, self.similarity),
            "part_presence": tf.sigmoid(jittered(logits[..., 0] + 2, noise.get("parts"), self.part_noise)),
            "part_features": features,
        }

    def _decode(self, parts: Tensors, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns logits [B,1+M,P] and means [B,1+M,P,C]."""
        features = parts["part_features"] if self.feature_size else None
        decoded = self.decoder(parts["part_poses"], parts["part_presence"], points, features)
        return decoded["logits"], decoded["means"]

    def draw(self, parts: Tensors) -> tf.Tensor:
        """Returns what the background and then each part add to the reconstruction: [B,1+M,H,W,C]."""
        logits, means = self._decode(parts, unit_points(self.image_shape[:2]))
        shares = tf.exp(normalize_logits(logits))[..., None]
        return tf.reshape(shares * means, (-1, 1 + self.num_parts, *self.image_shape))

    def costs(self, seen: tf.Tensor, parts: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        (height, width), stride = self.seen_size, self.pixel_stride
        shifts = tf.cast(noise["pixels"] * stride, tf.int32)
        rows, columns = (tf.range(0, n, stride) + shifts[:, axis, None] for axis, n in enumerate(self.seen_size))
        chosen = tf.minimum(rows, height - 1)[..., None] * width + tf.minimum(columns, width - 1)[:, None]
        chosen = tf.reshape(chosen, (-1, rows.shape[1] * columns.shape[1]))
        target = tf.reshape(sobel_target(seen) if self.sobel else seen, (-1, height * width, seen.shape[-1]))
        logits, means = self._decode(parts, tf.gather(unit_points(self.seen_size)[0], chosen))
        mixture = SpatialMixture(logits, tfd.Normal(means, self.pixel_scale))
        log_pixels = mixture.log_prob(tf.gather(target, chosen, batch_dims=1))
        log_likelihood, used = log_pixels * height * width / chosen.shape[1], tf.reduce_sum(parts["part_presence"], 1)
        price = self.part_cost * tf.minimum(tf.cast(step, tf.float32) / self.annealing_steps, 1)
        return {"loss": price * used - log_likelihood, "log_likelihood": log_likelihood, "parts": used}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        seen = self.seen_in_training(batch["image"], noise)
        return self.costs(seen, self.find(seen, noise), noise, step)

    def describe(self, parts: Tensors, view: tf.Tensor) -> Tensors:
        """Returns the outputs for the parts of a window whose pose is `view`."""
        parts = parts | {"part_poses": poses.compose(view, parts["part_poses"])}
        return parts | {"reconstruction": tf.reduce_sum(self.draw(parts), axis=1)}

    def call(self, image: tf.Tensor) -> Tensors:
        seen, view = self.look(image)
        return self.describe(self.find(seen, {}), view)


def _first_poses(count: int) -> np.ndarray:
    """Small parts that are spread evenly over a disc, so that each starts with pixels of its own to explain."""
    index, start = np.arange(count), np.zeros((count, 6), np.float32)
    places = 0.6 * np.sqrt((index + 0.5) / count) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * index)
    start[:, :2], start[:, 4], start[:, 5] = -1, np.arctanh(places.real) / 5, np.arctanh(places.imag) / 5
    return start
