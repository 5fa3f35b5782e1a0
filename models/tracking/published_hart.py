"""HART with nothing added: the equations of its paper, and their three losses."""

from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, check_choice
from objectwise.layers.dorsal import DynamicFilters
from objectwise.layers.tracking.glimpse_backbones import normalised
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking import losses
from objectwise.models.tracking._hart_objective import Terms
from objectwise.models.tracking._hart_state import Observation, Track
from objectwise.models.tracking.attentive import AttentiveTracker
from objectwise.models.tracking.objects import as_rows, by_object, frame_size

# The most that a box moves in a frame, in its sizes, and that the logarithm of a side changes.
_LARGEST_SHIFT, _LARGEST_LOG_GROWTH = 0.6, 0.15
_PRESENCE_BIAS = 3


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class PublishedHart(AttentiveTracker):
    """HART as published: it has no template, no running velocity and no distance in its loss.

    Its `presence` is read from the LSTM and the mask by a layer that passes no gradient back, and moves no box.

    Args:
        dynamic_maps: the number of maps of each dynamic filter.
        mask_units: the width of the layer that reads the dynamic filters' mask.
        area_weight: the weight of the part of the spatial loss that keeps the attention small.
        **kwargs: those of `AttentiveTracker`, which also gives the call shapes, but for `relations`, `lookahead` and
            `positions`.

    Reference: Kosiorek, Bewley and Posner, "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    def __init__(self, dynamic_maps: int = 5, mask_units: int = 10, area_weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("dorsal", self.dorsal, tuple(self.dorsal_streams))
        if self.relations != "none" or self.lookahead or self.positions:
            raise ValueError("The published HART has no relations, lookahead or positions.")
        size, policy = self.hidden_size, self.dtype_policy
        self.make_lstm()
        if self.dorsal == "dynamic":
            # This follows the base class's stream, since `.keras` files know it as the model's second of its class.
            self.locate = DynamicFilters(size, dynamic_maps, mask_units, name="locate")
        self.decide = Mlp([size, 6], "zeros", "elu", dtype=policy, name="decide")
        self.judge = Mlp([32, 1], "zeros", "elu", dtype=policy, name="judge")

    def build_estimator(self) -> None:
        for layer in (self.decide, self.judge):
            layer.build((None, self.hidden_size + self.locate.cue_size))

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        # Spatial attention, equation 3.2 of Kosiorek's thesis.
        expected = self._misplaced(track.expected, first, noise)
        attention = around(centres(expected), expected[..., 2:] * self.locate.attention_scale(self.margin))
        glimpses = self.attend(frame, tf.stop_gradient(attention))
        maps = normalised(self._v1_features(glimpses / (255 if frame.dtype.is_integer else 1), noise)[0])

        # Appearance attention, 3.3 and 3.4.
        located = self.locate(maps, as_rows(track.hidden), as_rows(track.memory))
        seen = tf.nn.elu(self.embed(self._ventral_features(maps, located.mask_logits, noise)))

        # State estimation, 3.5 to 3.8.
        _, output, (hidden, cell) = self.recur(by_object(seen, expected), track, noise)
        known = tf.concat([output, by_object(located.cues, expected)], axis=-1)
        shift, growth, next_shift = tf.split(tf.tanh(tf.cast(self.decide(known), tf.float32)), 3, axis=-1)
        centre, size = tf.stop_gradient(centres(expected)), tf.stop_gradient(expected[..., 2:])
        extent = tf.clip_by_value(size * tf.exp(_LARGEST_LOG_GROWTH * growth), 1.0, frame_size(frame))
        box = tf.where(first, track.box, around(centre + _LARGEST_SHIFT * shift * size, extent))
        held = tf.stop_gradient(box)
        expected = around(centres(held) + _LARGEST_SHIFT / 2 * next_shift * size, held[..., 2:])

        logit = tf.cast(self.judge(tf.stop_gradient(known)), tf.float32) + _PRESENCE_BIAS
        presence = track.given * tf.where(first, 1.0, tf.stop_gradient(tf.sigmoid(logit)))
        track = track._replace(presence=presence, box=box, expected=expected, hidden=hidden, cell=cell)
        return track, Observation(attention, located, logit[..., 0], box)

    @property
    def terms(self) -> Terms:
        return Terms(losses.missed_overlap, expectation_weight=0.0, area_weight=self.area_weight, found_from_iou=0.2)
