"""The constellation autoencoder."""

from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules.object_decoder import DirectDecoder
from objectwise.layers.common import Shape, check_axes, check_choice, check_positive, check_positive_integers
from objectwise.models.capsules.base import LOG_STRAY, ExplainedParts, ObjectCapsules
from objectwise.models.capsules.ccae.posers import EncoderPoser, Poser, SearchPoser
from objectwise.models.core.base import Endpoint, Tensors

_RADIUS = 0.8  # A pose's scale and shift stop at about 1, and must reach every point.
_DECODERS_POSE_GAIN = 0.02  # With which `layers.ObjectDecoder` starts.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Ccae(ObjectCapsules):
    """Groups points into constellations whose shapes it learns, wherever they lie and however they are turned.

    It takes `{"points": [B,M,2], "presence": [B,M]}`, for any M. Without a `point_range`, each set is first centred
    and scaled, so units do not matter.

    Args:
        num_votes: the most points in a constellation.
        decoder_kind: "capsules", or "direct" for the baseline that knows no geometry.
        guided: whether our search finds the poses, or the encoder gives them, as published. The search needs the
            "capsules" decoder and at least 3 votes, and its memory grows with the cube of the number of points.
        winner_weight: the weight of the cross-entropy that says a capsule is present if it wins two points or more.
        poser: a `posers.Poser`, which says where poses come from. It overrules `guided`.
        sum_winner_losses: whether the loss of `winner_weight` is summed over the capsules, as the authors do, or
            averaged.
        offset_range: the offsets of a capsule's parts start uniform within ± this, before they are squashed. 0 starts
            them close together. The authors use 0.45.
        pose_gain: the gain of the initial weights that give a capsule's pose. The authors use 1.
        point_range: all points lie within ± this, and are only divided by it, as the authors' are. With 0, each scene
            is centred and scaled by itself.
        point_gain: multiplies the initial weights that embed a point. Above 1, their biases start at random too, or
            layer norm would leave only the point's direction from the origin.
        **kwargs: these and `similarity` are those of `ObjectCapsules`.

    Returns:
        `assignment` int32 [B,M], the object of each point's likeliest vote, or -1 for an absent point;
        `object_presence` [B,K]; `votes` [B,K,N,2] in the points' units, and their `vote_presence` [B,K,N].

    Example:
        >>> Ccae()({"points": tf.zeros((2, 7, 2)), "presence": tf.ones((2, 7))})["assignment"].shape
        TensorShape([2, 7])

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    input_key = "points"

    def __init__(
        self,
        num_votes: int = 4,
        decoder_kind: str = "capsules",
        guided: bool = False,
        winner_weight: float = 1.0,
        poser: Poser | None = None,
        sum_winner_losses: bool = False,
        offset_range: float = 0.0,
        pose_gain: float = 0.02,
        point_range: float = 0.0,
        similarity: bool = True,
        point_gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(similarity=similarity, **kwargs)
        check_positive_integers(num_votes=num_votes)
        check_positive(pose_gain=pose_gain, point_gain=point_gain)
        for name, value in (("offset_range", offset_range), ("point_range", point_range)):
            if not value >= 0:
                raise ValueError(f"{name} must be 0 or more, not {value}.")
        check_choice("decoder_kind", decoder_kind, ("capsules", "direct"))
        self._poser = self.poser or (SearchPoser() if guided else EncoderPoser())
        self._poser.check(self)

    def make_decoder(self, num_votes: int) -> keras.Layer:
        if self.decoder_kind == "direct":
            return DirectDecoder(num_votes, self.hidden_size, dtype=self.dtype_policy, name="decoder")
        return super().make_decoder(num_votes)

    def build_decoder(self, num_votes: int) -> None:
        super().build_decoder(num_votes)
        if self.decoder_kind == "direct":
            return
        relations, head = self.decoder.relations, self.decoder.heads[0].kernel
        head.assign(tf.concat([head[..., :6] * (self.pose_gain / _DECODERS_POSE_GAIN), head[..., 6:]], axis=-1))
        if self.offset_range:
            spread = keras.initializers.RandomUniform(-self.offset_range, self.offset_range)
            relations.assign(tf.concat([relations[..., :4], spread((*relations.shape[:2], 2))], axis=-1))

    def build(self, inputs_shape: Shape | dict[str, Shape]) -> None:
        check_axes(self, inputs_shape["points"] if isinstance(inputs_shape, dict) else inputs_shape, "batch", "M", "2")
        self._poser.build(self)
        embedding = self.encoder.embedding
        embedding.kernel.assign(self.point_gain * embedding.kernel)
        if self.point_gain > 1:
            embedding.bias.assign(keras.initializers.RandomNormal(stddev=0.5)(embedding.bias.shape))

    def _in_frame(self, points: tf.Tensor, presence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the points within ±1, the place that became 0 [B,1,2], and the length that became 1 [B,1,1]."""
        if not self.point_range:
            return _standardised(points, presence)
        return (
            tf.where(presence > 0, points / self.point_range, 0),
            tf.zeros((1, 1, 2)),
            tf.fill((1, 1, 1), float(self.point_range)),
        )

    def _infer(self, inputs: Tensors, noise: Tensors) -> tuple[Tensors, ExplainedParts, Tensors]:
        presence = tf.cast(inputs["presence"], tf.float32)
        points, centre, unit = self._in_frame(tf.cast(inputs["points"], tf.float32), presence[..., None])
        decoded = self._poser.decode(self, points, presence)
        votes, log_weights = decoded["votes"][..., 2], self.log_vote_presence(decoded, noise)
        densities = self.log_vote_density(points[:, None, None], votes[..., None, :], decoded["scales"][..., None])
        joint = log_weights[..., None] + densities  # [B,K,N,M]
        by_object = tf.reduce_logsumexp(joint, axis=2)
        evidence = tf.experimental.numpy.logaddexp(tf.reduce_logsumexp(by_object, axis=1), 2 * LOG_STRAY)
        total = tf.math.log(tf.reduce_sum(tf.exp(log_weights), axis=(1, 2)) + tf.exp(LOG_STRAY))
        found = ExplainedParts(
            log_likelihood=tf.reduce_sum(presence * (evidence - total[:, None]), axis=1),
            prior=tf.exp(tf.reduce_max(log_weights, axis=-1)),
            shares=presence[:, None] * tf.exp(by_object - evidence[:, None]),
        )
        outputs = {
            "assignment": tf.where(presence > 0, tf.argmax(tf.reduce_max(joint, axis=2), 1, tf.int32), -1),
            "object_presence": found.prior,
            "votes": votes * unit[:, None] + centre[:, None],
            "vote_presence": tf.exp(log_weights),
        }
        return decoded, found, outputs

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        decoded, found, outputs = self._infer(batch, noise)
        won = tf.reduce_sum(tf.one_hot(outputs["assignment"], self.num_objects), axis=1)
        misses = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(won > 1, tf.float32), decoded["logits"])
        over_objects = tf.reduce_sum if self.sum_winner_losses else tf.reduce_mean
        costs = self.regularisation(decoded, found) + self.winner_weight * over_objects(tf.sign(won) * misses, axis=1)
        return {"loss": costs - found.log_likelihood, "log_likelihood": found.log_likelihood}

    def call(self, inputs: Tensors) -> Tensors:
        return self._infer(inputs, {})[2]

    def group(self, points: tf.Tensor, presence: tf.Tensor) -> Tensors:
        return self({"points": points, "presence": presence})

    def endpoints(self) -> dict[str, Endpoint]:
        example = {"points": tf.reshape(tf.sin(tf.range(22.0) ** 2), (1, 11, 2)), "presence": tf.ones((1, 11))}
        return {"serving_default": Endpoint(self.group, example, {"points": (None, None, 2), "presence": (None, None)})}


def _standardised(points: tf.Tensor, presence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the points within a disc about their mean, that mean [B,1,2], and the length that became 1 [B,1,1]."""
    points, mass = tf.where(presence > 0, points, 0), tf.reduce_sum(presence, axis=1, keepdims=True)
    centre = tf.math.divide_no_nan(tf.reduce_sum(presence * points, axis=1, keepdims=True), mass)
    points = tf.where(presence > 0, points - centre, 0)
    unit = tf.reduce_max(tf.norm(points, axis=-1, keepdims=True), axis=1, keepdims=True) / _RADIUS
    return tf.math.divide_no_nan(points, unit), centre, unit
