"""Runs a model that takes one frame at a time over a whole clip."""

from collections.abc import Callable

import tensorflow as tf

from objectwise.models.base import Tensors


def whole_clip(start: Callable[..., Tensors], step: Callable[..., Tensors], frames: tf.Tensor) -> Tensors:
    """Returns all outputs but `state`, with T after B."""
    first, count = dict(start(frames[:, 0])), frames.shape[1] or tf.shape(frames)[1]
    first_state = first.pop("state")

    def advance(index: tf.Tensor, state: tf.Tensor, found: dict[str, tf.TensorArray]) -> tuple[object, ...]:
        outputs = step(frames[:, index], state)
        written = {key: array.write(index, outputs[key]) for key, array in found.items()}
        return index + 1, tf.ensure_shape(outputs["state"], state.shape), written

    arrays = {key: tf.TensorArray(x.dtype, count, element_shape=x.shape).write(0, x) for key, x in first.items()}
    loop = {"maximum_iterations": count, "parallel_iterations": 1}
    *_, arrays = tf.while_loop(lambda index, *_: index < count, advance, (tf.constant(1), first_state, arrays), **loop)
    return {key: tf.experimental.numpy.swapaxes(array.stack(), 0, 1) for key, array in arrays.items()}
