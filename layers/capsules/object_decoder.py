"""The decoder of object capsules, which vote for the poses of their parts."""

import math
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules import poses
from objectwise.layers.common import Shape, Tensor, build_in_order, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks

_POSE_GAIN = 0.2  # An output of 1 would be a whole turn, which is too much for one step of Adam to be near.


@stores_arguments
class CapsuleDense(keras.Layer):
    """A dense layer over [B,K,F] with weights of its own for each of the K capsules. `gain` scales the first ones."""

    def __init__(self, units: int, gain: float = 1.0, use_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def build(self, inputs_shape: Shape) -> None:
        _, capsules, features = inputs_shape
        spread = keras.initializers.RandomNormal(stddev=self.gain / math.sqrt(features))
        self.kernel = self.add_weight(shape=(capsules, features, self.units), initializer=spread, name="kernel")
        if self.use_bias:
            self.bias = self.add_weight(shape=(capsules, self.units), initializer="zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        outputs = ops.swapaxes(ops.matmul(ops.swapaxes(inputs, 0, 1), self.kernel), 0, 1)
        return outputs + self.bias if self.use_bias else outputs

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:-1], self.units)


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class ObjectDecoder(keras.Layer):
    """Each capsule's own MLP turns its code into its pose, and into votes for the poses of N parts.

    A vote is the object's pose times the part's pose within the object. That is learned, and deformed by the code.

    Args:
        num_votes: N.
        hidden_size: of the MLPs.
        similarity: whether poses only turn, scale and shift, or are affine.
        deformations: whether the code may change where the parts lie within the object.
        bottleneck_size: unless it is 0, another MLP first turns the code into so many features, as the authors' does.

    Call shapes: `codes` [B,K,D] in; optional `placed` [B,K,2,3] replaces the objects' poses. Out, in float32: `poses`
    [B,K,2,3], `logits` [B,K] of the objects' presence, `votes` [B,K,N,2,3], their `vote_logits` and `scales` [B,K,N],
    and `deformation` [B], which is half a squared norm.

    Example:
        >>> tuple(ObjectDecoder(num_votes=4)(keras.ops.ones((2, 3, 8)))["votes"].shape)
        (2, 3, 4, 2, 3)

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    def __init__(
        self,
        num_votes: int,
        hidden_size: int = 128,
        similarity: bool = False,
        deformations: bool = True,
        bottleneck_size: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        check_positive_integers(num_votes=num_votes, hidden_size=hidden_size)
        policy = self.dtype_policy
        if bottleneck_size:
            check_positive_integers(bottleneck_size=bottleneck_size)
            self.widen = CapsuleDense(hidden_size, gain=math.sqrt(2), dtype=policy, name="widen")
            self.narrow = CapsuleDense(bottleneck_size, dtype=policy, name="narrow")
        self.hidden = CapsuleDense(hidden_size, dtype=policy, name="hidden")
        self.heads = [CapsuleDense(7 + 2 * num_votes, gain=0.1, dtype=policy, name="head")]
        if deformations:
            self.heads.append(CapsuleDense(6 * num_votes, gain=0.01, use_bias=False, dtype=policy, name="deformation"))

    def build(self, codes_shape: Shape) -> None:
        check_axes(self, codes_shape, "batch", "capsules", "features")
        check_fixed(self, codes_shape, "capsules", "features")
        self.input_spec = keras.InputSpec(shape=(None, *codes_shape[1:]))
        build_in_order([self.widen, self.narrow, self.hidden] if self.bottleneck_size else [self.hidden], codes_shape)
        for head in self.heads:
            head.build((*codes_shape[:2], self.hidden_size))
        shape, spread = (codes_shape[1], self.num_votes, 6), keras.initializers.RandomNormal(stddev=0.05)
        self.relations = self.add_weight(shape=shape, initializer=spread, name="relations", autocast=False)

    def shapes(self) -> Tensor:
        """Returns where each object's parts lie within it, undeformed: [K,N,2]."""
        return poses.matrices(self.relations)[..., 2]

    def call(self, codes: Tensor, placed: Tensor = None) -> dict[str, Tensor]:
        hidden = ops.relu(self.hidden(self.narrow(ops.relu(self.widen(codes))) if self.bottleneck_size else codes))
        outputs, *changes = (ops.cast(head(hidden), "float32") for head in self.heads)
        viewed, logits, vote_logits, scales = ops.split(outputs, [6, 7, 7 + self.num_votes], axis=-1)
        change = ops.reshape(changes[0], (-1, *self.relations.shape)) if changes else 0 * logits[..., None]
        viewed = poses.matrices(_POSE_GAIN * viewed, self.similarity) if placed is None else placed
        return {
            "poses": viewed,
            "logits": logits[..., 0],
            "votes": poses.compose(viewed[:, :, None], poses.matrices(self.relations + change, self.similarity)),
            "vote_logits": vote_logits,
            "scales": ops.softplus(scales + 0.5),
            "deformation": ops.sum(ops.square(change), axis=(1, 2, 3)) / 2,
        }

    def compute_output_spec(self, codes: Tensor, placed: Tensor = None) -> dict[str, Tensor]:
        objects, votes = codes.shape[:2], (*codes.shape[:2], self.num_votes)
        shapes = {"poses": (*objects, 2, 3), "logits": objects, "votes": (*votes, 2, 3), "deformation": objects[:1]}
        return {key: keras.KerasTensor(x) for key, x in (shapes | {"vote_logits": votes, "scales": votes}).items()}


class DirectDecoder(keras.Layer):
    """The baseline for `ObjectDecoder`, whose outputs it has. It knows no poses: an MLP gives each vote's place."""

    def __init__(self, num_votes: int, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden = CapsuleDense(hidden_size, dtype=self.dtype_policy, name="hidden")
        self.head = CapsuleDense(1 + 4 * num_votes, gain=0.1, dtype=self.dtype_policy, name="head")

    def build(self, codes_shape: Shape) -> None:
        build_in_order([self.hidden, self.head], codes_shape)

    def call(self, codes: Tensor) -> dict[str, Tensor]:
        outputs = ops.cast(self.head(ops.relu(self.hidden(codes))), "float32")
        x, y, vote_logits, scales = ops.split(outputs[..., 1:], 4, axis=-1)
        return {
            "logits": outputs[..., 0],
            "votes": poses.shifted(ops.eye(2, 3), ops.stack([x, y], axis=-1)),
            "vote_logits": vote_logits,
            "scales": ops.softplus(scales + 0.5),
            "deformation": 0 * outputs[:, 0, 0],
        }
