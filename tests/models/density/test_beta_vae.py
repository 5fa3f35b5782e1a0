import numpy as np
import tensorflow as tf
from scipy import special, stats
from small_models import SPECKS, batch_and_noise, make

from objectwise.apps import beta_vae
from objectwise.models.core.probability import kl_from_prior


def test_beta_vae_equals_its_equation():
    model = make("BetaVae", SPECKS, beta=3.0, latent_size=2)
    batch, noise = batch_and_noise(model, SPECKS)
    bits = SPECKS.reshape(5, -1) / 255 > noise["thresholds"].numpy()
    mean, scale = model.encode(tf.constant(bits, tf.float32)).values()
    chances = special.expit(model.pixel_logits(mean + scale * noise["particles"][:, 0]).numpy())
    expected = 3 * np.sum(kl_from_prior(mean, scale), -1) - stats.bernoulli.logpmf(bits, chances).sum(-1)
    np.testing.assert_allclose(model.objective(batch, noise, 0)["loss"], expected, rtol=1e-5)


def test_rounding_gives_black_and_white_images_the_loss_that_sampling_does():
    images = np.where(SPECKS > 127, 255, 0).astype(np.uint8)
    sampling, rounding = (make("BetaVae", images, round_pixels=choice) for choice in (False, True))
    rounding.set_weights(sampling.get_weights())
    assert list(batch_and_noise(rounding, images)[1]) == ["particles"]
    np.testing.assert_array_equal(*(x.objective(*batch_and_noise(x, images), 0)["loss"] for x in (sampling, rounding)))


def test_the_beta_vae_paper_preset_has_the_published_sizes():
    model = beta_vae.APP.presets["sprites_paper"].make_model()
    model.build((None, 64, 64, 1))
    assert [dense.kernel.shape for dense in model.encoder.stack] == [(4096, 1200), (1200, 1200), (1200, 20)]
    assert [dense.units for dense in model.decoder.stack] == [1200, 1200, 1200, 4096]
