"""Varies the pictures that the network learns from, and scores its fields against their targets."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from objectwise.data import labels
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.instances.levels import levels_of, standardised
from objectwise.models.instances.targets import UNIT, targets_of

NOISE = {"turns": Noise("uniform", (3,)), "light": Noise("normal", (2,))}
_STEP_WEIGHT = 2.0


def losses(network: Callable[[tf.Tensor], tf.Tensor], batch: Tensors, noise: Tensors) -> Tensors:
    image = batch["image"]
    levels = batch["levels"] if "levels" in batch else levels_of(image)
    targets = batch["targets"] if "targets" in batch else _targets(batch["label"])
    # The network sees parts of pictures, whose levels are those of the whole.
    spread = levels[:, 3:] * tf.exp(0.4 * noise["light"][:, :1])
    levels = tf.concat([levels[:, :3] + 0.3 * levels[:, 3:] * noise["light"][:, 1:], spread], axis=-1)
    pictures, targets = _turned(standardised(image, levels), tf.cast(targets, tf.float32) / UNIT, noise["turns"] < 0.5)
    fields = tf.cast(network(pictures), tf.float32)
    inside, steps, weight = targets[..., 0], targets[..., 1:3], targets[..., 3]
    mask = tf.reduce_mean(weight * tf.nn.sigmoid_cross_entropy_with_logits(inside, fields[..., 0]), axis=(1, 2))
    flow = tf.reduce_mean(weight * inside * tf.reduce_sum((fields[..., 1:] - steps) ** 2, axis=-1), axis=(1, 2))
    return {"loss": mask + _STEP_WEIGHT * flow, "mask_loss": mask, "flow_loss": flow}


def _targets(label: tf.Tensor) -> tf.Tensor:
    def of_batch(batch: np.ndarray) -> np.ndarray:
        return np.stack([targets_of(labels.widened(one)) for one in batch])

    return tf.ensure_shape(tf.numpy_function(of_batch, [label], tf.int8, stateful=False), (*label.shape, 4))


def _turned(pictures: tf.Tensor, targets: tf.Tensor, chosen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Mirrors each example in the ways that are `chosen` [B,3]. The third, across the diagonal, needs a square."""
    both, chosen = tf.concat([targets, pictures], axis=-1), chosen[:, None, None]
    for axis in (1, 2):
        mirrored = tf.reverse(both, [axis]) * (1 - 2 * tf.one_hot(axis, 7))
        both = tf.where(chosen[..., axis - 1 : axis], mirrored, both)
    if both.shape[1] is not None and both.shape[1] == both.shape[2]:
        across = tf.transpose(both, (0, 2, 1, 3))
        across = tf.concat([across[..., :1], across[..., 2:3], across[..., 1:2], across[..., 3:]], axis=-1)
        both = tf.where(chosen[..., 2:], across, both)
    return both[..., 4:], both[..., :4]
