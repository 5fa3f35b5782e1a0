"""IODINE on video: one frame for each iteration."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_choice
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise, fixed_noise
from objectwise.models.segmentation.base import with_segmentation
from objectwise.models.segmentation.iodine.anchored import AnchoredIodine
from objectwise.models.segmentation.iodine.published import Iodine
from objectwise.models.segmentation.iodine.refinement import Belief, RefinementModel
from objectwise.models.segmentation.video_base import SequenceOfStills, own_arguments

_FORMS = {"anchored": AnchoredIodine, "published": Iodine}
_NOISE_PERIOD = 64  # Frames, after which inference uses its fixed noise again.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class IodineSequence(SequenceOfStills):
    """Explains the first frame as a still image, and then refines the same slots once for each later frame.

    A slot starts each frame where it ended the last, which keeps it on its object. In training, each later frame is
    scored before the refiner sees it, so the slots learn to predict it.

    Args:
        form: "anchored" for `AnchoredIodine`, or "published" for `Iodine`.
        **kwargs: the arguments of that model. `VideoSegmentationModel` gives the call shapes.

    Example:
        >>> IodineSequence(num_slots=3, iterations=2)(tf.zeros((2, 5, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 5, 3, 12, 16])

    Reference: see `Iodine`.
    """

    def __init__(self, form: str = "anchored", **kwargs: Any) -> None:
        check_choice("form", form, list(_FORMS))
        super().__init__(_FORMS[form], **kwargs)

    @classmethod
    def from_still(cls, model: RefinementModel) -> "IodineSequence":
        """Returns a model of video with the weights of one that was trained on still images."""
        form = next(name for name, kind in _FORMS.items() if isinstance(model, kind))
        sequence = cls(form, **own_arguments(model) | {"min_slots": 0})
        sequence.build((None, None, *model.image_shape))
        sequence.still.set_weights(model.get_weights())
        return sequence

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        decodings = self.still.unrolled + shapes["frames"][0]
        latents = Noise("normal", (decodings, self.num_slots, self.still.latent_size))
        return self.still.noise_spec({}) | {"latents": latents}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        shown = [self.still.glance(frame, noise) for frame in tf.unstack(unit_pixels(batch["frames"]), axis=1)]
        return self.still.unrolled_objective(shown[:1] * self.still.unrolled + shown, noise["latents"])

    def start(self, frame: tf.Tensor) -> Tensors:
        def infer(image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
            belief = self.still.settle(self.still.first_belief(tf.shape(image)[0]), image, noise, active)
            return self._outputs(belief, image, tf.zeros_like(belief.posterior[..., :1]))

        return with_segmentation(self.still.best_run(infer, self.still.checked_pixels(frame)))

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        size, image = self.still.latent_size, self.still.checked_pixels(frame)
        belief, clock = Belief(state[..., : 2 * size], state[..., 2 * size : -1]), state[..., -1:]
        noise = tf.gather(
            fixed_noise(Noise("normal", (self.num_slots, size)), _NOISE_PERIOD), tf.cast(clock[:, 0, 0], tf.int32)
        )
        belief, _ = self.still.refine(belief, self.still.glance(image), noise, tf.ones_like(clock[..., 0], tf.bool))
        return with_segmentation(self._outputs(belief, image, (clock + 1) % _NOISE_PERIOD))

    def _outputs(self, belief: Belief, image: tf.Tensor, clock: tf.Tensor) -> Tensors:
        outputs = self.still.describe(belief, image, tf.ones_like(clock[..., 0], tf.bool))
        return outputs | {"state": tf.concat([*belief, clock], axis=-1)}
