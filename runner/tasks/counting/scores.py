"""Averages the scores of counts, boxes and likelihoods over a stream of images or clips."""

import collections
import functools
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy import special

from objectwise.data.example import Example
from objectwise.metrics import counting
from objectwise.models.core.base import graph_function
from objectwise.models.core.canvas import CanvasModel
from objectwise.models.core.noise import draw_noise
from objectwise.runner.tasks.density import likelihood

_AT_ONCE = 50  # Particles.
_FEWEST_TO_JUDGE = 16


class Scores:
    def __init__(self) -> None:
        self.values: dict[str, list[float]] = collections.defaultdict(list)
        self.true_counts, self.counts = collections.Counter[int](), collections.Counter[int]()
        self.lit_counts, self.labelled = collections.Counter[int](), 0

    def add_objects(self, pixels: np.ndarray, outputs: Example, truth: np.ndarray | None) -> None:
        """Takes an image or a clip, with its true boxes at the model's size."""
        presence = outputs["presence"].reshape(-1, outputs["presence"].shape[-1])
        counts = presence.sum(axis=-1).astype(int).tolist()
        self.counts.update(counts)
        self.lit_counts.update(
            n for n, frame in zip(counts, pixels.reshape(len(counts), -1), strict=True) if frame.max() > 127
        )
        if truth is None:
            return
        self.labelled += 1
        truth = truth.reshape(len(counts), *truth.shape[-2:])
        true_counts = (truth[..., 2] > 0).sum(axis=-1).tolist()
        self.true_counts.update(true_counts)
        self.values["count_accuracy"] += [a == b for a, b in zip(counts, true_counts, strict=True)]
        for score, key in (("iou", "boxes"), ("window_iou", "windows")):
            for true_now, found, count in zip(
                truth, outputs[key].reshape(len(counts), -1, 4), true_counts, strict=True
            ):
                ious = [iou for *_, iou in counting.matches(true_now, found)]
                self.values[score] += ious + [0] * (count - len(ious))
        if "identities" in outputs:
            self.values["identity_switches"].append(
                counting.identity_switches(truth, outputs["boxes"], outputs["identities"])
            )

    def add_likelihood(self, model: CanvasModel, pixels: np.ndarray, index: int, particles: int) -> None:
        weigh = _weigher(model, min(particles, _AT_ONCE), pixels.shape)
        calls = [weigh(pixels, tf.constant([index, call])) for call in range(math.ceil(particles / _AT_ONCE))]
        log_weights, log_pixels = np.concatenate(calls, axis=1)[:, :particles].astype(float)
        log_likelihood = special.logsumexp(log_weights) - math.log(particles)
        self.values["log_likelihood"].append(log_likelihood)
        self.values["kl"].append(log_likelihood - log_weights.mean())
        self.values["log_likelihood_given_latents"].append(log_pixels.mean())
        self.values["kl_from_prior"].append(np.mean(log_pixels - log_weights))

    def result(self) -> dict[str, float]:
        found = {key: float(np.mean(values)) for key, values in self.values.items() if values}
        found |= likelihood.standard_error(self.values["log_likelihood"])
        if self.counts:
            found["mean_count"] = sum(count * times for count, times in self.counts.items()) / self.counts.total()
        if self.true_counts:
            found["commonest_count_share"] = max(self.true_counts.values()) / self.true_counts.total()
        return found

    def warnings(self, most: int) -> list[str]:
        """Says, without labels, if the count has collapsed."""
        if self.lit_counts.total() >= _FEWEST_TO_JUDGE and self.lit_counts[0] > 0.95 * self.lit_counts.total():
            cure = (
                "Lower --config.object_cost or --config.pixel_scale, or check --config.object_height and object_width"
            )
            return [f"The count has collapsed to 0, and seldom recovers. {cure}."]
        if self.counts.total() >= _FEWEST_TO_JUDGE and self.counts[most] > 0.95 * self.counts.total():
            cure = "raise --config.object_cost, and check that the background is black and --config.object_height right"
            return [f"The count has collapsed to the maximum, {most}. Unless every image has so many objects, {cure}."]
        return []


@functools.lru_cache(maxsize=2)
def _weigher(model: CanvasModel, count: int, shape: tuple[int, ...]) -> Callable[..., tf.Tensor]:
    compiled = graph_function(lambda *inputs: model.weigh_particles(*inputs), jit_compile=model.supports_xla)

    @graph_function
    def weigh(pixels: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        spec = model.noise_spec({model.input_key: shape})
        # Every call for one example must see the same binarisation.
        observed = model.observe(pixels[None], draw_noise(spec, 1, seed * [1, 0] - [0, 1]))
        weighed = compiled(observed, draw_noise({"": model.noise_for(shape)}, count, seed)[""][:, None])
        return tf.stack([weighed.log_weights(), weighed.log_pixels])[..., 0]

    return weigh
