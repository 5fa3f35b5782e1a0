"""Runs a model on arrays as a graph, which is traced once for any batch size."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from objectwise.models.core.base import graph_function


def run_traced(function: Callable[..., Any], *batches: np.ndarray) -> Any:
    """Returns the function's outputs as arrays. Give a model or its method: a new lambda would be traced anew."""
    specs = tuple(tf.TensorSpec((None, *batch.shape[1:]), batch.dtype) for batch in batches)
    return tf.nest.map_structure(lambda value: value.numpy(), _traced(function, specs)(*batches))


@functools.lru_cache(maxsize=4)  # Training looks at one model many times, and tracing takes seconds.
def _traced(function: Callable[..., Any], specs: tuple[tf.TensorSpec, ...]) -> Callable[..., Any]:
    return graph_function(function, input_signature=specs)
