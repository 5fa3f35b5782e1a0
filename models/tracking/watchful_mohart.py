"""MOHART with a confidence that it acts on, for whole videos."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.tracking.glimpse_backbones import normalised
from objectwise.metrics.boxes import box_iou
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.core.noise import Noise
from objectwise.models.tracking._hart_objective import Terms
from objectwise.models.tracking._hart_state import Decisions, Observation, Track
from objectwise.models.tracking.hart import Mohart
from objectwise.models.tracking.objects import spiral

_SAME_OBJECT = 0.55  # An IoU.
_SURE_ELSEWHERE = 0.9  # The confidence that a match needs, if it is not where the object was expected.
_DECOY_SHARE, _NEIGHBOUR_SHARE = 0.8, 0.35  # Of blacked-out glimpses: those that show another place, or another object.


@keras.saving.register_keras_serializable("objectwise")
class WatchfulMohart(Mohart):
    """`Mohart`, whose `presence` is trained to say whether it sees its own object.

    While a track is lost it learns no appearance, and every second glimpse searches elsewhere. Of two tracks on one
    object, the less sure is lost. It takes `Mohart`'s arguments. Training teaches it in the blackouts, most of which
    show it the wrong place, so `blackout_rate` must be above 0.
    """

    def build(self, inputs_shape: Any = None) -> None:
        super().build(inputs_shape)
        self.state_sizes = (*self.state_sizes[:-1], self.state_sizes[-1] + 1)  # The memory ends with the frames lost.

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        track, lost_frames = track._replace(memory=track.memory[..., :-1]), track.memory[..., -1:]
        if "decoy" in noise:
            elsewhere, place = _decoy(track, noise)
            noise = {**noise, "lit": tf.where(elsewhere, 1.0, noise["lit"])}
        else:
            elsewhere, place = _scouted(track, lost_frames)
        looking = track._replace(expected=tf.where(elsewhere, tf.stop_gradient(place), track.expected))
        matched, seen = super().advance(frame, looking, first, noise)

        refused = elsewhere & ("decoy" in noise or matched.presence < _SURE_ELSEWHERE)
        refused |= ~first & _is_taken(matched, seen.presence_logit, refused)
        onwards = around(centres(track.expected) + track.velocity, track.expected[..., 2:])
        coasting = track._replace(presence=0.4 * matched.presence, box=track.expected, expected=onwards)
        # A jump to a distant match is no velocity.
        rejoined = matched._replace(expected=matched.box, velocity=0 * track.velocity)
        track = _chosen(refused, coasting, _chosen(elsewhere, rejoined, matched))
        lost_frames = tf.where(track.presence > 0.5, 0.0, lost_frames + 1)
        return track._replace(memory=tf.concat([track.memory, lost_frames], axis=-1)), seen

    def _v1_features(self, glimpses: tf.Tensor, noise: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        maps, visible = super()._v1_features(glimpses, noise)
        return normalised(maps), visible

    def _estimate_state(
        self, appearance: tf.Tensor, cues: tf.Tensor, track: Track, noise: Tensors
    ) -> tuple[Decisions, list[tf.Tensor]]:
        """A doubtful match moves neither the box nor the template."""
        decided, states = super()._estimate_state(appearance, cues, track, noise)
        belief = tf.stop_gradient(tf.sigmoid(2 * decided.presence_logit))
        return decided._replace(match_trust=belief * decided.match_trust, box_growth=decided.box_growth**belief), states

    def noise_spec(self, shapes: Any) -> dict[str, Noise]:
        return super().noise_spec(shapes) | {"decoy": Noise("uniform", (*shapes["boxes"][:2], 3))}

    @property
    def terms(self) -> Terms:
        return Terms(found_from_iou=0.2)


def _moved(boxes: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    return around(centres(boxes) + sizes * boxes[..., 2:], boxes[..., 2:])


def _scouted(track: Track, lost_frames: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns which tracks look elsewhere in this frame, and where."""
    direction, reach = spiral(lost_frames / 2)
    distance = 0.7 + tf.minimum(lost_frames / 15, 2.0) * reach
    return (lost_frames > 0) & (lost_frames % 2 == 0), _moved(track.expected, distance * direction)


def _decoy(track: Track, noise: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
    """The same in training, where it is never the object's own place."""
    chosen, turn, reach = tf.split(noise["decoy"], 3, axis=-1)
    direction = tf.concat([tf.cos(2 * math.pi * turn), tf.sin(2 * math.pi * turn)], axis=-1)
    neighbour, is_given = (tf.roll(x, 1, axis=1) for x in (track.expected, track.given))
    is_other = (is_given > 0) & (box_iou(neighbour, track.expected)[..., None] == 0)
    places = _moved(track.expected, (1.2 + reach) * direction)
    return (noise["lit"] == 0) & (chosen < _DECOY_SHARE), tf.where(
        is_other & (chosen < _NEIGHBOUR_SHARE), neighbour, places
    )


def _is_taken(track: Track, logits: tf.Tensor, refused: tf.Tensor) -> tf.Tensor:
    """Returns [B,K,1]: whether a surer track has found the same object. Of equals, the first is the surer."""
    order, holds = tf.range(tf.shape(logits)[1]), ((track.presence > 0.5) & ~refused)[:, None, :, 0]
    own, others = logits[..., None], logits[:, None]
    surer = (others > own) | ((others == own) & (order < order[:, None]))
    same = box_iou(track.box[:, :, None], track.box[:, None]) > _SAME_OBJECT
    return tf.reduce_any(holds & surer & same, axis=-1, keepdims=True)


def _chosen(condition: tf.Tensor, chosen: Track, otherwise: Track) -> Track:
    return Track(*(tf.where(condition, x, y) for x, y in zip(chosen, otherwise, strict=True)))
