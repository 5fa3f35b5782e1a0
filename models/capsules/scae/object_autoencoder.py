"""The object capsule autoencoder: the upper half of a stacked capsule autoencoder."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules import poses
from objectwise.layers.common import Mlp, Shape, check_choice
from objectwise.models.capsules.base import LOG_STRAY, ExplainedParts, ObjectCapsules
from objectwise.models.core.base import Endpoint, Tensors


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class ObjectAutoencoder(ObjectCapsules):
    """Explains the poses of M parts by a few objects. Part m is always of the same kind, and has a vote from each.

    It takes what `PartAutoencoder` returns: `part_poses` [B,M,2,3], `part_presence` [B,M] and `part_features` [B,M,F].
    Only the features get a gradient.

    Args:
        encoder_kind: the objects' encoder: "set_transformer", or "mlp" over all the parts in their order.
        centred: whether poses are relative to the parts' mean position. A shift of all parts then changes no presence.
        **kwargs: those of `ObjectCapsules`.

    Returns:
        `object_presence` [B,K]; `object_poses` [B,K,2,3]; `object_shares` [B,K,M], each object's posterior share of
        each present part; and `voted_poses` [B,M,2,3], the vote of the object with the largest share.

    Example:
        >>> parts = {"part_poses": tf.ones((2, 5, 2, 3)), "part_presence": tf.ones((2, 5))}
        >>> ObjectAutoencoder()(parts | {"part_features": tf.ones((2, 5, 4))})["object_shares"].shape
        TensorShape([2, 3, 5])

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    input_key = "part_poses"

    def __init__(self, encoder_kind: str = "set_transformer", centred: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("encoder_kind", encoder_kind, ("set_transformer", "mlp"))

    def build(self, inputs_shape: Mapping[str, Shape]) -> None:
        _, parts, self.feature_size = inputs_shape["part_features"]
        size = 7 + self.feature_size
        if self.encoder_kind == "mlp":
            widths = [4 * self.set_size] * self.depth + [self.num_objects * self.code_size]
            self.encoder = Mlp(widths, dtype=self.dtype_policy, name="encoder")
            self.encoder.build((None, parts * size))
        else:
            self.build_set_encoder(size + parts)
        self.build_decoder(parts)

    def _encode(self, placed: tf.Tensor, presence: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        members = tf.concat([placed, 1 - presence[..., None], features], axis=-1)
        if self.encoder_kind == "mlp":
            codes = self.encoder(tf.reshape(members * presence[..., None], (-1, self.num_votes * members.shape[-1])))
            return tf.reshape(codes, (-1, self.num_objects, self.code_size))
        kinds = tf.eye(self.num_votes, batch_shape=tf.shape(members)[:1])
        return self.encoder(tf.concat([members, kinds], axis=-1), presence)

    def _infer(self, parts: Tensors, noise: Tensors) -> tuple[Tensors, ExplainedParts, Tensors]:
        placed, presence = (tf.stop_gradient(tf.cast(parts[x], tf.float32)) for x in ("part_poses", "part_presence"))
        placed = tf.where(presence[..., None, None] > 0, placed, 0)
        weights = tf.math.divide_no_nan(presence, tf.reduce_sum(presence, axis=1, keepdims=True))
        centre = self.centred * tf.matmul(weights[:, None], placed[..., 2])  # [B,1,2]
        flat = tf.reshape(poses.shifted(placed, -centre), (-1, self.num_votes, 6))
        decoded = self.decoder(self._encode(flat, presence, tf.cast(parts["part_features"], tf.float32)))
        votes = tf.reshape(decoded["votes"], (-1, self.num_objects, self.num_votes, 6))
        log_weights = self.log_vote_presence(decoded, noise)
        joint = log_weights + self.log_vote_density(flat[:, None], votes, decoded["scales"])  # [B,K,M]
        evidence = tf.experimental.numpy.logaddexp(tf.reduce_logsumexp(joint, axis=1), 2 * LOG_STRAY)
        found = ExplainedParts(
            log_likelihood=tf.reduce_sum(presence * evidence, axis=1),
            prior=tf.exp(tf.reduce_max(log_weights, axis=-1)),
            shares=presence[:, None] * tf.exp(joint - evidence[:, None]),
        )
        winners = tf.one_hot(tf.argmax(joint, axis=1), self.num_objects, axis=1)[..., None, None]
        outputs = {
            "object_presence": found.prior,
            "object_poses": poses.shifted(decoded["poses"], centre),
            "object_shares": found.shares,
            "voted_poses": poses.shifted(tf.reduce_sum(winners * decoded["votes"], axis=1), centre),
        }
        return decoded, found, outputs

    def costs(self, parts: Tensors, noise: Tensors) -> Tensors:
        decoded, found, _ = self._infer(parts, noise)
        return {"part_log_likelihood": found.log_likelihood, "regularisation": self.regularisation(decoded, found)}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        costs = self.costs(batch, noise)
        return costs | {"loss": costs["regularisation"] - costs["part_log_likelihood"]}

    def call(self, inputs: Tensors) -> Tensors:
        return self._infer(inputs, {})[2]

    def endpoints(self) -> dict[str, Endpoint]:
        shapes = {"part_poses": (2, 3), "part_presence": (), "part_features": (self.feature_size,)}
        example = {key: tf.ones((1, self.num_votes, *shape)) for key, shape in shapes.items()}
        return {"serving_default": Endpoint(lambda **parts: self(parts), example)}
