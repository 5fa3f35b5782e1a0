"""Where a constellation's pose comes from: the encoder, as published, or a search of ours."""

import abc

import keras
import tensorflow as tf

from objectwise.models.capsules.base import ObjectCapsules
from objectwise.models.capsules.ccae import placement
from objectwise.models.core.base import Tensors
from objectwise.models.core.components import Component

_FIT_SCALE = 10.0  # Brings the search's scores to about the size of the points' coordinates.
_UNPLACED_LOGIT = -30.0  # Switches off a vote that the search gave no point.


class Poser(Component):
    """Turns points into the objects' votes. `model` is the `Ccae` that it was given to."""

    def check(self, model: ObjectCapsules) -> None:
        """Raises a `ValueError` for settings that it cannot work with."""

    def build(self, model: ObjectCapsules) -> None:
        """Builds the model's encoder and decoder."""
        model.build_set_encoder(2)
        model.build_decoder(model.num_votes)

    @abc.abstractmethod
    def decode(self, model: ObjectCapsules, points: tf.Tensor, presence: tf.Tensor) -> Tensors:
        """Returns what `layers.ObjectDecoder` does, for points [B,M,2] within the unit disc."""


@keras.saving.register_keras_serializable("objectwise")
class EncoderPoser(Poser):
    """As published: each object's code holds its pose."""

    def decode(self, model: ObjectCapsules, points: tf.Tensor, presence: tf.Tensor) -> Tensors:
        return model.decoder(model.encoder(points, presence))


@keras.saving.register_keras_serializable("objectwise")
class SearchPoser(Poser):
    """Searches for where each object's learned shape fits. The encoder is told the fits, and gives all but the pose.

    Its memory grows with the cube of the number of points.
    """

    def check(self, model: ObjectCapsules) -> None:
        if model.decoder_kind == "direct" or model.num_votes < 3:
            raise ValueError("guided needs the decoder_kind capsules, and num_votes of at least 3.")

    def build(self, model: ObjectCapsules) -> None:
        model.build_set_encoder(2 + model.num_objects)
        model.build_decoder(model.num_votes)
        relations = model.decoder.relations.numpy()
        relations[:, :2, 4:] = (-0.06, 0), (0.06, 0)  # The two votes that are laid on a pair of points must lie apart.
        model.decoder.relations.assign(relations)

    def decode(self, model: ObjectCapsules, points: tf.Tensor, presence: tf.Tensor) -> Tensors:
        placed = placement.place(model.decoder.shapes(), points, presence)
        members = tf.concat([points, placed.fits / _FIT_SCALE], axis=-1)
        decoded = model.decoder(model.encoder(members, presence), placed.poses)
        return decoded | {"vote_logits": decoded["vote_logits"] + _UNPLACED_LOGIT * (1 - placed.found)}
