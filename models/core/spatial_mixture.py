"""The spatial mixture that all grouping models share."""

import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow_probability import distributions as tfd


def normalize_logits(logits: tf.Tensor) -> tf.Tensor:
    """The log-softmax over K of [...,K,P]. TensorFlow's own would move K to the end, where a CPU is slow to sum it."""
    shifted = logits - tf.stop_gradient(tf.reduce_max(logits, axis=-2, keepdims=True))
    return shifted - tf.math.log(tf.reduce_sum(tf.exp(shifted), axis=-2, keepdims=True))


def sum_channels(values: tf.Tensor) -> tf.Tensor:
    """Sums the last axis. XLA vectorises a reduction along that axis, which is slow when it is so short."""
    return tf.add_n(tf.unstack(values, axis=-1)) if values.shape[-1] in (1, 3) else tf.reduce_sum(values, axis=-1)


class SpatialMixture(tfd.Distribution):
    """Each of P pixels comes from one of K components. Its channels come from the same one.

    The batch shape is [B] and the event shape is [P,C].

    Args:
        mask_logits: [B,K,P]. Their softmax over K is each pixel's prior over the components.
        components: a scalar distribution with batch shape [B,K,P,C].

    Example:
        >>> mixture = SpatialMixture(tf.zeros((1, 2, 5)), tfd.Normal(tf.zeros((1, 2, 5, 3)), 1.0))
        >>> mixture.log_prob(tf.zeros((1, 5, 3))).shape, mixture.log_posterior(tf.zeros((1, 5, 3))).shape
        (TensorShape([1]), TensorShape([1, 2, 5]))

    Reference: Greff, "Towards Unsupervised Multi-Object Perception in Neural Networks", 2022, section 4.2.
    """

    def __init__(self, mask_logits: tf.Tensor, components: tfd.Distribution, name: str = "SpatialMixture") -> None:
        self.log_masks, self.components = normalize_logits(mask_logits), components
        super().__init__(
            dtype=components.dtype,
            reparameterization_type=tfd.NOT_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"mask_logits": mask_logits, "components": components, "name": name},
            name=name,
        )

    def log_densities(self, pixels: tf.Tensor) -> tf.Tensor:
        """Returns log p(pixel | component): [B,K,P]."""
        return sum_channels(self.components.log_prob(pixels[..., None, :, :]))

    def log_joint(self, pixels: tf.Tensor) -> tf.Tensor:
        """Returns log p(pixel, component): [B,K,P]."""
        return self.log_masks + self.log_densities(pixels)

    def log_posterior(self, pixels: tf.Tensor) -> tf.Tensor:
        """The E-step. Returns log p(component | pixel): [B,K,P]."""
        return normalize_logits(self.log_joint(pixels))

    def _log_prob(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.reduce_logsumexp(self.log_joint(pixels), axis=-2), axis=-1)

    def _mean(self) -> tf.Tensor:
        return tf.reduce_sum(tf.exp(self.log_masks)[..., None] * self.components.mean(), axis=1)

    def _sample_n(self, n: int, seed: tf.Tensor | None = None) -> tf.Tensor:
        choice_seed, value_seed = tfp.random.split_seed(seed)
        choice = tfd.Categorical(logits=tf.linalg.matrix_transpose(self.log_masks)).sample(n, choice_seed)
        chosen = tf.one_hot(choice, tf.shape(self.log_masks)[1], axis=2, dtype=self.dtype)  # [n,B,K,P]
        return tf.reduce_sum(chosen[..., None] * self.components.sample(n, value_seed), axis=2)

    def _batch_shape(self) -> tf.TensorShape:
        return self.components.batch_shape[:1]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self.components.batch_shape_tensor()[:1]

    def _event_shape(self) -> tf.TensorShape:
        return self.components.batch_shape[2:]

    def _event_shape_tensor(self) -> tf.Tensor:
        return self.components.batch_shape_tensor()[2:]
