"""Chooses where in the whole frame to look for each lost object."""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.objects import evenly_over_a_square, frame_size, spiral
from objectwise.models.tracking.pursuit import _colours, _peaks
from objectwise.models.tracking.pursuit._state import State

LOOKS = 3  # For each lost object, in each frame.
_SIDE, _PLACES = 128, 64  # Of the frame's map of colours, and of the places on it that are compared.
_RANKS = 8  # The likeliest places, which are tried in turn.


def places(state: State, frames: tf.Tensor, videos: tf.Tensor) -> tf.Tensor:
    """Returns [N,LOOKS,2]: where its colours stand out most, a place on a round of the frame, and one near by."""
    size, turn = frame_size(frames), state.lost_frames[:, None]
    pixels = tf.image.resize(frames, (2 * _SIDE, 2 * _SIDE)) / (255 if frames.dtype.is_integer else 1)
    bins = _colours.binned(pixels)
    everywhere = tf.reshape(bins, (tf.shape(bins)[0], -1))
    usual = tf.math.bincount(everywhere, minlength=_colours.SHAPE[0], maxlength=_colours.SHAPE[0], axis=-1)
    # Far from where it was, a colour tells little if the frame has much of it.
    around = (state.colours[..., 1] + tf.gather(tf.cast(usual, tf.float32), videos) / _SIDE**2) / 2
    foreground = _colours.foreground(tf.gather(bins, videos), tf.stack([state.colours[..., 0], 2 * around], axis=-1))
    cells, middles = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in (_SIDE, _PLACES))

    def means(widening: float) -> tf.Tensor:
        deviations = tf.maximum(widening * 0.3 * state.size / size, 0.6 / _PLACES)[..., None, None]
        weights = tf.nn.softmax(-0.5 * ((middles[:, None] - cells) / deviations) ** 2)
        return weights[:, 1] @ tf.matmul(foreground, weights[:, 0], transpose_b=True)

    apart = (middles * size[:, None] - state.last_seen[..., None]) / (state.size * (2 + turn / 5))[..., None]
    nearness = tf.exp(-(apart[:, 1, :, None] ** 2 + apart[:, 0, None] ** 2) / 2)
    scores = tf.nn.relu(means(1.0) - means(2.2)) * (1 + nearness) + 1e-3 * nearness
    best = tf.math.top_k(tf.reshape(tf.where(_peaks.is_local_peak(scores), scores, 0.0), (-1, _PLACES**2)), _RANKS)
    other = tf.gather(best.indices, 1 + tf.cast(turn - 1, tf.int32) % (_RANKS - 1), batch_dims=1)
    chosen = tf.concat([best.indices[:, :1], other], axis=1)
    by_colour = tf.gather(middles, tf.stack([chosen % _PLACES, chosen // _PLACES], axis=-1)) * size
    anywhere = evenly_over_a_square(turn // 2) * size
    on_the_round = tf.where(turn % 2 == 0, anywhere, by_colour[:, 1])
    return tf.stack([by_colour[:, 0], on_the_round, tf.clip_by_value(_near_by(state), 0.0, size)], axis=1)


def _near_by(state: State) -> tf.Tensor:
    """The longer it is lost, the further that may be."""
    turn = state.lost_frames[:, None]
    direction, reach = spiral(turn)
    reach *= tf.minimum(turn / 15, 3.0)
    step = direction * tf.sqrt(state.size * tf.sqrt(tf.reduce_prod(state.size, axis=-1, keepdims=True)))
    # An object that stopped while it was hidden is still where it was last seen.
    return tf.where(turn % 2 == 0, state.centre + (1.2 + reach) * step, state.last_seen + reach / 2 * step)
