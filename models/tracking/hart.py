"""HART, which tracks an object from its first box, and MOHART, whose trackers talk to each other."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers import dorsal, relations, v1
from objectwise.layers.common import Mlp, check_choice, check_positive_integers
from objectwise.layers.template_filters import TemplateFilters
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.core.noise import Noise
from objectwise.models.tracking._hart_objective import WEIGHTED_LOSSES, Terms, objective
from objectwise.models.tracking._hart_state import HEAD_SIZES, Decisions, Observation, Track, decisions
from objectwise.models.tracking._objects import as_rows, by_object, frame_size, given_boxes
from objectwise.models.tracking._pretrained import load_resnet
from objectwise.models.tracking.base import TrackingModel

_DORSAL_STREAMS = {"template": TemplateFilters, "dynamic": dorsal.DynamicFilters, "none": dorsal.Dorsal}
_MOTION_CUES, _POSITION_CUES = 6, 4  # The numbers that `_cues` adds to the dorsal stream's.
_BLANK_VARIANCE = 1e-4  # A glimpse whose pixels vary much less than this shows nothing.


@keras.saving.register_keras_serializable("objectwise")
class Hart(TrackingModel):
    """Follows objects through video of any size, looking only at a glimpse about each.

    `advance` is the algorithm, for one frame. `TrackingModel` describes the inputs.

    Args:
        glimpse_size: the side of a glimpse, in pixels.
        v1: "small", "kth", "alexnet", "mohart", "resnet18", "APPLICATION:LAYER" of `keras.applications`, or any Keras
            layer from standardised glimpses [N,side,side,3] to feature maps.
        dorsal: the dorsal stream, which is a `layers.dorsal.Dorsal` or the name of one: the published "dynamic"
            filters, our own "template" filters, or "none".
        ventral_maps: of the ventral stream's 1×1 convolution. 0 leaves it out.
        hidden_size: of the dense layers and of the LSTM.
        zoneout, dropout: the rates in the LSTM, and after the ventral stream.
        spatial_loss, appearance_loss: whether each trains the model.
        filter_decay: the weight of the dynamic filters' squared size.
        positions: tell the model where in the frame it looks, which ties it to one scene.
        lookahead: also predict each box so many frames on.
        blackout_rate: the share of training clips in which up to four frames are black.
        jitter: the deviation, in boxes, by which training misplaces the attention.
        relations: how trackers are joined: "none", "attention", "max_pooling" or "mlp".
        heads, offsets: attention's heads, and whether it knows where each object is from each other.
        num_objects: the most that an "mlp" takes. The others take any number.
        gated: whether each object's own features scale what it is told.
        pretrained: the Hub name or the folder from which `load_pretrained` takes the frozen weights of "resnet18".

    Returns:
        `boxes` [B,T,K,4] and `presence` [B,T,K]; with a `lookahead`, also `future_boxes` [B,T,K,4].

    Example:
        >>> clip = {"frames": tf.zeros((1, 3, 48, 64, 3), tf.uint8), "boxes": tf.constant([[[8.0, 8, 10, 20]]])}
        >>> Hart(glimpse_size=16, hidden_size=8)(clip)["boxes"].shape
        TensorShape([1, 3, 1, 4])

    Reference: Kosiorek, Bewley and Posner, "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    def __init__(
        self,
        glimpse_size: int = 32,
        v1: Any = "small",
        dorsal: Any = "template",
        ventral_maps: int = 2,
        hidden_size: int = 64,
        zoneout: float = 0.05,
        dropout: float = 0.0,
        spatial_loss: bool = True,
        appearance_loss: bool = True,
        filter_decay: float = 1e-4,
        positions: bool = False,
        lookahead: int = 0,
        blackout_rate: float = 0.0,
        jitter: float = 0.0,
        relations: str = "none",
        heads: int = 4,
        offsets: bool = True,
        num_objects: int = 5,
        gated: bool = False,
        pretrained: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(glimpse_size=glimpse_size, hidden_size=hidden_size, num_objects=num_objects)
        if not (0 <= dropout < 1 and 0 <= blackout_rate <= 1):
            raise ValueError("dropout must be at least 0 and under 1, and blackout_rate from 0 to 1.")
        if pretrained and v1 != "resnet18":
            raise ValueError('pretrained weights are for v1="resnet18". Choose that, or leave pretrained empty.')
        self.glimpse_size, self.ventral_maps = glimpse_size, ventral_maps
        self.hidden_size, self.zoneout, self.dropout, self.filter_decay = hidden_size, zoneout, dropout, filter_decay
        self.spatial_loss, self.appearance_loss, self.positions = spatial_loss, appearance_loss, positions
        self.lookahead, self.blackout_rate, self.jitter = lookahead, blackout_rate, jitter
        self.relations, self.heads, self.offsets, self.num_objects = relations, heads, offsets, num_objects
        self.gated, self.pretrained = gated, pretrained
        self.v1, self.dorsal = (
            keras.saving.deserialize_keras_object(x) if isinstance(x, dict) else x for x in (v1, dorsal)
        )
        self._make_layers()

    def _make_layers(self) -> None:
        check_choice("relations", self.relations, relations.KINDS)
        policy, size, side = self.dtype_policy, self.hidden_size, self.glimpse_size
        self.attend = layers.GaussianAttention((side, side), name="attend")
        self.see = v1.named_v1(self.v1, side, dtype=policy, name="see") if isinstance(self.v1, str) else self.v1
        self.locate = _named_dorsal(self.dorsal, size) if isinstance(self.dorsal, str) else self.dorsal
        if self.ventral_maps:
            self.ventral = keras.layers.Dense(self.ventral_maps, "elu", dtype=policy, name="ventral")
        self.embed = keras.layers.Dense(size, dtype=policy, name="embed")
        self.embed_cues = keras.layers.Dense(size, dtype=policy, name="embed_cues")
        if self.relations != "none":
            arguments = (self.relations, size, self.heads, self.offsets, self.num_objects, self.gated)
            self.relate = relations.Relations(*arguments, dtype=policy, name="relate")
        self.lstm = layers.ZoneoutLSTMCell(size, self.zoneout, dtype=policy, name="lstm")
        self.decide = Mlp([size, sum(HEAD_SIZES)], "zeros", "elu", dtype=policy, name="decide")

    def build(self, inputs_shape: Any = None) -> None:
        """No weight depends on the frames' size, their number or the objects'."""
        self.attend.build((None, None, None, 3), (None, None, 4))
        maps = tuple(self.see(keras.KerasTensor((None, self.glimpse_size, self.glimpse_size, 3))).shape)
        if len(maps) != 4:
            raise ValueError(f"v1 must return feature maps [N,h,w,C], not shape {maps}.")
        if not self.locate.built:
            self.locate.build(maps)
        if self.ventral_maps:
            self.ventral.build(maps)
        self.maps_shape = (*maps[1:3], self.ventral_maps or maps[3])
        self.embed.build((None, math.prod(self.maps_shape)))
        self._build_estimator()
        self.margin = self.add_weight(
            (2,), "zeros", "float32", trainable=self.locate.learns_margin, autocast=False, name="margin"
        )
        self.loss_weights_log = self.add_weight(
            (len(WEIGHTED_LOSSES),), "zeros", "float32", autocast=False, name="loss_weights"
        )
        self.state_sizes = (1, 1, 4, 4, 2, *[self.hidden_size] * 2, self.locate.memory_size)  # Of a `Track`.

    def _build_estimator(self) -> None:
        size, joined = self.hidden_size, self.hidden_size * (1 if self.relations == "none" else 2)
        cues = self.locate.cue_size + _MOTION_CUES + _POSITION_CUES * self.positions
        self.embed_cues.build((None, cues))
        if self.relations != "none":
            self.relate.build((None, None, 2 * size))
        self.lstm.build((None, joined))
        self.decide.build((None, size + joined + cues))

    def load_pretrained(self) -> None:
        if self.pretrained:
            load_resnet(self.see, self.pretrained)

    @property
    def most_objects(self) -> int | None:
        return self.num_objects if self.relations == "mlp" else None

    def first_track(self, boxes: tf.Tensor) -> Track:
        boxes, given = given_boxes(boxes)
        return Track(given, given, boxes, boxes, *(0 * given + tf.zeros(size) for size in self.state_sizes[4:]))

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        """Finds the objects in a frame [B,H,W,3]. Where it is the `first`, their boxes stay as they were given."""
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

    def _misplaced(self, boxes: tf.Tensor, first: tf.Tensor, noise: Tensors) -> tf.Tensor:
        """Training moves the expected boxes at random, so that the model learns to recover."""
        if "jitter" not in noise:
            return boxes
        moved = tf.where(first, 0.0, self.jitter * noise["jitter"] * noise["lit"])
        return around(centres(boxes) + moved[..., :2] * boxes[..., 2:], boxes[..., 2:] * tf.exp(moved[..., 2:]))

    def _v1_features(self, glimpses: tf.Tensor, noise: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns V1's maps [B*K,h,w,C], and whether each glimpse shows anything [B,K,1]."""
        rows = tf.reshape(glimpses, (-1, self.glimpse_size**2 * 3))
        if "lit" in noise:
            rows *= as_rows(noise["lit"])
        mean, variance = tf.nn.moments(rows, -1, keepdims=True)
        standard = tf.reshape((rows - mean) * tf.math.rsqrt(variance + 1e-3), (-1, *glimpses.shape[2:]))
        visible = by_object(tf.tanh(tf.stop_gradient(variance) / _BLANK_VARIANCE), glimpses)
        return tf.cast(self.see(standard, training=False), tf.float32), visible

    def _ventral_features(self, maps: tf.Tensor, mask_logits: tf.Tensor, noise: Tensors) -> tf.Tensor:
        """Returns the object's features as one vector, [B*K,F]."""
        features = tf.cast(self.ventral(maps), tf.float32) if self.ventral_maps else maps
        features = tf.reshape(features * tf.sigmoid(mask_logits)[..., None], (-1, math.prod(self.maps_shape)))
        if "dropout" in noise:
            features *= tf.cast(as_rows(noise["dropout"]) >= self.dropout, tf.float32) / (1 - self.dropout)
        return features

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
        centre, size = tf.stop_gradient(centres(expected)), tf.stop_gradient(expected[..., 2:])
        is_first, log_aspect = tf.cast(first, tf.float32) + 0 * visible, tf.math.log(size[..., :1] / size[..., 1:])
        cues = [dorsal_cues, 4 * track.velocity / size, visible, track.presence, is_first, log_aspect / 2]
        if self.positions:
            cues += [4 * centre / frame_size(frame) - 2, size / frame_size(frame)]
        return tf.concat(cues, axis=-1)

    def _estimate_state(
        self, appearance: tf.Tensor, cues: tf.Tensor, track: Track, noise: Tensors
    ) -> tuple[Decisions, list[tf.Tensor]]:
        """Returns the heads and the LSTM's states. In MOHART, the trackers first tell each other what they see."""
        seen = tf.cast(tf.nn.elu(by_object(self.embed(appearance), cues) + self.embed_cues(cues)), tf.float32)
        if self.relations != "none":
            places = tf.stop_gradient(centres(track.expected)), tf.stop_gradient(track.expected[..., 2:])
            told = self.relate(tf.concat([seen, track.hidden], axis=-1), track.presence[..., 0], *places)
            seen = tf.concat([seen, told], axis=-1)
        output, states = self.lstm(seen, [track.hidden, track.cell], noise.get("zoneout"))
        heads = self.decide(tf.concat([tf.cast(output, tf.float32), seen, cues], axis=-1))
        return decisions(tf.cast(heads, tf.float32)), [tf.cast(state, tf.float32) for state in states]

    def start(self, frame: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        return self._outputs(*self.advance(frame, self.first_track(boxes), tf.constant(True), {}))

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        track = Track(*tf.split(state, self.state_sizes, axis=-1))
        return self._outputs(*self.advance(frame, track, tf.constant(False), {}))

    def _outputs(self, track: Track, seen: Observation) -> Tensors:
        outputs = {"boxes": track.box * track.given, "presence": track.presence[..., 0], "state": tf.concat(track, -1)}
        return outputs | ({"future_boxes": seen.future * track.given} if self.lookahead else {})

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        each = shapes["boxes"][:2]
        spec = {"blackout": Noise("uniform", (3,)), "zoneout": Noise("uniform", (*each, 2 * self.hidden_size))}
        spec |= {"jitter": Noise("normal", (*each, 4))} if self.jitter else {}
        return spec | ({"dropout": Noise("uniform", (*each, math.prod(self.maps_shape)))} if self.dropout else {})

    @property
    def terms(self) -> Terms:
        return Terms()

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return objective(self, batch, noise)

    def get_config(self) -> dict[str, Any]:
        networks = ("glimpse_size", "pretrained", "ventral_maps", "hidden_size", "positions", "lookahead")
        training = ("zoneout", "dropout", "spatial_loss", "appearance_loss", "filter_decay", "blackout_rate", "jitter")
        names = itertools.chain(networks, training, ("relations", "heads", "offsets", "num_objects", "gated"))
        components = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in ("v1", "dorsal")}
        return super().get_config() | {name: getattr(self, name) for name in names} | components


@keras.saving.register_keras_serializable("objectwise")
class Mohart(Hart):
    """`Hart`, with its trackers joined by self-attention unless `relations` says otherwise.

    Reference: Fuchs, Kosiorek, Sun, Parker Jones and Posner, "End-to-end Recurrent Multi-Object Tracking and Trajectory
    Prediction with Relational Reasoning", 2019.
    """

    def __init__(self, relations: str = "attention", **kwargs: Any) -> None:
        super().__init__(relations=relations, **kwargs)


def _named_dorsal(name: str, units: int) -> dorsal.Dorsal:
    check_choice("dorsal", name, tuple(_DORSAL_STREAMS))
    return _DORSAL_STREAMS[name](units, name="locate")
