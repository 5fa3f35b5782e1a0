import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from objectwise import exported, models
from objectwise.apps import hart
from objectwise.data import catalog
from objectwise.data.readers.annotations import Sighting
from objectwise.metrics import box_iou
from objectwise.models.core.noise import draw_noise
from objectwise.runner.tasks.tracking import following
from objectwise.runner.tasks.tracking.settings import TrackingConfig

FRAMES = np.random.default_rng(0).integers(256, size=(1, 3, 30, 44, 3), dtype=np.uint8)
TRUTHS = np.float32([[[[4 + t, 5, 10, 12], [20, 8 + t, 9, 14]] for t in range(3)]])


def built(kind, **settings):
    keras.utils.set_random_seed(0)
    model = kind(glimpse_size=8, hidden_size=8, zoneout=0, **settings)
    model.build(None)
    for weight in model.trainable_weights:  # Some start at 0, and would hide the rest.
        weight.assign_add(np.random.default_rng(0).normal(0, 0.1, weight.shape))
    return model


def test_the_published_tracking_loss_is_minus_log_iou_and_presence_moves_no_box():
    model, batch = built(models.PublishedHart), {"frames": tf.constant(FRAMES), "boxes": tf.constant(TRUTHS)}
    terms = model.objective(batch, draw_noise(model.noise_spec({"boxes": (3, 2, 4)}), 1, [0, 0]), 0)
    before = model(batch)
    ious = np.asarray(box_iou(before["boxes"], TRUTHS))
    np.testing.assert_allclose(terms["tracking_loss"], -np.log((ious + 0.05) / 1.05).mean(), rtol=1e-3)
    model.judge.weights[-1].assign([-50.0])
    after = model(batch)
    np.testing.assert_array_equal(after["boxes"], before["boxes"])
    assert np.max(after["presence"][:, 1:]) < 0.01


@pytest.mark.parametrize("relations", ["attention", "none"])
def test_a_published_tracker_learns_of_another_only_through_relations(relations):
    model, boxes = built(models.PublishedMohart, relations=relations, lookahead=1), TRUTHS[:, 0]
    pair, swapped, alone = (
        model({"frames": FRAMES, "boxes": x})["future_boxes"].numpy() for x in (boxes, boxes[:, ::-1], boxes[:, :1])
    )
    np.testing.assert_allclose(swapped[:, :, ::-1], pair, atol=1e-3)
    assert np.allclose(alone, pair[:, :, :1], atol=1e-3) == (relations == "none")


@pytest.mark.parametrize("aid", ["offsets", "gated"])
def test_the_published_mohart_refuses_our_aids(aid):
    with pytest.raises(ValueError, match=aid):
        models.PublishedMohart(**{aid: True})


@pytest.mark.parametrize("kind", [models.PublishedHart, models.PublishedMohart, models.WatchfulMohart])
def test_a_keras_file_keeps_a_variant(kind, tmp_path):
    model = built(kind)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    state = model.start(tf.constant(FRAMES[:, 0]), TRUTHS[:, 0])["state"]
    np.testing.assert_array_equal(*(x.step(tf.constant(FRAMES[:, 1]), state)["state"] for x in (model, loaded)))


def test_of_two_watchful_tracks_on_one_object_one_is_lost_and_learns_nothing():
    model = built(models.WatchfulMohart)
    state = model.start(tf.constant(FRAMES[:, 0]), TRUTHS[:, 0, [0, 0, 1]])["state"]
    outputs = model.step(tf.constant(FRAMES[:, 1]), state)
    assert (outputs["presence"][0] > 0.5).numpy().tolist() == [True, False, True]
    template = slice(-model.state_sizes[-1], -1)
    assert np.any(outputs["state"][0, :, template] != state[0, :, template], axis=-1).tolist() == [True, False, True]


def test_the_curriculum_doubles_clips_by_playing_them_to_and_fro():
    stages = hart.APP.presets["generic_paper_small"].stages()
    orders = [stage.transform({"frames": np.arange(24)[None]})["frames"][0].tolist() for stage in stages]
    assert [len(order) for order in orders] == [6, 12, 24, 48, 96]
    assert [stage.until for stage in stages[:3]] == [3600, 5400, 6300]
    assert orders[3] == [*range(24), *range(22, -1, -1), 1]


def test_collages_have_four_things_in_view_at_first():
    for clip in itertools.islice(catalog.SETS["collages"].examples("test", 0, None), 3):
        assert clip["frames"].shape == (24, 112, 112, 3)
        assert np.all(clip["boxes"][0, :, 2:] > 4)


@pytest.mark.slow
def test_shipped_mohart_loses_an_object_that_goes_and_finds_it_nearby():
    rng = np.random.default_rng(0)
    ground = rng.integers(60, 110, (12, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    block, frames = rng.integers(0, 256, (4, 4, 3), np.uint8).repeat(6, 0).repeat(6, 1), np.stack([ground] * 40)
    frames[:5, 36:60, 40:64] = frames[10:, 36:60, 64:88] = block
    first = Sighting(0, 1, (40, 36, 24, 24), 0)
    found = list(following.tracks(exported.load("mohart_pedestrians"), frames, [first], TrackingConfig()))
    assert max(now.presence[0] for now in found[5:10]) < 0.5 < found[-1].presence[0]
    assert box_iou(found[-1].boxes[0], (64, 36, 24, 24)) > 0.5
