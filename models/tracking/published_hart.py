"""HART and MOHART with nothing added: the equations of their papers, and their three losses."""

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
from objectwise.models.tracking.objects import as_rows, by_object, frame_size, place_in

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
        **kwargs: those of `AttentiveTracker`, which also gives the call shapes. `relations` need `offsets=False`, and
            cannot be `gated`.

    Reference: Kosiorek, Bewley and Posner, "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    def __init__(self, dynamic_maps: int = 5, mask_units: int = 10, area_weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("dorsal", self.dorsal, tuple(self.dorsal_streams))
        if self.gated or (self.offsets and self.relations == "attention"):
            raise ValueError("The published relations are not gated, and have no offsets. Set both to False.")
        size, policy = self.hidden_size, self.dtype_policy
        self.make_lstm()
        if self.dorsal == "dynamic":
            # This follows the base class's stream, since `.keras` files know it as the model's second of its class.
            self.locate = DynamicFilters(size, dynamic_maps, mask_units, name="locate")
        self.decide = Mlp([size, 8 if self.lookahead else 6], "zeros", "elu", dtype=policy, name="decide")
        self.judge = Mlp([32, 1], "zeros", "elu", dtype=policy, name="judge")
        if self.positions:
            self.embed_place = keras.layers.Dense(size, dtype=policy, name="embed_place")

    def build_estimator(self) -> None:
        for layer in (self.decide, self.judge):
            layer.build((None, self.hidden_size + self.locate.cue_size))
        if self.positions:
            self.embed_place.build((None, 4))

    def _evened(self, maps: tf.Tensor) -> tf.Tensor:
        return normalised(maps)

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        # Spatial attention, equation 3.2 of Kosiorek's thesis.
        expected = self._misplaced(track.expected, first, noise)
        attention = around(centres(expected), expected[..., 2:] * self.locate.attention_scale(self.margin))
        glimpses = self.attend(frame, tf.stop_gradient(attention))
        maps = self._evened(self._v1_features(glimpses / (255 if frame.dtype.is_integer else 1), noise)[0])

        # Appearance attention, 3.3 and 3.4.
        located = self.locate(maps, as_rows(track.hidden), as_rows(track.memory))
        seen = by_object(tf.nn.elu(self.embed(self._ventral_features(maps, located.mask_logits, noise))), expected)
        if self.positions:
            seen += self.embed_place(place_in(frame, tf.stop_gradient(attention)))

        # State estimation, 3.5 to 3.8.
        _, output, (hidden, cell) = self.recur(seen, track, noise)
        known = tf.concat([output, by_object(located.cues, expected)], axis=-1)
        decided = tf.tanh(tf.cast(self.decide(known), tf.float32))
        shift, growth, next_shift = tf.split(decided[..., :6], 3, axis=-1)
        centre, size = tf.stop_gradient(centres(expected)), tf.stop_gradient(expected[..., 2:])
        extent = tf.clip_by_value(size * tf.exp(_LARGEST_LOG_GROWTH * growth), 1.0, frame_size(frame))
        box = tf.where(first, track.box, around(centre + _LARGEST_SHIFT * shift * size, extent))
        held = tf.stop_gradient(box)
        expected = around(centres(held) + _LARGEST_SHIFT / 2 * next_shift * size, held[..., 2:])
        future = around(centres(box) + self.lookahead * decided[..., -2:] * size, extent)

        logit = tf.cast(self.judge(tf.stop_gradient(known)), tf.float32) + _PRESENCE_BIAS
        presence = track.given * tf.where(first, 1.0, tf.stop_gradient(tf.sigmoid(logit)))
        track = track._replace(presence=presence, box=box, expected=expected, hidden=hidden, cell=cell)
        return track, Observation(attention, located, logit[..., 0], future)

    @property
    def terms(self) -> Terms:
        return Terms(losses.missed_overlap, expectation_weight=0.0, area_weight=self.area_weight, found_from_iou=0.2)


@keras.saving.register_keras_serializable("objectwise")
class PublishedMohart(PublishedHart):
    """MOHART as published: a `PublishedHart` for each object, with no dorsal or ventral stream, joined by attention.

    Args:
        **kwargs: these and the other arguments are those of `PublishedHart`.

    Example:
        >>> clip = {"frames": tf.zeros((1, 3, 48, 64, 3), tf.uint8), "boxes": tf.fill((1, 2, 4), 9.0)}
        >>> PublishedMohart(glimpse_size=8, hidden_size=8, lookahead=1)(clip)["future_boxes"].shape
        TensorShape([1, 3, 2, 4])

    Reference: Fuchs, Kosiorek, Sun, Parker Jones and Posner, "End-to-end Recurrent Multi-Object Tracking and Trajectory
    Prediction with Relational Reasoning", 2019.
    """

    def __init__(
        self,
        relations: str = "attention",
        dorsal: str = "none",
        ventral_maps: int = 0,
        positions: bool = True,
        offsets: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            relations=relations,
            dorsal=dorsal,
            ventral_maps=ventral_maps,
            positions=positions,
            offsets=offsets,
            **kwargs,
        )

    def _evened(self, maps: tf.Tensor) -> tf.Tensor:
        return maps  # This V1 learns its own scale.
