"""Estimates each example's log-likelihood, with noise that depends only on its place in the data."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from scipy import stats

from objectwise.models import LatentModel
from objectwise.models.core.base import Tensors, graph_function
from objectwise.runner.tracing import run_traced

FEW_PARTICLES = 64


def standard_error(log_likelihoods: Sequence[float]) -> dict[str, float]:
    """Returns the score that says how far their mean may be from that of all the data. One example has none."""
    if len(log_likelihoods) < 2:
        return {}
    return {"log_likelihood_standard_error": float(stats.sem(np.asarray(log_likelihoods, np.float64)))}


def measure(model: LatentModel, inputs: np.ndarray, first_index: int, particles: int) -> dict[str, np.ndarray]:
    """Returns the scores [B] of a batch."""
    return run_traced(_scorer(model, particles), inputs, first_index + np.arange(len(inputs), dtype=np.int32))


@functools.lru_cache(maxsize=2)
def _scorer(model: LatentModel, particles: int) -> Callable[[tf.Tensor, tf.Tensor], Tensors]:
    keys = ("log_likelihood", f"iwae_{FEW_PARTICLES}", "elbo", "kl", "effective_sample_size")

    @graph_function(jit_compile=model.supports_xla)
    def score_one(example: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        # One seed gives both bounds the same binarisation, so that their gap is precise.
        seed = tf.stack([0, index])
        many = model.evidence(example[None], particles, seed)
        few = many if particles == FEW_PARTICLES else model.evidence(example[None], FEW_PARTICLES, seed)
        gap = many.log_likelihood - many.elbo
        return tf.concat([many.log_likelihood, few.log_likelihood, many.elbo, gap, many.effective_sample_size], 0)

    def score(inputs: tf.Tensor, indices: tf.Tensor) -> Tensors:
        rows = tf.map_fn(lambda x: score_one(*x), (inputs, indices), fn_output_signature=tf.float32)
        return {key: rows[:, column] for column, key in enumerate(keys)}

    return score
