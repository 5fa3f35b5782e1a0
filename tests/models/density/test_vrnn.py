import numpy as np
import tensorflow as tf
from small_models import CLIPS, make, normal

from objectwise import estimators
from objectwise.apps import vrnn


def test_with_two_particles_nothing_is_resampled_and_fivo_is_iwae():
    model = make("Vrnn")
    weighed, bound = model._filter(tf.constant(CLIPS), tf.constant(normal(2, 2, 2, 2)), tf.zeros((2, 2)))
    np.testing.assert_allclose(bound, estimators.iwae(weighed.log_weights()), rtol=1e-5)


def test_the_vrnns_paper_presets_have_the_published_layers():
    dense, convolutional = (vrnn.APP.presets[f"moving_mnist{kind}_paper"].make_model() for kind in ("", "_conv"))
    for model in (dense, convolutional):
        model.build((None, None, 50, 50, 1))
        assert (model.latent_size, model.lstm.units) == (165, 256)
    assert [layer.units for layer in dense.encoder.stack[1:]] == [256] * 3
    found = [(layer.filters, layer.strides[0]) for layer in convolutional.encoder.stack[:6]]
    assert found == [(32, 1), (32, 2), (32, 1), (64, 2), (64, 1), (64, 2)]
