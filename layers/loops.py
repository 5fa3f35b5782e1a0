"""A loop whose graph does not grow with its count."""

from collections.abc import Callable
from typing import Any, TypeVar

import keras
from keras import ops, tree

from objectwise.layers.common import Tensor

Carry = TypeVar("Carry")
MOST_UNROLLED = 6  # A short loop runs faster unrolled. A long one would take minutes to compile.


def scan(
    step: Callable[[Any, Carry], tuple[Carry, Any]], carry: Carry, count: int, unrolled: int = 1
) -> tuple[Carry, Any]:
    """Calls `step(index, carry)`, which returns the next carry and outputs [B,...], at least once.

    Returns the last carry and the outputs [B,count,...]. Both may be nested. `index` is an `int` in the first
    `unrolled` steps, which settle the shapes, and may be a tensor later. Unlike `keras.ops.scan`, this has gradients
    under TensorFlow's XLA.
    """
    short = count <= max(unrolled, MOST_UNROLLED) or keras.backend.backend() != "tensorflow"
    found = []
    for index in range(count if short else unrolled):
        carry, outputs = step(index, carry)
        found.append(outputs)
    stacks = tree.map_structure(lambda *rows: ops.stack(rows, axis=1), *found)
    if short:
        return carry, stacks

    def advance(index: Tensor, before: Carry, stacks: Any) -> tuple[Any, ...]:
        def written(stack: Tensor, row: Tensor) -> Tensor:
            here = ops.reshape(ops.arange(count) == index, (count, *[1] * (len(row.shape) - 1)))
            return ops.where(here, row[:, None], stack)

        after, outputs = step(index, before)
        values = after, tree.map_structure(written, stacks, outputs)
        return index + 1, *tree.map_structure(_shaped_like, values, (before, stacks))

    def padded(stack: Tensor) -> Tensor:
        return ops.concatenate([stack, ops.repeat(ops.zeros_like(stack[:, :1]), count - unrolled, axis=1)], axis=1)

    start = tree.map_structure(ops.convert_to_tensor, (unrolled, carry, tree.map_structure(padded, stacks)))
    return ops.while_loop(lambda index, *_: index < count, advance, start, maximum_iterations=count - unrolled)[1:]


def repeat(step: Callable[[Any, Carry], Carry], carry: Carry, count: int) -> Carry:
    """`scan` for a step that returns only its carry. The count may be 0."""
    return scan(lambda index, before: (step(index, before), ()), carry, count)[0] if count else carry


def _shaped_like(new: Tensor, old: Tensor) -> Tensor:
    new = ops.convert_to_tensor(new)
    new.set_shape(old.shape)
    return new
