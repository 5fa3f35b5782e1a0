"""Attend, Infer, Repeat."""

from typing import Any

import keras
import tensorflow as tf

from objectwise.layers import glimpse_networks
from objectwise.layers.loops import scan
from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.canvas import CanvasModel, WeightTerms
from objectwise.models.core.noise import seeded_noise
from objectwise.models.core.probability import cross_entropy, mean_and_scale, normal_log_prob, sample_bernoulli
from objectwise.models.counting.base import WHERE_SIZE, CountingModel, Objects
from objectwise.models.counting.guided import BrightnessFinder
from objectwise.models.counting.variants import Finder, Look, Progress


@keras.saving.register_keras_serializable("objectwise")
class RnnFinder(Finder):
    """As published: an RNN that has seen the whole image, and the last object, says where the next one is."""

    def input_sizes(self, model: CountingModel) -> tuple[tuple[int, ...], int]:
        return model.image_shape, 3 * model.hidden_size + WHERE_SIZE + model.what_size

    def survey(self, model: CountingModel, image: tf.Tensor, known: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return image, tf.concat([model.encode_view(image), known], axis=-1)

    def look(self, model: CountingModel, surveyed: tuple[tf.Tensor, tf.Tensor], progress: Progress) -> Look:
        image, encoded = surveyed
        state = tf.cast(model.discovery_rnn(tf.concat([encoded, progress.state, progress.last], axis=-1)), tf.float32)
        mean, scale = mean_and_scale(model.find_where(state), 0.1)
        return Look(state, (mean * model.where_scale, scale), image)


class DiscoveryModel(CountingModel):
    """AIR's inference, which SQAIR also uses to discover new objects. A subclass says what to `discover` them in."""

    entering_penalty = 0.0  # Flattens and lowers the logit of finding an object in a later frame.

    @property
    def _finder(self) -> Finder:
        return self.finder or (BrightnessFinder() if self.guided else RnnFinder())

    def build_networks(self) -> None:
        size, policy, widths = self.hidden_size, self.dtype_policy, [self.hidden_size] * self.depth
        view_shape, rnn_inputs = self._finder.input_sizes(self)
        self.encode_view, self.encode_glimpse = (
            glimpse_networks.Encoder(self.convolutions, widths, dtype=policy, name=f"encode_{name}")
            for name in ("view", "glimpse")
        )
        self.encode_view.build((None, *view_shape))
        self.encode_glimpse.build((None, *self.glimpse_shape))
        self.decoder = glimpse_networks.Decoder(
            32 * bool(self.filters), widths, self.glimpse_shape, dtype=policy, name="decoder"
        )
        self.decoder.build((None, self.what_size))
        self.discovery_rnn = self.dense("discovery_rnn", rnn_inputs, size, "tanh")
        self.find_where = self.mlp("find_where", size, 2 * WHERE_SIZE)
        self.find_what = self.dense("find_what", size, 2 * self.what_size)
        self.find_presence = self.mlp("find_presence", size + self.what_size + 1, 1)
        # How far the hints of a variant count: in discovery, and in SQAIR's propagation.
        self.trust = self.add_weight((2,), "zeros", name="trust", dtype="float32", autocast=False)

    def discover(
        self,
        image: tf.Tensor,
        canvas: tf.Tensor,
        count: tf.Tensor,
        known: tf.Tensor,
        later: tf.Tensor,
        noise: tf.Tensor,
    ) -> tuple[Objects, tf.Tensor, WeightTerms]:
        """Adds objects to the `count` [N,1] that are on the `canvas` already, and that `known` [N,hidden] describes."""
        finder = self._finder
        surveyed = finder.survey(self, image, known)

        def one_object(index: Any, before: Progress) -> tuple[Progress, tuple[Objects, WeightTerms]]:
            own = self._split_noise(tf.gather(noise, index, axis=1))
            # Attend.
            look = finder.look(self, surveyed, before)
            where, log_q_where = self.sampled(*look.where, own.where)
            # Infer.
            encoded = self.encode_glimpse(self.read(look.image, where))
            what, log_q_what = self.sampled(*mean_and_scale(self.find_what(encoded), 0.3), own.what)
            drawn = self.draw(Objects(tf.ones_like(count), where, what))
            # Repeat, or stop.
            logit = self._presence_logit(look.state, what, finder.evidence(self, look, drawn))
            logit = logit / (1 + self.entering_penalty * later) - self.entering_penalty * later
            asked = before.going * self._has_room(before.count)
            going = asked * sample_bernoulli(logit, own.presence)

            log_q_choice, log_prior_choice = (
                -(asked * cross_entropy(x, going))[:, 0] for x in (logit, self.one_more_logit(before.count, later))
            )
            there = going[:, 0]
            log_prior = normal_log_prob(where, 0.0, self.where_scale) + normal_log_prob(what, 0.0, 1.0)
            terms = WeightTerms(
                log_pixels=tf.zeros_like(there),
                log_prior=log_prior_choice + there * log_prior,
                log_q=log_q_choice + there * (log_q_where + log_q_what),
                log_choices=log_q_choice,
                found=there,
                present=there,
            )
            with_it = before.canvas + going[..., None, None] * drawn
            after = Progress(with_it, before.count + going, going, look.state, tf.concat([where, what], axis=-1))
            return after, (Objects(going, where, what), terms)

        first = Progress(canvas, count, tf.ones_like(count), tf.zeros_like(known), tf.zeros_like(noise[:, 0, 1:]))
        last, (objects, terms) = scan(one_object, first, noise.shape[1])
        return objects, last.canvas, WeightTerms(*(tf.reduce_sum(term, axis=1) for term in terms))

    def _presence_logit(self, state: tf.Tensor, what: tf.Tensor, evidence: tf.Tensor) -> tf.Tensor:
        learned = tf.cast(self.find_presence(tf.concat([state, what, evidence], axis=-1)), tf.float32)
        return learned + (1 + (4 + 10 * self.trust[0]) * evidence)

    def finished(self, canvas: tf.Tensor) -> tf.Tensor:
        return tf.minimum(canvas, 1) if self._finder.saturates else super().finished(canvas)

    def for_scene(self, image_shape: tuple[int, ...], num_objects: int) -> CanvasModel:
        if not self._finder.any_size or tuple(image_shape) == self.image_shape:
            return self
        # NVIL's baseline reads whole images, and inference needs none.
        other = self.from_config(self.get_config() | {"num_objects": num_objects, "estimator": "vimco", "particles": 2})
        other.build((None, *[None] * (self.input_key == "frames"), *image_shape))
        weights = {weight.path: weight for weight in self.weights}
        for weight in other.weights:
            weight.assign(weights[weight.path])
        return other


@keras.saving.register_keras_serializable("objectwise")
class Air(DiscoveryModel):
    """Finds the objects in images [B,H,W,C] one after another, and decides when to stop.

    `sample` draws scenes from the prior.

    Args:
        **kwargs: see `CountingModel`. `guided=False` is the published model.

    Returns:
        For the likeliest value of each latent in turn: `presence` [B,K], 0 or 1; `windows` [B,K,4], which is the where,
        as x, y, width and height in pixels; `boxes` [B,K,4], about the ink that is drawn there; `what` [B,K,D]; and
        `reconstruction` [B,H,W,C]. All are 0 for an absent object.

    Example:
        >>> Air(hidden_size=8)(tf.zeros((2, 30, 40, 1), tf.uint8))["boxes"].shape
        TensorShape([2, 3, 4])

    Reference: Eslami et al., "Attend, Infer, Repeat: Fast Scene Understanding with Generative Models", 2016.
    """

    def _infer(self, image: tf.Tensor, noise: tf.Tensor) -> tuple[Objects, tf.Tensor, WeightTerms]:
        nothing = tf.zeros_like(noise[:, 0, :1])
        return self.discover(image, tf.zeros_like(image), nothing, nothing + tf.zeros(self.hidden_size), nothing, noise)

    def weigh(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        _, canvas, terms = self._infer(observed, noise)
        return terms._replace(log_pixels=self.log_pixels(self.finished(canvas), observed))

    def call(self, image: tf.Tensor) -> Tensors:
        objects, canvas, _ = self._infer(
            self.observe(image, {}), tf.zeros((tf.shape(image)[0], *self.particle_noise().shape))
        )
        return self.describe(objects, canvas)

    def sample(self, seed: tf.Tensor) -> Tensors:
        """Returns what `call` does for a scene from the prior, for each of the integers `seed` [B]."""
        noise = seeded_noise(self.particle_noise(), tf.cast(seed, tf.int32))
        objects = self.dream_objects(tf.zeros_like(noise[:, 0, :1]), tf.zeros_like(noise[:, 0, :1]), noise)
        return self.describe(objects, tf.reduce_sum(self.draw(objects), axis=1))

    def endpoints(self) -> dict[str, Endpoint]:
        sample = Endpoint(self.sample, {"seed": tf.zeros(1, tf.int32)})
        return serving.image_endpoints(self, self.image_shape) | {"sample": sample}
