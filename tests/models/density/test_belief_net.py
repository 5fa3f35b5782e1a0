import itertools

import numpy as np
import tensorflow as tf
from scipy import special, stats
from small_models import BITS, evidence, make, uniform

from objectwise import estimators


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
