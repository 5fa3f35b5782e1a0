"""What IODINE's refiner sees of each slot."""

from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.models.core.spatial_mixture import SpatialMixture, normalize_logits

PIXEL_DISTRIBUTIONS = {"gaussian": tfd.Normal, "logistic": tfd.Logistic}
_IN_COLOUR = ("image", "means", "means_gradient")
_STANDARDIZED = ("means_gradient", "mask_gradient", "likelihood", "leave_one_out")
MAPS = ("image", "means", "mask", "mask_logits", "mask_posterior", *_STANDARDIZED)
VECTORS = ("posterior", "posterior_gradient")
NAMES = (*MAPS, "coordinates", *VECTORS)


def count_channels(names: Sequence[str], image_channels: int) -> int:
    return sum(image_channels if name in _IN_COLOUR else 1 for name in names)


def raw_maps(mixture: SpatialMixture, mask_logits: tf.Tensor, pixels: tf.Tensor) -> dict[str, Callable[[], tf.Tensor]]:
    """Returns a function for each of `MAPS`, which gives [B,K,P,C] or [B,K,P,1]. Gradients are those of the loss."""
    means, scale, masks = mixture.components.loc, mixture.components.scale, tf.exp(mixture.log_masks)
    log_density, used = mixture.log_densities(pixels), mixture.log_masks > -1e8
    log_joint = mixture.log_masks + log_density
    log_likelihood = tf.reduce_logsumexp(log_joint, axis=1, keepdims=True)
    shares = tf.exp(log_joint - log_likelihood)

    def means_gradient() -> tf.Tensor:
        error = (means - pixels[:, None]) / scale
        slope = tf.tanh(error / 2) if isinstance(mixture.components, tfd.Logistic) else error
        return shares[..., None] * slope / scale

    def leave_one_out() -> tf.Tensor:
        """log p(x) less log p(x) of the other slots, whose masks are normalised again."""
        return (log_likelihood - _log_sum_of_others(log_joint) + _log_sum_of_others(mixture.log_masks))[..., None]

    return {
        "image": lambda: tf.broadcast_to(pixels[:, None], tf.shape(means)),
        "means": lambda: means,
        "mask": lambda: masks[..., None],
        "mask_logits": lambda: mask_logits[..., None],
        "mask_posterior": lambda: tf.exp(normalize_logits(tf.where(used, log_density, -1e9)))[..., None],
        "means_gradient": means_gradient,
        "mask_gradient": lambda: (masks - shares)[..., None],
        "likelihood": lambda: (log_likelihood + tf.zeros_like(masks))[..., None],
        "leave_one_out": leave_one_out,
    }


def maps(mixture: SpatialMixture, mask_logits: tf.Tensor, pixels: tf.Tensor, names: Sequence[str]) -> list[tf.Tensor]:
    raw = raw_maps(mixture, mask_logits, pixels)
    return [standardized(raw[name]()) if name in _STANDARDIZED else raw[name]() for name in names]


def standardized(values: tf.Tensor) -> tf.Tensor:
    """Gives each slot's values mean 0 and variance 1. Second derivatives make training unstable, so none pass."""
    mean, variance = tf.nn.moments(values, list(range(2, values.shape.rank)), keepdims=True)
    return tf.stop_gradient((values - mean) * tf.math.rsqrt(variance + 1e-5))


def _log_sum_of_others(logs: tf.Tensor) -> tf.Tensor:
    """Takes [B,K,P]. Subtracting a slot from the total would lose the others wherever it dominates."""
    is_top = tf.one_hot(tf.argmax(logs, axis=1), logs.shape[1], axis=1, on_value=True, off_value=False)
    total = tf.reduce_logsumexp(logs, axis=1, keepdims=True)
    without_top = tf.reduce_logsumexp(tf.where(is_top, logs - 1e4, logs), axis=1, keepdims=True)
    return tf.where(is_top, without_top, total + tf.math.log1p(-tf.minimum(tf.exp(logs - total), 0.5)))
