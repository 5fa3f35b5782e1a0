"""What models of any number of objects share."""

import abc

import tensorflow as tf

from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function
from objectwise.models.core.images import unit_pixels


class InstanceModel(Model):
    """Splits pictures of any size into any number of objects. A subclass gives `find` and `objective`.

    Call:
        image: [B,H,W,1 or 3], uint8 or floats from 0 to 1.

    Returns:
        `segmentation` int32 [B,H,W], with 0 for background and objects from 1, their `count` [B], and their `boxes`
        [B,K,4], `scores` [B,K] and `vectors` [B,K,D]. K is the largest count, and the rows past a picture's are 0.
    """

    supports_xla = False  # The number of objects decides shapes.

    @abc.abstractmethod
    def find(self, picture: tf.Tensor) -> Tensors:
        """Returns the outputs for one uint8 picture [H,W,1 or 3], without the batch."""

    def call(self, image: tf.Tensor) -> Tensors:
        image = tf.convert_to_tensor(image)
        if image.shape.rank != 4 or image.shape[-1] not in (None, 1, 3):
            raise ValueError(f"{type(self).__name__} takes [batch, height, width, 1 or 3], not {image.shape}.")
        if image.dtype != tf.uint8:
            image = tf.saturate_cast(tf.round(255 * unit_pixels(image)), tf.uint8)
        return serving.padded_batch(graph_function(self.find), lambda index: image[index], tf.shape(image)[0])

    def call_inputs(self, inputs: Tensors) -> tf.Tensor:
        return inputs["image"]

    def segment(self, image: tf.Tensor) -> Tensors:
        """`call` for a batch of one, which saves a copy of a large segmentation."""
        return {key: value[None] for key, value in self.find(image[0]).items()}

    def endpoints(self) -> dict[str, Endpoint]:
        return serving.instance_endpoints(self.find)
