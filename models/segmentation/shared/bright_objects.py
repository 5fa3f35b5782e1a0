"""What models of bright objects on black share. Every cluster explains a dark pixel, so slot 0 takes those."""

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.models.core.probability import cross_entropy


class QuickBernoulli(tfd.Bernoulli):
    """It rounds probabilities within 1e-7 of 1 to 1. RC's confident clusters would tie, so RC keeps TFP's own."""

    def _log_prob(self, event: tf.Tensor) -> tf.Tensor:
        return -cross_entropy(self.logits, event)


def with_dark_slot(shares: tf.Tensor, pixels: tf.Tensor, darkest: float) -> tf.Tensor:
    """Returns masks [B,K,P], from the clusters' shares [B,K-1,P] of pixels [B,P,C]."""
    lit = tf.cast(tf.reduce_max(pixels, axis=-1) > darkest, tf.float32)[:, None]
    return tf.concat([1 - lit, lit * shares / tf.reduce_sum(shares, axis=1, keepdims=True)], axis=1)


def union(drawn: tf.Tensor, active: tf.Tensor | None = None) -> tf.Tensor:
    """Returns [B,P,C]. A scene is the union of its objects, so a pixel is as bright as its brightest cluster."""
    return tf.reduce_max(drawn if active is None else tf.where(active[..., None, None], drawn, -1e4), axis=1)


def against_dark(logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what `decode` does. Each cluster competes with the dark slot 0 by its odds of being lit."""
    dark = [(0, 0), (1, 0), (0, 0)]
    return tf.pad(tf.ones_like(logits), [*dark, (0, 0)]), tf.pad(tf.reduce_max(logits, axis=-1), dark)
