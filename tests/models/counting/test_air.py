import dataclasses
import itertools
import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import EXHAUSTIVE, run, save_image, train, write_tracks
from scipy import ndimage, signal, special, stats

from objectwise import estimators, models
from objectwise.apps import air, sqair, vrnn
from objectwise.data import catalog
from objectwise.data.readers import annotations, cctv
from objectwise.layers.spatial_transformer import read_boxes
from objectwise.metrics import box_iou, counting
from objectwise.models.counting import proposals
from objectwise.models.counting.base import Objects
from objectwise.models.counting.sqair import _joined
from objectwise.runner.tasks.counting.clips import ClipCounting
from objectwise.runner.tasks.counting.scores import Scores

CLIPS = np.random.default_rng(0).random((2, 2, 6, 8, 1), "float32")
SMALL = {"num_objects": 2, "object_height": 4, "object_width": 4, "glimpse_height": 3, "glimpse_width": 3}
SMALL |= {"what_size": 1, "hidden_size": 4}


def built(kind, **settings):
    keras.utils.set_random_seed(0)
    model = kind(**({"latent_size": 2, "hidden_size": 4} if kind is models.Vrnn else SMALL) | settings)
    model.build((None, *CLIPS.shape[1 + (kind is models.Air) :]))
    return model


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


@pytest.mark.parametrize("guided", [False, True])
def test_airs_weights_equal_their_equations(guided):
    model, image = built(models.Air, guided=guided, presence_prior=0.3), tf.constant(CLIPS[0, :1].repeat(50, 0))
    model.trust.assign([-0.4, 0])  # So that a guided model, too, sometimes stops.
    noise = normal(50, *model.particle_noise().shape)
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
    model = built(models.Air, guided=False, num_objects=1, presence_prior=0.5, pixel_scale=0.6)
    model.decoder.stack[-1].bias.assign_add([2.0] * 9)
    model.find_where.stack[-1].bias.assign([0.0] * 4 + [2.4, 2.4, 0.2, 0.2])  # A proposal as wide as the prior.
    model.find_what.set_weights([np.zeros((4, 2)), np.array([0, 1.5])])
    noise, image = normal(20_000, 1, 1, 6), CLIPS[0, :1]
    drawn = model.draw(model.dream_objects(tf.zeros((20_000, 1)), 0.0, noise[:, 0]))[:, 0]
    expected = special.logsumexp(stats.norm.logpdf(image, drawn, 0.6).sum((1, 2, 3))) - np.log(20_000)
    assert float(estimators.iwae(model.log_weights(tf.constant(image), noise))[0]) == pytest.approx(expected, abs=0.1)


def test_a_transformers_gradients_equal_finite_differences():
    image, box = normal(7, 9, 1), np.float32([1.3, 0.7, 5.1, 4.3])

    def total(image, box):
        return tf.reduce_sum(read_boxes(image, box, (3, 4)) * normal(3, 4, 1))

    for exact, numeric in zip(*tf.test.compute_gradient(total, [image, box], delta=1e-2), strict=True):
        np.testing.assert_allclose(exact, numeric, atol=2e-3)


def test_the_search_equals_scipys_correlation_and_tells_two_objects_apart():
    regions, templates = normal(1, 1, 7, 8, 2), normal(1, 1, 3, 4, 2)
    expected = signal.correlate(regions[0, 0], templates[0, 0], "valid").ravel()
    np.testing.assert_allclose(
        proposals._correlate(tf.constant(regions), tf.constant(templates))[0, 0], expected, atol=1e-4
    )
    glimpses, frame = np.stack([np.ones((6, 6)), np.eye(6)]).astype("float32"), np.zeros((30, 40), "float32")
    frame[10:16, 20:26], frame[12:18, 9:15] = glimpses
    boxes = np.float32([[[13, 10, 6, 6], [17, 10, 6, 6]]])  # Each has passed the other.
    found, _ = proposals.found_again(
        *map(tf.constant, (frame[None], glimpses[None], boxes, boxes[..., :2] + 3)), (6.0, 6.0), 9
    )
    np.testing.assert_allclose(found[0], [[23, 13], [12, 15]], atol=0.5)


def test_new_objects_take_free_slots_and_new_identities():
    slots = built(models.Sqair, num_objects=3).empty(1)
    slots = slots._replace(
        presence=tf.constant([[[0.0], [1], [0]]]), identity=slots.identity + 2, issued=slots.issued + 4
    )
    new = Objects(tf.constant([[[1.0], [1], [0]]]), tf.zeros((1, 3, 4)), tf.constant([[[7.0], [8], [9]]]))
    joined = _joined(slots, new)
    assert [x[0, :, 0].numpy().tolist() for x in (joined.identity, joined.what, joined.issued)] == [
        [5, 2, 6],
        [7, 0, 8],
        [6] * 3,
    ]


@pytest.mark.parametrize("guided", [False, True])
def test_sqairs_stream_equals_its_training_pass_without_noise(guided):
    model, clips = built(models.Sqair, guided=guided, reach=2), tf.constant(CLIPS)
    outputs, weighed = model(clips), model.weigh(clips, tf.zeros((2, 2, *model.particle_noise().shape)))
    assert outputs["identities"].numpy().tolist() == [[[1, 2]] * 2] * 2
    np.testing.assert_allclose(
        weighed.log_pixels, stats.norm.logpdf(CLIPS, outputs["reconstruction"], 0.3).sum((1, 2, 3, 4)), rtol=1e-4
    )
    assert (weighed.found.numpy().tolist(), weighed.present.numpy().tolist()) == ([2, 2], [4, 4])


def test_fivo_is_unbiased_for_a_linear_gaussian_chain():
    rng, seen, (count, runs) = np.random.default_rng(0), [1.5, -1.0, 2.0], (6, 20_000)
    state, log_shares, bound = np.zeros((count, runs)), np.full((count, runs), -np.log(count)), 0
    for value in seen:
        state += rng.normal(size=state.shape)
        more, log_shares, ancestors = estimators.fivo_step(
            log_shares, stats.norm.logpdf(value, state), rng.random(runs)
        )
        state, bound = np.take_along_axis(state, ancestors.numpy(), 0), bound + more.numpy()
    assert (ancestors.numpy() != np.arange(count)[:, None]).any()
    ratios = np.exp(bound) / stats.multivariate_normal.pdf(seen, cov=np.minimum.outer([1, 2, 3], [1, 2, 3]) + np.eye(3))
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / np.sqrt(runs))


def test_with_two_particles_nothing_is_resampled_and_fivo_is_iwae():
    model = built(models.Vrnn)
    weighed, bound = model._filter(tf.constant(CLIPS), tf.constant(normal(2, 2, 2, 2)), tf.zeros((2, 2)))
    np.testing.assert_allclose(bound, estimators.iwae(weighed.log_weights()), rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        pytest.param(models.Air, {"estimator": "nvil", "guided": False}, marks=pytest.mark.slow),
        pytest.param(models.Air, {"estimator": "ww", "pixel_distribution": "bernoulli"}, marks=pytest.mark.slow),
        pytest.param(models.Vrnn, {"filters": "2,2"}, marks=pytest.mark.slow),
        pytest.param(models.Sqair, {"reach": 2}, marks=EXHAUSTIVE),
    ],
)
def test_it_fits_and_survives_a_keras_file(kind, settings, tmp_path):
    model, inputs = built(kind, **settings), CLIPS[:, 0] if kind is models.Air else CLIPS
    model.compile(keras.optimizers.Adam(0.03), jit_compile=False)
    losses = model.fit(inputs, epochs=30, verbose=0).history["loss"]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(inputs)["reconstruction"], model(inputs)["reconstruction"], atol=1e-5)


@pytest.mark.parametrize(
    ("app", "preset", "millions"),
    [
        (air, "multi_mnist_paper", 1.7),
        (sqair, "moving_mnist_paper", 2.9),
        (sqair, "moving_mnist_conv_paper", 2.6),
    ],
)
def test_paper_presets_are_near_the_published_sizes(app, preset, millions):
    model = app.PRESETS[preset].make_model()
    model.build((None, *[None] * (app is not air), 50, 50, 1))
    assert model.count_params() / 1e6 == pytest.approx(millions, rel=0.2)


def test_the_vrnns_paper_presets_have_the_published_layers():
    dense, convolutional = (vrnn.PRESETS[f"moving_mnist{kind}_paper"].make_model() for kind in ("", "_conv"))
    for model in (dense, convolutional):
        model.build((None, None, 50, 50, 1))
        assert (model.latent_size, model.lstm.units) == (165, 256)
    assert [layer.units for layer in dense.encoder.stack[1:]] == [256] * 3
    found = [(layer.filters, layer.strides[0]) for layer in convolutional.encoder.stack[:6]]
    assert found == [(32, 1), (32, 2), (32, 1), (64, 2), (64, 1), (64, 2)]


def test_identity_switches_are_counted_across_gaps():
    truth = np.float32([[[0, 0, 4, 4], [10, 0, 4, 4]]] * 3)
    found = truth[:, ::-1] * np.float32([1, 0, 1])[:, None, None]
    assert counting.identity_switches(truth, found, np.array([[1, 2], [0, 0], [1, 2]])) == 0
    assert counting.identity_switches(truth, found, np.array([[1, 2], [0, 0], [2, 1]])) == 2


@pytest.mark.parametrize(("counts", "word"), [([0], "to 0"), ([3], "maximum"), ([0, 1, 3], None)])
def test_a_collapsed_count_is_noticed_without_labels(counts, word):
    scores = Scores()
    for count in counts * 20:
        scores.add_objects(np.full((4, 4, 1), 255), {"presence": np.arange(3) < count}, None)
    assert [word in warning for warning in scores.warnings(3)] == [True] * bool(word)


def test_digits_start_apart_and_touching_ones_touch(fake_mnist):
    def first(name, split):
        return list(itertools.islice(catalog.SETS[name].examples(split, 0, fake_mnist), 30))

    clips = first("moving_mnist", "test")
    assert {int((clip["digits"][0] >= 0).sum()) for clip in clips} == {0, 1, 2}
    assert all(float(box_iou(*clip["boxes"][0])) == 0 and (clip["digits"] == clip["digits"][0]).all() for clip in clips)
    assert max(abs(np.diff(clip["boxes"], axis=0)).max() for clip in clips) <= 11
    np.testing.assert_array_equal(first("moving_mnist_frames", "test")[12]["image"], clips[1]["frames"][2])
    assert any((clip["digits"] != clip["digits"][0]).any() for clip in first("moving_mnist_harder", "test"))
    assert {ndimage.label(x["image"][..., 0] > 0)[1] for x in first("multi_mnist", "touching")} == {1}


def test_cctv_keeps_what_moves_and_training_reads_no_boxes(tmp_path):
    ground = np.random.default_rng(0).integers(150, 256, (8, 20, 3), np.uint8)
    frames = [np.where(np.arange(20)[:, None] == column, 0, ground).astype(np.uint8) for column in range(9)]
    assert [np.flatnonzero(x.any(axis=(0, 2))).tolist() for x in cctv.foregrounds(frames)] == [[x] for x in range(9)]

    street = write_tracks(tmp_path, count=1, length=30) / "street0"
    config = dataclasses.replace(sqair.PRESETS["pedestrians"], frame_width=96, image_height=32, image_width=32, clips=9)
    scored = [item.load() for item in ClipCounting().open_clips(street, False, config)()]
    assert sorted(int((clip["boxes"][0, :, 2] > 0).sum()) for clip in scored) == [0, 1]
    (street / "gt/gt.txt").write_text("1,1,broken")
    assert {item.load()["frames"].shape for item in ClipCounting().open_clips(street, True, config)()} == {
        (5, 32, 32, 1)
    }


@pytest.mark.slow
def test_each_stage_of_a_curriculum_is_validated_at_its_own_length(fake_mnist, tmp_path):
    settings = {"first_frames": 1, "stage_steps": 1, "validate_every": 1, "steps": 2}
    assert train(sqair.APP, tmp_path, f"--mnist_dir={fake_mnist}", **settings).json["steps"] == 2


@pytest.mark.slow
def test_shipped_models_count_track_and_continue_a_users_digits(real_data, tmp_path):
    clips = catalog.SETS["moving_mnist"].examples("test", 0, real_data / "mnist")
    clip = next(x for x in clips if (x["digits"] >= 0).all() and (x["boxes"][:4, :, :2] < 32).all())
    for index, frame in enumerate(clip["frames"][:4]):
        save_image(tmp_path / f"in/{index}.png", frame.repeat(2, 0).repeat(3, 1))
    paths = (f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}")
    assert run(air.APP, "predict", "--model=air_multi_mnist", *paths).code == 0
    line = json.loads((tmp_path / "out/objects.jsonl").read_text().splitlines()[0])
    truth = clip["boxes"] * np.float32([3, 2, 3, 2])
    assert [iou > 0.6 for *_, iou in counting.matches(truth[0], np.array([x["box"] for x in line["objects"]]))] == [
        True
    ] * 2
    assert run(sqair.APP, "predict", "--model=sqair_moving_mnist", *paths).code == 0
    assert [one[:2] for one in annotations.read(tmp_path / "out/tracks.txt")] == list(
        itertools.product(range(4), (1, 2))
    )
    assert run(sqair.APP, "sample", "--model=sqair_moving_mnist", *paths, "--frames=2", "--samples=3").code == 0
    boxes = np.load(tmp_path / "out/samples.npz")["boxes"]
    assert boxes.shape == (3, 5, 3, 4)
    assert not np.ptp(boxes[:, 2], axis=0).any()
    assert np.ptp(boxes[:, 4], axis=0).any()
