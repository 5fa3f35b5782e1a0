"""Tells a jolt of the camera from an object's own motion, by the phase correlation of whole frames."""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.objects import frame_size
from objectwise.models.tracking.pursuit import _peaks
from objectwise.models.tracking.pursuit._state import THUMBNAIL, State

_JOLT = 1.0  # The least change of a pan that counts, in sizes. After a smaller one, the object is still in its view.
_PAN_RATE, _RATE_IN_A_JOLT = 0.5, 0.1
_TAPER = np.sqrt(np.hanning(THUMBNAIL + 2)[1:-1]).astype(np.float32)
_CLEAR_PEAK, _FAINT, _LEAST_PATTERNED = 0.15, 0.008, 0.12


def thumbnails(frames: tf.Tensor) -> tf.Tensor:
    """Returns grey [B,THUMBNAIL,THUMBNAIL], less its mean and faded at the edges."""
    grey = tf.reduce_mean(tf.image.resize(frames, (2 * THUMBNAIL, 2 * THUMBNAIL)), axis=-1, keepdims=True)
    grey = tf.nn.avg_pool2d(grey, 2, 2, "VALID")[..., 0] / (255 if frames.dtype.is_integer else 1)
    return (grey - tf.reduce_mean(grey, axis=(1, 2), keepdims=True)) * (_TAPER[:, None] * _TAPER)


def _pan(before: tf.Tensor, now: tf.Tensor, frames: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns how many pixels [N,2] the scene moved between two thumbnails, and whether that is clear [N]."""
    product = tf.signal.rfft2d(now) * tf.math.conj(tf.signal.rfft2d(before))
    strength = tf.abs(product) + 0.02 * tf.reduce_mean(tf.abs(product), axis=(1, 2), keepdims=True) + 1e-9
    maps = tf.signal.fftshift(
        tf.signal.irfft2d(product / tf.cast(strength, tf.complex64), (THUMBNAIL, THUMBNAIL)), (1, 2)
    )
    cell = _peaks.best_cell(maps)
    # On a plain ground, all that can be seen to move is the object itself.
    patterned = tf.reduce_mean(tf.cast(tf.abs(now[:, 1:] - now[:, :-1]) > _FAINT, tf.float32), axis=(1, 2))
    is_clear = (_peaks.value_at(maps, cell) > _CLEAR_PEAK) & (patterned > _LEAST_PATTERNED)
    return (_peaks.refined(maps, cell) / THUMBNAIL - 0.5) * frame_size(frames), is_clear


def steadied(state: State, frame: tf.Tensor, videos: tf.Tensor) -> State:
    """Moves each object with a jolt. A steady pan is in its velocity, or the camera is following it."""
    thumbnail = tf.gather(thumbnails(frame), videos)
    pan, is_clear = _pan(state.thumbnail, thumbnail, frame)
    sudden = tf.where(is_clear[:, None], pan - state.pan, 0.0)
    is_jolt = tf.norm(sudden, axis=-1) > _JOLT * tf.sqrt(tf.reduce_prod(state.size, axis=-1))
    jolt = tf.where(is_jolt[:, None], sudden, 0.0)
    moved = {name: getattr(state, name) + jolt for name in ("centre", "look_at", "last_seen")}
    steady = state.pan + tf.where(is_jolt, _RATE_IN_A_JOLT, _PAN_RATE)[:, None] * sudden
    return state._replace(thumbnail=thumbnail, pan=steady, **moved)
