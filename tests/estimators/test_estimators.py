"""Each estimator's mean gradient against the exact one, on a model that is small enough to enumerate.

A category c and a number y explain the observation: c ~ Cat(prior), y ~ N(means[c], 1), x ~ N(y, 1).
"""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow_probability import distributions as tfd

from objectwise import estimators

X = np.float64(0.7)
MODEL = {"prior": [0.3, -0.4, 0.1], "means": [-1.0, 0.5, 2.0]}
INFERENCE = {"logits": [0.5, 0.0, -0.6], "locs": [0.2, 0.1, 0.9], "log_scale": [-0.1]}
DRAWS = 20_000


def parameters(copies=1):
    """Each draw has its own copy, so that one tape gives every draw's gradient."""
    return {name: tf.constant([values] * copies, tf.float64) for name, values in (MODEL | INFERENCE).items()}


def pick(values, chosen):
    return tf.reduce_sum(values * chosen, axis=-1)


def log_joint(p, chosen, y, x=X):
    one = np.float64(1)
    continuous = tfd.Normal(pick(p["means"], chosen), one).log_prob(y) + tfd.Normal(y, one).log_prob(x)
    return pick(tf.nn.log_softmax(p["prior"]), chosen) + continuous


def q_of_y(p, chosen):
    return tfd.Normal(pick(p["locs"], chosen), tf.exp(p["log_scale"][:, 0]))


def log_q_of_c(p, chosen):
    return pick(tf.nn.log_softmax(p["logits"]), chosen)


def weigh(p, chosen, noise, through_y=True):
    """Returns log p(x, c, y), log q(c) and log q(y | c)."""
    q = q_of_y(p, chosen)
    y = q.loc + q.scale * noise
    y = y if through_y else tf.stop_gradient(y)
    return log_joint(p, chosen, y), log_q_of_c(p, chosen), q.log_prob(y)


def gradients(function, p):
    with tf.GradientTape() as tape:
        tape.watch(p)
        value = function(p)
    return {name: x.numpy() for name, x in tape.gradient(value, p, unconnected_gradients="zero").items()}


def exact(bound, particles, categories=3):
    """Differentiates a bound's expectation: a sum over every c, and Gauss-Hermite quadrature over every y."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(12)
    each = list(itertools.product(range(categories), range(len(nodes))))
    category, node = np.array(list(itertools.product(each, repeat=particles))).T  # Each is [K,outcomes].

    def expectation(p):
        log_p, log_c, log_y = weigh(p, np.eye(3)[category], nodes[node])
        chance = (masses[node] / masses.sum()).prod(axis=0) * (tf.exp(tf.reduce_sum(log_c, 0)) if categories > 1 else 1)
        return tf.reduce_sum(chance * bound(tf.exp(log_p - log_c - log_y)))

    return {name: x[0] for name, x in gradients(expectation, parameters()).items()}


def log_mean(weights):
    return tf.math.log(tf.reduce_mean(weights, axis=0))


def mean_log(weights):
    return tf.reduce_mean(tf.math.log(weights), axis=0)


def two_groups(weights):
    return (log_mean(weights[:2]) + log_mean(weights[2:])) / 2


def draw(particles, logits=INFERENCE["logits"], draws=DRAWS, seed=0):
    rng = np.random.default_rng(seed)
    return np.eye(3)[(logits + rng.gumbel(size=(particles, draws, 3))).argmax(-1)], rng.normal(size=(particles, draws))


def standard_errors(found, expected, names):
    """Returns the largest error of a mean gradient, in standard errors."""
    errors = [abs(found[x].mean(0) - expected[x]) / (found[x].std(0) / len(found[x]) ** 0.5 + 1e-5) for x in names]
    return np.concatenate(errors, axis=None).max()


@pytest.mark.parametrize(
    ("estimator", "of_model", "of_inference"),
    [
        (lambda w, q: estimators.elbo(w), mean_log, mean_log),
        (lambda w, q: estimators.iwae(w), log_mean, log_mean),
        (lambda w, q: estimators.miwae(w, 2), two_groups, two_groups),
        (lambda w, q: estimators.ciwae(w, 0.3), *[lambda w: 0.3 * mean_log(w) + 0.7 * log_mean(w)] * 2),
        (lambda w, q: estimators.piwae(w, 2), log_mean, two_groups),
        (estimators.dreg, log_mean, log_mean),
    ],
    ids=["elbo", "iwae", "miwae", "ciwae", "piwae", "dreg"],
)
def test_a_reparameterised_gradient_is_that_of_its_bound(estimator, of_model, of_inference):
    chosen, noise = np.eye(3)[np.zeros((4, DRAWS), int)], draw(4)[1]

    def targets(p):
        log_p, log_c, log_y = weigh(p, chosen, noise)
        found = estimator(log_p - log_c - log_y, weigh(p, chosen, noise, through_y=False)[2])
        return found if isinstance(found, estimators.Targets) else (found, found)

    for index, (bound, names) in enumerate([(of_model, MODEL), (of_inference, ["locs", "log_scale"])]):
        found = gradients(lambda p, index=index: targets(p)[index], parameters(DRAWS))
        assert standard_errors(found, exact(bound, 4, categories=1), names) < 4
        other = mean_log if bound is not mean_log else log_mean
        assert standard_errors(found, exact(other, 4, categories=1), names) > 8


def score_function(estimator, particles=2):
    chosen, noise = draw(particles)

    def bound(p):
        log_p, log_c, log_y = weigh(p, chosen, noise)
        return estimator(log_p - log_c - log_y, log_c)

    return bound


def relax(p, slopes=(0.5, -1.0, 0.3)):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, DRAWS))

    def joint(chosen):
        log_p, _, log_y = weigh(p, chosen, noise)
        return log_p - log_y

    def control(noisy):
        return tf.reduce_mean(pick(tf.nn.softmax(noisy), slopes), axis=0)

    return estimators.relax(p["logits"], rng.random((2, 2, DRAWS, 3)), joint, control)


UNBIASED = {
    "reinforce": score_function(estimators.reinforce),
    "nvil": score_function(lambda w, q: estimators.nvil(w, q, tf.fill([DRAWS], -1.8)).bound),
    "vimco": score_function(estimators.vimco),
    "relax": lambda p: relax(p).bound,
}


@pytest.mark.parametrize("name", UNBIASED)
def test_an_unbiased_gradient_with_discrete_and_continuous_latents(name):
    assert standard_errors(gradients(UNBIASED[name], parameters(DRAWS)), exact(log_mean, 2), MODEL | INFERENCE) < 4


def test_the_score_term_is_needed_and_baselines_quieten_it():
    without = gradients(score_function(lambda w, q: estimators.iwae(w)), parameters(DRAWS))
    assert standard_errors(without, exact(log_mean, 2), ["logits"]) > 8
    noise = {name: gradients(UNBIASED[name], parameters(DRAWS))["logits"].var(0).sum() for name in UNBIASED}
    assert max(noise["nvil"], noise["vimco"]) < noise["reinforce"] / 4


def test_control_losses_train_only_the_control_variate():
    p = parameters(DRAWS) | {"slopes": tf.constant([[0.5, -1.0, 0.3]], tf.float64)}
    of_bound = gradients(lambda p: relax(p, p["slopes"]).bound, p)
    of_loss = gradients(lambda p: relax(p, p["slopes"]).control_loss, p)
    np.testing.assert_allclose(relax(p).control_loss, np.sum(of_bound["logits"] ** 2, axis=1), atol=1e-9)
    assert [name for name, x in of_loss.items() if x.any()] == ["slopes"]
    assert not of_bound["slopes"].any()
    step = np.array([[1e-5, 0, 0]])
    change = np.sum(relax(p, p["slopes"] + step).control_loss - relax(p, p["slopes"] - step).control_loss) / 2e-5
    assert of_loss["slopes"][0, 0] == pytest.approx(change, rel=1e-4)

    p = {"weights": tf.constant([[-3.0]]), "q": tf.constant([[-1.0]]), "baseline": tf.constant([-1.0])}
    found = [gradients(lambda p, i=i: estimators.nvil(*p.values())[i], p) for i in range(2)]
    assert [[x.item() for x in part.values()] for part in found] == [[1, -2, 0], [0, 0, 4]]


def posterior_log_q(p):
    """Returns E log q(c, y) under the exact posterior, which is all of KL(posterior ‖ q) that depends on q."""
    prior, means = np.exp(MODEL["prior"]), np.array(MODEL["means"])
    posterior = prior * np.exp(-((X - means) ** 2) / 4)
    cross_entropy = tfd.Normal((means + X) / 2, np.sqrt(0.5)).cross_entropy(q_of_y(p, np.eye(3)))
    return tf.reduce_sum(posterior / posterior.sum() * (log_q_of_c(p, np.eye(3)) - cross_entropy))


@pytest.mark.parametrize("delta", [None, 0.5])
def test_wake_wake_tends_to_the_gradient_of_the_inclusive_kl(delta):
    def estimate(particles, draws):
        def bound(p):
            log_p, log_c, log_y = weigh(p, *draw(particles, draws=draws), through_y=False)
            if delta is None:
                return estimators.wake_wake(log_p, log_c + log_y)
            wide = estimators.defensive_logits(p["logits"], delta)
            chosen, noise = draw(particles, wide[0].numpy(), draws, seed=1)
            wide_p, wide_c, wide_y = weigh(p, chosen, noise, through_y=False)
            return estimators.defensive_wake_wake(
                log_p, log_c + log_y, wide_p, wide_c + wide_y, pick(wide, chosen) + wide_y
            )

        return gradients(bound, parameters(draws))

    target, few = gradients(posterior_log_q, parameters()), estimate(2, DRAWS)
    assert standard_errors(few, exact(log_mean, 2), MODEL) < 4
    assert standard_errors(few, target, INFERENCE) > 8
    assert standard_errors(estimate(1000, 200), target, INFERENCE) < 4


def test_wake_sleep_follows_the_models_own_samples():
    dreamt, noise = draw(2, MODEL["prior"], seed=1)
    y = dreamt @ MODEL["means"] + noise

    def bound(p):
        log_p, log_c, log_y = weigh(p, *draw(2), through_y=False)
        return estimators.wake_sleep(log_p, log_c + log_y, log_q_of_c(p, dreamt) + q_of_y(p, dreamt).log_prob(y))

    def prior_log_q(p):
        cross_entropy = tfd.Normal(np.array(MODEL["means"]), 1).cross_entropy(q_of_y(p, np.eye(3)))
        return tf.nn.softmax(np.array(MODEL["prior"])) * (log_q_of_c(p, np.eye(3)) - cross_entropy)

    found = gradients(bound, parameters(DRAWS))
    assert standard_errors(found, exact(log_mean, 2), MODEL) < 4
    assert standard_errors(found, gradients(prior_log_q, parameters()), INFERENCE) < 4


def test_concrete_follows_its_relaxed_target_which_tends_to_the_discrete_one():
    logits, uniform = np.array([[0.0, 0.8]]), np.random.default_rng(0).random((10 * DRAWS, 2))

    def estimate(temperature):
        p = {"logits": tf.constant(logits.repeat(len(uniform), 0))}
        return gradients(lambda p: tf.exp(estimators.concrete(p["logits"], uniform, temperature)[:, 1]) ** 2, p)

    def relaxed(p):  # Quadrature over the logit of TFP's binary Concrete variable, at temperature 2.
        grid = np.linspace(-20, 20, 4001)
        density = tfd.Logistic((p["logits"][0, 1] - p["logits"][0, 0]) / 2, 0.5).prob(grid)
        return 0.01 * density * tf.sigmoid(grid) ** 2

    at = {"logits": tf.constant(logits)}
    discrete, warm = gradients(lambda p: tf.nn.softmax(p["logits"])[:, 1], at), estimate(2.0)
    assert standard_errors(warm, gradients(relaxed, at), ["logits"]) < 4
    assert standard_errors(warm, discrete, ["logits"]) > 8
    assert standard_errors(estimate(0.01), discrete, ["logits"]) < 4


@pytest.mark.parametrize("doubly", [False, True])
def test_iwae_and_dreg_agree_with_tfp(doubly):
    p, drawn = {"loc": tf.constant(0.3), "scale": tf.constant(0.8)}, []

    def target(z):
        return tfd.Normal(1.0, 0.5).log_prob(z) - 2

    def theirs(p):
        kinds, stopped = tfp.vi.GradientEstimators, tfd.Normal(*map(tf.stop_gradient, p.values()))
        return -tfp.vi.monte_carlo_variational_loss(
            lambda z: drawn.append(z) or target(z),
            tfd.Normal(**p),
            importance_sample_size=5,
            gradient_estimator=kinds.DOUBLY_REPARAMETERIZED if doubly else kinds.REPARAMETERIZATION,
            stopped_surrogate_posterior=stopped,
            seed=(1, 2),
        )

    def ours(p):
        q, z = tfd.Normal(**p), p["loc"] + p["scale"] * (drawn[0].numpy() - 0.3) / 0.8
        log_weights = target(z) - q.log_prob(z)
        doubled = estimators.dreg(log_weights, q.log_prob(tf.stop_gradient(z))).inference
        return doubled if doubly else estimators.iwae(log_weights)

    expected = gradients(theirs, p)
    assert gradients(ours, p) == pytest.approx(expected, abs=1e-5)
    assert float(ours(p)) == pytest.approx(float(theirs(p)), abs=1e-5)


def test_vimco_agrees_with_tfp():
    p, drawn = {"logits": tf.constant([0.5, 0.0, -0.6]), "joint": tf.constant([-1.0, -4.0, -0.5])}, []

    def theirs(p):
        def target(z):
            return drawn.append(z) or tf.gather(p["joint"] * 1, z)

        return -tfp.vi.csiszar_vimco(tfp.vi.kl_reverse, target, tfd.Categorical(p["logits"]), 6, 4, seed=(1, 2))

    def ours(p):
        log_q = tfd.Categorical(p["logits"]).log_prob(drawn[0])
        return tf.reduce_mean(estimators.vimco(tf.gather(p["joint"] * 1, drawn[0]) - log_q, log_q))

    expected, found = gradients(theirs, p), gradients(ours, p)
    for name in p:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5)
