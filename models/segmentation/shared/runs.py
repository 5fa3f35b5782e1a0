"""Choosing among runs of inference, in memory that does not grow with their number."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.models.core.base import graph_function
from objectwise.models.core.noise import Noise, draw_noise, fixed_noise

_MOST_STORED_NUMBERS = 2**22  # Of starting noise, in a graph.


class Run(NamedTuple):
    score: tf.Tensor  # [B]
    found: Any  # Nested tensors [B,...].


def starts(noise: Noise, count: int) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a function from a restart's index to its noise, which is the same at every call and for any `count`.

    The first are `fixed_noise`. Those that would take more than 16 MB are drawn when they are needed.
    """
    stored = min(count, max(_MOST_STORED_NUMBERS // tf.TensorShape(noise.shape).num_elements(), 1))
    table = tf.constant(fixed_noise(noise, stored))

    def start(index: tf.Tensor) -> tf.Tensor:
        if stored == count:
            return tf.gather(table, index)
        drawn = draw_noise({"start": noise}, 1, tf.stack([index, 0]))["start"][0]
        return tf.where(index < stored, tf.gather(table, tf.minimum(index, stored - 1)), drawn)

    return start


def beats(score: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """Runs that found the same objects tie. Rounding, which varies with the batch, must not choose between them."""
    return score > other + 0.01 + 1e-5 * tf.abs(other)


def best_of(run: Callable[..., Run], count: int, given: Callable[[tf.Tensor, Run | None], tuple[Any, ...]]) -> Run:
    """Makes `count` runs, one at a time, and returns each example's best. The earlier wins a tie.

    `given` returns a run's arguments, from its index and the best so far.
    """

    def keep_better(index: tf.Tensor, best: Run) -> tuple[tf.Tensor, Run]:
        new = run(*given(index, best))
        better = beats(new.score, best.score)
        return index + 1, tf.nest.map_structure(lambda a, b: _where_rows(better, a, b), new, best)

    if not tf.executing_eagerly():  # Traced once, although it is called before the loop and in it.
        run = graph_function(run)
    best = run(*given(tf.constant(0), None))
    if count > 1:
        loop = {"maximum_iterations": count - 1, "parallel_iterations": 1}
        _, best = tf.while_loop(lambda index, _: index < count, keep_better, (tf.constant(1), best), **loop)
    return best


def _where_rows(condition: tf.Tensor, chosen: tf.Tensor, otherwise: tf.Tensor) -> tf.Tensor:
    rows = tf.where(tf.reshape(condition, (-1, *[1] * (chosen.shape.rank - 1))), chosen, otherwise)
    return tf.ensure_shape(rows, otherwise.shape)
