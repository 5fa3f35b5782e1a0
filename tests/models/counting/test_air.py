import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats
from small_models import CLIPS, make, normal

from objectwise import estimators
from objectwise.apps import air, sqair


@pytest.mark.parametrize("guided", [False, True])
def test_airs_weights_equal_their_equations(guided):
    model, image = make("Air", guided=guided, presence_prior=0.3), tf.constant(CLIPS[0, :1].repeat(50, 0))
    model.trust.assign([-0.4, 0])  # So that a guided model, too, sometimes stops.
    noise = normal(50, *model.particle_noise().shape, seed=1)
    objects, weighed = model._infer(image, noise)[0], model.weigh(image, noise)
    presence, where, what = (x.numpy() for x in objects)
    counts = presence.sum((1, 2))
    assert set(counts) == {0, 1, 2}
    each = stats.norm.logpdf(where, 0, model.where_scale).sum(-1) + stats.norm.logpdf(what).sum(-1)
    prior = counts * np.log(0.3) + (counts < 2) * np.log(0.7) + (presence[..., 0] * each).sum(1)
    np.testing.assert_allclose(weighed.log_prior, prior, rtol=1e-4)
    canvas = np.sum(model.draw(objects), axis=1)
    np.testing.assert_allclose(weighed.log_pixels, stats.norm.logpdf(image, canvas, 0.3).sum((1, 2, 3)), rtol=1e-4)


def test_importance_sampling_finds_the_evidence_that_sampling_the_prior_does():
    model = make("Air", guided=False, num_objects=1, presence_prior=0.5, pixel_scale=0.6)
    model.decoder.stack[-1].bias.assign_add([2.0] * 9)
    model.find_where.stack[-1].bias.assign([0.0] * 4 + [2.4, 2.4, 0.2, 0.2])  # A proposal as wide as the prior.
    model.find_what.set_weights([np.zeros((4, 2)), np.array([0, 1.5])])
    noise, image = normal(20_000, 1, 1, 6, seed=1), CLIPS[0, :1]
    drawn = model.draw(model.dream_objects(tf.zeros((20_000, 1)), 0.0, noise[:, 0]))[:, 0]
    expected = special.logsumexp(stats.norm.logpdf(image, drawn, 0.6).sum((1, 2, 3))) - np.log(20_000)
    assert float(estimators.iwae(model.log_weights(tf.constant(image), noise))[0]) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("app", "preset", "millions"),
    [
        (air, "multi_mnist_paper", 1.7),
        (sqair, "moving_mnist_paper", 2.9),
        (sqair, "moving_mnist_conv_paper", 2.6),
    ],
)
def test_paper_presets_are_near_the_published_sizes(app, preset, millions):
    model = app.APP.presets[preset].make_model()
    model.build((None, *[None] * (app is not air), 50, 50, 1))
    assert model.count_params() / 1e6 == pytest.approx(millions, rel=0.2)


def test_only_a_guided_model_is_rebuilt_for_another_scene():
    guided, published = (make("Air", guided=guided, estimator="nvil") for guided in (True, False))
    assert published.for_scene((9, 12, 1), 3) is published
    larger = guided.for_scene((9, 12, 1), 3)
    assert larger(np.ones((1, 9, 12, 1), "float32"))["boxes"].shape == (1, 3, 4)
    np.testing.assert_equal(larger.decoder.get_weights(), guided.decoder.get_weights())
