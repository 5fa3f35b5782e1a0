"""Packs a state into few numbers, since a client carries it to the server and back for every frame or prompt.

The numbers are whole and below 2**24, so float32 holds them exactly, and so does JSON.
"""

import tensorflow as tf

_BITS = 24
_VECTOR_BITS, _SHARE_BITS = 4, 8
_STEPS = 2 ** (_VECTOR_BITS - 1) - 1  # On each side of 0.
_WHOLE_SHARE = 2**_SHARE_BITS - 1


def pack(vectors: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """Joins vectors [...,D] of unit length and shares [...,K] from 0 to 1. Packing what `unpack` gave loses nothing."""
    relative = tf.math.divide_no_nan(vectors, tf.reduce_max(tf.abs(vectors), axis=-1, keepdims=True))
    steps, parts = tf.round(relative * _STEPS) + _STEPS, tf.round(shares * _WHOLE_SHARE)
    return tf.concat([joined(steps, _VECTOR_BITS), joined(parts, _SHARE_BITS)], axis=-1)


def unpack(rows: tf.Tensor, width: int, num_slots: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the vectors and the shares, of which D is `width` and K `num_slots`."""
    vectors, shares = tf.split(rows, [_length(width, _VECTOR_BITS), _length(num_slots, _SHARE_BITS)], axis=-1)
    vectors = tf.nn.l2_normalize(digits_of(vectors, _VECTOR_BITS)[..., :width] - _STEPS, axis=-1)
    return vectors, digits_of(shares, _SHARE_BITS)[..., :num_slots] / _WHOLE_SHARE


def row_length(width: int, num_slots: int) -> int:
    return _length(width, _VECTOR_BITS) + _length(num_slots, _SHARE_BITS)


def _length(count: int, bits: int) -> int:
    return -(-count * bits // _BITS)


def joined(digits: tf.Tensor, bits: int) -> tf.Tensor:
    places = range(0, _BITS, bits)
    lacking = -digits.shape[-1] % len(places)
    padded = tf.concat([digits, *[tf.zeros_like(digits[..., :1])] * lacking], axis=-1)
    return tf.add_n([part * 2.0**place for part, place in zip(tf.split(padded, len(places), -1), places, strict=True)])


def digits_of(numbers: tf.Tensor, bits: int) -> tf.Tensor:
    whole = tf.cast(numbers, tf.int32)
    shifted = tf.concat([tf.bitwise.right_shift(whole, place) for place in range(0, _BITS, bits)], axis=-1)
    return tf.cast(tf.bitwise.bitwise_and(shifted, 2**bits - 1), tf.float32)
