"""The density models against quadrature, enumeration and SciPy, and as Keras models."""

import collections
import itertools

import hypothesis
import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st
from scipy import special, stats

from objectwise import estimators, models
from objectwise.apps import iwae, rws
from objectwise.data.generators import grammar, mixture
from objectwise.exported.snapshot import named_weights
from objectwise.models.core.noise import choose, draw_noise, fixed_batch
from objectwise.models.density.pcfg.derivation import edit_distance
from objectwise.models.density.shared import discrete
from objectwise.runner.training.optimizers import Schedule

ASTRONOMERS = grammar.ASTRONOMERS
IMAGES = np.random.default_rng(0).integers(256, size=(5, 2, 3, 1), dtype=np.uint8)
BITS = np.float32(IMAGES > 127)
SMALL = {
    "ImportanceWeightedAutoencoder": ({"latent_size": 1, "hidden_size": 8, "estimator": "piwae"}, IMAGES // 4),
    "SigmoidBeliefNet": ({"depth": 2, "width": 2, "estimator": "nvil"}, IMAGES // 4),
    "GaussianMixture": ({"num_clusters": 4, "highest": 30.0}, np.float32([[28], [33], [21], [29], [2]])),
    "Pcfg": ({"max_words": 3, "hidden_size": 4, "follows_position": True}, np.int32([[1, 3, 4], [2, 3, 0]] * 2)),
}


def make(name, **more):
    keras.utils.set_random_seed(0)
    model = getattr(models, name)(**{"particles": 4, "served_particles": 4} | SMALL[name][0] | more)
    model.build(SMALL[name][1].shape)
    return model


def evidence(model, inputs, particles=20_000):
    return model.evidence(tf.constant(inputs), particles, tf.constant([0, 0]), at_once=particles // 2).log_likelihood


def uniform(*shape):
    return tf.random.stateless_uniform(shape, (1, 2))


@pytest.mark.parametrize("name", [*list(SMALL)[:3], pytest.param("Pcfg", marks=pytest.mark.slow)])
def test_fit_lowers_the_loss_and_a_keras_file_keeps_the_model(name, tmp_path):
    model, inputs = make(name), SMALL[name][1]
    model.compile(keras.optimizers.Adam(0.05))
    before = model.evaluate(inputs, verbose=0)
    model.fit(inputs, epochs=30, verbose=0)
    assert model.evaluate(inputs, verbose=0) < float(before)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert named_weights(loaded).keys() == named_weights(model).keys()
    np.testing.assert_allclose(loaded(inputs[3:4])["log_likelihood"], model(inputs)["log_likelihood"][3:4], rtol=1e-5)


CASES = [("ImportanceWeightedAutoencoder", estimator) for estimator in models.iwae.ESTIMATORS] + [
    (name, estimator)
    for name, estimator in itertools.product(list(SMALL)[1:], discrete.ESTIMATORS)
    if estimator not in getattr(models, name).unsupported
]


@pytest.mark.parametrize(("name", "estimator"), CASES)
def test_every_estimator_trains_every_variable_in_mixed_precision(name, estimator):
    model, inputs = make(name, estimator=estimator, dtype="mixed_bfloat16"), tf.constant(SMALL[name][1])
    noise = draw_noise(model.noise_spec({}), len(inputs), tf.constant([0, 0]))
    with tf.GradientTape(persistent=True) as tape:
        terms = model.objective({model.input_key: inputs}, noise, tf.constant(0))
    assert {(x.dtype, tuple(x.shape)) for x in terms.values()} == {(tf.float32, (len(inputs),))}
    groups = model.variable_groups()
    assert sum(map(len, groups.values())) == len(model.trainable_variables)
    for loss, variables in groups.items():
        assert 0 < tf.linalg.global_norm(gradients := tape.gradient(terms[loss], variables)) < np.inf
        assert all(gradient is not None for gradient in gradients)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ImportanceWeightedAutoencoder", {"estimator": "miwea"}, "Did you mean miwae"),
        ("ImportanceWeightedAutoencoder", {"groups": 3}, "divide the 4 particles"),
        ("GaussianMixture", {"estimator": "vimco", "particles": 1}, "at least 2 particles"),
        ("Pcfg", {"estimator": "concrete"}, "cannot relax"),
        ("Pcfg", {"rules": ["S -> S a"]}, "one word, or to two symbols"),
        ("SigmoidBeliefNet", {"estimator": "relax"}, "independent"),
    ],
)
def test_wrong_settings_are_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        make(name, **settings)


def test_the_autoencoders_likelihood_equals_quadrature():
    model, grid = make("ImportanceWeightedAutoencoder"), np.linspace(-8, 8, 801, dtype=np.float32)
    model.encoder.stack[-1].bias.assign([0.0, 2.0])  # Wider than the posterior, so that the weights vary little.
    likelihoods = stats.bernoulli.pmf(BITS[:, None], model.decode(grid[:, None])).prod(axis=(2, 3, 4))
    np.testing.assert_allclose(evidence(model, BITS), np.log(likelihoods @ stats.norm.pdf(grid) * 0.02), atol=0.03)


def test_binarisation_keeps_each_pixels_mean_and_samples_follow_their_seeds():
    model = make("ImportanceWeightedAutoencoder")
    bits = model.observe(tf.constant(IMAGES[:1].repeat(4000, axis=0)), {"thresholds": uniform(4000, 6)})
    np.testing.assert_allclose(np.mean(bits, axis=0), IMAGES[0].ravel() / 255, atol=4 * 0.5 / 4000**0.5)
    drawn = model.sample(tf.constant([3, 4, 3]))["image"].numpy()
    assert np.allclose(drawn[0], drawn[2])
    assert not np.allclose(drawn[0], drawn[1])


def test_the_belief_net_equals_enumeration():
    model = make("SigmoidBeliefNet")
    model.top.assign([1.0, -0.5])
    states = np.array(list(itertools.product([0, 1], repeat=10)))
    image, first, second = np.split(states, [6, 8], axis=1)

    def chance(bits, layer, inputs):
        return stats.bernoulli.pmf(bits, special.expit(inputs @ layer.kernel.numpy() + layer.bias.numpy())).prod(1)

    joint = stats.bernoulli.pmf(second, special.expit([1.0, -0.5])).prod(1)
    joint *= chance(first, model.down[1], second - 0.5) * chance(image, model.down[0], first - 0.5)
    expected = [np.log(joint[(image == bits.ravel()).all(1)].sum()) for bits in BITS]
    np.testing.assert_allclose(evidence(model, BITS), expected, atol=0.05)
    wide = model.propose(tf.reshape(BITS, (5, 6)), uniform(20_000, 5, 2, 2), delta=0.5)
    np.testing.assert_allclose(estimators.iwae(wide.log_joint - wide.log_proposal), expected, atol=0.05)

    log_q = np.log(chance(first, model.up[0], image) * chance(second, model.up[1], first - 0.5))
    dreamt = model.dream(uniform(20_000, 1, 10)).numpy()
    assert abs(dreamt.mean() - joint @ log_q) < 4 * dreamt.std() / 20_000**0.5


def test_the_mixture_equals_scipy_and_its_data():
    model = make("GaussianMixture", num_clusters=20, highest=190.0, adverse_start=True)
    np.testing.assert_allclose(np.diff(model.log_prior()), -1, atol=1e-5)
    model.theta.assign(2 * np.log(mixture.WEIGHTS))
    examples = list(mixture.values(np.random.default_rng(0), 5000))
    values, posteriors = (np.stack([example[key] for example in examples]) for key in ("value", "posterior"))
    joint = (np.arange(20) + 5) / 290 * stats.norm.pdf(values, 10 * np.arange(20), 5)
    np.testing.assert_allclose(posteriors, joint / joint.sum(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(posteriors.mean(0), mixture.WEIGHTS, atol=0.01)
    outputs = model(values)
    np.testing.assert_allclose(outputs["log_likelihood"], np.log(joint.sum(1)), rtol=1e-4)
    np.testing.assert_allclose(evidence(model, values[:3]), np.log(joint[:3].sum(1)), atol=0.12)
    of_data, dreamt = (
        np.sum(posteriors * np.log(outputs["posterior"]), axis=1),
        model.dream(uniform(5000, 1, 2)).numpy(),
    )
    assert abs(dreamt.mean() - of_data.mean()) < 4 * np.sqrt((dreamt.var() + of_data.var()) / 5000)


def test_choose_never_takes_an_impossible_category():
    logits = tf.constant([-np.inf, 0.0, -np.inf, 1.0986123, -np.inf])
    assert choose(logits, tf.constant([0.0, 0.24, 0.26, 1 - 2**-24])).numpy().tolist() == [1, 1, 3, 3]


def derivations(max_words, pending=(0,), words=(), tree=()):
    """Yields every capped tree with its sentence, by plain recursion."""
    if not pending or len(pending) + len(words) > max_words:
        yield tree, words + (ASTRONOMERS.unfinished,) * len(pending)
        return
    for rule in np.flatnonzero(ASTRONOMERS.parent == pending[0]):
        word = (ASTRONOMERS.word[rule],) if ASTRONOMERS.word[rule] else ()
        children = () if word else tuple(ASTRONOMERS.children[rule])
        yield from derivations(max_words, children + pending[1:], words + word, (*tree, rule))


def levenshtein(first, second):
    return tf.edit_distance(*(tf.ragged.constant(x, tf.int32, 1).to_sparse() for x in (first, second)), False).numpy()


def padded(rows, width, value=0):
    return np.int32([[*row, *[value] * (width - len(row))] for row in rows])


@pytest.mark.parametrize("follows_position", [False, True])
def test_the_grammar_equals_enumeration(follows_position):
    model, words = make("Pcfg", max_words=4, follows_position=follows_position), np.int32([[1, 3, 4, 0]])
    model.logits.assign(np.log(grammar.ASTRONOMERS_PROBABILITIES) + ASTRONOMERS.parent)
    trees, sentences = zip(*derivations(4), strict=True)
    priors = np.array([grammar.ASTRONOMERS_PROBABILITIES[list(tree)].prod() for tree in trees])
    index = {tuple(row): number for number, row in enumerate(padded(trees, 7, -1))}

    drawn = model.sample_trees(uniform(20_000, 7))
    found = [index[tuple(row)] for row in drawn.rules.numpy()]
    np.testing.assert_array_equal(drawn.words, padded(sentences, 5)[found])
    assert stats.chisquare(np.bincount(found, minlength=len(trees)), 20_000 * priors).pvalue > 1e-3

    log_q = model.tree_log_q(words.repeat(len(trees), axis=0), padded(trees, 7, -1)).numpy()
    assert special.logsumexp(log_q) == pytest.approx(0, abs=1e-4)
    parses = model.parses(tf.constant(words), uniform(50, 1, 7))
    np.testing.assert_allclose(
        parses["log_q"][:, 0], log_q[[index[tuple(x)] for x in parses["tree"][:, 0].numpy()]], 1e-4
    )
    likelihoods = np.exp(-(levenshtein(sentences, [[1, 3, 4]] * len(trees)) ** 2))
    assert float(evidence(model, words)[0]) == pytest.approx(np.log(priors @ likelihoods), abs=0.15)


def test_a_grammar_that_only_recurses_stops_at_the_cap():
    model = make("Pcfg")
    model.logits.assign(100.0 * (np.arange(12) == 1))
    trees = model.sample_trees(uniform(1, 5))
    assert ASTRONOMERS.bracketed(trees.rules[0].numpy()) == "(S (NP (NP (NP ?) (PP ?)) (PP ?)) (VP ?))"
    assert ASTRONOMERS.decode(trees.words[0].numpy()) == "? ? ? ?"


def test_each_sentence_of_a_batch_gets_its_own_parses_whatever_the_padding():
    model, words = make("Pcfg"), tf.constant(SMALL["Pcfg"][1][:2])
    together, alone = (model.parses(x, fixed_batch(model.particle_noise(), 6, len(x))) for x in (words, words[1:]))
    np.testing.assert_allclose(together["log_q"][:, 1:], alone["log_q"], rtol=1e-5)
    tree = together["tree"][0]
    np.testing.assert_allclose(model.tree_log_q(tf.pad(words, [(0, 0), (0, 4)]), tree), together["log_q"][0], 1e-5)


@hypothesis.settings(max_examples=10)
@hypothesis.given(
    st.lists(st.tuples(*[st.lists(st.integers(1, 3), min_size=1, max_size=6)] * 2), min_size=5, max_size=9)
)
def test_edit_distance_equals_tensorflows(pairs):
    first, second = zip(*pairs, strict=True)
    found = edit_distance(tf.constant(padded(first, 7)), tf.constant(padded(second, 6)))
    np.testing.assert_array_equal(found, levenshtein(first, second))


def test_generated_sentences_follow_the_grammar():
    examples = list(grammar.astronomers(np.random.default_rng(0), 3000))
    for example in examples[:50]:
        leaves = [part.rstrip(")") for part in ASTRONOMERS.bracketed(example["tree"]).split() if part[0] != "("]
        assert " ".join(leaves) == ASTRONOMERS.decode(example["words"])
    counts = collections.Counter(ASTRONOMERS.decode(example["words"]) for example in examples)
    assert counts["stars saw ears"] / counts["astronomers saw telescopes"] == pytest.approx(0.18**2 / 0.1**2, rel=0.4)
    assert max(len(example["words"]) for example in examples) == 25


@pytest.mark.parametrize(
    ("config", "shape", "weights"),
    [
        (iwae.PRESETS["mnist_paper"], (28, 28, 1), 785 * 200 + 201 * (200 + 100 + 200 + 784) + 51 * 200),
        (rws.PRESETS["gmm_paper"], (1,), 20 + 2 * 16 + 17 * (16 + 20)),
        (rws.PRESETS["sbn_paper"], (28, 28, 1), 785 * 200 + 201 * (4 * 200 + 784) + 200),
        (rws.PRESETS["pcfg_paper"], (25,), 12 + 300 * (7 + 102) + 300 * (118 + 102) + 2 * (5050 + 51 * 25 + 26 * 12)),
    ],
)
def test_paper_presets_have_the_published_sizes(config, shape, weights):
    model = config.make_model()
    model.build((None, *shape))
    assert sum(np.prod(variable.shape) for variable in model.trainable_variables) == weights


def test_the_papers_learning_rate_falls_after_1_4_13_epochs_and_so_on():
    schedule = Schedule(iwae.PRESETS["mnist_paper"])
    rates = [float(schedule(int(3000 * epoch))) for epoch in (0.9, 1, 3.9, 4, 1092, 1093, 3279)]
    np.testing.assert_allclose(rates, 1e-3 * 10 ** (-np.array([0, 1, 1, 2, 6, 7, 7]) / 7), rtol=1e-5)
