"""A small network in which each cell of a moving object votes for that object's box."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.apps.default.fixed_camera._lessons import STRIDE
from objectwise.data.example import Example, Rng
from objectwise.metrics.boxes import pairwise_iou
from objectwise.models.core.base import graph_function
from objectwise.runner.config import Config
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.training.optimizers import build_optimizer

_BATCH, _USES = 8, 3  # Lessons in a step, and how often each is used.
_USUAL_SIDE = 12.0  # Pixels from a cell to its box's edge.
_ALLIED, _SAME = 0.6, 0.5  # IoUs of two votes.
_FULL = 0.4  # The share of its box that an object in full view covers.
_LEAST_SCORE, _MOST_VOTERS = 0.35, 2000


class Found(NamedTuple):
    boxes: np.ndarray  # [N,4]: x, y, width and height
    scores: np.ndarray
    owners: np.ndarray  # For each cell, the number of its object from 1, or 0.
    inside: np.ndarray  # Logits, at half the frame's size.


class Detector:
    """Takes a frame and its ground, uint8 [H,W,3] with sides that are multiples of 8."""

    def __init__(self) -> None:
        seeds = iter(range(100))

        def convolved(maps: keras.KerasTensor, width: int, stride: int = 1, gap: int = 1, size: int = 3) -> tf.Tensor:
            start = keras.initializers.GlorotUniform(next(seeds))
            options = {"padding": "same", "dilation_rate": gap, "kernel_initializer": start, "dtype": "float32"}
            return keras.layers.Conv2D(width, size, stride, activation="relu", **options)(maps)

        inputs = keras.Input((None, None, 6))
        middle = convolved(convolved(convolved(inputs, 16, stride=2), 32, stride=2), 32)
        coarse = convolved(middle, 48, stride=2)
        for gap in (1, 2, 3):
            coarse += convolved(coarse, 48, gap=gap)
        raised = keras.layers.UpSampling2D(dtype="float32")(convolved(coarse, 32, size=1))
        last = convolved(convolved(middle + raised, 32), 32)
        self.network = keras.Model(inputs, keras.layers.Conv2D(9, 1, kernel_initializer="zeros", dtype="float32")(last))
        self._votes = graph_function(
            self._forward, input_signature=[tf.TensorSpec((None, None, None, 3), tf.uint8)] * 2
        )

    def _forward(self, frames: tf.Tensor, grounds: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the logits of being `inside`, and each cell's `sides` and the logit of their IoU."""
        frames, grounds = (tf.cast(x, tf.float32) for x in (frames, grounds))
        outputs = self.network(tf.concat([frames / 96 - 1, tf.tanh(tf.abs(frames - grounds) / 48) * 2], axis=-1))
        inside, sides = tf.nn.depth_to_space(outputs[..., :4], 2)[..., 0], outputs[..., 4:8]
        return inside - 2, _USUAL_SIDE * tf.exp(tf.clip_by_value(sides, -4, 4)), outputs[..., 8]

    def learn(self, draw: Callable[[Rng], Example], steps: int) -> None:
        schedule = Config(steps=steps, optimizer="muon", learning_rate=8e-3, warmup_steps=min(20, steps))
        optimizer, weights = build_optimizer(schedule), self.network.trainable_weights
        optimizer.build(weights)

        @graph_function
        def step(batch: dict[str, tf.Tensor]) -> None:
            with tf.GradientTape() as tape:
                loss = _loss(batch, *self._forward(batch["frame"], batch["ground"]))
            optimizer.apply(tape.gradient(loss, weights), weights)

        rng, recent = np.random.default_rng(0), list[Example]()
        for _ in progress_bar(range(steps), desc="learning this camera", unit=" steps", delay=2, leave=False):
            recent = [*recent[-600:], *(draw(rng) for _ in range(-(-_BATCH // _USES)))]
            chosen = [recent[index] for index in rng.integers(len(recent), size=_BATCH)]
            step({key: np.stack([one[key] for one in chosen]) for key in chosen[0]})

    def __call__(self, frame: np.ndarray, ground: np.ndarray) -> Found:
        inside, sides, quality = (x.numpy()[0] for x in self._votes(frame[None], ground[None]))
        return elected(inside, sides, quality)


def _loss(batch: dict[str, tf.Tensor], inside: tf.Tensor, sides: tf.Tensor, quality: tf.Tensor) -> tf.Tensor:
    def area(sides: tf.Tensor) -> tf.Tensor:
        return (sides[..., 0] + sides[..., 2]) * (sides[..., 1] + sides[..., 3])

    true_area, shared = area(batch["sides"]), area(tf.minimum(sides, batch["sides"]))
    iou, weights = shared / (area(sides) + true_area - shared), tf.math.divide_no_nan(1.0, tf.sqrt(true_area))
    of_boxes = tf.nn.sigmoid_cross_entropy_with_logits(tf.stop_gradient(iou), quality) - tf.math.log(iou + 0.01)
    of_pixels = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(batch["inside"], tf.float32), inside)
    return tf.reduce_sum(of_boxes * weights) / (tf.reduce_sum(weights) + 1e-3) + 5 * tf.reduce_mean(of_pixels)


def elected(inside: np.ndarray, sides: np.ndarray, quality: np.ndarray) -> Found:
    """A box scores by how much of it votes for it, and how sure those votes are. A cell supports one box at most."""
    is_inside = inside > 0
    cover = is_inside.reshape(len(sides), 2, -1, 2).mean(axis=(1, 3))
    rows, columns = np.nonzero(cover)
    every = -(-len(rows) // _MOST_VOTERS) or 1
    own = sides[rows, columns]
    votes = np.column_stack([STRIDE * (np.column_stack([columns, rows]) + 0.5) - own[:, :2], own[:, :2] + own[:, 2:]])
    voters, shares = votes[::every], cover[rows, columns][::every] * every * STRIDE**2
    sure = 1 / (1 + np.exp(-quality[rows, columns][::every]))
    iou, is_free = pairwise_iou(voters, voters), np.ones(len(voters), bool)
    boxes, scores = [], []
    for index in np.argsort(-sure * ((iou > _ALLIED) @ (shares * sure)) / voters[:, 2:].prod(axis=1), kind="stable"):
        if is_free[index]:
            weights = shares * sure**2 * (is_free & (iou[index] > _ALLIED))
            box = weights @ voters / weights.sum()
            support = min(shares[weights > 0].sum() / (_FULL * box[2] * box[3]), 1)
            is_free &= iou[index] < _SAME
            if (score := support * np.average(sure, weights=weights)) > _LEAST_SCORE:
                boxes.append(box)
                scores.append(score)
    found, owners = np.reshape(boxes, (-1, 4)), np.zeros(cover.shape, np.int32)
    if boxes:
        fits = pairwise_iou(votes, found)
        owners[rows, columns] = (fits.argmax(axis=1) + 1) * (fits.max(axis=1) > 0.15)
    return Found(found, np.array(scores), owners, inside)
