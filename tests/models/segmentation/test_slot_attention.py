import keras
import numpy as np
import pytest
import tensorflow as tf
from small_models import IMAGES, make

from objectwise import models
from objectwise.apps import slot_attention
from objectwise.models.core.noise import draw_noise, fixed_noise
from objectwise.models.segmentation.shared import background, pixels, runs
from objectwise.models.segmentation.slot_attention import _search


def test_scoring_a_sample_of_pixels_is_unbiased():
    model, image = make("AnchoredSlotAutoencoder"), tf.constant(IMAGES[:1].repeat(400, 0))
    exact = -model(image[:1])["log_likelihood"][0] / (6 * 9)
    noise = draw_noise(model.noise_spec({}), 400, tf.constant([0, 0]))
    noise["start"] = tf.repeat(fixed_noise(model.start_noise(), 1), 400, axis=0)
    losses = model.objective({"image": image}, noise, 0)["negative_log_likelihood"].numpy()
    assert losses.mean() == pytest.approx(float(exact), abs=4 * float(losses.std()) / 20)


def test_a_background_plane_is_found_beneath_objects():
    points, plane = pixels.grid_points((20, 30), 10), np.array([[[0.5, 0.4, 0.6], [0.1, 0, -0.2], [0, 0.2, 0.1]]])
    values = background.draw_plane(plane.astype("float32"), points).numpy()
    values[:, 100:220] = (1, 0, 0)
    np.testing.assert_allclose(background.fit_plane(pixels.Pixels(values, points)), plane, atol=0.005)


@pytest.mark.parametrize(
    ("preset", "kernels", "slots"),
    [
        ("tetrominoes_paper", [(5, 5, 64, 32), (5, 5, 32, 32), (5, 5, 32, 32), (3, 3, 32, 4)], 4),
        ("multi_dsprites_paper", [(5, 5, 64, 32), (5, 5, 32, 32), (5, 5, 32, 32), (3, 3, 32, 4)], 6),
        ("clevr6_paper", [(5, 5, 64, 64)] * 5 + [(3, 3, 64, 4)], 7),
    ],
)
def test_slot_attention_paper_presets_have_the_published_sizes(preset, kernels, slots):
    config = slot_attention.APP.presets[preset]
    model, width = config.make_model(), kernels[-1][2]
    model.build((None, config.image_height, config.image_width, 3))
    assert [w.shape for w in model.decoder.weights if w.ndim == 4] == kernels
    assert [conv.kernel.shape for conv in model.encoder[:4]] == [(5, 5, 3, width)] + [(5, 5, width, width)] * 3
    assert (model.num_slots, model.iterations, model.attention.update.mlp.stack[0].kernel.shape) == (
        slots,
        3,
        (64, 128),
    )
    assert model.decoder.grid_size == ((8, 8) if preset == "clevr6_paper" else (config.image_height,) * 2)


@pytest.mark.parametrize(("fewest", "most"), [(2, 3), (2, 6), (2, 7), (3, 26), (2, 255)])
def test_the_search_finds_any_single_peak_in_few_rounds(fewest, most):
    peaks, rounds = np.arange(fewest, most + 1, dtype=np.int32), []

    def attempt(counts, restart):
        rounds.append(restart)
        miss = tf.cast(counts - peaks[:, None], tf.float32)
        return runs.Run(tf.minimum(miss, -miss) + float(restart), {"restart": restart + 0 * counts})

    found = _search.best_candidate(attempt, fewest, most, 2, len(peaks)).found
    assert (found["count"].numpy().tolist(), set(found["restart"].numpy())) == (peaks.tolist(), {1})
    assert len(rounds) <= 2 * 5


def test_judged_pixels_stand_for_the_whole_image_and_include_small_objects():
    stands_out = np.random.default_rng(0).random((1, 4096)) < [[0], [0.05], [0.5], [1]]
    chosen, weights = (x.numpy() for x in _search.judged_pixels(tf.constant(stands_out)))
    taken = np.take_along_axis(stands_out, chosen, axis=1)
    np.testing.assert_allclose([weights.sum(1), (weights * taken).sum(1)], [[4096] * 4, stands_out.sum(1)], rtol=1e-4)
    assert set(np.flatnonzero(stands_out[1])) <= set(chosen[1])


def test_on_a_small_image_the_search_equals_trying_every_run():
    settings = {"num_slots": 4, "min_slots": 2, "restarts": 2, "slot_size": 9, "fit_background": True}
    model = make("AnchoredSlotAutoencoder", iterations=1, object_size=3.0, slot_cost=-1.0, **settings)
    found, expected = model(IMAGES), model.best_run(model.infer, model.checked_pixels(tf.constant(IMAGES)))
    assert len(set(np.count_nonzero(np.any(found["slots"], axis=-1), axis=1))) > 1
    for key in expected:
        np.testing.assert_allclose(found[key], expected[key], atol=1e-4, rtol=1e-5, err_msg=key)


def test_from_a_clustering_start_untrained_attention_keeps_clusters_apart():
    keras.utils.set_random_seed(0)
    model = models.SlotAutoencoder(num_slots=2, slot_size=16, filters=16, clustering_start=True)
    model.build(IMAGES.shape)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50, 2, 16)).repeat(10, axis=1) + rng.normal(0, 0.2, (50, 20, 16))
    attention = model.attention(features, noise=rng.normal(size=(50, 2, 16)))["attention"].numpy()[:, 0]
    assert np.median(np.abs(attention[:, :10].mean(axis=1) - attention[:, 10:].mean(axis=1))) > 0.8
