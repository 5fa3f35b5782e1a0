"""Iterative amortized grouping (TAG), which with a Ladder network is Tagger."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.layers import windows
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_choice, check_positive, check_positive_integers, parse_sizes
from objectwise.layers.loops import scan
from objectwise.layers.segmentation import tag_mappings
from objectwise.layers.segmentation.classifiers import ClassStack
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.core.spatial_mixture import SpatialMixture, normalize_logits
from objectwise.models.segmentation.base import SegmentationModel, only_active
from objectwise.models.segmentation.shared import bright_objects
from objectwise.models.segmentation.tagger import first_masks
from objectwise.models.segmentation.tagger._smooth_start import smooth_start
from objectwise.models.segmentation.tagger.classifier import Labelled, class_cost

_JITTER = 1.5  # Pixels by which training moves the mask that the head sees.


class Groups(NamedTuple):
    drawn: tf.Tensor  # [B,G,P,C]: the logits or the means of the pixels.
    log_masks: tf.Tensor  # [B,G,P]
    codes: tf.Tensor  # [B,G,D]


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Tagger(Labelled, SegmentationModel):
    """Learns to denoise with several copies of one network, each of which keeps to a mask that it also infers.

    With Bernoulli pixels, slot 0 takes the dark pixels and the others are the groups. Otherwise every slot is a group.

    Args:
        iterations: rounds of the mapping. It may change after training.
        mapping: "ladder", as published; "windowed", for bright objects on black with Bernoulli pixels; or "texture",
            for Gaussian ones. In Python, also any Keras layer from [N,H,W,2C+2] (pixels, mask, error, likelihood ratio)
            to [N,H,W,C+1] (pixels, mask logits).
        widths: the widths of the mapping's first layer and of the Ladder's levels, with commas between them. For
            "texture", that layer's width and the number of textures.
        normalization: "layer" or "batch". Outside training, batch norm uses a moving average for each round.
        window: the side of a windowed mapping's window, and four times the radius of spots, in pixels.
        start: the first masks: "random", as published; "spots" on bright pixels; or "staggered", where group 0 has
            everything and one more joins in each round. In Python, also a `first_masks.FirstMasks`.
        pixel_distribution: "bernoulli" or "gaussian".
        pixel_mean: the value of every group's pixels before the first round.
        pixel_scale: the initial value of a Gaussian pixel's learned standard deviation.
        noise_level: the probability that training flips a Bernoulli pixel, or the standard deviation of the noise that
            it adds to a Gaussian one.
        train_iterations: replaces `iterations` in training, unless it is 0. It cannot change after training.
        num_classes: gives the model a head that names each group, or says "no class". Training then takes `{"image": …,
            "classes": [B,num_classes]}`, whose rows sum to 1, or are 0 where there is no label.
        head: "ladder", as published, extends the Ladder, and its top is then the groups' codes. "code" and "mask" are
            networks of their own, which read that of each group.
        head_widths: the widths of the head's dense layers, with commas between them.
        class_weight: the weight of the class cost, beside the denoising cost of one pixel.
        slow_scale: whether the variance is learned as w + sqrt(w² + 1), as the authors do, and not by its logarithm. It
            then falls over the whole of training.
        smooth_units: how many units of the "ladder" mapping's first layer start with weights that give smooth masks.
        **kwargs: these and `num_slots` are those of `SegmentationModel`.

    Returns:
        What `SegmentationModel` does, with each group's `group_pixels` [B,G,H,W,C] and `group_log_masks` [B,G,H,W].
        `reconstruction` is the denoised image. With a head, also `classes` [B,num_classes] and `slot_classes`
        [B,K,num_classes+1], whose last is "no class".

    Example:
        >>> Tagger(num_slots=3, iterations=2, widths="16,8")(tf.zeros((2, 8, 12, 1), tf.uint8))["masks"].shape
        TensorShape([2, 3, 8, 12])

    Reference: Greff, Rasmus, Berglund, Hao, Schmidhuber and Valpola, "Tagger: Deep Unsupervised Perceptual Grouping",
    2016.
    """

    fewest_slots = 2

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 5,
        mapping: Any = "ladder",
        widths: str = "512,256",
        normalization: str = "layer",
        window: int = 16,
        start: Any = "random",
        pixel_distribution: str = "gaussian",
        pixel_mean: float = 0.5,
        pixel_scale: float = 0.3,
        noise_level: float = 0.2,
        train_iterations: int = 0,
        num_classes: int = 0,
        head: str = "code",
        head_widths: str = "500,250",
        class_weight: float = 0.1,
        slow_scale: bool = False,
        smooth_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(iterations=iterations, window=window)
        check_positive(pixel_scale=pixel_scale, noise_level=noise_level)
        if not isinstance(start, first_masks.FirstMasks):
            check_choice("start", start, list(first_masks.BY_NAME))
        self._first_masks = first_masks.BY_NAME.get(start, start)
        check_choice("pixel_distribution", pixel_distribution, ("bernoulli", "gaussian"))
        check_choice("head", head, ("code", "mask", "ladder") if mapping == "ladder" else ("code", "mask"))
        self.binary = pixel_distribution == "bernoulli"
        if not 0 < pixel_mean < 1 or (self.binary and noise_level >= 0.5):
            raise ValueError("pixel_mean must be between 0 and 1, and the noise_level of Bernoulli pixels under 0.5.")
        self.background_slot = 0 if self.binary else None
        self.num_groups, self.rounds = num_slots - self.binary, train_iterations or iterations
        self.network = self._make_network()
        self.supports_xla = self.supports_jit = normalization == "layer"  # XLA cannot update mirrored averages.
        if num_classes and head != "ladder":
            filters, sizes = [16, 32] if head == "mask" else [], parse_sizes("head_widths", head_widths)
            arguments = (filters, (0, 1), [*sizes, num_classes + 1], normalization)
            self.classify = ClassStack(*arguments, dtype=self.dtype_policy, name="classify")

    def _make_network(self) -> tag_mappings.Mapping:
        widths, shared = parse_sizes("widths", self.widths), {"dtype": self.dtype_policy, "name": "network"}
        if len(widths) < 2 or (self.mapping == "texture" and len(widths) > 2):
            raise ValueError(f'widths needs at least two numbers, and just two for "texture", not {self.widths!r}.')
        if self.smooth_units and self.mapping != "ladder":
            raise ValueError(f'Only the "ladder" mapping has smooth_units. Set them to 0 for {self.mapping!r}.')
        if isinstance(self.mapping, keras.Layer):
            return tag_mappings.LayerMapping(self.mapping, **shared)
        check_choice("mapping", self.mapping, ("ladder", "windowed" if self.binary else "texture"))
        if self.mapping == "windowed":
            return tag_mappings.WindowedMapping(widths, self.normalization, self.window, self.rounds, **shared)
        if self.mapping == "texture":
            return tag_mappings.TextureMapping(widths[0], widths[-1], **shared)
        if self.num_classes and self.head == "ladder":
            widths = [*widths, *parse_sizes("head_widths", self.head_widths), self.num_classes + 1]
        if not 0 <= self.smooth_units < widths[0]:
            raise ValueError(f"smooth_units must be from 0 to {widths[0] - 1}, not {self.smooth_units}.")
        first = functools.partial(smooth_start, units=self.smooth_units) if self.smooth_units else None
        return tag_mappings.LadderMapping(widths, self.normalization, self.binary, self.rounds, first, **shared)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        *self.size, channels = self.image_shape
        self.pixels_shape = (math.prod(self.size), channels)
        self.network.build((None, channels, *self.size))
        if not self.binary:
            logarithm = math.log(self.pixel_scale)
            first = keras.initializers.Constant(math.sinh(2 * logarithm) if self.slow_scale else logarithm)
            count = self.rounds if self._first_masks.scale_per_round else 1
            self.log_scales = self.add_weight((count,), first, name="log_scales", autocast=False)
        if self.num_classes and self.head != "ladder":
            side = max(self.size)
            self.classify.build((None, side, side, 2) if self.head == "mask" else (None, self.network.code_size))

    def start_noise(self) -> Noise:
        return self._first_masks.noise(self)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        corruption = Noise("uniform" if self.binary else "normal", self.pixels_shape)
        return {"start": self.start_noise(), "corruption": corruption, "jitter": Noise("uniform", (self.num_groups, 2))}

    def corrupt(self, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        if self.binary:
            return tf.where(noise < self.noise_level, 1 - pixels, pixels)
        return pixels + self.noise_level * noise

    def means(self, drawn: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(drawn) if self.binary else drawn

    def mixture(self, groups: Groups, round_index: int) -> SpatialMixture:
        """Returns the belief in the clean pixels."""
        if self.binary:
            return SpatialMixture(groups.log_masks, bright_objects.QuickBernoulli(groups.drawn, dtype=tf.float32))
        return SpatialMixture(groups.log_masks, tfd.Normal(groups.drawn, self._scale(round_index)))

    def _scale(self, round_index: int) -> tf.Tensor:
        count = self.log_scales.shape[0]
        weight = tf.reduce_sum(self.log_scales * tf.one_hot(tf.clip_by_value(round_index, 0, count - 1), count))
        return tf.exp(tf.asinh(weight) / 2 if self.slow_scale else weight)  # exp(asinh(w)) is w + sqrt(w² + 1).

    def hints(self, groups: Groups, corrupted: tf.Tensor, round_index: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the modelling error [B,G,P,C] and the likelihood ratio [B,G,P]."""
        masks, pixels = tf.exp(groups.log_masks)[..., None], corrupted[:, None]
        if self.binary:
            kept = 1 - 2 * self.noise_level
            lit = kept * tf.sigmoid(groups.drawn) + self.noise_level
            chances = pixels * lit + (1 - pixels) * (1 - lit)
            errors = kept * masks * (2 * pixels - 1) / tf.reduce_sum(masks * chances, axis=1, keepdims=True)
            components = bright_objects.QuickBernoulli(tf.math.log(lit / (1 - lit)), dtype=tf.float32)
        else:
            errors = masks * (pixels - groups.drawn)
            components = tfd.Normal(groups.drawn, tf.sqrt(self.noise_level**2 + self._scale(round_index - 1) ** 2))
        return errors, tf.exp(SpatialMixture(tf.zeros_like(groups.log_masks), components).log_posterior(corrupted))

    def iterate(
        self, corrupted: tf.Tensor, noise: tf.Tensor, rounds: int, active: tf.Tensor | None, training: bool = False
    ) -> list[Groups]:
        """Returns the groups after each round on pixels [B,P,C]."""
        _, each = self._group(corrupted, noise, rounds, active, training, lambda groups, _: groups)
        return [Groups(*(part[:, index] for part in each)) for index in range(rounds)]

    def _group(
        self,
        corrupted: tf.Tensor,
        noise: tf.Tensor,
        rounds: int,
        active: tf.Tensor | None,
        training: bool = False,
        keep: Callable[[Groups, Any], Any] = lambda groups, round_index: (),
    ) -> tuple[Groups, Any]:
        """Returns the last groups, and what is to `keep` of each round's, [B,rounds,...]."""
        pixels = tf.repeat(corrupted[:, None], self.num_groups, axis=1)

        def normalized(logits: tf.Tensor, rounds_done: Any) -> tf.Tensor:
            joined = self._first_masks.joined(self, rounds_done)
            return normalize_logits(tf.maximum(only_active(only_active(logits, active), joined), -1e4))

        def one_round(index: Any, before: Groups) -> tuple[Groups, Any]:
            errors, ratios = self.hints(before, corrupted, index)
            known = (before.drawn, tf.exp(before.log_masks)[..., None], errors, ratios[..., None], pixels)
            planes = (tf.transpose(tf.reshape(x, (-1, *self.size, x.shape[-1])), (0, 3, 1, 2)) for x in known)
            statistics = index if isinstance(index, int) else -1
            drawn, logits, codes = self.network(tag_mappings.Group(*planes), round_index=statistics, training=training)
            drawn = tf.reshape(tf.transpose(drawn, (0, 2, 3, 1)), (-1, self.num_groups, *self.pixels_shape))
            log_masks = normalized(tf.reshape(logits, (-1, self.num_groups, self.pixels_shape[0])), index + 1)
            after = Groups(drawn, log_masks, tf.reshape(codes, (-1, self.num_groups, codes.shape[-1])))
            return after, keep(after, index)

        mean = math.log(self.pixel_mean / (1 - self.pixel_mean)) if self.binary else self.pixel_mean
        log_masks = normalized(self._first_masks.logits(self, corrupted, noise), 0)
        with_own_statistics = self.rounds if self.normalization == "batch" else 1
        return scan(one_round, Groups(mean + tf.zeros_like(pixels), log_masks, noise), rounds, with_own_statistics)

    def group_classes(self, groups: Groups, jitter: tf.Tensor | float = 0.0, training: bool = False) -> tf.Tensor:
        """Returns the probabilities [B,G,classes+1]."""
        if self.head == "ladder":
            return groups.codes
        if self.head == "code":
            seen = tf.reshape(groups.codes, (-1, groups.codes.shape[-1]))
        else:  # Group 0 is usually the background, which tells a hidden stroke from a missing one.
            masks = tf.reshape(tf.stop_gradient(tf.exp(groups.log_masks)), (-1, self.num_groups, *self.size))
            planes = tf.stack([masks, 1 - masks[:, :1] + tf.zeros_like(masks)], axis=2)
            centres, side = windows.centre_of_mass(masks) + jitter, max(self.size)
            seen = tf.reshape(windows.crop(planes, centres[:, :, None], side), (-1, 2, side, side))
            seen = tf.transpose(seen, (0, 2, 3, 1))
        logits = self.classify(seen, training=training)
        return tf.nn.softmax(tf.reshape(logits, (-1, self.num_groups, self.num_classes + 1)))

    def costs(self, batch: Tensors, noise: Tensors, training: bool) -> Tensors:
        pixels = self.whole(self.checked_pixels(batch["image"])).values
        corrupted = self.corrupt(pixels, noise["corruption"])

        def score(groups: Groups, round_index: Any) -> tf.Tensor:
            return self.mixture(groups, round_index).log_prob(pixels)

        last, log_likelihoods = self._group(corrupted, noise["start"], self.rounds, None, training, score)
        log_likelihood = tf.reduce_sum(log_likelihoods, axis=1)
        denoising = -log_likelihood / (self.rounds * math.prod(self.pixels_shape))
        if not self.num_classes or "classes" not in batch:
            return {"loss": denoising}
        named = self.group_classes(last, _JITTER * (2 * noise["jitter"] - 1), training)
        naming = class_cost(tf.math.log(_pooled(named)), batch["classes"])
        return {"loss": denoising + self.class_weight * naming, "denoising_cost": denoising, "class_cost": naming}

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        pixels, dark = self.whole(image).values, [(0, 0), (int(self.binary), 0), (0, 0)]
        active = active[:, int(self.binary) :]
        groups, _ = self._group(pixels, noise, self.iterations, active)
        mixture, masks = self.mixture(groups, self.iterations - 1), tf.exp(groups.log_masks)
        outputs = self.pictures(groups.log_masks, mixture.mean()) | {
            "slots": tf.pad(groups.codes, dark),
            "log_likelihood": mixture.log_prob(pixels),
            "group_pixels": tf.reshape(self.means(groups.drawn), (-1, self.num_groups, *self.image_shape)),
            "group_log_masks": tf.reshape(groups.log_masks, (-1, self.num_groups, *self.size)),
        }
        if self.binary:
            masks = bright_objects.with_dark_slot(masks, pixels, 0.1)
            outputs["masks"] = tf.reshape(masks, (-1, self.num_slots, *self.size))
        if self.num_classes:
            no_class = tf.one_hot(self.num_classes, self.num_classes + 1)
            named = tf.where(active[..., None], self.group_classes(groups), no_class)
            outputs |= {"classes": _pooled(named), "slot_classes": tf.pad(named - no_class, dark) + no_class}
        return outputs

    def without(self, outputs: Tensors, slot: tf.Tensor) -> tf.Tensor:
        """Returns the images [B,H,W,C] that a call's other groups draw, when each `slot` [B] is taken away."""
        removed = (tf.range(self.num_groups) + int(self.binary) == slot[:, None])[..., None, None]
        masks = tf.nn.softmax(tf.where(removed, -1e9, outputs["group_log_masks"]), axis=1)
        return tf.clip_by_value(tf.reduce_sum(masks[..., None] * outputs["group_pixels"], axis=1), 0, 1)

    def endpoints(self) -> dict[str, Endpoint]:
        endpoints = super().endpoints()
        serve, example, _ = endpoints["serving_default"]

        def remove(image: tf.Tensor, slot: tf.Tensor) -> Tensors:
            return {"reconstruction": self.without(serve(image), slot)}

        return endpoints | {"remove": Endpoint(remove, example | {"slot": tf.ones(1, tf.int32)})}


def _pooled(group_classes: tf.Tensor) -> tf.Tensor:
    totals = tf.reduce_sum(group_classes[..., :-1], axis=1) + 1e-8
    return totals / tf.reduce_sum(totals, axis=-1, keepdims=True)
