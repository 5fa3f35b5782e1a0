"""How Tagger's groups start. The first way is the published one, and the others are ours."""

import abc
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers import windows
from objectwise.models.core.components import Component
from objectwise.models.core.noise import Noise
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.shared import starts


class FirstMasks(Component):
    """`model` is the `Tagger` that it was given to."""

    scale_per_round = False  # Whether each round learns its own standard deviation of the pixels.

    def noise(self, model: SegmentationModel) -> Noise:
        """Returns what `logits` needs for one image."""
        return Noise("uniform", (model.num_groups,))

    @abc.abstractmethod
    def logits(self, model: SegmentationModel, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns those of the first masks [B,G,P], for pixels [B,P,C]."""

    def joined(self, model: SegmentationModel, rounds_done: Any) -> tf.Tensor | None:
        """Returns which groups [1,G] may have pixels by now, or None for all."""
        return None


@keras.saving.register_keras_serializable("objectwise")
class RandomMasks(FirstMasks):
    """Every pixel is shared at random."""

    def noise(self, model: SegmentationModel) -> Noise:
        return Noise("normal", (model.num_groups, model.pixels_shape[0]))

    def logits(self, model: SegmentationModel, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return noise


@keras.saving.register_keras_serializable("objectwise")
class SpotMasks(FirstMasks):
    """Each group starts as a spot on bright pixels, far from the others."""

    def logits(self, model: SegmentationModel, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        brightness = windows.blur(tf.reshape(tf.reduce_max(pixels, axis=-1), (-1, *model.size)), 1.0)
        return starts.spots(starts.bright_places(brightness, noise), model.image_shape, model.window / 4)


@keras.saving.register_keras_serializable("objectwise")
class StaggeredMasks(FirstMasks):
    """Group 0 has everything, and one more group joins in each round."""

    scale_per_round = True  # The first rounds leave much unexplained.

    def logits(self, model: SegmentationModel, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(noise[..., None] * pixels[:, None, :, 0])

    def joined(self, model: SegmentationModel, rounds_done: Any) -> tf.Tensor:
        return tf.range(model.num_groups)[None] <= rounds_done


BY_NAME = {"random": RandomMasks(), "spots": SpotMasks(), "staggered": StaggeredMasks()}
