import collections

import hypothesis
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st
from scipy import special, stats
from small_models import SMALL, evidence, make, uniform

from objectwise.data.generators import grammar
from objectwise.models.core.noise import fixed_batch
from objectwise.models.density.pcfg.derivation import edit_distance

ASTRONOMERS = grammar.ASTRONOMERS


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
