"""What HART carries from frame to frame, what it sees in one, and what its last layer decides."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.layers.dorsal import Located

# An untrained model's last layer gives 0. With these it believes in its object and its match, and learns it slowly.
_PRESENCE_BIAS, _TRUST_BIAS, _TEMPLATE_RATE_BIAS = 3, 3, -1.5
_LARGEST_LOG_GROWTH = 0.1  # In one frame.


class Track(NamedTuple):
    """One frame's state. Each is [B,K,...], and a served `state` is all of them side by side."""

    given: tf.Tensor  # 1 if the object had a first box.
    presence: tf.Tensor
    box: tf.Tensor
    expected: tf.Tensor  # The next frame's box, which the attention surrounds.
    velocity: tf.Tensor  # Pixels a frame.
    hidden: tf.Tensor
    cell: tf.Tensor
    memory: tf.Tensor  # The dorsal stream's.


class Observation(NamedTuple):
    """What one step gives beside its `Track`, for the losses and the outputs."""

    attention: tf.Tensor  # The box that was glimpsed.
    located: Located
    presence_logit: tf.Tensor
    future: tf.Tensor  # The box `lookahead` frames on.


class Decisions(NamedTuple):
    """The heads of the last layer, in its order. Each is [B,K,1], or [B,K,2] for x and y. Shifts are in box sizes."""

    match_trust: tf.Tensor  # How far to follow a dorsal stream that matches a template.
    box_shift: tf.Tensor
    box_growth: tf.Tensor  # A factor on the width and the height.
    velocity_rate: tf.Tensor  # How far the running velocity moves to the latest.
    attention_shift: tf.Tensor  # From where that velocity leads, to where to look next.
    template_rate: tf.Tensor  # How far a running template moves to the latest.
    presence_logit: tf.Tensor
    future_shift: tf.Tensor  # As `attention_shift`, for each frame of a lookahead.


HEAD_SIZES = Decisions(1, 2, 2, 2, 2, 1, 1, 2)


def decisions(outputs: tf.Tensor) -> Decisions:
    """Splits the last layer's outputs, and gives each head its range."""
    raw = Decisions(*tf.split(outputs, list(HEAD_SIZES), axis=-1))
    return Decisions(
        match_trust=tf.sigmoid(raw.match_trust + _TRUST_BIAS),
        box_shift=0.2 * raw.box_shift,
        box_growth=tf.exp(_LARGEST_LOG_GROWTH * tf.tanh(raw.box_growth)),
        velocity_rate=tf.sigmoid(raw.velocity_rate),
        attention_shift=0.5 * raw.attention_shift,
        template_rate=tf.sigmoid(raw.template_rate + _TEMPLATE_RATE_BIAS),
        presence_logit=raw.presence_logit + _PRESENCE_BIAS,
        future_shift=0.5 * raw.future_shift,
    )
