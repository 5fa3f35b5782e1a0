"""Neural EM on video: one step for each frame, which predicts the next."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.segmentation.base import with_segmentation
from objectwise.models.segmentation.neural_em.still import FAINTEST, NOISE_PERIOD, Clusters, NeuralEm
from objectwise.models.segmentation.shared import bright_objects
from objectwise.models.segmentation.video_base import SequenceOfStills


@keras.saving.register_keras_serializable("objectwise")
class NeuralEmSequence(SequenceOfStills):
    """Iterates on the first frame as on a still image. From then on, each M-step predicts the next frame.

    The E-step shares a frame among the clusters by how well each predicted it. So `reconstruction` and `slots` are from
    before the frame was seen, but for the first. A "template" network is then moved to where the frame shows it,
    before the E-step, and its `slots` are from after that. `still` is a `NeuralEm` with the same weights, for stills.

    Args:
        **kwargs: the arguments of `NeuralEm`.

    Returns:
        What `VideoSegmentationModel` does, with `prediction` [B,T,H,W,C] of each next frame, and `prediction_error`
        [B,T], the loss of `reconstruction`: cross-entropy in nats, or half the squared error.

    Example:
        >>> NeuralEmSequence(iterations=1, state_size=8)(tf.zeros((2, 5, 8, 12, 1), tf.uint8))["prediction"].shape
        TensorShape([2, 5, 8, 12, 1])

    References: see `NeuralEm`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(NeuralEm, **kwargs)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return self.still.noise_spec(shapes)

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return self.still.clip_objective(batch["frames"], noise)

    def start(self, frame: tf.Tensor) -> Tensors:
        def infer(image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
            pixels = self.still.whole(image).values
            codes, clusters = self.still.settle(pixels, noise)
            return self._go_on(codes, clusters, pixels, tf.zeros_like(codes[..., :1]) + self.still.iterations)

        return with_segmentation(self.still.best_run(infer, self.still.checked_pixels(frame)))

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        pixels, (codes, memory, clock) = self.still.whole(self.still.checked_pixels(frame)).values, self._split(state)
        found, memory = self.still.m_step.register(codes, memory, pixels)
        outputs = self._go_on(found, self.still.expect(found, memory, pixels), pixels, clock)
        return with_segmentation(outputs | self._as_predicted(self.still.m_step.draw(codes), pixels))

    def imagine(self, state: tf.Tensor) -> Tensors:
        """A `step` with no frame: the model is shown its own prediction. Repeat it for a roll-out."""
        codes, memory, clock = self._split(state)
        brightest = self.still.means(bright_objects.union(self.still.m_step.draw(codes)))
        pixels = tf.cast(brightest > FAINTEST, tf.float32) if self.still.binary else brightest
        codes, memory = self.still.m_step.register(codes, memory, pixels)
        clusters = self.still.expect(codes, memory, pixels)
        shown = tf.reduce_sum(clusters.shares[..., None] * self.still.means(clusters.drawn), axis=1)
        return with_segmentation(self._go_on(codes, clusters, shown, clock))

    def _split(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        size = self.still.m_step.memory_size
        return state[..., size:-1], state[..., :size], state[..., -1:]

    def _as_predicted(self, drawn: tf.Tensor, pixels: tf.Tensor) -> Tensors:
        brightest = bright_objects.union(drawn)
        error = tf.reduce_sum(self.still.misfit(brightest, pixels), axis=1)
        return {"reconstruction": self.still.picture(brightest), "prediction_error": error}

    def _go_on(self, codes: tf.Tensor, clusters: Clusters, pixels: tf.Tensor, clock: tf.Tensor) -> Tensors:
        """Describes this frame, and predicts the next."""
        still = self.still
        noise = still.fixed_corruption(tf.cast(clock[:, 0, 0], tf.int32))
        next_codes, memory = still.maximize(clusters, pixels, noise, moving=1.0)
        return {
            **still.describe(codes, clusters, pixels),
            **self._as_predicted(clusters.drawn, pixels),
            "prediction": still.picture(bright_objects.union(still.m_step.draw(next_codes))),
            "state": tf.concat([memory, next_codes, (clock + 1) % NOISE_PERIOD], axis=-1),
        }

    def endpoints(self) -> dict[str, Endpoint]:
        endpoints = super().endpoints()
        return endpoints | {"imagine": Endpoint(self.imagine, {"state": endpoints["step"].example["state"]})}
