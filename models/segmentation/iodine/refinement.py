"""Iterative amortised inference in a spatial mixture: what the forms of IODINE share."""

import abc
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_choice, check_positive, check_positive_integers
from objectwise.layers.loops import scan
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import kl_from_prior
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.segmentation.base import SegmentationModel, only_active
from objectwise.models.segmentation.iodine import refiner_inputs
from objectwise.models.segmentation.shared.pixels import Pixels


class Belief(NamedTuple):
    posterior: tf.Tensor  # [B,K,2D]: the means, and then the raw scales.
    memory: tf.Tensor  # [B,K,M], the refiner's.


class Explanation(NamedTuple):
    latents: tf.Tensor  # [B,K,D]
    mask_logits: tf.Tensor  # [B,K,P]
    mixture: SpatialMixture
    log_likelihood: tf.Tensor  # [B], scaled up to the whole image.
    kl: tf.Tensor  # [B,K,D]
    loss: tf.Tensor  # [B]


@stores_arguments
class RefinementModel(SegmentationModel):
    """Each iteration samples every slot's latents, decodes them, and updates its posterior from the result.

    A subclass gives `first_belief`, `scales`, `decode` and `update`.

    Args:
        iterations: T, the refinements, which a last decoding follows. On video, they are those of the first frame. It
            may change after training.
        latent_size: the number of latents in one slot, D.
        pixel_distribution: "gaussian" or "logistic".
        pixel_scale: the scale of a pixel's distribution.
        kl_weight: the weight of the KL term. With 1, each iteration's loss is the negative ELBO.
        without: the refiner's inputs to switch off, with commas between them: image, means, mask, mask_logits,
            mask_posterior, means_gradient, mask_gradient, likelihood, leave_one_out, coordinates, posterior or
            posterior_gradient.
        rematerialize: gradient checkpointing. Each iteration is computed again in the backward pass, so that memory
            hardly grows with their number.
        train_iterations: replaces `iterations` in training, unless it is 0. Inference gains from more than training can
            afford.
        **kwargs: these and `num_slots` are those of `SegmentationModel`.

    Returns:
        What `SegmentationModel` does, and `kl` [B,K,D]. `slots` are the posterior's means, and `log_likelihood` is
        the image's given those.
    """

    def __init__(
        self,
        num_slots: int,
        iterations: int,
        latent_size: int,
        pixel_distribution: str,
        pixel_scale: float,
        kl_weight: float,
        without: str = "",
        rematerialize: bool = False,
        train_iterations: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(iterations=iterations, latent_size=latent_size)
        check_positive(pixel_scale=pixel_scale)
        check_choice("pixel_distribution", pixel_distribution, list(refiner_inputs.PIXEL_DISTRIBUTIONS))
        left_out = [name.strip() for name in without.split(",") if name.strip()]
        for name in left_out:
            check_choice("Each name in without", name, refiner_inputs.NAMES)
        self.sees_coordinates = "coordinates" not in left_out
        self.unrolled = train_iterations or iterations
        check_positive_integers(train_iterations=self.unrolled)
        self.map_names = tuple(name for name in refiner_inputs.MAPS if name not in left_out)
        self.vector_names = tuple(name for name in refiner_inputs.VECTORS if name not in left_out)
        if not self.map_names:
            raise ValueError(f"without must leave one of {', '.join(refiner_inputs.MAPS)}.")

    @abc.abstractmethod
    def first_belief(self, batch_size: int | tf.Tensor) -> Belief:
        """Returns the belief before any iteration."""

    @abc.abstractmethod
    def scales(self, raw: tf.Tensor) -> tf.Tensor:
        """Returns the posterior's standard deviations."""

    @abc.abstractmethod
    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each slot's float32 colours [B,K,P,C] and mask logits [B,K,P] at `points`, from its latents."""

    @abc.abstractmethod
    def update(self, belief: Belief, seen: Explanation, pixels: Pixels, maps: tf.Tensor, vectors: tf.Tensor) -> Belief:
        """Returns the next belief, from the refiner's inputs: `maps` [B,K,P,channels] and `vectors` [B,K,V]."""

    def glance(self, image: tf.Tensor, noise: Tensors | None = None) -> Pixels:
        """Returns the pixels that the iterations look at. Training gives its noise, and inference none."""
        return self.whole(image)

    def explain(self, posterior: tf.Tensor, pixels: Pixels, noise: tf.Tensor, active: tf.Tensor) -> Explanation:
        mean, raw = tf.split(posterior, 2, axis=-1)
        scale = self.scales(raw)
        latents = mean + scale * noise
        means, mask_logits = self.decode(latents, pixels.points)
        components = refiner_inputs.PIXEL_DISTRIBUTIONS[self.pixel_distribution](means, self.pixel_scale)
        mixture = SpatialMixture(only_active(mask_logits, active), components)
        log_likelihood = mixture.log_prob(pixels.values) * (math.prod(self.image_shape[:2]) / pixels.values.shape[1])
        kl = kl_from_prior(mean, scale) * tf.cast(active, tf.float32)[..., None]
        loss = self.kl_weight * tf.reduce_sum(kl, axis=(1, 2)) - log_likelihood
        return Explanation(latents, mask_logits, mixture, log_likelihood, kl, loss)

    def explain_with_gradient(self, posterior: tf.Tensor, *given: Any) -> tuple[Explanation, tf.Tensor]:
        """Also returns the loss's gradient by the posterior."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(posterior)
            seen = self.explain(posterior, *given)
        return seen, tf.stop_gradient(tape.gradient(seen.loss, posterior))

    def refine(self, belief: Belief, pixels: Pixels, noise: tf.Tensor, active: tf.Tensor) -> tuple[Belief, tf.Tensor]:
        """One iteration. Returns the next belief, and the loss [B] of this one."""
        seen, gradient = self.explain_with_gradient(belief.posterior, pixels, noise, active)
        return self._next_belief(belief, seen, pixels, gradient), seen.loss

    def _next_belief(self, belief: Belief, seen: Explanation, pixels: Pixels, gradient: tf.Tensor) -> Belief:
        maps = refiner_inputs.maps(seen.mixture, seen.mask_logits, pixels.values, self.map_names)
        vectors = {"posterior": belief.posterior, "posterior_gradient": refiner_inputs.standardized(gradient)}
        joined = tf.concat([belief.posterior[..., :0], *(vectors[name] for name in self.vector_names)], axis=-1)
        return self.update(belief, seen, pixels, tf.concat(maps, axis=-1), joined)

    def _refine_forgetfully(
        self, belief: Belief, pixels: Pixels, noise: tf.Tensor, active: tf.Tensor
    ) -> tuple[Belief, tf.Tensor]:
        # Under XLA, a tape inside the recomputed block finds no gradients.
        _, gradient = self.explain_with_gradient(tf.stop_gradient(belief.posterior), pixels, noise, active)

        @tf.recompute_grad
        def block(*parts: tf.Tensor) -> tuple[tf.Tensor, ...]:
            seen = self.explain(parts[0], pixels, noise, active)
            return *self._next_belief(Belief(*parts), seen, pixels, gradient), seen.loss

        *parts, loss = block(*belief)
        return Belief(*parts), loss

    def start_noise(self) -> Noise:
        return Noise("normal", (self.iterations, self.num_slots, self.latent_size))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"latents": Noise("normal", (self.unrolled + 1, self.num_slots, self.latent_size))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        pixels = self.glance(unit_pixels(batch["image"]), noise)
        return self.unrolled_objective([pixels] * (self.unrolled + 1), noise["latents"])

    def unrolled_objective(self, shown: Sequence[Pixels], noise: tf.Tensor) -> Tensors:
        """Shows decoding t the pixels `shown[t]`, and weighs its loss by t/T."""
        last, active = len(shown) - 1, tf.ones_like(noise[:, 0, :, 0], tf.bool)
        refine = self._refine_forgetfully if self.rematerialize else self.refine
        still = all(pixels is shown[0] for pixels in shown)

        def pixels_at(index: Any) -> Pixels:
            if still or isinstance(index, int):
                return shown[0 if still else index]
            return Pixels(*(tf.gather(tf.stack(part), index) for part in zip(*shown, strict=True)))

        # No function of its own: XLA would then take the inputs for constants, and compile every step.
        def iterate(index: Any, before: Belief) -> tuple[Belief, tf.Tensor]:
            return refine(before, pixels_at(index), tf.gather(noise, index, axis=1), active)

        belief, losses = scan(iterate, self.first_belief(noise.shape[0] or tf.shape(noise)[0]), last)
        total = tf.reduce_sum(losses * tf.range(last, dtype=tf.float32) / last, axis=1)
        seen = self.explain(belief.posterior, shown[-1], noise[:, last], active)
        kl = tf.reduce_sum(seen.kl, axis=(1, 2))
        return {"loss": total + seen.loss, "negative_log_likelihood": -seen.log_likelihood, "kl": kl}

    def settle(self, belief: Belief, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Belief:
        """Refines once for each step of `noise` [B,T,K,D], in memory that does not grow with T."""
        pixels, count = self.glance(image), noise.shape[1]

        def iterate(index: tf.Tensor, before: Belief) -> tuple[tf.Tensor, Belief]:
            after, _ = self.refine(before, pixels, noise[:, index], active)
            return index + 1, Belief(*map(tf.ensure_shape, after, (part.shape for part in before)))

        loop = {"maximum_iterations": count, "parallel_iterations": 1}
        return tf.while_loop(lambda index, _: index < count, iterate, (tf.constant(0), belief), **loop)[1]

    def describe(self, belief: Belief, image: tf.Tensor, active: tf.Tensor) -> Tensors:
        """Returns what `infer` does, from the posterior's means."""
        pixels = self.whole(image)
        seen = self.explain(belief.posterior, pixels, tf.zeros(()), active)
        drawn = self.pictures(self.log_masks(seen.mixture, pixels), seen.mixture.mean())
        return drawn | {"slots": seen.latents, "kl": seen.kl, "log_likelihood": seen.log_likelihood}

    def log_masks(self, mixture: SpatialMixture, pixels: Pixels) -> tf.Tensor:
        return mixture.log_masks

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        belief = self.settle(self.first_belief(image.shape[0] or tf.shape(image)[0]), image, noise, active)
        return self.describe(belief, image, active)
