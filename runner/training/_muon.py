"""Muon, for every kind of kernel. Keras's own leaves those of convolutions and capsules to Adam."""

import functools
import math

import keras
import tensorflow as tf

_MOMENTUM = 0.95
_ROUNDS = 5
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # Odd, and steep at 0: a few rounds take every singular value near 1.
_ADAMS_STEP = 0.2  # Its root mean square, at a rate of 1. So one learning rate suits both.
_NARROWEST = 4


def orthogonalised(matrices: tf.Tensor, dtype: str = "float32") -> tf.Tensor:
    """Returns [...,M,N] with the same singular vectors, and singular values near 1."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return tf.linalg.matrix_transpose(orthogonalised(tf.linalg.matrix_transpose(matrices), dtype))
    matrices = tf.cast(matrices / (tf.norm(matrices, axis=(-2, -1), keepdims=True) + 1e-12), dtype)
    first, third, fifth = _POLYNOMIAL
    if matrices.shape[-1] > 2 * matrices.shape[-2] and dtype == "float32":
        # The same rounds, with only two long products. In half precision, their rounding errors would grow.
        gram, product = tf.matmul(matrices, matrices, transpose_b=True), None
        for _ in range(_ROUNDS):
            factor = first * tf.eye(gram.shape[-1]) + third * gram + fifth * gram @ gram
            gram, product = factor @ gram @ factor, factor if product is None else factor @ product
        return product @ matrices
    for _ in range(_ROUNDS):
        gram = tf.matmul(matrices, matrices, transpose_b=True)
        matrices = first * matrices + (third * gram + fifth * gram @ gram) @ matrices
    return matrices


class Muon(keras.optimizers.Adam):
    """Moves a kernel equally far in all directions of its momentum, so that faint patterns are learned early.

    Other weights get Adam's step. Reference: Jordan et al., "Muon", 2024, with the scale of Liu et al., 2025.
    """

    product_dtype = "float32"  # The singular values need only be near 1, so half precision does as well.
    adam_steps = 0  # So many first steps are Adam's for all weights.

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor) -> None:
        # A convolution's taps are all inputs. Each capsule has a matrix of its own.
        shape = (math.prod(variable.shape[:-1]), variable.shape[-1]) if len(variable.shape) == 4 else variable.shape
        if "kernel" not in variable.name or len(shape) < 2 or min(shape[-2:]) < _NARROWEST:
            super().update_step(gradient, variable, learning_rate)
            return
        as_adam = functools.partial(super().update_step, gradient, variable, learning_rate)
        as_muon = functools.partial(self._orthogonal_step, gradient, variable, learning_rate, shape)
        if self.adam_steps:
            tf.cond(self.iterations < self.adam_steps, as_adam, as_muon)
        else:
            as_muon()

    def _orthogonal_step(
        self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor, shape: tuple[int, ...]
    ) -> None:
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, _MOMENTUM * momentum + gradient)
        direction = orthogonalised(tf.reshape(gradient + _MOMENTUM * momentum, shape), self.product_dtype)
        size = tf.cast(learning_rate, variable.dtype) * _ADAMS_STEP * math.sqrt(max(shape[-2:]))
        self.assign_sub(variable, size * tf.reshape(tf.cast(direction, variable.dtype), variable.shape))
