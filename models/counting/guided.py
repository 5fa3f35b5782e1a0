"""Our variants of AIR and SQAIR, which search the image rather than learn where to look. They learn in minutes."""

import keras
import tensorflow as tf

from objectwise.models.core.probability import mean_and_scale
from objectwise.models.counting import proposals
from objectwise.models.counting.base import CountingModel
from objectwise.models.counting.variants import Finder, Forecast, Look, Progress, Proposal, Slots, SqairFollower

_LOG_VIEW_SIZE = 0.3  # The first view is about a third wider than an object.
_CLEAR_GAIN = 0.05  # Squared error that is explained, for each pixel of an object, at which a match becomes clear.


@keras.saving.register_keras_serializable("objectwise")
class BrightnessFinder(Finder):
    """Looks where the image is brightest once the earlier objects are taken out, and learns only a correction."""

    any_size, saturates, reads_known = True, True, False

    def input_sizes(self, model: CountingModel) -> tuple[tuple[int, ...], int]:
        return model.glimpse_shape, model.hidden_size

    def survey(self, model: CountingModel, image: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
        return image

    def look(self, model: CountingModel, surveyed: tf.Tensor, progress: Progress) -> Look:
        unexplained = tf.stop_gradient(tf.nn.relu(surveyed - progress.canvas))
        centre = model.where_at(proposals.brightest_place(tf.reduce_mean(unexplained, axis=-1), model.usual))
        view = model.read(unexplained, tf.concat([centre, 0 * centre + _LOG_VIEW_SIZE], axis=-1))
        state = tf.cast(model.discovery_rnn(model.encode_view(view)), tf.float32)
        correction, scale = mean_and_scale(model.find_where(state), 0.03)
        return Look(state, (0.1 * correction + tf.pad(centre, [(0, 0), (0, 2)]), scale), unexplained)

    def evidence(self, model: CountingModel, look: Look, drawn: tf.Tensor) -> tf.Tensor:
        gain = tf.reduce_sum(drawn * (2 * look.image - drawn), axis=(1, 2, 3))[:, None]
        return _as_hint(model, tf.stop_gradient(gain))


@keras.saving.register_keras_serializable("objectwise")
class TemplateFollower(SqairFollower):
    """Searches within the model's `reach` for what it last drew of each object, and shows the networks what changed."""

    step_sizes = (0.05, 0.05, 0.01, 0.01)

    def propose(self, model: CountingModel, frame: tf.Tensor, slots: Slots, forecast: Forecast) -> Proposal:
        last = tf.stop_gradient(model.glimpses(slots.what) * slots.presence[..., None, None])
        expected = forecast.where[0][..., :2] * model.unit + model.middle
        inputs = tf.reduce_mean(frame, -1), tf.reduce_mean(last, -1), model.windows(slots.where), expected
        seen, pictures, windows, expected = map(tf.stop_gradient, inputs)
        centres, gains = proposals.found_again(seen, pictures, windows, expected, model.usual, model.reach)
        where = tf.concat([model.where_at(centres), slots.where[..., 2:]], axis=-1)
        surprise = tf.stop_gradient(forecast.where[0] - where)
        return Proposal(model.read(frame[:, None], where) - last, where, _as_hint(model, gains)[..., None], surprise)


def _as_hint(model: CountingModel, gain: tf.Tensor) -> tf.Tensor:
    """Squashes the squared error that an object explains."""
    return tf.tanh(gain / (_CLEAR_GAIN * model.unit**2))
