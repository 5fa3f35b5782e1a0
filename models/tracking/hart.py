"""HART, which tracks an object from its first box, and MOHART, whose trackers talk to each other."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers import dorsal, relations, v1
from objectwise.layers.common import Mlp, check_choice, check_positive_integers
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function
from objectwise.models.core.boxes import around, centres
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import cross_entropy
from objectwise.models.core.streams import shaped_like, whole_clip
from objectwise.models.tracking import losses

_DORSAL = {"template": dorsal.TemplateFilters, "dynamic": dorsal.DynamicFilters, "none": dorsal.Dorsal}
_HEADS = {"trust": 1, "nudge": 2, "grow": 2, "inertia": 2, "look": 2, "recall": 1, "presence": 1, "future": 2}
_LOSSES = ("tracking", "spatial", "appearance")
_LONGEST_BLACKOUT = 4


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


class Glance(NamedTuple):
    """What one step saw, beside its `Track`."""

    attention: tf.Tensor
    located: dorsal.Located
    presence_logit: tf.Tensor
    future: tf.Tensor


@keras.saving.register_keras_serializable("objectwise")
class Hart(Model):
    """Follows objects through video of any size, looking only at a glimpse about each.

    It takes `{"frames": [B,T,H,W,3], "boxes": [B,K,4]}`, with the first frame's boxes as x, y, width and height in
    pixels. A box of no size is no object. Training takes every frame's `boxes` [B,T,K,4], which are 0 where an object
    is absent.

    Args:
        glimpse_size: the side of a glimpse, in pixels.
        v1: "small", "kth", "alexnet", "mohart", "APPLICATION:LAYER" of `keras.applications`, or any Keras layer from
            standardised glimpses [N,side,side,3] to feature maps.
        dorsal: its filters are the object's "template", "dynamic" as published, or "none".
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

    Returns:
        `boxes` [B,T,K,4] and `presence` [B,T,K]; with a `lookahead`, also `future_boxes` [B,T,K,4].

    Example:
        >>> clip = {"frames": tf.zeros((1, 3, 48, 64, 3), tf.uint8), "boxes": tf.constant([[[8.0, 8, 10, 20]]])}
        >>> Hart(glimpse_size=16, hidden_size=8)(clip)["boxes"].shape
        TensorShape([1, 3, 1, 4])

    Reference: Kosiorek, Bewley and Posner, "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    input_key = "frames"

    def __init__(
        self,
        glimpse_size: int = 32,
        v1: Any = "small",
        dorsal: str = "template",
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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(glimpse_size=glimpse_size, hidden_size=hidden_size, num_objects=num_objects)
        check_choice("dorsal", dorsal, tuple(_DORSAL))
        if not (0 <= dropout < 1 and 0 <= blackout_rate <= 1):
            raise ValueError("dropout must be at least 0 and under 1, and blackout_rate from 0 to 1.")
        self.glimpse_size, self.dorsal, self.ventral_maps = glimpse_size, dorsal, ventral_maps
        self.hidden_size, self.zoneout, self.dropout, self.filter_decay = hidden_size, zoneout, dropout, filter_decay
        self.spatial_loss, self.appearance_loss, self.positions = spatial_loss, appearance_loss, positions
        self.lookahead, self.blackout_rate, self.jitter = lookahead, blackout_rate, jitter
        self.relations, self.heads, self.offsets, self.num_objects = relations, heads, offsets, num_objects
        self.gated = gated
        self.v1 = keras.saving.deserialize_keras_object(v1) if isinstance(v1, dict) else v1
        self._make_layers()

    def _make_layers(self) -> None:
        check_choice("relations", self.relations, relations.KINDS)
        policy, size, side = self.dtype_policy, self.hidden_size, self.glimpse_size
        self.attend = layers.GaussianAttention((side, side), name="attend")
        self.see = v1.named_v1(self.v1, side, dtype=policy, name="see") if isinstance(self.v1, str) else self.v1
        self.locate = _DORSAL[self.dorsal](size, name="locate")
        if self.ventral_maps:
            self.ventral = keras.layers.Dense(self.ventral_maps, "elu", dtype=policy, name="ventral")
        self.embed = keras.layers.Dense(size, dtype=policy, name="embed")
        self.embed_cues = keras.layers.Dense(size, dtype=policy, name="embed_cues")
        if self.relations != "none":
            arguments = (self.relations, size, self.heads, self.offsets, self.num_objects, self.gated)
            self.relate = relations.Relations(*arguments, dtype=policy, name="relate")
        self.lstm = layers.ZoneoutLSTMCell(size, self.zoneout, dtype=policy, name="lstm")
        self.decide = Mlp([size, sum(_HEADS.values())], "zeros", "elu", dtype=policy, name="decide")

    def build(self, inputs_shape: Any = None) -> None:
        """No weight depends on the frames' size, their number or the objects'."""
        size, joined = self.hidden_size, self.hidden_size * (1 if self.relations == "none" else 2)
        self.attend.build((None, None, None, 3), (None, None, 4))
        maps = tuple(self.see(keras.KerasTensor((None, self.glimpse_size, self.glimpse_size, 3))).shape)
        if len(maps) != 4:
            raise ValueError(f"v1 must return feature maps [N,h,w,C], not shape {maps}.")
        self.locate.build(maps)
        if self.ventral_maps:
            self.ventral.build(maps)
        self.maps_shape = (*maps[1:3], self.ventral_maps or maps[3])
        cues = self.locate.cue_size + 6 + 4 * self.positions
        self.embed.build((None, math.prod(self.maps_shape)))
        self.embed_cues.build((None, cues))
        if self.relations != "none":
            self.relate.build((None, None, 2 * size))
        self.lstm.build((None, joined))
        self.decide.build((None, size + joined + cues))
        self.margin = self.add_weight(
            (2,), "zeros", "float32", trainable=self.dorsal != "template", autocast=False, name="margin"
        )
        self.loss_weights_log = self.add_weight((3,), "zeros", name="loss_weights", dtype="float32", autocast=False)
        self.state_sizes = (1, 1, 4, 4, 2, size, size, self.locate.memory_size)

    def first_track(self, boxes: tf.Tensor) -> Track:
        boxes = tf.cast(boxes, tf.float32)
        given = tf.reduce_all(tf.math.is_finite(boxes), -1, True) & tf.reduce_all(boxes[..., 2:] > 0, -1, True)
        boxes, given = tf.where(given, boxes, 1.0), tf.cast(given, tf.float32)
        return Track(given, given, boxes, boxes, *(0 * given + tf.zeros(size) for size in self.state_sizes[4:]))

    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Glance]:
        """Finds the objects in a frame [B,H,W,3]. Where it is the `first`, their boxes stay as they were given."""
        expected = track.expected
        if "jitter" in noise:
            moved = tf.where(first, 0.0, self.jitter * noise["jitter"] * noise["lit"])
            expected = around(
                centres(expected) + moved[..., :2] * expected[..., 2:], expected[..., 2:] * tf.exp(moved[..., 2:])
            )
        size = tf.stop_gradient(expected[..., 2:])
        # A template fills half its glimpse. Otherwise the margin is learned, and gradients pass through the glimpse.
        templated = self.dorsal == "template"
        attention = around(
            centres(expected), expected[..., 2:] * (2.0 if templated else 1 + tf.nn.softplus(self.margin))
        )
        glimpses = self.attend(frame, tf.stop_gradient(attention) if templated else attention)
        maps, visible = self._features(glimpses / (255 if frame.dtype.is_integer else 1), noise)

        memory = tf.where(first, self.locate.first_memory(maps), _flat(track.memory))
        located = self.locate(maps, _flat(track.hidden), memory)
        cues = [self._by_object(located.cues, size), 4 * track.velocity / size, visible, track.presence]
        cues += [tf.cast(first, tf.float32) + 0 * visible, tf.math.log(size[..., :1] / size[..., 1:]) / 2]
        if self.positions:
            frame_size = tf.cast(tf.shape(frame)[2:0:-1], tf.float32)
            cues += [4 * tf.stop_gradient(centres(expected)) / frame_size - 2, size / frame_size]
        heads, states = self._think(maps, located, tf.concat(cues, axis=-1), track, noise)

        trust = tf.sigmoid(heads["trust"] + 3) * visible * (1 - tf.cast(first, tf.float32))
        if templated:  # What the glimpse corrects does not depend on where it was taken.
            expected -= tf.stop_gradient(trust) * (expected - tf.stop_gradient(expected))
        shift = trust * self._by_object(located.shift, size) * tf.stop_gradient(attention[..., 2:])
        centre = centres(expected) + shift + 0.2 * size * heads["nudge"]
        found = around(centre, tf.clip_by_value(expected[..., 2:] * tf.exp(0.1 * tf.tanh(heads["grow"])), 1, 1e5))
        box = tf.where(first, track.box, found)
        velocity = track.velocity + tf.sigmoid(heads["inertia"]) * (centres(box) - centres(track.box) - track.velocity)
        future, expected = (
            around(centres(box) + frames * (velocity + 0.5 * size * heads[name]), box[..., 2:])
            for frames, name in ((self.lookahead, "future"), (1, "look"))
        )
        offset = (centres(box) - centres(attention)) / attention[..., 2:]
        memory = self.locate.remember(maps, _flat(offset), _flat(trust * tf.sigmoid(heads["recall"] - 1.5)), memory)
        logit = heads["presence"] + 3
        presence = track.given * tf.where(first, 1.0, tf.stop_gradient(tf.sigmoid(logit)))
        hidden, cell = states
        track = Track(track.given, presence, box, expected, velocity, hidden, cell, self._by_object(memory, size))
        return track, Glance(attention, located, logit[..., 0], future)

    def _features(self, glimpses: tf.Tensor, noise: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns V1's maps [B*K,h,w,C], and whether each glimpse shows anything [B,K,1]."""
        rows = tf.reshape(glimpses, (-1, self.glimpse_size**2 * 3))
        if "lit" in noise:
            rows *= _flat(noise["lit"])
        mean, variance = tf.nn.moments(rows, -1, keepdims=True)
        standard = tf.reshape((rows - mean) * tf.math.rsqrt(variance + 1e-3), (-1, *glimpses.shape[2:]))
        visible = self._by_object(tf.tanh(1e4 * tf.stop_gradient(variance)), glimpses)
        return tf.cast(self.see(standard, training=False), tf.float32), visible

    def _think(
        self, maps: tf.Tensor, located: dorsal.Located, cues: tf.Tensor, track: Track, noise: Tensors
    ) -> tuple[Tensors, list[tf.Tensor]]:
        """The ventral stream, the relations and the LSTM. Returns the heads and the LSTM's states."""
        what = tf.cast(self.ventral(maps), tf.float32) if self.ventral_maps else maps
        what = tf.reshape(what * tf.sigmoid(located.mask_logits)[..., None], (-1, math.prod(self.maps_shape)))
        if "dropout" in noise:
            what *= tf.cast(_flat(noise["dropout"]) >= self.dropout, tf.float32) / (1 - self.dropout)
        seen = tf.cast(tf.nn.elu(self._by_object(self.embed(what), cues) + self.embed_cues(cues)), tf.float32)
        if self.relations != "none":
            places = tf.stop_gradient(centres(track.expected)), tf.stop_gradient(track.expected[..., 2:])
            told = self.relate(tf.concat([seen, track.hidden], axis=-1), track.presence[..., 0], *places)
            seen = tf.concat([seen, told], axis=-1)
        output, states = self.lstm(seen, [track.hidden, track.cell], noise.get("zoneout"))
        heads = tf.cast(self.decide(tf.concat([tf.cast(output, tf.float32), seen, cues], axis=-1)), tf.float32)
        named = dict(zip(_HEADS, tf.split(heads, list(_HEADS.values()), axis=-1), strict=True))
        return named, [tf.cast(state, tf.float32) for state in states]

    @staticmethod
    def _by_object(flat: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
        return tf.reshape(flat, (*keras.ops.shape(like)[:2], *flat.shape[1:]))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        each = shapes["boxes"][:2]
        spec = {"blackout": Noise("uniform", (3,)), "zoneout": Noise("uniform", (*each, 2 * self.hidden_size))}
        spec |= {"jitter": Noise("normal", (*each, 4))} if self.jitter else {}
        return spec | ({"dropout": Noise("uniform", (*each, math.prod(self.maps_shape)))} if self.dropout else {})

    def _lit(self, uniform: tf.Tensor, length: int) -> tf.Tensor:
        """Returns [B,T], which is 0 for black frames. The first two are always lit, to show the velocity."""
        chosen, start, count = tf.split(uniform, 3, axis=-1)
        since = tf.range(length, dtype=tf.float32) - 2 - tf.floor(start * max(length - 2, 1))
        return 1 - tf.cast(
            (chosen < self.blackout_rate) & (since >= 0) & (since < count * _LONGEST_BLACKOUT), tf.float32
        )

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        frames, truths = batch["frames"], tf.cast(batch["boxes"], tf.float32)
        length, whole = frames.shape[1], tf.constant([0, 0, *frames.shape[3:1:-1]], tf.float32)
        begun = self.first_track(truths[:, 0])
        present = tf.cast(tf.reduce_all(truths[..., 2:] > 0, axis=-1), tf.float32) * begun.given[:, None, :, 0]
        truths = tf.where(present[..., None] > 0, truths, 1.0)
        noise = {name: x for name, x in noise.items() if name != "blackout"} | {
            "lit": self._lit(noise["blackout"], length)[..., None, None] + 0 * present[..., None]
        }

        def at(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            truth, there = (tf.gather(x, tf.minimum(index, length - 1), axis=1) for x in (truths, present))
            return truth, there * tf.cast(index < length, tf.float32)

        def one_frame(index: tf.Tensor, before: Track, totals: tf.Tensor) -> tuple[tf.Tensor, Track, tf.Tensor]:
            drawn = {name: tf.gather(x, index, axis=1) for name, x in noise.items()}
            track, glance = self.advance(tf.gather(frames, index, axis=1), before, index == 0, drawn)
            (truth, there), later = at(index), tf.cast(index > 0, tf.float32)
            tracking = later * there * losses.tracking(track.box, truth)
            if self.lookahead:
                tracking += _where_present(glance.future, *at(index + self.lookahead))
            spatial = later * there * losses.spatial(glance.attention, truth, whole)
            spatial += _where_present(track.expected, *at(index + 1))
            appearance = there * drawn["lit"][..., 0] * self._appearance_loss(glance, truth)
            presence = later * begun.given[..., 0] * cross_entropy(glance.presence_logit, there)
            rest = presence + self.filter_decay * there * self._by_object(glance.located.penalty, truth)
            terms = tf.reduce_sum(tf.stack([tracking, spatial, appearance, rest], axis=-1), axis=1)
            return index + 1, shaped_like(track, before), totals + terms

        first = (tf.constant(0), begun, 0 * truths[:, 0, 0])
        totals = tf.while_loop(lambda index, *_: index < length, one_frame, first, maximum_iterations=length)[2]
        means = totals / tf.maximum(tf.reduce_sum(present, axis=(1, 2)), 1)[:, None]
        used = tf.constant([1, self.spatial_loss, self.appearance_loss and self.dorsal != "none"], tf.float32)
        weighted = tf.exp(self.loss_weights_log) * means[:, :3] - self.loss_weights_log
        named = {f"{name}_loss": means[:, index] for index, name in enumerate(_LOSSES)}
        return {"loss": tf.reduce_sum(used * weighted, axis=-1) + means[:, 3]} | named

    def _appearance_loss(self, glance: Glance, truth: tf.Tensor) -> tf.Tensor:
        attention = tf.stop_gradient(glance.attention)
        loss = losses.appearance(self._by_object(glance.located.mask_logits, truth), attention, truth)
        if self.dorsal != "template":
            return loss
        cells = (centres(truth) - centres(attention)) / attention[..., 2:] * self.maps_shape[0]
        return loss + losses.response(self._by_object(glance.located.responses, truth), cells)

    def _outputs(self, track: Track, glance: Glance) -> Tensors:
        outputs = {"boxes": track.box * track.given, "presence": track.presence[..., 0], "state": tf.concat(track, -1)}
        return outputs | ({"future_boxes": glance.future * track.given} if self.lookahead else {})

    def start(self, frame: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        """Returns the outputs for a first frame [B,H,W,3], and a `state` [B,K,S]. States join along K."""
        return self._outputs(*self.advance(frame, self.first_track(boxes), tf.constant(True), {}))

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns the outputs for the next frame. A black one gives the model's prediction."""
        track = Track(*tf.split(state, self.state_sizes, axis=-1))
        return self._outputs(*self.advance(frame, track, tf.constant(False), {}))

    def call(self, inputs: Tensors) -> Tensors:
        if not (
            isinstance(inputs, Mapping) and inputs.keys() >= {"frames", "boxes"} and inputs["frames"].shape[4:] == [3]
        ):
            raise ValueError('A tracker takes {"frames": [B,T,H,W,3], "boxes": [B,K,4]}.')
        boxes = inputs["boxes"][:, 0] if inputs["boxes"].shape.rank == 4 else inputs["boxes"]
        return whole_clip(lambda frame: self.start(frame, boxes), self.step, inputs["frames"])

    def streams(self) -> tuple[Any, Any]:
        """Returns `start` and `step` as graphs that are traced once, for any frame size and any number of objects."""
        frame = tf.TensorSpec((None, None, None, 3), tf.uint8)
        start, step = (
            graph_function(function, input_signature=[frame, tf.TensorSpec((None, None, size))])
            for function, size in ((self.start, 4), (self.step, sum(self.state_sizes)))
        )
        return start, step

    def endpoints(self) -> dict[str, Endpoint]:
        (start, step), blank = self.streams(), tf.zeros((1, 48, 64, 3), tf.uint8)
        first = tf.constant([[[8.0, 8, 12, 24], [36, 12, 16, 16]]])
        free = {"frame": (None, None, None, 3), "boxes": (None, None, 4), "state": (None, None, sum(self.state_sizes))}
        return {
            "serving_default": Endpoint(
                lambda frames, boxes: whole_clip(lambda frame: start(frame, boxes), step, frames),
                {"frames": tf.stack([blank, blank], axis=1), "boxes": first},
                {"frames": (None, *free["frame"]), "boxes": free["boxes"]},
            ),
            "start": Endpoint(start, {"frame": blank, "boxes": first}, {key: free[key] for key in ("frame", "boxes")}),
            "step": Endpoint(
                step,
                {"frame": blank, "state": start(blank, first)["state"]},
                {key: free[key] for key in ("frame", "state")},
            ),
        }

    def get_config(self) -> dict[str, Any]:
        networks = ("glimpse_size", "dorsal", "ventral_maps", "hidden_size", "positions", "lookahead")
        training = ("zoneout", "dropout", "spatial_loss", "appearance_loss", "filter_decay", "blackout_rate", "jitter")
        names = itertools.chain(networks, training, ("relations", "heads", "offsets", "num_objects", "gated"))
        own = {name: getattr(self, name) for name in names}
        return super().get_config() | own | {"v1": keras.saving.serialize_keras_object(self.v1)}


@keras.saving.register_keras_serializable("objectwise")
class Mohart(Hart):
    """`Hart`, with its trackers joined by self-attention unless `relations` says otherwise.

    Reference: Fuchs, Kosiorek, Sun, Parker Jones and Posner, "End-to-end Recurrent Multi-Object Tracking and Trajectory
    Prediction with Relational Reasoning", 2019.
    """

    def __init__(self, relations: str = "attention", **kwargs: Any) -> None:
        super().__init__(relations=relations, **kwargs)


def _flat(by_object: tf.Tensor) -> tf.Tensor:
    batch, count = keras.ops.shape(by_object)[:2]
    return tf.reshape(by_object, (batch * count, by_object.shape[-1]))


def _where_present(boxes: tf.Tensor, truth: tf.Tensor, there: tf.Tensor) -> tf.Tensor:
    return there * losses.tracking(boxes, truth)
