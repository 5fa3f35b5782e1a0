"""What the laptop forms of IODINE and MONet share: slot 0 is the background, and two latents are an object's centre."""

import numpy as np
import tensorflow as tf

from objectwise import layers
from objectwise.layers.geometry import OUTLINE_FEATURES, outline_moments
from objectwise.models.core.images import ImageModel
from objectwise.models.segmentation.shared.pixels import Pixels


def check_latent_size(latent_size: int) -> None:
    if latent_size < 3:
        raise ValueError(f"latent_size must be at least 3, as two latents are the centre, not {latent_size}.")


def is_object(num_slots: int) -> tf.Tensor:
    """Returns [K,1]."""
    return tf.constant([[0.0]] + [[1.0]] * (num_slots - 1))


def prior_spread(model: ImageModel) -> np.ndarray:
    """Returns how far a centre moves, in object widths, for one unit of each of its latents."""
    return 0.22 * np.array(model.image_shape[:2], np.float32) / model.object_size


def built_decoder(model: ImageModel) -> layers.AnchoredDecoder:
    sizes = (model.image_shape[-1], model.hidden_size, model.num_colors)
    decoder = layers.AnchoredDecoder(*sizes, normalize=False, dtype=model.dtype_policy, name="decoder")
    decoder.build((None, None, model.latent_size - 2))
    return decoder


def decode(model: ImageModel, latents: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    drawn = model.decoder(latents[..., 2:], latents[..., :2] * model.spread, points)
    return drawn["colors"], drawn["mask_logits"]


def scales(raw: tf.Tensor) -> tf.Tensor:
    """Standard deviations that start small, because noisy latents keep a decoder from learning shapes."""
    return tf.nn.softplus(2 * raw - 3) + 1e-5


def summary_size(channels: int) -> int:
    return 3 * channels + OUTLINE_FEATURES


def summarize(weights: tf.Tensor, pixels: Pixels) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the centres [B,K,2] of masks [B,K,P] that sum to 1, and their colours, trends and outlines."""
    centres, colors = weights @ pixels.points, weights @ pixels.values
    fixed = tf.stop_gradient(centres)
    trends = [weights @ (pixels.points[..., i, None] * pixels.values) - fixed[..., i, None] * colors for i in (0, 1)]
    outlines = outline_moments(weights, pixels.points, fixed)
    return centres, tf.concat([3 * colors, *(3 * trend for trend in trends), outlines], axis=-1)
