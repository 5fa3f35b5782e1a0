"""Trains the model of `gaussian_gradients` with Adam, from the start that Rainforth et al. (2018) give it."""

import keras
import numpy as np
import tensorflow as tf

from objectwise import estimators
from objectwise.apps.commands.gaussian_gradients import drawn_data, optimum, weigh
from objectwise.models.core.base import graph_function

_LEARNING_RATE = 0.02
_RECORDS = 50


def recorded_steps(steps: int) -> np.ndarray:
    return np.unique(np.linspace(0, steps, _RECORDS + 1).astype(np.int32))[1:]


def train(estimator: str, particles: int, steps: np.ndarray, points: int, seed: int) -> np.ndarray:
    """Returns the bound, and the distances of μ and of the network from their optima, after each of the `steps`."""
    rng, bound_of = np.random.default_rng(seed), {"iwae": estimators.iwae, "vae": estimators.elbo}[estimator]
    data = drawn_data(rng, points).astype(np.float32)
    best = optimum(data)
    mean, network = variables = [keras.Variable(rng.uniform(1.5, 2.5, x.shape), dtype="float32") for x in best]
    # The first gradients are huge. A short memory of them lets Adam keep its pace.
    optimizer = keras.optimizers.Adam(_LEARNING_RATE, beta_2=0.99)
    optimizer.build(variables)

    @graph_function(jit_compile=True)
    def train_between(first: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
        def one_step(step: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            noise = tf.random.stateless_normal((particles, *data.shape), tf.stack([seed, step]))
            with tf.GradientTape() as tape:
                loss = -tf.reduce_mean(bound_of(weigh(mean.value, network.value, tf.constant(data), noise)[0]))
            optimizer.apply(tape.gradient(loss, variables), variables)
            return step + 1, -loss

        return tf.while_loop(lambda step, _: step < last, one_step, (first, 0.0))[1]

    records = []
    for first, last in zip((0, *steps), steps, strict=False):
        bound = float(train_between(tf.constant(first, tf.int32), tf.constant(last, tf.int32)))
        records.append([bound, *(np.linalg.norm(x.numpy() - goal) for x, goal in zip(variables, best, strict=True))])
    return np.array(records)
