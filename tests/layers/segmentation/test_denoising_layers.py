import keras
import numpy as np
import pytest
from layer_cases import make, normal, numpy
from scipy import special

from objectwise import layers


def test_salt_and_pepper_flips_half_its_rate():
    flipped = numpy(layers.SaltAndPepper(0.4, seed=0)(np.zeros(40_000, "float32"), training=True)).mean()
    assert flipped == pytest.approx(0.2, abs=4 * np.sqrt(0.2 * 0.8 / 40_000))


@pytest.mark.parametrize("name", ["NemCell", "RnnEmCell", "RelationalCell"])
def test_a_cell_runs_in_an_rnn_and_follows_the_order_of_slots(name):
    rnn, steps, order = keras.layers.RNN(make(name)[0]), normal(2, 4, 3, 5), [2, 0, 1]
    found, permuted = (numpy(rnn(x)).reshape(2, 3, 4) for x in (steps, steps[:, :, order]))
    np.testing.assert_allclose(permuted, found[:, order], atol=1e-5)
    steps[:, :, 0] += 1
    assert (abs(numpy(rnn(steps)).reshape(2, 3, 4) - found)[:, 1:].max() > 1e-4) == (name == "RelationalCell")


@pytest.mark.parametrize(("normalization", "axis"), [("layer", 1), ("batch", 0)])
def test_a_ladder_equals_its_equations(normalization, axis):
    ladder, inputs = layers.Ladder([4], normalization), normal(5, 6)
    ladder.build(inputs.shape)
    for seed, weight in enumerate(ladder.trainable_weights):
        weight.assign(normal(*weight.shape, seed=seed))

    def norm(x):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)

    def combine(lateral, above, weights):
        mean, gate = (
            a[0] * special.expit((1 + a[1]) * above + a[2]) + a[3] * above + a[4] for a in np.split(numpy(weights), 2)
        )
        return (lateral - mean) * gate + mean

    lateral = norm(inputs @ numpy(ladder.up[0].dense.kernel))
    top = special.softmax(numpy(ladder.top_gain) * (lateral + numpy(ladder.biases[0])), axis=1)
    above = norm(combine(lateral, norm(top), ladder.combinators[1]) @ numpy(ladder.down[0].dense.kernel))
    found = ladder(inputs, training=True)
    np.testing.assert_allclose(numpy(found["top"]), top, atol=1e-4)
    np.testing.assert_allclose(numpy(found["reconstruction"]), combine(inputs, above, ladder.combinators[0]), atol=1e-3)
