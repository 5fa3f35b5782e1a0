"""A U-Net that says which pixels are on an object, and which way its middle lies."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import (
    Shape,
    Tensor,
    build_in_order,
    call_in_order,
    check_axes,
    check_fixed,
    check_positive_integers,
)
from objectwise.layers.masks import refuses_masks


class _Residual(keras.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shared = {"filters": width, "kernel_size": 3, "padding": "same", "dtype": self.dtype_policy}
        quiet = keras.initializers.VarianceScaling(0.1)  # A block starts near the identity, so nothing needs a norm.
        self.stack = [
            keras.layers.Conv2D(activation="relu", kernel_initializer="he_normal", name="first", **shared),
            keras.layers.Conv2D(use_bias=False, kernel_initializer=quiet, name="second", **shared),
        ]

    def build(self, input_shape: Shape) -> None:
        build_in_order(self.stack, input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs + call_in_order(self.stack, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class FlowNetwork(keras.Layer):
    """Maps a picture to the fields that `FlowGrouping` turns into objects. It is the network of Tally.

    It has no statistics of the batch or the picture, so a tile with a margin of `reach` gives what the whole would.

    Args:
        widths: the channels at a half, a quarter, … of the picture's size.

    Call:
        pictures: float [B,H,W,C] of any size, with values of about unit variance.

    Returns:
        [B,H,W,3]: the logit that a pixel is on an object, and its step down and across towards that object's middle.

    Example:
        >>> FlowNetwork(widths=(8, 16))(keras.ops.zeros((2, 30, 41, 3))).shape
        TensorShape([2, 30, 41, 3])

    Reference: Ronneberger et al., "U-Net", 2015. The steps are the flows of Stringer et al., "Cellpose", 2021.
    """

    def __init__(self, widths: Sequence[int] = (32, 64, 96, 128), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(levels=len(widths), **{f"widths[{index}]": x for index, x in enumerate(widths)})
        self.widths = list(widths)
        policy, layers = self.dtype_policy, keras.layers
        self.down, self.encode, self.decode, self.up = [], [], [], []
        for level, (finer, width) in enumerate(zip((3, *widths), widths, strict=False)):
            self.down.append(layers.Conv2D(width, 2 if level else 4, 2, "same", dtype=policy, name=f"down_{level}"))
            self.encode.append(_Residual(width, dtype=policy, name=f"encode_{level}"))
            self.decode.append(_Residual(width, dtype=policy, name=f"decode_{level}"))
            self.up.append(layers.Conv2D(4 * finer, 1, dtype=policy, name=f"up_{level}"))

    @property
    def stride(self) -> int:
        """Shifting a picture by a multiple of this shifts its fields, and changes them no further."""
        return 2 ** len(self.widths)

    @property
    def reach(self) -> int:
        """No pixel further away than this changes a pixel's fields."""
        return 9 * self.stride

    def build(self, input_shape: Shape) -> None:
        check_axes(self, input_shape, "batch", "height", "width", "channels")
        check_fixed(self, input_shape, "channels")
        shape: Shape = (None, None, None, input_shape[-1])
        for down, encode, decode, up in zip(self.down, self.encode, self.decode, self.up, strict=True):
            shape = build_in_order([down, encode, decode], shape)
            up.build(shape)

    def call(self, pictures: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(pictures)
        levels = [ops.pad(pictures, [[0, 0], [0, -height % self.stride], [0, -width % self.stride], [0, 0]])]
        for down, encode in zip(self.down, self.encode, strict=True):
            levels.append(encode(down(levels[-1])))
        maps: Tensor = 0
        for encoded, decode, up in reversed(list(zip(levels[1:], self.decode, self.up, strict=True))):
            maps = _doubled(up(decode(maps + encoded)))
        return maps[:, :height, :width]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], 3)


def _doubled(maps: Tensor) -> Tensor:
    """Spreads [B,H,W,4C] over [B,2H,2W,C]."""
    (_, height, width, _), channels = ops.shape(maps), maps.shape[-1] // 4
    rows = ops.transpose(ops.reshape(maps, (-1, width, 2, 2 * channels)), (0, 2, 1, 3))
    return ops.reshape(rows, (-1, 2 * height, 2 * width, channels))
