"""DINOv2, a vision transformer that was trained without labels, for images of any size and aspect."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_positive_integers
from objectwise.layers.masks import refuses_masks

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BRIGHTEST = 2  # Noise or sharpening may push a float pixel a little past 1.


def _cubic(distance: Tensor, a: float) -> Tensor:
    """Keys' cubic convolution kernel."""
    x = ops.abs(distance)
    return ops.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, ops.where(x < 2, a * (((x - 5) * x + 8) * x - 4), 0))


def _bicubic_matrix(source: int, target: Tensor, antialias: bool) -> Tensor:
    """Returns [target,source] weights that resize one axis as PyTorch does, which is how the weights were trained."""
    scale = source / ops.cast(target, "float32")
    centres = (ops.cast(ops.arange(target), "float32")[:, None] + 0.5) * scale - 0.5
    if antialias:
        weights = _cubic((ops.arange(source, dtype="float32") - centres) / ops.maximum(scale, 1.0), a=-0.5)
        return weights / ops.sum(weights, axis=1, keepdims=True)
    taps = ops.arange(-2, source + 2)  # Those outside repeat the edge.
    return ops.matmul(
        _cubic(ops.cast(taps, "float32") - centres, a=-0.75), ops.one_hot(ops.clip(taps, 0, source - 1), source)
    )


class _Block(keras.Layer):
    """A transformer block with layer scale. It also returns its keys, and the first token's attention."""

    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.heads = width, heads
        self.norm1, self.norm2 = (
            keras.layers.LayerNormalization(epsilon=1e-6, dtype=self.dtype_policy, name=name)
            for name in ("norm1", "norm2")
        )
        self.query, self.key, self.value, self.mix, self.fc2 = (
            keras.layers.Dense(width, dtype=self.dtype_policy, name=name)
            for name in ("query", "key", "value", "mix", "fc2")
        )
        self.fc1 = keras.layers.Dense(4 * width, activation="gelu", dtype=self.dtype_policy, name="fc1")

    def build(self, tokens_shape: Shape) -> None:
        for layer in (self.norm1, self.norm2, self.query, self.key, self.value, self.mix, self.fc1):
            layer.build(tokens_shape)
        self.fc2.build((None, None, 4 * self.width))
        self.scale1 = self.add_weight(shape=(self.width,), initializer="ones", name="scale1")
        self.scale2 = self.add_weight(shape=(self.width,), initializer="ones", name="scale2")

    def call(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch, head_size = ops.shape(tokens)[0], self.width // self.heads

        def by_head(x: Tensor) -> Tensor:
            return ops.transpose(ops.reshape(x, (batch, -1, self.heads, head_size)), (0, 2, 1, 3))  # [B,heads,N,d]

        normed = self.norm1(tokens)
        keys = self.key(normed)
        logits = ops.einsum("bhqd,bhkd->bhqk", by_head(self.query(normed) * head_size**-0.5), by_head(keys))
        attention = ops.softmax(logits)
        attended = ops.transpose(ops.matmul(attention, by_head(self.value(normed))), (0, 2, 1, 3))
        tokens = tokens + self.scale1 * self.mix(ops.reshape(attended, (batch, -1, self.width)))
        return tokens + self.scale2 * self.fc2(self.fc1(self.norm2(tokens))), keys, attention[:, :, 0]

    def load_published(self, weights: Mapping[str, Any], prefix: str) -> None:
        layers = {f"attention.attention.{layer.name}": layer for layer in (self.query, self.key, self.value)}
        layers |= {"attention.output.dense": self.mix, "mlp.fc1": self.fc1, "mlp.fc2": self.fc2}
        for name, layer in (layers | {"norm1": self.norm1, "norm2": self.norm2}).items():
            layer.set_weights([weights[f"{prefix}.{name}.weight"].T, weights[f"{prefix}.{name}.bias"]])
        self.scale1.assign(weights[f"{prefix}.layer_scale1.lambda1"])
        self.scale2.assign(weights[f"{prefix}.layer_scale2.lambda1"])


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class DinoV2(keras.Layer):
    """Describes each patch of an image by a vector. `objectwise.models.pretrained_dinov2` gives one with its weights.

    Args:
        width: D, the length of a patch's vector. The defaults are those of the small size.
        depth: the number of blocks.
        heads: attention heads, which must divide `width`.
        registers: extra tokens that belong to no patch.
        patch_size: the side of a patch, in pixels.
        table_size: the side of the table of positions, in patches. It is resized to each image.

    Call arguments:
        images: RGB or grey [B,H,W,3 or 1], as uint8 or as floats in [0,1]. A float image with a value above 2 is out of
            255. There are h = H // `patch_size` rows of patches and w columns; pixels beyond them are not read.

    Returns:
        `tokens` [B,1+registers+h*w,D] after the final norm, with the class token first; and of the last block, its
        output `features` [B,h,w,D], its `keys` [B,h,w,D] and the class token's `attention` [B,h,w,heads].
        `middle` [B,h,w,2D] joins the outputs after half and three quarters of the blocks.

    Example:
        >>> outputs = DinoV2(width=16, depth=1, heads=2)(keras.random.uniform((2, 28, 42, 3)))
        >>> tuple(outputs["features"].shape), tuple(outputs["tokens"].shape)
        ((2, 2, 3, 16), (2, 7, 16))

    Reference: Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision", 2023; Darcet et al.,
    "Vision Transformers Need Registers", 2024.
    """

    def __init__(
        self,
        width: int = 384,
        depth: int = 12,
        heads: int = 6,
        registers: int = 0,
        patch_size: int = 14,
        table_size: int = 37,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(width=width, depth=depth, heads=heads, patch_size=patch_size, table_size=table_size)
        if width % heads or registers < 0:
            raise ValueError(f"heads must divide width, and registers be 0 or more: got {heads}, {width}, {registers}.")
        policy = self.dtype_policy
        self.embedding = keras.layers.Conv2D(
            width, patch_size, patch_size, data_format="channels_last", dtype=policy, name="embedding"
        )
        self.blocks = [_Block(width, heads, dtype=policy, name=f"block_{index}") for index in range(depth)]
        self.norm = keras.layers.LayerNormalization(epsilon=1e-6, dtype=policy, name="norm")

    def build(self, images_shape: Shape) -> None:
        check_axes(self, images_shape, "batch", "height", "width", "channels")
        small = keras.initializers.TruncatedNormal(stddev=0.02)
        self.prefix = self.add_weight(shape=(1 + self.registers, self.width), initializer=small, name="prefix")
        self.positions = self.add_weight(
            shape=(self.table_size, self.table_size, self.width), initializer=small, name="positions"
        )
        self.embedding.build((None, None, None, 3))
        for layer in (*self.blocks, self.norm):
            layer.build((None, None, self.width))

    def call(self, images: Tensor) -> dict[str, Tensor]:
        self._check_size(images.shape)
        is_integer = keras.backend.is_int_dtype(images.dtype)
        images = ops.cast(images, self.compute_dtype)
        # The values tell the scale where the type cannot: a float `keras.Input` casts uint8 without dividing.
        out_of_255 = ops.logical_or(is_integer, ops.max(images, axis=(1, 2, 3), keepdims=True) > _BRIGHTEST)
        images = ops.where(out_of_255, images / 255, images)
        mean, deviation = (ops.convert_to_tensor(x, images.dtype) for x in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))
        patches = self.embedding((images - mean) / deviation)
        batch, rows, columns, _ = ops.shape(patches)
        patches = ops.reshape(patches + self._positions(rows, columns), (batch, rows * columns, self.width))
        tokens = ops.concatenate([ops.tile(self.prefix[None], (batch, 1, 1)), patches], axis=1)
        outputs = []
        for block in self.blocks:
            tokens, keys, attention = block(tokens)
            outputs.append(tokens)
        middle = ops.concatenate([outputs[max(self.depth * quarters // 4 - 1, 0)] for quarters in (2, 3)], axis=-1)

        def as_grid(x: Tensor) -> Tensor:
            return ops.reshape(x[:, 1 + self.registers :], (batch, rows, columns, x.shape[-1]))

        return {
            "tokens": self.norm(tokens),
            "features": as_grid(tokens),
            "keys": as_grid(keys),
            "middle": as_grid(middle),
            "attention": as_grid(ops.transpose(attention, (0, 2, 1))),
        }

    def _check_size(self, shape: Shape) -> None:
        if shape[3] not in (1, 3, None) or any(side is not None and side < self.patch_size for side in shape[1:3]):
            raise ValueError(
                f"{self.name} takes RGB or grey images of at least {self.patch_size} pixels a side, with the channels "
                f"last, not the shape {tuple(shape)}."
            )

    def _positions(self, rows: Tensor, columns: Tensor) -> Tensor:
        # The variants with registers were trained with an antialiased table.
        down, across = (_bicubic_matrix(self.table_size, size, self.registers > 0) for size in (rows, columns))
        table = ops.einsum("ry,yxd->rxd", down, ops.cast(self.positions, "float32"))
        return ops.cast(ops.einsum("cx,rxd->rcd", across, table), self.compute_dtype)

    def load_published(self, weights: Mapping[str, Any]) -> None:
        """Takes the arrays of a `model.safetensors` in the layout of Hugging Face's transformers."""
        if not self.built:
            self.build((None, None, None, 3))
        positions = weights["embeddings.position_embeddings"][0]
        registers = [weights["embeddings.register_tokens"][0]] if self.registers else []
        self.prefix.assign(ops.concatenate([weights["embeddings.cls_token"][0] + positions[:1], *registers]))
        self.positions.assign(positions[1:].reshape(self.positions.shape))
        kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{name}"] for name in ("weight", "bias"))
        self.embedding.set_weights([kernel.transpose(2, 3, 1, 0), bias])
        for index, block in enumerate(self.blocks):
            block.load_published(weights, f"encoder.layer.{index}")
        self.norm.set_weights([weights["layernorm.weight"], weights["layernorm.bias"]])

    def compute_output_spec(self, images: Tensor) -> dict[str, Tensor]:
        self._check_size(images.shape)
        batch = images.shape[0]
        rows, columns = (size and size // self.patch_size for size in images.shape[1:3])
        shapes = {
            "tokens": (batch, rows and columns and 1 + self.registers + rows * columns, self.width),
            "features": (batch, rows, columns, self.width),
            "keys": (batch, rows, columns, self.width),
            "middle": (batch, rows, columns, 2 * self.width),
            "attention": (batch, rows, columns, self.heads),
        }
        return {name: keras.KerasTensor(shape, self.compute_dtype) for name, shape in shapes.items()}
