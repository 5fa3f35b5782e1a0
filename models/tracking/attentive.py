"""What every form of HART shares: the glimpse, the two streams, the LSTM, and the objective."""

import abc
import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_choice, check_positive_integers
from objectwise.layers.dorsal import Dorsal, DynamicFilters
from objectwise.layers.tracking.glimpse_backbones import named_v1
from objectwise.layers.tracking.relations import KINDS, Relations
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.core.noise import Noise
from objectwise.models.tracking._hart_objective import WEIGHTED_LOSSES, Terms, objective
from objectwise.models.tracking._hart_state import Observation, Track
from objectwise.models.tracking.base import TrackingModel
from objectwise.models.tracking.objects import as_rows, by_object, given_boxes
from objectwise.models.tracking.pretrained import load_resnet

_BLANK_VARIANCE = 1e-4  # A glimpse whose pixels vary much less than this shows nothing.


@stores_arguments
class AttentiveTracker(TrackingModel):
    """Follows objects through video of any size, looking only at a glimpse about each.

    A subclass gives `advance`, which is the algorithm for one frame, `build_estimator` and `terms`. Its constructor
    calls `make_lstm`. `TrackingModel` describes the inputs.

    Args:
        glimpse_size: the side of a glimpse, in pixels.
        v1: the network that reads a glimpse: "small", "kth", "alexnet", "mohart", "resnet18", or "APPLICATION:LAYER"
            for one of `keras.applications`, untrained, up to the named layer. In Python, also any Keras layer from
            standardised glimpses [N,side,side,3] to feature maps.
        dorsal: the dorsal stream, which finds the object in the glimpse: the published "dynamic" filters, or "none".
            Our variants also take "template", which needs square feature maps with an even side, and in Python any
            `layers.dorsal.Dorsal`.
        ventral_maps: the number of feature maps in the ventral stream, a 1×1 convolution. 0 leaves it out.
        hidden_size: the width of the dense layers and of the LSTM.
        zoneout: the rate of zoneout in the LSTM.
        dropout: the rate of dropout after the ventral stream.
        spatial_loss: whether the loss on where the attention lies trains the model. Its weight is learned.
        appearance_loss: whether the loss on the dorsal stream's mask trains the model. Its weight is learned.
        filter_decay: the weight of the L2 penalty on the dynamic filters.
        positions: whether the model is told where in the frame it looks, which ties it to one scene.
        lookahead: also predict `future_boxes`, so many frames ahead.
        blackout_rate: the fraction of training clips in which up to four frames are black.
        jitter: the standard deviation, in box sizes, by which training misplaces the glimpse.
        relations: how the objects' trackers exchange features: "none", "attention", "max_pooling" or "mlp".
        heads: the number of heads of "attention" between trackers.
        offsets: whether that attention is given the direction, distance and relative size of each pair of objects.
        num_objects: the most objects that the "mlp" relations take. The others take any number.
        gated: whether an object's own features scale what it is told. That is needed where an effect depends on both
            objects, as the sign of a force on both colours.
        pretrained: the Hugging Face name or the folder of the frozen weights of "resnet18", which `load_pretrained`
            takes. If it is empty, they are random.

    Returns:
        `boxes` [B,T,K,4] and `presence` [B,T,K]; with a `lookahead`, also `future_boxes` [B,T,K,4].
    """

    dorsal_streams: Mapping[str, type[Dorsal]] = {"dynamic": DynamicFilters, "none": Dorsal}

    def __init__(
        self,
        glimpse_size: int = 32,
        v1: Any = "small",
        dorsal: Any = "dynamic",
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
        check_choice("relations", relations, KINDS)
        policy = self.dtype_policy
        self.attend = layers.GaussianAttention((glimpse_size, glimpse_size), name="attend")
        self.see = named_v1(v1, glimpse_size, dtype=policy, name="see") if isinstance(v1, str) else v1
        self.locate = self._named_dorsal(dorsal) if isinstance(dorsal, str) else dorsal
        if ventral_maps:
            self.ventral = keras.layers.Dense(ventral_maps, "elu", dtype=policy, name="ventral")
        self.embed = keras.layers.Dense(hidden_size, dtype=policy, name="embed")

    def _named_dorsal(self, name: str) -> Dorsal:
        check_choice("dorsal", name, tuple(self.dorsal_streams))
        return self.dorsal_streams[name](self.hidden_size, name="locate")

    def make_lstm(self) -> None:
        """Makes the layers that `recur` needs. A stored optimizer knows them by their place among the subclass's."""
        size, policy = self.hidden_size, self.dtype_policy
        if self.relations != "none":
            arguments = (self.relations, size, self.heads, self.offsets, self.num_objects, self.gated)
            self.relate = Relations(*arguments, dtype=policy, name="relate")
        self.lstm = layers.ZoneoutLSTMCell(size, self.zoneout, dtype=policy, name="lstm")
        self.lstm_inputs = size if self.relations == "none" else 2 * size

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
        if self.relations != "none":
            self.relate.build((None, None, 2 * self.hidden_size))
        self.lstm.build((None, self.lstm_inputs))
        self.build_estimator()
        self.margin = self.add_weight(
            (2,), "zeros", "float32", trainable=self.locate.learns_margin, autocast=False, name="margin"
        )
        self.loss_weights_log = self.add_weight(
            (len(WEIGHTED_LOSSES),), "zeros", "float32", autocast=False, name="loss_weights"
        )
        self.state_sizes = (1, 1, 4, 4, 2, *[self.hidden_size] * 2, self.locate.memory_size)  # Of a `Track`.

    @abc.abstractmethod
    def build_estimator(self) -> None:
        """Builds the layers that the subclass added."""

    @abc.abstractmethod
    def advance(self, frame: tf.Tensor, track: Track, first: tf.Tensor, noise: Tensors) -> tuple[Track, Observation]:
        """Finds the objects in a frame [B,H,W,3]. Where it is the `first`, their boxes stay as they were given."""

    @property
    @abc.abstractmethod
    def terms(self) -> Terms:
        """The terms of the objective in which the forms of HART differ."""

    def load_pretrained(self) -> None:
        if self.pretrained:
            load_resnet(self.see, self.pretrained)

    @property
    def most_objects(self) -> int | None:
        return self.num_objects if self.relations == "mlp" else None

    def first_track(self, boxes: tf.Tensor) -> Track:
        boxes, given = given_boxes(boxes)
        return Track(given, given, boxes, boxes, *(0 * given + tf.zeros(size) for size in self.state_sizes[4:]))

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

    def recur(self, seen: tf.Tensor, track: Track, noise: Tensors) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """Steps the LSTM on features [B,K,hidden]. In MOHART, the trackers first tell each other what they see.

        Returns its inputs, its output and its states, all in float32.
        """
        seen = tf.cast(seen, tf.float32)
        if self.relations != "none":
            places = tf.stop_gradient(centres(track.expected)), tf.stop_gradient(track.expected[..., 2:])
            told = self.relate(tf.concat([seen, track.hidden], axis=-1), track.presence[..., 0], *places)
            seen = tf.concat([seen, told], axis=-1)
        output, states = self.lstm(seen, [track.hidden, track.cell], noise.get("zoneout"))
        return seen, tf.cast(output, tf.float32), [tf.cast(state, tf.float32) for state in states]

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

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return objective(self, batch, noise)
