"""The classifiers that Tagger is compared with, and what all models that learn from class labels share."""

import abc
import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_choice, check_positive_integers, parse_sizes
from objectwise.layers.segmentation.classifiers import ClassStack
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise


def class_cost(log_probabilities: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Returns the cross-entropy [B], which is 0 for an example with no label."""
    return -tf.reduce_sum(tf.cast(classes, tf.float32) * log_probabilities, axis=-1)


class Labelled(ImageModel):
    """Trains on `image` and `classes`, and is called on images alone. A subclass gives `costs`."""

    @abc.abstractmethod
    def costs(self, batch: Tensors, noise: Tensors, training: bool) -> Tensors:
        """Returns what `objective` does. Batch norm's averages move only in `training`."""

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return self.costs(batch, noise, training=True)

    def held_out_objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return self.costs(batch, noise, training=False)

    def call_inputs(self, inputs: Any) -> Any:
        return inputs["image"] if isinstance(inputs, Mapping) else inputs


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Classifier(Labelled):
    """Names the objects in images [B,H,W,C] without grouping them. Returns `classes` [B,num_classes].

    Args:
        num_classes: the number of classes. Training takes `{"image": …, "classes": …}`, as for `Tagger`.
        network: "mlp", "convolutional", or "ladder", which also learns from unlabelled images, by denoising them.
        widths: the widths of the dense layers, with commas between them.
        filters: the filters of the convolutions, with commas between them. The last of each third halves the picture,
            but for the last third.
        normalization: "layer" or "batch".
        noise_level: the standard deviation of the noise that training adds to the pixels.
        denoising_weight: the weight of a Ladder's denoising cost, a mean squared error, beside the class cost.

    Example:
        >>> Classifier(num_classes=3, widths="8")(tf.zeros((2, 8, 12, 1), tf.uint8))["classes"].shape
        TensorShape([2, 3])

    References: `layers.Ladder`, and Springenberg et al., "Striving for Simplicity", 2015.
    """

    def __init__(
        self,
        num_classes: int = 10,
        network: str = "mlp",
        widths: str = "1000,1000",
        filters: str = "96,96,96,192,192,192,192,192",
        normalization: str = "layer",
        noise_level: float = 0.0,
        denoising_weight: float = 10.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_classes=num_classes)
        check_choice("network", network, ("mlp", "convolutional", "ladder"))
        check_choice("normalization", normalization, ("layer", "batch"))
        self.supports_xla = self.supports_jit = normalization == "layer"
        sizes, shared = [*parse_sizes("widths", widths), num_classes], {"dtype": self.dtype_policy, "name": "stack"}
        if network == "ladder":
            self.stack = layers.Ladder(sizes, normalization, "softmax", bounded_gates=True, **shared)
        else:
            counts = parse_sizes("filters", filters) if network == "convolutional" else []
            third = math.ceil(len(counts) / 3)
            self.stack = ClassStack(counts, (third - 1, 2 * third - 1), sizes, normalization, **shared)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.stack.build((None, math.prod(self.image_shape)) if self.network == "ladder" else image_shape)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"corruption": Noise("normal", self.image_shape)}

    def _run(self, pixels: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns the probabilities of the classes, and a Ladder's denoised pixels."""
        if self.network != "ladder":
            return tf.nn.softmax(self.stack(pixels - 0.5, training=training)), None
        outputs = self.stack(tf.reshape(pixels - 0.5, (-1, math.prod(self.image_shape))), training=training)
        denoised = tf.reshape(tf.cast(outputs["reconstruction"], tf.float32) + 0.5, (-1, *self.image_shape))
        return tf.cast(outputs["top"], tf.float32), denoised

    def costs(self, batch: Tensors, noise: Tensors, training: bool) -> Tensors:
        pixels = self.checked_pixels(batch["image"])
        classes, denoised = self._run(pixels + self.noise_level * noise["corruption"], training)
        loss = class_cost(tf.math.log(classes + 1e-8), batch.get("classes", 0.0))
        if denoised is not None:
            loss += self.denoising_weight * tf.reduce_mean(tf.square(denoised - pixels), axis=(1, 2, 3))
        return {"loss": loss}

    def call(self, image: tf.Tensor) -> Tensors:
        return {"classes": self._run(self.checked_pixels(image), training=False)[0]}
