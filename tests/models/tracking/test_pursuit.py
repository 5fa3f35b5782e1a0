import keras
import numpy as np
import pytest
import tensorflow as tf

from objectwise import exported
from objectwise.data.readers.annotations import Sighting
from objectwise.metrics import box_iou
from objectwise.models.tracking.pursuit import _edges, _filter, _motion, _peaks, _state, _view
from objectwise.runner.tasks.tracking import following
from objectwise.runner.tasks.tracking.settings import TrackingConfig

RNG = np.random.default_rng(0)
GROUND = RNG.integers(60, 110, (12, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
BLOCK = RNG.integers(0, 256, (4, 4, 3), np.uint8)


def scene(*boxes):
    frame = np.pad(GROUND, [(0, 0), (0, 60), (0, 0)])
    for x, y, side, _ in boxes:
        cells = np.arange(side) * 4 // side
        frame[y : y + side, x : x + side] = BLOCK[cells][:, cells]
    return frame[:, :160]


@pytest.fixture(scope="module")
def model():
    return exported.load("pursuit_general")


def follow(model, frames, *boxes, **settings):
    starts = [Sighting(0, identity, box, 0) for identity, box in enumerate(boxes)]
    return list(following.tracks(model, frames, starts, TrackingConfig(**settings)))


def test_a_view_samples_the_frame_about_its_box():
    y, x = np.mgrid[:400, :500] + 0.5
    frames = tf.constant(np.stack([x, y, 0 * x], -1)[None] * np.float32([0, 1]).reshape(2, 1, 1, 1), tf.float32)
    for size in (9.0, 120.0):
        view = _view.take(frames, tf.constant([1]), tf.constant([[250.3, 190.6]]), tf.constant([[size, size]]))[0]
        offsets = ((np.arange(96) + 0.5) / 96 - 0.5) * _view.EXTENT * size
        np.testing.assert_allclose([view[7, :, 0], view[:, 7, 1]], [250.3 + offsets, 190.6 + offsets], atol=1e-3)


def test_a_fitted_filter_finds_its_pattern_where_it_has_moved():
    planes, offset = RNG.normal(size=(1, 48, 24, 24)).astype("float32"), np.float32([[0.1, -0.2]])
    spectra = _filter.spectra(planes)
    fitted = _filter.fitted(tf.zeros_like(spectra), spectra[:, None], tf.constant(offset[None]), tf.ones((1, 1)), 20)
    response = _filter.response(fitted, _filter.spectra(np.roll(planes, (3, -2), (2, 3))))
    cell = _view.EXTENT / 24
    found = _filter.OFFSETS[0] + cell * _peaks.refined(response, _peaks.best_cell(response))
    np.testing.assert_allclose(found, offset + cell * np.array([-2, 3]), atol=0.02)
    assert 0.8 < np.max(response) < 1.1


def test_it_follows_an_object_that_moves_and_grows(model):
    boxes = [(10 + 2 * t, 30, 24 + t // 2, 24 + t // 2) for t in range(25)]
    last = follow(model, map(scene, boxes), boxes[0])[-1]
    assert box_iou(last.boxes[0], boxes[-1]) > 0.8
    assert last.presence[0] > 0.9


@pytest.mark.parametrize("hidden", [scene(), 0 * scene()], ids=["gone", "black"])
def test_a_hidden_object_is_lost_and_then_found_elsewhere(model, hidden):
    first, last = (20, 36, 24, 24), (66, 44, 24, 24)
    found = follow(model, [scene(first)] * 4 + [hidden] * 5 + [scene(last)] * 10, first)
    assert max(now.presence[0] for now in found[4:9]) < 0.5
    assert box_iou(found[-1].boxes[0], last) > 0.7
    assert found[-1].presence[0] > 0.5


def test_a_track_ends_when_its_object_stays_lost_or_leaves(model):
    box = (20, 36, 24, 24)
    found = follow(model, [scene(box)] * 2 + [scene()] * 5, box, lost_frames=3)
    assert [len(now.identities) for now in found] == [1] * 5 + [0] * 2
    boxes = [(112 + 4 * t, 36, 24, 24) for t in range(16)]
    assert follow(model, map(scene, boxes), boxes[0])[-1].identities == []


def test_two_tracks_do_not_settle_on_one_object(model):
    stays, goes = (50, 36, 24, 24), (76, 36, 24, 24)
    last = follow(model, [scene(stays, goes)] * 2 + [scene(stays)] * 10, stays, goes)[-1]
    assert (last.presence > 0.5).tolist() == [True, False]
    assert box_iou(*last.boxes) < 0.3


def test_a_box_never_outgrows_the_frame_and_no_box_is_no_object(model):
    frames = np.stack([scene((40, 20, 60, 60))] * 2)[None]
    outputs = model({"frames": frames, "boxes": np.float32([[[-50, -50, 900, 900], [np.nan, 0, 0, 0]]])})
    assert outputs["boxes"][0, 1, 0, 2:].numpy().tolist() == [160, 96]
    assert not np.any(outputs["boxes"][0, :, 1])
    assert not np.any(outputs["presence"][0, :, 1])


def test_a_keras_file_keeps_its_weights(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for ours, theirs in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_sliver_at_the_edge_grows_into_the_object_that_enters(model):
    def entering(left):
        frame = np.pad(GROUND, [(0, 0), (0, 40), (0, 0)])
        frame[10:82, left : left + 24] = BLOCK.repeat(18, 0).repeat(6, 1)
        return frame[:, :160]

    found = follow(model, map(entering, range(152, 100, -3)), (152, 10, 8, 72))
    assert box_iou(found[2].boxes[0], (146, 10, 14, 72)) > 0.6
    assert box_iou(found[-1].boxes[0], (101, 10, 24, 72)) > 0.7


def test_motion_leads_in_an_object_that_looks_like_its_background(model):
    ground = np.random.default_rng(1).integers(0, 2, (24, 50, 1), np.uint8).repeat(4, 0).repeat(4, 1) * 200

    def entering(left):
        frame = ground.copy()
        frame[10:82, left : left + 24] = ground[:72, :24]
        return frame[:, :160]

    found = follow(model, map(entering, range(154, 133, -5)), (144, 10, 16, 72))
    assert box_iou(found[-1].boxes[0], (134, 10, 24, 72)) > 0.65


def test_motion_stands_out_only_before_a_still_camera():
    first, video = scene((60, 36, 24, 24)), tf.constant([0])
    centre, size = np.float32([[72, 48]]), np.float32([[24, 24]])
    backdrop = _motion.first(tf.constant(first[None]), video, centre, size)

    def stands_out(frame):
        changed = _motion.compared(backdrop, tf.constant(frame[None]), video, centre)[1]
        return bool(_motion.stands_out(changed, tf.ones_like(changed))[0])

    assert stands_out(scene((65, 36, 24, 24)))
    assert not stands_out(first)
    assert not stands_out(np.roll(first, (6, 6), (0, 1)))


def test_the_unseen_part_of_a_box_is_past_the_edge_that_it_touches():
    boxes, size = np.float32([[0, 10, 10, 100], [190, 10, 10, 100], [90, 10, 10, 100], [0, 10, 50, 100]]), (200.0, 150)
    part = _edges.unseen_part(boxes, size)
    np.testing.assert_allclose(part, [[-23, 0], [23, 0], [0, 0], [0, 0]], atol=1e-4)
    whole = _edges.extended(boxes, part)
    np.testing.assert_allclose(_edges.trimmed(whole, part), boxes, atol=1e-4)
    np.testing.assert_allclose(_edges.still_unseen(whole + np.eye(4)[0] * 8, part, size)[:2, 0], [-15, 23], atol=1e-4)


def test_a_cautious_track_does_not_take_up_the_same_shape_in_other_colours(model):
    own, other = np.full((2, 1, 96, 160, 3), 200, np.uint8)
    own[:, 24:72, 60:76] = other[:, 24:72, 60:76] = 30
    other[:, 48:72, 60:76] = (40, 130, 250)
    state = _state.unpacked(model.start(tf.constant(own), np.float32([[[60, 24, 16, 48]]]))["state"][0])

    def presence(frame, caution):
        packed = _state.packed(state._replace(caution=state.caution + caution))
        return float(model.step(tf.constant(frame), packed[None])["presence"][0, 0])

    assert presence(other, caution=1) < 0.5 < min(presence(other, caution=0), presence(own, caution=1))
