"""The spatial transformer and its inverse. Both are bilinear, and take what lies outside their input for 0."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks


@stores_arguments
class _Transformer(keras.Layer):
    def __init__(self, size: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        if len(size) != 2:
            raise ValueError(f"size must be a height and a width, not {size!r}.")
        check_positive_integers(height=size[0], width=size[1])
        self.size = tuple(size)

    def check_poses(self, shape: Shape) -> None:
        if tuple(shape[2:]) not in ((4,), (2, 3)):
            raise ValueError(
                f"{type(self).__name__} takes poses of a fixed size, [B,K,4] or [B,K,2,3], not shape {tuple(shape)}."
            )

    def compute_output_spec(self, inputs: Tensor, poses: Tensor) -> Tensor:
        return keras.KerasTensor((*poses.shape[:2], *self.size, inputs.shape[-1]), "float32")


@keras.saving.register_keras_serializable("objectwise")
@refuses_masks
class SpatialTransformer(_Transformer):
    """Cuts K glimpses out of each image. It is differentiable in both inputs.

    A pose is a box (x, y, width, height, in pixels from 0), which costs two small matrix products; or an affine matrix
    [2,3] from the glimpse's (x, y, 1) to the image's (x, y), where both run from -1 to 1 between the outer edges.

    Args:
        size: the glimpse's height and width.

    Call shapes: images [B,H,W,C] and poses [B,K,4] or [B,K,2,3] in; float32 [B,K,height,width,C] out.

    Example:
        >>> boxes = keras.ops.convert_to_tensor([[[2.0, 3, 10, 8]]])
        >>> tuple(SpatialTransformer((4, 5))(keras.ops.ones((1, 20, 30, 1)), boxes).shape)
        (1, 1, 4, 5, 1)

    Reference: Jaderberg, Simonyan, Zisserman and Kavukcuoglu, "Spatial Transformer Networks", 2015.
    """

    def build(self, images_shape: Shape, poses_shape: Shape) -> None:
        check_axes(self, images_shape, "batch", "height", "width", "channels")
        check_fixed(self, images_shape, "channels")
        self.check_poses(poses_shape)

    def call(self, images: Tensor, poses: Tensor) -> Tensor:
        images, poses = ops.cast(images, "float32"), ops.cast(poses, "float32")
        if len(poses.shape) == 3:
            return read_boxes(images[:, None], poses, self.size)
        (batch, height, width, channels), found = ops.shape(images), 0.0
        rows, columns = _pixel_places(poses, unit_points(self.size), (height, width))
        flat, first = ops.reshape(images, (-1, channels)), ops.arange(batch)[:, None, None] * height
        for row, by_row in _neighbours(rows, height):
            for column, by_column in _neighbours(columns, width):
                found += (by_row * by_column)[..., None] * ops.take(flat, (first + row) * width + column, axis=0)
        return ops.reshape(found, (*ops.shape(poses)[:2], *self.size, channels))


@keras.saving.register_keras_serializable("objectwise")
@refuses_masks
class InverseSpatialTransformer(_Transformer):
    """Puts each small glimpse back on a black image of its own, where `SpatialTransformer` would read it.

    Args:
        size: the image's height and width.

    Call shapes: glimpses [B,K,h,w,C] and poses [B,K,4] or [B,K,2,3] in; float32 [B,K,height,width,C] out.

    Example:
        >>> boxes = keras.ops.convert_to_tensor([[[2.0, 3, 10, 8]]])
        >>> tuple(InverseSpatialTransformer((20, 30))(keras.ops.ones((1, 1, 4, 5, 1)), boxes).shape)
        (1, 1, 20, 30, 1)

    Reference: see `SpatialTransformer`.
    """

    def build(self, glimpses_shape: Shape, poses_shape: Shape) -> None:
        check_axes(self, glimpses_shape, "batch", "objects", "height", "width", "channels")
        check_fixed(self, glimpses_shape, "channels")
        self.check_poses(poses_shape)

    def call(self, glimpses: Tensor, poses: Tensor) -> Tensor:
        glimpses, poses = ops.cast(glimpses, "float32"), ops.cast(poses, "float32")
        if len(poses.shape) == 3:
            return write_boxes(glimpses, poses, self.size)
        drawn = write_points(ops.moveaxis(glimpses, -1, 2), poses, unit_points(self.size))
        return ops.reshape(ops.moveaxis(drawn, 2, -1), (*ops.shape(poses)[:2], *self.size, glimpses.shape[-1]))


def read_boxes(images: Tensor, boxes: Tensor, size: Sequence[int]) -> Tensor:
    """Returns [...,height,width,C] from images [...,H,W,C] and boxes [...,4], whose first axes broadcast."""
    places = (
        boxes[..., axis, None] + (ops.arange(count, dtype="float32") + 0.5) * boxes[..., 2 + axis, None] / count - 0.5
        for axis, count in zip((1, 0), size, strict=True)
    )
    return _resampled(images, *places)


def write_boxes(glimpses: Tensor, boxes: Tensor, size: Sequence[int]) -> Tensor:
    sides = (ops.cast(side, "float32") for side in ops.shape(glimpses)[-3:-1])
    places = (
        (ops.arange(count, dtype="float32") + 0.5 - boxes[..., axis, None]) * own / boxes[..., 2 + axis, None] - 0.5
        for axis, count, own in zip((1, 0), size, sides, strict=True)
    )
    return _resampled(glimpses, *places)


def _resampled(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    by_row, by_column = (
        windows.bilinear_weights(x, n) for x, n in zip((rows, columns), ops.shape(images)[-3:-1], strict=True)
    )
    planes = ops.unstack(images, images.shape[-1], axis=-1)
    return ops.stack([ops.matmul(ops.matmul(by_row, x), ops.swapaxes(by_column, -1, -2)) for x in planes], axis=-1)


def unit_points(size: Sequence[int]) -> Tensor:
    """Returns the (x, y) of every pixel's centre, in reading order: [1,height*width,2]."""
    across, down = ops.meshgrid(*(2 * windows.from_middle(count) / count for count in size[::-1]))
    return ops.reshape(ops.stack([across, down], axis=-1), (1, -1, 2))


def write_points(planes: Tensor, poses: Tensor, points: Tensor) -> Tensor:
    """Returns what glimpses [B,K,C,h,w] with affine poses [B,K,2,3] show at an image's `points` [B,P,2]: [B,K,C,P].

    Its cost grows with the glimpse, but for a small one it is far below that of a gather's gradient on a CPU.
    """
    (a, b, x), (c, d, y) = (ops.unstack(row, 3, axis=-1) for row in ops.unstack(poses, 2, axis=-2))
    inverse = ops.stack([ops.stack([d, -b, b * y - d * x], -1), ops.stack([-c, a, c * x - a * y], -1)], axis=-2)
    determinant, (channels, height, width) = (a * d - b * c)[..., None, None], ops.shape(planes)[2:]
    inverse /= ops.where(ops.abs(determinant) < 1e-6, 1e-6, determinant)
    rows, columns = _pixel_places(inverse, points, (height, width))
    by_row, by_column = (
        windows.bilinear_weight(places[:, :, None], ops.arange(count, dtype="float32")[:, None])
        for places, count in ((rows, height), (columns, width))
    )
    lines = ops.matmul(ops.reshape(planes, (*ops.shape(planes)[:2], channels * height, width)), by_column)
    return ops.stack([ops.sum(by_row * part, axis=2) for part in ops.split(lines, channels, axis=2)], axis=2)


def _pixel_places(matrices: Tensor, points: Tensor, size: Sequence[int]) -> list[Tensor]:
    """Returns the rows and the columns [B,K,P] to which matrices [B,K,2,3] take points [B,P,2]."""
    x, y = points[:, None, :, 0], points[:, None, :, 1]
    lines = zip((matrices[..., 1, :], matrices[..., 0, :]), (ops.cast(side, "float32") for side in size), strict=True)
    return [((m[..., :1] * x + m[..., 1:2] * y + m[..., 2:] + 1) * side - 1) / 2 for m, side in lines]


def _neighbours(places: Tensor, length: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the index and the weight of the pixel before each place, and of the one after it."""
    below = ops.stop_gradient(ops.floor(places))
    for pixel in (below, below + 1):
        inside = ops.clip(pixel, 0, ops.cast(length - 1, "float32"))
        yield ops.cast(inside, "int32"), ops.where(inside == pixel, windows.bilinear_weight(places, pixel), 0)
