"""Runs a model on arrays as a graph, which is traced once for any batch size or any size of picture."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from objectwise.data.example import Example
from objectwise.models.core.base import Tensors, graph_function

_MOST_COPIED = 50_000_000


def run_traced(function: Callable[..., Any], *batches: np.ndarray) -> Any:
    """Returns the function's outputs as arrays. Give a model or its method: a new lambda would be traced anew."""
    specs = tuple(tf.TensorSpec((None, *batch.shape[1:]), batch.dtype) for batch in batches)
    return tf.nest.map_structure(lambda value: value.numpy(), _traced(function, specs)(*batches))


@functools.lru_cache(maxsize=4)  # Training looks at one model many times, and tracing takes seconds.
def _traced(function: Callable[..., Any], specs: tuple[tf.TensorSpec, ...]) -> Callable[..., Any]:
    return graph_function(function, input_signature=specs)


def _array(tensor: tf.Tensor) -> np.ndarray:
    """A very large one is not copied, and so is read-only."""
    return np.asarray(memoryview(tensor)) if tensor.shape.num_elements() > _MOST_COPIED else tensor.numpy()


class AnySize:
    """Calls a function of batches on one example's arrays. It is traced once for all heights and widths."""

    def __init__(self, function: Callable[..., Tensors]) -> None:
        self._function, self._graphs = graph_function(function), dict[Any, Any]()

    def __call__(self, **arrays: np.ndarray) -> Example:
        specs = {key: tf.TensorSpec((1, None, *self._rest(key, x)), x.dtype) for key, x in arrays.items()}
        if (key := tuple(specs.items())) not in self._graphs:
            self._graphs[key] = self._function.get_concrete_function(**specs)
        outputs = self._graphs[key](**{key: tf.constant(x[None]) for key, x in arrays.items()})
        return {key: _array(value)[0] for key, value in outputs.items()}

    @staticmethod
    def _rest(key: str, array: np.ndarray) -> tuple[int | None, ...]:
        return array.shape[1:] if key == "state" else (None, *array.shape[2:])


@functools.lru_cache(maxsize=4)  # Tracing takes seconds.
def any_size(method: Callable[..., Tensors]) -> AnySize:
    return AnySize(method)
