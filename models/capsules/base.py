"""What the two autoencoders with object capsules share: their networks, noisy presences and sparsity."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules.object_decoder import ObjectDecoder
from objectwise.layers.capsules.set_transformer import SetTransformer
from objectwise.layers.common import check_positive, check_positive_integers
from objectwise.models.core.base import Model, Tensors
from objectwise.models.core.noise import Noise

LOG_STRAY = math.log(0.01)  # Both the weight and the density of the component for parts that no object explains.
_USAGE_GAIN = 10.0  # Lets the running usage keep up, at a learning rate that suits the networks.


class ExplainedParts(NamedTuple):
    """How K objects explain M parts."""

    log_likelihood: tf.Tensor  # [B]
    prior: tf.Tensor  # [B,K]: the presence of each object's likeliest vote.
    shares: tf.Tensor  # [B,K,M]: each object's posterior share of each part, times the part's presence.


def jittered(logits: tf.Tensor, uniform: tf.Tensor | None, width: float) -> tf.Tensor:
    """Noise in training drives logits away from 0, so that presences end near 0 or 1."""
    return logits if uniform is None else logits + width * (uniform - 0.5)


def entropy(weights: tf.Tensor) -> tf.Tensor:
    return tfd.Categorical(logits=tf.math.log(weights + 1e-8)).entropy()


@stores_arguments
class ObjectCapsules(Model):
    """A Set Transformer encodes parts as objects, and each object votes for parts.

    Args:
        num_objects: the number of object capsules, K.
        code_size: the length of a capsule's feature vector.
        set_size: the width of the Set Transformer.
        heads: the Set Transformer's attention heads. They must divide `set_size` and `code_size`.
        depth: the Set Transformer's blocks.
        hidden_size: the width of each capsule's own MLP.
        similarity: whether poses only rotate, scale and translate. Otherwise they are affine.
        deformations: whether a capsule may deform its shape for each input.
        deformation_weight: the weight of the penalty on deformations, which is half their squared norm.
        min_scale: the least standard deviation of a vote.
        object_noise: the width of the uniform noise that training adds to the objects' logits of presence.
        num_classes: C, for prior sparsity. An example should use 1/C of the capsules, and a capsule 1/C of the
            examples.
        prior_within: the weight of the squared error in how many capsules an example uses. See `num_classes`.
        prior_between: the weight of the squared error in the fraction of the batch that uses a capsule. The paper
            counts examples, so multiply a weight from there by the batch size squared.
        posterior_within: the weight that lowers the entropy of the capsules' shares of the parts, within an example.
        posterior_between: the weight that raises the entropy of the capsules' shares of the parts, over the batch.
        running_usage: whether the two `between` terms use running means, in place of the batch's. Training is then the
            same however a batch is split among devices.
        bottleneck_size: gives each capsule a second MLP, with so many features between the two. 0 is one MLP.
        absence_penalty: the Set Transformer's attention logits lose this times (1 - presence). With 0, they gain log
            presence.
        plain_pooling: whether the capsules read the set by attention and a linear map alone, with no residual MLP or
            layer norm.
    """

    def __init__(
        self,
        num_objects: int = 3,
        code_size: int = 32,
        set_size: int = 32,
        heads: int = 1,
        depth: int = 3,
        hidden_size: int = 64,
        similarity: bool = False,
        deformations: bool = True,
        deformation_weight: float = 10.0,
        min_scale: float = 0.01,
        object_noise: float = 4.0,
        num_classes: int = 2,
        prior_within: float = 0.0,
        prior_between: float = 0.0,
        posterior_within: float = 0.0,
        posterior_between: float = 0.0,
        running_usage: bool = True,
        bottleneck_size: int = 0,
        absence_penalty: float = 0.0,
        plain_pooling: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_objects=num_objects, hidden_size=hidden_size, num_classes=num_classes)
        check_positive_integers(code_size=code_size, set_size=set_size, heads=heads, depth=depth)
        check_positive(min_scale=min_scale)
        if set_size % heads or code_size % heads:
            raise ValueError(f"heads must divide set_size and code_size evenly, which {heads} does not.")

    def build_set_encoder(self, member_size: int) -> None:
        sizes = self.num_objects, self.code_size, self.set_size, self.heads, self.depth
        self.encoder = SetTransformer(
            *sizes, self.absence_penalty, self.plain_pooling, dtype=self.dtype_policy, name="encoder"
        )
        self.encoder.build((None, None, member_size))

    def make_decoder(self, num_votes: int) -> keras.Layer:
        arguments = num_votes, self.hidden_size, self.similarity, self.deformations, self.bottleneck_size
        return ObjectDecoder(*arguments, dtype=self.dtype_policy, name="decoder")

    def build_decoder(self, num_votes: int) -> None:
        self.decoder, self.num_votes = self.make_decoder(num_votes), num_votes
        self.decoder.build((None, self.num_objects, self.code_size))
        if self.running_usage:
            self.usage = self.add_weight(shape=(2, self.num_objects), initializer="zeros", name="usage", autocast=False)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"objects": Noise("uniform", (self.num_objects, 1 + self.num_votes))}

    def log_vote_presence(self, decoded: Tensors, noise: Tensors) -> tf.Tensor:
        """Returns the log of each object's presence times its votes': [B,K,N]."""
        logits = tf.concat([decoded["logits"][..., None], decoded["vote_logits"]], axis=-1)
        logs = -tf.nn.softplus(-jittered(logits, noise.get("objects"), self.object_noise))
        return logs[..., :1] + logs[..., 1:]

    def log_vote_density(self, values: tf.Tensor, votes: tf.Tensor, scales: tf.Tensor) -> tf.Tensor:
        """An isotropic Gaussian over the last axis, which `scales` lacks."""
        variances, misses = tf.square(scales + self.min_scale), tf.reduce_sum(tf.square(values - votes), axis=-1)
        return -(misses / variances + values.shape[-1] * tf.math.log(math.tau * variances)) / 2

    def regularisation(self, decoded: Tensors, found: ExplainedParts) -> tf.Tensor:
        """Returns [B], whose mean has the gradient of the weighted losses of the whole batch."""
        shares = tf.reduce_sum(found.shares, axis=-1)
        within = self.prior_within * tf.square(tf.reduce_sum(found.prior, -1) - self.num_objects / self.num_classes)
        within += self.posterior_within * entropy(shares)
        used = tf.stack([found.prior, shares / (tf.reduce_sum(shares, -1, keepdims=True) + 1e-8)], axis=1)  # [B,2,K]
        return self.deformation_weight * decoded["deformation"] + within + self._between(used)

    def _between(self, used: tf.Tensor) -> tf.Tensor:
        """A function of the mean usage, made linear about that mean so that each example has a term of its own."""
        fixed, even = tf.stop_gradient(used), [[1 / self.num_classes], [1 / self.num_objects]]
        mean = _USAGE_GAIN * self.usage + even if self.running_usage else tf.reduce_mean(fixed, axis=0)
        prior, posterior = tf.unstack(tf.stop_gradient(tf.maximum(mean, 1e-3)))
        miss, posterior = prior - 1 / self.num_classes, posterior / tf.reduce_sum(posterior)
        value = self.prior_between * tf.reduce_mean(miss**2) - self.posterior_between * entropy(posterior)
        slopes = [self.prior_between * 2 * miss / self.num_objects, self.posterior_between * tf.math.log(posterior)]
        tracking = tf.square(mean - fixed) if self.running_usage else 0.0
        changes = tf.stack(slopes) * (used - fixed) + tracking - tf.stop_gradient(tracking)
        return value + tf.reduce_sum(changes, axis=(1, 2))
