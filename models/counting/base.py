"""What counting models share: objects with a what, a where and a presence, their prior and drawing, and training."""

import abc
import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_choice, check_positive, check_positive_integers, parse_sizes
from objectwise.layers.loops import scan
from objectwise.layers.spatial_transformer import read_boxes, write_boxes
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around
from objectwise.models.core.canvas import CanvasModel, WeightTerms
from objectwise.models.core.components import Component
from objectwise.models.core.latent import swap_particles
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import normal_log_prob, sample_bernoulli

# A where is x and y from the image's middle, in object sizes, and the logs of the width and height over the usual ones.
WHERE_SIZE = 4
_PRIOR_COUNTS = 4  # The learned prior of one more object depends on how many there are, up to so many.
_LATER_PENALTY = 5.0  # Lowers that prior's logit after a first frame, since objects seldom enter.
_FAINTEST_INK = 0.25  # Of an object's brightest pixel. Its box is drawn about the brighter ones.


class Objects(NamedTuple):
    presence: tf.Tensor  # [...,1], 0 or 1.
    where: tf.Tensor
    what: tf.Tensor


@stores_arguments
class CountingModel(CanvasModel):
    """Draws bright objects on black, by adding them up.

    A subclass gives inference: `build_networks`, `weigh`, `call` and `endpoints`.

    Args:
        num_objects: the most objects in one image, K. It may change after training.
        object_height: an object's usual height, in pixels.
        object_width: an object's usual width, in pixels.
        size_spread: the prior's standard deviation of the log of an object's height, and of its width.
        glimpse_height: the height of the glimpse with which an object is read and drawn, in pixels.
        glimpse_width: the width of the glimpse with which an object is read and drawn, in pixels.
        what_size: the number of latents for an object's appearance.
        hidden_size: the width of all hidden layers and RNNs.
        depth: the number of dense layers in an encoder or a decoder.
        filters: the filters of the encoders' convolutions, as in "32,64". With any, the decoder is convolutional too.
        guided: whether our search finds each object, where the image is brightest once the earlier ones are taken out.
            Otherwise an RNN learns where to look, as published.
        presence_prior: the prior probability of one more object. 0 learns it.
        estimator: the gradient estimator: "vimco", "nvil" or "ww". Only "nvil" works with one particle.
        object_cost: the penalty in training for each new object, in nats. It keeps spare objects from mending the
            others' small errors, and is no part of the likelihood.
        presence_cost: a penalty like `object_cost`, for each frame in which an object is present.
        annealing_steps: the steps over which `object_cost` and `presence_cost` rise from 0.
        finder: a `variants.Finder`, which says where to look for each object. It overrules `guided`.
        **kwargs: these and `particles` are those of `CanvasModel`.
    """

    def __init__(
        self,
        num_objects: int = 3,
        object_height: int = 22,
        object_width: int = 20,
        size_spread: float = 0.1,
        glimpse_height: int = 20,
        glimpse_width: int = 20,
        what_size: int = 16,
        hidden_size: int = 128,
        depth: int = 1,
        filters: str = "",
        guided: bool = True,
        presence_prior: float = 0.0,
        estimator: str = "vimco",
        object_cost: float = 0.0,
        presence_cost: float = 0.0,
        annealing_steps: int = 1000,
        finder: Component | None = None,
        particles: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(particles=particles, **kwargs)
        check_positive_integers(num_objects=num_objects, what_size=what_size, hidden_size=hidden_size, depth=depth)
        check_positive_integers(object_height=object_height, object_width=object_width, annealing_steps=annealing_steps)
        check_positive_integers(glimpse_height=glimpse_height, glimpse_width=glimpse_width)
        check_positive(size_spread=size_spread)
        check_choice("estimator", estimator, ("vimco", "nvil", "ww"))
        if estimator != "nvil" and particles < 2:
            raise ValueError(f"The estimator {estimator} needs at least 2 particles. With one, choose nvil.")
        if not 0 <= presence_prior < 1:
            raise ValueError(f"presence_prior must be at least 0 and under 1, not {presence_prior}.")
        self.usual = (float(object_width), float(object_height))
        self.unit = math.sqrt(object_height * object_width)  # The pixels in one unit of a where's x and y.
        self.convolutions = parse_sizes("filters", filters) if filters else []

    def mlp(self, name: str, inputs: int, outputs: int, last_initializer: str = "zeros") -> Mlp:
        network = Mlp([self.hidden_size, outputs], last_initializer, "elu", dtype=self.dtype_policy, name=name)
        network.build((None, inputs))
        return network

    def dense(self, name: str, inputs: int, outputs: int, activation: str | None = None) -> keras.Layer:
        layer = keras.layers.Dense(outputs, activation, dtype=self.dtype_policy, name=name)
        layer.build((None, inputs))
        return layer

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        self.glimpse_shape = (self.glimpse_height, self.glimpse_width, self.image_shape[2])
        self.middle = (self.image_shape[1] / 2, self.image_shape[0] / 2)
        self.where_scale = tf.constant(
            [*(0.6 * half / self.unit for half in self.middle), *[self.size_spread] * 2]
        ).numpy()
        self.build_networks()
        self.count_logits = self.add_weight(
            (2, _PRIOR_COUNTS),
            "zeros",
            "float32",
            trainable=not self.presence_prior,
            autocast=False,
            name="count_logits",
        )
        if self.estimator == "nvil":
            self.baseline = self.mlp("baseline", math.prod(self.image_shape), 1)

    @abc.abstractmethod
    def build_networks(self) -> None:
        """Makes those of inference, and `decoder`, which turns a what [N,D] into the logits of a glimpse."""

    @abc.abstractmethod
    def weigh(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        """Returns [N], for one particle of each of N examples."""

    def weigh_particles(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        copies = tf.reshape(
            tf.broadcast_to(observed, [noise.shape[0], *tf.unstack(tf.shape(observed))]), (-1, *observed.shape[1:])
        )
        terms = self.weigh(copies, tf.reshape(noise, (-1, *noise.shape[2:])))
        return WeightTerms(*(tf.reshape(x + tf.zeros_like(terms.log_q), (noise.shape[0], -1)) for x in terms))

    def particle_noise(self) -> Noise:
        return Noise("normal", (self.num_objects, 1 + WHERE_SIZE + self.what_size))

    def windows(self, where: tf.Tensor) -> tf.Tensor:
        """Returns the boxes, in pixels, that glimpses are read from and drawn in."""
        return around(
            where[..., :2] * self.unit + self.middle, tf.exp(tf.clip_by_value(where[..., 2:], -3, 3)) * self.usual
        )

    def where_at(self, centre: tf.Tensor) -> tf.Tensor:
        """Returns a where's x and y, from those in pixels."""
        return (centre - self.middle) / self.unit

    def read(self, image: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
        return read_boxes(image, self.windows(where), self.glimpse_shape[:2])

    def glimpses(self, what: tf.Tensor) -> tf.Tensor:
        """They start dim: were they to cost more than they explain, the count would fall to 0 for good."""
        logits = self.decoder(tf.reshape(what, (-1, self.what_size)))
        return tf.reshape(tf.sigmoid(logits - 2), (-1, *what.shape[1:-1], *self.glimpse_shape))

    def draw(self, objects: Objects) -> tf.Tensor:
        """Returns each object on a canvas of its own: [...,H,W,C]."""
        glimpses = self.glimpses(objects.what) * objects.presence[..., None, None]
        return write_boxes(glimpses, self.windows(objects.where), self.image_shape[:2])

    def finished(self, canvas: tf.Tensor) -> tf.Tensor:
        """Returns the pixels' means, from the sum of the objects."""
        return tf.minimum(canvas, 1) if self.binary else canvas

    def sampled(self, mean: tf.Tensor, scale: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a sample and its log q. Wake-wake lets no gradient through a sample."""
        value = mean + scale * noise
        value = tf.stop_gradient(value) if self.estimator == "ww" else value
        return value, normal_log_prob(value, mean, scale)

    def one_more_logit(self, count: tf.Tensor, later: tf.Tensor) -> tf.Tensor:
        """Returns the prior's logit [N,1] of discovering another object, in a first frame or a `later` one."""
        if self.presence_prior:
            return 0 * count + math.log(self.presence_prior / (1 - self.presence_prior)) - _LATER_PENALTY * later
        chosen = tf.one_hot(tf.cast(tf.minimum(count[:, 0], _PRIOR_COUNTS - 1), tf.int32), _PRIOR_COUNTS)
        first, after = tf.split(4 * tf.matmul(chosen, self.count_logits, transpose_b=True), 2, axis=-1)
        return (1 - later) * first + later * (after - _LATER_PENALTY)

    def dream_objects(self, count: tf.Tensor, later: tf.Tensor, noise: tf.Tensor) -> Objects:
        """Samples the prior for objects to add to the `count` [N,1] that there are, in a first frame or a `later`."""

        def one_object(index: Any, before: tuple[tf.Tensor, tf.Tensor]) -> tuple[Any, Objects]:
            (count, going), own = before, self._split_noise(tf.gather(noise, index, axis=1))
            going *= self._has_room(count) * sample_bernoulli(self.one_more_logit(count, later), own.presence)
            return (count + going, going), Objects(going, own.where * self.where_scale, own.what)

        return scan(one_object, (count, tf.ones_like(count)), noise.shape[1])[1]

    def _split_noise(self, noise: tf.Tensor) -> Objects:
        return Objects(*tf.split(noise, (1, WHERE_SIZE, self.what_size), axis=-1))

    def _has_room(self, count: tf.Tensor) -> tf.Tensor:
        return tf.cast(count < self.num_objects, tf.float32)

    def describe(self, objects: Objects, canvas: tf.Tensor) -> Tensors:
        """Returns a call's outputs."""
        windows, ink = self.windows(objects.where), tf.reduce_max(self.glimpses(objects.what), axis=-1)
        edges = []
        for profile in (tf.reduce_max(ink, axis=2), tf.reduce_max(ink, axis=3)):
            lit = tf.sigmoid(30 * (profile / tf.reduce_max(profile, -1, keepdims=True) - _FAINTEST_INK))
            edges.append([tf.reduce_mean(tf.math.cumprod(1 - lit, -1, reverse=back), -1) for back in (False, True)])
        before, after = (tf.stack(pair, axis=-1) * windows[..., 2:] for pair in zip(*edges, strict=True))
        boxes = tf.concat([windows[..., :2] + before, windows[..., 2:] - before - after], axis=-1)
        masked = {"boxes": boxes, "windows": windows, "what": objects.what}
        whole = {"presence": objects.presence[..., 0], "reconstruction": tf.clip_by_value(canvas, 0, 1)}
        return {key: value * objects.presence for key, value in masked.items()} | whole

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        observed = self.observe(batch[self.input_key], noise)
        frames = math.prod(observed.shape[1:-3])
        terms = self.weigh_particles(observed, swap_particles(noise["particles"]))
        charged = self.object_cost * terms.found + self.presence_cost * terms.present
        log_weights = terms.log_weights() - tf.minimum(tf.cast(step, tf.float32) / self.annealing_steps, 1) * charged
        logged = {"count": tf.reduce_mean(terms.present, axis=0), "bound": estimators.iwae(terms.log_weights())}
        if self.estimator == "vimco":
            logged["loss"] = -estimators.vimco(log_weights, terms.log_choices)
        elif self.estimator == "ww":
            logged["loss"] = -estimators.wake_wake(log_weights + terms.log_q, terms.log_q)
        else:
            rows = tf.reduce_mean(tf.reshape(observed, (-1, frames, math.prod(self.image_shape))), axis=1)
            perfect = 0.0 if self.binary else self.log_pixels(rows, rows)
            baseline = frames * (perfect + 30 * tf.cast(self.baseline(rows)[:, 0], tf.float32))
            controlled = estimators.nvil(log_weights, terms.log_choices, baseline)
            logged |= {"loss": -controlled.bound, "control_loss": controlled.control_loss}
        return {name: value / frames for name, value in logged.items()}

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return self.groups_with_control(self.baseline) if self.estimator == "nvil" else super().variable_groups()
