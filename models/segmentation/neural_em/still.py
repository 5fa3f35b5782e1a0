"""Neural Expectation Maximization on still images: N-EM, RNN-EM and R-NEM."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_choice, check_positive, check_positive_integers, parse_sizes
from objectwise.layers.segmentation import em_networks, rigid_em_network, windowed_network
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise, fixed_noise
from objectwise.models.core.probability import cross_entropy
from objectwise.models.core.spatial_mixture import SpatialMixture, normalize_logits, sum_channels
from objectwise.models.core.streams import shaped_like, weights_read_once
from objectwise.models.segmentation.base import SegmentationModel, only_active
from objectwise.models.segmentation.shared import bright_objects, starts

NOISE_PERIOD = 8  # Steps, after which inference uses its fixed noise again.
FAINTEST = 0.1  # Darker pixels are the background.
_OUTSIDE_LOGIT = -10.0
_DARK_LOGIT = -3.0  # An untrained MLP draws this, since most of a cluster's pixels are dark.


class Clusters(NamedTuple):
    memory: tf.Tensor  # [B,K-1,M], the network's.
    drawn: tf.Tensor  # [B,K-1,P,C]: the logits or the means of the pixels.
    shares: tf.Tensor  # [B,K-1,P]: m, from the last E-step.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class NeuralEm(SegmentationModel):
    """Unrolls EM in a spatial mixture, with a network for its M-step, and trains that end to end.

    Images are bright objects on black. As in `ReconstructionClustering`, slot 0 takes the dark pixels, slots 1 to K-1
    are the clusters, and `log_likelihood` is EM's Q.

    Args:
        num_slots: the number of slots, K: the clusters, and one for the dark pixels. At most 255. It may change after
            training.
        iterations: rounds of an M-step and an E-step. On video, they are those of the first frame. It may change after
            training.
        cell: the M-step: "gradient" is N-EM, "rnn" is RNN-EM, and "relational" is R-NEM.
        network: the encoder and decoder around the cell: "dense" (one linear layer), "mlp", "convolutional",
            "windowed", or "template", which is for video with Gaussian pixels. The "gradient" cell takes only "dense".
        state_size: the number of the cell's units.
        hidden_size: the width of the dense layers of an MLP, or of a convolutional or windowed network.
        filters: the filters of a convolutional network, as in "32,64".
        window: the side of a windowed network's window, and four times the radius of the first masks, in pixels.
        pixel_distribution: "bernoulli" or "gaussian".
        pixel_scale: a Gaussian pixel's standard deviation in the E-step. In the loss it is 1.
        noise_rate: the fraction of input pixels that are flipped or, if Gaussian, drawn anew, in inference too. Under
            0.5.
        prior_weight: the weight of the loss's second term, which keeps a cluster dark outside its own pixels.
        scored_steps: how many of the last steps the loss sums. 0 is all.
        detach_masks: whether gradients stop at the E-step.
        standardize: whether each cluster's input gets a mean of 0 and a variance of 1.
        train_iterations: replaces `iterations` in training, unless it is 0.
        depth: the hidden layers of an MLP, on each side of the cell.
        coarseness: an MLP reads and draws a grid whose points are so many pixels apart.
        **kwargs: those of `SegmentationModel`, which also gives the call shapes.

    Example:
        >>> NeuralEm(num_slots=4, iterations=2, state_size=8)(tf.zeros((2, 8, 12, 1), tf.uint8))["masks"].shape
        TensorShape([2, 4, 8, 12])

    References: see `layers.NemCell` and `layers.RelationalCell`.
    """

    fewest_slots = 2
    background_slot = 0

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 15,
        cell: str = "rnn",
        network: str = "dense",
        state_size: int = 250,
        hidden_size: int = 512,
        filters: str = "32,64",
        window: int = 16,
        pixel_distribution: str = "bernoulli",
        pixel_scale: float = 0.25,
        noise_rate: float = 0.1,
        prior_weight: float = 1.0,
        scored_steps: int = 0,
        detach_masks: bool = True,
        standardize: bool = False,
        train_iterations: int = 0,
        depth: int = 2,
        coarseness: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(iterations=iterations, state_size=state_size, hidden_size=hidden_size, window=window)
        check_positive_integers(depth=depth, coarseness=coarseness)
        check_positive(pixel_scale=pixel_scale)
        check_choice("cell", cell, ("gradient", "rnn", "relational"))
        networks = ("dense", "mlp", "convolutional", "windowed", "template")
        check_choice("network", network, networks[:1] if cell == "gradient" else networks)
        check_choice("pixel_distribution", pixel_distribution, ("gaussian", "bernoulli")[: 1 + (network != "template")])
        if not 0 <= noise_rate < 0.5:
            raise ValueError(f"noise_rate must be at least 0 and under 0.5, not {noise_rate}.")
        self.binary = pixel_distribution == "bernoulli"
        self.windowed = network == "windowed"
        self.starts_as_spots = network in ("windowed", "template")
        self.m_step = self._make_network(self._make_cell())

    def _make_cell(self) -> keras.Layer:
        shared = {"num_slots": self.num_slots - 1, "units": self.state_size, "dtype": self.dtype_policy, "name": "cell"}
        if self.cell == "gradient":
            return layers.NemCell(**shared)
        if self.cell == "rnn":
            return layers.RnnEmCell(normalize=self.network != "dense", **shared)
        geometry = windowed_network.MOTION_GEOMETRY * self.windowed
        return layers.RelationalCell(gate_size=math.ceil(0.4 * self.state_size), geometry_size=geometry, **shared)

    def _make_network(self, cell: keras.Layer) -> em_networks.EmNetwork:
        shared = {"dtype": self.dtype_policy, "name": "m_step"}
        if self.network == "mlp":
            dark = _DARK_LOGIT * self.binary
            return em_networks.MlpNetwork(cell, self.hidden_size, self.depth, dark, self.coarseness, **shared)
        if self.network == "convolutional":
            filters = parse_sizes("filters", self.filters)
            return em_networks.ConvolutionalNetwork(cell, filters, self.hidden_size, **shared)
        if self.network == "template":
            return rigid_em_network.TemplateNetwork(cell, **shared)
        if self.windowed:
            return windowed_network.WindowedNetwork(
                cell, self.window, self.hidden_size, _OUTSIDE_LOGIT * self.binary, **shared
            )
        return em_networks.EmNetwork(cell, **shared)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.m_step.build((None, None, *self.image_shape))
        self.pixels_shape = (math.prod(self.image_shape[:2]), self.image_shape[2])

    def start_noise(self) -> Noise:
        clusters = self.num_slots - 1
        if self.starts_as_spots:
            return Noise("uniform", (clusters,))
        return Noise("normal", (clusters, self.pixels_shape[0]))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        frames = shapes["frames"][0] if "frames" in shapes else 1
        steps = (self.train_iterations or self.iterations) + frames - 1
        corruption = {"corruption": Noise("uniform", (steps, *self.pixels_shape))} if self.noise_rate else {}
        return {"start": self.start_noise()} | corruption

    def first_clusters(self, pixels: tf.Tensor, noise: tf.Tensor, active: tf.Tensor | None = None) -> Clusters:
        if self.starts_as_spots:
            brightness = tf.reshape(tf.reduce_max(pixels, axis=-1), (-1, *self.image_shape[:2]))
            centres = starts.bright_places(brightness, noise)
            logits = starts.spots(centres, self.image_shape, self.window / 4)
        else:
            centres, logits = tf.zeros_like(noise[..., :1]), tf.math.log(tf.abs(noise) + 1e-9)
        shares = tf.exp(normalize_logits(only_active(logits, active)))
        dark = tf.zeros_like(shares[..., None] * pixels[:, None]) + 2 * _OUTSIDE_LOGIT * self.binary
        return Clusters(self.m_step.first_memory(centres), dark, shares)

    def means(self, drawn: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(drawn) if self.binary else drawn

    def mixture(self, drawn: tf.Tensor, active: tf.Tensor | None = None) -> SpatialMixture:
        if self.binary:
            components = bright_objects.QuickBernoulli(logits=drawn, dtype=tf.float32)
        else:
            components = tfd.Normal(drawn, self.pixel_scale)
        return SpatialMixture(only_active(tf.zeros_like(drawn[..., 0]), active), components)

    def misfit(self, drawn: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
        """Returns the loss of each pixel: cross-entropy, or half the squared error."""
        losses = cross_entropy(drawn, pixels) if self.binary else 0.5 * tf.square(drawn - pixels)
        return sum_channels(losses)

    def maximize(
        self, clusters: Clusters, pixels: tf.Tensor, noise: tf.Tensor | None, moving: tf.Tensor | float
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The M-step, on pixels [B,P,C] that uniform `noise` corrupts. Returns the codes and the next memory."""
        if noise is not None:
            pixels = tf.where(noise < self.noise_rate, 1 - pixels if self.binary else noise / self.noise_rate, pixels)
        evidence = clusters.shares[..., None] * pixels[:, None]
        errors = evidence - clusters.shares[..., None] * self.means(clusters.drawn)
        if self.standardize:
            mean, variance = tf.nn.moments(errors, (2, 3), keepdims=True)
            errors = (errors - mean) * tf.math.rsqrt(variance + 1e-8)
        shape = (-1, self.num_slots - 1, *self.image_shape)
        moving = tf.cast(moving, tf.float32)
        return self.m_step(tf.reshape(errors, shape), tf.reshape(evidence, shape), clusters.memory, moving)

    def expect(
        self, codes: tf.Tensor, memory: tf.Tensor, pixels: tf.Tensor, active: tf.Tensor | None = None
    ) -> Clusters:
        """The E-step, on the clean pixels."""
        drawn = self.m_step.draw(codes)
        shares = tf.exp(self.mixture(drawn, active).log_posterior(pixels))
        return Clusters(memory, drawn, tf.stop_gradient(shares) if self.detach_masks else shares)

    def two_term_loss(self, clusters: Clusters, pixels: tf.Tensor) -> tf.Tensor:
        """Returns [B]. The prior is a black pixel, so the divergence from it is the misfit of one."""
        inside, outside = (self.misfit(clusters.drawn, target) for target in (pixels[:, None], 0.0))
        return tf.reduce_sum(clusters.shares * inside + self.prior_weight * (1 - clusters.shares) * outside, (1, 2))

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return self.clip_objective(batch["image"][:, None], noise)

    def clip_objective(self, frames: tf.Tensor, noise: Tensors) -> Tensors:
        """Iterates on the first of `frames` [B,T,H,W,C], and then takes one step to predict each later one."""
        rounds, length = self.train_iterations or self.iterations, frames.shape[1]
        pixels, steps = tf.reshape(unit_pixels(frames), (-1, length, *self.pixels_shape)), rounds + length - 1

        def advance(index: tf.Tensor, before: Clusters, total: tf.Tensor) -> tuple[tf.Tensor, Clusters, tf.Tensor]:
            shown, target = (tf.gather(pixels, tf.maximum(index - rounds + ahead, 0), axis=1) for ahead in (0, 1))
            corruption = tf.gather(noise["corruption"], index, axis=1) if self.noise_rate else None
            codes, memory = self.maximize(before, shown, corruption, index >= rounds)
            after = self.expect(codes, memory, target)
            loss = self.two_term_loss(after, target)
            if self.m_step.registers:
                after = self.expect(*self.m_step.register(codes, memory, target), target)
                loss += self.two_term_loss(after, target)
            scored = tf.cast(index >= steps - (self.scored_steps or steps), tf.float32)
            return index + 1, shaped_like(after, before), total + scored * loss

        first = (tf.constant(0), self.first_clusters(pixels[:, 0], noise["start"]), tf.zeros_like(pixels[:, 0, 0, 0]))
        with weights_read_once(self):
            return {"loss": tf.while_loop(lambda i, *_: i < steps, advance, first, maximum_iterations=steps)[2]}

    def fixed_corruption(self, clock: tf.Tensor) -> tf.Tensor | None:
        if not self.noise_rate:
            return None
        return tf.gather(fixed_noise(Noise("uniform", self.pixels_shape), NOISE_PERIOD), clock % NOISE_PERIOD)

    def settle(
        self, pixels: tf.Tensor, noise: tf.Tensor, active: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Clusters]:
        """Returns the codes and the clusters after all iterations."""

        def iterate(index: tf.Tensor, before: Clusters) -> tuple[tf.Tensor, Clusters]:
            codes, memory = self.maximize(before, pixels, self.fixed_corruption(index), 0.0)
            return codes, shaped_like(self.expect(codes, memory, pixels, active), before)

        count, first = self.iterations - 1, (tf.constant(0), self.first_clusters(pixels, noise, active))
        loop = {"maximum_iterations": count, "parallel_iterations": 1}
        return iterate(*tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, iterate(i, x)[1]), first, **loop))

    def describe(
        self, codes: tf.Tensor, clusters: Clusters, pixels: tf.Tensor, active: tf.Tensor | None = None
    ) -> Tensors:
        """Returns what `infer` does."""
        log_pixels = self.mixture(clusters.drawn).log_densities(pixels)
        masks = bright_objects.with_dark_slot(clusters.shares, pixels, FAINTEST)
        return {
            "masks": tf.reshape(masks, (-1, self.num_slots, *self.image_shape[:2])),
            "reconstruction": self.picture(bright_objects.union(clusters.drawn, active)),
            "slots": tf.pad(codes, [(0, 0), (1, 0), (0, 0)]),
            "log_likelihood": tf.reduce_sum(clusters.shares * log_pixels, axis=(1, 2)),
        }

    def picture(self, drawn: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.clip_by_value(self.means(drawn), 0, 1), (-1, *self.image_shape))

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        pixels, active = self.whole(image).values, active[:, 1:]
        return self.describe(*self.settle(pixels, noise, active), pixels, active)

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        drawn = self.m_step.draw(codes[:, 1:])
        lit = tf.clip_by_value(drawn, 1e-5, 1 - 1e-5)
        return bright_objects.against_dark(drawn if self.binary else tf.math.log(lit / (1 - lit)))
