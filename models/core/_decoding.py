"""Decodes PNG and JPEG files inside a graph, as `data.readers.images` does outside one."""

import tensorflow as tf

from objectwise.data.example import MAX_PIXELS, WHITES
from objectwise.models.core.base import graph_function

_EXIF_BYTES = 2**16  # The most that a JPEG segment holds.
_ORIENTATION_TAG = 0x0112
_FILE = tf.TensorSpec((), tf.string)


def decode(file: tf.Tensor, key: str, index: tf.Tensor) -> tf.Tensor:
    """Returns upright uint8 RGB [H,W,3], with transparent parts black. An error names the input `key` and `index`."""
    return _decode(file, tf.strings.join([f"{key}[", tf.strings.as_string(index), "]"]))


@graph_function(input_signature=[_FILE, _FILE])
def _decode(file: tf.Tensor, name: tf.Tensor) -> tf.Tensor:
    # A graph cannot catch a decoder's error, which would not say which file it was. A data set can skip it.
    nothing = tf.data.Dataset.from_tensors((tf.zeros(2, tf.int64), _nothing()))
    attempt = tf.data.Dataset.from_tensors(file).map(_size_and_pixels).ignore_errors()
    size, pixels = attempt.concatenate(nothing).take(1).get_single_element()
    fault = tf.where(
        tf.reduce_prod(size) > MAX_PIXELS,
        ": expected at most 100 megapixels. Scale it down.",
        ": cannot be decoded; expected PNG or JPEG, whole and undamaged.",
    )
    with tf.control_dependencies([tf.Assert(tf.size(pixels) > 0, [tf.strings.join([name, fault])])]):
        return _upright(tf.identity(pixels), _orientation(file))


def _nothing() -> tf.Tensor:
    return tf.zeros((0, 0, 3), tf.uint8)


@graph_function(input_signature=[_FILE])
def _size_and_pixels(file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The size is read first, so that a small file cannot claim a huge image's memory."""

    def png_size() -> tf.Tensor:
        stated = tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, little_endian=False)
        return tf.where(tf.strings.substr(file, 0, 4) == b"\x89PNG", stated, 0)

    def jpeg() -> tf.Tensor:
        return tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")

    def png() -> tf.Tensor:
        bits = tf.cast(tf.io.decode_raw(tf.strings.substr(file, 24, 1), tf.uint8)[0], tf.float32)
        rgba = tf.cond(bits == 16, lambda: _deep_png(file), lambda: _shallow_png(file, bits))
        return tf.cast(tf.round(rgba[..., :3] * (rgba[..., 3:] / 255)), tf.uint8)

    is_jpeg = tf.io.is_jpeg(file)
    size = tf.cast(tf.cond(is_jpeg, lambda: tf.io.extract_jpeg_shape(file)[:2], png_size), tf.int64)
    allowed = (tf.reduce_min(size) > 0) & (tf.reduce_prod(size) <= MAX_PIXELS)
    return tf.ensure_shape(size, [2]), tf.cond(allowed, lambda: tf.cond(is_jpeg, jpeg, png), _nothing)


def _shallow_png(file: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
    """Returns float32 RGBA from 0 to 255, for a file of up to 8 bits."""
    rgba = tf.cast(tf.io.decode_png(file, 4), tf.float32)
    # For an opaque file of 1, 2 or 4 bits, TensorFlow fills the alpha with that depth's largest value, not 255.
    opaque = tf.reduce_all(rgba[..., 3] == tf.round(2**bits) - 1)
    return tf.maximum(rgba, tf.where(opaque, [0.0, 0, 0, 255], 0))


def _deep_png(file: tf.Tensor) -> tf.Tensor:
    """Returns float32 RGBA from 0 to 255, for a file of 16 bits."""
    values = tf.cast(tf.io.decode_png(file, dtype=tf.uint16), tf.float32)
    channels = tf.shape(values)[2]
    colours = values[..., : tf.where(channels < 3, 1, 3)]
    alpha = tf.where(channels % 2 == 0, values[..., -1:], 1.0)
    alphas = tf.constant((1, *WHITES), tf.float32)
    opaque = tf.reduce_min(alphas[alphas >= tf.reduce_max(alpha)])
    rgb = tf.broadcast_to(colours * (255 / _white(colours)), (*tf.unstack(tf.shape(values)[:2]), 3))
    return tf.round(tf.minimum(tf.concat([rgb, alpha * (255 / opaque)], axis=-1), 255))


def _white(colours: tf.Tensor) -> tf.Tensor:
    """Returns the first white that only hot pixels exceed: at most a thousandth, and none in a square of four."""
    rows = tf.minimum(colours[1:], colours[:-1])
    brightest_square = tf.reduce_max(tf.minimum(rows[:, 1:], rows[:, :-1]))
    brighter = tf.stack([tf.math.count_nonzero(colours > white, dtype=tf.int32) for white in WHITES])
    whites = tf.constant(WHITES, tf.float32)
    return tf.reduce_min(whites[(brighter <= (tf.size(colours) + 900) // 1000) & (whites >= brightest_square)])


def _orientation(file: tf.Tensor) -> tf.Tensor:
    """Returns EXIF's orientation, from 1 to 8, or 0 if the file states none."""
    marker = tf.where(tf.io.is_jpeg(file), b"Exif\0\0", b"eXIf")
    parts = tf.raw_ops.StringSplitV2(input=file[None], sep=marker, maxsplit=1).values
    tiff = tf.strings.substr(tf.concat([parts, [""]], axis=0)[1], 0, _EXIF_BYTES)
    data = tf.cast(tf.io.decode_raw(tiff, tf.uint8, fixed_length=_EXIF_BYTES), tf.int32)
    little_endian = data[0] == ord("I")

    def short(places: tf.Tensor) -> tf.Tensor:
        first, second = (tf.gather(data, tf.minimum(places + offset, _EXIF_BYTES - 1)) for offset in (0, 1))
        return tf.where(little_endian, first + 256 * second, 256 * first + second)

    directory = short(tf.where(little_endian, 4, 6))  # The lower half of a 32-bit offset.
    entries = directory + 2 + 12 * tf.range(short(directory))  # Each is a tag, a type, a count and a value.
    stated = tf.reduce_max(tf.where(short(entries) == _ORIENTATION_TAG, short(entries + 8), 0))
    return tf.where((short(tf.constant(2)) == 42) & (stated > 0) & (stated <= 8), stated, 0)


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    pixels = tf.transpose(pixels, tf.where(orientation >= 5, [1, 0, 2], [0, 1, 2]))
    mirrored = tf.reduce_any(orientation == [[3, 4, 7, 8], [2, 3, 6, 7]], axis=1)  # Top to bottom, left to right.
    return tf.ensure_shape(tf.reverse(pixels, tf.where(mirrored)[:, 0]), (None, None, 3))
