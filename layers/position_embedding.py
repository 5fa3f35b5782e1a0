"""A learned, linear embedding of position."""

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, check_axes, check_fixed
from objectwise.layers.geometry import unit_grid
from objectwise.layers.masks import refuses_masks


@keras.saving.register_keras_serializable("objectwise")
@refuses_masks
class PositionEmbedding(keras.Layer):
    """Adds to each cell of a feature map a projection of its distances to the four borders.

    Call shapes: [batch, height, width, channels] in, and the same out.

    Example:
        >>> PositionEmbedding()(keras.ops.zeros((2, 6, 9, 16))).shape == (2, 6, 9, 16)
        True

    Reference: Locatello et al., "Object-Centric Learning with Slot Attention", 2020.
    """

    def build(self, input_shape: Shape) -> None:
        check_axes(self, input_shape, "batch", "height", "width", "channels")
        check_fixed(self, input_shape, "channels")
        self.projection = keras.layers.Dense(
            input_shape[-1], trainable=self.trainable, dtype=self.dtype_policy, name="projection"
        )
        self.projection.build((None, None, 4))

    def call(self, features: Tensor) -> Tensor:
        grid = unit_grid(*ops.shape(features)[1:3])
        return features + self.projection(ops.concatenate([grid, 1 - grid], axis=-1))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
