"""Sequential Attend, Infer, Repeat."""

from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive_integers
from objectwise.layers.loops import scan
from objectwise.models.core import streams
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.canvas import WeightTerms
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.core.probability import cross_entropy, mean_and_scale, normal_log_prob, sample_bernoulli
from objectwise.models.counting.air import DiscoveryModel
from objectwise.models.counting.base import WHERE_SIZE, CountingModel, Objects
from objectwise.models.counting.guided import TemplateFollower
from objectwise.models.counting.variants import Forecast, Proposal, Slots, SqairFollower


@keras.saving.register_keras_serializable("objectwise")
class RnnFollower(SqairFollower):
    """As published: a network proposes where to look, from an object's last place and its temporal RNN's state."""

    step_sizes = (0.3,) * WHERE_SIZE

    def build(self, model: CountingModel) -> None:
        model.propose = model.mlp("propose", model.hidden_size + WHERE_SIZE, WHERE_SIZE)

    def propose(self, model: CountingModel, frame: tf.Tensor, slots: Slots, forecast: Forecast) -> Proposal:
        step = tf.cast(model.propose(tf.concat([slots.where, slots.temporal], axis=-1)), tf.float32)
        glimpse = model.read(frame[:, None], slots.where + 0.1 * step)
        return Proposal(glimpse, slots.where, tf.zeros_like(slots.presence), tf.zeros_like(slots.where))


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Sqair(DiscoveryModel):
    """In each frame of clips [B,T,H,W,C], propagates the objects of the last, and then discovers new ones as AIR does.

    `start` and `step` take one frame at a time. `sample` and `imagine` draw frames from the prior.

    Args:
        reach: the most pixels that an object moves between frames. A `guided` model searches so far for what it last
            drew.
        staying_bias: the initial logit of keeping an object from one frame to the next.
        follower: a `variants.SqairFollower`, which says where to look for the last frame's objects. Without one,
            `guided` chooses between ours, `guided.TemplateFollower`, and the published `RnnFollower`.
        entering_penalty: after the first frame, the logit of finding a new object is divided by one more than this, and
            lowered by it. Otherwise a network that is sure of first frames finds each object again in the next.
        **kwargs: those of `CountingModel`. `guided=False` is the published model.

    Returns:
        What `Air` does, with T after B, and `identities` int32 [B,T,K], which count from 1 and are 0 where absent.

    Example:
        >>> Sqair(hidden_size=8, num_objects=2)(tf.zeros((1, 2, 30, 40, 1), tf.uint8))["identities"].shape
        TensorShape([1, 2, 2])

    Reference: Kosiorek, Kim, Posner and Teh, "Sequential Attend, Infer, Repeat: Generative Modelling of Moving
    Objects", 2018.
    """

    input_key = "frames"

    def __init__(
        self,
        reach: int = 12,
        staying_bias: float = 5.0,
        follower: SqairFollower | None = None,
        entering_penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(reach=reach)

    @property
    def _follower(self) -> SqairFollower:
        return self.follower or (TemplateFollower() if self.guided else RnnFollower())

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        size, what, latents = self.hidden_size, self.what_size, WHERE_SIZE + self.what_size
        self.state_sizes = (1, WHERE_SIZE, what, 2, size, size, 1, 1)
        self.relation_rnn = self.dense("relation_rnn", 3 * size + 2 * latents + 5, size, "tanh")
        self.temporal_rnn, self.prior_rnn = (
            keras.layers.GRUCell(size, dtype=self.dtype_policy, name=name) for name in ("temporal_rnn", "prior_rnn")
        )
        self.temporal_rnn.build((None, 2 * size + WHERE_SIZE))
        self.prior_rnn.build((None, latents + 2))
        self.foresee = self.mlp("foresee", size + WHERE_SIZE + 2, 1 + 2 * latents)
        self.keep_where = self.mlp("keep_where", size, 2 * WHERE_SIZE)
        self.keep_what = self.mlp("keep_what", 2 * size + what, 4 * what)
        self.keep_presence = self.mlp("keep_presence", 2 * size + latents + 1, 1)
        self._follower.build(self)
        if self._finder.reads_known:
            self.summarise = self.mlp("summarise", latents, size, "glorot_uniform")

    def particle_noise(self) -> Noise:
        """One half is for propagation, and the other for discovery."""
        return Noise("normal", (2, *super().particle_noise().shape))

    def _placed(self, where: tf.Tensor) -> tf.Tensor:
        """Returns what networks see of a where: the same range, whatever the image's size."""
        return where / self.where_scale * tf.constant([1, 1, self.size_spread, self.size_spread])

    def _recur(self, cell: keras.Layer, inputs: list[tf.Tensor], state: tf.Tensor) -> tf.Tensor:
        joined = tf.concat(inputs, axis=-1)
        output, _ = cell(tf.reshape(joined, (-1, joined.shape[-1])), [tf.reshape(state, (-1, self.hidden_size))])
        return tf.reshape(tf.cast(output, tf.float32), (-1, *state.shape[1:]))

    def forecast(self, slots: Slots) -> Forecast:
        known = [self._placed(slots.where), 3 * slots.move]
        state = self._recur(self.prior_rnn, [*known, slots.what], slots.prior)
        outputs = tf.cast(self.foresee(tf.concat([state, *known], axis=-1)), tf.float32)
        logit, where, what = tf.split(outputs, (1, 2 * WHERE_SIZE, 2 * self.what_size), axis=-1)
        (step, where_scale), (change, what_scale) = mean_and_scale(where, 0.1), mean_and_scale(what, 0.1)
        where = slots.where + tf.concat([slots.move + 0.3 * step[..., :2], 0.01 * step[..., 2:]], axis=-1)
        return Forecast(
            logit + self.staying_bias, (where, where_scale), (slots.what + 0.02 * change, what_scale), state
        )

    def propagate(self, frame: tf.Tensor, slots: Slots, noise: tf.Tensor) -> tuple[Slots, WeightTerms]:
        """Algorithm 2 of the paper. The relation RNN passes over absent objects."""
        forecast = self.forecast(slots)
        proposal = self._follower.propose(self, frame, slots, forecast)
        encoded = self.encode_glimpse(tf.reshape(proposal.glimpse, (-1, *self.glimpse_shape)))
        encoded = tf.reshape(encoded, (-1, self.num_objects, self.hidden_size))
        described = tf.concat(
            [encoded, slots.what, self._placed(slots.where), slots.temporal, proposal.match, proposal.surprise], axis=-1
        )
        of_all = slots.objects(), slots.temporal, described, proposal.origin, proposal.match, self._split_noise(noise)

        def one_object(index: Any, earlier: tuple[tf.Tensor, tf.Tensor]) -> tuple[Any, Any]:
            """`earlier` is the relation RNN's state, and the latents of the last object that stayed."""
            before, temporal, description, origin, match, own = tf.nest.map_structure(
                lambda part: tf.gather(part, index, axis=1), of_all
            )
            related = tf.cast(self.relation_rnn(tf.concat([description, *earlier], axis=-1)), tf.float32)
            step, scale = mean_and_scale(self.keep_where(related), 0.02)
            where, log_q_where = self.sampled(origin + step * self._follower.step_sizes, scale, own.where)
            glimpse, placed = self.encode_glimpse(self.read(frame, where)), self._placed(where)
            temporal = self._recur(self.temporal_rnn, [glimpse, placed, related], temporal)
            what, log_q_what = self.sampled(*self._next_what(before.what, glimpse, related, temporal), own.what)
            logit = self.keep_presence(tf.concat([related, temporal, placed, what, match], axis=-1))
            logit = tf.cast(logit, tf.float32) + self.staying_bias + 10 * self.trust[1] * match
            stays = before.presence * sample_bernoulli(logit, own.presence)

            logs = stays[:, 0] * (log_q_where + log_q_what), -(before.presence * cross_entropy(logit, stays))[:, 0]
            now = related, tf.concat([placed, what], axis=-1)
            passed_on = tuple(tf.where(stays > 0, new, old) for new, old in zip(now, earlier, strict=True))
            return passed_on, (Objects(stays, where, what), temporal, logs)

        first = tf.zeros_like(slots.temporal[:, 0]), tf.zeros_like(noise[:, 0, 1:])
        _, (kept, temporal, logs) = scan(one_object, first, self.num_objects)
        log_q, log_choices = (tf.reduce_sum(each, axis=1) for each in logs)
        log_prior = kept.presence[..., 0] * (
            normal_log_prob(kept.where, *forecast.where) + normal_log_prob(kept.what, *forecast.what)
        )
        log_prior = tf.reduce_sum(
            log_prior - (slots.presence * cross_entropy(forecast.logit, kept.presence))[..., 0], 1
        )
        terms = WeightTerms(0.0, log_prior, log_q + log_choices, log_choices, 0.0, tf.reduce_sum(kept.presence, (1, 2)))
        return _moved(slots, kept, forecast)._replace(temporal=temporal), terms

    def _next_what(
        self, what: tf.Tensor, glimpse: tf.Tensor, related: tf.Tensor, temporal: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the posterior's mean and scale. Gates that start nearly shut let in the glimpse, and a change."""
        outputs = tf.cast(self.keep_what(tf.concat([related, temporal, what], axis=-1)), tf.float32)
        change, scale = mean_and_scale(outputs[:, : 2 * self.what_size], 0.08)
        renewed, changed = tf.split(tf.sigmoid(outputs[:, 2 * self.what_size :] - 3), 2, axis=-1)
        return what + renewed * (mean_and_scale(self.find_what(glimpse), 1.0)[0] - what) + changed * change, scale

    def empty(self, batch_size: tf.Tensor) -> Slots:
        return Slots(*(tf.zeros((batch_size, self.num_objects, size)) for size in self.state_sizes))

    def advance(
        self, frame: tf.Tensor, slots: Slots, noise: tf.Tensor, later: Any
    ) -> tuple[Slots, tf.Tensor, WeightTerms]:
        """Returns the next slots and the canvas. `later` is 0 for a first frame, or None not to propagate."""
        terms, canvas, known = WeightTerms(), tf.zeros_like(frame), tf.zeros_like(slots.temporal[:, 0])
        if later is not None:
            slots, terms = self.propagate(frame, slots, noise[:, 0])
            canvas = tf.reduce_sum(self.draw(slots.objects()), axis=1)
        if self._finder.reads_known:
            each = tf.cast(self.summarise(tf.concat([slots.where, slots.what], axis=-1)), tf.float32)
            known = tf.reduce_sum(slots.presence * each, axis=1)
        count = tf.reduce_sum(slots.presence, axis=1)
        new, canvas, more = self.discover(frame, canvas, count, known, 0.0 if later is None else later, noise[:, 1])
        log_pixels = self.log_pixels(self.finished(canvas), frame)
        return _joined(slots, new), canvas, terms.plus(more)._replace(log_pixels=log_pixels)

    def weigh(self, observed: tf.Tensor, noise: tf.Tensor) -> WeightTerms:
        length, slots = observed.shape[1], self.empty(keras.ops.shape(observed)[0])
        if length == 1:
            return self.advance(observed[:, 0], slots, noise[:, 0], None)[2]

        def one_frame(index: tf.Tensor, before: Slots, total: WeightTerms) -> tuple[tf.Tensor, Slots, WeightTerms]:
            frame, drawn = (tf.gather(x, index, axis=1) for x in (observed, noise))
            after, _, terms = self.advance(frame, before, drawn, tf.cast(index > 0, tf.float32))
            return index + 1, *streams.shaped_like((after, total.plus(terms)), (before, total))

        first = (
            tf.constant(0),
            slots,
            WeightTerms(*[tf.zeros_like(slots.presence[:, 0, 0])] * len(WeightTerms._fields)),
        )
        with streams.weights_read_once(self):
            return tf.while_loop(lambda index, *_: index < length, one_frame, first, maximum_iterations=length)[2]

    def _outputs(self, slots: Slots, canvas: tf.Tensor) -> Tensors:
        identities = tf.cast(slots.identity * slots.presence, tf.int32)[..., 0]
        return self.describe(slots.objects(), canvas) | {"identities": identities, "state": tf.concat(slots, axis=-1)}

    def _likeliest(self, frame: tf.Tensor, slots: Slots, later: float | None) -> Tensors:
        noise = tf.zeros((tf.shape(frame)[0], *self.particle_noise().shape))
        return self._outputs(*self.advance(self.observe(frame, {}), slots, noise, later)[:2])

    def start(self, frame: tf.Tensor) -> Tensors:
        """Returns the outputs for a first frame [B,H,W,C], and the `state` that `step` and `imagine` take."""
        return self._likeliest(frame, self.empty(tf.shape(frame)[0]), None)

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns the outputs for the next frame, with the next `state`."""
        return self._likeliest(frame, Slots(*tf.split(state, self.state_sizes, axis=-1)), 1.0)

    def _dream(self, slots: Slots, seed: tf.Tensor, later: float) -> Tensors:
        noise, forecast = seeded_noise(self.particle_noise(), tf.cast(seed, tf.int32)), self.forecast(slots)
        for_presence, for_where, for_what = self._split_noise(noise[:, 0])
        where, what = (
            mean + scale * x for (mean, scale), x in ((forecast.where, for_where), (forecast.what, for_what))
        )
        slots = _moved(
            slots, Objects(slots.presence * sample_bernoulli(forecast.logit, for_presence), where, what), forecast
        )
        slots = _joined(slots, self.dream_objects(tf.reduce_sum(slots.presence, axis=1), later, noise[:, 1]))
        return self._outputs(slots, tf.reduce_sum(self.draw(slots.objects()), axis=1))

    def sample(self, seed: tf.Tensor) -> Tensors:
        """`start` with no frame: a first one from the prior, for each of the integers `seed` [B]."""
        return self._dream(self.empty(tf.shape(seed)[0]), seed, 0.0)

    def imagine(self, state: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """`step` with no frame: the next one from the prior. Give each frame new seeds."""
        return self._dream(Slots(*tf.split(state, self.state_sizes, axis=-1)), seed, 1.0)

    def call(self, frames: tf.Tensor) -> Tensors:
        return streams.whole_clip(self.start, self.step, frames)

    def endpoints(self) -> dict[str, Endpoint]:
        return streams.generative_endpoints(self)


def _moved(slots: Slots, kept: Objects, forecast: Forecast) -> Slots:
    return slots._replace(**kept._asdict(), move=(kept.where - slots.where)[..., :2], prior=forecast.state)


def _joined(slots: Slots, new: Objects) -> Slots:
    """Puts the j-th new object in the j-th free slot, with a new identity. Slots that stay free are cleared."""
    free = 1 - slots.presence
    rank = tf.cumsum(free, axis=1, exclusive=True)
    goes = (
        free
        * tf.one_hot(tf.cast(rank[..., 0], tf.int32), new.presence.shape[1])
        * tf.linalg.matrix_transpose(new.presence)
    )
    filled, kept = tf.reduce_sum(goes, axis=-1, keepdims=True), Slots(*(part * slots.presence for part in slots))
    return kept._replace(
        presence=kept.presence + filled,
        where=kept.where + goes @ new.where,
        what=kept.what + goes @ new.what,
        identity=kept.identity + filled * (slots.issued + rank + 1),
        issued=slots.issued + tf.reduce_sum(new.presence, axis=1, keepdims=True),
    )
