"""The symbol-concept association network."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive_integers, parse_sizes
from objectwise.layers.stacks import Stack, doublings, halvings
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.core.probability import bernoulli_log_prob, cross_entropy, kl_from_prior, mean_and_scale

_Gaussian = tuple[tf.Tensor, tf.Tensor]  # Means and scales.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Scan(ImageModel):
    """Learns what names mean, as Gaussians over a β-VAE's latents that are wide where a name says nothing.

    A symbol [S] is 1 for each name in a concept. A call takes images [B,H,W,C]. Training takes any `image`; a `named`
    one with a `symbol` that is true of it; and one that is an `outcome` of an `operator` on two `operands` [2,S].

    Args:
        num_names: S. `train` takes it from the data.
        latent_size: the number of latents.
        beta: β, the weight of the β-VAE's KL term. Near 0, its latents stay entangled.
        filters: the widths of its convolutions, and of the denoiser's, with commas between them. Each halves the size.
        hidden_size: the width of its dense layers.
        denoiser_size: the bottleneck of the denoising autoencoder, through which reconstructions are compared and
            shown. With 0 there is none, and the β-VAE has Bernoulli pixels.
        symbol_size: the width of the networks on symbols.
        grounding_weight: λ, the weight of the KL divergence from a picture's latents to its concept's.
        stage_ends: the steps at which the denoiser, the β-VAE and the concepts each stop learning, and the next begins.
            If it is empty, all learn all along.
        **kwargs: those of `Model`.

    Returns:
        `latent` [B,D], its `reconstruction` [B,H,W,C], and `names` [B,S], the probability that each is said of it.

    Example:
        >>> Scan(num_names=5, filters="4,4")(tf.zeros((2, 12, 10, 3), tf.uint8))["names"].shape
        TensorShape([2, 5])

    Reference: Higgins et al., "SCAN: Learning Hierarchical Compositional Visual Concepts", 2018.
    """

    operators = ("AND", "IN COMMON", "IGNORE")

    def __init__(
        self,
        num_names: int = 1,
        latent_size: int = 32,
        beta: float = 53.0,
        filters: str = "32,32,64,64",
        hidden_size: int = 256,
        denoiser_size: int = 100,
        symbol_size: int = 100,
        grounding_weight: float = 10.0,
        stage_ends: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_names=num_names, latent_size=latent_size, hidden_size=hidden_size)
        check_positive_integers(symbol_size=symbol_size)
        self._widths = parse_sizes("filters", filters)
        self._ends = parse_sizes("stage_ends", stage_ends) if stage_ends else []
        if len(self._ends) not in (0, 3):
            raise ValueError(f"stage_ends must have three steps or none, not {stage_ends!r}.")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        (*size, channels), policy, latents = self.image_shape, self.dtype_policy, self.latent_size

        def built(layer: keras.Layer, *shape: int | None) -> keras.Layer:
            layer.build((None, *shape))
            return layer

        def dense(width: int, activation: str | None, name: str) -> keras.Layer:
            return keras.layers.Dense(width, activation, dtype=policy, name=name)

        def stack(name: str, *layers: keras.Layer) -> Stack:
            return Stack(layers, dtype=policy, name=name)

        down, up = self._widths, [*self._widths[::-1], channels]
        if self.denoiser_size:
            denoiser = [*halvings(down, "elu", policy), dense(self.denoiser_size, "elu", "code")]
            self.denoiser = built(stack("denoiser", *denoiser, *doublings(size, up, "elu", policy)), *self.image_shape)
        encoder = [*halvings(down, "relu", policy), dense(self.hidden_size, "relu", "hidden")]
        self.encoder = built(stack("encoder", *encoder, dense(2 * latents, None, "out")), *self.image_shape)
        decoder = [dense(self.hidden_size, "relu", "hidden"), *doublings(size, up, "relu", policy)]
        self.decoder = built(stack("decoder", *decoder), latents)
        self.reader = built(Mlp([self.symbol_size, 2 * latents], dtype=policy, name="reader"), self.num_names)
        # With every unit on, the reader starts by adding up its names, and so also reads pairs that it never sees.
        _, hidden_bias, last_kernel, last_bias = self.reader.trainable_variables
        hidden_bias.assign(hidden_bias + 2)
        last_bias.assign(-tf.linalg.matvec(last_kernel, hidden_bias, transpose_a=True))
        self.namer = built(Mlp([self.symbol_size, self.num_names], dtype=policy, name="namer"), latents)
        self.recombiner = built(Mlp([30, 15, 2], dtype=policy, name="recombiner"), None, 4 * len(self.operators))

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        parts = ({"denoiser_loss": [self.denoiser]} if self.denoiser_size else {}) | {
            "loss": [self.encoder, self.decoder],
            "concept_loss": [self.reader, self.namer],
            "operator_loss": [self.recombiner],
        }
        return {name: [x for layer in layers for x in layer.trainable_variables] for name, layers in parts.items()}

    def call_inputs(self, inputs: Any) -> Any:
        return inputs["image"] if isinstance(inputs, Mapping) else inputs

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"latents": Noise("normal", (2, self.latent_size)), "corners": Noise("uniform", (2, 2))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        pixels, axes = self.checked_pixels(batch["image"]), (1, 2, 3)
        mean, scale = self._seen(pixels)
        logits = tf.cast(self.decoder(mean + scale * noise["latents"][:, 0]), tf.float32)
        errors, noisy_errors = cross_entropy(logits, pixels), 0 * pixels
        if self.denoiser_size:
            errors = tf.square(self._denoised(tf.sigmoid(logits)) - tf.stop_gradient(self._denoised(pixels)))
            restored = tf.sigmoid(self._denoised(pixels * _outside(noise["corners"], self.image_shape)))
            noisy_errors = tf.square(restored - pixels)
        kl = tf.reduce_sum(kl_from_prior(mean, scale), axis=-1)

        named, outcome = (
            tf.nest.map_structure(tf.stop_gradient, self._seen(self.checked_pixels(batch[key])))
            for key in ("named", "outcome")
        )
        symbol = tf.cast(batch["symbol"], tf.float32)
        concept = self.concept(symbol)
        said = tf.cast(self.namer(concept[0] + concept[1] * noise["latents"][:, 1]), tf.float32)
        own = tf.reduce_sum(kl_from_prior(*concept), axis=-1) - bernoulli_log_prob(said, symbol)
        first, second = map(self.concept, tf.unstack(batch["operands"], 2, axis=1))
        losses = {
            "denoiser_loss": tf.reduce_sum(noisy_errors, axes),
            "loss": tf.reduce_sum(errors, axes) + self.beta * kl,
            "concept_loss": own + self.grounding_weight * divergence(named, concept),
            "operator_loss": divergence(outcome, self.recombined(first, second, batch["operator"])),
        }
        if self._ends:
            stage = tf.reduce_sum(tf.cast(step >= tf.constant(self._ends, tf.int64), tf.int32))
            losses = {name: tf.where(stage == i, x, tf.stop_gradient(x)) for i, (name, x) in enumerate(losses.items())}
        return losses | {"kl": kl}

    def concept(self, symbol: tf.Tensor) -> _Gaussian:
        """Returns the means and scales [B,D] of the latents that symbols [B,S] stand for."""
        return mean_and_scale(self.reader(tf.cast(symbol, tf.float32)), first_scale=0.5)

    def recombined(self, first: _Gaussian, second: _Gaussian, operator: tf.Tensor) -> _Gaussian:
        """Applies AND (0), IN COMMON (1) or IGNORE (2) to two concepts, one latent at a time."""
        chosen = tf.one_hot(tf.cast(operator, tf.int32), len(self.operators))[:, None, :, None]
        both = chosen * tf.stack([*first, *second], axis=-1)[:, :, None]
        outputs = self.recombiner(tf.reshape(both, (-1, self.latent_size, 4 * len(self.operators))))
        mean, scale = mean_and_scale(outputs, first_scale=0.5)
        return mean[..., 0], scale[..., 0]

    def draw(self, mean: tf.Tensor, scale: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """Returns an `image` of each concept, and its `latent`, for the integers `seed` [B]."""
        latent = mean + scale * seeded_noise(Noise("normal", (self.latent_size,)), tf.cast(seed, tf.int32))
        return {"image": self._drawn(latent), "latent": latent}

    def call(self, image: tf.Tensor) -> Tensors:
        latent, _ = self._seen(self.checked_pixels(image))
        names = tf.sigmoid(tf.cast(self.namer(latent), tf.float32))
        return {"latent": latent, "reconstruction": self._drawn(latent), "names": names}

    def endpoints(self) -> dict[str, Endpoint]:
        def recombine(operator: tf.Tensor, **two: tf.Tensor) -> Tensors:
            first, second = ((two[f"{name}_mean"], two[f"{name}_scale"]) for name in ("first", "second"))
            return dict(zip(concept, self.recombined(first, second, operator), strict=True))

        concept, zero = dict.fromkeys(("mean", "scale"), tf.ones((1, self.latent_size))), tf.zeros(1, tf.int32)
        two = {f"{name}_{key}": value for name in ("first", "second") for key, value in concept.items()}
        symbol = {"symbol": tf.zeros((1, self.num_names))}
        return super().endpoints() | {
            "concept": Endpoint(lambda symbol: dict(zip(concept, self.concept(symbol), strict=True)), symbol),
            "recombine": Endpoint(recombine, two | {"operator": zero}),
            "draw": Endpoint(self.draw, concept | {"seed": zero}),
        }

    def _seen(self, pixels: tf.Tensor) -> _Gaussian:
        return mean_and_scale(self.encoder(pixels), first_scale=0.1)

    def _drawn(self, latent: tf.Tensor) -> tf.Tensor:
        pixels = tf.sigmoid(tf.cast(self.decoder(latent), tf.float32))
        # The decoder is free to draw whatever the denoiser ignores.
        return tf.sigmoid(self._denoised(pixels)) if self.denoiser_size else pixels

    def _denoised(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.denoiser(pixels), tf.float32)


def divergence(first: _Gaussian, second: _Gaussian) -> tf.Tensor:
    """Returns KL(first || second), which makes the second cover all of the first."""
    return tf.reduce_sum(kl_from_prior((first[0] - second[0]) / second[1], first[1] / second[1]), axis=-1)


def _outside(corners: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """Returns [B,H,W,1], which is 0 in a rectangle. `corners` [B,2,2] has its two edges on each axis, from 0 to 1."""
    rows, columns = (
        tf.cast(tf.reduce_prod(corners[:, axis, :, None] - (tf.range(float(side)) + 0.5) / side, 1) < 0, tf.float32)
        for axis, side in enumerate(shape[:2])
    )
    return 1 - (rows[:, :, None] * columns[:, None])[..., None]
