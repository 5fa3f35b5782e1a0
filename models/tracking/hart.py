"""Our variant of HART, which tracks an object from its first box, and MOHART, whose trackers talk to each other."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.common import Mlp
from objectwise.layers.dorsal import Dorsal
from objectwise.layers.tracking.correlation_dorsal import TemplateFilters
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking._hart_objective import Terms
from objectwise.models.tracking._hart_state import HEAD_SIZES, Decisions, Observation, Track, decisions
from objectwise.models.tracking.attentive import AttentiveTracker
from objectwise.models.tracking.objects import as_rows, by_object, frame_size, place_in

_MOTION_CUES, _POSITION_CUES = 6, 4  # The numbers that `_cues` adds to the dorsal stream's.


@keras.saving.register_keras_serializable("objectwise")
class Hart(AttentiveTracker):
    """Our variant of HART. It adds a template of each object, a running velocity, and a distance in its loss.

    Args:
        **kwargs: these and the other arguments are those of `AttentiveTracker`, which also gives the call shapes.

    Example:
        >>> clip = {"frames": tf.zeros((1, 3, 48, 64, 3), tf.uint8), "boxes": tf.constant([[[8.0, 8, 10, 20]]])}
        >>> Hart(glimpse_size=16, hidden_size=8)(clip)["boxes"].shape
        TensorShape([1, 3, 1, 4])

    Reference: Kosiorek, Bewley and Posner, "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    dorsal_streams: Mapping[str, type[Dorsal]] = {"template": TemplateFilters, **AttentiveTracker.dorsal_streams}

    def __init__(
        self, glimpse_size: int = 32, v1: Any = "small", dorsal: Any = "template", *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(glimpse_size, v1, dorsal, *args, **kwargs)
        size, policy = self.hidden_size, self.dtype_policy
        self.embed_cues = keras.layers.Dense(size, dtype=policy, name="embed_cues")
        self.make_lstm()
        self.decide = Mlp([size, sum(HEAD_SIZES)], "zeros", "elu", dtype=policy, name="decide")

    def build_estimator(self) -> None:
        cues = self.locate.cue_size + _MOTION_CUES + _POSITION_CUES * self.positions
        self.embed_cues.build((None, cues))
        self.decide.build((None, self.hidden_size + self.lstm_inputs + cues))

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        # Spatial attention reads a glimpse about the expected box, and V1 turns it into features.
        expected = self._misplaced(track.expected, first, noise)
        size = tf.stop_gradient(expected[..., 2:])
        attention = around(centres(expected), expected[..., 2:] * self.locate.attention_scale(self.margin))
        glimpses = self.attend(frame, self.locate.glimpsed(attention))
        maps, visible = self._v1_features(glimpses / (255 if frame.dtype.is_integer else 1), noise)

        # Appearance attention: the dorsal stream segments the object, and its mask selects the ventral features.
        memory = tf.where(first, self.locate.first_memory(maps), as_rows(track.memory))
        located = self.locate(maps, as_rows(track.hidden), memory)
        appearance = self._ventral_features(maps, located.mask_logits, noise)

        # State estimation: the LSTM takes those in, and an MLP reads its output.
        cues = self._cues(frame, expected, by_object(located.cues, size), visible, track, first)
        decided, (hidden, cell) = self._estimate_state(appearance, cues, track, noise)

        # The box is a correction to the expected one. The published dorsal stream leaves that as it is.
        trust = decided.match_trust * visible * (1 - tf.cast(first, tf.float32))
        match = by_object(located.shift, size) * tf.stop_gradient(attention[..., 2:])
        expected = self.locate.corrected(expected, match, trust)
        extent = tf.clip_by_value(expected[..., 2:] * decided.box_growth, 1.0, frame_size(frame))
        box = tf.where(first, track.box, around(centres(expected) + size * decided.box_shift, extent))

        # Where to look next, and what to remember.
        velocity = track.velocity + decided.velocity_rate * (centres(box) - centres(track.box) - track.velocity)
        expected = around(centres(box) + (velocity + size * decided.attention_shift), box[..., 2:])
        future = around(centres(box) + self.lookahead * (velocity + size * decided.future_shift), box[..., 2:])
        offset = (centres(box) - centres(attention)) / attention[..., 2:]
        memory = self.locate.remember(maps, as_rows(offset), as_rows(trust * decided.template_rate), memory)
        presence = track.given * tf.where(first, 1.0, tf.stop_gradient(tf.sigmoid(decided.presence_logit)))
        track = Track(track.given, presence, box, expected, velocity, hidden, cell, by_object(memory, size))
        return track, Observation(attention, located, decided.presence_logit[..., 0], future)

    def _cues(
        self,
        frame: tf.Tensor,
        expected: tf.Tensor,
        dorsal_cues: tf.Tensor,
        visible: tf.Tensor,
        track: Track,
        first: tf.Tensor,
    ) -> tf.Tensor:
        """Returns what the LSTM is told beside the features, each of about unit size."""
        size = tf.stop_gradient(expected[..., 2:])
        is_first, log_aspect = tf.cast(first, tf.float32) + 0 * visible, tf.math.log(size[..., :1] / size[..., 1:])
        cues = [dorsal_cues, 4 * track.velocity / size, visible, track.presence, is_first, log_aspect / 2]
        if self.positions:
            cues.append(place_in(frame, tf.stop_gradient(expected)))
        return tf.concat(cues, axis=-1)

    def _estimate_state(
        self, appearance: tf.Tensor, cues: tf.Tensor, track: Track, noise: Tensors
    ) -> tuple[Decisions, list[tf.Tensor]]:
        """Returns the heads and the LSTM's states."""
        seen = tf.nn.elu(by_object(self.embed(appearance), cues) + self.embed_cues(cues))
        seen, output, states = self.recur(seen, track, noise)
        heads = self.decide(tf.concat([output, seen, cues], axis=-1))
        return decisions(tf.cast(heads, tf.float32)), states

    @property
    def terms(self) -> Terms:
        return Terms()


@keras.saving.register_keras_serializable("objectwise")
class Mohart(Hart):
    """`Hart`, with its trackers joined by self-attention unless `relations` says otherwise.

    Args:
        **kwargs: these and `relations` are those of `Hart`.

    Reference: Fuchs, Kosiorek, Sun, Parker Jones and Posner, "End-to-end Recurrent Multi-Object Tracking and Trajectory
    Prediction with Relational Reasoning", 2019.
    """

    def __init__(self, relations: str = "attention", **kwargs: Any) -> None:
        super().__init__(relations=relations, **kwargs)
