"""Attend, Infer, Repeat."""

import keras
import tensorflow as tf

from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.canvas import Weighed
from objectwise.models.core.noise import seeded_noise
from objectwise.models.counting.base import ObjectModel, Objects


@keras.saving.register_keras_serializable("objectwise")
class Air(ObjectModel):
    """Finds the objects in images [B,H,W,C] one after another, and decides when to stop.

    Args:
        **kwargs: see `ObjectModel`.

    Returns:
        For the likeliest value of each latent in turn: `presence` [B,K], 0 or 1; `windows` [B,K,4], which is the where,
        as x, y, width and height in pixels; `boxes` [B,K,4], about the ink that is drawn there; `what` [B,K,D]; and
        `reconstruction` [B,H,W,C]. All are 0 for an absent object.

    Example:
        >>> Air(hidden_size=8)(tf.zeros((2, 30, 40, 1), tf.uint8))["boxes"].shape
        TensorShape([2, 3, 4])

    Reference: Eslami et al., "Attend, Infer, Repeat: Fast Scene Understanding with Generative Models", 2016.
    """

    def _infer(self, image: tf.Tensor, noise: tf.Tensor) -> tuple[Objects, tf.Tensor, Weighed]:
        nothing = tf.zeros_like(noise[:, 0, :1])
        return self.discover(image, tf.zeros_like(image), nothing, nothing + tf.zeros(self.hidden_size), nothing, noise)

    def weigh(self, observed: tf.Tensor, noise: tf.Tensor) -> Weighed:
        _, canvas, weighed = self._infer(observed, noise)
        return weighed._replace(log_pixels=self.log_pixels(self.finished(canvas), observed))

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
