"""The estimators on extreme and wrong input, and the diagnostics."""

import hypothesis
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st
from scipy import special, stats

from objectwise import estimators

WITH_THE_IWAE_VALUE = {
    "iwae": lambda w, q: estimators.iwae(w),
    "miwae": lambda w, q: estimators.miwae(w, 1),
    "ciwae": lambda w, q: estimators.ciwae(w, 0.0),
    "piwae": lambda w, q: estimators.piwae(w, 2).model,
    "dreg": lambda w, q: estimators.dreg(w, q).inference,
    "reinforce": estimators.reinforce,
    "nvil": lambda w, q: estimators.nvil(w, q, tf.zeros(w.shape[1:])).bound,
    "vimco": estimators.vimco,
    "ws": lambda w, q: estimators.wake_sleep(w + q, q, q),
    "ww": lambda w, q: estimators.wake_wake(w + q, q),
    "delta_ww": lambda w, q: estimators.defensive_wake_wake(w + q, q, w + q, q, q),
    "relax": lambda w, q: estimators.relax(q[0, :, None], tf.fill((2, *w.shape, 1), 0.5), lambda _: w, _control).bound,
}
# Every way to give four particles these log-weights.
EXTREMES = np.stack(np.meshgrid(*[np.float32([1e4, -1e4, 0.5, -np.inf])] * 4)).reshape(4, -1)


def _control(noisy):
    return tf.reduce_sum(noisy, axis=(0, 2))


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "xla"])
def test_extreme_log_weights_give_the_bound_and_finite_gradients(compiled):
    def run(log_weights, log_q):
        results = {}
        for name, estimator in WITH_THE_IWAE_VALUE.items():
            with tf.GradientTape() as tape:
                tape.watch([log_weights, log_q])
                value = estimator(log_weights, log_q)
            results[name] = value, tape.gradient(value, [log_weights, log_q], unconnected_gradients="zero")
        return results

    function = tf.function(run, jit_compile=True, autograph=False) if compiled else run
    for name, (value, gradients) in function(tf.constant(EXTREMES), tf.fill(EXTREMES.shape, -1.0)).items():
        np.testing.assert_allclose(value, special.logsumexp(EXTREMES, axis=0) - np.log(4), rtol=1e-6, err_msg=name)
        assert np.isfinite(gradients).all(), name


def test_a_weight_of_zero_sinks_the_elbo_and_nan_is_not_hidden():
    assert float(estimators.elbo([0.0, -np.inf])) == float(estimators.ciwae([0.0, -np.inf], 0.5)) == -np.inf
    for name, estimator in WITH_THE_IWAE_VALUE.items():
        assert np.isnan(estimator(tf.constant([[0.0], [np.nan]]), tf.zeros((2, 1)))), name


@hypothesis.given(st.lists(st.sampled_from([1e4, -1e4]) | st.floats(-40, 40, width=32), min_size=2, max_size=6))
def test_vimcos_signal_is_equation_8_3(values):
    log_q = tf.zeros(len(values))
    with tf.GradientTape() as tape:
        tape.watch(log_q)
        bound = estimators.vimco(tf.constant(values), log_q)
    others = [np.delete(values, index) for index in range(len(values))]
    expected = [special.logsumexp(values) - special.logsumexp([*rest, rest.mean()]) for rest in others]
    np.testing.assert_allclose(tape.gradient(bound, log_q), expected, atol=5e-3)


def test_bounds_are_ordered_and_half_precision_is_widened():
    log_weights = np.random.default_rng(0).normal(size=(8, 5)).astype(np.float32)
    bounds = [estimators.miwae(log_weights, groups).numpy() for groups in (8, 4, 2, 1)]
    assert (np.diff(bounds, axis=0) > 0).all()
    np.testing.assert_allclose(
        [bounds[0], bounds[-1]], [estimators.elbo(log_weights), estimators.iwae(log_weights)], 1e-5
    )
    assert estimators.iwae(tf.cast(log_weights, tf.bfloat16)).dtype == tf.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimators.vimco(tf.zeros((1, 3)), tf.zeros((1, 3))), "at least 2 particles"),
        (lambda: estimators.miwae(tf.zeros((6, 3)), 4), "divide the 6 particles"),
        (lambda: estimators.ciwae(tf.zeros(3), 1.5), "from 0 to 1"),
        (lambda: estimators.iwae(1.0), "first axis"),
        (lambda: estimators.reinforce(tf.zeros((3, 3)), tf.zeros((3, 3, 3))), "Sum each log-probability"),
        (lambda: estimators.nvil(tf.zeros((3, 3)), tf.zeros((3, 3)), tf.zeros((3, 1))), "one entry for each"),
        (lambda: estimators.concrete(tf.zeros(3), tf.zeros(3), 0), "positive"),
        (lambda: estimators.defensive_logits(tf.zeros(3), -0.1), "from 0 to 1"),
        (lambda: estimators.signal_to_noise(tf.zeros((1, 3))), "at least 2 estimates"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_vimco_refuses_one_particle_that_a_graph_sees_only_when_it_runs():
    vimco = tf.function(estimators.vimco, input_signature=[tf.TensorSpec((None, None))] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least 2 particles"):
        vimco(tf.zeros((1, 3)), tf.zeros((1, 3)))


@pytest.mark.parametrize(("particles", "at_once"), [(5000, 250), (103, 10), (7, 50)])
def test_evidence_in_parts_equals_the_whole(particles, at_once):
    log_weights, sizes = np.random.default_rng(0).normal([0, 1e4, -1e4], 3, size=(particles, 3)), []
    log_weights[: particles // 2, 0] = -np.inf

    def draw(count, call):
        assert call == len(sizes)
        sizes.append(count)
        return log_weights[sum(sizes) - count : sum(sizes)]

    found, shares = estimators.evidence(draw, particles, at_once), special.softmax(log_weights, axis=0)
    assert (sum(sizes), max(sizes)) == (particles, min(at_once, particles))
    np.testing.assert_allclose(found.log_likelihood, special.logsumexp(log_weights, axis=0) - np.log(particles))
    np.testing.assert_allclose(found.elbo, log_weights.mean(axis=0))
    for size in (found.effective_sample_size, estimators.effective_sample_size(log_weights)):
        np.testing.assert_allclose(size, 1 / np.sum(shares**2, axis=0))


def test_signal_to_noise_ratios():
    gradients = np.random.default_rng(0).normal([2.0, -1.0, 0.0], [0.5, 2.0, 0.0], size=(50, 3))
    np.testing.assert_allclose(
        estimators.signal_to_noise(gradients), [*abs(1 / stats.variation(gradients[:, :2], ddof=1)), 0]
    )
    np.testing.assert_allclose(estimators.directional_signal_to_noise([[3.0, 4.0], [3.0, -4.0]]), [0.75, 0.75])
    np.testing.assert_allclose(estimators.directional_signal_to_noise([[3.0, 4.0], [1.0, -4.0]], [0, 2]), [4 / 3, 4])
