"""Corruption of binary data, and the autoencoder that learns to undo it."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_fixed, check_positive_integers


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class SaltAndPepper(keras.Layer):
    """Replaces a share of the values by fair coins, in training. Half of those end up flipped.

    Args:
        rate: the probability that a value is replaced.
        seed: seeds the noise that is drawn when none is given.

    Call arguments:
        inputs: values in [0, 1], of any shape.
        noise: optional, uniform in [0, 1) and of the same shape.
        training: the inputs pass unchanged unless this is true.

    Example:
        >>> noisy = SaltAndPepper(0.4)(keras.ops.full((3,), 0.5), noise=keras.ops.array([0.1, 0.3, 0.9]), training=True)
        >>> keras.ops.convert_to_numpy(noisy).tolist()
        [1.0, 0.0, 0.5]

    Reference: Vincent et al., "Stacked Denoising Autoencoders", 2010.
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        # Noise that is cast to a half precision would change the rate.
        super().__init__(**kwargs | {"autocast": False})
        if not 0 <= rate <= 1:
            raise ValueError(f"The noise rate must be between 0 and 1, not {rate!r}.")
        self.supports_masking = True
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Tensor, noise: Tensor | None = None, training: bool = False) -> Tensor:
        inputs = ops.cast(inputs, self.compute_dtype)
        if not training:
            return inputs
        if noise is None:
            noise = keras.random.uniform(ops.shape(inputs), seed=self.seed_generator)
        return ops.where(noise < self.rate, ops.cast(noise < self.rate / 2, inputs.dtype), inputs)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class DenoisingAutoencoder(keras.Layer):
    """An untied autoencoder with one hidden layer and Bernoulli outputs. Train it on corrupted inputs.

    Args:
        hidden_size: D, the length of the code.
        activation: the name of the hidden layer's activation.
        encoder_initializer: a Keras initializer for the encoder's kernel.
        decoder_initializer: one for the decoder's kernel.
        bias_initializer: one for both biases.

    Call shapes: [..., N] in; `code` [..., D] and `logits` [..., N] out.

    Example:
        >>> outputs = DenoisingAutoencoder(16)(keras.ops.ones((2, 3, 64)))
        >>> tuple(outputs["code"].shape), tuple(outputs["logits"].shape)
        ((2, 3, 16), (2, 3, 64))

    Reference: Greff, Srivastava and Schmidhuber, "Binding via Reconstruction Clustering", 2015.
    """

    def __init__(
        self,
        hidden_size: int,
        activation: str = "tanh",
        encoder_initializer: Any = "glorot_uniform",
        decoder_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(hidden_size=hidden_size)
        keras.activations.get(activation)
        self.encoder_initializer = keras.initializers.get(encoder_initializer)
        self.decoder_initializer = keras.initializers.get(decoder_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)

    def build(self, input_shape: Shape) -> None:
        check_fixed(self, input_shape, "features")
        shared = {"bias_initializer": self.bias_initializer, "dtype": self.dtype_policy}
        self.encoder = keras.layers.Dense(
            self.hidden_size, self.activation, kernel_initializer=self.encoder_initializer, name="encoder", **shared
        )
        self.decoder = keras.layers.Dense(
            input_shape[-1], kernel_initializer=self.decoder_initializer, name="decoder", **shared
        )
        self.encoder.build(input_shape)
        self.decoder.build((*input_shape[:-1], self.hidden_size))

    def call(self, inputs: Tensor) -> dict[str, Tensor]:
        code = self.encoder(inputs)
        return {"code": code, "logits": self.decoder(code)}

    def compute_mask(self, inputs: Tensor, mask: Tensor = None) -> dict[str, Tensor]:
        return {"code": mask, "logits": mask}

    def compute_output_shape(self, input_shape: Shape) -> dict[str, Shape]:
        return {"code": (*input_shape[:-1], self.hidden_size), "logits": tuple(input_shape)}
