"""Lets each pixel follow its flow. Those that end together are one object."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks

_STEP = 1.45  # In pixels. It rounds to one of the eight neighbours.
_FAINTEST_FLOW = 0.15  # A flow below this takes a shorter step, or none.
_JOINING_ROUNDS = 3


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class FlowGrouping(keras.Layer):
    """Turns the fields of `FlowNetwork` into any number of objects. It is the grouping of Tally, and has no weights.

    Every pixel points a step along its flow, and then again and again to wherever its target points. So a path of n
    steps takes log n rounds, and the cost does not depend on the number of objects.

    Args:
        rounds: a path may have 2 to the power of this many steps, each to a neighbouring pixel.

    Call:
        fields: [B,H,W,3], the logit that a pixel is on an object, and its step down and across.

    Returns:
        Three maps [B,H,W]. `segmentation` has 0 for background, and each picture's objects numbered from 1. `scores`
        says how sure the fields are of each pixel's object, from 0 to 1. `middles` has row × W + column of the pixel
        where that object's paths end, and -1 for background: it names an object alike in all tiles of a picture.

    Example:
        >>> one = [(9.0, 0, step) for step in (1, 1, 0, -1, -1)]
        >>> FlowGrouping()(keras.ops.array([[[(-9.0, 0, 0), *one, *one]]]))["segmentation"].numpy().tolist()
        [[[0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2]]]
    """

    def __init__(self, rounds: int = 7, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        check_positive_integers(rounds=rounds)

    @property
    def reach(self) -> int:
        """No path goes further than this along an axis, with room for the patch in which it ends."""
        return 2**self.rounds + 16

    def build(self, input_shape: Shape) -> None:
        check_axes(self, input_shape, "batch", "height", "width", "fields")
        check_fixed(self, input_shape, "fields")
        if input_shape[-1] != 3:
            raise ValueError(f"FlowGrouping takes a logit and two steps for each pixel, not {input_shape[-1]} numbers.")

    def call(self, fields: Tensor) -> dict[str, Tensor]:
        fields = ops.cast(fields, "float32")
        batch, height, width, _ = ops.shape(fields)
        shape, size = (batch, height, width), batch * height * width
        logit, down, across = ops.unstack(fields, 3, axis=-1)
        inside = ops.reshape(logit > 0, (-1,))
        own = ops.arange(size, dtype="int32")
        ends = ops.where(inside, own + ops.reshape(_moves(down, across), (-1,)), own)
        for _ in range(self.rounds):
            ends = _at(ends, ends)
        # Pixels end in small circles and on short ridges. Each such patch takes the number of its last pixel.
        is_end = ops.logical_and(inside, ops.segment_sum(ops.cast(inside, "int32"), ends, size) > 0)
        names = ops.where(is_end, own, 0)
        for _ in range(_JOINING_ROUNDS):
            names = ops.where(is_end, ops.reshape(_highest_near(ops.reshape(names, shape)), (-1,)), 0)
            names = _at(names, names) * ops.cast(is_end, "int32")
        kept = ops.logical_and(inside, _at(is_end, ends))  # A path that leaves the objects belongs to none.
        names, weight = _at(names, ends), ops.cast(kept, "float32")
        sure = ops.reshape(sureness(fields), (-1,)) * weight
        area, total = (ops.segment_sum(values, names, size) for values in (weight, sure))
        numbers = ops.reshape(ops.cumsum(ops.reshape(ops.cast(area > 0, "int32"), (batch, -1)), axis=1), (-1,))
        return {
            "segmentation": ops.reshape(ops.where(kept, _at(numbers, names), 0), shape),
            "scores": ops.reshape(_at(total / ops.maximum(area, 1), names) * weight, shape),
            "middles": ops.reshape(ops.where(kept, names % (height * width), -1), shape),
        }

    def compute_output_spec(self, fields: Tensor) -> dict[str, keras.KerasTensor]:
        types = {"segmentation": "int32", "scores": "float32", "middles": "int32"}
        return {name: keras.KerasTensor(fields.shape[:3], dtype) for name, dtype in types.items()}


def sureness(fields: Tensor) -> Tensor:
    """Returns [...] from 0 to 1 for fields [...,3]. A network that doubts where the middle is takes a short step."""
    logit, down, across = ops.unstack(fields, 3, axis=-1)
    return ops.sigmoid(logit) * ops.minimum(ops.sqrt(down * down + across * across), 1)


def _at(values: Tensor, places: Tensor) -> Tensor:
    return ops.take(values, places, axis=0)


def _moves(down: Tensor, across: Tensor) -> Tensor:
    """Returns how far each pixel's step takes it in the flattened picture, which it may not leave."""
    _, height, width = ops.shape(down)
    rows, columns = ops.arange(height, dtype="int32")[:, None], ops.arange(width, dtype="int32")
    scale = _STEP / ops.maximum(ops.sqrt(down * down + across * across), _FAINTEST_FLOW)
    down, across = (ops.cast(ops.round(step * scale), "int32") for step in (down, across))
    down = ops.minimum(ops.maximum(down, -rows), height - 1 - rows)
    return down * width + ops.minimum(ops.maximum(across, -columns), width - 1 - columns)


def _highest_near(names: Tensor) -> Tensor:
    """The maximum over 7×7 pixels. Pooling takes no integers."""
    names = ops.pad(names, [[0, 0], [3, 3], [3, 3]])
    for shift in (1, 2, 3):
        names = ops.maximum(names[:, :-shift], names[:, shift:])
    for shift in (1, 2, 3):
        names = ops.maximum(names[:, :, :-shift], names[:, :, shift:])
    return names
