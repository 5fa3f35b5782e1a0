"""The early layers of ResNet-18 (He et al., 2016), frozen, with each batch norm folded into its convolution."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor

_BATCH_NORM_EPSILON = 1e-5
_STEM_MAPS = 64


@stores_arguments
class EarlyResNet(keras.Layer):
    """Takes standardised pictures [N,H,W,3], and returns the maps of the last of its `stages`, which are 1 or 2."""

    def __init__(self, stages: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"trainable": False})

    def build(self, inputs_shape: Shape | None = None) -> None:
        shapes = {"conv1": (7, 7, 3, _STEM_MAPS)}  # By PyTorch's names.
        for stage in range(1, self.stages + 1):
            maps, before = _STEM_MAPS * stage, _STEM_MAPS
            shapes[f"layer{stage}.0.conv1"] = (3, 3, before, maps)
            shapes |= {f"layer{stage}.{name}": (3, 3, maps, maps) for name in ("0.conv2", "1.conv1", "1.conv2")}
            shapes |= {f"layer{stage}.0.downsample.0": (1, 1, before, maps)} if stage > 1 else {}
        self.kernels = {x: self.add_weight(shape, "he_normal", name=f"{x}.kernel") for x, shape in shapes.items()}
        self.biases = {x: self.add_weight(shape[-1:], "zeros", name=f"{x}.bias") for x, shape in shapes.items()}

    def assign_pretrained(self, weights: Mapping[str, Any]) -> None:
        """Takes the arrays of timm's or torchvision's ResNet-18, by name."""
        for name, kernel in self.kernels.items():
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON) ** 0.5
            kernel.assign(weights[f"{name}.weight"].transpose(2, 3, 1, 0) * scale)
            self.biases[name].assign(weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"])

    def call(self, pictures: Tensor) -> Tensor:
        return self.levels(pictures)[-1]

    def levels(self, pictures: Tensor) -> list[Tensor]:
        """Returns the maps at strides of 2 and 4 pixels, before any stage, and then those of each stage (4 and 8)."""
        stem = ops.relu(self._convolve(pictures, "conv1", stride=2))
        found = [stem, ops.max_pool(_padded(stem, 1), 3, 2)]
        for stage in range(1, self.stages + 1):
            found.append(self._block(self._block(found[-1], f"layer{stage}.0", stride=stage), f"layer{stage}.1"))
        return found

    def _block(self, maps: Tensor, name: str, stride: int = 1) -> Tensor:
        change = self._convolve(ops.relu(self._convolve(maps, f"{name}.conv1", stride)), f"{name}.conv2")
        return ops.relu(change + (maps if stride == 1 else self._convolve(maps, f"{name}.downsample.0", stride)))

    def _convolve(self, maps: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel, bias = (ops.cast(x[name], maps.dtype) for x in (self.kernels, self.biases))
        if stride == 1:
            return ops.conv(maps, kernel, padding="same") + bias
        # With a stride, "same" would pad one side more than PyTorch does.
        return ops.conv(_padded(maps, kernel.shape[0] // 2), kernel, stride) + bias

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        stride = 4 * self.stages
        return (inputs_shape[0], *(n and -(-n // stride) for n in inputs_shape[1:3]), _STEM_MAPS * self.stages)


def _padded(maps: Tensor, width: int) -> Tensor:
    return ops.pad(maps, [(0, 0), (width, width), (width, width), (0, 0)])
