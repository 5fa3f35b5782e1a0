import itertools

import numpy as np
import pytest
import tensorflow as tf
from small_models import SMALL, make

from objectwise import models
from objectwise.apps import iwae, rws
from objectwise.models.core.noise import draw_noise
from objectwise.models.density.iwae import ESTIMATORS
from objectwise.models.density.shared import discrete

CASES = [("ImportanceWeightedAutoencoder", estimator) for estimator in ESTIMATORS] + [
    (name, estimator)
    for name, estimator in itertools.product(("SigmoidBeliefNet", "GaussianMixture", "Pcfg"), discrete.ESTIMATORS)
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


@pytest.mark.parametrize(
    ("config", "shape", "weights"),
    [
        (iwae.APP.presets["mnist_paper"], (28, 28, 1), 785 * 200 + 201 * (200 + 100 + 200 + 784) + 51 * 200),
        (rws.APP.presets["gmm_paper"], (1,), 20 + 2 * 16 + 17 * (16 + 20)),
        (rws.APP.presets["sbn_paper"], (28, 28, 1), 785 * 200 + 201 * (4 * 200 + 784) + 200),
        (
            rws.APP.presets["pcfg_paper"],
            (25,),
            12 + 300 * (7 + 102) + 300 * (118 + 102) + 2 * (5050 + 51 * 25 + 26 * 12),
        ),
    ],
)
def test_paper_presets_have_the_published_sizes(config, shape, weights):
    model = config.make_model()
    model.build((None, *shape))
    assert sum(np.prod(variable.shape) for variable in model.trainable_variables) == weights
