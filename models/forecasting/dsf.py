"""A conditional VAE of trajectories, with a diversity sampling function."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from scipy import stats

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive, check_positive_integers
from objectwise.layers.stacks import Stack
from objectwise.models.core.base import Endpoint, Model, Tensors
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.core.probability import kl_from_prior, mean_and_scale

MAP_SIDE = 28


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class DiverseForecaster(Model):
    """Forecasts several different futures of a track. A network picks the latents that a conditional VAE decodes.

    It takes `{"past": [B,H,2]}`, and with `map_filters` also `"obstacles"` [B,28,28,1], which is 1 where nothing can
    go. Training also takes the `"future"` [B,T,2].

    Args:
        past_steps: H, the number of known positions.
        future_steps: T, the number of positions to forecast.
        samples: N, the number of futures.
        latent_size: the number of latents.
        hidden_size: the width of the encoder, the decoder and the sampler.
        hidden_layers: the number of hidden layers in each.
        map_filters: the width of the convolutions that read the obstacles. With 0, it takes no map.
        kl_weight: β, the weight of the VAE's KL term.
        similarity_scale: k. Two futures are alike by exp(-k times their squared distance).
        likely_share: ρ. A latent has full quality inside the sphere that holds this share of the prior.
        base_quality: ω at inference. The higher it is, the more futures count as `distinct`.
        vae_steps: the steps for which the VAE learns, before the sampler does. With 0, both learn all along.
        unit: the length that the networks see as 1. With 0, `train` takes it from the data.
        centred: whether the networks see positions from the last known one, and not the scene's own.
        **kwargs: those of `Model`.

    Returns:
        `futures` [B,N,T,2], in the order in which a greedy search for the most diverse set takes them, and `distinct`
        [B,N], which is 1 for those in that set.

    Example:
        >>> DiverseForecaster(samples=4)({"past": tf.zeros((5, 2, 2))})["futures"].shape
        TensorShape([5, 4, 3, 2])

    Reference: Yuan and Kitani, "Diverse Trajectory Forecasting with Determinantal Point Processes", 2020.
    """

    input_key = "past"

    def __init__(
        self,
        past_steps: int = 2,
        future_steps: int = 3,
        samples: int = 10,
        latent_size: int = 2,
        hidden_size: int = 128,
        hidden_layers: int = 1,
        map_filters: int = 0,
        kl_weight: float = 0.1,
        similarity_scale: float = 1.0,
        likely_share: float = 0.9,
        base_quality: float = 2.0,
        vae_steps: int = 0,
        unit: float = 1.0,
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(past_steps=past_steps, future_steps=future_steps, samples=samples)
        check_positive_integers(latent_size=latent_size, hidden_size=hidden_size, hidden_layers=hidden_layers)
        check_positive(similarity_scale=similarity_scale, base_quality=base_quality)
        if not 0 < likely_share < 1:
            raise ValueError(f"likely_share must be between 0 and 1, not {likely_share}.")
        outputs = {"encoder": 2 * latent_size, "decoder": 2 * future_steps, "sampler": samples * latent_size}
        self.encoder, self.decoder, self.sampler = (
            Mlp([hidden_size] * hidden_layers + [size], dtype=self.dtype_policy, name=name)
            for name, size in outputs.items()
        )
        self.map_readers = [self._map_reader(name) for name in ("vae_map", "sampler_map") if map_filters]

    def _map_reader(self, name: str) -> Stack:
        shared = {"activation": "relu", "dtype": self.dtype_policy}
        convolutions = [
            keras.layers.Conv2D(self.map_filters, *shape, **shared, name=f"conv_{index}")
            for index, shape in enumerate([(4, 2, "same"), (4, 2, "same"), (6, 1, "valid")])
        ]
        flatten = keras.layers.Flatten(dtype=self.dtype_policy, name="flatten")
        return Stack([*convolutions, flatten], dtype=self.dtype_policy, name=name)

    def build(self, inputs_shape: Shape | Mapping[str, Shape] = ()) -> None:
        context = 2 * self.past_steps + 4 * self.map_filters
        for reader in self.map_readers:
            reader.build((None, MAP_SIDE, MAP_SIDE, 1))
        self.encoder.build((None, context + 2 * self.future_steps))
        self.decoder.build((None, None, context + self.latent_size))
        self.sampler.build((None, context))

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        parts: dict[str, list[keras.Layer]] = {"loss": [self.encoder, self.decoder, *self.map_readers[:1]]}
        parts["sampler_loss"] = [self.sampler, *self.map_readers[1:]]
        return {name: [x for layer in layers for x in layer.trainable_variables] for name, layers in parts.items()}

    def call_inputs(self, inputs: Any) -> Any:
        return {key: value for key, value in inputs.items() if key != "future"}

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"latent": Noise("normal", (self.latent_size,))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        context, future = self._context(batch, 0), self._seen(batch["future"], batch)
        mean, scale = mean_and_scale(self.encoder(tf.concat([context, future], axis=-1)), first_scale=0.3)
        drawn = self._decoded(context, (mean + scale * noise["latent"])[:, None])[:, 0]
        error = tf.reduce_sum(tf.square(drawn - future), axis=-1)
        kl = tf.reduce_mean(kl_from_prior(mean, scale), axis=-1)
        count = expected_count(self._kernel(*self._diverse(batch, context)))
        is_late = tf.cast(step >= self.vae_steps, tf.float32)
        loss = error + 2 * self.kl_weight * kl
        loss = tf.stop_gradient(loss) * is_late + loss * (1 - is_late) if self.vae_steps else loss
        return {"loss": loss, "sampler_loss": -is_late * count, "kl": kl}

    def call(self, inputs: Tensors) -> Tensors:
        latents, futures = self._diverse(inputs, self._context(inputs, 0))
        order, distinct = most_diverse(self.base_quality**2 * self._kernel(latents, futures))
        return {"futures": self._placed(tf.gather(futures, order, batch_dims=1), inputs), "distinct": distinct}

    def sample(self, seed: tf.Tensor, **inputs: tf.Tensor) -> Tensors:
        """Returns the VAE's own `futures`, of `latents` from the prior, for each of the integers `seed` [B]."""
        latents = seeded_noise(Noise("normal", (self.samples, self.latent_size)), tf.cast(seed, tf.int32))
        return {"futures": self._placed(self._decoded(self._context(inputs, 0), latents), inputs), "latents": latents}

    def endpoints(self) -> dict[str, Endpoint]:
        example = {"past": tf.zeros((1, self.past_steps, 2))}
        example |= {"obstacles": tf.zeros((1, MAP_SIDE, MAP_SIDE, 1))} if self.map_filters else {}
        return {
            "serving_default": Endpoint(lambda **inputs: self(inputs), example),
            "sample": Endpoint(self.sample, example | {"seed": tf.zeros(1, tf.int32)}),
        }

    def _origin(self, inputs: Tensors) -> tf.Tensor:
        return tf.cast(inputs["past"][:, -1:], tf.float32) * float(self.centred)

    def _seen(self, places: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        """Returns positions [B,T,2] as the networks see them, [B,2T]."""
        scaled = (tf.cast(places, tf.float32) - self._origin(inputs)) / (self.unit or 1.0)
        return tf.reshape(scaled, (-1, 2 * places.shape[1]))

    def _placed(self, futures: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        places = tf.reshape(futures, (-1, self.samples, self.future_steps, 2))
        return places * (self.unit or 1.0) + self._origin(inputs)[:, None]

    def _context(self, inputs: Tensors, reader: int) -> tf.Tensor:
        if tuple(inputs["past"].shape[1:]) != (self.past_steps, 2):
            raise ValueError(f"past must have the shape [B,{self.past_steps},2], not {inputs['past'].shape}.")
        maps = [self.map_readers[reader](tf.cast(inputs["obstacles"], tf.float32))] if self.map_filters else []
        return tf.concat([self._seen(inputs["past"], inputs), *(tf.cast(x, tf.float32) for x in maps)], axis=-1)

    def _decoded(self, context: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
        repeated = context[:, None] + tf.zeros_like(latents[..., :1])
        return tf.cast(self.decoder(tf.concat([repeated, latents], axis=-1)), tf.float32)

    def _diverse(self, inputs: Tensors, context: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        latents = tf.cast(self.sampler(self._context(inputs, 1)), tf.float32)
        latents = tf.reshape(latents, (-1, self.samples, self.latent_size))
        return latents, self._decoded(context, latents)

    def _kernel(self, latents: tf.Tensor, futures: tf.Tensor) -> tf.Tensor:
        """Returns the point process's L [B,N,N]: each pair's similarity, times the qualities of both."""
        squared_radius = float(stats.chi2.ppf(self.likely_share, self.latent_size))
        quality = tf.exp(-tf.nn.relu(tf.reduce_sum(tf.square(latents), axis=-1) - squared_radius))
        distances = tf.reduce_sum(tf.square(futures[:, :, None] - futures[:, None]), axis=-1)
        return quality[:, :, None] * tf.exp(-self.similarity_scale * distances) * quality[:, None]


def expected_count(kernel: tf.Tensor) -> tf.Tensor:
    """Returns the mean size of the subsets that a determinantal point process draws: N less the trace of (L + I)⁻¹."""
    count = kernel.shape[-1]
    return count - tf.linalg.trace(tf.linalg.inv(kernel + tf.eye(count)))


def most_diverse(kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes, in turn, the item that raises the determinant most. Returns that order [B,N], and 1 while it rises."""
    count, taken, order, rises = kernel.shape[-1], tf.zeros_like(kernel[:, 0]), [], list[tf.Tensor]()
    for _ in range(count):
        # In what is left of the kernel given the items so far, the diagonal has each one's factor.
        factors = tf.linalg.diag_part(kernel)
        # All start level, so rounding must not decide.
        order.append(tf.argmax(factors * (1 - 1e-4 * tf.range(float(count))) - 1e9 * taken, -1, tf.int32))
        factor, row = (tf.gather(x, order[-1], batch_dims=1) for x in (factors, kernel))
        rises.append(tf.cast((factor >= 1) | (not rises), tf.float32))
        kernel -= row[:, :, None] * row[:, None] / tf.maximum(factor, 1e-3)[:, None, None]
        taken += tf.one_hot(order[-1], count)
    return tf.stack(order, axis=1), tf.stack(rises, axis=1)
