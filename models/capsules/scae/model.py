"""The stacked capsule autoencoder."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules import poses
from objectwise.layers.common import Shape
from objectwise.models.capsules.scae.object_autoencoder import ObjectAutoencoder
from objectwise.models.capsules.scae.part_autoencoder import PartAutoencoder
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Scae(ImageModel):
    """Explains images [B,H,W,C] by parts, and the parts by objects. Which objects are present tells an image's class.

    Args:
        parts: the autoencoder of pixels. The objects' loss reaches it only through the parts' special features.
        objects: the autoencoder of parts.
        object_weight: the weight of the parts' log-likelihood under the objects, beside that of the pixels.
        object_delay: the steps for which the parts train alone, before the objects start to.

    Returns:
        The outputs of both autoencoders, with all poses in the image's frame.

    Example:
        >>> model = Scae(PartAutoencoder(num_parts=3), ObjectAutoencoder(num_objects=5))
        >>> model(tf.zeros((2, 20, 30, 1), tf.uint8))["object_presence"].shape
        TensorShape([2, 5])

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    def __init__(
        self,
        parts: PartAutoencoder,
        objects: ObjectAutoencoder,
        object_weight: float = 1.0,
        object_delay: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        if not self.parts.built:
            self.parts.build(image_shape)
        if not self.objects.built:
            self.objects.build({"part_features": (None, self.parts.num_parts, self.parts.feature_size)})

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return self.parts.noise_spec(shapes) | self.objects.noise_spec(shapes)

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        seen = self.parts.seen_in_training(batch["image"], noise)
        parts = self.parts.find(seen, noise)
        costs = self.parts.costs(seen, parts, noise, step) | self.objects.costs(parts, noise)
        upper = costs["regularisation"] - self.object_weight * costs["part_log_likelihood"]
        return costs | {"loss": costs["loss"] + tf.cast(step >= self.object_delay, tf.float32) * upper}

    def call(self, image: tf.Tensor) -> Tensors:
        seen, view = self.parts.look(image)
        parts = self.parts.find(seen, {})
        objects = self.objects(parts)
        placed = {key: poses.compose(view, objects[key]) for key in ("object_poses", "voted_poses")}
        return self.parts.describe(parts, view) | objects | placed

    def take_apart(self, image: tf.Tensor) -> Tensors:
        """Adds each part's share of the reconstruction [B,M,H,W,C], and a reconstruction from the objects' votes."""
        outputs = self(image)
        voted = self.parts.draw(outputs | {"part_poses": outputs["voted_poses"]})
        return outputs | {"part_images": self.parts.draw(outputs)[:, 1:], "voted_image": tf.reduce_sum(voted, axis=1)}
