import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import models
from objectwise.apps import monet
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
    config = monet.APP.presets[preset]
    model, side = config.make_model(), config.image_height
    model.build((None, side, side, 3))
    assert [conv.filters for conv, _ in model.attention.down] == [32, 32, 64, 64, 64, 64][:blocks]
    assert [conv.filters for conv, _ in model.attention.up] == [64, 64, 64, 32, 32, 32][-blocks:]
    assert [dense.units for dense in model.attention.bottleneck.stack] == [128, 128, 4 * 4 * 64]
    assert [conv.filters for conv in model.encoder[:4]] == [32, 32, 64, 64]
    kernels = [w.shape for w in model.decoder.weights if w.ndim == 4]
    assert kernels == [(3, 3, 18, 32), *[(3, 3, 32, 32)] * 3, (1, 1, 32, 4)]
    assert model.decoder.grid_size == (side + 8, side + 8)
