import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import models
from objectwise.apps import beta_vae, monet
from objectwise.metrics.latents import disentanglement, linear_probe
from objectwise.models.core.noise import draw_noise

IMAGES = tf.constant(np.random.default_rng(0).random((2, 6, 9, 3)), tf.float32)


def built(model):
    keras.utils.set_random_seed(0)
    model.build(IMAGES.shape)
    return model, draw_noise(model.noise_spec({}), 2, tf.constant([0, 0]))


def kl(mean, scale):
    return 0.5 * (np.square(mean) + np.square(scale) - 1) - np.log(scale)


def test_monet_equals_its_equations():
    model, noise = built(models.Monet(num_slots=3, filters=4, blocks=3, kl_weight=0.3, mask_weight=0.7))
    scope, masks = np.ones((2, 6, 9), np.float32), []
    for _ in range(2):
        share = special.expit(model.attention(np.concatenate([IMAGES, np.log(scope)[..., None]], axis=-1)).numpy())
        masks, scope = [*masks, scope * share], scope * (1 - share)
    masks, pixels = np.stack([*masks, scope], axis=1), model.whole(IMAGES)
    np.testing.assert_allclose(model(IMAGES)["masks"], masks, atol=1e-5)

    masks = masks.reshape(2, 3, -1)
    mean, scale = model.encode(pixels, tf.math.log(masks))
    colors, logits = model.decode(mean + scale * noise["latents"], pixels.points)
    densities = stats.norm.logpdf(pixels.values[:, None], colors, np.array([0.09, 0.11, 0.11])[:, None, None]).sum(-1)
    mask_kl = special.rel_entr(masks, special.softmax(logits, axis=1)).sum((1, 2))
    expected = (
        -special.logsumexp(densities, axis=1, b=masks).sum(-1) + 0.3 * kl(mean, scale).sum((1, 2)) + 0.7 * mask_kl
    )
    np.testing.assert_allclose(model.objective({"image": IMAGES}, noise, 0)["loss"], expected, rtol=1e-4)


@pytest.mark.parametrize(("preset", "blocks"), [("multi_dsprites_paper", 5), ("clevr6_paper", 6)])
def test_monet_paper_presets_have_the_published_sizes(preset, blocks):
    config = monet.PRESETS[preset]
    model, side = config.make_model(), config.image_height
    model.build((None, side, side, 3))
    assert [conv.filters for conv, _ in model.attention.down] == [32, 32, 64, 64, 64, 64][:blocks]
    assert [conv.filters for conv, _ in model.attention.up] == [64, 64, 64, 32, 32, 32][-blocks:]
    assert [dense.units for dense in model.attention.bottleneck.stack] == [128, 128, 4 * 4 * 64]
    assert [conv.filters for conv in model.encoder[:4]] == [32, 32, 64, 64]
    kernels = [w.shape for w in model.decoder.weights if w.ndim == 4]
    assert kernels == [(3, 3, 18, 32), *[(3, 3, 32, 32)] * 3, (1, 1, 32, 4)]
    assert model.decoder.grid_size == (side + 8, side + 8)


def test_beta_vae_equals_its_equation():
    model, noise = built(models.BetaVae(beta=3.0, hidden_size=8, latent_size=2, pooling=2))
    bits = IMAGES.numpy().reshape(2, -1) > noise["thresholds"].numpy()
    mean, scale = model.encode(tf.constant(bits, tf.float32)).values()
    chances = special.expit(model.pixel_logits(mean + scale * noise["particles"][:, 0]).numpy())
    expected = 3 * kl(mean, scale).sum(-1) - stats.bernoulli.logpmf(bits, chances).sum(-1)
    np.testing.assert_allclose(model.objective({"image": IMAGES}, noise, 0)["loss"], expected, rtol=1e-5)


def test_beta_vae_fits_and_survives_a_keras_file(tmp_path):
    model, bits = models.BetaVae(hidden_size=8, pooling=2, served_particles=2), tf.round(IMAGES)
    model.compile(keras.optimizers.Adam(1e-2))
    losses = model.fit(bits, epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(bits)["latent"], model(bits)["latent"])


def test_the_beta_vae_paper_preset_has_the_published_sizes():
    model = beta_vae.PRESETS["sprites_paper"].make_model()
    model.build((None, 64, 64, 1))
    assert [dense.kernel.shape for dense in model.encoder.stack] == [(4096, 1200), (1200, 1200), (1200, 20)]
    assert [dense.units for dense in model.decoder.stack] == [1200, 1200, 1200, 4096]


def test_the_metric_tells_separate_factors_from_mixed_ones():
    rng = np.random.default_rng(0)
    factors = rng.permutation(np.array(list(itertools.product(range(5), repeat=4)) * 8, float))
    mixed = factors @ [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]  # Each latent has all alike.
    assert disentanglement(factors[:, ::-1] * [1, -2, 3, 4], factors, votes=400) == 1
    for latents in (mixed, rng.normal(size=factors.shape)):
        assert disentanglement(latents, factors, votes=400) == pytest.approx(0.25, abs=0.12)
    with pytest.raises(ValueError, match="share a value"):
        disentanglement(factors, rng.normal(size=factors.shape))


def test_a_probe_is_linear_and_scored_on_held_out_latents():
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(400, 150))
    assert linear_probe(latents[:, :3], (latents[:, 0] > 0).astype(int)) > 0.97
    assert linear_probe(latents[:, :3], latents[:, 0] ** 2) < 0.1
    assert linear_probe(latents, rng.integers(2, size=400)) < 0.6  # It could learn the first half by heart.
