"""Runs a model that takes one frame at a time over a whole clip."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function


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


def endpoints(model: Model) -> dict[str, Endpoint]:
    """Serves a model's `start` and `step`, for pixels and for files, and whole clips through them."""
    frame = tf.TensorSpec((None, *model.image_shape), tf.uint8)
    start = graph_function(model.start, input_signature=[frame])  # One graph each, for streams and for clips.
    state = tf.TensorSpec((None, *start.get_concrete_function().structured_outputs["state"].shape[1:]))
    step = graph_function(model.step, input_signature=[frame, state])
    blank = tf.zeros((1, *model.image_shape), tf.uint8)
    served = {
        "serving_default": Endpoint(
            lambda frames: whole_clip(start, step, frames),
            {"frames": tf.stack([blank, blank], axis=1)},
            {"frames": (None, None, *model.image_shape)},
        ),
        "start": Endpoint(start, {"frame": blank}),
        "step": Endpoint(step, {"frame": blank, "state": start(blank)["state"]}),
    }
    background_slot = getattr(model, "background_slot", None)
    return served | {
        f"{name}_from_bytes": serving.resizing_files(served[name], "frame", background_slot)
        for name in ("start", "step")
    }


def generative_endpoints(model: Model) -> dict[str, Endpoint]:
    """Adds `sample` and `imagine`, which are `start` and `step` with a seed in place of a frame."""
    served, seed = endpoints(model), {"seed": tf.zeros(1, tf.int32)}
    state = {"state": served["step"].example["state"]}
    return served | {"sample": Endpoint(model.sample, seed), "imagine": Endpoint(model.imagine, state | seed)}


def shaped_like(after: Any, before: Any) -> Any:
    """Gives a loop's next values the static shapes of its last, as `tf.while_loop` demands."""
    return tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), after, before)


def weights_read_once(model: Model) -> keras.StatelessScope:
    """A scope for a loop that is differentiated. Otherwise the loop keeps a copy of each kernel for every turn."""
    return keras.StatelessScope([(weight, tf.convert_to_tensor(weight)) for weight in model.trainable_weights])
