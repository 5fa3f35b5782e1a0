import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as reference

from objectwise import metrics
from objectwise.metrics import baselines

KERAS_METRICS = [metrics.AMI, metrics.ARI, metrics.ForegroundARI, metrics.MatchedIoU]
batches = st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 6)).flatmap(
    lambda shape: st.tuples(
        arrays(np.uint8, shape, elements=st.sampled_from([0, 1, 2, 9, 255])),
        arrays(np.int32, shape, elements=st.sampled_from([0, 1, 2, 254])),
    )
)


def per_image(score, labels, predicted, foreground, **options):
    kept = (labels != 255) & ((labels != 0) | (not foreground))
    return [score(a[keep], b[keep], **options) for a, b, keep in zip(labels, predicted, kept, strict=True)]


@given(batches, st.booleans())
def test_ari_equals_scikit_learn(batch, foreground):
    expected = per_image(reference.adjusted_rand_score, *batch, foreground)
    np.testing.assert_allclose(metrics.adjusted_rand_index(*batch, foreground), expected, atol=1e-9)


@given(batches, st.booleans(), st.sampled_from(["max", "arithmetic"]))
def test_ami_equals_scikit_learn(batch, foreground, normalization):
    expected = per_image(reference.adjusted_mutual_info_score, *batch, foreground, average_method=normalization)
    np.testing.assert_allclose(
        metrics.adjusted_mutual_information(*batch, foreground, normalization), expected, atol=1e-7
    )


@given(batches)
def test_miou_equals_the_best_of_all_matchings(batch):
    def best_matching(label, slots):
        objects = np.unique(label[label > 0])
        totals = [
            sum(reference.jaccard_score(label == a, slots == b) for a, b in zip(objects, order, strict=False))
            for order in itertools.permutations([0, 1, 2, 254], len(objects))
        ]
        return max(totals) / len(objects) if len(objects) else 1

    first = [array[:1] for array in batch]
    np.testing.assert_allclose(metrics.matched_iou(*first), per_image(best_matching, *first, False), atol=1e-9)


def test_mbo_lets_objects_share_a_slot_and_skips_ignored_pixels():
    labels, predicted = [[0, 0, 1, 1, 1, 2, 255], [0] * 7], [[0, 1, 1, 1, 1, 1, 1], [0] * 7]
    np.testing.assert_allclose(metrics.mean_best_overlap(labels, predicted), [(3 / 5 + 1 / 5) / 2, 1])
    assert float(metrics.MeanBestOverlap()(labels, predicted)) == pytest.approx(0.4)


def test_large_images_neither_overflow_nor_lose_precision():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=(1, 400, 500))
    predicted = np.where(rng.random(labels.shape) < 0.7, labels, rng.integers(5, size=labels.shape))
    ari = per_image(reference.adjusted_rand_score, labels, predicted, False)
    ami = per_image(reference.adjusted_mutual_info_score, labels, predicted, True, average_method="max")
    np.testing.assert_allclose(metrics.adjusted_rand_index(labels, predicted), ari, atol=1e-9)
    np.testing.assert_allclose(metrics.adjusted_mutual_information(labels, predicted), ami, atol=1e-9)


@pytest.mark.parametrize("make", [metrics.AMI, metrics.ForegroundARI, metrics.MatchedIoU])
def test_empty_scenes_are_left_out_and_one_object_can_be_perfect(make):
    metric, empty, one_object = make(), np.zeros((1, 4), int), np.array([[0, 0, 1, 1]])
    assert float(metric(empty, one_object)) == 0
    assert float(metric(one_object, one_object + 2)) == 1


@pytest.mark.parametrize("make", KERAS_METRICS)
def test_metrics_work_in_compile_with_masks_and_survive_their_config(make):
    labels = np.random.default_rng(0).integers(3, size=(5, 4, 6))
    masks = np.moveaxis(np.eye(3, dtype="float32")[np.roll(labels, 1, axis=0) * (labels > 1)], -1, 1)
    model = keras.Sequential([keras.Input((3, 4, 6)), keras.layers.Identity()])
    model.compile(loss=lambda _, y: keras.ops.mean(y), metrics=[make.from_config(make().get_config())])
    found = model.evaluate(masks, labels, batch_size=2, verbose=0, return_dict=True)[make().name]
    assert found == pytest.approx(float(make()(labels, masks.argmax(1))), abs=1e-6)


def test_ari_compiles_with_xla():
    labels, predicted = np.random.default_rng(0).integers(3, size=(2, 2, 30))
    compiled = tf.function(metrics.adjusted_rand_index, jit_compile=True)(labels, predicted)
    np.testing.assert_allclose(compiled, metrics.adjusted_rand_index(labels, predicted))


@pytest.mark.parametrize(("predicted", "word"), [([[0, 1, 2]], "same"), ([[0, 300]], "255"), ([[-1, 0]], "255")])
def test_bad_arguments_are_refused(predicted, word):
    with pytest.raises(ValueError, match=word):
        metrics.adjusted_rand_index([[0, 1]], predicted)


def test_baselines():
    image = np.array([[(255, 0, 0), (90, 0, 0), (0, 200, 0), (0, 0, 0), (255, 0, 0)]], np.uint8)
    framed = np.pad(image, ((1, 1), (0, 0), (0, 0)))
    assert baselines.connected_components(framed)[1].tolist() == [1, 1, 1, 0, 2]
    assert reference.adjusted_rand_score(baselines.by_color(image)[0], [1, 1, 2, 0, 1]) == 1


def test_baselines_group_by_exact_colour_and_by_place():
    image = np.array([[9, 9, 8, 0, 0, 0, 0, 9, 9]], np.uint8)[..., None]
    assert baselines.by_exact_color(image).tolist() == [[1, 1, 2, 0, 0, 0, 0, 1, 1]]
    assert baselines.place_clusters(image, 2).tolist() in ([[a, a, a, 0, 0, 0, 0, b, b]] for a, b in ((1, 2), (2, 1)))
