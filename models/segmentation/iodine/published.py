"""IODINE with its published networks."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_choice, check_positive_integers
from objectwise.layers.geometry import unit_grid
from objectwise.models.segmentation.iodine import refiner_inputs
from objectwise.models.segmentation.iodine._spot_start import start_as_descent, start_as_spots
from objectwise.models.segmentation.iodine.refinement import Belief, Explanation, RefinementModel
from objectwise.models.segmentation.shared.pixels import Pixels


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Iodine(RefinementModel):
    """IODINE with a convolutional decoder, and a refiner of convolutions and an LSTM. The defaults are Tetrominoes'.

    Args:
        decoder: "broadcast" or "deconvolution".
        decoder_filters: the width of the decoder's hidden layers.
        decoder_convolutions: the number of the decoder's hidden layers. In a deconvolution decoder, each doubles the
            size.
        kernel_size: the side of every convolution's kernel.
        split_first_layer: whether the broadcast decoder's first layer is computed without tiling the slots. It is
            faster, and the result is the same.
        refiner_filters: the width of the refiner's convolutions.
        refiner_convolutions: the number of the refiner's convolutions, which have stride 2.
        hidden_size: the width of the refiner's dense layers.
        dense_layers: the number of the refiner's dense layers.
        lstm_size: the units of the refiner's LSTM. 0 leaves it out.
        decoder_gain: multiplies the initial weights of the decoder's first layer. Above 1, sharp edges appear sooner.
        decoder_kernel_size: replaces `kernel_size` in the decoder, unless it is 0.
        spot_start: whether the initial weights draw a slot as a spot of one colour, and refine it by gradient descent.
            It needs a broadcast decoder with kernels of 1, no LSTM, and two latents more than there are channels.
        **kwargs: these and the other arguments are those of `RefinementModel`, which also gives the call shapes.

    Example:
        >>> Iodine(num_slots=3, iterations=2, decoder_filters=4)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    Reference: Greff et al., "Multi-Object Representation Learning with Iterative Variational Inference", 2019.
    """

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 5,
        latent_size: int = 32,
        pixel_distribution: str = "logistic",
        pixel_scale: float = 0.03,
        kl_weight: float = 1.0,
        decoder: str = "broadcast",
        decoder_filters: int = 32,
        decoder_convolutions: int = 4,
        kernel_size: int = 5,
        split_first_layer: bool = True,
        refiner_filters: int = 32,
        refiner_convolutions: int = 3,
        hidden_size: int = 128,
        dense_layers: int = 1,
        lstm_size: int = 0,
        decoder_gain: float = 1.0,
        decoder_kernel_size: int = 0,
        spot_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, iterations, latent_size, pixel_distribution, pixel_scale, kl_weight, **kwargs)
        check_choice("decoder", decoder, ("broadcast", "deconvolution"))
        check_positive_integers(decoder_filters=decoder_filters, decoder_convolutions=decoder_convolutions)
        pointwise = decoder == "broadcast" and (decoder_kernel_size or kernel_size) == 1
        if spot_start and (not pointwise or lstm_size or "posterior_gradient" not in self.vector_names):
            raise ValueError(
                "spot_start needs the broadcast decoder, decoder_kernel_size=1, lstm_size=0 and the posterior_gradient."
            )
        sizes = (refiner_filters, refiner_convolutions, kernel_size, hidden_size, dense_layers, lstm_size)
        self.refiner = layers.Refiner(2 * latent_size, *sizes, dtype=self.dtype_policy, name="refiner")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        height, width, channels = self.image_shape
        self.start = self.add_weight(shape=(2 * self.latent_size,), initializer="zeros", autocast=False, name="start")
        sizes = ((height, width), channels + 1, self.decoder_filters, self.decoder_convolutions)
        side = self.decoder_kernel_size or self.kernel_size
        shared: dict[str, Any] = {"kernel_size": side, "dtype": self.dtype_policy, "name": "decoder"}
        if self.decoder == "broadcast":
            shared |= {"activation": "elu", "coordinates": True, "split_first_layer": self.split_first_layer}
            shared["padding"] = "valid" if side == 1 else "same"  # They are then equal, and this is faster.
            self.painter = layers.BroadcastDecoder(*sizes, last_kernel_size=side, **shared)
        else:
            self.painter = layers.DeconvolutionDecoder(*sizes, **shared)
        self.painter.build((None, None, self.latent_size))
        self.painter.stack[0].kernel.assign(self.decoder_gain * self.painter.stack[0].kernel)
        seen = refiner_inputs.count_channels(self.map_names, channels) + 2 * self.sees_coordinates
        vectors = 2 * self.latent_size * len(self.vector_names)
        self.refiner.build((None, None, height, width, seen), (None, None, vectors))
        if self.spot_start:
            if self.latent_size < channels + 2 or self.decoder_filters < 2 * channels:
                raise ValueError(
                    f"spot_start needs {channels + 2} latents and {2 * channels} decoder_filters, or more."
                )
            start_as_spots(self.painter)
            start_as_descent(self.refiner)

    def first_belief(self, batch_size: int | tf.Tensor) -> Belief:
        posterior = tf.zeros((batch_size, self.num_slots, 1)) + self.start
        return Belief(posterior, tf.zeros((batch_size, self.num_slots, 2 * self.lstm_size)))

    def scales(self, raw: tf.Tensor) -> tf.Tensor:
        return tf.sqrt(tf.nn.softplus(raw) / math.log(2) + 1e-10)  # A raw scale of 0 is the prior's.

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.split_canvas(self.painter(codes))

    def update(self, belief: Belief, seen: Explanation, pixels: Pixels, maps: tf.Tensor, vectors: tf.Tensor) -> Belief:
        size = self.image_shape[:2]
        maps = tf.reshape(maps, (-1, self.num_slots, *size, maps.shape[-1]))
        if self.sees_coordinates:
            maps = tf.concat([maps, tf.zeros_like(maps[..., :1]) + 2 * unit_grid(*size) - 1], axis=-1)
        found = {key: tf.cast(x, tf.float32) for key, x in self.refiner(maps, vectors, belief.memory).items()}
        return Belief(belief.posterior + found["update"], found["memory"])
