import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import exported, metrics, models
from objectwise.apps import iodine
from objectwise.data.generators import scenes, sprites
from objectwise.models.core.noise import draw_noise
from objectwise.models.segmentation.iodine import refiner_inputs

NARROW = {"decoder_filters": 4, "decoder_convolutions": 2, "kernel_size": 3, "refiner_filters": 4, "lstm_size": 4}
FORMS = {"Iodine": NARROW | {"pixel_scale": 0.3}, "AnchoredIodine": {"scored_pixels": 20}}
IMAGES = tf.constant(np.random.default_rng(0).random((2, 6, 9, 3)), tf.float32)
ACTIVE = tf.ones((2, 3), bool)


def make(name="Iodine", **more):
    keras.utils.set_random_seed(0)
    sizes = {"num_slots": 3, "iterations": 2, "latent_size": 4, "hidden_size": 8}
    model = getattr(models, name)(**sizes | FORMS[name] | more)
    model.build(IMAGES.shape)
    return model


def normal(*shape, seed=1):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def noise_for(model, **shapes):
    return draw_noise(model.noise_spec(shapes), 2, tf.constant([0, 0]))


def loss_and_gradients(model, xla=False):
    def compute(noise):
        with tf.GradientTape() as tape:
            loss = model.objective({"image": IMAGES}, noise, 0)["loss"]
        return [loss, *tape.gradient(loss, model.trainable_variables)]

    return (tf.function(compute, jit_compile=True, autograph=False) if xla else compute)(noise_for(model))


@pytest.mark.parametrize(("name", "reference"), [("gaussian", stats.norm), ("logistic", stats.logistic)])
def test_the_refiners_maps_equal_autodiff_and_scipy(name, reference):
    means, logits, pixels = normal(2, 3, 5, 3), 3 * normal(2, 3, 5, seed=2), normal(2, 5, 3, seed=3)
    with tf.GradientTape() as tape:
        tape.watch([means, logits])
        mixture = models.SpatialMixture(logits, refiner_inputs.PIXEL_DISTRIBUTIONS[name](means, 0.3))
        loss = -mixture.log_prob(pixels)
    by_means, by_logits = tape.gradient(loss, [means, logits])
    densities = reference.logpdf(pixels[:, None], means, 0.3).sum(-1)

    def log_likelihood(slots):
        return special.logsumexp(special.log_softmax(logits.numpy()[:, slots], 1) + densities[:, slots], axis=1)

    whole = log_likelihood([0, 1, 2])[:, None]
    expected = {
        "means_gradient": by_means,
        "mask_gradient": by_logits,
        "mask_posterior": special.softmax(densities, axis=1),
        "likelihood": whole.repeat(3, axis=1),
        "leave_one_out": whole - np.stack([log_likelihood(others) for others in ([1, 2], [0, 2], [0, 1])], axis=1),
    }
    found = refiner_inputs.raw_maps(mixture, logits, pixels)
    for key, values in expected.items():
        np.testing.assert_allclose(np.squeeze(found[key]()), values, rtol=1e-4, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("name", FORMS)
class TestBothForms:
    def test_the_posteriors_gradient_equals_finite_differences(self, name):
        model = make(name)
        posterior, direction = 0.5 * normal(2, 3, 8), normal(2, 3, 8, seed=2)
        given = (model.whole(IMAGES), normal(2, 3, 4, seed=3), ACTIVE)
        _, gradient = model.explain_with_gradient(posterior, *given)
        up, down = (model.explain(posterior + step * direction, *given).loss for step in (2e-3, -2e-3))
        np.testing.assert_allclose(tf.reduce_sum(gradient * direction, (1, 2)), (up - down) / 4e-3, rtol=0.03)

    def test_permuting_the_noise_permutes_the_slots(self, name):
        model, noise = make(name), normal(2, 2, 3, 4)
        order = [2, 0, 1] if name == "Iodine" else [0, 2, 1]  # The anchored form's slot 0 is the background.
        found, permuted = (model.infer(IMAGES, x, ACTIVE) for x in (noise, tf.gather(noise, order, axis=2)))
        assert abs(found["slots"][:, 1] - found["slots"][:, 2]).numpy().max() > 1e-3
        for key in ("slots", "masks", "kl"):
            np.testing.assert_allclose(permuted[key], tf.gather(found[key], order, axis=1), atol=1e-4)

    def test_rematerialising_keeps_the_loss_and_the_gradients(self, name):
        kept, recomputed = loss_and_gradients(make(name)), loss_and_gradients(make(name, rematerialize=True))
        for ours, theirs in zip(kept, recomputed, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_rematerialising_works_under_xla():
    kept, recomputed = loss_and_gradients(make()), loss_and_gradients(make(rematerialize=True), xla=True)
    for ours, theirs in zip(kept, recomputed, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-2, atol=1e-2)


def test_the_loss_is_the_weighted_sum_of_negative_elbos():
    model, expected = make(iterations=3, pixel_distribution="gaussian"), 0
    noise, pixels, belief = noise_for(model), model.whole(IMAGES), model.first_belief(2)
    for step in range(4):
        mean, raw = np.split(belief.posterior.numpy(), 2, axis=-1)
        variance = np.logaddexp(0, raw) / np.log(2)
        means, logits = model.decode(tf.constant(mean + variance**0.5 * noise["latents"][:, step]), pixels.points)
        joint = special.log_softmax(logits, axis=1) + stats.norm.logpdf(pixels.values[:, None], means, 0.3).sum(-1)
        kl = 0.5 * (mean**2 + variance - 1 - np.log(variance)).sum((1, 2))
        expected += step / 3 * (kl - special.logsumexp(joint, axis=1).sum(-1))
        belief, _ = model.refine(belief, pixels, noise["latents"][:, step], ACTIVE)
    np.testing.assert_allclose(model.objective({"image": IMAGES}, noise, 0)["loss"], expected, rtol=1e-4)


@pytest.mark.parametrize("left_out", refiner_inputs.NAMES)
def test_each_input_can_be_switched_off(left_out):
    model = make(without=left_out, iterations=1)
    channels = {"image": 3, "means": 3, "means_gradient": 3, "coordinates": 2, "posterior": 0, "posterior_gradient": 0}
    assert model.refiner.stack[0].kernel.shape[2] == 17 - channels.get(left_out, 1)
    assert model.refiner.lstm.kernel.shape[0] == 8 + (8 if left_out.startswith("posterior") else 16)
    for one in (model, make("AnchoredIodine", without=left_out, iterations=1)):
        belief, _ = one.refine(one.first_belief(2), one.whole(IMAGES), normal(2, 3, 4), ACTIVE)
        assert np.isfinite(belief.posterior).all()


def test_the_deconvolution_decoder_trains_without_an_lstm_or_vectors():
    model = make(decoder="deconvolution", lstm_size=0, without="posterior, posterior_gradient")
    assert all(np.isfinite(x).all() and np.any(x) for x in loss_and_gradients(model))


@pytest.mark.parametrize("wrong", [{"without": "masks"}, {"decoder": "x"}, {"pixel_distribution": "x"}])
def test_wrong_names_are_refused(wrong):
    with pytest.raises(ValueError, match="must be one of"):
        models.Iodine(**wrong)


@pytest.mark.parametrize(
    ("preset", "slots", "latents", "kernel", "width", "convolutions", "lstm"),
    [
        ("tetrominoes_paper", 4, 32, 5, 32, 3, None),
        ("multi_dsprites_paper", 6, 16, 5, 32, 3, (192, 4 * 128)),
        ("clevr6_paper", 7, 64, 3, 64, 4, (512, 4 * 256)),
    ],
)
def test_paper_presets_have_the_published_sizes(preset, slots, latents, kernel, width, convolutions, lstm):
    config = iodine.APP.presets[preset]
    model, hidden = config.make_model(), (kernel, kernel, width, width)
    model.build((None, config.image_height, config.image_width, 3))
    decoder, refiner = ([w.shape for w in x.weights if w.ndim == 4] for x in (model.painter, model.refiner))
    assert decoder == [(kernel, kernel, latents + 2, width), *[hidden] * 3, (kernel, kernel, width, 4)]
    assert refiner == [(kernel, kernel, 17, width), *[hidden] * (convolutions - 1)]
    assert (model.num_slots, model.iterations) == (slots, 5)
    assert (model.refiner.lstm and model.refiner.lstm.kernel.shape) == lstm


class TestSequenceMode:
    def test_a_stream_equals_the_clip_and_starts_as_a_still(self):
        still = make(restarts=2)
        model, frames = models.IodineSequence.from_still(still), tf.stack([IMAGES, IMAGES[::-1], IMAGES], axis=1)
        whole, outputs = model(frames), model.start(frames[:, 0])
        np.testing.assert_allclose(outputs["masks"], still(IMAGES)["masks"], atol=1e-5)
        for index in (1, 2):
            outputs = model.step(frames[:, index], outputs["state"])
            np.testing.assert_allclose(outputs["slots"], whole["slots"][:, index], atol=1e-5)

    def test_a_clip_that_stands_still_trains_as_more_iterations_do(self):
        model = models.IodineSequence.from_still(make(iterations=1))
        noise = noise_for(model, frames=(3, 6, 9, 3))
        found = model.objective({"frames": tf.stack([IMAGES] * 3, axis=1)}, noise, 0)["loss"]
        np.testing.assert_allclose(found, make(iterations=3).objective({"image": IMAGES}, noise, 0)["loss"], rtol=1e-5)

    @pytest.mark.slow
    def test_moving_pieces_keep_their_slots(self):
        def frame(time):
            places = ((2, 1, 1 + time), (3, 24, 19 - time), (7, 6 + time // 2, 24))
            colours = sprites.TETROMINO_COLOURS[[0, 0, 2]]  # Two share one, so colour cannot tell them apart.
            pieces = zip(places, colours, strict=True)
            return scenes.compose(35, [scenes.Placed(sprites.TETROMINOES[n], n, y, x, c) for (n, y, x), c in pieces])

        frames, labels = (np.stack([frame(time)[key] for time in range(8)])[None] for key in ("image", "label"))
        found = models.IodineSequence.from_still(exported.load("iodine_tetrominoes")).predict(frames, verbose=0)
        assert metrics.adjusted_rand_index(labels, found["segmentation"], foreground=True) > 0.9


def test_from_a_spot_start_the_first_latents_place_and_colour_a_slot():
    keras.utils.set_random_seed(0)
    model = models.Iodine(num_slots=2, latent_size=6, decoder_kernel_size=1, decoder_convolutions=2, spot_start=True)
    model.build((None, 21, 21, 3))
    canvas = model.painter(np.float32([[[1, -1, 3, 0, 0, 0], [-1.5, 0, 0, 0, 3, 0]]]))[0].numpy()
    peaks = [np.unravel_index(slot[..., 3].argmax(), (21, 21)) for slot in canvas]
    np.testing.assert_allclose(np.abs(np.subtract(*peaks)), [10, 4], atol=2)  # Rows, and then columns.
    assert [slot[peak][:3].argmax() for slot, peak in zip(canvas, peaks, strict=True)] == [0, 2]


@pytest.mark.parametrize("unfit", [{"lstm_size": 4}, {"decoder_kernel_size": 3}, {"latent_size": 4}], ids=str)
def test_a_spot_start_is_refused_where_it_cannot_be_made(unfit):
    with pytest.raises(ValueError, match="spot_start needs"):
        models.Iodine(**{"decoder_kernel_size": 1, "spot_start": True} | unfit).build(IMAGES.shape)
