"""What models of still images share."""

import tensorflow as tf

from objectwise.layers.common import Shape, check_axes
from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Model

_BRIGHTEST = 2  # Noise or sharpening may push a pixel a little past 1.
_OUT_OF_RANGE = "Float pixels must be from 0 to 1. Divide by 255, or pass uint8."


def unit_pixels(image: tf.Tensor) -> tf.Tensor:
    """Returns float32 in [0, 1] from integers out of 255, or from floats that are in [0, 1] already."""
    pixels = tf.cast(image, tf.float32)
    if image.dtype.is_integer:
        return pixels / 255
    in_range = ~tf.reduce_any(pixels > _BRIGHTEST)
    if tf.executing_eagerly() and not in_range:
        raise ValueError(_OUT_OF_RANGE)
    with tf.control_dependencies([tf.Assert(in_range, [_OUT_OF_RANGE])]):
        return tf.identity(pixels)


class ImageModel(Model):
    """Takes images [B,H,W,C] of the size that it was built for, and serves its `call`."""

    def build(self, image_shape: Shape) -> None:
        check_axes(self, image_shape, "batch", "height", "width", "channels")
        if None in image_shape[1:]:
            raise ValueError(f"{type(self).__name__} needs a known height, width and channels, not {image_shape}.")
        self.image_shape = tuple(image_shape[1:])

    def checked_pixels(self, image: tf.Tensor) -> tf.Tensor:
        if not image.shape[1:].is_compatible_with(self.image_shape):
            raise ValueError(f"This model takes images of shape {self.image_shape}, not {tuple(image.shape[1:])}.")
        return unit_pixels(image)

    def endpoints(self) -> dict[str, Endpoint]:
        return serving.image_endpoints(self, self.image_shape)
