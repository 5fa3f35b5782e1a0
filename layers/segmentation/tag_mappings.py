"""The parametric mappings of TAG: each turns what one group knows into its next pixels and mask."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import NormalizedDense, Shape, Tensor
from objectwise.layers.segmentation.ladder import Ladder, Projection

_OUTSIDE_LOGIT = -8.0
_RADII = (0.8, 1.6)


class Group(NamedTuple):
    """What a mapping is told. All are [N,C,H,W], or [N,1,H,W] for the mask and the ratio."""

    drawn: Tensor  # The logits or the means of the pixels.
    mask: Tensor
    error: Tensor  # The gradient of the corrupted pixels' log-likelihood by the means.
    ratio: Tensor  # The group's likelihood of each pixel, over all groups' together.
    pixels: Tensor  # Corrupted.


class Mapping(keras.Layer):
    """Is built for [N,C,H,W]. Returns the next `drawn`, the mask's logits, and a code [N,`code_size`]."""

    code_size: int

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})


@stores_arguments
class LayerMapping(Mapping):
    """Wraps any layer from [N,H,W,2C+2] (drawn, mask, error, ratio) to [N,H,W,C+1] (drawn, mask logits)."""

    def __init__(self, layer: keras.Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def build(self, planes_shape: Shape) -> None:
        _, channels, *size = planes_shape
        found = self.layer(keras.KerasTensor((None, *size, 2 * channels + 2))).shape
        if tuple(found[1:]) != (*size, channels + 1):
            raise ValueError(f"The mapping must return shape {(None, *size, channels + 1)}, not {tuple(found)}.")
        self.code_size = channels + 1

    def call(self, group: Group, round_index: int = -1, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.layer(ops.moveaxis(ops.concatenate(group[:4], axis=1), 1, -1), training=training)
        planes = ops.moveaxis(ops.cast(outputs, "float32"), -1, 1)
        return planes[:, :-1], planes[:, -1:], ops.mean(planes, axis=(2, 3))


@stores_arguments
class LadderMapping(Mapping):
    """The published mapping: a dense layer, a `Ladder`, and a dense layer each for the pixels and the mask.

    `initializers` takes the shape [N,C,H,W], and returns those that replace the published ones, by name.
    """

    def __init__(
        self,
        widths: Sequence[int],
        normalization: str,
        binary: bool,
        rounds: int,
        initializers: Callable[[Shape], dict[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width = widths[0]
        self.code_size = widths[-1]
        self.project = Projection(widths[0], normalization, rounds, dtype=self.dtype_policy, name="project")
        self.ladder = Ladder(
            widths[1:], normalization, "softmax", not binary, rounds, dtype=self.dtype_policy, name="ladder"
        )

    def build(self, planes_shape: Shape) -> None:
        channels, self.size = planes_shape[1], tuple(planes_shape[2:])
        area, shared = math.prod(self.size), (self.normalization, self.rounds)
        self.to_drawn = Projection(channels * area, *shared, dtype=self.dtype_policy, name="to_drawn")
        self.to_mask = Projection(area, *shared, dtype=self.dtype_policy, name="to_mask")
        given = self.initializers(planes_shape) if self.initializers else {}
        for layer in (self.project, self.to_drawn, self.to_mask):
            layer.dense.kernel_initializer = given.get(layer.name, layer.dense.kernel_initializer)
        self.project.build((None, (2 * channels + 2) * area))
        for layer in (self.ladder, self.to_drawn, self.to_mask):
            layer.build((None, self.width))
        self.bias = self.add_weight((self.width,), "zeros", name="bias")
        self.drawn_gain, self.drawn_bias, self.mask_gain = (
            self.add_weight(shape, given.get(name, published), name=name, autocast=False)
            for name, shape, published in (
                ("drawn_gain", (channels * area,), "ones"),
                ("drawn_bias", (channels * area,), "zeros"),
                ("mask_gain", (), "ones"),
            )
        )

    def call(self, group: Group, round_index: int = -1, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        mode, channels = {"round_index": round_index, "training": training}, group.drawn.shape[1]
        hidden = self.project(_flat(ops.concatenate(group[:4], axis=1)), **mode)
        outputs = self.ladder(ops.relu(hidden + ops.cast(self.bias, hidden.dtype)), **mode)
        drawn, mask = (ops.cast(x(outputs["reconstruction"], **mode), "float32") for x in (self.to_drawn, self.to_mask))
        drawn = ops.reshape(self.drawn_gain * drawn + self.drawn_bias, (-1, channels, *self.size))
        return drawn, ops.reshape(self.mask_gain * mask, (-1, 1, *self.size)), ops.cast(outputs["top"], "float32")


@stores_arguments
class WindowedMapping(Mapping):
    """A `Ladder` on a window about each group, so that it learns a bright object once for all places.

    A code ends with the window's centre, in half windows.
    """

    def __init__(self, widths: Sequence[int], normalization: str, side: int, rounds: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.code_size, policy = widths[0], widths[-1] + 2, self.dtype_policy
        self.project = NormalizedDense(widths[0], "elu", dtype=policy, name="project")
        self.ladder = Ladder(widths[1:], normalization, "tanh", True, rounds, dtype=policy, name="ladder")
        self.move = keras.layers.Dense(2, kernel_initializer="zeros", dtype="float32", name="move")

    def build(self, planes_shape: Shape) -> None:
        self.channels, self.size, area = planes_shape[1], tuple(planes_shape[2:]), self.side**2
        units = (self.channels + 1) * area
        self.out = keras.layers.Dense(units, kernel_initializer="zeros", dtype=self.dtype_policy, name="out")
        self.project.build((None, (3 * self.channels + 1) * area))
        for layer in (self.ladder, self.out, self.move):
            layer.build((None, self.width))

    def call(self, group: Group, round_index: int = -1, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        means, evidence = ops.sigmoid(group.drawn), group.mask * group.pixels
        seen = ops.stop_gradient(ops.concatenate([evidence, group.pixels, means, group.mask * group.ratio], axis=1))
        centres = ops.stop_gradient(windows.centre_of_mass(ops.mean(4 * evidence * means, axis=1, keepdims=True)))
        hidden = self.project(_flat(windows.crop(seen, centres, self.side)))
        outputs = self.ladder(hidden, round_index=round_index, training=training)
        centres += self.move(outputs["reconstruction"])[:, None]
        patches = ops.reshape(self.out(outputs["reconstruction"]), (-1, self.channels + 1, self.side, self.side))
        pasted = windows.paste(ops.cast(patches, "float32") - _OUTSIDE_LOGIT, centres, self.size) + _OUTSIDE_LOGIT
        code = ops.concatenate([ops.cast(outputs["top"], "float32"), 2 * centres[:, 0] / self.side], axis=-1)
        return pasted[:, :-1], pasted[:, -1:] + ops.mean(pasted[:, :-1], axis=1, keepdims=True), code


@stores_arguments
class TextureMapping(Mapping):
    """Fills the image with the learned textures that best match the pixels under a group's mask.

    The next mask is where that fits: a learned sum of local averages, and a dense layer's idea of the outline.
    """

    def __init__(self, width: int, textures: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.code_size = 2 * width
        self.project = Projection(width, "layer", dtype=self.dtype_policy, name="project")
        self.outline = NormalizedDense(width, "relu", dtype=self.dtype_policy, name="outline")

    def build(self, planes_shape: Shape) -> None:
        self.channels, self.size = planes_shape[1], tuple(planes_shape[2:])
        area, policy = math.prod(self.size), self.dtype_policy
        self.to_drawn = keras.layers.Dense(self.channels * area, dtype=policy, name="to_drawn")
        self.to_mask = keras.layers.Dense(area, kernel_initializer="zeros", dtype=policy, name="to_mask")
        self.project.build((None, self.channels * area))
        self.outline.build((None, area))
        for layer in (self.to_drawn, self.to_mask):
            layer.build((None, self.width))
        self.local_weights = self.add_weight((2, 1 + len(_RADII)), "zeros", name="local_weights", autocast=False)
        self.bank = self.add_weight((self.width, self.textures), "lecun_normal", name="bank")

    def call(self, group: Group, round_index: int = -1, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        seen = self.project(_flat(ops.stop_gradient(group.mask) * (group.pixels - 0.5)))
        texture = math.sqrt(self.width) * ops.matmul(ops.softmax(ops.matmul(seen, self.bank)), ops.transpose(self.bank))
        drawn = 0.5 + 0.25 * ops.reshape(ops.cast(self.to_drawn(texture), "float32"), (-1, self.channels, *self.size))
        misfit = ops.stop_gradient(ops.mean(ops.square(group.pixels - drawn), axis=1, keepdims=True))
        fit, mask = ([x, *(windows.blur(x, r) for r in _RADII)] for x in (-10 * misfit, ops.stop_gradient(group.mask)))
        weights = 2 * self.local_weights
        local = fit[1] + sum(weights[i, j] * x for i, maps in enumerate((fit, mask)) for j, x in enumerate(maps))
        outline = self.outline(_flat(ops.exp(fit[1]) * (0.25 + mask[1])))
        logits = local + ops.reshape(ops.cast(self.to_mask(outline), "float32"), (-1, 1, *self.size))
        return drawn, logits, ops.cast(ops.concatenate([texture, outline], axis=-1), "float32")


def _flat(planes: Tensor) -> Tensor:
    return ops.reshape(planes, (-1, math.prod(planes.shape[1:])))
