"""The layered recursive GAN."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive, check_positive_integers, parse_sizes
from objectwise.layers.spatial_transformer import InverseSpatialTransformer
from objectwise.layers.stacks import REFERENCE_EXAMPLES, Stack, doublings, halvings
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.core.probability import cross_entropy

_DAMPING = 0.2  # Slows what moves a pose. One that is thrown to its bound has no gradient, and stays there.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class LayeredGan(ImageModel):
    """Draws a background, and then pastes objects on it in turn, each with its own appearance, mask and pose.

    `sample` draws scenes. A call takes images [B,H,W,C], and gives the discriminator's view of them.

    Args:
        num_objects: K, the number of objects in a scene. It may change after training.
        noise_size: the length of each layer's noise, and of the LSTM's state.
        filters: the widths of the objects' generator, from its smallest map, with commas between them.
        background_filters: the same, of the background's.
        discriminator_filters: the widths of the discriminator, from its largest map.
        largest_object: the most that an object's height and width may be, as a share of the image's.
        object_resolution: the size at which an object is drawn, before it is placed, as a share of the image's.
        background_resolution: the same, of the background. Near 0, that is one colour, and can hold no object.
        **kwargs: those of `Model`.

    Returns:
        `realism` [B], the logit that an image is real, and the `features` [B,D] that it comes from.

    Example:
        >>> model = LayeredGan(filters="4,4", background_filters="2", discriminator_filters="4")
        >>> model.build((None, 12, 16, 1))
        >>> model.sample(tf.range(3))["masks"].shape
        TensorShape([3, 2, 12, 16])

    Reference: Yang, Kannan, Batra and Parikh, "LR-GAN: Layered Recursive Generative Adversarial Networks for Image
    Generation", 2017.
    """

    def __init__(
        self,
        num_objects: int = 2,
        noise_size: int = 100,
        filters: str = "512,256,128,64",
        background_filters: str = "256,128,64,32",
        discriminator_filters: str = "64,128,256,512",
        largest_object: float = 0.5,
        object_resolution: float = 1.0,
        background_resolution: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_objects=num_objects, noise_size=noise_size)
        check_positive(largest_object=largest_object, object_resolution=object_resolution)
        check_positive(background_resolution=background_resolution)
        self._widths = {x: parse_sizes(x, getattr(self, x)) for x in ("filters", "background_filters")}
        policy = self.dtype_policy
        critic = halvings(parse_sizes("discriminator_filters", discriminator_filters), "leaky_relu", policy, True)
        self.critic = Stack(critic, dtype=policy, name="critic")
        self.verdict = keras.layers.Dense(1, dtype=policy, name="verdict")
        self.lstm = keras.layers.LSTMCell(noise_size, dtype=policy, name="lstm")
        self.recall, self.mixer = (keras.layers.Dense(noise_size, dtype=policy, name=x) for x in ("recall", "mixer"))
        self.poser = keras.layers.Dense(6, dtype=policy, name="poser")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        (*size, channels), policy, vector = self.image_shape, self.dtype_policy, (None, self.noise_size)
        own_size, ground_size = (
            [max(round(side * share), 1) for side in size]
            for share in (self.object_resolution, self.background_resolution)
        )
        background = doublings(ground_size, [*self._widths["background_filters"], channels], "relu", policy, True)
        # The last transposed convolution holds both heads: the appearance's and the mask's.
        *trunk, heads, crop = doublings(own_size, [*self._widths["filters"], channels + 1], "relu", policy, True)
        parts = {"background": background, "trunk": trunk, "heads": [heads, crop]}
        self.background, self.trunk, self.heads = (Stack(x, dtype=policy, name=name) for name, x in parts.items())
        for layer in (self.lstm, self.background, self.trunk, self.poser):
            layer.build(vector)
        self.heads.build(self.trunk.compute_output_shape(vector))
        self.recall.build((None, self._widths["filters"][-1]))
        self.mixer.build((None, 2 * self.noise_size))
        self.critic.build(image_shape)
        self.verdict.build(self.critic.compute_output_shape(image_shape))
        self.paste = InverseSpatialTransformer(size, name="paste")
        self.paste.build((None, None, *own_size, channels + 1), (None, None, 2, 3))
        self._initialize()

    def _initialize(self) -> None:
        """Objects start light, faint, upright and of one size. Each depends on its own noise, and on little else."""
        self.heads.stack[0].bias.assign([2.0] * self.image_shape[-1] + [-1.0])
        self.poser.kernel.assign(self.poser.kernel * [0.1, 0.1, 1.0, 0.1, 0.1, 1.0] / _DAMPING)
        self.recall.kernel.assign(0 * self.recall.kernel)
        self.mixer.kernel.assign(tf.concat([tf.eye(self.noise_size), 0.3 * tf.eye(self.noise_size)], axis=0))
        self.lstm.kernel.assign(1.5 * self.lstm.kernel)
        self.lstm.bias.assign(tf.repeat([0.0, -2.0, 0.0, 0.0], self.noise_size))  # The second gate forgets.

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        own = [*self.critic.trainable_variables, *self.verdict.trainable_variables]
        return {"loss": own, "generator_loss": self.variables_outside(self.critic, self.verdict)}

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"layers": Noise("normal", (1 + self.num_objects, self.noise_size))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """`loss` is the discriminator's."""
        real, made = (self._judged(x)["realism"] for x in (batch["image"], self.generate(noise["layers"])["image"]))
        return {"loss": cross_entropy(real, 1.0) + cross_entropy(made, 0.0), "generator_loss": cross_entropy(made, 1.0)}

    def generate(self, noise: tf.Tensor) -> Tensors:
        """Returns what `sample` does, from standard normal noise [B,1+K,noise_size], with the batch's statistics."""
        first, *others = tf.unstack(tf.cast(noise, self.compute_dtype), axis=1)
        hidden, memory = self.lstm(first, [0 * first, 0 * first])
        gain = 4.0  # An LSTM's first outputs are too small for the layers that follow.
        image = background = _stretched(
            tf.sigmoid(tf.cast(self.background(gain * hidden), tf.float32)), self.image_shape
        )
        layers, poses, last = [], [], None
        for own in others:
            hidden, memory = self.lstm(own, memory)
            code = gain * hidden if last is None else self.mixer(tf.concat([gain * hidden, self.recall(last)], axis=-1))
            maps = self.trunk(code)
            last = _DAMPING * tf.reduce_mean(maps, axis=(1, 2))
            poses.append(self._pose(_DAMPING * tf.cast(self.poser(code), tf.float32)))
            drawn = tf.sigmoid(tf.cast(self.heads(maps), tf.float32))
            layers.append(self.paste(drawn[:, None], poses[-1][:, None])[:, 0])
            appearance, mask = layers[-1][..., :-1], layers[-1][..., -1:]
            image = mask * appearance + (1 - mask) * image
        placed = tf.stack(layers, axis=1)
        outputs = {"appearances": placed[..., :-1], "masks": placed[..., -1], "poses": tf.stack(poses, axis=1)}
        return outputs | {"image": image, "background": background}

    def sample(self, seed: tf.Tensor) -> Tensors:
        """Draws a scene for each of the integers `seed` [B].

        Returns its `image` and `background` [B,H,W,C], and each object's `appearances` [B,K,H,W,C] and `masks`
        [B,K,H,W] in the scene, all from 0 to 1. `poses` [B,K,2,3] are those of `layers.SpatialTransformer`.
        """
        return {key: x[REFERENCE_EXAMPLES:] for key, x in self._after_reference(tf.cast(seed, tf.int32)).items()}

    def call(self, image: tf.Tensor) -> Tensors:
        reference = self._after_reference(tf.zeros(0, tf.int32))["image"]
        judged = self._judged(tf.concat([reference, self.checked_pixels(image)], axis=0))
        return {key: x[REFERENCE_EXAMPLES:] for key, x in judged.items()}

    def endpoints(self) -> dict[str, Endpoint]:
        return super().endpoints() | {"sample": Endpoint(self.sample, {"seed": tf.zeros(1, tf.int32)})}

    def _after_reference(self, seed: tf.Tensor) -> Tensors:
        """Draws first the fixed scenes that give batch norm its statistics."""
        seeds = tf.concat([-1 - tf.range(REFERENCE_EXAMPLES), seed], axis=0)
        return self.generate(seeded_noise(self.noise_spec({})["layers"], seeds))

    def _pose(self, outputs: tf.Tensor) -> tf.Tensor:
        across, skew, x, lean, down, y = tf.unstack(outputs, axis=-1)
        width, height = (self.largest_object * (0.5 + 0.5 * tf.sigmoid(value + 2)) for value in (across, down))
        rows = [(width, width * tf.tanh(skew) / 2, tf.tanh(x)), (height * tf.tanh(lean) / 2, height, tf.tanh(y))]
        reach = [1.0, 1.0, max(1 - self.largest_object / 2, 0.25)]
        return tf.stack([tf.stack(row, axis=-1) for row in rows], axis=1) * reach

    def _judged(self, image: tf.Tensor) -> Tensors:
        features = self.critic(2 * self.checked_pixels(image) - 1)
        return {"realism": tf.cast(self.verdict(features), tf.float32)[:, 0], "features": tf.cast(features, tf.float32)}


def _stretched(maps: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    return maps + tf.zeros(shape) if maps.shape[1:3] == (1, 1) else tf.image.resize(maps, shape[:2])
