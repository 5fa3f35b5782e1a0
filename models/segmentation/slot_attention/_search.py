"""Searches for the number of slots that explains an image best, from coarse steps to fine ones."""

import math
from collections.abc import Callable

import tensorflow as tf

from objectwise.models.core.noise import Noise, fixed_noise
from objectwise.models.segmentation.shared import runs

WIDTH = 5  # The numbers that are tried at once.
_JUDGED_EVERY, _FEWEST_JUDGED = 8, 640  # Runs are compared on one pixel in so many, but on at least so many.


def judged_pixels(stands_out: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a fixed sample of the pixels [B,P], as indices [B,Q], and how many pixels each stands for [B,Q].

    Runs differ on the objects, so up to seven eighths of the sample go to the pixels that stand out.
    """
    total = stands_out.shape[1]
    size = min(total, max(_FEWEST_JUDGED, total // _JUDGED_EVERY))
    flags = tf.cast(stands_out, tf.int32)
    outstanding = tf.reduce_sum(flags, axis=1, keepdims=True)
    taken = tf.minimum(outstanding, tf.maximum(7 * size // 8, size - (total - outstanding)))
    # With those pixels first, each of the two kinds is a stretch, which is sampled evenly.
    order, place = tf.argsort(flags, direction="DESCENDING", stable=True), tf.range(size)
    is_first = place < taken
    length, share = (tf.where(is_first, part, whole - part) for part, whole in ((outstanding, total), (taken, size)))
    gap = tf.cast(length / share, tf.float32)
    within = tf.cast(tf.where(is_first, place, place - taken), tf.float32)
    jitter = fixed_noise(Noise("uniform", (size,)), 1)
    ranks = tf.cast(within * gap + jitter * (gap - 1) + 0.5, tf.int32) + tf.where(is_first, 0, outstanding)
    return tf.gather(order, tf.minimum(ranks, total - 1), batch_dims=1), gap


def strides(fewest: int, most: int) -> list[int]:
    """Returns the gap between the numbers of each round. The first spans them all, and the last leaves none out."""
    found = [math.ceil((most - fewest) / (WIDTH - 1))]
    while found[-1] > 1:
        found.append(math.ceil(found[-1] / 3))
    return found


def best_candidate(
    attempt: Callable[[tf.Tensor, tf.Tensor], runs.Run], fewest: int, most: int, restarts: int, batch_size: tf.Tensor
) -> runs.Run:
    """Returns each example's best run, whose `found` has its `count` of slots. Each round centres on the best so far.

    Args:
        attempt: takes numbers of slots [B,C] and a restart's index. It returns scores [B,C], and a dictionary of
            tensors [B,C,...].
        fewest, most: the range of numbers.
        restarts: runs for each number that is tried.
        batch_size: B.
    """
    gaps, width = strides(fewest, most), min(WIDTH, most - fewest + 1)

    def run(counts: tf.Tensor, restart: tf.Tensor) -> runs.Run:
        scores, found = attempt(counts, restart)
        beaten = runs.beats(tf.reduce_max(scores, axis=1, keepdims=True), scores)
        chosen = tf.reduce_min(tf.where(beaten, width - 1, tf.range(width)), axis=1)  # The fewest slots win a tie.
        each = runs.Run(scores, found | {"count": counts})
        return tf.nest.map_structure(lambda values: tf.gather(values, chosen, batch_dims=1), each)

    def given(index: tf.Tensor, best: runs.Run | None) -> tuple[tf.Tensor, tf.Tensor]:
        gap, lowest = tf.gather(gaps, index // restarts), tf.fill((batch_size,), fewest)
        if best:
            lowest = tf.where(index < restarts, lowest, best.found["count"] - gap * (width // 2))
        return tf.clip_by_value(lowest[:, None] + gap * tf.range(width), fewest, most), index % restarts

    return runs.best_of(run, len(gaps) * restarts, given)
