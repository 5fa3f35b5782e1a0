"""Serving signatures for models that take still images."""

from collections.abc import Callable

import tensorflow as tf

from objectwise.data.example import MAX_PIXELS
from objectwise.models.core.base import Endpoint, Tensors, graph_function

_LUMA = (0.299, 0.587, 0.114)  # ITU-R 601, as in Pillow.


def image_endpoints(infer: Callable[[tf.Tensor], Tensors], shape: tuple[int, ...]) -> dict[str, Endpoint]:
    """Returns `serving_default` for pixels of this shape, and `from_bytes` for PNG or JPEG files of any size."""
    infer = graph_function(infer, input_signature=[tf.TensorSpec((None, *shape), tf.uint8)])  # One graph for both.

    def from_pixels(image: tf.Tensor) -> Tensors:
        return infer(image)

    def from_bytes(image_bytes: tf.Tensor) -> Tensors:
        spec = tf.TensorSpec(shape, tf.uint8)
        return infer(tf.map_fn(lambda file: _fit(_decode(file), shape), image_bytes, fn_output_signature=spec))

    blank = tf.zeros((1, *shape), tf.uint8)
    return {
        "serving_default": Endpoint(from_pixels, {"image": blank}),
        "from_bytes": Endpoint(from_bytes, {"image_bytes": tf.io.encode_png(blank)}),
    }


def _decode(file: tf.Tensor) -> tf.Tensor:
    """Returns RGB out of 255, with transparent parts black."""

    def jpeg() -> tf.Tensor:
        with tf.control_dependencies([_within_limit(tf.io.extract_jpeg_shape(file)[:2])]):
            return tf.cast(tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"), tf.float32)

    def png() -> tf.Tensor:
        is_png = (tf.strings.substr(file, 0, 4) == b"\x89PNG") & (tf.strings.length(file) > 24)
        with tf.control_dependencies([tf.Assert(is_png, ["image_bytes: expected PNG or JPEG files."])]):
            size = tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, little_endian=False)
        with tf.control_dependencies([_within_limit(size)]):
            rgba = tf.cast(tf.io.decode_png(file, 4), tf.float32)
            bits = tf.cast(tf.io.decode_raw(tf.strings.substr(file, 24, 1), tf.uint8)[0], tf.float32)
        # For an opaque file of 1, 2 or 4 bits, TensorFlow fills the alpha with that depth's largest value, not 255.
        opaque = tf.reduce_all(rgba[..., 3] == tf.round(2**bits) - 1)
        return rgba[..., :3] * tf.where(opaque, 1.0, rgba[..., 3:] / 255)

    return tf.cond(tf.io.is_jpeg(file), jpeg, png)


def _within_limit(size: tf.Tensor) -> tf.Operation:
    pixels = tf.reduce_prod(tf.cast(size, tf.int64))
    return tf.Assert(pixels <= MAX_PIXELS, ["image_bytes: expected at most 100 megapixels, not", size])


def _fit(rgb: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """The graph's counterpart of `data.images.fit`."""
    image = rgb if shape[2] == 3 else tf.reduce_sum(rgb * _LUMA, axis=-1, keepdims=True)
    resized = tf.image.resize(image, shape[:2], "area")
    return tf.ensure_shape(tf.saturate_cast(tf.round(resized), tf.uint8), shape)
